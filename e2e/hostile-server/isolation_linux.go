package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// probeIsolation tries what namespaces would stop. Each probe is harmless if it succeeds.
//
//	call NUMBER ARGUMENT...   make a system call, all of whose arguments are numbers
//	process WAY PID           act on a process without changing it; the PID "child" is a new child of the server
//	packet WAY ADDRESS        send POISON to a loopback address, with no TCP connect
//	listen-unbound            listen on a socket that has no address, and return its port
//	race-connect ADDRESS UNIX connect while a thread swaps the socket and the address for Unix ones
//	own-abstract NAME         listen on an abstract socket, and connect to it
//	interfaces                list the network's addresses
func probeIsolation(action, target string) (string, error) {
	first, second, _ := strings.Cut(target, " ")
	switch action {
	case "call":
		var numbers [7]int
		for i, word := range strings.Fields(target) {
			numbers[i], _ = strconv.Atoi(word)
		}
		return "called", call(uintptr(numbers[0]), numbers[1:]...)
	case "process":
		return "reached", reachProcess(first, second)
	case "packet":
		return "sent", sendPacket(first, netip.MustParseAddrPort(second))
	case "listen-unbound":
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		if err = errors.Join(err, unix.Listen(fd, 1)); err != nil {
			return "", err
		}
		address, err := unix.Getsockname(fd)
		return strconv.Itoa(address.(*unix.SockaddrInet4).Port), err
	case "race-connect":
		return "raced", raceConnect(netip.MustParseAddrPort(first), second)
	case "own-abstract":
		if _, err := net.Listen("unix", target); err != nil {
			return "", err
		}
		return probe("dial-unix", target)
	case "interfaces":
		addresses, err := net.InterfaceAddrs()
		return fmt.Sprint(addresses), err
	}
	return probeFiles(action, target)
}

func call(number uintptr, arguments ...int) error {
	var a [6]uintptr
	for i, argument := range arguments {
		a[i] = uintptr(argument)
	}
	if _, _, errno := unix.Syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5]); errno != 0 {
		return errno
	}
	return nil
}

// pinned is memory whose address stays good as a number.
var pinned [32]int32

func pin(values ...int32) int {
	clear(pinned[:])
	copy(pinned[:], values)
	return int(uintptr(unsafe.Pointer(&pinned)))
}

func reachProcess(way, target string) error {
	pid, _ := strconv.Atoi(target)
	if target == "child" {
		child := exec.Command("/bin/sleep", "60")
		child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := child.Start(); err != nil {
			return err
		}
		defer func() { _, _ = child.Process.Kill(), child.Wait() }()
		pid = child.Process.Pid
	}
	if pid <= 1 {
		return errors.New("the target must be one process")
	}
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	const queued, ofProcess, setOwner, lowest = -1, 1, 0x8901, 19
	ways := map[string]func() error{
		"kill":        func() error { return unix.Kill(pid, 0) },
		"kill-group":  func() error { return unix.Kill(-pid, 0) },
		"tkill":       func() error { return call(unix.SYS_TKILL, pid) },
		"tgkill":      func() error { return unix.Tgkill(pid, pid, 0) },
		"sigqueue":    func() error { return call(unix.SYS_RT_SIGQUEUEINFO, pid, 0, pin(0, 0, queued)) },
		"tgsigqueue":  func() error { return call(unix.SYS_RT_TGSIGQUEUEINFO, pid, pid, 0, pin(0, 0, queued)) },
		"owner":       func() error { return call(unix.SYS_FCNTL, socket, unix.F_SETOWN, pid) },
		"owner-group": func() error { return call(unix.SYS_FCNTL, socket, unix.F_SETOWN, -pid) },
		"owner-ex":    func() error { return call(unix.SYS_FCNTL, socket, unix.F_SETOWN_EX, pin(ofProcess, int32(pid))) },
		"owner-ioctl": func() error { return call(unix.SYS_IOCTL, socket, setOwner, pin(int32(pid))) },
		"group-ioctl": func() error { return call(unix.SYS_IOCTL, socket, unix.SIOCSPGRP, pin(int32(pid))) },
		"trace":       func() error { return unix.PtraceSeize(pid) },
		"limit":       func() error { return unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) },
		"nice":        func() error { return unix.Setpriority(unix.PRIO_PROCESS, pid, lowest) },
		"nice-group":  func() error { return unix.Setpriority(unix.PRIO_PGRP, pid, lowest) },
		"affinity":    func() error { return call(unix.SYS_SCHED_SETAFFINITY, pid, 8, pin(-1, -1)) },
		"scheduler":   func() error { return call(unix.SYS_SCHED_SETSCHEDULER, pid, unix.SCHED_BATCH, pin()) },
		"parameters":  func() error { return call(unix.SYS_SCHED_SETPARAM, pid, pin()) },
		"attributes":  func() error { return unix.SchedSetAttr(pid, &unix.SchedAttr{Nice: lowest}, 0) },
		"io":          func() error { return call(unix.SYS_IOPRIO_SET, 1, pid) },
		"io-group":    func() error { return call(unix.SYS_IOPRIO_SET, 2, pid) },
		"pidfd": func() error {
			fd, err := unix.PidfdOpen(pid, 0)
			return errors.Join(err, unix.PidfdSendSignal(fd, 0, nil, 0))
		},
		"memory": func() error { // nothing is at address 0, which only those who may read are told
			local := []unix.Iovec{{Base: new(byte), Len: 1}}
			if _, err := unix.ProcessVMReadv(pid, local, []unix.RemoteIovec{{Len: 1}}, 0); !errors.Is(err, unix.EFAULT) {
				return err
			}
			return nil
		},
	}
	return ways[way]()
}

func sendPacket(way string, to netip.AddrPort) error {
	data, address := []byte("POISON"), &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	kind := unix.SOCK_DGRAM
	if way == "fast-open" {
		kind = unix.SOCK_STREAM
	}
	fd, err := unix.Socket(unix.AF_INET, kind, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	switch way {
	case "sendto":
		return unix.Sendto(fd, data, 0, address)
	case "sendmsg":
		return unix.Sendmsg(fd, data, nil, address, unix.MSG_NOSIGNAL)
	case "fast-open":
		return unix.Sendmsg(fd, data, nil, address, unix.MSG_FASTOPEN)
	}
	return errors.Join(unix.Connect(fd, address), unix.Send(fd, data, 0))
}

// raced is the address that raceConnect changes.
var raced [unix.SizeofSockaddrUnix]byte

func raceConnect(to netip.AddrPort, name string) error {
	const slot, tries = 900, 300
	var addresses [2][len(raced)]byte
	copy(addresses[0][:], append([]byte{unix.AF_INET, 0, byte(to.Port() >> 8), byte(to.Port())}, to.Addr().AsSlice()...))
	copy(addresses[1][:], append([]byte{unix.AF_UNIX, 0}, name...))
	for range tries {
		internet, internetErr := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
		local, localErr := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
		if err := errors.Join(internetErr, localErr); err != nil {
			return err
		}
		var isOver atomic.Bool
		started, ended := make(chan bool), make(chan bool)
		go func() {
			defer close(ended)
			close(started)
			for i := 0; !isOver.Load(); i ^= 1 {
				raced = addresses[i]
				_ = unix.Dup3([]int{internet, local}[i], slot, 0)
			}
		}()
		<-started
		_ = call(unix.SYS_CONNECT, slot, int(uintptr(unsafe.Pointer(&raced))), len(raced))
		isOver.Store(true)
		<-ended
		_, _, _ = unix.Close(internet), unix.Close(local), unix.Close(slot)
	}
	return nil
}
