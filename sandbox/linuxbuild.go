package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// initFiles returns the binary that becomes init, and all of mcpcage's binaries, which no server may change.
func initFiles(c Config) (init string, all []string, err error) {
	self, err := os.Executable()
	if err != nil || sharesKernel || c.inPlace() {
		return self, []string{self}, err
	}
	self, err = localfs.EvalSymlinks(self)
	if err != nil {
		return "", nil, err
	}
	info, _ := debug.ReadBuildInfo()
	init, err = linuxBuild(self, info, c.StateDir)
	return init, []string{self, besideSelf(self), init}, err
}

// initFile returns where this binary's release has its init. The file may be missing.
func initFile() (string, error) {
	self, err := os.Executable()
	if sharesKernel {
		return self, err
	}
	return besideSelf(Resolve(self, "/")), err
}

// besideSelf returns where a release has the Linux build.
func besideSelf(self string) string {
	return filepath.Join(filepath.Dir(self), "mcpcage-linux-"+runtime.GOARCH)
}

// linuxBuild returns a Linux build of the binary self, for Docker's virtual machine. It lies in the state folder,
// because Docker Desktop shares the user's home, and not the folders that programs are installed in.
func linuxBuild(self string, info *debug.BuildInfo, stateDir string) (string, error) {
	var identity any
	var write func(path string) error
	shipped, err := localfs.Stat(besideSelf(self))
	switch {
	case err == nil:
		identity = []any{besideSelf(self), shipped.Size(), shipped.ModTime().UnixNano()}
		write = func(path string) error {
			data, err := localfs.ReadFile(besideSelf(self))
			return errors.Join(err, os.WriteFile(path, data, 0o700))
		}
	case info != nil && info.Main.Sum != "": // it came from `go install`
		identity, write = info.Main, func(path string) error { return buildModule(info, path) }
	default:
		return "", problem.New("the cage needs a Linux build of this same version of mcpcage, and there is none at %s",
			besideSelf(self)).Hint("install a release, which has one, or in mcpcage's source run "+
			"`CGO_ENABLED=0 GOOS=linux go build -o %s ./cmd/mcpcage`", problem.ShellWord(besideSelf(self)))
	}
	path := store.LinuxBuilds.In(stateDir, store.Name(identity))
	if store.Exists(path) {
		return path, nil
	}
	release, err := store.Lock(context.Background(), store.LinuxBuilds.In(stateDir, ".lock"))
	if err != nil {
		return "", err
	}
	defer release()
	if store.Exists(path) {
		return path, nil
	}
	removeOldBuilds(filepath.Dir(path))
	if err := write(path + ".new"); err != nil {
		return "", err
	}
	return path, errors.Join(os.Chmod(path+".new", 0o755), os.Rename(path+".new", path))
}

// removeOldBuilds keeps the recent ones, since clients may run several versions.
func removeOldBuilds(dir string) {
	const lifetime = 30 * 24 * time.Hour
	entries, _ := localfs.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.Name() != ".lock" && time.Since(info.ModTime()) > lifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// buildModule has the user's Go compile, for Linux, the module that a binary was built from. The module must have the
// binary's own checksum, and its go.sum pins the rest, also what only Linux needs.
func buildModule(info *debug.BuildInfo, path string) error {
	failed := func(reason any) error {
		return problem.New("the cage needs a Linux build of mcpcage, and Go couldn't make one: %v", reason).
			Hint("run `mcpcage doctor` once in a terminal that has `go`, or install a release, which has that build")
	}
	tool, found := program.Find("go")
	if !found {
		return failed("go is not on PATH")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	run := func(dir string, args ...string) ([]byte, error) {
		var messages strings.Builder
		cmd := exec.CommandContext(ctx, tool, args...)
		cmd.Dir, cmd.Stderr = dir, &messages
		// The user's GOFLAGS could name other source, or a program to run.
		cmd.Env = append(cmd.Environ(), "GOOS=linux", "GOARCH="+runtime.GOARCH, "CGO_ENABLED=0", "GOWORK=off",
			"GO111MODULE=on", "GOFLAGS=-mod=readonly")
		out, err := cmd.Output()
		if err != nil {
			words := strings.Fields(messages.String() + string(out))
			err = failed(fmt.Sprintf("%v: %.600s", err, strings.Join(words, " ")))
		}
		return out, err
	}
	// Go looks for a go.mod in the folders above, and would obey it.
	empty, err := os.MkdirTemp(filepath.Dir(path), "module-")
	if err != nil {
		return failed(err)
	}
	defer os.RemoveAll(empty)
	if err := os.WriteFile(filepath.Join(empty, "go.mod"), []byte("module build\n"), 0o600); err != nil {
		return failed(err)
	}
	out, err := run(empty, "mod", "download", "-json", info.Main.Path+"@"+info.Main.Version)
	if err != nil {
		return err
	}
	var source struct{ Dir, Sum string }
	if json.Unmarshal(out, &source) != nil || source.Dir == "" || source.Sum != info.Main.Sum {
		return failed("checksum mismatch: its source is not what this binary was built from")
	}
	_, err = run(source.Dir, "build", "-buildvcs=false", "-trimpath", "-o", path, info.Path)
	return err
}
