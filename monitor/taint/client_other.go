//go:build !linux && !darwin && !windows

package taint

import "os"

// A client that gets an earlier one's number starts tainted, which is the safe mistake.
func findClient() Process { return Process{PID: os.Getppid()} }

func scope() string { return "" }

func (Process) gone() bool { return false }
