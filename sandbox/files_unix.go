//go:build unix

package sandbox

import (
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"
)

func isOwn(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// renameOut moves an entry of a home to a path outside it. No link in the home can redirect it.
func renameOut(home *os.Root, name, place string) error {
	return inFolderOf(home, name, func(folder int) error {
		return unix.Renameat(folder, path.Base(name), unix.AT_FDCWD, place)
	})
}

func renameIn(home *os.Root, from, name string) error {
	return inFolderOf(home, name, func(folder int) error {
		return unix.Renameat(unix.AT_FDCWD, from, folder, path.Base(name))
	})
}

func inFolderOf(home *os.Root, name string, do func(folder int) error) error {
	folder, err := home.OpenFile(path.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	return do(int(folder.Fd()))
}
