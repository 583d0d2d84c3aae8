package builtin

import (
	"fmt"
	"unsafe"

	"github.com/elastic/go-seccomp-bpf/arch"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

// LoadSeccomp gives the calling thread the seccomp profile of the bundle in a folder.
func LoadSeccomp(bundleDir string) error {
	spec, err := readSpec(bundleDir)
	if err != nil {
		return err
	}
	return loadSeccomp(spec)
}

func loadSeccomp(spec *specs.Spec) error {
	program, err := CompileSeccomp(spec.Linux.Seccomp)
	if err != nil {
		return err
	}
	raw, err := bpf.Assemble(program)
	if err != nil {
		return err
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		filter[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	fprog := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL,
		unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(fprog)))
	if errno != 0 {
		return errno
	}
	return nil
}

// CompileSeccomp turns the spec's allowlist into a filter. go-seccomp-bpf gives
// the call numbers, but its compiler won't do: after a condition fails, it
// compares the argument, and not the call's number, with the next rule.
func CompileSeccomp(profile *specs.LinuxSeccomp) ([]bpf.Instruction, error) {
	native, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	deny := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(*profile.DefaultErrnoRet)}
	loadNumber := bpf.LoadAbsolute{Off: numberOffset, Size: 4}

	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(native.ID), SkipTrue: 1},
		deny,
		loadNumber,
	}
	for _, rule := range profile.Syscalls {
		if rule.Action != specs.ActAllow {
			continue // denied like all the rest
		}
		body := []bpf.Instruction{allow}
		for _, condition := range rule.Args {
			body, err = guard(condition, body)
			if err != nil {
				return nil, err
			}
		}
		if len(rule.Args) > 0 {
			body = append(body, loadNumber)
		}
		for _, name := range rule.Names {
			if number, ok := native.SyscallNames[name]; ok {
				program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(number), SkipFalse: uint8(len(body))})
				program = append(program, body...)
			}
		}
	}
	return append(program, deny), nil
}

// guard puts before body a test that skips it unless the condition holds.
func guard(c specs.LinuxSeccompArg, body []bpf.Instruction) ([]bpf.Instruction, error) {
	mask, want, low := ^uint64(0), c.Value, bpf.JumpEqual
	switch {
	case c.Op == specs.OpMaskedEqual:
		mask, want = c.Value, c.ValueTwo
	case c.Op == specs.OpLessThan && want>>32 == 0:
		low = bpf.JumpLessThan
	case c.Op != specs.OpEqualTo:
		return nil, fmt.Errorf("the profile uses %s, which the built-in runtime lacks", c.Op)
	}
	half := func(offset, shift uint32, test bpf.JumpTest, rest []bpf.Instruction) []bpf.Instruction {
		return append([]bpf.Instruction{
			bpf.LoadAbsolute{Off: argsOffset + 8*uint32(c.Index) + offset, Size: 4},
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: uint32(mask >> shift)},
			bpf.JumpIf{Cond: test, Val: uint32(want >> shift), SkipFalse: uint8(len(rest))},
		}, rest...)
	}
	return half(4, 32, bpf.JumpEqual, half(0, 0, low, body)), nil
}
