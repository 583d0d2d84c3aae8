package review

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// A language says where a script's other files are.
type language struct {
	extensions    []string
	packageMarks  []string // files that make their folder a package
	importPattern string   // its groups are the names of what is imported from the script's own folder
	dependencies  string   // a folder that is searched for upwards
}

var languages = []language{
	{
		extensions:    []string{".js", ".mjs", ".cjs", ".ts", ".mts"},
		packageMarks:  []string{"package.json"},
		importPattern: `(?:from|import|require)\s*\(?\s*["']\./([^"'/]+)`,
		dependencies:  "node_modules",
	},
	{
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

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// setCommand stores a typed command, and grants read access to the paths that it names.
func (j *job) setCommand(typed []string, paths speller) error {
	request, isNpx, err := install.Parse(typed)
	if err != nil {
		return err
	}
	command := slices.Clone(typed)
	j.server.Config.Command = command
	first := 0
	if isNpx {
		first = len(command) - len(request.Args)
		command[0] = "npx" // mcpcage never runs it, so where it is doesn't matter
	}
	wantScript := !isNpx
	for i := first; i < len(command); i++ {
		flag, value := host.CutFlag(typed[i])
		isModule := wantScript && i > 0 && typed[i-1] == "-m"
		if isModule {
			value = localModule(value, paths)
		}
		path := paths.absolute(value)
		onPath := i == 0 && filepath.Base(value) == value
		if value == "" || onPath || !exists(path) || strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/") {
			command[i] = paths.portable(typed[i])
			continue
		}
		if !isModule {
			command[i] = flag + paths.argument(value)
		}
		if command[i] != typed[i] && !strings.ContainsAny(value, "./") {
			j.note(fmt.Sprintf("took %q for a path and stored it as %q; if it is none, correct the lock", typed[i], command[i]))
		}

		// The program itself needs no grant; a script's other files do.
		needed, why := []string{path}, "the command names it"
		if script, _ := filepath.EvalSymlinks(path); wantScript && languageOf(script) != nil {
			needed, why, wantScript = j.scriptFiles(script, paths), "the server's script needs it", false
			needed = append(needed, path)
		} else if i == 0 {
			continue
		}
		for _, path := range needed {
			if err := j.grantRead(path, paths, paths.isRelative(value), why); err != nil {
				return err
			}
		}
	}
	return nil
}

// localModule returns the file or folder that `python -m module` would find in the working folder.
func localModule(module string, paths speller) string {
	top, _, _ := strings.Cut(module, ".")
	if exists(paths.absolute(top + ".py")) {
		return top + ".py"
	}
	return top
}

func (j *job) grantRead(path string, paths speller, typedRelative bool, why string) error {
	c := &j.server.Config
	covers := func(grant string) bool {
		resolved, _ := filepath.EvalSymlinks(path)
		grant = paths.from(paths.root, grant)
		resolvedGrant, _ := filepath.EvalSymlinks(grant)
		_, inside := below(path, grant)
		_, resolvedInside := below(resolved, resolvedGrant)
		return inside && resolvedInside
	}
	if c.Uncaged || slices.ContainsFunc(slices.Concat(c.Read, c.Write), covers) {
		return nil
	}
	grant := paths.grant(path, typedRelative)
	if err := sandbox.CheckGrant(j.server.Cage(), grant, false); err != nil {
		return err
	}
	c.Read = addOnce(c.Read, grant)
	j.note(fmt.Sprintf("granted %s read-only, because %s", grant, why))
	return nil
}

// scriptFiles returns a script's package folder and dependencies. A script that
// is in no package may lie among private files, so it gets only the modules beside it.
func (j *job) scriptFiles(script string, paths speller) []string {
	lang := languageOf(script)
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
