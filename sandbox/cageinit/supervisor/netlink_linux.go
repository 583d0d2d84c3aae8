package supervisor

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// netlinkPort is the address of every imitated netlink socket.
const netlinkPort = 1

// answerNetlink lists one interface, which is loopback, and refuses any change.
func answerNetlink(request []byte) (answer []byte) {
	const index, kindBits, get = 1, 3, 2 // each object has four types of message, of which the third reads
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
	name := netlinkAttribute(unix.IFLA_IFNAME, []byte("lo\x00")) // an address's label has the same number
	switch {
	case asked.Type&kindBits != get || asked.Flags&unix.NLM_F_DUMP == 0:
		add(unix.NLMSG_ERROR, 0, unix.NlMsgerr{Error: -int32(unix.EPERM), Msg: asked})
		return answer
	case asked.Type == unix.RTM_GETLINK:
		const flags, mtu = unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING | unix.IFF_LOWER_UP, 65536
		add(unix.RTM_NEWLINK, unix.NLM_F_MULTI, unix.IfInfomsg{Type: unix.ARPHRD_LOOPBACK, Index: index, Flags: flags},
			name, netlinkAttribute(unix.IFLA_MTU, int32Bytes(mtu)), netlinkAttribute(unix.IFLA_ADDRESS, make([]byte, 6)))
	case asked.Type == unix.RTM_GETADDR:
		for _, a := range []struct {
			family, bits uint8
			address      netip.Addr
			label        []byte
		}{{unix.AF_INET, 8, loopback4, name}, {unix.AF_INET6, 128, netip.IPv6Loopback(), nil}} {
			if wanted := request[unix.NLMSG_HDRLEN]; wanted == unix.AF_UNSPEC || wanted == a.family {
				add(unix.RTM_NEWADDR, unix.NLM_F_MULTI, unix.IfAddrmsg{
					Family: a.family, Prefixlen: a.bits, Flags: unix.IFA_F_PERMANENT, Scope: unix.RT_SCOPE_HOST, Index: index,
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
