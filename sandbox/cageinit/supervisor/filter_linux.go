package supervisor

import (
	"maps"
	"math"
	"slices"
	"unsafe"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data, on a little-endian machine.
const numberOffset, archOffset, argumentsOffset = 0, 4, 16

// refusedCalls would get round the supervisor, or be silently ignored by it. Programs do without them when they are
// told that the kernel lacks them.
var refusedCalls = []string{
	"openat2", "io_uring_setup", "open_by_handle_at", "uselib", "fanotify_init", "pidfd_getfd",
	"landlock_create_ruleset", "landlock_restrict_self",
}

// hasFilterFlag reports whether the kernel knows a flag, which it checks before it finds that there is no filter.
func hasFilterFlag(flag uintptr) bool {
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|flag, 0)
	return errno == unix.EFAULT
}

// installFilter returns the handlers by their calls' numbers, and the listener.
func (s *Supervisor) installFilter(flags uintptr) (map[int32]handler, int, error) {
	native, err := arch.GetInfo("")
	if err != nil {
		return nil, 0, err
	}
	handlers, program := s.compileFilter(native)
	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, 0, err
	}
	// With the second flag, a signal doesn't make a program repeat a call that has been carried out.
	flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	filter := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return nil, 0, errno
	}
	return handlers, int(fd), nil
}

type instructions = []bpf.Instruction

var (
	allow  = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	notify = bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
)

func fail(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// argument loads the low half, which is all of an int.
func argument(i uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: argumentsOffset + 8*i, Size: 4} }

// when runs the next instruction only if the test holds.
func when(test bpf.JumpTest, value uint32) bpf.Instruction {
	return bpf.JumpIf{Cond: test, Val: value, SkipFalse: 1}
}

func (s *Supervisor) compileFilter(native *arch.Info) (map[int32]handler, instructions) {
	watch := s.watcher.Watch
	program := instructions{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		when(bpf.JumpNotEqual, uint32(native.ID)), fail(unix.ENOSYS),
		// Calls that are newer than this code may take a path. This also covers those of x32.
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
		when(bpf.JumpGreaterThan, unix.SYS_MSEAL), fail(unix.ENOSYS),
	}
	add := func(name string, body ...bpf.Instruction) {
		if number, exists := native.SyscallNames[name]; exists {
			program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(number), SkipFalse: uint8(len(body))})
			program = append(program, body...)
		}
	}
	if s.sockets != nil {
		addIsolation(add, s.sharedNetwork)
	}
	var inTree map[string]handler
	if s.tree != nil {
		inTree = filterTree(add)
	}
	lookup, listing, walk := allow, instructions{allow}, instructions{allow}
	if watch != nil {
		lookup, listing = notify, unlessFromGit()
		if watch.Listings {
			listing, walk = instructions{notify}, unlessFromGit()
		}
		if watch.Walks {
			walk = instructions{notify}
		}
	}
	ofCopy := ifOfCopy()
	// A program that asks whether a file exists follows symlinks. One that walks a tree doesn't.
	statAt := func(flags uint32) instructions {
		const workingFolder = unix.AT_FDCWD & math.MaxUint32
		byPath := append(instructions{argument(flags), when(bpf.JumpBitsNotSet, unix.AT_SYMLINK_NOFOLLOW), lookup}, walk...)
		isByPath := bpf.JumpIf{Cond: bpf.JumpEqual, Val: workingFolder, SkipFalse: uint8(len(byPath))}
		return slices.Concat(instructions{argument(0), isByPath}, byPath, ofCopy)
	}
	add("newfstatat", statAt(3)...)
	add("fstatat", statAt(3)...)
	add("statx", statAt(2)...)
	add("lstat", walk...)
	add("fstat", ofCopy...)
	add("rt_sigaction", ifOfRestartedSignal(lookup)...)
	// Only a call with an address can send to another host. Browsers pass their many messages with flags.
	add("sendto", argument(5), when(bpf.JumpEqual, 0), allow, lookup)
	add("sendmsg", argument(2), when(bpf.JumpEqual, 0), lookup, allow)
	add("sendmmsg", argument(3), when(bpf.JumpEqual, 0), lookup, allow)
	// Opening a folder, or only a path, shows no content.
	opening := func(flags uint32) instructions {
		return append(instructions{
			argument(flags),
			when(bpf.JumpBitsSet, unix.O_PATH), allow,
			when(bpf.JumpBitsSet, unix.O_CREAT|unix.O_TMPFILE&^unix.O_DIRECTORY), notify,
			when(bpf.JumpBitsNotSet, unix.O_DIRECTORY), notify,
		}, listing...)
	}
	add("openat", opening(2)...)
	add("open", opening(1)...)

	// A datagram can be sent to any socket's path, in a call that is too common to stop.
	noUnixDatagrams := instructions{
		argument(0), when(bpf.JumpNotEqual, unix.AF_UNIX), allow,
		argument(1), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: 0xf},
		when(bpf.JumpEqual, unix.SOCK_STREAM), allow,
		when(bpf.JumpEqual, unix.SOCK_SEQPACKET), allow,
		fail(unix.EAFNOSUPPORT),
	}
	add("socket", noUnixDatagrams...)
	add("socketpair", noUnixDatagrams...)

	// On Btrfs and bcachefs, an ioctl on a folder makes or removes a subvolume of any name.
	const btrfs, bcachefs = 0x9400, 0xbc00
	add("ioctl", argument(1),
		when(bpf.JumpEqual, unix.FICLONE), allow,
		when(bpf.JumpEqual, unix.FICLONERANGE), allow,
		bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: 0xff00},
		when(bpf.JumpEqual, btrfs), fail(unix.ENOTTY),
		when(bpf.JumpEqual, bcachefs), fail(unix.ENOTTY),
		allow)

	// The supervisor couldn't read the paths of a process that isn't dumpable, so that setting has no effect.
	add("prctl", argument(0), when(bpf.JumpEqual, unix.PR_SET_DUMPABLE), fail(0), allow)
	add("seccomp", argument(1), when(bpf.JumpBitsSet, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER), fail(unix.EBUSY), allow)
	for _, name := range refusedCalls {
		add(name, fail(unix.ENOSYS))
	}

	byNumber := map[int32]handler{}
	stopped := maps.Clone(handlers)
	if watch != nil {
		maps.Copy(stopped, watchedCalls)
	}
	if s.sockets != nil {
		maps.Copy(stopped, isolatingCalls(s.sharedNetwork))
	}
	maps.Copy(stopped, inTree)
	for name, h := range stopped {
		if number, exists := native.SyscallNames[name]; exists {
			byNumber[int32(number)] = h
			add(name, notify)
		}
	}
	return byNumber, append(program, allow)
}

// ifOfCopy stops a call on a descriptor that may be a guarded file's copy.
func ifOfCopy() instructions {
	return instructions{
		argument(0), when(bpf.JumpLessThan, firstCopy), allow, when(bpf.JumpGreaterThan, lastCopy), allow, notify,
	}
}

func ifOfRestartedSignal(verdict bpf.Instruction) instructions {
	body := instructions{argument(0)}
	for _, signal := range restartedSignals {
		body = append(body, when(bpf.JumpEqual, uint32(signal)), verdict)
	}
	return append(body, allow)
}
