package landlock

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/oci/builtin"
)

// guard runs init, and prints its process number. When init has ended, however that came, the guard ends what is left
// of the cage. If the guard is killed, init is told to end the cage itself.
func guard(bundle string) error {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	runtime.LockOSThread() // init inherits this thread's privileges, and is signalled when this thread ends
	if err := errors.Join(dropPrivileges(), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return fmt.Errorf("dropping privileges: %w", err)
	}
	if err := enclose(); err != nil {
		return fmt.Errorf("applying Landlock: %w", err)
	}
	if err := builtin.LoadSeccomp(bundle); err != nil {
		return fmt.Errorf("loading the seccomp filter: %w", err)
	}
	channels := initsChannels()
	first, err := os.StartProcess("/proc/self/exe", []string{os.Args[0], cageinit.Command, cageinit.Descriptors},
		&os.ProcAttr{
			Files: append([]*os.File{os.Stdin, os.Stdin, os.Stderr}, channels...),
			Sys:   &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM},
		})
	if err != nil {
		return err
	}
	for _, channel := range channels { // so that mcpcage notices when init has gone
		_ = channel.Close()
	}
	fmt.Fprintf(os.Stdout, "%d\n", first.Pid)

	go func() {
		<-stop
		_ = first.Kill()
	}()
	_, err = first.Wait()
	killOrphans()
	cache.RemoveTree(filepath.Join(bundle, scratchFolder)) // mcpcage may have been killed
	return err
}

// initsChannels returns the descriptors that mcpcage has passed for init. The last is there only with a relay.
func initsChannels() (files []*os.File) {
	const first, last = 3, 7
	for fd := uintptr(first); fd <= last; fd++ {
		if flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 { // it is Go's own
			break
		}
		files = append(files, os.NewFile(fd, "channel"))
	}
	return files
}

// dropPrivileges leaves even root no capability, and no way to get one back.
func dropPrivileges() error {
	// Only root may do these two, and with no new privileges, nobody has to.
	_ = unix.Setgroups(nil)
	for capability := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) == nil; {
		capability++
	}
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}

// killOrphans ends this process's children, which the cage's processes become as their parents die. Without the
// supervisor none can leave its group, so one that forks again and again is caught along with its group.
func killOrphans() {
	own := unix.Getpgrp()
	for {
		for _, pid := range cageinit.Children() { // none is reaped yet, so each number is still its own
			if group, err := unix.Getpgid(pid); err == nil && group > 1 && group != own {
				_ = unix.Kill(-group, unix.SIGKILL)
			}
			_ = unix.Kill(pid, unix.SIGKILL)
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG|unix.WALL, nil)
		}
		const peek = unix.WEXITED | unix.WNOHANG | unix.WNOWAIT | unix.WALL
		if errors.Is(unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), peek, nil), unix.ECHILD) {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// stopGuard has the guard kill the cage, and gives it the time for that.
func stopGuard(guard *os.Process) {
	deadline := time.Now().Add(2 * cageinit.Grace)
	for guard.Signal(syscall.SIGTERM) == nil && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
}
