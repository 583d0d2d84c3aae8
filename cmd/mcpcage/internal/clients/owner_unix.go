//go:build unix

package clients

import (
	"io/fs"
	"os"
	"syscall"
)

// chown gives f the owner of another file, if that is not nil. With another group, a file's mode would let others read it.
func chown(f *os.File, like fs.FileInfo) error {
	if like == nil {
		return nil
	}
	owner := like.Sys().(*syscall.Stat_t)
	return f.Chown(int(owner.Uid), int(owner.Gid))
}
