package supervisor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Supervisor answers the system calls of a cage's programs.
type Supervisor struct {
	route       Route
	notices     int // the seccomp listener
	descriptors int // this process's /proc/self/fd
	handlers    map[int32]handler
	watcher     watcher // only answerCalls changes it, but for its ports
	// restartsCalls says that the kernel lets no signal interrupt a call on its way here.
	restartsCalls bool
	redirects     redirects

	// mu is held while a call is judged and carried out, so a program can't change a name in between.
	mu sync.Mutex
	*policy
	own         ownFiles
	old         oldDrafts
	git         gitViews
	mounts      mountRoots
	terminals   terminals
	ways        ways
	inotify     inotifyCopies
	pipeReaders map[*call]int     // the descriptors of the calls that wait for a FIFO's writer
	abstract    map[string]bool   // the abstract sockets that the cage has bound
	boundAs     map[string]string // the paths of sockets, by what getsockname says if that is something else
	sockets     *socketTable      // nil for a cage with namespaces
}

// New returns a supervisor, or the reason why this machine can't run one. Connections go through route, unless it
// is nil.
func New(c Config, route Route) (*Supervisor, error) {
	if err := checkMachine(c); err != nil {
		return nil, err
	}
	descriptors, err := unix.Open("/proc/self/fd", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{route: route, descriptors: descriptors, policy: newPolicy(c), abstract: map[string]bool{}}
	s.boundAs, s.ways = map[string]string{}, c.Tree.ways()
	s.own.records, s.old, s.watcher = c.Records, oldDrafts{}, newWatcher(c.Watch)
	go s.own.sweep()
	s.startScan() // while the program starts
	s.pipeReaders, s.mounts, s.terminals = map[*call]int{}, newMountRoots(c), terminals{}
	if c.NoNamespaces {
		return s, s.isolate(c)
	}
	return s, nil
}

func checkMachine(c Config) error {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return errors.New("it runs only on amd64 and arm64")
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if level := strings.TrimSpace(string(scope)); level == "2" || level == "3" {
		return errors.New("kernel.yama.ptrace_scope is " + level + ", and must be 0 or 1")
	}
	self := &call{notice: notice{thread: uint32(os.Getpid())}}
	sample := new([1]byte)
	_, err := self.readMemory(uint64(uintptr(unsafe.Pointer(sample))), make([]byte, 1))
	runtime.KeepAlive(sample)
	if c.NoNamespaces { // it must run in a container
		usesMemoryFile = err != nil
		return checkTracing()
	}
	if err != nil {
		return fmt.Errorf("process_vm_readv is refused: %w", err)
	}
	fd, err := self.copyDescriptor(2)
	if err != nil {
		return fmt.Errorf("pidfd_getfd is refused: %w", err)
	}
	return unix.Close(fd)
}

// Attach supervises the calling thread and all that it starts. The thread must be locked, and not used again.
func (s *Supervisor) Attach() (err error) {
	const restartBeforeReceipt = 1 << 6 // SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV, from Linux 7.4
	s.restartsCalls = hasFilterFlag(restartBeforeReceipt)
	var flags uintptr
	if s.restartsCalls {
		flags = restartBeforeReceipt
	}
	s.handlers, s.notices, err = s.installFilter(flags)
	switch {
	case errors.Is(err, unix.EBUSY):
		return errors.New("another program already supervises mcpcage's system calls")
	case errors.Is(err, unix.EINVAL):
		return errors.New("it needs Linux 5.19 or newer")
	case err != nil:
		return fmt.Errorf("its seccomp filter is refused: %w", err)
	}
	// From Linux 6.6, the caller hands its processor straight to the supervisor, and back.
	_ = unix.IoctlSetInt(s.notices, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return nil
}

// answerCalls returns when no supervised program is left.
func (s *Supervisor) answerCalls() {
	for {
		c := &call{surroundings: s.surroundings()}
		switch err := ioctl(s.notices, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notice); {
		case err == nil:
			s.answer(c, s.watcher.reporting(c, s.handle(c)))
		case !errors.Is(err, unix.ENOENT) || s.isDeserted(): // ENOENT also means that one caller was killed
			return
		}
	}
}

func (s *Supervisor) isDeserted() bool {
	state := []unix.PollFd{{Fd: int32(s.notices), Events: unix.POLLIN}}
	_, err := unix.Poll(state, 0)
	return err == nil && state[0].Revents&unix.POLLHUP != 0
}

func (s *Supervisor) handle(c *call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer c.closeFiles()
	s.watcher.restoreStack(c)
	outcome := s.handlers[c.number](s, c)
	s.noteOutcome(c, outcome)
	return outcome
}

// A handler carries out a call. It returns nil for success, an errno, an [opened], a [later] or errHarmless.
type handler func(*Supervisor, *call) error

// errHarmless lets the kernel go on with a call that would be allowed with any arguments.
var errHarmless = errors.New("the call needs no supervisor")

// opened is the outcome of a call that returns a descriptor. Answering closes it.
type opened struct {
	fd    int
	flags int // as the caller gave them
	at    int // the caller's descriptor, or 0 for its lowest free one
}

func (opened) Error() string { return "a file was opened" }

// returned is the outcome of a call that returns a number.
type returned int64

func (returned) Error() string { return "the call returned a number" }

// later is the rest of a call that may block. It runs beside other calls, without the mutex.
type later func() error

func (later) Error() string { return "the call goes on" }

// The kernel's seccomp_notif_resp and seccomp_notif_addfd.
type (
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
	injection struct {
		id                       uint64
		flags, fd, at, openFlags uint32
	}
)

func (s *Supervisor) answer(c *call, outcome error) {
	r := response{id: c.id}
	switch outcome := outcome.(type) { //nolint:errorlint // outcomes are never wrapped
	case nil:
	case returned:
		r.value = int64(outcome)
	case later:
		go func() { s.answer(c, outcome()) }()
		return
	case opened:
		in := injection{id: c.id, fd: uint32(outcome.fd), openFlags: uint32(outcome.flags & unix.O_CLOEXEC)}
		// Answering in the same step is quicker. But a program that was just written can't be run while our copy is open.
		if outcome.flags&unix.O_ACCMODE == unix.O_RDONLY {
			in.flags = unix.SECCOMP_ADDFD_FLAG_SEND
		}
		if outcome.at != 0 {
			in.flags, in.at = in.flags|unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(outcome.at)
		}
		fd, errno := s.inject(&in)
		_ = unix.Close(outcome.fd)
		if errno == 0 && in.flags&unix.SECCOMP_ADDFD_FLAG_SEND != 0 {
			return
		}
		r.value, r.errno = int64(fd), -int32(errno)
	default:
		errno, ok := errors.AsType[unix.Errno](outcome)
		if errors.Is(outcome, errHarmless) {
			r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		} else if !ok {
			errno = unix.EIO
		}
		r.errno = -int32(errno)
	}
	_ = ioctl(s.notices, unix.SECCOMP_IOCTL_NOTIF_SEND, &r) // the caller may have been killed
}

// isWaiting reports whether the caller is still there, so that its thread's number has not passed to another.
func (s *Supervisor) isWaiting(c *call) bool {
	return ioctl(s.notices, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id) == nil
}

func ioctl[T any](fd int, request uintptr, argument *T) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}
