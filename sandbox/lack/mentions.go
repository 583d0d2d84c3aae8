package lack

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

// A Text is something that the server didn't write: a call's arguments, or words of mcp.lock.
type Text string

// FromJSON returns the text of JSON, which may be cut off anywhere. Its strings keep their quotes, and lose their
// escapes.
func FromJSON(raw []byte) Text {
	var text strings.Builder
	for rest := string(raw); rest != ""; {
		plain, _, _ := strings.Cut(rest, `\`)
		text.WriteString(plain)
		rest = rest[len(plain):]
		r, _, tail, err := strconv.UnquoteChar(rest, '"')
		if err != nil { // as for \/, which means the slash
			rest = rest[min(1, len(rest)):]
			continue
		}
		text.WriteRune(r)
		rest = tail
	}
	if !cagepath.Differs {
		return Text(text.String())
	}
	// A call may spell a path in the cage's way, or with either slash.
	values := strings.Split(text.String(), `"`)
	for i, value := range values {
		if inCage := cagepath.Of(value); cagepath.IsMapped(inCage) {
			values[i] = cagepath.Host(inCage)
		}
	}
	return Text(strings.Join(values, `"`))
}

// FromEntry returns the command and the variables of a server's entry.
func FromEntry(s lockfile.Server, root string) Text {
	return Text(lockfile.ExpandRoot(strings.Join(slices.Concat(s.Command, s.Env), "\n"), root))
}

// And joins two texts.
func (t Text) And(other Text) Text { return t + "\n" + other }

const wordBreaks = "\"'` \t\n,;:=()[]{}<>"

func startsWord(before string) bool {
	return before == "" || strings.ContainsAny(before[len(before)-1:], wordBreaks) || strings.HasSuffix(before, "file://")
}

func endsWord(after string) bool { return after == "" || strings.ContainsAny(after[:1], wordBreaks) }

// has reports whether the word occurs at a place that fits.
func (t Text) has(word string, fits func(before, after string) bool) bool {
	for from := 0; word != ""; {
		i := strings.Index(string(t[from:]), word)
		if i < 0 {
			return false
		}
		from += i + 1
		if fits(string(t[:from-1]), string(t[from-1+len(word):])) {
			return true
		}
	}
	return false
}

// hasPath reports whether the text has this spelling of a path.
func (t Text) hasPath(spelling string) bool {
	return t.has(spelling, func(before, after string) bool {
		isQuoted := strings.HasSuffix(before, `"`) && strings.HasPrefix(after, `"`)
		if strings.HasSuffix(spelling, "..") && !isQuoted && !strings.HasPrefix(after, "/") {
			return false // it is an ellipsis or a range
		}
		rest := strings.TrimLeftFunc(after, func(r rune) bool { return r == '.' || r == '/' || r == filepath.Separator })
		holdsMatches := strings.HasPrefix(after, "/") && strings.HasPrefix(rest, "*") // as /data does of /data/*.csv
		return startsWord(before) && (endsWord(rest) || holdsMatches)
	})
}

// hasNewEntry reports whether the text has a path that leaves a folder by a name which is not there.
func (t Text) hasNewEntry(folder string, isOld func(name string) bool) bool {
	const maxName = 255
	return t.has(folder+"/", func(before, after string) bool {
		name := after[:min(len(after), maxName)]
		if end := strings.IndexAny(name, "/\"\n"); end >= 0 {
			name = name[:end]
		}
		if !startsWord(before) || strings.ContainsAny(name, "*?\x00") {
			return false
		}
		for end := range len(name) + 1 { // a name may end at any space, or have spaces in it
			if endsWord(name[end:]) && (isOld(name[:end]) || isOld(strings.TrimRight(name[:end], "."))) {
				return false
			}
		}
		return true
	})
}

// absolutePaths returns the first few strings of JSON that are absolute paths.
func (t Text) absolutePaths() (paths []string) {
	const limit = 8
	for value := range strings.SplitSeq(string(t), `"`) {
		if len(paths) < limit && (strings.HasPrefix(cagepath.Of(value), "/") || strings.HasPrefix(value, "~/")) {
			paths = append(paths, value)
		}
	}
	return paths
}

// A URL with one of these schemes needn't name its port.
var defaultPorts = map[uint16][]string{
	5432: {"postgres", "postgresql"}, 3306: {"mysql", "mariadb"}, 6379: {"redis", "rediss"}, 27017: {"mongodb"},
}

// These end the names of files more often than those of hosts.
var fileExtensions = []string{
	".md", ".py", ".sh", ".rs", ".pl", ".pm", ".cc", ".ml", ".tf", ".so", ".mk", ".zip", ".mov",
}

func endsWithAny(text string, endings ...string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(text, ending) })
}

// isValueOf reports whether what follows is the value of a key, variable or flag whose name has one of the endings.
func isValueOf(before string, endings ...string) bool {
	return startsWord(before) && endsWithAny(strings.TrimSuffix(strings.TrimRight(before, wordBreaks), "s"), endings...)
}

func endsAddress(after string) bool { return endsWord(after) || strings.ContainsAny(after[:1], "/?#") }

// NamesHost reports whether the text has the host's name and its port. A server could pick any word or number of a
// call, so a name counts only in a URL, before a port, or as a value, and a number only where it is a port.
func (t Text) NamesHost(h lockfile.Host) bool {
	text, port := Text(strings.ToLower(string(t))), strconv.Itoa(int(h.Port))
	hasPortApart := text.has(port, func(before, after string) bool {
		return isValueOf(before, "port", "-p") && endsWord(after)
	})
	isImplied := h.Port == 443 || h.Port == 80 || slices.ContainsFunc(defaultPorts[h.Port], func(scheme string) bool {
		return strings.Contains(string(text), scheme+"://")
	})
	names := []string{h.Name}
	if h.IsLocalhost() {
		names = []string{"localhost", "127.0.0.1", "::1", "0.0.0.0", lockfile.DockerHost, lockfile.PodmanHost}
	}
	return h.IsLocalhost() && hasPortApart || slices.ContainsFunc(names, func(name string) bool {
		return text.has(name, func(before, after string) bool {
			inAddress := endsWithAny(before, "://", "@")
			if rest, hasPort := strings.CutPrefix(strings.TrimPrefix(after, "]"), ":"+port); hasPort && endsAddress(rest) {
				return inAddress || startsWord(before)
			}
			isFile := endsWithAny(name, fileExtensions...) && !isValueOf(before, "host", "hostname", "domain", "site", "url")
			isValue := endsWithAny(before, "=", `"`, "[") && !isFile
			return (inAddress || isValue) && endsAddress(after) && (hasPortApart || isImplied)
		})
	})
}
