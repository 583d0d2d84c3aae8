//go:build unix

package cageinit

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// OwnSession detaches a child from the terminal and from its parent's process group.
func OwnSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func startProcess(path string, args []string, attr *os.ProcAttr) (*os.Process, error) {
	return os.StartProcess(path, args, attr)
}

// holdDescendants has nothing to add to harden.
func holdDescendants() error { return nil }

func inherited(fd int) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), fmt.Sprint("descriptor ", fd))
}

// wait reaps orphans until the program ends, and says how if it failed.
func wait(program *os.Process) Report {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return Report{Failure: err.Error(), Code: 1}
		case pid != program.Pid, status.Stopped(): // the supervisor traces some calls
		case status.Signaled():
			return Report{Failure: "signal: " + status.Signal().String(), Code: 128 + int(status.Signal())}
		case status.ExitStatus() != 0:
			return Report{Failure: fmt.Sprint("exit status ", status.ExitStatus()), Code: status.ExitStatus()}
		default:
			return Report{}
		}
	}
}

func terminate(program *os.Process) { _ = syscall.Kill(-program.Pid, syscall.SIGTERM) }

func killAll(program *os.Process) {
	if os.Getpid() == 1 {
		_ = syscall.Kill(-1, syscall.SIGKILL) // all that is in the cage
		return
	}
	_ = syscall.Kill(-program.Pid, syscall.SIGKILL)
	// Those that left the group become our children as their parents die.
	for deadline := time.Now().Add(Grace); time.Now().Before(deadline); {
		pids := Children()
		if len(pids) == 0 {
			return
		}
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
		}
	}
}

// Identify returns the identity of the file at path.
func Identify(path string) (Identity, error) {
	var st syscall.Stat_t
	if err := syscall.Stat(path, &st); err != nil {
		return Identity{}, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	return Identity{path, uint64(st.Dev), st.Ino}, nil //nolint:unconvert // Dev is narrower on some systems
}
