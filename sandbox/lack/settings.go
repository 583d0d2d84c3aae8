package lack

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

var (
	// A note may name these files of a project, since picking one lets a server say nothing of its own.
	wellKnownFiles = []string{
		".env", ".env.local", ".env.development", ".env.development.local", ".env.production", ".env.test", ".envrc",
		".npmrc", ".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json", ".gemini/settings.json", ".codex/config.toml",
	}
	// These run what the project's own files tell them to.
	taskRunners = []string{
		"npm", "pnpm", "yarn", "bun", "deno", "make", "just", "task", "uv", "poetry", "pipenv", "go", "cargo", "bundle",
	}
)

// IsEnvFile reports whether the server tried to read a file of variables.
func (l Lack) IsEnvFile() bool {
	isSought := l.Kind == supervisor.Hidden || l.Kind == supervisor.Missing
	return isSought && strings.HasPrefix(filepath.Base(l.Path), ".env")
}

// wellKnownName returns the lack's path from the project folder if a note may have it, or else "".
func (j *Judge) wellKnownName(l Lack) string {
	name, _ := filepath.Rel(j.project, l.Path)
	if name = filepath.ToSlash(name); j.blind || !slices.Contains(wellKnownFiles, name) {
		return ""
	}
	return name
}

// LacksVariables reports whether the server tried to load the project's .env, or a well-known file like it.
func (j *Judge) LacksVariables(l Lack) bool { return l.IsEnvFile() && j.wellKnownName(l) != "" }

// runsProject reports whether the server is the project's own code, for which the project's .env is meant.
func (j *Judge) runsProject() bool {
	if j.code != Local || j.IgnoresProject || len(j.cage.Command) == 0 {
		return false
	}
	isOwn := func(word string) bool {
		path := grant.Absolute(word, j.working)
		isInstalled := hasPart([]string{"node_modules", "*venv"}, strings.TrimPrefix(path, j.project))
		return grant.Within(path, j.project) && !isInstalled && exists(path) && !isFolder(path)
	}
	words := slices.Concat(j.cage.Command, strings.Fields(strings.Join(j.cage.Command, " "))) // as after sh -c
	if i := slices.Index(words, "-m"); i > 0 && i+1 < len(words) {
		module := strings.ReplaceAll(words[i+1], ".", "/")
		words = append(words, module+".py", module+"/__main__.py", "src/"+module+".py", "src/"+module+"/__main__.py")
	}
	return slices.Contains(taskRunners, filepath.Base(j.cage.Command[0])) || slices.ContainsFunc(words, isOwn)
}

// weighSettings weighs a secret file that the server tried to load at its start.
func (j *Judge) weighSettings(l Lack) Weight {
	switch _, isUnused := j.unusedByPython(l); {
	case isUnused:
		return Noise
	case l.Kind == supervisor.Hidden && !l.IsEnvFile() && matches(probed, filepath.Base(l.Path)):
		return Minor // as npm reads .npmrc, whatever it is asked to run
	case l.Kind == supervisor.Hidden, j.LacksVariables(l) && j.runsProject() && exists(l.Path):
		return Major
	}
	return Noise
}

// variablesIn returns the names that a .env file sets.
func (j *Judge) variablesIn(l Lack) (names []string) {
	if !l.IsEnvFile() || l.Kind != supervisor.Hidden && !j.LacksVariables(l) {
		return nil
	}
	content, _ := readSmall(l.Path)
	for line := range strings.Lines(content) {
		name, _, isSet := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if isSet && !strings.HasPrefix(name, "#") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

// readSmall reads a regular file of at most 1 MiB.
func readSmall(path string) (text string, ok bool) {
	if info, err := localfs.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return "", false
	}
	content, err := localfs.ReadFile(path)
	return string(content), err == nil
}

func (j *Judge) hasVariable(name string) bool {
	setsIt := func(variable string) bool { return strings.HasPrefix(variable, name+"=") }
	return slices.Contains(j.Secrets, name) || slices.ContainsFunc(j.cage.Env, setsIt)
}

// countVariables returns how many variables of a .env file the server gets by other means, and how many it doesn't.
func (j *Judge) countVariables(l Lack) (given, lacking int) {
	names := j.variablesIn(l)
	lacking = len(slices.DeleteFunc(slices.Clone(names), j.hasVariable))
	return len(names) - lacking, lacking
}

// IsForOthers reports whether a .env file seems to hold nothing for the server. Many libraries load any such file
// that they find. A variable is for a server that is not the project's own if its first word is in the server's name.
func (j *Judge) IsForOthers(l Lack) bool {
	if !l.IsEnvFile() || j.runsProject() {
		seems, _ := j.unusedByPython(l)
		return seems
	}
	words := strings.FieldsFunc(strings.ToLower(strings.Join(j.Titles, " ")), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	return !slices.ContainsFunc(j.variablesIn(l), func(name string) bool {
		first, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(name), "mcp_"), "_")
		isGeneral := slices.Contains([]string{"node", "python", "server", "api", "app"}, first)
		return !isGeneral && slices.Contains(words, first) && !j.hasVariable(name)
	})
}

// IsToldOnce reports whether a lack that outlasts a call is told in only one success, because the user may have
// nothing to mend. Libraries load any .env that they find, and a server's own home is meant to hold its settings.
func (j *Judge) IsToldOnce(l Lack) bool {
	switch {
	case l.Kind == supervisor.OwnCopy:
		return !isDocument(l.Path)
	case l.Kind == supervisor.Hidden, j.LacksVariables(l):
		given, lacking := j.countVariables(l)
		return given > 0 || lacking == 0 || !j.runsProject()
	}
	return j.IsGuess(l)
}
