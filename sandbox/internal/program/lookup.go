// Package program finds a command on the host, and the files that it needs to run in a cage.
package program

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// Desktop clients start a server with a short PATH, so these are searched after it.
var usualPlaces = []string{
	"/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin",
	"/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin", "/snap/bin", "/opt/podman/bin",
	"~/.local/bin", "~/bin", "~/go/bin", "~/.cargo/bin", "~/.docker/bin", "~/.volta/bin", "~/.nix-profile/bin",
	"~/.asdf/shims", "~/.local/share/mise/shims", "~/.pyenv/shims",
	"~/.local/share/fnm/aliases/default/bin", "~/.nvm/versions/node/*/bin",
}

// SearchPath returns the folders of PATH, and the usual places that a desktop client's PATH lacks.
func SearchPath() (folders []string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		folders = append(folders, filepath.Clean(dir))
	}
	for _, place := range usualPlaces {
		if !strings.Contains(place, "*") && !strings.HasSuffix(place, "shims") { // a shim doesn't work in a cage
			folders = append(folders, grant.Absolute(place, "/"))
		}
	}
	return folders
}

// Find looks a name up on PATH and in the usual places, never in the working folder.
func Find(name string) (string, bool) {
	if path, ok := findIn(filepath.SplitList(os.Getenv("PATH")), name); ok {
		return path, true
	}
	if path, ok := findIn(windowsPlaces(), name); ok || runtime.GOOS == "windows" { // where anyone can make C:\bin
		return path, ok
	}
	for _, pattern := range usualPlaces {
		dirs, _ := localfs.Glob(grant.Absolute(pattern, "/"))
		slices.Reverse(dirs) // the newest version first
		if path, ok := findIn(dirs, name); ok {
			return path, true
		}
	}
	return "", false
}

func findIn(dirs []string, name string) (string, bool) {
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := localfs.LookPath(filepath.Join(dir, name)); err == nil {
			return path, true
		}
	}
	return "", false
}

// IsPath reports whether a command is given by its path, and not by a name to look up.
func IsPath(command string) bool { return strings.ContainsAny(command, "/"+string(filepath.Separator)) }

func locate(command, root string) (string, error) {
	if IsPath(command) {
		path, err := localfs.LookPath(grant.Absolute(command, root))
		if err != nil {
			return "", problem.New("can't run %q: %v", command, errors.Unwrap(err)).
				Hint("check that the file exists and is executable; in mcp.lock, a relative path starts at the project folder")
		}
		return filepath.Clean(path), nil
	}
	path, ok := Find(command)
	if !ok {
		return "", problem.New("%q was not found on PATH or in the usual places", command).
			Hint("install the program, or give its path (./%s for a file in this folder)", command)
	}
	return behindShim(path, root)
}

// managerOf returns the version manager that a program is a shim of, and its folder, or "".
func managerOf(path string) (manager, home string) {
	home = filepath.Dir(filepath.Dir(path))
	manager = strings.TrimPrefix(filepath.Base(home), ".")
	if !slices.Contains([]string{"pyenv", "rbenv", "nodenv", "asdf", "mise", "volta"}, manager) ||
		manager != "volta" && filepath.Base(filepath.Dir(path)) != "shims" {
		return "", ""
	}
	return manager, home
}

// behindShim asks a version manager which program its shim stands for. A shim
// wouldn't work in a cage, which has none of the manager's files.
func behindShim(path, root string) (string, error) {
	manager, home := managerOf(path)
	if manager == "" {
		return path, nil
	}
	tool, ok := findIn([]string{filepath.Join(home, "bin"), filepath.Join(home, "libexec")}, manager)
	if !ok {
		tool, _ = Find(manager)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool, "which", filepath.Base(path))
	cmd.Dir = root
	cmd.Env = append(cmd.Environ(), strings.ToUpper(manager)+"_ROOT="+home)
	out, err := cmd.Output()
	if target := strings.TrimSpace(string(out)); err == nil && filepath.IsAbs(target) {
		return filepath.Clean(target), nil
	}
	return "", problem.New("%s is a shim, and `%s which %s` names no program", path, manager, filepath.Base(path)).
		Hint("select a version with %s, or give the program's real path", manager)
}

// Ask runs one of a runtime's short commands and returns its output.
func Ask(ctx context.Context, path string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return Run(ctx, nil, path, args...)
}

// Run is like Ask for a command that takes input, or its time.
func Run(ctx context.Context, stdin io.Reader, path string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = stdin, &stderr, time.Second
	out, err := cmd.Output()
	if said := strings.Fields(stderr.String()); err != nil && len(said) > 0 {
		err = errors.New(strings.Join(said, " "))
	}
	return out, err
}
