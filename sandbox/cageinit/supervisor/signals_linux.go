package supervisor

import (
	"encoding/binary"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Before Linux 7.4, a signal can interrupt a call that the supervisor has yet to receive, even a stat. The kernel
// withdraws the notice, and the call fails with EINTR unless the signal's handler has SA_RESTART. Dash, Python and Perl
// don't set that flag, and would take the error for "no such file".
//
// The supervisor sets it for these signals, which nobody uses to end a wait: a child's end, and the timers of processor
// time, which stand still in a wait. With the flag on SIGALRM or SIGTERM, Python would never run its handler while it
// waits in a read.
var restartedSignals = []unix.Signal{unix.SIGCHLD, unix.SIGPROF, unix.SIGVTALRM}

// restartAfterHandler takes a call that sets the handler of one of restartedSignals.
// The flag changes none of the calls that wait for a signal: sigsuspend, pause, poll, select and sleep.
func (s *Supervisor) restartAfterHandler(c *call) error {
	const flagsOffset, restart = 8, 0x10000000 // sa_flags and SA_RESTART
	if c.arguments[1] == 0 || s.restartsCalls {
		return errHarmless
	}
	address := c.arguments[1] + flagsOffset
	if flags, err := c.readBytes(address, 8); err == nil && s.isWaiting(c) {
		_ = writeMemory(c, address, new(binary.NativeEndian.Uint64(flags)|restart)) // or the program goes on as it is
	}
	return errHarmless
}

// inject gives the caller a descriptor, with the supervisor's own signals held back. Before Linux 7.4, one that
// interrupts this ioctl leaves the call marked as answered, and the caller's open returns 0.
func (s *Supervisor) inject(in *injection) (fd uintptr, errno unix.Errno) {
	var all, old unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old) == nil {
		defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil) }()
	}
	fd, _, errno = unix.Syscall(
		unix.SYS_IOCTL, uintptr(s.notices), unix.SECCOMP_IOCTL_NOTIF_ADDFD, uintptr(unsafe.Pointer(in)))
	return fd, errno
}
