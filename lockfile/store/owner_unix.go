//go:build unix

package store

import (
	"io/fs"
	"os"
	"syscall"
)

// CopyOwner gives f the user and group of another file.
func CopyOwner(f *os.File, like fs.FileInfo) error {
	owner := like.Sys().(*syscall.Stat_t)
	return f.Chown(int(owner.Uid), int(owner.Gid))
}

func whileInUse(do func() error) error { return do() }

// makePrivate has nothing to do: each folder is made with a private mode, when it is needed.
func makePrivate(string) error { return nil }

func hasOtherOwner(path, wd string) bool {
	var file, folder syscall.Stat_t
	if syscall.Lstat(path, &file) != nil || file.Uid == 0 || int(file.Uid) == os.Geteuid() {
		return false
	}
	return syscall.Stat(wd, &folder) != nil || file.Uid != folder.Uid
}
