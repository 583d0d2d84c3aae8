package supervisor

import (
	"crypto/rand"
	"encoding/binary"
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

// readAddress returns an address that the caller gives for an IP socket.
func (c *call) readAddress(sock *socket, address uint64, size int) (netip.AddrPort, error) {
	raw, err := c.readBytes(address, min(max(size, 0), unix.SizeofSockaddrInet6))
	switch at := internetAddress(raw); {
	case err != nil:
		return at, err
	case len(raw) < offsetPort:
		return at, unix.EINVAL
	case !at.IsValid() || sock.family == unix.AF_INET && !at.Addr().Is4():
		return at, unix.EAFNOSUPPORT
	default:
		return netip.AddrPortFrom(at.Addr().Unmap(), at.Port()), nil
	}
}

// sockaddr spells an address in the socket's family. For netlink, that is the kernel's address.
func (sock *socket) sockaddr(at netip.AddrPort) []byte {
	sizes := map[int]int{
		unix.AF_INET: unix.SizeofSockaddrInet4, unix.AF_INET6: unix.SizeofSockaddrInet6,
		unix.AF_NETLINK: unix.SizeofSockaddrNetlink,
	}
	sc := socketCall{address: make([]byte, sizes[sock.family])}
	binary.NativeEndian.PutUint16(sc.address, uint16(sock.family))
	if at.IsValid() {
		sc.redirect(at)
	}
	return sc.address
}

// put writes to the caller's memory, unless its number has passed to another thread.
func (s *Supervisor) put(c *call, address uint64, data []byte) error {
	if len(data) == 0 {
		return nil
	} else if !s.isWaiting(c) {
		return unix.ESRCH
	}
	return c.writeBytes(address, data)
}

func (c *call) readSize(address uint64) (int, error) {
	raw, err := c.readBytes(address, 4)
	if err != nil {
		return 0, err
	}
	return max(0, int(int32(binary.NativeEndian.Uint32(raw)))), nil
}

func int32Bytes(n int) []byte { return binary.NativeEndian.AppendUint32(nil, uint32(n)) }

// putSized writes as much of a value as the caller has room for, and then the value's size in place of the room.
func (s *Supervisor) putSized(c *call, address, sizeAddress uint64, value []byte) error {
	if address == 0 {
		return nil
	}
	room, err := c.readSize(sizeAddress)
	if err == nil {
		err = s.put(c, address, value[:min(room, len(value))])
	}
	if err != nil {
		return err
	}
	return s.put(c, sizeAddress, int32Bytes(len(value)))
}

func (s *Supervisor) tellPeer(c *call, sock *socket) error {
	if !sock.peer.IsValid() {
		return unix.ENOTCONN
	}
	return s.putSized(c, c.arguments[1], c.arguments[2], sock.sockaddr(sock.peer))
}

// setOption only remembers an option of IP, TCP or UDP, or the size of the send buffer, which [mark] relies on.
func (s *Supervisor) setOption(c *call, sock *socket) error {
	const maxOptions, maxSize = 64, 256
	value, err := c.readBytes(c.arguments[3], min(max(c.int(4), 0), maxSize))
	switch {
	case err != nil:
		return err
	case c.int(1) == unix.IPPROTO_TCP && c.int(2) == unix.TCP_ULP: // OpenSSL would leave encrypting to the kernel
		return unix.ENOENT
	case len(sock.options) >= maxOptions:
		return unix.ENOBUFS
	case sock.options == nil:
		sock.options = map[[2]int][]byte{}
	}
	sock.options[[2]int{c.int(1), c.int(2)}] = value
	return nil
}

func (sock *socket) has(level, option int) bool {
	return slices.ContainsFunc(sock.options[[2]int{level, option}], func(b byte) bool { return b != 0 })
}

func (s *Supervisor) tellOption(c *call, sock *socket) error {
	room, err := c.readSize(c.arguments[4])
	if err != nil {
		return err
	}
	value := sock.option([2]int{c.int(1), c.int(2)})
	return s.putSized(c, c.arguments[3], c.arguments[4], value[:min(room, len(value))])
}

func (sock *socket) option(name [2]int) []byte {
	const segmentSize, established = 32768, 1
	if value, isSet := sock.options[name]; isSet {
		return value
	}
	number := 0
	switch name {
	case [2]int{unix.SOL_SOCKET, unix.SO_DOMAIN}:
		number = sock.family
	case [2]int{unix.SOL_SOCKET, unix.SO_TYPE}:
		number = sock.kind
	case [2]int{unix.SOL_SOCKET, unix.SO_PROTOCOL}:
		if sock.family != unix.AF_NETLINK {
			number = map[int]int{unix.SOCK_STREAM: unix.IPPROTO_TCP, unix.SOCK_DGRAM: unix.IPPROTO_UDP}[sock.kind]
		}
	case [2]int{unix.SOL_SOCKET, unix.SO_ACCEPTCONN}:
		if sock.isListening {
			number = 1
		}
	case [2]int{unix.IPPROTO_TCP, unix.TCP_MAXSEG}:
		number = segmentSize
	case [2]int{unix.IPPROTO_TCP, unix.TCP_INFO}:
		return append([]byte{established}, make([]byte, unix.SizeofTCPInfo-1)...)
	case [2]int{unix.IPPROTO_IP, unix.IP_OPTIONS}:
		return nil
	}
	return int32Bytes(number)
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
