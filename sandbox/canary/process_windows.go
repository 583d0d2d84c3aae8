package canary

import (
	"errors"
	"syscall"
)

// Windows has no signals, and its cages run in a virtual machine, which can inherit no handle.
type bystander struct{}

func (*Scene) addProcess() error               { return nil }
func (*bystander) await() (int, error)         { return 0, nil }
func (*bystander) wasSignalled() (bool, error) { return false, nil }

func ownSession() *syscall.SysProcAttr { return nil }
func standBy() error                   { return errors.ErrUnsupported }
func signalBystander(int)              {}
func hasDescriptor(string) bool        { return false }
