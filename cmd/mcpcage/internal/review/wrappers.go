package review

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

const inlinedNote = "%s only starts a package, so mcp.lock has that line; if you change the script, lock it again"

// readWrappers restates a shell, a version manager or a project's runner as the command that it starts.
func (e *Edit) readWrappers() error {
	if e.declared != nil || e.existing.Image != "" || len(e.Command) == 0 {
		return nil
	}
	if e.WorkDir != "" && !launcher.IsDocker(e.Command) {
		e.WorkDir = pathFrom(Edit{Dir: e.Dir}.launchDir(), e.WorkDir)
	}
	launch := install.Launch{Dir: e.launchDir()}
	line := launcher.Inline(e.Command, launch.Dir)
	// A script that lies elsewhere may hold private values, which mcp.lock must not.
	if !slices.Equal(line, e.Command) && filepath.IsLocal(line[3]) && launch.OnlyLaunches(line, launch.Dir) {
		e.Command, e.notes = line, append(e.notes, fmt.Sprintf(inlinedNote, line[3]))
	}
	e.readShell()
	in, _ := launcher.Unwrap(e.Command, "", "~")
	if in.EnvFile.Path != "" && launcher.IsLauncher(e.Command) && launcher.IsLauncher(in.Words) {
		return problem.New("the server can't be pinned behind the step that loads %s", in.EnvFile.Path).
			Hint("%s", in.EnvFile.Remedy())
	}
	if e.keepsRunner() {
		return nil
	}
	if run, ok := launcher.ParsePackageRun(e.Command); ok {
		command, dir, err := install.Launch{Command: e.Command, Dir: e.launchDir()}.PackageRun(run)
		if err != nil {
			return err
		}
		e.Command = command
		if command[0] == "sh" {
			e.notes = append(e.notes, fmt.Sprintf(inlinedNote, "the script "+run.Name))
		}
		if command[0] != "npm" {
			e.runIn(dir)
			e.readShell()
		}
	}
	if run, ok := launcher.ParsePythonRun(e.Command); ok {
		return e.readPythonRun(run)
	}
	_, _, err := launcher.Parse(e.Command)
	if folder, isFolder := errors.AsType[*launcher.FolderError](err); isFolder && folder.Python && folder.Bin != "" {
		e.useEnvironment(pathFrom(e.launchDir(), folder.Name)+"/.venv", slices.Concat([]string{folder.Bin}, folder.Args))
	}
	if len(e.Command) > 1 && e.Command[0] == "go" && !e.Has("state") {
		e.Set("state", true) // or each listing would compile everything again
	}
	return nil
}

// keepsRunner is true where a project's runner can work as it is, or the host's programs are of no use.
func (e Edit) keepsRunner() bool {
	return e.Uncaged || e.existing.Uncaged && !e.Has("sandbox") || e.BaseImage+e.existing.BaseImage != ""
}

// pathFrom returns where a path leads from dir. If dir is unknown, a relative path stays relative.
func pathFrom(dir, path string) string { return expandFrom(cmp.Or(dir, "."), path) }

func (e *Edit) runIn(dir string) {
	switch {
	case dir == e.launchDir():
	case launcher.IsDocker(e.Command): // the folder is for the mounts, and not for the image
		e.Dir = dir
	default:
		e.WorkDir = dir
	}
}

// readShell leaves a shell that works in a cage as it is.
func (e *Edit) readShell() {
	in, ok := launcher.Unwrap(e.Command, e.launchDir(), sandbox.Home())
	in.Dir = host.Expand(in.Dir, cmp.Or(e.launchDir(), "."))
	if !ok || in.Dir != "" && !filepath.IsAbs(in.Dir) {
		return
	}
	if in.EnvFile.Path != "" { // only protect can give that file to the proxy
		return
	}
	isLocal := launcher.IsRestated(in.Words) || !in.SetsPath && (in.LeftOut != nil || in.Environment != "")
	if !launcher.IsLauncher(in.Words) && (!isLocal || e.keepsRunner()) {
		return
	}
	if slices.ContainsFunc(in.Env, joinsSecret) { // the line is then refused for holding a secret
		return
	}
	e.Command = in.Words
	if in.Environment != "" && !launcher.IsLauncher(in.Words) {
		e.useEnvironment(in.Environment, in.Words)
	}
	e.runIn(in.Dir)
	for _, entry := range slices.Concat(in.Env, in.Passed) {
		isNamed := func(name string) bool { return strings.Contains(entry, "${"+name+"}") }
		if slices.ContainsFunc(slices.Concat(in.Passed, e.Env, e.Secrets), isNamed) {
			e.Env = append(e.Env, entry) // it names a value, so it is no pasted secret
		} else {
			e.readVariable(entry)
		}
	}
	if note := in.Note(); note != "" {
		e.notes = append(e.notes, note)
	}
}

var referencePart = lazyregexp.New(`((Bearer|Basic) )?\$\{\w+\}`)

// joinsSecret reports whether a variable's value has what looks like a secret beside the name of another variable.
func joinsSecret(entry string) bool {
	name, value, _ := strings.Cut(strings.ReplaceAll(entry, "${root}", "."), "=")
	rest := referencePart().ReplaceAllString(value, "")
	return rest != value && rest != "" && sensitive.IsLikelySecret(name, rest)
}

// useEnvironment runs a command from a virtual environment, and reports whether that has the program.
func (e *Edit) useEnvironment(dir string, command []string) bool {
	program := filepath.Join(dir, "bin", command[0])
	if strings.Contains(command[0], "/") || !exists(program) {
		return false
	}
	e.Command = slices.Concat([]string{program}, command[1:])
	return true
}

// readPythonRun uses what is installed in the project's .venv, since a cage can't install. With no project, it pins
// the packages that the line or its script names.
func (e *Edit) readPythonRun(run launcher.PythonRun) error {
	dir := e.launchDir()
	if run.Dir != "" {
		dir = pathFrom(dir, run.Dir)
	}
	if len(run.Command) > 1 && run.Command[0] == "python" && run.Tool == "uv" {
		if err := run.ReadInlineMetadata(pathFrom(dir, run.Command[1])); err != nil {
			return problem.New("the dependencies at the top of %s can't be used: %v", run.Command[1], err).
				Hint("install them in a .venv, and lock `.venv/bin/python %s`", problem.ShellWord(run.Command[1]))
		}
	}
	home := sandbox.Home()
	project := launcher.Nearest(pathFrom(dir, run.Project), home, "pyproject.toml", "Pipfile", ".venv")
	environment := filepath.Join(launcher.Nearest(project, home, ".venv"), ".venv")
	lacks := func(with string) bool { return !install.HasPackage(environment, with) }
	// In `uv run --with PACKAGE PROGRAM`, a project that happens to be there plays no part.
	isPublished := len(run.With) > 0 && run.Dir+run.Project == "" && !strings.HasPrefix(run.Command[0], "python") &&
		!slices.ContainsFunc(run.Command, launcher.IsScriptName) && strings.Contains(run.With[0], run.Command[0]) &&
		!exists(filepath.Join(environment, "bin", run.Command[0]))
	switch isAlone := run.Tool == "uv" && (run.NoProject || project == "" || isPublished); {
	case dir != "" && !filepath.IsAbs(dir):
		return nil
	case isAlone && len(run.With) > 0:
		e.Command = run.Pinned()
	case isAlone && strings.HasPrefix(run.Command[0], "python"):
		e.Command = slices.Concat([]string{"python3"}, run.Command[1:])
	case project == "" || isAlone:
		return nil
	case !filepath.IsAbs(environment) || !e.useEnvironment(environment, run.Command):
		return problem.New("`%s run` installs as it starts, which a cage forbids, and the .venv of %s has no %s",
			run.Tool, project, run.Command[0]).
			Hint("install the project in a .venv there, as `uv sync` does, and try again")
	case slices.ContainsFunc(run.With, lacks):
		return problem.New("--with adds a package that %s lacks, and a cage can't install it", environment).
			Hint("add the package to the project, as `uv add` does, and try again")
	default:
		e.notes = append(e.notes, "the server runs with what is installed in the project's .venv; "+
			"after its dependencies change, install them there yourself")
	}
	e.runIn(dir)
	return nil
}

// anchorArguments writes out the paths in a command that has a working folder of its own.
func (e *Edit) anchorArguments() {
	if e.WorkDir == "" || e.Image != "" || len(e.Command) == 0 {
		return
	}
	e.Command = slices.Clone(e.Command)
	first := launcher.Split(e.Command).Arguments
	for i, word := range e.Command {
		flag, value := launcher.CutFlag(word)
		isOwn := i == 0 && strings.Contains(word, "/") || i >= first && e.Command[i-1] != "-m"
		if path := pathFrom(e.WorkDir, value); isOwn && value != "" && exists(path) {
			e.Command[i] = flag + path
		}
	}
}

// grantCode stores the working folder of a typed command, and grants the code that its words only lead to.
func (ed *editor) grantCode() error {
	e := ed.typed
	ed.keys.WorkDir = ed.paths.portable(e.WorkDir)
	if info, err := localfs.Stat(e.WorkDir); e.WorkDir != "" && (err != nil || !info.IsDir()) {
		return problem.New("the server's working folder %s doesn't exist", e.WorkDir).Hint("correct the path")
	}
	cage := ed.cage()
	cage.AllowSensitive = false
	needs := launcher.Needs{Root: ed.paths.root, Home: ed.paths.home, MayGrant: func(path string) bool {
		return sandbox.CheckGrant(cage, path, false) == nil
	}}
	for _, path := range needs.Of(launcher.Call{Dir: cmp.Or(e.launchDir(), os.DevNull), Words: e.Command}) {
		if err := ed.grantRead(path, false, "the server's script needs it"); err != nil {
			return err
		}
	}
	return nil
}
