package cageinit

import (
	"os"

	"golang.org/x/sys/unix"
)

// processes returns the numbers of the user's processes, but for those that have ended.
func processes() (pids []int) {
	const zombie = 5 // SZOMB
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	for _, p := range all {
		if p.Proc.P_stat != zombie {
			pids = append(pids, int(p.Proc.P_pid))
		}
	}
	return pids
}

// environmentOf returns the arguments and variables that a process started with. It has none in the middle of an exec.
func environmentOf(pid int) (text []byte, isStarting bool) {
	text, _ = unix.SysctlRaw("kern.procargs2", pid)
	return text, len(text) == 0
}
