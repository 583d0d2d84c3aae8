package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

// Exists reports whether anything is at path, even a broken symlink.
func Exists(path string) bool {
	_, err := localfs.Lstat(path)
	return err == nil
}

// IsMissing reports whether nothing is at path. It is false, as Exists is, for a path that can't be examined.
func IsMissing(path string) bool {
	_, err := localfs.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// CheckoutOf returns the nearest folder at or above dir that has a .git, or "".
func CheckoutOf(dir string) string {
	for !Exists(filepath.Join(dir, ".git")) {
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Below returns path relative to dir, with slashes, and whether path is dir or lies in it.
func Below(path, dir string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

// MayBePlanted reports whether a file that a search found above the folder wd may be a stranger's: anyone can add
// files to its folder, as to /tmp, or it belongs neither to this user, nor to root, nor to the owner of wd.
func MayBePlanted(path, wd string) bool {
	dir := filepath.Dir(path)
	if dir == wd {
		return false
	}
	info, err := localfs.Stat(dir)
	return err == nil && info.Mode()&os.ModeSticky != 0 && info.Mode()&0o002 != 0 || hasOtherOwner(path, wd)
}

// Planted is the error for a lockfile that [MayBePlanted].
func Planted(path string) error {
	return problem.New("not using %s: another user of this machine could have put it there", path).
		Hint("name the lockfile that you mean with --lock FILE")
}

// LinkedWorktree returns the two git folders of a checkout that `git worktree add` made at top: the one that all
// worktrees of the repository share, and its own inside that. Both are "" for any other folder.
func LinkedWorktree(top string) (common, own string) {
	dotGit := filepath.Join(top, ".git")
	own = GitPointer(dotGit, "gitdir: ")
	// Any folder can claim to be a worktree, so the repository must name it too.
	if filepath.Base(filepath.Dir(own)) != "worktrees" || GitPointer(filepath.Join(own, "gitdir"), "") != dotGit {
		return "", ""
	}
	return filepath.Dir(filepath.Dir(own)), own
}

// GitPointer returns the resolved path that one of git's small files holds, or "".
func GitPointer(file, prefix string) string {
	if info, err := localfs.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 4<<10 {
		return ""
	}
	data, _ := localfs.ReadFile(file)
	path := strings.TrimPrefix(strings.TrimSpace(string(data)), prefix)
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	path, _ = localfs.EvalSymlinks(path)
	return path
}
