//go:build unix

package guarded

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// folderChanged returns when a folder's entries last changed. It follows no symlink.
func folderChanged(name string) (changed time.Time, isFolder bool) {
	var stat unix.Stat_t
	err := unix.Lstat(name, &stat)
	return time.Unix(stat.Ctim.Unix()), err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

// openFolder makes five system calls fewer than os.Open.
func openFolder(name string) (*os.File, error) {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
