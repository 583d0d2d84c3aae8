package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Three calls can't be made for another process: exec, chdir, and an open with O_PATH. Where a [Tree] gives one of
// them another path than the kernel would, the supervisor traces the caller for a moment, and has it make the call
// again with the host's path. A caller that changes that path gains nothing: Landlock refuses to run what the cage
// doesn't show, and the supervisor opens nothing through a folder or a descriptor outside the tree.

// checkTracing returns why this process may not trace its children. No process has the number that it tries.
func checkTracing() error {
	t := tracee{call: &call{notice: notice{thread: math.MaxInt32}}}
	if err := t.ptrace(unix.PTRACE_DETACH, 0); !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("ptrace is refused: %w", err)
	}
	return nil
}

// kernelFinds reports whether the kernel would find the file f if the caller gave it this path.
func (c *call) kernelFinds(folder int, text string, follow bool, f *file) bool {
	if f.path == "" {
		return true
	}
	if rest, isOwn := strings.CutPrefix(text, "/proc/self/"); isOwn {
		text = c.proc(rest)
	} else if rest, isOwn := strings.CutPrefix(text, "/dev/fd/"); isOwn {
		text = c.proc("fd/" + rest)
	} else if !path.IsAbs(text) {
		text = c.startLink(folder) + "/" + text
	}
	flags := unix.AT_SYMLINK_NOFOLLOW
	if follow {
		flags = 0
	}
	var found unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, text, flags, unix.STATX_INO, &found) == nil &&
		found.Ino == f.stat.Ino && found.Dev_major == f.stat.Dev_major && found.Dev_minor == f.stat.Dev_minor
}

func (c *call) kernelFindsBy(r reference, f *file) bool {
	text, _ := c.readString(r.address)
	return text == "" || c.kernelFinds(r.folder, text, r.flags&unix.AT_SYMLINK_NOFOLLOW == 0, f)
}

// leaveToKernel has the caller itself make a call on the file f. It takes the index of the call's path.
func (s *Supervisor) leaveToKernel(c *call, r reference, f *file, index int) error {
	if c.kernelFindsBy(r, f) {
		return errHarmless
	}
	return s.redirect(c, redirection{pathIndex: index, path: c.tree.Host(f.path)})
}

// A redirection says how a call is to be made again.
type redirection struct {
	pathIndex int
	path      string
	isExec    bool
	// The new arguments of an exec, unless prefix is nil: these words, and then the caller's own at these addresses.
	prefix []string
	rest   []uint64
	tgkill *[6]uint64 // if not nil, that call is made instead, with these arguments
}

// layOut returns what the call needs in the caller's memory, at an address. The path comes first.
func (r redirection) layOut(address uint64) (data []byte, argumentsAt uint64) {
	data = append([]byte(r.path), 0)
	var pointers []uint64
	for _, word := range r.prefix {
		pointers = append(pointers, address+uint64(len(data)))
		data = append(append(data, word...), 0)
	}
	data = append(data, make([]byte, -len(data)&7)...)
	argumentsAt = address + uint64(len(data))
	for _, pointer := range append(append(pointers, r.rest...), 0) {
		data = binary.NativeEndian.AppendUint64(data, pointer)
	}
	return data, argumentsAt
}

// redirects knows the calls that are being made again, which the filter stops like any other.
type redirects struct {
	mu    sync.Mutex
	paths map[uint32]uint64 // the address of each thread's path
	count uint64
}

func (r *redirects) has(c *call, ref reference) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	address, isAwaited := r.paths[c.thread]
	delete(r.paths, c.thread)
	return isAwaited && address == ref.address
}

func (r *redirects) expect(c *call, address uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.paths == nil {
		r.paths = map[uint32]uint64{}
	}
	r.paths[c.thread] = address
}

// A program's stack may have no room, so the new path goes in memory that is mapped for it, once in each process.
// Its threads take turns in its slots. The first slot holds the mark by which it is known again.
const (
	slotsAddress, slotSize, slots = 0x2f_0000_0000, 4096, 256
	slotsMark                     = "mcpcage's slots"
)

func (r *redirects) nextSlot() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	return slotsAddress + slotSize*(1+r.count%(slots-1))
}

func (s *Supervisor) redirect(c *call, r redirection) error {
	return later(func() error {
		runtime.LockOSThread() // a tracer is a thread
		defer runtime.UnlockOSThread()
		t := &tracee{call: c}
		if t.ptrace(unix.PTRACE_SEIZE, unix.PTRACE_O_TRACESYSGOOD) != nil { // a debugger has it
			return unix.EACCES
		}
		defer func() { _ = t.ptrace(unix.PTRACE_DETACH, 0) }()
		_ = t.ptrace(unix.PTRACE_INTERRUPT, 0) // awaitStop notices a caller that has been killed
		isCaller := s.isWaiting(c)
		s.answer(c, unix.EACCES) // which stands if anything fails
		if _, err := t.awaitStop(); err == nil && isCaller {
			s.callAgain(t, r)
		}
		return unix.ESRCH // the call has its answer
	})
}

// callAgain takes a caller that has stopped on its way back from the call.
func (s *Supervisor) callAgain(t *tracee, r redirection) {
	var mask uint64
	all := ^mask
	if unix.PtraceGetRegs(int(t.thread), &t.saved) != nil || t.signalMask(unix.PTRACE_GETSIGMASK, &mask) != nil {
		return
	}
	_ = t.signalMask(unix.PTRACE_SETSIGMASK, &all)
	last := returning(t.saved, t.address, -int64(unix.EACCES))
	defer func() { _, _ = unix.PtraceSetRegs(int(t.thread), &last), t.signalMask(unix.PTRACE_SETSIGMASK, &mask) }()

	if r.tgkill != nil {
		if value, err := t.make(unix.SYS_TGKILL, *r.tgkill); err == nil {
			last = returning(t.saved, t.address, value)
		}
		return
	}
	data, _ := r.layOut(0)
	address, err := s.room(t, len(data))
	data, argumentsAt := r.layOut(address)
	if err != nil || t.writeBytes(address, data) != nil {
		return
	}
	arguments := t.arguments
	arguments[r.pathIndex] = address
	if r.prefix != nil {
		arguments[r.pathIndex+1] = argumentsAt
	}
	s.redirects.expect(t.call, address)
	if r.isExec { // which runs on untraced
		last = calling(t.saved, t.address, uint64(t.number), arguments)
	} else if value, err := t.make(uint64(t.number), arguments); err == nil {
		last = returning(t.saved, t.address, value)
	}
}

// room returns the address of some memory of the caller's that nothing else uses.
func (s *Supervisor) room(t *tracee, size int) (uint64, error) {
	mark, _ := t.readBytes(slotsAddress, len(slotsMark))
	if string(mark) == slotsMark && size <= slotSize {
		return s.redirects.nextSlot(), nil
	}
	wanted, length := uint64(slotsAddress), uint64(slots*slotSize)
	if size > slotSize {
		wanted, length = 0, uint64(size)
	}
	const access, private = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
	address, err := t.make(unix.SYS_MMAP, [6]uint64{wanted, length, access, private, ^uint64(0), 0})
	switch {
	case err != nil || address < 0:
		return 0, unix.ENOMEM
	case address != slotsAddress:
		return uint64(address), nil
	}
	return s.redirects.nextSlot(), t.writeBytes(slotsAddress, []byte(slotsMark))
}

// A tracee is a caller that is being traced.
type tracee struct {
	*call
	saved unix.PtraceRegs
}

func (t *tracee) ptrace(request, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(t.thread), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func ptraceWith[T any](t *tracee, request uintptr, data *T) error {
	_, _, errno := unix.Syscall6(
		unix.SYS_PTRACE, request, uintptr(t.thread), unsafe.Sizeof(*data), uintptr(unsafe.Pointer(data)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func (t *tracee) signalMask(request uintptr, mask *uint64) error { return ptraceWith(t, request, mask) }

// A stop is the start of the kernel's ptrace_syscall_info.
type stop struct {
	kind  uint8
	_     [23]byte
	value int64 // of a call that has returned
}

// awaitStop asks again and again, because init's wait for its children takes the kernel's notice of the stop.
func (t *tracee) awaitStop() (stop, error) {
	const quickTries = 50
	for try := 0; ; try++ {
		var at stop
		if err := ptraceWith(t, unix.PTRACE_GET_SYSCALL_INFO, &at); !errors.Is(err, unix.ESRCH) {
			return at, err
		}
		if try < quickTries {
			_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
			continue
		}
		status, _ := t.readProc("status")
		if statusField(status, "TracerPid", 10) != uint64(unix.Gettid()) || bytes.Contains(status, []byte("\nState:\tZ")) {
			return at, unix.ESRCH
		}
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 50_000}, nil)
	}
}

// make has the caller make a system call, and returns its value.
func (t *tracee) make(number uint64, arguments [6]uint64) (int64, error) {
	registers := calling(t.saved, t.address, number, arguments)
	if err := unix.PtraceSetRegs(int(t.thread), &registers); err != nil {
		return 0, err
	}
	for {
		if err := t.ptrace(unix.PTRACE_SYSCALL, 0); err != nil {
			return 0, err
		}
		if at, err := t.awaitStop(); err != nil || at.kind == unix.PTRACE_SYSCALL_INFO_EXIT {
			return at.value, err
		}
	}
}
