package tap

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel's seccomp_notif and seccomp_notif_resp.
type (
	notice struct {
		id          uint64
		thread, _   uint32
		_, _        uint32
		_           uint64
		fd, address uint64
		size        uint64
		_           [3]uint64
	}
	verdict struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

// Watch has the kernel tell of each connect call that is made by a child of the calling thread.
// That finds the ports and addresses which no plan names. Where it is refused, as under another such watcher, plans still hold.
func (t *Tap) Watch() {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_CONNECT, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// With the first flag, which needs Linux 5.19, a signal doesn't interrupt a call that is being looked at.
	for _, flags := range []uintptr{unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0} {
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|flags, uintptr(unsafe.Pointer(&program)))
		if errno == 0 {
			_ = unix.SetNonblock(int(fd), true) // so that Go's poller waits for it, and no thread does
			go t.watch(os.NewFile(fd, "seccomp"))
			return
		}
	}
}

func ioctl[T any](fd, request uintptr, argument *T) bool {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(unsafe.Pointer(argument))); errno != unix.EINTR {
			return errno == 0
		}
	}
}

func (t *Tap) watch(notices *os.File) {
	raw, err := notices.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) (done bool) {
		for {
			ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(ready, 0); err == nil && ready[0].Revents&unix.POLLIN == 0 {
				return false
			} else if n := new(notice); err == nil && ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_RECV, n) {
				go t.decide(fd, n)
			}
		}
	})
}

func (t *Tap) decide(fd uintptr, n *notice) {
	v := verdict{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if to, ok := n.destination(); ok {
		switch via, refused := t.prepare(to); {
		case refused:
			v.errno, v.flags = -int32(unix.ECONNREFUSED), 0
		case via != to.Addr().Unmap() && ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &n.id):
			n.redirect(to.Addr(), via)
		}
	}
	ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_SEND, &v) // the caller may have been killed
}

// prepare returns the address that a connection should take, with a listener there if mcpcage will take it.
func (t *Tap) prepare(to netip.AddrPort) (via netip.Addr, refused bool) {
	via = to.Addr().Unmap()
	t.mu.Lock()
	name, isAlias := t.nameAt(via)
	isOurs := t.listeners[netip.AddrPortFrom(via, to.Port())] != nil
	t.mu.Unlock()
	if !isAlias {
		name = via.String()
	}
	switch {
	case !isAlias && (isOurs || via.IsUnspecified() || via.IsLoopback() && programListens(to.Port())):
		return via, false
	case !t.knock(name, to.Port()):
		return via, isAlias // an address fails of itself
	case !via.IsLoopback():
		via = t.aliasOf(name)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.listen(netip.AddrPortFrom(via, to.Port()), name) // if it can't, the connection is refused
	return via, false
}

// Where a sockaddr_in and a sockaddr_in6 have their addresses.
const offset4, offset6 = 4, 8

// destination reads where a TCP socket is being connected to.
func (n *notice) destination() (to netip.AddrPort, ok bool) {
	data := make([]byte, min(uint32(n.size), unix.SizeofSockaddrInet6))
	if len(data) < unix.SizeofSockaddrInet4 || !n.move(unix.ProcessVMReadv, 0, data) {
		return to, false
	}
	var address netip.Addr
	switch family := binary.NativeEndian.Uint16(data); {
	case family == unix.AF_INET:
		address = netip.AddrFrom4([4]byte(data[offset4:]))
	case family == unix.AF_INET6 && len(data) >= offset6+16:
		address = netip.AddrFrom16([16]byte(data[offset6:]))
	default:
		return to, false
	}
	// Resolvers connect UDP sockets just to sort addresses.
	protocol := make([]byte, 32)
	_, err := unix.Getxattr(fmt.Sprintf("/proc/%d/fd/%d", n.thread, int32(n.fd)), "system.sockprotoname", protocol)
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(data[2:])), err == nil && strings.Contains(string(protocol), "TCP")
}

// redirect changes the address in the caller's memory. The cage has no route to any other, and init may not add one.
func (n *notice) redirect(from, to netip.Addr) {
	if from.Is4() {
		n.move(unix.ProcessVMWritev, offset4, to.AsSlice())
	} else {
		n.move(unix.ProcessVMWritev, offset6, netip.AddrFrom16(to.As16()).AsSlice())
	}
}

func (n *notice) move(call func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), offset uintptr, data []byte) bool {
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	size, err := call(int(n.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(n.address) + offset, Len: len(data)}}, 0)
	return err == nil && size == len(data)
}

// programListens reports whether the cage has a listener on a port, other than on an alias.
func programListens(port uint16) bool {
	const listening = "0A"
	suffix, first := fmt.Sprintf(":%04X", port), aliasRange.Addr().As4()
	onAlias := fmt.Sprintf("%02X%02X%s", first[1], first[0], suffix) // the bytes are listed backwards
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		f, err := os.Open(path)
		if err != nil {
			continue
		}
		defer f.Close()
		lines := bufio.NewScanner(f)
		for lines.Scan(); lines.Scan(); { // after the heading, listeners come first
			fields := strings.Fields(lines.Text())
			if len(fields) < 4 || fields[3] != listening {
				break
			}
			if strings.HasSuffix(fields[1], suffix) && !strings.HasSuffix(fields[1], onAlias) {
				return true
			}
		}
	}
	return false
}
