package tap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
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
// So it listens just where it must, and finds the ports and addresses which no plan names.
// Where it is refused, as under another such watcher, plans still hold.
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
			t.setWatching(true)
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
	if to, err := n.destination(); err != nil {
		t.setWatching(false)
	} else if plain := netip.AddrPortFrom(to.Addr().Unmap(), to.Port()); to.IsValid() {
		switch via, refused := t.prepare(plain); {
		case refused:
			v.errno, v.flags = -int32(unix.ECONNREFUSED), 0
		case via != plain && ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &n.id):
			n.redirect(to.Addr(), via)
		}
	}
	ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_SEND, &v) // the caller may have been killed
}

// prepare returns where a connection should go, with a listener there if mcpcage will take it.
func (t *Tap) prepare(to netip.AddrPort) (via netip.AddrPort, refused bool) {
	t.mu.Lock()
	name, isAlias := t.nameAt(to.Addr())
	// A program that keeps the address which it was redirected to comes back with that.
	isReady := !isAlias && t.listeners[to] != nil || t.instead[to]
	t.mu.Unlock()
	if via = to; !isAlias {
		name = to.Addr().String()
	}
	switch {
	case isReady || to.Addr().IsUnspecified() || !isAlias && to.Addr().IsLoopback() && programListens(to):
		return to, false
	case !t.knock(name, to.Port()):
		return to, isAlias // an address fails of itself
	case !to.Addr().IsLoopback():
		via, isAlias = netip.AddrPortFrom(t.aliasOf(name), to.Port()), true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.listen(via, name) != nil && (!isAlias || t.listenInstead(via, netip.AddrPortFrom(via.Addr(), 0), name) != nil) {
		return to, isAlias
	}
	// The program has that port on every address, so the listener has another.
	if port := uint16(t.listeners[via].Addr().(*net.TCPAddr).Port); port != via.Port() {
		via = netip.AddrPortFrom(via.Addr(), port)
		t.instead[via] = true
	}
	return via, false
}

// Where a sockaddr_in and a sockaddr_in6 have their port and their addresses.
const offsetPort, offset4, offset6 = 2, 4, 8

// destination reads where a TCP socket is being connected to. That is zero for any other socket. It fails if init may not look.
func (n *notice) destination() (to netip.AddrPort, _ error) {
	data := make([]byte, min(uint32(n.size), unix.SizeofSockaddrInet6))
	if len(data) < unix.SizeofSockaddrInet4 {
		return to, nil
	}
	if err := n.move(unix.ProcessVMReadv, 0, data); err != nil {
		return to, err
	}
	var address netip.Addr
	switch family := binary.NativeEndian.Uint16(data); {
	case family == unix.AF_INET:
		address = netip.AddrFrom4([4]byte(data[offset4:]))
	case family == unix.AF_INET6 && len(data) >= offset6+16:
		address = netip.AddrFrom16([16]byte(data[offset6:]))
	default:
		return to, nil
	}
	// Resolvers connect UDP sockets just to sort addresses.
	protocol := make([]byte, 32)
	_, err := unix.Getxattr(fmt.Sprintf("/proc/%d/fd/%d", n.thread, int32(n.fd)), "system.sockprotoname", protocol)
	if err != nil || !strings.Contains(string(protocol), "TCP") {
		return to, err
	}
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(data[offsetPort:])), nil
}

// redirect changes the address in the caller's memory. The cage has no route to any other, and init may not add one.
func (n *notice) redirect(from netip.Addr, to netip.AddrPort) {
	offset, address := uintptr(offset4), to.Addr()
	if !from.Is4() {
		offset, address = offset6, netip.AddrFrom16(address.As16())
	}
	if n.move(unix.ProcessVMWritev, offset, address.AsSlice()) == nil { // if not, the connection fails of itself
		_ = n.move(unix.ProcessVMWritev, offsetPort, binary.BigEndian.AppendUint16(nil, to.Port()))
	}
}

func (n *notice) move(call func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), offset uintptr, data []byte) error {
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	_, err := call(int(n.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(n.address) + offset, Len: len(data)}}, 0)
	return err
}

// programListens reports whether the cage has a listener of its own there. For localhost, either address counts, since a program tries both.
func programListens(at netip.AddrPort) bool {
	taken := func(family int, address unix.Sockaddr) bool {
		// Reading /proc/net/tcp would take milliseconds. With this option, a listener is in the way, and little else.
		fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return false
		}
		defer func() { _ = unix.Close(fd) }()
		return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) == nil && errors.Is(unix.Bind(fd, address), unix.EADDRINUSE)
	}
	first, four := [4]byte{127, 0, 0, 1}, &unix.SockaddrInet4{Port: int(at.Port())}
	if four.Addr = first; at.Addr().Is4() {
		four.Addr = at.Addr().As4()
	}
	return taken(unix.AF_INET, four) || four.Addr == first && taken(unix.AF_INET6, &unix.SockaddrInet6{Addr: netip.IPv6Loopback().As16(), Port: four.Port})
}
