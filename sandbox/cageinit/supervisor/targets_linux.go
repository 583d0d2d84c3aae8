package supervisor

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls name a process by its number, which is in a register, where the caller can't change it. A process outside
// the cage seems not to exist.
//
// A caged process could end, and its number pass to another, between the check and the call. Only the caller's own
// numbers can't. Landlock covers that for tracing, and from version 6 for signals. Before that, the supervisor sends
// the signal itself. Nothing covers the other calls, so the kernel gets them only for the caller.

func (s *Supervisor) scopesSignals() bool { return s.sockets.landlockABI >= 6 }

func (c *call) isOwn(pid int) bool {
	own, err := c.process()
	return err == nil && pid == own
}

// isItself reports whether a number means the calling thread or its process, as 0 does.
func (c *call) isItself(pid int) bool { return pid == 0 || pid == int(c.thread) || c.isOwn(pid) }

// ignored is the outcome of a call that only tunes the scheduler. Starting a thread may fail if that does.
var ignored error

// onCaged returns the handler of a call whose argument i names a process. It has the outcome ofOther if that is a
// caged one other than the caller.
func onCaged(i int, ofOther error) handler {
	return func(_ *Supervisor, c *call) error {
		switch pid := c.int(i); {
		case c.isItself(pid):
			return errHarmless
		case isCaged(pid):
			return ofOther
		}
		return unix.ESRCH
	}
}

// setPriority returns the handler of a call whose first argument says whether the second is a process, a group or a
// user.
func setPriority(process int) handler {
	return func(s *Supervisor, c *call) error {
		switch c.int(0) {
		case process:
			return onCaged(1, ignored)(s, c)
		case process + 1:
			return onCagedGroup(c.int(1), ignored)
		}
		return unix.EPERM
	}
}

// onCagedGroup needs to find only one member. A group stays within a session, and the program has its own.
func onCagedGroup(group int, ofOther error) error {
	if group == 0 {
		return errHarmless
	}
	for _, g := range cagedProcesses() {
		if g == group {
			return ofOther
		}
	}
	return unix.ESRCH
}

// setOwner takes F_SETOWN, which chooses who gets SIGIO.
func (s *Supervisor) setOwner(c *call) error {
	ofOther := error(unix.EPERM)
	if s.scopesSignals() {
		ofOther = errHarmless
	}
	if owner := c.int(2); owner < 0 {
		return onCagedGroup(-owner, ofOther)
	}
	return onCaged(2, ofOther)(s, c)
}

func (s *Supervisor) kill(c *call) error {
	pid, signal := c.int(0), unix.Signal(c.int(1))
	switch {
	case pid == os.Getpid() && signal == 0: // servers watch their parent so
		return nil
	case pid > 0:
		return s.signalProcess(c, pid, signal, nil)
	case pid == 0:
		return errHarmless
	case pid < -1 && s.scopesSignals():
		return onCagedGroup(-pid, errHarmless)
	}
	own, _ := c.process()
	outcome := error(unix.ESRCH)
	for member, group := range cagedProcesses() {
		if isMeant := group == -pid || pid == -1 && member != own; isMeant {
			if err := sendSignal(member, signal, nil); outcome != nil {
				outcome = err
			}
		}
	}
	return outcome
}

func (s *Supervisor) queueSignal(c *call) error {
	info, err := c.readBytes(c.arguments[2], int(unsafe.Sizeof(unix.Siginfo{})))
	if err != nil {
		return err
	}
	return s.signalProcess(c, c.int(0), unix.Signal(c.int(1)), (*unix.Siginfo)(unsafe.Pointer(&info[0])))
}

func (s *Supervisor) signalProcess(c *call, pid int, signal unix.Signal, info *unix.Siginfo) error {
	if c.isOwn(pid) || s.scopesSignals() && isCaged(pid) {
		return errHarmless
	}
	return sendSignal(pid, signal, info)
}

// sendSignal holds on to the process before it checks it.
func sendSignal(pid int, signal unix.Signal, info *unix.Siginfo) error {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return unix.ESRCH
	}
	defer func() { _ = unix.Close(process) }()
	if !isCaged(pid) {
		return unix.ESRCH
	}
	return unix.PidfdSendSignal(process, signal, info, 0)
}

// signalInProcess takes a call that names a process, and a thread that must be in it.
func (s *Supervisor) signalInProcess(c *call) error {
	switch pid := c.int(0); {
	case c.isOwn(pid):
		return errHarmless
	case !isCaged(pid):
		return unix.ESRCH
	case s.scopesSignals():
		return errHarmless
	}
	return unix.EPERM
}

// signalThread takes tkill, which is how musl signals its own threads. The caller makes a tgkill in its place, since
// only then is the number of its process sure to be its own.
func (s *Supervisor) signalThread(c *call) error {
	thread := c.int(0)
	if thread == int(c.thread) || s.scopesSignals() && isCaged(thread) {
		return errHarmless
	}
	own, err := c.process()
	if err != nil {
		return unix.ESRCH
	}
	return s.redirect(c, redirection{tgkill: &[6]uint64{uint64(own), c.arguments[0], c.arguments[1]}})
}
