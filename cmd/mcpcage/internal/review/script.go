package review

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox"
)

// A language says where a script's other files are.
type language struct {
	interpreter   string
	extensions    []string
	packageMarks  []string // files that make their folder a package
	importPattern string   // its groups are the names of what is imported from the script's own folder
	dependencies  string   // a folder that is searched for upwards
}

var languages = []language{
	{
		interpreter:   "node",
		extensions:    []string{".js", ".mjs", ".cjs", ".ts", ".mts"},
		packageMarks:  []string{"package.json"},
		importPattern: `(?:from|import|require)\s*\(?\s*["']\./([^"'/]+)`,
		dependencies:  "node_modules",
	},
	{
		interpreter:   "python",
		extensions:    []string{".py"},
		packageMarks:  []string{"pyproject.toml", "setup.py"},
		importPattern: `(?m)^\s*(?:from\s+(\w+)|import\s+(\w+(?:\s*,\s*\w+)*))`,
	},
}

func languageOf(path string) *language {
	for i, l := range languages {
		if slices.Contains(l.extensions, filepath.Ext(path)) {
			return &languages[i]
		}
	}
	return nil
}

// scriptLanguage goes by a file's extension, or else by its first line.
func scriptLanguage(path string) *language {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	line, _ := bufio.NewReader(io.LimitReader(f, 256)).ReadString('\n')
	for i, l := range languages {
		if languageOf(path) == &languages[i] || strings.HasPrefix(line, "#!") && strings.Contains(line, l.interpreter) {
			return &languages[i]
		}
	}
	return nil
}

// scriptFiles returns a script's package folder and dependencies. A script that
// is in no package may lie among private files, so it gets only the modules beside it.
func (j *job) scriptFiles(script string, paths speller) []string {
	lang := scriptLanguage(script)
	cage := j.server.Cage()
	cage.AllowSensitive = false // what is granted unasked is never sensitive
	grantable := func(path string) bool { return exists(path) && sandbox.CheckGrant(cage, path, false) == nil }

	var packageDir string
	var dependencies []string
	for dir := filepath.Dir(script); dir != filepath.Dir(dir) && dir != paths.home; dir = filepath.Dir(dir) {
		isPackage := slices.ContainsFunc(lang.packageMarks, func(mark string) bool { return exists(filepath.Join(dir, mark)) })
		if packageDir == "" && isPackage && grantable(dir) {
			packageDir = dir
		}
		if found := filepath.Join(dir, lang.dependencies); lang.dependencies != "" && grantable(found) {
			dependencies = append(dependencies, found)
		}
	}
	if packageDir != "" {
		return append([]string{packageDir}, dependencies...)
	}

	return append(slices.DeleteFunc(lang.neighbours(script), func(path string) bool { return !grantable(path) }), dependencies...)
}

// neighbours returns the script, and the modules and folders beside it that its
// import lines mention, directly or through one another.
func (l *language) neighbours(script string) []string {
	dir := filepath.Dir(script)
	entries, _ := os.ReadDir(dir)
	files := []string{script}
	for i := 0; i < len(files); i++ {
		source, _ := os.ReadFile(files[i]) // a folder gives nothing
		imported := map[string]bool{}
		for _, match := range regexp.MustCompile(l.importPattern).FindAllSubmatch(source, -1) {
			for name := range strings.SplitSeq(string(bytes.Join(match[1:], nil)), ",") {
				imported[strings.TrimSpace(name)] = true
			}
		}
		for _, entry := range entries {
			name, path := entry.Name(), filepath.Join(dir, entry.Name())
			isSource := entry.Type().IsRegular() && languageOf(name) == l
			mentioned := imported[name] || isSource && imported[strings.TrimSuffix(name, filepath.Ext(name))]
			if mentioned && (isSource || entry.IsDir()) && !slices.Contains(files, path) {
				files = append(files, path)
			}
		}
	}
	return files
}
