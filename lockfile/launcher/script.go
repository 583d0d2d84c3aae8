package launcher

import (
	"bufio"
	"bytes"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// A Language says where a script's other files are.
type Language struct {
	interpreter  string
	extensions   string                // separated by spaces
	packageMarks []string              // files that make their folder a package
	imports      func() *regexp.Regexp // its groups name what is imported from the script's own folder
	dependencies string                // a folder that is searched for upwards
}

var languages = []*Language{
	{
		interpreter:  "node",
		extensions:   ".js .mjs .cjs .ts .mts",
		packageMarks: []string{"package.json", "deno.json"},
		imports:      lazyregexp.New(`(?:from|import|require)\s*\(?\s*["']\./([^"'/]+)`),
		dependencies: "node_modules",
	},
	{
		interpreter:  "python",
		extensions:   ".py",
		packageMarks: []string{"pyproject.toml", "setup.py"},
		imports:      lazyregexp.New(`(?m)^\s*(?:from\s+(\w+)|import\s+(\w+(?:\s*,\s*\w+)*))`),
	},
	{
		interpreter:  "ruby",
		extensions:   ".rb",
		packageMarks: []string{"Gemfile"},
		imports:      lazyregexp.New(`require_relative\s*\(?\s*["'](?:\./)?([^"'/]+)`),
	},
	{
		interpreter:  "php",
		extensions:   ".php",
		packageMarks: []string{"composer.json"},
		imports:      lazyregexp.New(`(?:require|include)(?:_once)?\W+(?:__DIR__\W+)?([\w.-]+)`),
	},
}

func (l *Language) hasExtension(path string) bool { return isOneOf(l.extensions, filepath.Ext(path)) }

// IsScriptName reports whether a path has the extension of a script in one of the known languages.
func IsScriptName(path string) bool {
	return slices.ContainsFunc(languages, func(l *Language) bool { return l.hasExtension(path) })
}

// NeedsRunner reports whether a package's argument is a script for it to run, as in `npx tsx server.ts`.
func NeedsRunner(arg string) bool { return isOneOf(".ts .mts .py", filepath.Ext(arg)) }

// RunsScript reports whether a command is an interpreter followed by a script in its language.
func RunsScript(command []string) bool {
	if len(command) < 2 || strings.HasPrefix(command[1], "-") {
		return false
	}
	return slices.ContainsFunc(languages, func(l *Language) bool {
		return l.hasExtension(command[1]) && strings.HasPrefix(filepath.Base(command[0]), l.interpreter)
	})
}

// ScriptLanguage goes by a file's extension or its #! line. It returns nil for a file that is no script.
func ScriptLanguage(path string) *Language {
	f, err := localfs.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	line, _ := bufio.NewReader(io.LimitReader(f, 256)).ReadString('\n')
	for _, l := range languages {
		if l.hasExtension(path) || strings.HasPrefix(line, "#!") && strings.Contains(line, l.interpreter) {
			return l
		}
	}
	return nil
}

// Files returns what a script needs to run: its package's folder and its dependencies, searched for up to home.
// A script that is in no package may lie among private files, so it gets only the modules beside it.
// Every path that is returned exists, and has passed mayGrant.
func (l *Language) Files(script, home string, mayGrant func(path string) bool) []string {
	grantable := func(path string) bool { return exists(path) && mayGrant(path) }
	var packageDir string
	var dependencies []string
	for dir := filepath.Dir(script); dir != filepath.Dir(dir) && dir != home; dir = filepath.Dir(dir) {
		hasMark := func(mark string) bool { return exists(filepath.Join(dir, mark)) }
		if packageDir == "" && slices.ContainsFunc(l.packageMarks, hasMark) && grantable(dir) {
			packageDir = dir
		}
		found := filepath.Join(dir, l.dependencies)
		if l.dependencies != "" && grantable(found) {
			dependencies = append(dependencies, found)
		}
	}
	if l.dependencies != "" {
		linked := workspacePackages(script, packageDir, home)
		dependencies = append(dependencies, slices.DeleteFunc(linked, func(dir string) bool { return !mayGrant(dir) })...)
	}
	if packageDir != "" {
		return append([]string{packageDir}, dependencies...)
	}
	modules := slices.DeleteFunc(l.neighbours(script), func(path string) bool { return !grantable(path) })
	return append(modules, dependencies...)
}

func exists(path string) bool {
	_, err := localfs.Stat(path)
	return err == nil
}

// neighbours returns the script, and the modules and folders beside it that it imports, directly or not.
func (l *Language) neighbours(script string) []string {
	dir := filepath.Dir(script)
	entries, _ := localfs.ReadDir(dir)
	files := []string{script}
	for i := 0; i < len(files); i++ {
		source, _ := localfs.ReadFile(files[i]) // a folder gives nothing
		imported := map[string]bool{}
		for _, match := range l.imports().FindAllSubmatch(source, -1) {
			for name := range strings.SplitSeq(string(bytes.Join(match[1:], nil)), ",") {
				imported[strings.TrimSpace(name)] = true
			}
		}
		for _, entry := range entries {
			name := entry.Name()
			path := filepath.Join(dir, name)
			isSource := entry.Type().IsRegular() && l.hasExtension(name)
			mentioned := imported[name] || isSource && imported[strings.TrimSuffix(name, filepath.Ext(name))]
			if mentioned && (isSource || entry.IsDir()) && !slices.Contains(files, path) {
				files = append(files, path)
			}
		}
	}
	return files
}
