package cageinit

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/intercept"
)

// harden keeps the program, which has init's user, from tracing init or getting its descriptors.
func harden() error {
	// What mcpcage's own parent left open comes down this far. An older kernel, which can't build a cage, lacks the call.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	return errors.Join(
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// checkCage checks what the runtime built, and sets what the program inherits.
func checkCage(launch Launch) error {
	if len(launch.Readable) > 0 { // which is so of every cage
		if err := dropPtrace(); err != nil {
			return fmt.Errorf("giving up SYS_PTRACE: %w", err)
		}
	}
	if launch.Umask != nil {
		unix.Umask(*launch.Umask)
	}
	if n := launch.MaxProcesses; n > 0 {
		var now unix.Rlimit
		if err := unix.Getrlimit(unix.RLIMIT_NPROC, &now); err != nil {
			return err
		}
		if err := unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: min(n, now.Cur), Max: min(n, now.Max)}); err != nil {
			return err
		}
	}
	for _, want := range launch.Expect {
		// A link swapped in after the check would have been followed by the mount.
		if got, err := Identify(want.Path); err != nil {
			return err
		} else if got != want {
			return fmt.Errorf("%s in the cage is not the file that was checked", want.Path)
		}
	}
	for _, path := range launch.ReadOnly {
		var fs unix.Statfs_t
		if err := unix.Statfs(path, &fs); err != nil || fs.Flags&unix.ST_RDONLY == 0 {
			return fmt.Errorf("%s in the cage is not read-only", path)
		}
	}
	if len(launch.OnlyMounts) > 0 {
		if err := checkAdditions(launch.OnlyMounts); err != nil {
			return err
		}
	}
	for link, target := range launch.Links {
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(target, link)); err != nil {
			return err
		}
	}
	return nil
}

// dropPtrace gives up the one capability that root gets where Docker's own seccomp profile holds, as on macOS.
// Under no_new_privs, no program gets it back.
func dropPtrace() error {
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(header, &sets[0]); err != nil || sets[0].Permitted != 1<<unix.CAP_SYS_PTRACE {
		return err
	}
	clear(sets[:])
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET,
		uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(&sets[0])), 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// confineThread restricts the calling thread, and so all that it starts. serve answers their supervised calls.
func confineThread(launch Launch, route supervisor.Route) (serve func(), failure Report) {
	if len(launch.Readable) == 0 {
		return func() {}, Report{}
	}
	var s *supervisor.Supervisor
	var err error
	if launch.Supervisor != nil {
		s, err = supervisor.New(*launch.Supervisor, route)
		if err != nil {
			return nil, withoutSupervisor(launch, err)
		}
	}
	if err := applyLandlock(launch); err != nil {
		return nil, Report{Failure: "applying Landlock: " + err.Error(), BadCage: true}
	}
	if s == nil {
		return func() {}, Report{}
	}
	if err := s.Attach(); err != nil {
		return nil, withoutSupervisor(launch, err)
	}
	return s.Serve, Report{}
}

// Children returns the numbers of this process's children.
func Children() []int {
	const parent = 1
	self := strconv.Itoa(os.Getpid())
	return slices.DeleteFunc(processes(), func(pid int) bool {
		status := statusOf(pid)
		return len(status) <= parent || status[parent] != self
	})
}

const (
	readRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	fileRights = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
)

// applyLandlock restricts the calling thread, where the kernel can. Under the supervisor, which opens and changes
// files for it, a program needs only to list folders and to run other programs.
//
// The library's own rules apply to every thread, and would bind the supervisor too.
func applyLandlock(launch Launch) error {
	if launch.Supervisor != nil && launch.Supervisor.NoNamespaces {
		return applyLandlockAlone(launch)
	}
	// Version 1 forbids moving a file to another folder, with no way to allow it.
	version, _ := ll.LandlockGetABIVersion()
	if version < 2 {
		return nil
	}
	attributes := ll.RulesetAttr{HandledAccessFS: ll.AccessFSRefer<<1 - 1}
	if version >= 3 {
		attributes.HandledAccessFS |= ll.AccessFSTruncate
	}
	if version >= 6 { // under allow_net, abstract sockets such as X11's are within reach
		attributes.Scoped = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
	}
	ruleset, err := ll.LandlockCreateRuleset(&attributes, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(ruleset) }()

	failure := addRule(ruleset, "/", ll.AccessFSReadDir)
	for _, path := range slices.Concat(launch.Readable, launch.Writable) {
		rights := uint64(readRights)
		if launch.Supervisor == nil && slices.Contains(launch.Writable, path) {
			rights = attributes.HandledAccessFS
		}
		failure = errors.Join(failure, addRule(ruleset, path, rights))
	}
	if failure != nil {
		return failure
	}
	return ll.LandlockRestrictSelf(ruleset, 0)
}

func addRule(ruleset int, path string, rights uint64) error {
	f, err := os.OpenFile(path, unix.O_PATH, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.IsDir() {
		rights &= fileRights
	}
	return ll.LandlockAddPathBeneathRule(ruleset, &ll.PathBeneathAttr{AllowedAccess: rights, ParentFd: int(f.Fd())}, 0)
}

// openNetwork starts the interceptor. follow takes each later set of listeners.
func openNetwork(launch Launch, l *link) (follow func(intercept.Listeners) error, route supervisor.Route, err error) {
	n, socket := launch.Network, launch.Socket
	var channel *net.UnixConn
	switch {
	case l.session == nil:
		channel, err = intercept.Adopt[*net.UnixConn](inherited(7))
	case socket != "":
		channel, err = net.DialUnix("unixpacket", nil, &net.UnixAddr{Name: socket})
	}
	handler := intercept.OverSocket(channel)
	if channel == nil && l.session != nil {
		handler, err = intercept.OverStreams(l.session), nil
	}
	unanswered := func(name string) {
		b := supervisor.Block{Kind: supervisor.Lookup, Name: name}
		if name == "" {
			b.Kind = supervisor.Datagram
		}
		if s := launch.Supervisor; s != nil && s.Watch != nil {
			s.Watch.Report(b)
		}
	}
	if s := launch.Supervisor; s != nil && s.NoNamespaces {
		direct := intercept.NewDirect(handler, unanswered)
		s.Outside, s.Bound = direct, direct.OpenPorts(n.Inbound, MuxConfig())
		return func(intercept.Listeners) error { return nil }, nil, err
	}
	t, openErr := intercept.Open(handler, n.Listeners, launch.Supervisor != nil, unanswered)
	if bound := t.OpenPorts(n.Inbound, MuxConfig()); launch.Supervisor != nil && len(n.Inbound) > 0 {
		launch.Supervisor.Bound = bound
	}
	if !n.Required {
		openErr = nil
	}
	return t.Follow, t.Route, errors.Join(err, openErr)
}
