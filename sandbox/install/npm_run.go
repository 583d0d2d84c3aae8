package install

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// PackageRun restates a line such as `pnpm mcp` for a cage, and returns the folder that it runs in.
//
// A script that only starts a launcher becomes that launcher's line, so that it is pinned. Any other is left to npm,
// which comes with Node, where pnpm and yarn may have to be downloaded.
func (l Launch) PackageRun(run launcher.PackageRun) (command []string, dir string, err error) {
	if run.Dir != "" {
		l.Dir = sandbox.Resolve(l.path(run.Dir), cmp.Or(l.Dir, os.DevNull))
	}
	if run.AtRoot {
		l.Dir = cmp.Or(launcher.Nearest(l.Dir, "", "pnpm-workspace.yaml"), l.Dir)
	}
	dir = launcher.Nearest(l.Dir, "", "package.json")
	if dir == "" {
		return nil, "", problem.New("%s finds no package.json to take %q from", l.launcher(), run.Name).
			Hint("give the package's folder, as in `npm run --prefix FOLDER %s`", problem.ShellWord(run.Name))
	}
	if run.Workspace != "" {
		dir, err = l.member(run.Workspace)
		if err != nil {
			return nil, "", err
		}
	}
	scripts := readManifest(dir).Scripts
	script, isScript := scripts[run.Name]
	switch {
	case run.IsTool || !isScript && run.MayBeTool && l.in(dir).linkedProgram(run.Name, "").Path != "":
		return slices.Concat([]string{"npx", "--no", run.Name}, run.Args), dir, nil
	case !isScript:
		return nil, "", problem.New("%s has no script %q", filepath.Join(dir, "package.json"), run.Name).
			Hint("its scripts are: %s", strings.Join(slices.Sorted(maps.Keys(scripts)), ", "))
	}
	line := slices.Concat([]string{"sh", "-c", script + ` "$@"`, "sh"}, run.Args)
	if l.OnlyLaunches(line, dir) && scripts["pre"+run.Name] == "" {
		return line, dir, nil
	}
	// Unless it is silent, npm writes the script's name among the server's messages.
	command = []string{"npm", "run", "--silent", "--no-update-notifier", "--prefix", dir, run.Name}
	if len(run.Args) > 0 {
		command = slices.Concat(command, []string{"--"}, run.Args)
	}
	return command, dir, nil
}

// OnlyLaunches reports whether `sh -c SCRIPT NAME ARGUMENTS...`, run in dir, only starts a package. The script is a
// project's and nobody typed it, so it may name no variable of the user's, no secret, and no path outside the project.
func (l Launch) OnlyLaunches(line []string, dir string) bool {
	inner, isExact := launcher.Unwrap(line, dir, l.home())
	_, isPackage, _ := launcher.Parse(inner.Words)
	if !isExact || !isPackage || inner.Passed != nil || inner.EnvFile.Path != "" {
		return false
	}
	isOutside := func(value string) bool {
		path := l.in(inner.Dir).path(value)
		isIn := func(project string) bool {
			_, inside := store.Below(sandbox.Resolve(path, "/"), project)
			return inside && project != ""
		}
		isSpelled := value == "~" || strings.Contains(value, "${")
		return isSpelled || store.Exists(path) && (!isIn(l.Dir) && !isIn(dir) || sandbox.IsSecret(path))
	}
	for i, word := range inner.Words {
		_, value := launcher.CutFlag(word)
		isTyped := slices.Contains(line[4:], word)
		if !isTyped && (isOutside(value) || sensitive.IsSecret(launcher.FlagOf(inner.Words, i), value)) {
			return false
		}
	}
	return !isOutside(".") && !slices.ContainsFunc(inner.Env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return isOutside(value) || sensitive.IsLikelySecret(name, value)
	})
}

func (l Launch) in(dir string) Launch {
	l.Dir = dir
	return l
}

// member finds a workspace's package by its folder or its name.
func (l Launch) member(wanted string) (string, error) {
	for _, top := range l.projects() {
		// pnpm lists its packages elsewhere, but they lie in the same few places.
		near, _ := localfs.Glob(filepath.Join(top, "[^.]*"))
		deeper, _ := localfs.Glob(filepath.Join(top, "[^.]*", "[^.]*"))
		for _, dir := range slices.Concat(readManifest(top).members(top), near, deeper) {
			name := readManifest(dir).Name
			isInstalled := strings.Contains(filepath.ToSlash(dir), "/"+modules)
			if name != "" && !isInstalled && (name == wanted || dir == filepath.Join(top, wanted)) {
				return dir, nil
			}
		}
	}
	return "", problem.New("the workspace has no package %q", wanted).
		Hint("give the package's folder, as in `npm run --prefix FOLDER SCRIPT`")
}
