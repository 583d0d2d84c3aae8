package supervisor

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// Where a sockaddr has its parts.
const offsetPath, offsetPort, offset4, offset6 = 2, 2, 4, 8

// A socketCall is a bind or a connect, with the caller's own socket and a copy of the address.
type socketCall struct {
	socket  *file
	family  int
	address []byte
	held    *socket // nil unless the descriptor came from the [socketTable]
}

func (s *Supervisor) readSocketCall(c *call) (sc socketCall, err error) {
	const maxAddress = 128
	if size := c.int(2); size < 0 || size > maxAddress {
		return sc, unix.EINVAL
	}
	fd, held, err := s.copySocket(c)
	if err != nil {
		return sc, err
	}
	sc.socket, sc.held = &file{fd: c.hold(fd)}, held
	sc.family, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil {
		return sc, err
	}
	if s.sockets != nil && !s.sharedNetwork && sc.family != unix.AF_UNIX { // one that came through a granted socket
		return sc, unix.EPERM
	}
	sc.address, err = c.readBytes(c.arguments[1], c.int(2))
	if err == nil && !s.isWaiting(c) {
		err = unix.ESRCH
	}
	return sc, err
}

// unixName returns the path in a Unix socket's address, or its abstract name, or neither.
func (sc socketCall) unixName() (name, abstract string) {
	switch {
	case sc.family != unix.AF_UNIX || len(sc.address) <= offsetPath:
		return "", ""
	case sc.address[offsetPath] == 0:
		return "", string(sc.address[offsetPath:])
	}
	text, _, _ := bytes.Cut(sc.address[offsetPath:], []byte{0})
	return string(text), ""
}

func unixAddress(name string) []byte {
	return append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), name...)
}

func (sc socketCall) do(number uintptr) error {
	for {
		address := unsafe.Pointer(unsafe.SliceData(sc.address))
		switch _, _, errno := unix.Syscall(number, uintptr(sc.socket.fd), uintptr(address), uintptr(len(sc.address))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

func (s *Supervisor) bind(c *call) error {
	sc, err := s.readSocketCall(c)
	if err != nil {
		return err
	}
	name, abstract := sc.unixName()
	if name == "" && s.sockets != nil && sc.family == unix.AF_UNIX {
		return s.bindAbstract(c, sc, abstract)
	} else if name == "" {
		return s.bindAddress(sc)
	}

	f, err := s.findPath(c, unix.AT_FDCWD, name, false)
	if err != nil {
		return err
	}
	e, err := s.checkNew(c, f, false)
	if errors.Is(err, unix.EEXIST) {
		return unix.EADDRINUSE
	}
	if err == nil {
		err = c.takeUmask()
	}
	if err != nil {
		return err
	}
	// The program gets the address back from getsockname, so it stays the real path where that fits.
	sc.address = unixAddress(c.tree.Host(f.path))
	// With no mounts, another cage in the same home could meanwhile lead that path anywhere with a symlink.
	isShared := c.tree != nil && guarded.Within(f.path, "/mcpcage")
	if len(sc.address) >= unix.SizeofSockaddrUnix || isShared {
		sc.address = unixAddress("/proc/self/fd/" + strconv.Itoa(e.folder) + "/" + e.name)
	}
	if err := sc.do(unix.SYS_BIND); err != nil {
		return err
	}
	const maxBound = 10_000
	if given, _ := sc.unixName(); given != f.path && len(s.boundAs) < maxBound {
		s.boundAs[given] = f.path
	}
	if s.sockets != nil {
		s.sockets.noteName(sc, name+"\x00")
	}
	if made, err := c.at(f.path); err == nil && made.is(unix.S_IFSOCK) && e.host != "" {
		s.own.addLasting(made)
	}
	return nil
}

// bindAddress takes a bind that makes no file.
func (s *Supervisor) bindAddress(sc socketCall) error {
	err := sc.do(unix.SYS_BIND)
	if errors.Is(err, unix.EADDRINUSE) && s.sockets != nil { // perhaps only by the copy of a closed socket
		s.sockets.dropAllClosed()
		err = sc.do(unix.SYS_BIND)
	}
	if err != nil {
		return err
	}
	if _, abstract := sc.unixName(); abstract != "" {
		s.abstract[abstract] = true
	}
	s.watcher.ports.noteBind(sc)
	return s.announce(sc.tcpDestination().Port())
}

// announce is the outcome of a bind that has succeeded.
func (s *Supervisor) announce(port uint16) error {
	if s.bound == nil {
		return nil
	}
	return later(func() error {
		s.bound(port)
		return nil
	})
}

func (s *Supervisor) connect(c *call) error {
	sc, err := s.readSocketCall(c)
	if err != nil {
		return err
	}
	peer, err := s.findPeer(c, sc)
	if err != nil {
		return err
	} else if peer.exists() {
		sc.address = unixAddress(peer.procPath())
	}

	isUnreachable := s.watchConnected(c, sc)
	held := &call{held: c.held}
	c.held = nil
	return later(func() error {
		defer held.closeFiles()
		if isUnreachable {
			s.watcher.Report(Block{Kind: Datagram})
		}
		if to := sc.tcpDestination(); to.IsValid() && s.route != nil {
			plain := netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
			s.watcher.ports.noteConnection(plain)
			via, refused := s.route(plain)
			if refused {
				return unix.ECONNREFUSED
			} else if via != plain {
				sc.redirect(via)
			}
		}
		outcome := s.awaitConnection(c, sc)
		s.dropOnceConnected(sc.held, outcome)
		return outcome
	})
}

// findPeer returns the file that a connection is for, which doesn't exist if the address names none.
func (s *Supervisor) findPeer(c *call, sc socketCall) (*file, error) {
	name, abstract := sc.unixName()
	switch {
	case name != "":
		return s.findSocket(c, name)
	case abstract != "" && s.sockets != nil:
		if s.sockets.abstract[abstract] == nil {
			return nil, unix.ECONNREFUSED
		}
		kept, err := s.sockets.abstract[abstract].keep()
		if err == nil {
			c.hold(kept.fd)
		}
		return kept, err
	case abstract != "" && s.sharedNetwork && !s.abstract[abstract]:
		return nil, unix.EPERM
	}
	return &file{fd: -1}, nil
}

// findSocket returns a socket that the caller may reach: one that is granted by name, or that the cage has made.
func (s *Supervisor) findSocket(c *call, name string) (*file, error) {
	c.reads = true
	f, err := s.findPath(c, unix.AT_FDCWD, cmp.Or(s.boundAs[name], name), true)
	if err != nil {
		return nil, err
	}
	v := s.judge(f.path, false)
	switch {
	case !f.exists():
		return nil, unix.ENOENT
	case !f.is(unix.S_IFSOCK):
		return nil, unix.ECONNREFUSED
	case v.ByName, s.own.has(f), v.host == "" && f.path != "" && v.checkChange() == nil && !s.mayBeHosts(f):
		return f, nil
	case v.host != "":
		c.block = Block{Kind: Socket, Name: v.host}
	}
	return nil, unix.EACCES
}

// mayBeHosts reports whether a socket in one of the cage's own folders may be the host's, as /dev/log is.
func (s *Supervisor) mayBeHosts(f *file) bool {
	return s.sockets != nil && strings.HasPrefix(f.path, "/dev/") && !strings.HasPrefix(f.path, "/dev/shm/")
}

// tcpDestination is zero for any other socket. Resolvers connect UDP sockets just to sort addresses.
func (sc socketCall) tcpDestination() netip.AddrPort {
	protocol, err := unix.GetsockoptInt(sc.socket.fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	if err != nil || protocol != unix.IPPROTO_TCP && protocol != unix.IPPROTO_MPTCP {
		return netip.AddrPort{}
	}
	return internetAddress(sc.address)
}

// internetAddress is zero for a sockaddr of any other family.
func internetAddress(raw []byte) netip.AddrPort {
	if len(raw) < unix.SizeofSockaddrInet4 {
		return netip.AddrPort{}
	}
	port := binary.BigEndian.Uint16(raw[offsetPort:])
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[offset4:])), port)
	case family == unix.AF_INET6 && len(raw) >= offset6+16:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[offset6:])), port)
	}
	return netip.AddrPort{}
}

func (sc socketCall) redirect(to netip.AddrPort) {
	binary.BigEndian.PutUint16(sc.address[offsetPort:], to.Port())
	if binary.NativeEndian.Uint16(sc.address) == unix.AF_INET {
		copy(sc.address[offset4:], to.Addr().AsSlice())
	} else {
		address := to.Addr().As16()
		copy(sc.address[offset6:], address[:])
	}
}
