package sandbox

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/internal/pid1"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// resolveCommand finds the program and returns its arguments. installAt is
// where the program will see c.NodePackages.
func resolveCommand(c Config, installAt string) (*program.Program, []string, error) {
	if c.NodePackages == "" {
		p, err := program.Resolve(c.Command[0], c.Root)
		if err != nil {
			return nil, nil, err
		}
		return p, slices.Concat([]string{p.Path}, c.Command[1:]), nil
	}
	// A package's own first line is not asked, or it could choose what gets mounted.
	node, err := program.Resolve("node", c.Root)
	if err != nil {
		return nil, nil, err
	}
	bin := filepath.Join(installAt, c.Command[0])
	node.Dirs = slices.Insert(node.Dirs, 0, filepath.Dir(bin))
	return node, slices.Concat([]string{bin}, c.Command[1:]), nil
}

// environment returns base, overridden by given, with dirs first on PATH.
func environment(base map[string]string, given, dirs []string) []string {
	// Servers put the time zone and the locale in their definitions.
	vars := map[string]string{"TZ": "UTC", "LANG": "C.UTF-8"}
	maps.Copy(vars, base)
	for _, entry := range given {
		name, value, _ := strings.Cut(entry, "=")
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name)
		}
		vars[name] = value
	}
	var path []string
	for _, dir := range slices.Concat(dirs, filepath.SplitList(vars["PATH"])) {
		if !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	vars["PATH"] = strings.Join(path, string(filepath.ListSeparator))

	var env []string
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		env = append(env, name+"="+vars[name])
	}
	return env
}

// What an uncaged program keeps of the environment, since it can't work without.
var uncagedVariables = []string{
	"HOME", "LOGNAME", "PATH", "SHELL", "TMPDIR", "USER",
	"APPDATA", "COMSPEC", "LOCALAPPDATA", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE",
}

func startUncaged(ctx context.Context, c Config) (*Process, error) {
	p, args, err := resolveCommand(c, c.NodePackages)
	if err != nil {
		return nil, err
	}
	base := map[string]string{}
	for _, name := range uncagedVariables {
		if value, ok := os.LookupEnv(name); ok {
			base[name] = value
		}
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	transport := pid1.Descriptors
	if runtime.GOOS == "windows" { // which can't pass descriptors
		transport = pid1.Multiplexed
	}
	process, err := startInit(ctx, carrier{cmd: exec.Command(self, pid1.Command, transport), transport: transport}, c.Stderr)
	if err != nil {
		return nil, err
	}
	return process.launch(ctx, pid1.Launch{Args: args, Env: environment(base, c.Env, p.Dirs), Dir: c.Root})
}
