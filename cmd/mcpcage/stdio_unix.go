//go:build unix

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// pollable puts a pipe or socket on Go's poller. In blocking mode, calls of
// 64 KiB were measured to stall for milliseconds. The mode is shared with whoever
// else holds the pipe, hence restore.
func pollable(f *os.File) (_ *os.File, restore func()) {
	unchanged := func() {}
	info, err := f.Stat()
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return f, unchanged
	}
	if stderr, err := os.Stderr.Stat(); err == nil && os.SameFile(info, stderr) {
		return f, unchanged // which is still written in blocking mode
	}
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	if err != nil {
		return f, unchanged
	}
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil || unix.SetNonblock(fd, true) != nil {
		return f, unchanged
	}
	// Input and output can be one socket, whose mode the first call has changed already.
	return os.NewFile(uintptr(fd), f.Name()), func() { _ = unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0) }
}

// inForeground reports whether standard input is a terminal that this process may read.
// A background job that read it would be stopped.
func inForeground() bool {
	owner, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && owner == own
}

func takesEscapes(*os.File) bool { return true }
