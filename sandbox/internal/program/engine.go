package program

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// An Engine is the command of a container engine: docker or podman.
type Engine struct {
	Path string
	// Flags say where the engine is, if the command wouldn't find it.
	Flags []string
}

// FindEngine returns docker, or podman on a machine that has no docker.
func FindEngine() (Engine, bool) {
	path, found := Find("docker")
	if !found {
		path, found = Find("podman")
	}
	return EngineAt(path), found
}

// EngineAt returns the engine whose command has that path.
func EngineAt(path string) Engine {
	e := Engine{Path: path}
	settings := cmp.Or(os.Getenv("DOCKER_CONFIG"), grant.Absolute("~/.docker", "/"))
	own := filepath.Join(SessionFolder(), "docker.sock")
	isTold := os.Getenv("DOCKER_HOST") != "" || os.Getenv("DOCKER_CONTEXT") != ""
	if filepath.Base(path) == "docker" && !isTold && isOnlySocket(own, "/var/run/docker.sock", settings) {
		e.Flags = []string{"--host", "unix://" + own}
	}
	return e
}

// SessionFolder returns XDG_RUNTIME_DIR, or its usual value, since clients don't pass that variable on.
func SessionFolder() string {
	return cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/run/user/"+strconv.Itoa(os.Getuid()))
}

// isOnlySocket reports whether a rootless daemon is all that this user has, and no context leads docker to it.
// Such a user exports DOCKER_HOST in a shell, but a client doesn't pass that on.
func isOnlySocket(own, system, settings string) bool {
	if info, err := localfs.Stat(own); err != nil || info.Mode().Type() != os.ModeSocket {
		return false
	}
	var config struct{ CurrentContext string }
	data, _ := localfs.ReadFile(filepath.Join(settings, "config.json"))
	_ = json.Unmarshal(data, &config) // docker reports a file that is invalid
	if config.CurrentContext != "" && config.CurrentContext != "default" {
		return false
	}
	// A socket can't be opened, but its permissions are checked first.
	f, err := localfs.OpenFile(system, os.O_WRONLY, 0)
	if err == nil {
		_ = f.Close()
	}
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission)
}

// Ask runs one of the engine's short commands.
func (e Engine) Ask(ctx context.Context, args ...string) ([]byte, error) {
	return Ask(ctx, e.Path, slices.Concat(e.Flags, args)...)
}

// Run is like Ask for a command that takes input, or its time.
func (e Engine) Run(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	return Run(ctx, stdin, e.Path, slices.Concat(e.Flags, args)...)
}
