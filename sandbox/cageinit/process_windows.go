package cageinit

import (
	"errors"
	"os"
	"syscall"
)

// OwnSession keeps a child from getting its parent's Ctrl-C.
func OwnSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func inherited(fd int) *os.File { return os.NewFile(uintptr(fd), "descriptor") }

func wait(program *os.Process) Report {
	switch state, err := program.Wait(); {
	case err != nil:
		return Report{Failure: err.Error(), Code: 1}
	case !state.Success():
		return Report{Failure: state.String(), Code: state.ExitCode()}
	}
	return Report{}
}

func terminate(program *os.Process) { _ = program.Kill() }

func killAll(program *os.Process) { _ = program.Kill() }

// Identify fails, since no cage runs on this kernel.
func Identify(string) (Identity, error) { return Identity{}, errors.ErrUnsupported }
