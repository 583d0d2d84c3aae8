//go:build linux && !amd64 && !arm64

package supervisor

import "golang.org/x/sys/unix"

// checkMachine refuses these processors, so nothing calls these.

func calling(r unix.PtraceRegs, _, _ uint64, _ [6]uint64) unix.PtraceRegs { return r }

func returning(r unix.PtraceRegs, _ uint64, _ int64) unix.PtraceRegs { return r }
