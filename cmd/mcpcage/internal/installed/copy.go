package installed

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/mod/semver"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// CopyPath is the copy of mcpcage that entries name when the program itself lies in a place that won't last.
// No server can be granted the state folder.
func CopyPath(stateDir string) string {
	if runtime.GOOS == "windows" {
		return store.Program.In(stateDir, Name+".exe")
	}
	return store.Program.In(stateDir, Name)
}

func (p Program) versionFile() string { return store.Program.In(p.stateDir, "version") }

// CopyIsOutdated reports whether the copy is missing, or is another build that is not newer than the program.
// All projects share the copy, so one that depends on an old release must not take the others back to it.
func (p Program) CopyIsOutdated() bool {
	path := CopyPath(p.stateDir)
	version, _ := localfs.ReadFile(p.versionFile())
	return !store.Exists(path) || semver.Compare(string(version), p.version) <= 0 && !haveSameContent(p.path, path)
}

// UpdateCopy replaces the copy if it is outdated. The caller holds a lock.
func (p Program) UpdateCopy() error {
	if !p.CopyIsOutdated() {
		return nil
	}
	// Off Linux, a cage's process 1 is the Linux build that lies beside the program.
	linuxBuild := Name + "-linux-" + runtime.GOARCH
	from, to := filepath.Join(filepath.Dir(p.path), linuxBuild), store.Program.In(p.stateDir, linuxBuild)
	if !store.Exists(from) {
		_ = os.Remove(to) // which would be of another version
	} else if err := copyProgram(from, to); err != nil {
		return store.Unwritable(err)
	}
	if err := copyProgram(p.path, CopyPath(p.stateDir)); err != nil {
		return store.Unwritable(err)
	}
	return store.Write(p.versionFile(), []byte(p.version))
}

func copyProgram(from, to string) error {
	data, err := localfs.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if err := store.Stage(to+".new", data, 0o755, nil); err != nil {
		return err
	}
	err = os.Rename(to+".new", to)
	if err != nil && runtime.GOOS == "windows" { // which can't replace a running program, but can move it
		old, _ := localfs.Glob(to + ".old-*")
		for _, path := range old {
			_ = os.Remove(path)
		}
		_ = os.Rename(to, to+".old-"+rand.Text())
		err = os.Rename(to+".new", to)
	}
	return err
}
