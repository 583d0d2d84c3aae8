package supervisor

import (
	"encoding/binary"
	"maps"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A cage with no namespaces shares its network, its process numbers, its IPC objects and its name with the host.
// These rules stand in for those namespaces. They come first in the filter, where the first verdict holds.

// hostWideCalls name a System V object or a POSIX message queue, which any of the user's programs may have made.
// The last two name a process by a descriptor, which the caller could replace after a check.
var hostWideCalls = []string{
	"shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget", "msgsnd", "msgrcv", "msgctl",
	"mq_open", "mq_unlink", "pidfd_send_signal", "process_mrelease",
}

// processCalls act on the process that an argument names.
var processCalls = map[string]handler{
	"kill":              (*Supervisor).kill,
	"tkill":             (*Supervisor).signalThread,
	"tgkill":            (*Supervisor).signalInProcess,
	"rt_tgsigqueueinfo": (*Supervisor).signalInProcess,
	"rt_sigqueueinfo":   (*Supervisor).queueSignal,
	"fcntl":             (*Supervisor).setOwner,
	"uname":             (*Supervisor).tellSystem,

	"ptrace":             onCaged(1, errHarmless),
	"process_vm_readv":   onCaged(0, errHarmless),
	"process_vm_writev":  onCaged(0, errHarmless),
	"prlimit64":          onCaged(0, unix.EPERM),
	"sched_setaffinity":  onCaged(0, ignored),
	"sched_setattr":      onCaged(0, ignored),
	"sched_setparam":     onCaged(0, ignored),
	"sched_setscheduler": onCaged(0, ignored),
	"setpriority":        setPriority(unix.PRIO_PROCESS),
	"ioprio_set":         setPriority(1), // IOPRIO_WHO_PROCESS
}

// imitatedCalls would show that an imitated socket is a Unix one.
var imitatedCalls = map[string]handler{
	"bind":        orImitated((*Supervisor).bind, (*Supervisor).bindImitated),
	"connect":     orImitated((*Supervisor).connect, (*Supervisor).connectImitated),
	"listen":      orImitated((*Supervisor).listen, (*Supervisor).listenImitated),
	"accept":      ifImitated(func(s *Supervisor, c *call, l *socket) error { return s.accept(c, l, 0) }),
	"accept4":     ifImitated(func(s *Supervisor, c *call, l *socket) error { return s.accept(c, l, c.int(3)) }),
	"getpeername": ifImitated((*Supervisor).tellPeer),
	"setsockopt":  ifImitated((*Supervisor).setOption),
	"getsockopt":  ifImitated((*Supervisor).tellOption),
	"sendto":      ifImitated((*Supervisor).sendTo),
	"sendmsg":     ifImitated((*Supervisor).sendMessage),
	"sendmmsg":    ifImitated((*Supervisor).sendMessages),
	"recvfrom":    ifImitated((*Supervisor).receiveFrom),
	"recvmsg":     ifImitated((*Supervisor).receiveMessage),
	"ioctl":       (*Supervisor).tellInterface,
}

// isolatingCalls returns the handlers that a cage with no namespaces adds or replaces.
func isolatingCalls(sharedNetwork bool) map[string]handler {
	calls := map[string]handler{
		"socket": (*Supervisor).makeSocket, "listen": (*Supervisor).listen, "getsockname": (*Supervisor).tellName,
	}
	maps.Copy(calls, processCalls)
	if !sharedNetwork {
		maps.Copy(calls, imitatedCalls)
	}
	return calls
}

// The families of the ioctls of sockets.
const ofDevice, ofWireless = 0x8900, 0x8b00

// ifAny gives the verdict if the loaded word has one of the values.
func ifAny(verdict bpf.Instruction, values ...uint32) (body instructions) {
	for _, value := range values {
		body = append(body, when(bpf.JumpEqual, value), verdict)
	}
	return body
}

// addIsolation refuses some calls, and lets through those forms of isolatingCalls that are harmless.
func addIsolation(add func(name string, body ...bpf.Instruction), sharedNetwork bool) {
	rule := func(name string, i uint32, parts ...instructions) {
		add(name, slices.Concat(instructions{argument(i)}, slices.Concat(parts...))...)
	}
	otherwise := func(verdict bpf.Instruction) instructions { return instructions{verdict} }
	for _, name := range hostWideCalls {
		add(name, fail(unix.ENOSYS))
	}
	for _, name := range []string{
		"prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler",
	} {
		rule(name, 0, ifAny(allow, 0), otherwise(notify))
	}
	rule("ptrace", 0, ifAny(notify, unix.PTRACE_ATTACH, unix.PTRACE_SEIZE), otherwise(allow))
	// Those that are refused have the process that would get SIGIO in memory, or type into a terminal.
	const setOwner = 0x8901 // FIOSETOWN
	goOn := otherwise(bpf.LoadAbsolute{Off: numberOffset, Size: 4})
	rule("fcntl", 1, ifAny(notify, unix.F_SETOWN), ifAny(fail(unix.EPERM), unix.F_SETOWN_EX), otherwise(allow))
	rule("ioctl", 1, ifAny(fail(unix.EPERM), setOwner, unix.SIOCSPGRP, unix.TIOCSTI, unix.TIOCLINUX), goOn)

	add("socket", notify)
	rule("socketpair", 0, instructions{when(bpf.JumpNotEqual, unix.AF_UNIX), fail(unix.EAFNOSUPPORT)}, goOn)
	if sharedNetwork {
		return
	}
	// Any socket answers these about the host's devices.
	rule("ioctl", 1, instructions{bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: ^uint32(0xff)}},
		ifAny(notify, ofDevice), ifAny(fail(unix.ENODEV), ofWireless), goOn)
	ofProtocol := instructions{when(bpf.JumpNotEqual, unix.SOL_SOCKET), notify, argument(2)}
	rule("setsockopt", 1, ofProtocol, ifAny(notify, unix.SO_REUSEPORT, unix.SO_SNDBUF), otherwise(allow))
	rule("getsockopt", 1, ofProtocol,
		ifAny(notify, unix.SO_REUSEPORT, unix.SO_DOMAIN, unix.SO_TYPE, unix.SO_PROTOCOL, unix.SO_ACCEPTCONN),
		otherwise(allow))

	// Only a datagram's address is of interest. Browsers and Node receive their many messages with flags.
	rule("sendto", 5, ifAny(allow, 0), otherwise(notify))
	add("sendmsg", notify)
	add("sendmmsg", notify)
	rule("recvmsg", 2, instructions{when(bpf.JumpBitsSet, ^uint32(unix.MSG_PEEK|unix.MSG_TRUNC)), allow, notify})
	// musl reads netlink's answer with a buffer of this size, and doesn't wait for it.
	const muslBuffer = 8192
	rule("recvfrom", 4, instructions{
		when(bpf.JumpNotEqual, 0), notify,
		argument(3), when(bpf.JumpNotEqual, unix.MSG_DONTWAIT), allow,
		argument(2), when(bpf.JumpEqual, muslBuffer), notify, allow,
	})
}

// tellSystem gives the cage the host name that it has under the other runtimes.
func (s *Supervisor) tellSystem(c *call) error {
	var names unix.Utsname
	if err := unix.Uname(&names); err != nil {
		return err
	}
	clear(names.Nodename[:])
	copy(names.Nodename[:], "mcpcage")
	data, _ := binary.Append(nil, binary.NativeEndian, &names)
	return s.put(c, c.arguments[0], data)
}
