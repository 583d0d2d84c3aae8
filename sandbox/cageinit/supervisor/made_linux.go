package supervisor

import (
	"bytes"
	"errors"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// In a cage with no namespaces, the supervisor makes the sockets. Unless the cage has the host's network, each IP or
// netlink socket is imitated by a Unix socket. The cage then has nothing that could send a packet, whatever call it
// makes, and the host has no port of the cage's.
//
// A container may forbid taking a descriptor from another process. So the supervisor keeps a copy of a socket for as
// long as it may have to act on it, and looks in /proc to see whether the cage still has it.

// maxHeld leaves the supervisor descriptors for its other work.
const maxHeld = 2048

// A socket is one that the supervisor has made for the cage.
type socket struct {
	family, kind int // as the program asked for them
	isImitated   bool
	inode        uint64
	// near is the supervisor's copy, and far is the other end of that. Each is -1 once it is not needed.
	near, far int
	holder    string // the link in /proc where the cage last had it
	name      []byte // the sockaddr that a Unix socket was bound to, as the program gave it

	local, peer  netip.AddrPort // never an IPv4 address in IPv6 form
	options      map[[2]int][]byte
	isConnecting bool
	isListening  bool
	arrivals     []*socket     // the connections that wait for accept
	input        chan struct{} // wakes a call that waits for a connection or a datagram; nil until one has
	mailbox                    // of a datagram socket
}

// A socketTable has the sockets that the supervisor has made. The supervisor's mutex guards it.
type socketTable struct {
	outside     Outside // may be nil
	landlockABI int
	canCopy     bool // pidfd_getfd works
	abstract    abstractFiles

	byInode    map[uint64]*socket
	held       map[*socket]bool // those with a copy
	isSweeping bool
	// released is an epoll set. It lists the other sockets until they are closed, and doesn't keep them open.
	released, pruneAt int
	lastPort          uint16
	lookups           chan struct{} // has a value for each DNS query that is being answered
}

// isolate prepares the supervisor of a cage with no namespaces.
func (s *Supervisor) isolate(c Config) error {
	const maxLookups = 1024
	released, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	s.sockets = &socketTable{
		outside: c.Outside, landlockABI: c.LandlockABI, abstract: abstractFiles{},
		byInode: map[uint64]*socket{}, held: map[*socket]bool{}, released: released,
		lookups: make(chan struct{}, maxLookups),
	}
	self := &call{notice: notice{thread: uint32(os.Getpid())}}
	if fd, err := self.copyDescriptor(released); err == nil {
		s.sockets.canCopy = unix.Close(fd) == nil
	}
	if c.Outside != nil {
		c.Outside.Reach(s.dialOwn, s.listensAt)
	}
	return nil
}

// checkSocket refuses all but Unix connections, TCP, UDP and the netlink that lists interfaces.
func checkSocket(family, kind, protocol int, sharedNetwork bool) error {
	var isAllowed bool
	switch family {
	case unix.AF_UNIX: // a datagram can be sent to any socket's path
		if kind != unix.SOCK_STREAM && kind != unix.SOCK_SEQPACKET {
			return unix.EAFNOSUPPORT
		}
		isAllowed = true
	case unix.AF_INET, unix.AF_INET6:
		if kind == unix.SOCK_RAW || kind == unix.SOCK_PACKET {
			return unix.EPERM
		}
		isAllowed = sharedNetwork ||
			kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP) ||
			kind == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP)
	case unix.AF_NETLINK:
		isAllowed = protocol == unix.NETLINK_ROUTE && (kind == unix.SOCK_RAW || kind == unix.SOCK_DGRAM)
	default:
		return unix.EAFNOSUPPORT
	}
	if !isAllowed {
		return unix.EPROTONOSUPPORT
	}
	return nil
}

func (s *Supervisor) makeSocket(c *call) error {
	const flagBits = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC
	family, kind, flags := c.int(0), c.int(1)&^flagBits, c.int(1)&flagBits
	if err := checkSocket(family, kind, c.int(2), s.sharedNetwork); err != nil {
		return err
	}
	t := s.sockets
	made := &socket{family: family, kind: kind, far: -1, isImitated: family != unix.AF_UNIX && !s.sharedNetwork}
	if !made.isImitated && t.canCopy {
		return errHarmless // the arguments are in registers
	}
	if len(t.held) >= maxHeld {
		t.dropAllClosed()
	}
	var err error
	switch {
	case len(t.held) >= maxHeld:
		return unix.ENOBUFS
	case !made.isImitated:
		made.near, err = unix.Socket(family, kind|unix.SOCK_CLOEXEC, c.int(2))
	case kind == unix.SOCK_STREAM:
		made.near, err = unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	default:
		err = s.openMailbox(made)
	}
	if err != nil {
		return err
	}
	return s.give(c, made, flags)
}

// give hands the caller a socket, and holds it.
func (s *Supervisor) give(c *call, sock *socket, flags int) error {
	t := s.sockets
	var stat unix.Stat_t
	_ = unix.Fstat(sock.near, &stat)
	_ = unix.SetNonblock(sock.near, flags&unix.SOCK_NONBLOCK != 0)
	sock.inode = stat.Ino
	t.byInode[sock.inode], t.held[sock] = sock, true
	fd, errno := s.inject(&injection{id: c.id, fd: uint32(sock.near), openFlags: uint32(flags & unix.O_CLOEXEC)})
	if errno != 0 {
		t.drop(sock)
		return errno
	}
	sock.holder = c.startLink(int(fd))
	if !t.isSweeping {
		t.isSweeping = true
		go s.sweepSockets()
	}
	return returned(fd)
}

// socketInode is 0 for a link in /proc that leads to no socket.
func socketInode(link string) uint64 {
	target, _ := os.Readlink(link)
	digits, isSocket := strings.CutPrefix(target, "socket:[")
	if !isSocket {
		return 0
	}
	inode, _ := strconv.ParseUint(strings.TrimSuffix(digits, "]"), 10, 64)
	return inode
}

// socketOf returns the socket that is the call's first argument, or nil if the supervisor didn't make it.
func (t *socketTable) socketOf(c *call) *socket {
	link := c.proc("fd/" + strconv.Itoa(c.int(0)))
	sock := t.byInode[socketInode(link)]
	if sock != nil {
		sock.holder = link
	}
	return sock
}

// orImitated returns the handler of a call whose first argument is a socket.
func orImitated(ofOther handler, ofImitated func(*Supervisor, *call, *socket) error) handler {
	return func(s *Supervisor, c *call) error {
		if sock := s.sockets.socketOf(c); sock != nil && sock.isImitated {
			return ofImitated(s, c, sock)
		}
		return ofOther(s, c)
	}
}

// ifImitated is orImitated for a call that is harmless on any Unix socket, and so on all that the cage has.
func ifImitated(ofImitated func(*Supervisor, *call, *socket) error) handler {
	return orImitated(func(*Supervisor, *call) error { return errHarmless }, ofImitated)
}

// copySocket returns a descriptor for the socket that is the call's first argument, and its entry if it is held.
func (s *Supervisor) copySocket(c *call) (fd int, held *socket, err error) {
	if s.sockets == nil || s.sockets.canCopy {
		fd, err = c.copyDescriptor(c.int(0))
		return fd, nil, err
	}
	switch held = s.sockets.socketOf(c); {
	case s.sockets.held[held]:
		fd, err = unix.FcntlInt(uintptr(held.near), unix.F_DUPFD_CLOEXEC, 0)
		return fd, held, err
	case socketInode(c.startLink(c.int(0))) == 0:
		return 0, nil, unix.ENOTSOCK
	case c.number == unix.SYS_CONNECT: // any other socket is connected or listens
		return 0, nil, unix.EISCONN
	}
	return 0, nil, unix.EINVAL
}

// listen takes the call for a real socket.
func (s *Supervisor) listen(c *call) error {
	fd, held, err := s.copySocket(c)
	if errors.Is(err, unix.EINVAL) { // it listens already, as when a process has passed it to another
		return nil
	} else if err != nil {
		return err
	}
	// A connect that fails can leave a socket with an abstract name of the host's.
	address, _ := unix.Getsockname(c.hold(fd))
	if local, isUnix := address.(*unix.SockaddrUnix); isUnix && strings.HasPrefix(local.Name, "@") ||
		!isUnix && !s.sharedNetwork {
		return unix.EINVAL
	}
	if err = unix.Listen(fd, c.int(1)); err == nil && held != nil {
		s.sockets.release(held)
	}
	return err
}

// noteName takes a Unix socket that has been bound. The kernel has a path of the host for it, which means nothing in
// the cage, and programs remove or pass on what getsockname tells them.
func (t *socketTable) noteName(sc socketCall, name string) {
	sock := sc.held
	if sock == nil {
		sock = &socket{inode: socketInode(sc.socket.procPath())}
		t.follow(sock, sc.socket.fd)
	}
	sock.name = unixAddress(name)
}

func (s *Supervisor) tellName(c *call) error {
	var name []byte
	switch sock := s.sockets.socketOf(c); {
	case sock == nil || !sock.isImitated && sock.name == nil:
		return errHarmless
	case !sock.isImitated:
		name = sock.name
	case sock.family == unix.AF_NETLINK:
		name = sock.sockaddr(netip.AddrPort{})
		copy(name[offset4:], int32Bytes(netlinkPort))
	default:
		name = sock.sockaddr(sock.local)
	}
	return s.putSized(c, c.arguments[1], c.arguments[2], name)
}

// dropOnceConnected takes the outcome of a real socket's connect. A program may repeat the call to learn how it went.
func (s *Supervisor) dropOnceConnected(held *socket, outcome error) {
	isSettled := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, err := unix.Getpeername(held.near); err == nil {
			s.sockets.drop(held)
		}
		return held.near < 0
	}
	if held != nil && held.kind != unix.SOCK_DGRAM && held.family != unix.AF_NETLINK &&
		!isSettled() && errors.Is(outcome, unix.EINPROGRESS) {
		go pollUntil(isSettled)
	}
}

// release gives up the copy of a socket whose addresses the cage may still ask for.
func (t *socketTable) release(sock *socket) {
	t.follow(sock, sock.near)
	t.drop(sock)
	t.byInode[sock.inode] = sock
}

// follow keeps a socket in the table while it is open, without keeping it open.
func (t *socketTable) follow(sock *socket, fd int) {
	const minPruned = 256
	_ = unix.EpollCtl(t.released, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{})
	t.byInode[sock.inode] = sock
	if len(t.byInode) < t.pruneAt {
		return
	}
	info, err := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(t.released))
	isOpen := map[uint64]bool{}
	for field := range strings.FieldsSeq(string(info)) {
		if digits, isInode := strings.CutPrefix(field, "ino:"); isInode {
			inode, _ := strconv.ParseUint(digits, 16, 64)
			isOpen[inode] = true
		}
	}
	maps.DeleteFunc(t.byInode, func(inode uint64, s *socket) bool { return err == nil && !isOpen[inode] && !t.held[s] })
	t.pruneAt = 2*len(t.byInode) + minPruned
}

// drop forgets a socket.
func (t *socketTable) drop(sock *socket) {
	if !t.held[sock] {
		return
	}
	delete(t.held, sock)
	delete(t.byInode, sock.inode)
	_ = unix.Close(sock.near)
	if sock.inbox != nil {
		go sock.inbox.Close() // which waits for a reader that may want the mutex
	} else if sock.far >= 0 {
		_ = unix.Close(sock.far)
	}
	for _, arrival := range sock.arrivals {
		_ = unix.Close(arrival.near)
	}
	sock.near, sock.far, sock.arrivals = -1, -1, nil
}

// strays returns those of the held sockets that are not where the cage last had them.
func (t *socketTable) strays(sockets []*socket) []*socket {
	return slices.DeleteFunc(sockets, func(s *socket) bool { return !t.held[s] || socketInode(s.holder) == s.inode })
}

// holders says where the cage has its sockets.
type holders struct {
	links map[uint64]string // in /proc, by inode
	// isPassing says that descriptors are on their way through a socket, where nothing shows which they are.
	isPassing bool
}

// findHolders looks twice, since a process may hand a socket to another and close it in the meantime.
func findHolders() holders {
	h := holders{links: map[uint64]string{}}
	for range 2 {
		for pid := range cagedProcesses() {
			if h.add(pid) {
				continue
			}
			for _, name := range namesIn("/proc/" + strconv.Itoa(pid) + "/task") { // its first thread may have ended
				if thread, _ := strconv.Atoi(name); h.add(thread) {
					break
				}
			}
		}
	}
	return h
}

// add reports whether the thread has any descriptor.
func (h *holders) add(thread int) bool {
	of := &call{notice: notice{thread: uint32(thread)}}
	names := namesIn(of.proc("fd"))
	for _, name := range names {
		link := of.proc("fd/" + name)
		if inode := socketInode(link); inode != 0 {
			h.links[inode] = link
			info, _ := of.readProc("fdinfo/" + name)
			_, count, _ := bytes.Cut(info, []byte("\nscm_fds: "))
			h.isPassing = h.isPassing || len(count) > 0 && count[0] != '0'
		}
	}
	return len(names) > 0
}

func (t *socketTable) settle(strays []*socket, h holders) {
	for _, sock := range strays {
		if link, isOpen := h.links[sock.inode]; isOpen {
			sock.holder = link
		} else if !h.isPassing || !sock.isListening {
			t.drop(sock)
		}
	}
}

// dropClosed drops those of the sockets that the cage no longer has.
func (t *socketTable) dropClosed(sockets []*socket) {
	if strays := t.strays(sockets); len(strays) > 0 {
		t.settle(strays, findHolders())
	}
}

func (t *socketTable) dropAllClosed() { t.dropClosed(slices.Collect(maps.Keys(t.held))) }

// dropClosedAside is dropClosed for a caller without the mutex, which stays free during the search.
func (s *Supervisor) dropClosedAside(sockets ...*socket) {
	s.mu.Lock()
	strays := s.sockets.strays(sockets)
	s.mu.Unlock()
	if len(strays) > 0 {
		found := findHolders()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sockets.settle(strays, found)
	}
}

// sweepSockets runs while any socket is held.
func (s *Supervisor) sweepSockets() {
	const interval = 500 * time.Millisecond
	for {
		time.Sleep(interval)
		s.mu.Lock()
		held := slices.Collect(maps.Keys(s.sockets.held))
		s.sockets.isSweeping = len(held) > 0
		s.mu.Unlock()
		if len(held) == 0 {
			return
		}
		s.dropClosedAside(held...)
	}
}
