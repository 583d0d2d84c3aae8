package sandbox

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// resolveCommand finds the program and returns its arguments. installAt is
// where the program will see the installed packages.
func resolveCommand(c Config, installAt string) (p *program.Program, args []string, err error) {
	p, args = &program.Program{}, slices.Clone(c.Command)
	switch {
	case len(args) == 0:
	case c.packages() != "":
		p, args, err = resolveInstalled(c, installAt)
	case c.image() == "":
		p, err = program.Resolve(args[0], c.Root)
		if err == nil {
			args[0] = p.Path
			p.AddRuntimes(args[1:], c.Root)
			args = program.WithoutBatchFile(args)
		}
	}
	if len(c.Exec) > 0 {
		args = c.Exec
	}
	return p, args, err
}

func resolveInstalled(c Config, installAt string) (p *program.Program, args []string, err error) {
	// A package's own first line never says what gets mounted.
	p, interpreter := &program.Program{}, "node"
	if c.PythonPackages != "" && c.image() == "" {
		interpreter, err = localfs.Readlink(filepath.Join(c.PythonPackages, "bin", "python"))
	}
	if err == nil && c.image() == "" {
		p, err = program.Resolve(interpreter, c.Root)
	}
	if err != nil {
		return nil, nil, err
	}
	installAt, file := filepath.ToSlash(installAt), c.Command[0]
	p.Dirs = slices.Insert(p.Dirs, 0, path.Join(installAt, path.Dir(file)))
	if target := program.BehindBatchFile(filepath.Join(c.packages(), file) + ".cmd"); target != "" {
		file = path.Join(path.Dir(file), target)
	}
	args = slices.Concat([]string{path.Join(installAt, file)}, c.Command[1:])
	// An image may have no /usr/bin/env, and Windows reads no script's first line.
	switch named := program.Interpreter(filepath.Join(c.packages(), file)); {
	case c.PythonPackages != "" && named == "python":
		args = slices.Insert(args, 0, path.Join(installAt, "bin", "python"))
	case (c.image() != "" || runtime.GOOS == "windows") && named == "node":
		args = slices.Insert(args, 0, "node")
	}
	return p, args, nil
}

// environment returns base, overridden by given, with dirs first on PATH.
func environment(base map[string]string, given, dirs []string) []string {
	return joinEnvironment(base, given, dirs, ":")
}

// uncagedEnvironment is environment for a program of this system. Windows ignores the case of a name.
func uncagedEnvironment(given, dirs []string) []string {
	base, names := map[string]string{}, uncagedVariables
	if runtime.GOOS == "windows" {
		names, given = slices.Concat(names, windowsVariables), slices.Clone(given)
		for i, entry := range given {
			name, value, _ := strings.Cut(entry, "=")
			given[i] = strings.ToUpper(name) + "=" + value
		}
	}
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			base[name] = value
		}
	}
	env := joinEnvironment(base, given, dirs, string(filepath.ListSeparator))
	// There, a program learns the user's zone from the system.
	return slices.DeleteFunc(env, func(entry string) bool { return runtime.GOOS == "windows" && entry == "TZ=" })
}

func joinEnvironment(base map[string]string, given, dirs []string, separator string) []string {
	// Servers put the time zone and the language in their definitions, so those are captured under fixed ones.
	vars := map[string]string{"TZ": "UTC", "LANG": "C.UTF-8"}
	maps.Copy(vars, base)
	for _, entry := range given {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = value
	}
	if vars["PATH"] != "" {
		dirs = slices.Concat(dirs, strings.Split(vars["PATH"], separator))
	}
	var folders []string
	for _, dir := range dirs {
		if !slices.Contains(folders, dir) {
			folders = append(folders, dir)
		}
	}
	vars["PATH"] = strings.Join(folders, separator)

	var env []string
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		env = append(env, name+"="+vars[name])
	}
	return env
}

// What an uncaged program keeps of the environment, since it can't work without.
var (
	uncagedVariables = []string{"HOME", "LOGNAME", "PATH", "SHELL", "TMPDIR", "USER"}
	windowsVariables = []string{
		"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMDATA",
		"PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE", "WINDIR",
	}
)

func checkUncaged(c Config) error {
	limits := Enforces{}.lacking(c.Limits.set())
	if limits != "" {
		return problem.New("%s can't be limited without a cage", limits).
			Hint("remove the limit, or let the server run caged")
	}
	if c.image() != "" {
		return problem.New("an image can't run without a cage").Hint("let the server run caged")
	}
	return nil
}

func startUncaged(ctx context.Context, c Config) (*Process, error) {
	if err := checkUncaged(c); err != nil {
		return nil, err
	}
	p, args, err := resolveCommand(c, c.packages())
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	transport := cageinit.Descriptors
	if runtime.GOOS == "windows" { // which can't pass descriptors
		transport = cageinit.Multiplexed
	}
	cmd := exec.Command(self, cageinit.Command, transport)
	process := newProcess(RuntimeCommand{Cmd: cmd, Transport: transport}, c.Stderr)
	if err := process.startInit(ctx); err != nil {
		return nil, err
	}
	if c.probe {
		args = nil
	}
	env := uncagedEnvironment(c.Env, p.Dirs)
	return process.launch(ctx, cageinit.Launch{Args: args, Env: env, Dir: cmp.Or(c.dir, c.Root)})
}
