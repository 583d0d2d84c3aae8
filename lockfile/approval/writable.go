package approval

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

const (
	// A running server keeps a grant for a moment after it is taken away, until its proxy has stopped it.
	stopTime = 5 * time.Second
	// By then, each lockfile that lay in it has been used again, or is no longer in use.
	markLifetime = 30 * 24 * time.Hour
)

// A mark says that a server has been started with a path writable, so that it may have changed a lockfile there.
// It outlasts the grant, or a server could hide its tracks by taking that out of the lockfile.
type mark struct {
	Version int       `json:"version"`
	Path    string    `json:"path"`
	Lock    string    `json:"lock"`
	Server  string    `json:"server"`
	Until   time.Time `json:"until,omitzero"` // zero while the server still has it
	// Supervised says that the supervisor kept the server from its own lockfile, and from any file named mcp.lock.
	Supervised bool `json:"supervised,omitempty"`
}

func (m *Memory) marksDir() string { return store.Approvals.In(m.stateDir, "writable") }

// marksIn reads the marks of one path, by their files. One that can't be read counts as holding.
func marksIn(dir string) map[string]mark {
	marks := map[string]mark{}
	entries, _ := localfs.ReadDir(dir)
	for _, entry := range entries {
		var k mark
		if file := filepath.Join(dir, entry.Name()); entry.Name()[0] != '.' {
			if found, err := format.Read(file, &k); found || err != nil {
				marks[file] = k
			}
		}
	}
	return marks
}

func (m *Memory) markPath(name, path string, supervised bool) string {
	file := store.Name(m.path, name)
	if supervised {
		file = store.Name(m.path, name, "supervised")
	}
	return filepath.Join(m.marksDir(), store.Name(path), file)
}

// MarkWritable must be called before a server gets these resolved paths.
func (m *Memory) MarkWritable(name string, paths []string, supervised bool) error {
	for _, path := range paths {
		var k mark
		file := m.markPath(name, path, supervised)
		if found, _ := format.Read(file, &k); found && k.Until.IsZero() {
			continue
		}
		k = mark{Version: formatVersion, Path: path, Lock: m.path, Server: name, Supervised: supervised}
		if err := store.WriteJSON(file, k); err != nil {
			return err
		}
	}
	return nil
}

// EndUnsupervised ends the marks that a server has from runs without the supervisor, once it can have no more.
func (m *Memory) EndUnsupervised(name string, paths []string) {
	for _, path := range paths {
		var k mark
		file := m.markPath(name, path, false)
		if found, _ := format.Read(file, &k); found && k.Until.IsZero() {
			k.end(file)
		}
	}
}

func (k mark) end(file string) {
	k.Until = time.Now().Add(stopTime)
	_ = store.WriteJSON(file, k) // if that fails, it only goes on holding
}

// Unmark ends the marks of paths that a server can no longer write, once a person
// has seen to that, and those of servers that have left the lockfile.
func (m *Memory) Unmark(name string, stillWritable []string) {
	dirs, _ := localfs.ReadDir(m.marksDir())
	for _, dir := range dirs {
		for file, k := range marksIn(filepath.Join(m.marksDir(), dir.Name())) {
			_, gone := m.lock.Server(k.Server)
			switch {
			case !k.Until.IsZero() && time.Since(k.Until) > markLifetime:
				_ = os.Remove(file)
			case k.Until.IsZero() && k.Lock == m.path &&
				(gone != nil || k.Server == name && !slices.Contains(stillWritable, k.Path)):
				k.end(file)
			}
		}
	}
}

// WasWritable reports whether a server of any lockfile is known to have been able to write an absolute path.
func (m *Memory) WasWritable(file string) bool {
	folder, _ := localfs.EvalSymlinks(filepath.Dir(file)) // where a link may have been planted
	target, _ := localfs.EvalSymlinks(file)
	for _, path := range []string{file, folder, target} {
		for ; path != "" && path != filepath.Dir(path); path = filepath.Dir(path) {
			if len(marksIn(filepath.Join(m.marksDir(), store.Name(path)))) > 0 {
				return true
			}
		}
	}
	return false
}

// exposure returns a path that holds the lockfile and that a server could write after
// a time, or "". over reports whether none can any more.
func (m *Memory) exposure(after time.Time) (writable string, over bool) {
	target, _ := localfs.EvalSymlinks(m.path)
	for _, file := range slices.Compact([]string{m.path, target}) {
		for path := file; path != "" && path != filepath.Dir(path); path = filepath.Dir(path) {
			for _, k := range marksIn(filepath.Join(m.marksDir(), store.Name(path))) {
				switch {
				case k.abandoned():
				case k.Supervised && path != file && (k.Lock == m.path || m.cage.IsProtected(file)):
				case k.Until.IsZero() || time.Now().Before(k.Until):
					return path, false
				case k.Until.After(after) && time.Since(k.Until) < markLifetime:
					writable = path
				}
			}
		}
	}
	return writable, writable != ""
}

// abandoned reports whether the mark's lockfile is gone, and its server couldn't have deleted it.
func (k mark) abandoned() bool {
	_, inside := store.Below(k.Lock, k.Path)
	_, err := localfs.Stat(k.Lock)
	return k.Lock != "" && !inside && os.IsNotExist(err)
}
