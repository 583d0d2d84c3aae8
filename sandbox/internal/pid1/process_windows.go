package pid1

import (
	"os"
	"syscall"
)

// OwnSession keeps a child from getting its parent's Ctrl-C.
func OwnSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func inherited(fd int) *os.File { return os.NewFile(uintptr(fd), "descriptor") }

func wait(program *os.Process) string {
	switch state, err := program.Wait(); {
	case err != nil:
		return err.Error()
	case !state.Success():
		return state.String()
	}
	return ""
}

func terminate(program *os.Process) { _ = program.Kill() }

func killAll(program *os.Process) { _ = program.Kill() }
