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
	inbox *os.File // the far end, whose datagrams are for the socket's peer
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
		s.forward(sock, datagramBuffer()[:n], sock.peer)
	}
	return true
}

func (s *Supervisor) forward(sock *socket, data []byte, to netip.AddrPort) {
	const dnsPort = 53
	t := s.sockets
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

// readDestination returns an address that the caller wants to send to, which must be on loopback.
func (s *Supervisor) readDestination(c *call, sock *socket, address uint64, size int) (netip.AddrPort, error) {
	to, err := c.readAddress(sock, address, size)
	if err != nil {
		return to, err
	}
	if to.Addr().IsUnspecified() {
		to = netip.AddrPortFrom(loopbackFor(to.Addr()), to.Port())
	}
	if !to.Addr().IsLoopback() {
		if to.Port() != 0 && s.isForOtherHost(c, to) {
			c.block = Block{Kind: Datagram}
		}
		return to, unix.ENETUNREACH
	}
	return to, nil
}

func (s *Supervisor) connectDatagrams(c *call, sock *socket) error {
	if sock.family == unix.AF_NETLINK {
		return nil
	}
	if family, err := c.readBytes(c.arguments[1], 2); err == nil && binary.NativeEndian.Uint16(family) == unix.AF_UNSPEC {
		s.collect(sock)
		sock.local, sock.peer = netip.AddrPort{}, netip.AddrPort{}
		return nil
	}
	to, err := s.readDestination(c, sock, c.arguments[1], c.int(2))
	if err == nil {
		s.collect(sock)
		s.sockets.assignFor(sock, to)
		sock.isReported = !s.isForOtherHost(c, to)
	}
	return err
}

func (sock *socket) isUDP() bool {
	return sock.kind == unix.SOCK_DGRAM && sock.family != unix.AF_NETLINK
}

func (s *Supervisor) sendTo(c *call, sock *socket) error {
	if !sock.isUDP() {
		return errHarmless
	}
	return s.send(c, sock, span{c.arguments[4], uint64(c.int(5))}, []span{{c.arguments[1], c.arguments[2]}})
}

// The fields of a msghdr, as offsets on a 64-bit machine. A mmsghdr adds the number of bytes that were sent.
const (
	nameAt, nameSizeAt, partsAt, partCountAt, controlSizeAt, flagsAt = 0, 8, 16, 24, 40, 48
	sentAt, messageSize                                              = 56, 64
)

// maxParts is the kernel's limit on the parts of a message, and on the messages of a call.
const maxParts = 1024

// A span is a piece of the caller's memory, as an iovec gives it.
type span struct{ Address, Size uint64 }

// readMessage returns where the msghdr at an address has its sockaddr and its data.
func (c *call) readMessage(at uint64) (name span, parts []span, err error) {
	word := binary.NativeEndian.Uint64
	header, err := c.readBytes(at, flagsAt)
	if err != nil {
		return name, nil, err
	} else if word(header[partCountAt:]) > maxParts {
		return name, nil, unix.EMSGSIZE
	}
	parts = make([]span, word(header[partCountAt:]))
	raw, err := c.readBytes(word(header[partsAt:]), binary.Size(parts))
	if err == nil {
		_, err = binary.Decode(raw, binary.NativeEndian, parts)
	}
	return span{word(header[nameAt:]), uint64(binary.NativeEndian.Uint32(header[nameSizeAt:]))}, parts, err
}

func (s *Supervisor) sendMessage(c *call, sock *socket) error {
	if !sock.isUDP() {
		return errHarmless
	}
	return s.sendMessageAt(c, sock, c.arguments[1])
}

func (s *Supervisor) sendMessageAt(c *call, sock *socket, at uint64) error {
	name, parts, err := c.readMessage(at)
	if err != nil {
		return err
	}
	return s.send(c, sock, name, parts)
}

// sendMessages fails only if the first message does.
func (s *Supervisor) sendMessages(c *call, sock *socket) error {
	if !sock.isUDP() {
		return errHarmless
	}
	count := min(uint64(uint32(c.arguments[2])), maxParts)
	for i := range count {
		at := c.arguments[1] + i*messageSize
		outcome := s.sendMessageAt(c, sock, at)
		if size, isSent := errors.AsType[returned](outcome); isSent {
			outcome = s.put(c, at+sentAt, int32Bytes(int(size)))
		}
		if outcome != nil && i == 0 {
			return outcome
		} else if outcome != nil {
			return returned(i)
		}
	}
	return returned(count)
}

// send takes the datagram from the caller's memory, since in the inbox it would have lost its address.
func (s *Supervisor) send(c *call, sock *socket, name span, parts []span) (err error) {
	const maxPayload = 65507
	to := sock.peer
	if name.Address != 0 && name.Size != 0 {
		to, err = s.readDestination(c, sock, name.Address, int(name.Size))
	} else if !to.IsValid() {
		err = unix.EDESTADDRREQ
	}
	if err != nil {
		return err
	}
	var data []byte
	for _, part := range parts {
		if part.Size > uint64(maxPayload-len(data)) {
			return unix.EMSGSIZE
		}
		piece, err := c.readBytes(part.Address, int(part.Size))
		if err != nil {
			return err
		}
		data = append(data, piece...)
	}
	if !sock.local.IsValid() {
		s.sockets.assign(sock, sock.unspecified(), 0)
	}
	s.collect(sock) // what the program has written comes first
	if isOwnAddress(to.Addr()) {
		s.forward(sock, data, to)
	} else if s.isForOtherHost(c, to) {
		c.block = Block{Kind: Datagram}
	}
	return returned(len(data))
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
	at := c.arguments[1]
	return s.receive(c, sock, c.int(2), func(data, from []byte) (stored int, err error) {
		name, parts, err := c.readMessage(at)
		if err != nil {
			return 0, err
		}
		for ; err == nil && len(parts) > 0; parts = parts[1:] {
			n := int(min(uint64(len(data)-stored), parts[0].Size))
			err, stored = s.put(c, parts[0].Address, data[stored:stored+n]), stored+n
		}
		flags := 0
		if stored < len(data) {
			flags = unix.MSG_TRUNC
		}
		noControl := make([]byte, flagsAt-controlSizeAt)
		return stored, errors.Join(err, s.putSized(c, name.Address, at+nameSizeAt, from),
			s.put(c, at+controlSizeAt, append(noControl, int32Bytes(flags)...)))
	})
}
