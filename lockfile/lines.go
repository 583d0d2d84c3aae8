package lockfile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/tomledit"
)

// statements are those of the text, with each rule's index in its paths, as in a flaw's.
func (s source) statements() []tomledit.Statement {
	all, index := tomledit.Scan(s.text), -1
	for i, st := range all {
		if len(st.Table) >= 2 && st.Under("policy", "rules") {
			if st.Header && len(st.Path) == 2 {
				index++
			}
			all[i].Path = slices.Concat(st.Path[:2], []string{strconv.Itoa(index)}, st.Path[2:])
		}
	}
	return all
}

// A lineIndex has the line of every table and key, by its path.
type lineIndex map[string]int

func (s source) lines() lineIndex {
	lines, line, counted := lineIndex{}, 1, 0
	for _, st := range s.statements() {
		line, counted = line+strings.Count(s.text[counted:st.Start], "\n"), st.Start
		lines[strings.Join(st.Path, "\x00")] = line
	}
	return lines
}

// nearest leaves out a table such as [servers], which says nothing of where one server is.
func (f *File) nearest(path ...string) int { return f.lines().nearest(2, path...) }

// nearest returns the line of the longest start of the path that is known and has at least minLength keys, or 0.
func (l lineIndex) nearest(minLength int, path ...string) int {
	for ; len(path) >= minLength; path = path[:len(path)-1] {
		if line := l[strings.Join(path, "\x00")]; line > 0 {
			return line
		}
	}
	return 0
}

// KeyLine returns the line of one of a server's or an agent's keys in the settings section, or else of its table.
func (f *File) KeyLine(server, key string) int {
	if strings.HasPrefix(key, "policy") {
		return cmp.Or(f.lines()["policy\x00mode"], f.nearest("policy", "rules", "0"), f.KeyLine(server, ""))
	}
	return cmp.Or(f.nearest("servers", server, key), f.nearest("agents", server, key), 1)
}

// Line returns the line that holds a field of what was captured, or the nearest that the lockfile has.
func (f *File) Line(server string, kind Kind, name, pointer string) int {
	path := []string{"locked", server, string(kind)}
	if kind == OwnPackage {
		return cmp.Or(f.nearest("locked", server, "publisher", "repository"), f.KeyLine(server, ""))
	}
	if i := layoutIndex(kind); i >= 0 {
		member, _, _ := strings.Cut(strings.TrimPrefix(pointer, "/"), "/")
		key := "other"
		for _, field := range layouts[i].fields {
			if field.member == member {
				key = field.key
			}
		}
		if member == "" || member == layouts[i].identity {
			key = ""
		}
		path = []string{"locked", server, layouts[i].table, CollapseRoot(name, f.Root()), key}
	}
	return cmp.Or(f.nearest(path...), f.KeyLine(server, ""))
}
