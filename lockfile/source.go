package lockfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/tomledit"
)

const (
	formatVersion = 1
	maxFileSize   = 64 << 20
	byteOrderMark = "\uFEFF"

	// The line between the sections.
	divider = "# ---- Captured by `mcpcage lock`. Review it; do not edit it. ----"

	correctLine = "correct that line, or restore the file from version control"
	foreignHint = "if this is another tool's file, leave it and give mcpcage its own with --lock FILE"
)

// A source is a lockfile's text, with LF line ends and no byte order mark. Captured
// text holds a carriage return only as an escape, so dropping them loses nothing.
type source struct {
	path      string
	root      string
	text      string
	bom, crlf bool
	missing   bool // there is no such file, which is not an error of reading
}

func readSource(path string) (source, error) { return sourceFrom(path, readLimited) }

func sourceFrom(path string, read func(path string) (string, error)) (src source, err error) {
	src.path = path
	fail := func(problem, hint string) (source, error) { return src, src.errorAt(0, problem, hint) }
	src.root, err = resolveFolder(path)
	if err != nil {
		return fail("the file's folder can't be opened: "+reason(err), "check the path given to --lock")
	}
	data, err := read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		src.missing = true
	case err != nil:
		return fail(reason(err), "--lock takes a readable file, such as ./mcp.lock")
	case len(data) > maxFileSize:
		return fail(fmt.Sprintf("larger than %d MiB", maxFileSize>>20), "spread the servers over several lockfiles")
	case strings.HasPrefix(data, "\xff\xfe") || strings.HasPrefix(data, "\xfe\xff"):
		return fail("saved as UTF-16", "save it as UTF-8")
	}
	src.text, src.bom = strings.CutPrefix(data, byteOrderMark)
	if crlf := strings.Count(src.text, "\r\n"); crlf > 0 {
		src.crlf = 2*crlf > strings.Count(src.text, "\n")
		src.text = strings.ReplaceAll(src.text, "\r\n", "\n")
	}
	return src, nil
}

// with returns another version of the same file.
func (s source) with(text string) source {
	s.text = text
	return s
}

func resolveFolder(path string) (string, error) {
	dir, _ := filepath.Split(path)
	if !filepath.IsAbs(dir) {
		wd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		dir = wd + string(filepath.Separator) + dir // Join would drop "link/.." as text
	}
	return localfs.EvalSymlinks(dir)
}

func readLimited(path string) (string, error) {
	f, err := localfs.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var text strings.Builder
	if info, err := f.Stat(); err == nil {
		text.Grow(int(min(info.Size(), maxFileSize+1)))
	}
	_, err = io.Copy(&text, io.LimitReader(f, maxFileSize+1))
	return text.String(), err
}

func reason(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}

func (s source) errorAt(line int, problem, hint string) *Error {
	return &Error{Path: s.path, Line: line, Problem: problem, Hint: hint}
}

// locate gives a flaw the line of the statement that is closest to its key.
func (s source) locate(f *flaw) *Error {
	offset, best := 0, 0
	for _, st := range s.statements() {
		shared := 0
		for shared < len(f.key) && shared < len(st.Path) && f.key[shared] == st.Path[shared] {
			shared++
		}
		if shared > best {
			offset, best = st.Start, shared
		}
	}
	return s.errorAt(tomledit.LineAt(s.text, offset), f.problem, f.hint)
}

// findLine returns the offset of the first line that starts with one of the
// prefixes, or the text's length.
func findLine(text string, prefixes ...string) int {
	first := len(text)
	for _, p := range prefixes {
		if strings.HasPrefix(text, p) {
			return 0
		}
		if i := strings.Index(text[:first], "\n"+p); i >= 0 {
			first = i + 1
		}
	}
	return first
}

// capturedStart is where the captured section begins in text that may not parse.
func (s source) capturedStart() int { return findLine(s.text, divider, "[locked.") }

func (s source) settingsSection() source { return s.with(s.text[:s.capturedStart()]) }

// decode parses the text as TOML.
func (s source) decode() (map[string]any, *Error) {
	inCapturedSection := func(line int) bool {
		start := s.capturedStart()
		return start < len(s.text) && line >= tomledit.LineAt(s.text, start)
	}
	// A marker inside a multi-line string is valid TOML, so look before parsing.
	if at := findLine(s.text, "<<<<<<<", ">>>>>>>"); at < len(s.text) {
		line := tomledit.LineAt(s.text, at)
		hint := "resolve the conflicts in the [servers] tables by hand, then run `mcpcage lock` to repair the rest"
		if inCapturedSection(line) {
			hint = "run `mcpcage lock` to repair it, and review the result"
		}
		return nil, &Error{Path: s.path, Line: line, Problem: "unresolved merge conflict", Hint: hint, Conflict: true}
	}
	if start := strings.TrimSpace(s.text); strings.HasPrefix(start, "{") {
		return nil, s.errorAt(1, "this is JSON, not an mcpcage lockfile",
			"if the file is mcpsum's, `mcpcage lock --import FILE` converts it; "+foreignHint)
	}

	// The decoder has no such limit, and would run out of memory.
	if at, _ := tomledit.Oversized(s.text); at >= 0 {
		problem := fmt.Sprintf("nested more than %d deep, or too many keys lie below a very long one", tomledit.MaxDepth)
		return nil, s.errorAt(tomledit.LineAt(s.text, at), problem, correctLine)
	}

	var values map[string]any
	_, err := toml.Decode(s.text, &values)
	if err == nil {
		return values, nil
	}
	line, problem := 1, err.Error()
	if parseErr, ok := errors.AsType[toml.ParseError](err); ok {
		line, problem = max(1, parseErr.Position.Line), parseErr.Message
	}
	hint := correctLine
	if inCapturedSection(line) {
		hint = "the captured section is damaged or cut short: " +
			"restore the file from version control, or run `mcpcage lock` to repair it"
	} else if findLine(s.text, "version", "[servers") == len(s.text) {
		hint += "; " + foreignHint
	} else if lines := strings.Split(s.text, "\n"); line <= len(lines) && hasBareValue(lines[line-1]) {
		hint += "; a value that is not a number, true or false needs quotes"
	}
	return nil, s.errorAt(line, "not valid TOML: "+problem, hint)
}

var hasBareValue = lazyregexp.Matcher(`^[^"']*= *\w[^"']*$`)

// An Error says where a lockfile is wrong and what to do about it.
type Error struct {
	Path     string
	Line     int // 0 if the problem has no line
	Problem  string
	Hint     string
	Conflict bool // the problem is a merge conflict
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %s", e.Path, e.Problem)
	}
	return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Problem)
}

// Hints returns the hint, for printing below the error.
func (e *Error) Hints() []string { return []string{e.Hint} }

// A flaw is a problem at a key whose line has not been looked up yet.
type flaw struct {
	key     []string
	problem string
	hint    string
}

func recaptureHint(name string) string {
	return "restore the file from version control, or run `mcpcage lock --name " + name + "` and review the result"
}
