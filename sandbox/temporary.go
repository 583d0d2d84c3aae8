package sandbox

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// How long a run's temporary files are kept for the client.
const temporaryLifetime = 7 * 24 * time.Hour

// temporaryFolders returns the folder that holds those of this user. It is not in the state folder, because programs
// put sockets in TMPDIR, and a socket's path must be short.
func temporaryFolders() string {
	base := "/tmp"
	if (sharesKernel || cagepath.Differs) && filepath.IsAbs(os.TempDir()) {
		base = os.TempDir()
	}
	return filepath.Join(grant.ResolveExisting(base), "mcpcage-"+strconv.Itoa(grant.UID()))
}

// makeTemporaryFolder makes the TMPDIR of one run. It is on the host, at the same path as in the cage, so that a client
// can open a file that the server names. Its run keeps it locked, and then removes it, or else starts its lifetime.
func (p *Plan) makeTemporaryFolder() error {
	parent := temporaryFolders()
	path := filepath.Join(parent, strings.ToLower(rand.Text()[:8]))
	err := os.Mkdir(parent, 0o700)
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = checkPrivate(parent)
	}
	if err == nil {
		err = os.Mkdir(path, 0o700)
	}
	guard := store.NewFolderLock(path)
	if err == nil {
		err = guard.RLock()
	}
	if err != nil {
		return problem.New("the server's temporary folder can't be made: %v", err).
			Hint("set TMPDIR to a folder that you can write")
	}
	go sweepTemporary(parent)
	p.temporary, p.releases = cagepath.Of(path), append(p.releases, func() {
		if os.Remove(path) != nil { // it isn't empty
			_ = os.Chtimes(path, time.Time{}, time.Now())
		}
		_ = guard.Close()
	})
	return nil
}

// checkPrivate refuses a folder that another user has put in the way.
func checkPrivate(folder string) error {
	info, err := localfs.Lstat(folder)
	if err != nil {
		return err
	}
	if !info.IsDir() || !isOwn(info) {
		return errors.New(folder + " is not a folder of yours")
	}
	if info.Mode().Perm() != 0o700 {
		return os.Chmod(folder, 0o700)
	}
	return nil
}

// sweepTemporary removes the folders whose time is up. It follows no symlink.
func sweepTemporary(parent string) {
	root, err := localfs.OpenRoot(parent)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		// A server can set the time of its own folder, also to the future.
		if info, err := entry.Info(); err != nil || !info.IsDir() || time.Since(info.ModTime()).Abs() < temporaryLifetime {
			continue
		}
		_ = root.Chmod(entry.Name(), 0o700)
		guard := store.NewFolderLock(filepath.Join(parent, entry.Name()))
		if free, _ := guard.TryLock(); free {
			cache.RemoveTree(filepath.Join(parent, entry.Name()))
		}
		_ = guard.Close()
	}
}
