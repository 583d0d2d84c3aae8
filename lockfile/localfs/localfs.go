// Package localfs looks at files as os and path/filepath do, but never at a stranger's network share.
//
// Windows signs the user in to the host of any path such as \\host\share that a program looks at, over SMB or WebDAV.
// Such a path can come from a lock, a client's config, a script, a symlink or a server, so the check is here, where
// all of those end, and the linter keeps the other packages from looking by themselves. A share passes only if the
// user has named it: see [Trust]. On other systems each function is just the standard library's.
package localfs

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

func guarded[T any](path string, followsLast bool, look func(string) (T, error)) (none T, err error) {
	if cagepath.Differs {
		if err := checkReach(path, followsLast); err != nil {
			return none, err
		}
	}
	return look(path)
}

// Stat is [os.Stat].
func Stat(path string) (fs.FileInfo, error) { return guarded(path, true, os.Stat) }

// Lstat is [os.Lstat].
func Lstat(path string) (fs.FileInfo, error) { return guarded(path, false, os.Lstat) }

// Readlink is [os.Readlink].
func Readlink(path string) (string, error) { return guarded(path, false, os.Readlink) }

// Open is [os.Open].
func Open(path string) (*os.File, error) { return guarded(path, true, os.Open) }

// OpenFile is [os.OpenFile].
func OpenFile(path string, flag int, mode fs.FileMode) (*os.File, error) {
	return guarded(path, true, func(path string) (*os.File, error) { return os.OpenFile(path, flag, mode) })
}

// OpenRoot is [os.OpenRoot].
func OpenRoot(path string) (*os.Root, error) { return guarded(path, true, os.OpenRoot) }

// ReadFile is [os.ReadFile].
func ReadFile(path string) ([]byte, error) { return guarded(path, true, os.ReadFile) }

// ReadDir is [os.ReadDir].
func ReadDir(path string) ([]fs.DirEntry, error) { return guarded(path, true, os.ReadDir) }

// EvalSymlinks is [filepath.EvalSymlinks].
func EvalSymlinks(path string) (string, error) { return guarded(path, true, filepath.EvalSymlinks) }

// WalkDir is [filepath.WalkDir], which follows no link below root.
func WalkDir(root string, visit fs.WalkDirFunc) error {
	if cagepath.Differs {
		if err := checkReach(root, false); err != nil {
			return err
		}
	}
	return filepath.WalkDir(root, visit)
}

// LookPath is [exec.LookPath]. Windows tries each extension, and for a bare name the working folder first.
func LookPath(name string) (string, error) {
	if cagepath.Differs {
		for _, extension := range filepath.SplitList(";" + cmp.Or(os.Getenv("PATHEXT"), ".com;.exe;.bat;.cmd")) {
			if err := checkReach(name+extension, true); err != nil {
				return "", err
			}
		}
	}
	return exec.LookPath(name)
}

// DirFS is [os.DirFS].
func DirFS(dir string) fs.FS {
	if !cagepath.Differs {
		return os.DirFS(dir)
	}
	return guardedFolder(dir)
}

type guardedFolder string

func (dir guardedFolder) Open(name string) (fs.File, error) {
	if err := checkReach(filepath.Join(string(dir), name), true); err != nil {
		return nil, err
	}
	return os.DirFS(string(dir)).Open(name)
}

// Glob is [filepath.Glob], for an absolute pattern.
func Glob(pattern string) ([]string, error) {
	if !cagepath.Differs {
		return filepath.Glob(pattern)
	}
	top := filepath.VolumeName(pattern) + `\`
	below, err := filepath.Rel(top, pattern)
	if err != nil {
		return nil, err
	}
	found, err := fs.Glob(guardedFolder(top), filepath.ToSlash(below))
	for i, name := range found {
		found[i] = filepath.Join(top, name)
	}
	return found, err
}
