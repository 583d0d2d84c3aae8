package supervisor

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// The addresses and options of imitated sockets, as a program passes and reads them.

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
