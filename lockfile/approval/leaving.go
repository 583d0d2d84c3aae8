package approval

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// KnownLocks returns the path of each lockfile that has been used on this machine, or is in a worktree beside one that
// has. With each go the secrets that its servers were last approved with, since the file may have moved.
func (m *Memory) KnownLocks() (secretsOf map[string][]string, err error) {
	files, err := localfs.ReadDir(filepath.Dir(m.recordPath("")))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	secretsOf = map[string][]string{}
	add := func(lock string, secrets ...string) {
		secretsOf[lock] = lockfile.AddOnce(secretsOf[lock], secrets...)
	}
	for _, path := range m.Worktrees() {
		add(path)
	}
	for _, file := range files {
		id, isJSON := strings.CutSuffix(file.Name(), ".json")
		if !isJSON {
			continue
		}
		var r record
		if _, err := format.Read(m.recordPath(id), &r); err != nil {
			return nil, err
		}
		if r.Lock == "" { // the file is no lockfile's record
			continue
		}
		for _, path := range inWorktrees(r.Lock) {
			add(path)
		}
		for _, server := range r.Servers {
			if n := len(server.Approved); n > 0 {
				for _, entry := range server.Approved[n-1].Keys["secrets"] {
					add(r.Lock, lockfile.VariableName(entry))
				}
			}
		}
	}
	return secretsOf, nil
}

// Worktrees returns the lockfile's path in each worktree of its repository. Those share their homes.
func (m *Memory) Worktrees() []string { return inWorktrees(m.path) }

// inWorktrees returns a lockfile's path, and its path in each worktree of its repository.
func inWorktrees(lock string) []string {
	paths, p := []string{lock}, projectOf(lock)
	if p.Repository == "" {
		return paths
	}
	if filepath.Base(p.Repository) == ".git" {
		paths = append(paths, filepath.Join(filepath.Dir(p.Repository), p.Place))
	}
	worktrees, _ := localfs.ReadDir(filepath.Join(p.Repository, "worktrees"))
	for _, w := range worktrees {
		if dotGit := store.GitPointer(filepath.Join(p.Repository, "worktrees", w.Name(), "gitdir"), ""); dotGit != "" {
			paths = append(paths, filepath.Join(filepath.Dir(dotGit), p.Place))
		}
	}
	return paths
}

// DeleteHome removes a kept home and its record. It follows no link inside the home.
func (m *Memory) DeleteHome(ctx context.Context, dir string) error {
	if filepath.Dir(dir) != m.homesDir() {
		return ErrNotItsHome
	}
	release, err := m.excludeFromHomes(ctx)
	if err != nil {
		return err
	}
	defer release()
	// The cage keeps beside a home what it has moved out of it, a record of its links, and the data among its code.
	beside := func(kind string) string { return filepath.Join(m.homesDir(), kind, filepath.Base(dir)) }
	for _, path := range []string{dir, beside(".set-aside"), beside(".links"), beside(".views"), beside(".beside-code")} {
		makeDeletable(path)
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir + ".json")
}

// makeDeletable opens up the folders that a server made read-only, as Go does with its modules.
func makeDeletable(dir string) {
	root, err := localfs.OpenRoot(dir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700) // the removal reports what is still in its way
		}
		return nil
	})
}
