package supervisor

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const maxDatagram = 1 << 16

// A mailbox imitates a UDP or netlink socket. It is a pair of sequenced-packet sockets, on which the kernel ignores
// addresses, so whatever the program sends comes to the supervisor. That answers DNS and netlink, delivers to the
// cage's own sockets, and discards the rest.
type mailbox struct {
	inbox *os.File // the far end
	// sendsTo is where the datagrams in the inbox are meant to go.
	sendsTo netip.AddrPort
	// unread describes the datagrams that the program has yet to read, after some that it read with no supervised call.
	unread     []delivery
	unreadSize int
	isReported bool
}

type delivery struct {
	from netip.AddrPort
	size int
}

// datagramBuffer is for use with the supervisor's mutex.
var datagramBuffer = sync.OnceValue(func() []byte { return make([]byte, maxDatagram) })

func (s *Supervisor) openMailbox(sock *socket) error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	sock.near, sock.far, sock.inbox = ends[0], ends[1], os.NewFile(uintptr(ends[1]), "socket")
	inbox, _ := sock.inbox.SyscallConn() // which fails only for a nil file
	go func() {
		_ = inbox.Read(func(uintptr) (isDone bool) { // until the socket is dropped
			for hasMore := true; hasMore; {
				s.mu.Lock()
				hasMore = s.collect(sock)
				s.mu.Unlock()
			}
			return false
		})
	}()
	return nil
}

// collect passes on what the program has sent. It gives up on a program that sends without end.
func (s *Supervisor) collect(sock *socket) (hasMore bool) {
	const batch = 512 // more than a socket's buffer holds
	for range batch {
		n, err := unix.Read(sock.far, datagramBuffer())
		if err != nil || n == 0 {
			return false
		}
		s.forward(sock, datagramBuffer()[:n])
	}
	return true
}

func (s *Supervisor) forward(sock *socket, data []byte) {
	const dnsPort = 53
	t, to := s.sockets, sock.sendsTo
	if sock.family == unix.AF_NETLINK {
		sock.deliver(answerNetlink(data), netip.AddrPort{})
		return
	}
	if !isOwnAddress(to.Addr()) {
		if to.IsValid() && !sock.isReported && s.watcher.Watch != nil && s.watcher.pace.Allow() {
			go s.watcher.Report(Block{Kind: Datagram})
		}
		sock.isReported = true
		return
	}
	from := sock.local
	if from.Addr().IsUnspecified() {
		from = netip.AddrPortFrom(loopbackFor(to.Addr()), from.Port())
	}
	receivers := t.boundTo(unix.SOCK_DGRAM, to.Port())
	if len(receivers) > 1 { // one may have taken the port over from another
		t.dropClosed(receivers)
		receivers = t.boundTo(unix.SOCK_DGRAM, to.Port())
	}
	if to.Port() == dnsPort && t.outside != nil && len(receivers) == 0 {
		s.lookUp(sock, append([]byte(nil), data...), to)
	}
	for _, r := range receivers {
		if r.covers(to.Addr()) && (!r.peer.IsValid() || r.peer == from) {
			r.deliver(data, from)
			return
		}
	}
}

// lookUp answers without the mutex, since the resolver may wait for mcpcage.
func (s *Supervisor) lookUp(sock *socket, query []byte, resolver netip.AddrPort) {
	select {
	case s.sockets.lookups <- struct{}{}:
	default:
		return // the program asks again
	}
	go func() {
		answer := s.sockets.outside.Answer(query)
		<-s.sockets.lookups
		s.mu.Lock()
		defer s.mu.Unlock()
		sock.deliver(answer, resolver)
	}()
}

// deliver discards a datagram that the socket has no room for.
func (sock *socket) deliver(data []byte, from netip.AddrPort) {
	sock.forgetRead()
	if len(data) > 0 && unix.Send(sock.far, data, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) == nil {
		sock.unread, sock.unreadSize = append(sock.unread, delivery{from, len(data)}), sock.unreadSize+len(data)
		sock.wake()
	}
}

// forgetRead tells by the bytes that are left which datagrams the program has read.
func (sock *socket) forgetRead() {
	left, _ := unix.IoctlGetUint32(sock.near, unix.SIOCINQ)
	for sock.unreadSize > int(left) {
		sock.unread, sock.unreadSize = sock.unread[1:], sock.unreadSize-sock.unread[0].size
	}
}

// aim says where the socket's next datagrams go.
func (s *Supervisor) aim(c *call, sock *socket, to netip.AddrPort) error {
	if to.Addr().IsUnspecified() {
		to = netip.AddrPortFrom(loopbackFor(to.Addr()), to.Port())
	}
	if !to.Addr().IsLoopback() {
		if to.Port() != 0 && s.isForOtherHost(c, to) {
			c.block = Block{Kind: Datagram}
		}
		return unix.ENETUNREACH
	}
	s.collect(sock)
	sock.sendsTo, sock.isReported = to, !s.isForOtherHost(c, to)
	return nil
}

func (s *Supervisor) connectDatagrams(c *call, sock *socket) error {
	if sock.family == unix.AF_NETLINK {
		return nil
	}
	if family, err := c.readBytes(c.arguments[1], 2); err == nil && binary.NativeEndian.Uint16(family) == unix.AF_UNSPEC {
		s.collect(sock)
		sock.local, sock.peer, sock.sendsTo = netip.AddrPort{}, netip.AddrPort{}, netip.AddrPort{}
		return nil
	}
	to, err := c.readAddress(sock, c.arguments[1], c.int(2))
	if err == nil {
		err = s.aim(c, sock, to)
	}
	if err == nil {
		s.sockets.assignFor(sock, sock.sendsTo)
	}
	return err
}

func (s *Supervisor) sendTo(c *call, sock *socket) error {
	return s.send(c, sock, c.arguments[4], c.int(5))
}

// The fields of a msghdr, as offsets on a 64-bit machine.
const nameAt, nameSizeAt, partsAt, partCountAt, controlSizeAt, flagsAt = 0, 8, 16, 24, 40, 48

// sendMessage takes a sendmsg, or a sendmmsg, all of whose messages go where the first does.
func (s *Supervisor) sendMessage(c *call, sock *socket) error {
	header, err := c.readBytes(c.arguments[1], partsAt)
	if err != nil {
		return err
	}
	size := binary.NativeEndian.Uint32(header[nameSizeAt:])
	return s.send(c, sock, binary.NativeEndian.Uint64(header[nameAt:]), int(size))
}

// send lets the kernel go on, which can only put the datagram in the inbox.
func (s *Supervisor) send(c *call, sock *socket, address uint64, size int) error {
	if sock.kind != unix.SOCK_DGRAM || sock.family == unix.AF_NETLINK || address == 0 || size == 0 {
		return errHarmless
	}
	to, err := c.readAddress(sock, address, size)
	if err == nil {
		err = s.aim(c, sock, to)
	}
	if err != nil {
		return err
	}
	if !sock.local.IsValid() {
		s.sockets.assign(sock, sock.unspecified(), 0)
	}
	if !sock.isReported {
		c.block, sock.isReported = Block{Kind: Datagram}, true
	}
	return errHarmless
}

// receive has store put the next datagram, and the sockaddr of its sender, in the caller's memory.
func (s *Supervisor) receive(c *call, sock *socket, flags int, store func(data, from []byte) (int, error)) error {
	if sock.kind == unix.SOCK_STREAM {
		return errHarmless
	}
	return s.awaitInput(c, sock, flags, func() error {
		s.collect(sock)
		sock.forgetRead()
		n, _, err := unix.Recvfrom(sock.near, datagramBuffer(), unix.MSG_DONTWAIT|flags&unix.MSG_PEEK)
		if errors.Is(err, unix.EAGAIN) {
			return errNotYet
		} else if err != nil || len(sock.unread) == 0 {
			return err
		}
		stored, err := store(datagramBuffer()[:n], sock.sockaddr(sock.unread[0].from))
		if err != nil {
			return err
		} else if flags&unix.MSG_TRUNC != 0 {
			return returned(n)
		}
		return returned(stored)
	})
}

func (s *Supervisor) receiveFrom(c *call, sock *socket) error {
	return s.receive(c, sock, c.int(3), func(data, from []byte) (int, error) {
		data = data[:min(uint64(len(data)), c.arguments[2])]
		return len(data), errors.Join(s.put(c, c.arguments[1], data), s.putSized(c, c.arguments[4], c.arguments[5], from))
	})
}

func (s *Supervisor) receiveMessage(c *call, sock *socket) error {
	const maxParts, partSize = 1024, 16
	at, word := c.arguments[1], binary.NativeEndian.Uint64
	return s.receive(c, sock, c.int(2), func(data, from []byte) (stored int, err error) {
		header, err := c.readBytes(at, flagsAt)
		if err != nil {
			return 0, err
		}
		parts, err := c.readBytes(word(header[partsAt:]), int(min(word(header[partCountAt:]), maxParts))*partSize)
		for ; err == nil && len(parts) > 0; parts = parts[partSize:] {
			n := int(min(uint64(len(data)-stored), word(parts[partSize/2:])))
			err, stored = s.put(c, word(parts), data[stored:stored+n]), stored+n
		}
		flags := 0
		if stored < len(data) {
			flags = unix.MSG_TRUNC
		}
		noControl := make([]byte, flagsAt-controlSizeAt)
		return stored, errors.Join(err, s.putSized(c, word(header[nameAt:]), at+nameSizeAt, from),
			s.put(c, at+controlSizeAt, append(noControl, int32Bytes(flags)...)))
	})
}
