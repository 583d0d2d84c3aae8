//go:build unix

package lockfile

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner matters to root alone. For anyone else it changes nothing, or fails harmlessly.
func keepOwner(f *os.File, old fs.FileInfo) {
	if st, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = f.Chown(int(st.Uid), int(st.Gid))
	}
}
