package supervisor

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Serve answers calls from now on. The attached thread must call it, and then start the program.
//
// Go starts a program with vfork. Until the exec, the thread that forks keeps its share of Go's scheduler, and can't
// be interrupted. If the exec in turn waited for a goroutine, anything that holds up the scheduler would hang both,
// as a garbage collection does. So the calls up to the exec, which are all init's own, are answered without it.
func (s *Supervisor) Serve() {
	_, stopsExec := s.handlers[unix.SYS_EXECVE] // if not, no call on the way there is stopped either
	go func() {
		if stopsExec {
			passUntilExec(uintptr(s.notices))
		}
		s.answerCalls()
	}()
	_ = unix.Chdir("") // is stopped like the exec, and so fails only once passUntilExec runs
}

// passUntilExec lets the kernel go on with each call, up to and including an exec. To Go it is one long system call,
// so it must not allocate or grow its stack.
//
//go:nosplit
//go:norace
func passUntilExec(notices uintptr) {
	var n notice
	var r response
	entersyscall()
	for {
		n = notice{}
		errno := rawIoctl(notices, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
		if errno == 0 {
			r = response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			errno = rawIoctl(notices, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
		}
		if errno != unix.ENOENT && (errno != 0 || n.number == unix.SYS_EXECVE) { // ENOENT: a signal withdrew the call
			break
		}
	}
	exitsyscall()
}

//go:nosplit
//go:norace
func rawIoctl(fd, request uintptr, argument unsafe.Pointer) unix.Errno {
	for {
		if _, _, errno := syscall.RawSyscall(unix.SYS_IOCTL, fd, request, uintptr(argument)); errno != unix.EINTR {
			return errno
		}
	}
}

// Go's runtime promises to keep these two for other packages.

//go:linkname entersyscall runtime.entersyscall
func entersyscall()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
