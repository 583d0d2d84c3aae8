package sandbox

import (
	"os"

	"golang.org/x/sys/unix"
)

// UnreadInput counts the bytes that the program has yet to read. That is known only if its input is a pipe.
func (p *Process) UnreadInput() (n int, known bool) {
	pipe, isPipe := p.Input().(*os.File)
	if !isPipe {
		return 0, false
	}
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // which does nothing once the pipe is closed
			n, err = unix.IoctlGetInt(int(fd), unix.TIOCINQ)
			known = err == nil
		})
	}
	return n, known
}
