package host

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

const envQuotes = "\"'`"

// An envLine is one assignment in a file of variables.
type envLine struct {
	number int
	value  string
	// problem says why the value is unclear, and remedy how to write it. Neither repeats the value.
	problem, remedy string
}

// ReadEnvFile reads a client's envFile. Each value is what VS Code passes, so no $NAME is expanded; a quoted value
// may also go on over several lines. Where that reading would cut or change what was likely meant, it fails with
// the line, and still returns the other values. Given servers, it fails only for a variable that one of them takes.
func ReadEnvFile(path string, servers ...*Server) (map[string]string, error) {
	text, err := readEnvText(path)
	if err != nil {
		return nil, err
	}
	lines := parseEnvText(text)
	names := slices.SortedFunc(maps.Keys(lines), func(a, b string) int { return lines[a].number - lines[b].number })
	values := map[string]string{}
	for _, name := range names {
		line := lines[name]
		takes := func(s *Server) bool { return Declares(slices.Concat(s.config.Env, SecretNames(s.config)), name) }
		isTaken := len(servers) == 0 || slices.ContainsFunc(servers, takes)
		switch {
		case line.problem == "":
			values[name] = line.value
		case isTaken && err == nil:
			err = problem.New("%s, line %d: the value of %s %s", path, line.number, name, line.problem).Hint("%s", line.remedy)
		}
	}
	return values, err
}

// readEnvText returns the file as UTF-8, with "\n" for each line break.
func readEnvText(path string) (string, error) {
	const maxSize = 1 << 20
	info, err := localfs.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return "", problem.New("the variables in %s can't be read: "+
			"the file is missing, not a regular file, or larger than 1 MiB", path).
			Hint("create the file, or correct its path")
	}
	data, err := localfs.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return "", problem.New("%w", err).Hint("check that the file of variables is yours to read")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	before, _, hasZero := strings.Cut(text, "\x00")
	if hasZero {
		return "", problem.New("%s, line %d: the text is neither UTF-8 nor UTF-16 with a byte order mark", path,
			1+strings.Count(before, "\n")).Hint("save the file as UTF-8")
	}
	return text, nil
}

// parseEnvText returns the last assignment of each name. Like a client, it skips a line that assigns nothing.
func parseEnvText(text string) map[string]envLine {
	// A byte order mark can start any line of files that were joined.
	assignment := regexp.MustCompile(`^[\s\pZ\x{FEFF}]*(?:export\s+)?([^\s\pZ#=:"'\x{FEFF}]+)[\s\pZ]*[=:](.*)$`)
	found := map[string]envLine{}
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		match := assignment.FindStringSubmatch(lines[i])
		if match == nil {
			continue
		}
		raw := match[2]
		more := continuationLines(strings.TrimSpace(raw), lines[i+1:])
		for _, next := range lines[i+1 : i+1+more] {
			raw += "\n" + next
		}
		line := parseEnvValue(raw)
		line.number = i + 1
		found[match[1]] = line
		i += more
	}
	return found
}

// continuationLines returns how many of the following lines belong to a value whose quote is still open.
// It returns 0 if another assignment comes before the closing quote, which was then likely forgotten.
func continuationLines(value string, following []string) int {
	if !startsQuoted(value) || strings.Contains(value[1:], value[:1]) {
		return 0
	}
	assignment := regexp.MustCompile(`^\s*(export\s+)?[A-Za-z_]\w*\s*=\s*[^=\s]`)
	for i, line := range following {
		if assignment.MatchString(line) && !strings.HasSuffix(strings.TrimSpace(line), "="+value[:1]) {
			break
		}
		if strings.Contains(line, value[:1]) {
			return i + 1
		}
	}
	return 0
}

func startsQuoted(value string) bool { return strings.IndexAny(value, envQuotes) == 0 }

func isQuoted(value string) bool {
	return len(value) > 1 && startsQuoted(value) && value[len(value)-1] == value[0]
}

// parseEnvValue reads what follows the name and its separator.
func parseEnvValue(raw string) envLine {
	if !utf8.ValidString(raw) || strings.ContainsRune(raw, utf8.RuneError) {
		return envLine{problem: "is not valid UTF-8 or UTF-16", remedy: "save the file as UTF-8"}
	}
	end := commentStart(raw)
	value := strings.TrimSpace(raw[:end])
	followsSpace := strings.HasSuffix(raw[:end], " ") || strings.HasSuffix(raw[:end], "\t")
	switch {
	case isQuoted(value) && value[0] == '"':
		return parseDoubleQuoted(value[1 : len(value)-1])
	case isQuoted(value):
		return envLine{value: value[1 : len(value)-1]}
	case startsQuoted(value) && (!strings.Contains(value[1:], value[:1]) || strings.Contains(value, "\n")):
		return envLine{problem: "has a quote that is not closed at its end", remedy: "end the value with that quote"}
	case end < len(raw) && !followsSpace:
		return envLine{
			problem: "has a #, which may be a part of the value or start a comment",
			remedy:  "put the value in single quotes, or a space before the comment",
		}
	}
	return envLine{value: value}
}

// commentStart returns the place of the first # outside quotes, or else the length of the text.
func commentStart(text string) int {
	var open byte
	for i := range len(text) {
		switch c := text[i]; {
		case open == 0 && c == '#':
			return i
		case open == 0 && strings.IndexByte(envQuotes, c) >= 0:
			open = c
		case open != 0 && c == open && text[i-1] != '\\':
			open = 0
		}
	}
	return len(text)
}

// parseDoubleQuoted turns \n and \r into line breaks, unless the text looks like a Windows path.
func parseDoubleQuoted(text string) envLine {
	const remedy = "put the value in single quotes, which keep every character"
	value := strings.NewReplacer(`\n`, "\n", `\r`, "\r").Replace(text)
	isPath := regexp.MustCompile(`(^|[\s;=])([A-Za-z]:|\.\.?|~|%\w+%)\\[nr]`).MatchString(text)
	switch {
	case strings.Contains(text, `\"`):
		return envLine{problem: `has \", whose backslash some programs keep and others drop`, remedy: remedy}
	case value != text && (isPath || strings.Contains(value, `\`)):
		return envLine{problem: `has \n or \r, which may be a line break or a part of a path`, remedy: remedy}
	}
	return envLine{value: value}
}
