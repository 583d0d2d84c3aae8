package launcher

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// Started is a command as it is executed, with its NAME=value variables.
type Started struct {
	Command, Env []string
	IsPackage    bool // the program is one of the installed packages'
}

const (
	// These take their project, or the text of a script, from the working folder unless they are given a path.
	folderRunners = `sh bash zsh dash env npm pnpm yarn bun deno uv poetry pipenv pdm hatch go cargo make just task mise
		dotnet java mvn gradle bundle composer mix`
	// The last words of the names of flags and variables that take a path.
	pathNames = "dir directory folder path paths file files root out output db database config"
	// The extensions of the files that a server may create.
	dataExtensions = ".db .sqlite .sqlite3 .duckdb .json .jsonl .log .txt .md .csv .yaml .yml .toml"
)

// MayDependOn reports whether the command may mean something else in one of the folders than in another. A word's
// meaning is the program's own, so it says yes to all that looks like a relative path.
func (s Started) MayDependOn(folders ...string) bool {
	if len(s.Command) == 0 {
		return false
	}
	program, args := s.Command[0], s.Command[1:]
	if !s.IsPackage {
		name := filepath.Base(program)
		runsText := slices.Contains(args, "-c") || slices.Contains(args, "-m")
		isRunner := isOneOf(folderRunners, name) && !slices.ContainsFunc(args, filepath.IsAbs)
		if name != program && !filepath.IsAbs(program) || runsText || isRunner {
			return true
		}
	}
	for i, word := range args {
		if _, value := CutFlag(word); mayBeRelative(FlagOf(args, i), value, folders) {
			return true
		}
	}
	return slices.ContainsFunc(s.Env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return mayBeRelative(name, value, folders)
	})
}

// mayBeRelative judges the value of a flag or a variable. The name is "" for a plain argument.
func mayBeRelative(name, value string, folders []string) bool {
	if value == "" || value[0] == '-' || filepath.IsAbs(value) {
		return false
	}
	name = strings.ToLower(name)
	if isOneOf(pathNames, name[strings.LastIndexAny(name, "-_")+1:]) && !strings.Contains(value, "://") {
		return true
	}
	// A path may stand in a list, in JSON, or in an address such as sqlite:///notes.db.
	parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(`,:;="'{}[]()`, r) })
	return slices.ContainsFunc(append(parts, value), func(part string) bool {
		part = filepath.ToSlash(strings.TrimSpace(part))
		if !strings.HasPrefix(value, "file:") {
			part = strings.TrimPrefix(part, "///")
		}
		first, _, _ := strings.Cut(part, "/")
		isThere := func(folder string) bool {
			_, err := localfs.Lstat(filepath.Join(folder, first))
			return err == nil
		}
		isData := isOneOf(dataExtensions, filepath.Ext(part)) && !strings.Contains(part, "://")
		return first != "" && (isData || slices.ContainsFunc(folders, isThere))
	})
}
