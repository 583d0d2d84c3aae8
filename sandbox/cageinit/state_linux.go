package cageinit

import (
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

func ownState() State {
	// The value 2 leaves a process as untraceable as 0 does.
	dumpable, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	version, _ := ll.LandlockGetABIVersion()
	return State{Traceable: dumpable == 1, Landlock: version}
}
