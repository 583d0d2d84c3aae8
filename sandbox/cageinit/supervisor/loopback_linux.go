package supervisor

import (
	"crypto/rand"
	"errors"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// The imitated network has only loopback, as a network namespace would. A TCP connection is a Unix one, whose far end
// goes to the relay or to a listener in the cage. Its bytes never pass through the supervisor, and the program keeps
// the very socket that it made, with its flags and its place in epoll sets.

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

func loopbackFor(other netip.Addr) netip.Addr {
	if other.Is4() {
		return loopback4
	}
	return netip.IPv6Loopback()
}

func (sock *socket) unspecified() netip.Addr {
	if sock.family == unix.AF_INET {
		return netip.IPv4Unspecified()
	}
	return netip.IPv6Unspecified()
}

// covers reports whether what is sent to an address may reach the socket.
func (sock *socket) covers(to netip.Addr) bool {
	at := sock.local.Addr()
	return at == to || at.IsUnspecified() &&
		(at.Is4() == to.Is4() || at.Is6() && !sock.has(unix.IPPROTO_IPV6, unix.IPV6_V6ONLY))
}

// boundTo returns the held IP sockets of one kind that have a port.
func (t *socketTable) boundTo(kind int, port uint16) (found []*socket) {
	for sock := range t.held {
		if sock.kind == kind && sock.local.IsValid() && sock.local.Port() == port {
			found = append(found, sock)
		}
	}
	return found
}

// assign gives a socket an address, with a free port for port 0.
func (t *socketTable) assign(sock *socket, address netip.Addr, port uint16) {
	const first, count = 32768, 28232 // the kernel's default range
	if t.lastPort == 0 {
		t.lastPort = uint16(time.Now().UnixNano() % count)
	}
	for isTaken := port == 0; isTaken; isTaken = len(t.boundTo(sock.kind, port)) > 0 {
		t.lastPort = t.lastPort%count + 1
		port = first + t.lastPort - 1
	}
	sock.local = netip.AddrPortFrom(address, port)
}

// assignFor gives a socket the address that it has in a connection.
func (t *socketTable) assignFor(sock *socket, peer netip.AddrPort) {
	if sock.peer = peer; !sock.local.IsValid() || sock.local.Addr().IsUnspecified() {
		t.assign(sock, loopbackFor(peer.Addr()), sock.local.Port())
	}
}

// isInTheWay reports whether another open socket keeps this one from its address.
func (t *socketTable) isInTheWay(sock *socket) bool {
	reuses := func(s *socket) bool {
		on, _ := unix.GetsockoptInt(s.near, unix.SOL_SOCKET, unix.SO_REUSEADDR)
		return on != 0
	}
	others := slices.DeleteFunc(t.boundTo(sock.kind, sock.local.Port()), func(other *socket) bool {
		return other == sock || !other.covers(sock.local.Addr()) && !sock.covers(other.local.Addr()) ||
			sock.has(unix.SOL_SOCKET, unix.SO_REUSEPORT) && other.has(unix.SOL_SOCKET, unix.SO_REUSEPORT) ||
			reuses(sock) && reuses(other) && !other.isListening
	})
	t.dropClosed(slices.Clone(others))
	return slices.ContainsFunc(others, func(other *socket) bool { return t.held[other] })
}

func (s *Supervisor) bindImitated(c *call, sock *socket) error {
	if sock.family == unix.AF_NETLINK {
		return nil
	}
	at, err := c.readAddress(sock, c.arguments[1], c.int(2))
	switch {
	case err != nil:
		return err
	case sock.local.IsValid():
		return unix.EINVAL
	case !at.Addr().IsLoopback() && !at.Addr().IsUnspecified():
		return unix.EADDRNOTAVAIL
	}
	s.sockets.assign(sock, at.Addr(), at.Port())
	switch {
	case s.sockets.isInTheWay(sock):
		sock.local = netip.AddrPort{}
		return unix.EADDRINUSE
	case sock.kind != unix.SOCK_STREAM:
		return nil
	case at.Port() == 0:
		s.watcher.ports.noteRandom(sock.local.Port())
	}
	return s.announce(at.Port())
}

// join connects a Unix socket to a new one, and returns that. The listener in between lasts only for this call, and
// serves no other process.
func join(near int) (far int, err error) {
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(listener) }()
	address := &unix.SockaddrUnix{Name: "@" + rand.Text()}
	if err := errors.Join(unix.Bind(listener, address), unix.Listen(listener, unix.SOMAXCONN)); err != nil {
		return -1, err
	}
	if err := unix.Connect(near, address); err != nil {
		return -1, err
	}
	for {
		far, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		if err != nil {
			return -1, err
		}
		peer, err := unix.GetsockoptUcred(far, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil && int(peer.Pid) == os.Getpid() {
			return far, nil
		}
		_ = unix.Close(far)
	}
}

func (s *Supervisor) connectImitated(c *call, sock *socket) error {
	if sock.kind != unix.SOCK_STREAM {
		return s.connectDatagrams(c, sock)
	}
	to, err := c.readAddress(sock, c.arguments[1], c.int(2))
	switch {
	case err != nil:
		return err
	case sock.peer.IsValid() || sock.isListening:
		return unix.EISCONN
	case sock.isConnecting:
		return unix.EALREADY
	}
	isForOutside := !to.Addr().IsUnspecified()
	if !isForOutside {
		to = netip.AddrPortFrom(loopbackFor(to.Addr()), to.Port())
	}
	var l *socket
	if isOwnAddress(to.Addr()) {
		listeners := s.sockets.listeners(to.Port())
		l = listenerFor(listeners, to.Addr())
		isForOutside = isForOutside && len(listeners) == 0 // a program tries both addresses of localhost
	}
	switch {
	case l != nil:
		end, err := s.sockets.establish(sock, to)
		if err != nil {
			return err
		}
		s.sockets.release(sock)
		l.queue(end, sock.local, to)
		return later(func() error {
			s.watcher.ports.noteConnection(to)
			return nil
		})
	case isForOutside && s.sockets.outside != nil:
		sock.isConnecting = true
		return later(func() error { return s.connectOutside(sock, to) })
	}
	return unreachable(to)
}

func unreachable(to netip.AddrPort) error {
	if to.Addr().IsLoopback() {
		return unix.ECONNREFUSED
	}
	return unix.ENETUNREACH
}

func (s *Supervisor) connectOutside(sock *socket, to netip.AddrPort) error {
	take := s.sockets.outside.Connect(to)
	end, isMarked, err := -1, false, unreachable(to)
	s.mu.Lock()
	if sock.isConnecting = false; take != nil {
		end, err = s.sockets.establish(sock, to)
	}
	if err == nil {
		isMarked = mark(sock.near, end)
		s.sockets.release(sock)
	}
	s.mu.Unlock()
	if err == nil {
		take(os.NewFile(uintptr(end), "socket"), isMarked)
	}
	return err
}

// mark puts a byte in a connection's far end, where a peek skips it. A Unix socket that is closed with an unread byte
// resets its peer, so the relay always leaves one.
//
// That byte keeps its whole packet in the sender's buffer, which is writable only while three quarters are free.
func mark(near, far int) (isMarked bool) {
	const maxPacket, page = 40 << 10, 4096 // with pages of that size
	size, _ := unix.GetsockoptInt(near, unix.SOL_SOCKET, unix.SO_SNDBUF)
	return size >= 4*maxPacket && os.Getpagesize() == page &&
		unix.SetsockoptInt(far, unix.SOL_SOCKET, unix.SO_PEEK_OFF, 1) == nil &&
		unix.Send(near, []byte{0}, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) == nil
}

// establish connects a socket, and returns the connection's other end.
func (t *socketTable) establish(sock *socket, to netip.AddrPort) (end int, err error) {
	if end, err = join(sock.near); err != nil {
		return -1, err
	}
	// Setting the size, which the kernel doubles, wakes those who already wait for the socket to become writable.
	if size, err := unix.GetsockoptInt(sock.near, unix.SOL_SOCKET, unix.SO_SNDBUF); err == nil {
		_ = unix.SetsockoptInt(sock.near, unix.SOL_SOCKET, unix.SO_SNDBUF, size/2)
	}
	t.assignFor(sock, to)
	return end, nil
}

// dialOwn connects to a port of the cage's localhost. It returns nil if nobody listens there.
func (s *Supervisor) dialOwn(port uint16) *os.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	listeners := s.sockets.listeners(port)
	for _, address := range []netip.Addr{loopback4, netip.IPv6Loopback()} {
		if l := listenerFor(listeners, address); l != nil {
			ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			if err != nil {
				return nil
			}
			client, to := &socket{kind: unix.SOCK_STREAM}, netip.AddrPortFrom(address, port)
			s.sockets.assignFor(client, to)
			l.queue(ends[0], client.local, to)
			return os.NewFile(uintptr(ends[1]), "socket")
		}
	}
	return nil
}

func (s *Supervisor) listensAt(port uint16) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sockets.listeners(port)) > 0
}
