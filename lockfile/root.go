package lockfile

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

// A place is a folder of this machine that is stored by a name, as in ${root}.
// To keep that reversible, dollar signs that stand directly before the folder,
// or before a literal "{root}", are doubled.
type place struct {
	name string // with its braces
	dir  string // empty if the name is only to be escaped
}

// places are tried in order, so a folder comes before any that holds it.
type places []place

// capturedPlaces are those of a server's captured text.
func capturedPlaces(root string) places {
	// As for "~" in a command: the environment first, then the user database.
	home, err := os.UserHomeDir()
	if err != nil {
		if u, err := user.Current(); err == nil {
			home = u.HomeDir
		}
	}
	if home != "" {
		home = filepath.Clean(home)
	}
	ps := places{{"{root}", root}, {"{home}", home}}
	slices.SortStableFunc(ps, func(a, b place) int { return len(b.dir) - len(a.dir) })
	return ps
}

// seenBy spells the folders as a server sees them, so that a lock has the same text on every system.
func (ps places) seenBy(s Server) places {
	if !cagepath.Differs || s.Uncaged {
		return ps
	}
	seen := slices.Clone(ps)
	for i := range seen {
		seen[i].dir = cagepath.Of(seen[i].dir)
	}
	return seen
}

// knownTo leaves out the home folder unless the server is told of it. Otherwise
// a "/home/user" in its text is an example, and the same on every machine.
func (ps places) knownTo(s Server) places {
	told := s.Uncaged || slices.ContainsFunc(slices.Concat(s.Command, s.Env), func(text string) bool {
		return strings.HasPrefix(text, "~") || strings.Contains(text, "=~")
	})
	known := slices.Clone(ps)
	for i := range known {
		if known[i].name == "{home}" && !told || s.URL != "" { // a remote server knows neither folder
			known[i].dir = ""
		}
	}
	return known
}

// CollapseRoot writes ${root} wherever the folder root starts a path in text,
// and escapes any literal ${root}. [ExpandRoot] undoes it.
func CollapseRoot(text, root string) string { return places{{"{root}", root}}.collapse(text) }

// ExpandRoot replaces ${root} in text with the folder root, and $${root} with a literal ${root}.
func ExpandRoot(text, root string) string { return places{{"{root}", root}}.expand(text) }

// at reports whether the folder starts a path at text[i:].
func (p place) at(text string, i int) bool {
	return p.dir != "" && strings.HasPrefix(text[i:], p.dir) &&
		filepath.Dir(p.dir) != p.dir && // "/" starts every path
		startsPath(text[:i]) && endsName(text[i+len(p.dir):])
}

func (ps places) named(text string) int {
	return slices.IndexFunc(ps, func(p place) bool { return strings.HasPrefix(text, p.name) })
}

func (ps places) collapse(text string) string {
	if !slices.ContainsFunc(ps, func(p place) bool {
		return strings.Contains(text, "$"+p.name) || p.dir != "" && strings.Contains(text, p.dir)
	}) {
		return text
	}
	var b strings.Builder
	dollars := 0
	for i := 0; i < len(text); {
		found := slices.IndexFunc(ps, func(p place) bool { return p.at(text, i) })
		if found >= 0 || ps.named(text[i:]) >= 0 {
			b.WriteString(strings.Repeat("$", dollars))
		}
		if found >= 0 {
			b.WriteString("$" + ps[found].name)
			i, dollars = i+len(ps[found].dir), 0
			continue
		}
		dollars++
		if text[i] != '$' {
			dollars = 0
		}
		b.WriteByte(text[i])
		i++
	}
	return b.String()
}

func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-.~+@%", r)
}

func startsPath(before string) bool {
	r, _ := utf8.DecodeLastRuneInString(before)
	return strings.HasSuffix(before, "://") || !inName(r) && r != '/'
}

func endsName(after string) bool {
	r, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, ".")) // a full stop ends a sentence
	return !inName(r)
}

func (ps places) expand(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	var b strings.Builder
	for {
		start := strings.IndexByte(text, '$')
		if start < 0 {
			return b.String() + text
		}
		b.WriteString(text[:start])
		rest := strings.TrimLeft(text[start:], "$")
		dollars := text[start : len(text)-len(rest)]
		i := ps.named(rest)
		if i < 0 {
			b.WriteString(dollars)
		} else {
			b.WriteString(dollars[:len(dollars)/2])
		}
		if i >= 0 && len(dollars)%2 == 1 {
			b.WriteString(ps[i].dir)
			rest = rest[len(ps[i].name):]
		}
		text = rest
	}
}
