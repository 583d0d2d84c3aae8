package supervisor

import (
	"encoding/binary"
	"net/netip"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const maxListeners, maxRandomPorts = 16, 64

// ports follows the TCP ports on which the cage's programs wait, and which no program outside may reach.
type ports struct {
	connected atomic.Int32 // the UDP sockets that are watched

	mu        sync.Mutex
	listeners map[uint16]*listener
	random    []uint16 // the last ports that the kernel chose; a program may close one, and have another program bind it
}

// A listener is an open socket that has been reported.
type listener struct {
	// mayBeInternal says that it is there for the cage itself, if the cage connects. A server that calls a fixed port of
	// its own still waits for others there.
	mayBeInternal bool
	withdraw      func()
}

// isBrowser reports whether the caller is a browser or its driver, whose sockets are none of the server's work.
func (c *call) isBrowser() bool {
	program, _ := os.Readlink(c.proc("exe"))
	return slices.ContainsFunc([]string{"chrom", "headless_shell", "msedge", "firefox", "geckodriver"},
		func(name string) bool { return strings.HasPrefix(path.Base(program), name) })
}

// tcpPort returns the port that a TCP socket is bound to, or 0.
func tcpPort(fd int) uint16 {
	if kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); kind != unix.SOCK_STREAM {
		return 0
	}
	switch address, _ := unix.Getsockname(fd); address := address.(type) {
	case *unix.SockaddrInet4:
		return uint16(address.Port)
	case *unix.SockaddrInet6:
		return uint16(address.Port)
	}
	return 0
}

// noteBind takes a socket that has been bound.
func (p *ports) noteBind(sc socketCall) {
	if asked := sc.tcpDestination(); asked.IsValid() && asked.Port() == 0 {
		p.noteRandom(tcpPort(sc.socket.fd))
	}
}

func (p *ports) noteRandom(port uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.random = append(p.random[max(0, len(p.random)+1-maxRandomPorts):], port)
}

// noteConnection takes a connection that is about to be made.
func (p *ports) noteConnection(to netip.AddrPort) {
	p.mu.Lock()
	l := p.listeners[to.Port()]
	p.mu.Unlock()
	if address := to.Addr().Unmap(); l != nil && l.mayBeInternal && (address.IsLoopback() || address.IsUnspecified()) {
		l.withdraw()
	}
}

func (s *Supervisor) watchListen(c *call) error {
	fd, err := c.copyDescriptor(c.int(0))
	if err != nil {
		return errHarmless
	}
	return s.reportListener(c, tcpPort(c.hold(fd)), func() (func(), error) { return watchClose(fd) }, errHarmless)
}

// reportListener reports a port, and later withdraws the report if the port closes or is only the cage's own.
// The call has the given outcome in any case.
func (s *Supervisor) reportListener(c *call, port uint16, watch func() (await func(), _ error), outcome error) error {
	p := &s.watcher.ports
	p.mu.Lock()
	defer p.mu.Unlock()
	if port == 0 || s.watcher.Watch == nil || s.sharedNetwork || len(p.listeners) >= maxListeners ||
		!s.watcher.pace.Allow() {
		return outcome
	}
	awaitClose, err := watch()
	if err != nil {
		return outcome
	}
	b := Block{Kind: Listening, Name: strconv.Itoa(int(port))}
	if slices.Contains(p.random, port) {
		b.Kind = ListeningAtRandom
	}
	l := &listener{mayBeInternal: b.Kind == ListeningAtRandom || c.isBrowser()}
	l.withdraw = func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.listeners[port] == l { // and not a later socket with that port
			delete(p.listeners, port)
			s.watcher.Report(Block{Kind: b.Kind, Name: b.Name, Withdrawn: true})
		}
	}
	return later(func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.listeners[port] = l
		s.watcher.Report(b)
		go func() {
			awaitClose()
			l.withdraw()
		}()
		return outcome
	})
}

// watchClose returns what waits until no process has a socket open. An epoll set lists the socket until then, and
// doesn't keep it open.
func watchClose(fd int) (await func(), err error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.EpollCtl(set, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{}); err != nil {
		_ = unix.Close(set)
		return nil, err
	}
	return func() {
		defer func() { _ = unix.Close(set) }()
		pollUntil(func() bool { return !isWatching(set) })
	}, nil
}

// pollUntil starts with short pauses, since a test for a free port closes its socket at once.
func pollUntil(isDone func() bool) {
	const minPause, maxPause = 200 * time.Microsecond, 500 * time.Millisecond
	for start := time.Now(); !isDone(); {
		time.Sleep(min(max(time.Since(start)/8, minPause), maxPause))
	}
}

// watchMessage takes a sendmsg or sendmmsg, whose header starts with an address and its size.
func (s *Supervisor) watchMessage(c *call) error {
	const sizeOffset = 8
	header, err := c.readBytes(c.arguments[1], sizeOffset+4)
	if err != nil {
		return errHarmless
	}
	return s.watchDatagram(c, binary.NativeEndian.Uint64(header), int(binary.NativeEndian.Uint32(header[sizeOffset:])))
}

// watchDatagram takes a call that sends to an address. Nothing that is sent so leaves the cage.
func (s *Supervisor) watchDatagram(c *call, address uint64, size int) error {
	raw, err := c.readBytes(address, min(max(size, 0), unix.SizeofSockaddrInet6))
	if err == nil && s.isForOtherHost(c, internetAddress(raw)) {
		c.block = Block{Kind: Datagram}
	}
	return errHarmless
}

func (s *Supervisor) isForOtherHost(c *call, address netip.AddrPort) bool {
	to := address.Addr().Unmap()
	return to.IsValid() && !isOwnAddress(to) && !s.sharedNetwork && !c.isBrowser()
}

// isOwnAddress is true of 127.0.0.0/16, where the cage's resolver is. The addresses of names are not there.
func isOwnAddress(a netip.Addr) bool {
	return a == netip.IPv6Loopback() || a.IsUnspecified() || a.Is4() && a.IsLoopback() && a.As4()[1] == 0
}

// watchConnected takes a connect, and reports whether it is one for UDP that the kernel will refuse. One to a name's
// address succeeds, and counts only once something is sent, since resolvers connect just to sort addresses.
func (s *Supervisor) watchConnected(c *call, sc socketCall) (isUnreachable bool) {
	to := internetAddress(sc.address)
	if s.watcher.Watch == nil || to.Port() == 0 {
		return false
	}
	protocol, _ := unix.GetsockoptInt(sc.socket.fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	if protocol != unix.IPPROTO_UDP || !s.isForOtherHost(c, to) || !s.watcher.pace.Allow() {
		return false
	}
	if !to.Addr().Unmap().IsLoopback() {
		return true
	}
	s.watcher.reportFirstSend(sc.socket.fd)
	return false
}

// reportFirstSend stops no write. Each datagram wakes those who wait for room in its socket, as an edge.
func (w *watcher) reportFirstSend(socket int) {
	const maxConnected, pause = 64, 250 // milliseconds
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return
	}
	// The copy keeps the edge of a socket that is closed right after it has sent.
	kept, _ := unix.FcntlInt(uintptr(socket), unix.F_DUPFD_CLOEXEC, 0)
	release := sync.OnceFunc(func() { _ = unix.Close(kept) })
	end := func() {
		release()
		_ = unix.Close(set)
		w.ports.connected.Add(-1)
	}
	edge := unix.EpollEvent{Events: unix.EPOLLOUT | unix.EPOLLET}
	if w.ports.connected.Add(1) > maxConnected || unix.EpollCtl(set, unix.EPOLL_CTL_ADD, kept, &edge) != nil {
		end()
		return
	}
	events := make([]unix.EpollEvent, 1)
	_, _ = unix.EpollWait(set, events, 0) // a new socket has room
	go func() {
		defer end()
		for isWatching(set) {
			if n, err := unix.EpollWait(set, events, pause); n > 0 {
				w.Report(Block{Kind: Datagram})
				return
			} else if err == nil {
				release()
			}
		}
	}()
}

// isWatching reports whether an epoll set may still list a file.
func isWatching(set int) bool {
	info, err := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(set))
	return err != nil || strings.Contains(string(info), "tfd:")
}
