//go:build unix

package wire

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// tryWrite returns nil unless w is a file that doesn't block. Its function leaves any error for the next write to find.
func tryWrite(w io.Writer) func([]byte) int {
	f, isFile := w.(*os.File)
	if !isFile {
		return nil
	}
	raw, err := f.SyscallConn()
	flags := 0
	if err == nil {
		_ = raw.Control(func(fd uintptr) { flags, err = unix.FcntlInt(fd, unix.F_GETFL, 0) })
	}
	if err != nil || flags&unix.O_NONBLOCK == 0 {
		return nil
	}
	return func(data []byte) (n int) {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.Write(int(fd), data) })
		return max(n, 0)
	}
}
