package cageinit

import (
	"iter"
	"os"

	"golang.org/x/sys/unix"
)

// environments yields the arguments and variables that each of the user's processes started with.
func environments() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		processes, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
		for _, p := range processes {
			text, _ := unix.SysctlRaw("kern.procargs2", int(p.Proc.P_pid))
			if !yield(int(p.Proc.P_pid), text) {
				return
			}
		}
	}
}
