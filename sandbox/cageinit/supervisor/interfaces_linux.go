package supervisor

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// The imitated network has one interface. Programs ask about it through netlink, or through ioctl.
const (
	loopbackName, loopbackIndex, loopbackMTU = "lo\x00", 1, 65536
	loopbackFlags                            = unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING
)

// netlinkPort is the address of every imitated netlink socket.
const netlinkPort = 1

// tellInterface takes an ioctl of sockets. Its ifreq is a name, and then the value that is asked for.
func (s *Supervisor) tellInterface(c *call) error {
	const requestSize, listAt = 40, 8
	request, at := c.int(1), c.arguments[2]
	if request < unix.SIOCGIFNAME { // it concerns the socket itself
		return errHarmless
	}
	address := func(a netip.Addr) []byte { return (&socket{family: unix.AF_INET}).sockaddr(netip.AddrPortFrom(a, 0)) }
	answer := make([]byte, requestSize)
	copy(answer, loopbackName)
	value, isKnown := map[int][]byte{
		unix.SIOCGIFCONF: address(loopback4), unix.SIOCGIFADDR: address(loopback4),
		unix.SIOCGIFNAME: int32Bytes(loopbackIndex), unix.SIOCGIFINDEX: int32Bytes(loopbackIndex),
		unix.SIOCGIFFLAGS: int32Bytes(loopbackFlags), unix.SIOCGIFMTU: int32Bytes(loopbackMTU),
		unix.SIOCGIFNETMASK: address(netip.AddrFrom4([4]byte{255})), unix.SIOCGIFBRDADDR: address(netip.IPv4Unspecified()),
		unix.SIOCGIFHWADDR: int32Bytes(unix.ARPHRD_LOOPBACK), unix.SIOCGIFTXQLEN: nil,
	}[request]
	if !isKnown {
		return unix.EOPNOTSUPP
	}
	copy(answer[unix.IFNAMSIZ:], value)

	if request == unix.SIOCGIFCONF { // which has the size and the address of a list
		conf, err := c.readBytes(at, 2*listAt)
		if err != nil {
			return err
		}
		if list := binary.NativeEndian.Uint64(conf[listAt:]); list != 0 {
			return s.putSized(c, list, at, answer)
		}
		return s.put(c, at, int32Bytes(requestSize))
	}
	asked, err := c.readBytes(at, unix.IFNAMSIZ+4)
	switch byIndex := request == unix.SIOCGIFNAME; {
	case err != nil:
		return err
	case byIndex && !bytes.HasSuffix(asked, value), !byIndex && !bytes.HasPrefix(asked, []byte(loopbackName)):
		return unix.ENODEV
	}
	return s.put(c, at, answer)
}

// answerNetlink refuses any change.
func answerNetlink(request []byte) (answer []byte) {
	const kindBits, get = 3, 2 // each object has four types of message, of which the third reads
	var asked unix.NlMsghdr
	if _, err := binary.Decode(request, binary.NativeEndian, &asked); err != nil || len(request) == unix.NLMSG_HDRLEN {
		return nil
	}
	add := func(kind, flags uint16, body any, attributes ...[]byte) {
		rest := slices.Concat(attributes...)
		answer, _ = binary.Append(answer, binary.NativeEndian, unix.NlMsghdr{
			Len: uint32(unix.NLMSG_HDRLEN + binary.Size(body) + len(rest)), Type: kind, Flags: flags,
			Seq: asked.Seq, Pid: netlinkPort,
		})
		answer, _ = binary.Append(answer, binary.NativeEndian, body)
		answer = append(answer, rest...)
	}
	name := netlinkAttribute(unix.IFLA_IFNAME, []byte(loopbackName)) // an address's label has the same number
	switch {
	case asked.Type&kindBits != get || asked.Flags&unix.NLM_F_DUMP == 0:
		add(unix.NLMSG_ERROR, 0, unix.NlMsgerr{Error: -int32(unix.EPERM), Msg: asked})
		return answer
	case asked.Type == unix.RTM_GETLINK:
		link := unix.IfInfomsg{Type: unix.ARPHRD_LOOPBACK, Index: loopbackIndex, Flags: loopbackFlags | unix.IFF_LOWER_UP}
		add(unix.RTM_NEWLINK, unix.NLM_F_MULTI, link, name,
			netlinkAttribute(unix.IFLA_MTU, int32Bytes(loopbackMTU)), netlinkAttribute(unix.IFLA_ADDRESS, make([]byte, 6)))
	case asked.Type == unix.RTM_GETADDR:
		for _, a := range []struct {
			family, bits uint8
			address      netip.Addr
			label        []byte
		}{{unix.AF_INET, 8, loopback4, name}, {unix.AF_INET6, 128, netip.IPv6Loopback(), nil}} {
			if wanted := request[unix.NLMSG_HDRLEN]; wanted == unix.AF_UNSPEC || wanted == a.family {
				add(unix.RTM_NEWADDR, unix.NLM_F_MULTI, unix.IfAddrmsg{
					Family: a.family, Prefixlen: a.bits, Flags: unix.IFA_F_PERMANENT, Scope: unix.RT_SCOPE_HOST,
					Index: loopbackIndex,
				}, netlinkAttribute(unix.IFA_ADDRESS, a.address.AsSlice()), a.label)
			}
		}
	}
	add(unix.NLMSG_DONE, unix.NLM_F_MULTI, int32(0))
	return answer
}

func netlinkAttribute(kind uint16, value []byte) []byte {
	size := uint16(unix.SizeofRtAttr + len(value))
	header, _ := binary.Append(nil, binary.NativeEndian, unix.RtAttr{Len: size, Type: kind})
	return slices.Concat(header, value, make([]byte, -len(value)&(unix.RTA_ALIGNTO-1)))
}
