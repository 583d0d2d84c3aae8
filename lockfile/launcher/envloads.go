package launcher

import (
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

var (
	pathInText = lazyregexp.New(`[\w./-]+`)
	// Each of these loads .env unless it is told another name.
	namesEnvLoader = lazyregexp.Matcher(`\b(dotenvx?|load_dotenv|loadEnvFile|env-cmd)\b`)
	commentLine    = lazyregexp.New(`(?m)^\s*(#|//).*$`)
)

// EnvFiles guesses which existing files such as .env a local command loads: in its own words, in a package.json's
// script, or in a script that one of those starts. It doesn't follow a program's imports.
func (c Call) EnvFiles() []string {
	search := envSearch{seen: map[string]bool{}}
	search.follow(c, 0)
	slices.Sort(search.found)
	return slices.Compact(search.found)
}

type envSearch struct {
	found []string
	seen  map[string]bool // the scripts that have been read
}

func inFolder(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (s *envSearch) follow(c Call, depth int) {
	if depth == maxDepth || len(c.Words) == 0 {
		return
	}
	s.scan(strings.Join(c.Words, " "), c.Dir)
	followScript := func(script, dir, own string) {
		if key := dir + "\x00" + script; !s.seen[key] {
			s.seen[key] = true
			s.scan(script, dir)
			for _, call := range Calls(script, dir, own) {
				s.follow(call, depth+1)
			}
		}
	}
	words := slices.DeleteFunc(slices.Clone(c.Words), func(w string) bool {
		return w == "exec" && c.Words[0] == w || w == "--no-update-notifier"
	})
	if run, ok := ParsePackageRun(words); ok {
		dir := Nearest(inFolder(c.Dir, run.Dir), "", "package.json")
		var manifest struct{ Scripts map[string]string }
		_ = json.Unmarshal([]byte(readStart(filepath.Join(dir, "package.json"))), &manifest) // npm reports that
		followScript(manifest.Scripts[run.Name], dir, "")
	}
	for i, word := range c.Words {
		path := inFolder(c.Dir, word)
		switch info, err := localfs.Stat(path); {
		case i > 0 && TakesShellScript(c.Words[:i]):
			followScript(word, c.Dir, "")
		case err != nil || !info.Mode().IsRegular():
		case isShellFile(path):
			followScript(readStart(path), c.Dir, filepath.Dir(path))
		case ScriptLanguage(path) != nil:
			s.scan(readStart(path), c.Dir, filepath.Dir(path))
		}
	}
}

// scan adds the files that text names, from any of the folders.
func (s *envSearch) scan(text string, dirs ...string) {
	text = commentLine().ReplaceAllString(text, "")
	names := slices.DeleteFunc(pathInText().FindAllString(text, -1), func(name string) bool {
		return !strings.Contains(name, ".env") || !isEnvFileName(name)
	})
	before := len(s.found)
	add := func(name string) {
		for _, dir := range dirs {
			// What follows a variable, as in $HERE/.env, looks absolute.
			for _, path := range []string{inFolder(dir, name), filepath.Join(dir, name)} {
				if info, err := localfs.Stat(path); err == nil && info.Mode().IsRegular() {
					s.found = append(s.found, path)
				}
			}
		}
	}
	for _, name := range names {
		add(name)
	}
	if len(s.found) == before && namesEnvLoader(text) {
		add(".env")
	}
}

// readStart returns "" for what is no regular file.
func readStart(path string) string {
	if info, err := localfs.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := localfs.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, 1<<20)) // a part is enough for a guess
	return string(text)
}
