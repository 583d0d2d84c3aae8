package supervisor

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// Opening a FIFO and connecting a socket can take any time. The supervisor doesn't block in them, since its call
// would outlive a caller that was killed, ignore the caller's signals, and take a thread. It tries again and again.

var errNotYet = errors.New("the call would block")

// restartAfterSignal is the kernel's ERESTARTSYS: the call fails with EINTR or is made again, as the handler asks.
const restartAfterSignal = unix.Errno(512)

// retry returns the first outcome of try that isn't errNotYet, unless the caller is killed or gets a signal first.
func (s *Supervisor) retry(c *call, try func() error) error { return s.retryOn(c, nil, try) }

// retryOn is retry with a channel that ends a pause.
func (s *Supervisor) retryOn(c *call, wake <-chan struct{}, try func() error) error {
	const minPause, maxPause = 50 * time.Microsecond, 20 * time.Millisecond
	for start := time.Now(); ; {
		if !s.isWaiting(c) {
			return unix.ESRCH
		}
		if outcome := try(); !errors.Is(outcome, errNotYet) {
			return outcome
		}
		select {
		case <-wake:
		case <-time.After(min(max(time.Since(start)/8, minPause), maxPause)):
		}
		if err := c.interruption(); err != nil {
			return err
		}
	}
}

// interruption returns the error for a caller that has a signal to handle.
func (c *call) interruption() error {
	status, _ := c.readProc("status")
	blocked := statusField(status, "SigBlk", 16)
	own, shared := statusField(status, "SigPnd", 16)&^blocked, statusField(status, "ShdPnd", 16)&^blocked
	switch {
	case own != 0 || shared != 0 && statusField(status, "Threads", 10) == 1:
		return restartAfterSignal
	case shared != 0: // another thread may take it, and then nothing would turn that code into a restart
		return unix.EINTR
	}
	return nil
}

// openPipe waits for the other end of a FIFO.
func (s *Supervisor) openPipe(c *call, f *file, flags int) error {
	for reader, fd := range s.pipeReaders { // a writer mustn't meet one that has just been killed
		if !s.isWaiting(reader) {
			_ = unix.Close(fd)
			delete(s.pipeReaders, reader)
		}
	}
	switch {
	case flags&unix.O_NONBLOCK != 0 || flags&unix.O_ACCMODE == unix.O_RDWR || f.path == "":
		return s.reopen(f, flags)
	case flags&unix.O_ACCMODE == unix.O_RDONLY:
		return s.awaitWriter(c, f, flags)
	}
	kept, err := f.keep()
	if err != nil {
		return err
	}
	return later(func() error {
		defer kept.close()
		return s.retry(c, func() error {
			fd, err := s.reopenFile(kept, flags|unix.O_NONBLOCK)
			if errors.Is(err, unix.ENXIO) {
				return errNotYet
			} else if err != nil {
				return err
			}
			_ = unix.SetNonblock(fd, false)
			return opened{fd: fd, flags: flags}
		})
	})
}

func (s *Supervisor) awaitWriter(c *call, f *file, flags int) error {
	fd, err := s.reopenFile(f, flags|unix.O_NONBLOCK)
	if err != nil {
		return err
	}
	s.pipeReaders[c] = fd
	return later(func() error {
		err := s.retry(c, func() error {
			s.mu.Lock()
			defer s.mu.Unlock()
			if _, isOpen := s.pipeReaders[c]; isOpen && !hasHadWriter(fd) {
				return errNotYet
			}
			return nil
		})
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, isOpen := s.pipeReaders[c]; !isOpen {
			return unix.ESRCH
		}
		delete(s.pipeReaders, c)
		if err != nil {
			_ = unix.Close(fd)
			return err
		}
		_ = unix.SetNonblock(fd, false)
		return opened{fd: fd, flags: flags}
	})
}

// hasHadWriter takes no data from the FIFO. Of an empty one, tee says that it would block only if there is a writer.
func hasHadWriter(fd int) bool {
	if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); n > 0 {
		return true
	}
	var spare [2]int
	if unix.Pipe2(spare[:], unix.O_CLOEXEC) != nil {
		return false
	}
	n, err := unix.Tee(fd, spare[1], 1, unix.SPLICE_F_NONBLOCK)
	_, _ = unix.Close(spare[0]), unix.Close(spare[1])
	return n > 0 || errors.Is(err, unix.EAGAIN)
}

// awaitConnection connects the socket, and waits as long as the caller's own call would.
func (s *Supervisor) awaitConnection(c *call, sc socketCall) error {
	fd := sc.socket.fd
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_NONBLOCK != 0 {
		return sc.do(unix.SYS_CONNECT)
	}
	timeout, err := unix.GetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO)
	if err != nil {
		return err
	}
	start := time.Now()
	return s.retry(c, func() error {
		_ = unix.SetNonblock(fd, true)
		err := sc.do(unix.SYS_CONNECT)
		if errors.Is(err, unix.EINPROGRESS) { // on loopback, it has ended already
			err = sc.do(unix.SYS_CONNECT)
		}
		_ = unix.SetNonblock(fd, false)
		isOver := timeout.Nano() > 0 && time.Since(start) > time.Duration(timeout.Nano())
		switch {
		case !errors.Is(err, unix.EALREADY) && !errors.Is(err, unix.EAGAIN):
			return err
		case !isOver:
			return errNotYet
		case errors.Is(err, unix.EALREADY):
			return unix.EINPROGRESS
		}
		return err
	})
}
