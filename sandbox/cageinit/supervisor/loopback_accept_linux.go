package supervisor

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Listening and accepting on the imitated network.

func (s *Supervisor) listenImitated(c *call, sock *socket) (err error) {
	switch {
	case sock.kind != unix.SOCK_STREAM:
		return unix.EOPNOTSUPP
	case sock.isListening:
		return nil
	case sock.peer.IsValid() || sock.isConnecting:
		return unix.EINVAL
	case !sock.local.IsValid():
		s.sockets.assign(sock, sock.unspecified(), 0)
		s.watcher.ports.noteRandom(sock.local.Port())
	case s.sockets.isInTheWay(sock):
		return unix.EADDRINUSE
	}
	if sock.far, err = join(sock.near); err != nil {
		return err
	}
	sock.isListening = true
	isClosed := func() bool {
		s.dropClosedAside(sock)
		s.mu.Lock()
		defer s.mu.Unlock()
		return !s.sockets.held[sock]
	}
	watch := func() (func(), error) { return func() { pollUntil(isClosed) }, nil }
	return s.reportListener(c, sock.local.Port(), watch, nil)
}

// ring makes a listener readable while a connection waits. Each call is a new edge for epoll.
func (sock *socket) ring() {
	_, _, _ = unix.Recvfrom(sock.near, make([]byte, 1), unix.MSG_DONTWAIT)
	if len(sock.arrivals) > 0 {
		_ = unix.Send(sock.far, []byte{0}, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		sock.wake()
	}
}

func (sock *socket) wake() {
	select {
	case sock.input <- struct{}{}:
	default:
	}
}

// listeners returns the cage's open listeners on a port.
func (t *socketTable) listeners(port uint16) []*socket {
	t.dropClosed(t.boundTo(unix.SOCK_STREAM, port))
	return slices.DeleteFunc(t.boundTo(unix.SOCK_STREAM, port), func(s *socket) bool { return !s.isListening })
}

// listenerFor returns the listener that takes connections to an address, or nil if there is none or its queue is full.
func listenerFor(listeners []*socket, to netip.Addr) (best *socket) {
	const backlog = 1024
	for _, l := range listeners {
		if l.covers(to) && len(l.arrivals) < backlog && (best == nil || l.local.Addr() == to) {
			best = l
		}
	}
	return best
}

// queue takes over a connection's end.
func (sock *socket) queue(end int, from, to netip.AddrPort) {
	sock.arrivals = append(sock.arrivals,
		&socket{family: sock.family, kind: sock.kind, isImitated: true, near: end, far: -1, local: to, peer: from})
	sock.ring()
}

func (s *Supervisor) accept(c *call, l *socket, flags int) error {
	if !l.isListening || flags&^(unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC) != 0 {
		return unix.EINVAL
	}
	return s.awaitInput(c, l, 0, func() error {
		if len(l.arrivals) == 0 {
			if n, _, err := unix.Recvfrom(l.near, make([]byte, 1), unix.MSG_DONTWAIT); n == 0 && err == nil {
				return unix.EINVAL // after shutdown, with which programs end an accept
			}
			return errNotYet
		}
		sock := l.arrivals[0]
		if err := s.putSized(c, c.arguments[1], c.arguments[2], sock.sockaddr(sock.peer)); err != nil {
			return err
		}
		l.arrivals = l.arrivals[1:]
		l.ring()
		outcome := s.give(c, sock, flags)
		if s.sockets.held[sock] {
			s.sockets.release(sock)
		}
		return outcome
	})
}

// awaitInput repeats try, with the mutex, for as long as the caller's own call would wait.
func (s *Supervisor) awaitInput(c *call, sock *socket, flags int, try func() error) error {
	if outcome := try(); !errors.Is(outcome, errNotYet) {
		return outcome
	}
	mode, _ := unix.FcntlInt(uintptr(sock.near), unix.F_GETFL, 0)
	timeout, err := unix.GetsockoptTimeval(sock.near, unix.SOL_SOCKET, unix.SO_RCVTIMEO)
	if err != nil || mode&unix.O_NONBLOCK != 0 || flags&unix.MSG_DONTWAIT != 0 {
		return unix.EAGAIN
	}
	if sock.input == nil {
		sock.input = make(chan struct{}, 1)
	}
	start := time.Now()
	return later(func() error {
		return s.retryOn(c, sock.input, func() error {
			s.mu.Lock()
			defer s.mu.Unlock()
			if !s.sockets.held[sock] {
				return unix.EBADF
			} else if timeout.Nano() > 0 && time.Since(start) > time.Duration(timeout.Nano()) {
				return unix.EAGAIN
			}
			return try()
		})
	})
}
