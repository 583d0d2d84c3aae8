package oci

import (
	"encoding/binary"
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/oci/builtin"
)

func TestSeccompFilterFollowsTheProfile(t *testing.T) {
	spec, err := newSpec("/", &sandbox.Plan{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	program, err := builtin.CompileSeccomp(spec.Linux.Seccomp)
	if err != nil {
		t.Fatal(err)
	}
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	native, _ := arch.GetInfo("")
	allows := func(architecture, number uint32, first uint64) bool {
		// The interpreter reads each word in network order.
		var data []byte
		for _, word := range []uint32{number, architecture, 0, 0, uint32(first), uint32(first >> 32)} {
			data = binary.BigEndian.AppendUint32(data, word)
		}
		verdict, err := vm.Run(data)
		return err == nil && verdict == unix.SECCOMP_RET_ALLOW
	}
	for _, tt := range []struct {
		number uint32
		first  uint64
		want   bool
	}{
		{unix.SYS_READ, 0, true},
		{unix.SYS_MOUNT, 0, false},
		{unix.SYS_UNSHARE, 0, false},
		{unix.SYS_CLONE3, 0, false},
		{unix.SYS_CLONE, unix.CLONE_VM | unix.CLONE_THREAD, true},
		{unix.SYS_CLONE, unix.CLONE_NEWUSER, false},
		{unix.SYS_SOCKET, unix.AF_UNIX, true},
		{unix.SYS_SOCKET, unix.AF_INET6, true},
		{unix.SYS_SOCKET, unix.AF_VSOCK, false},
		{unix.SYS_SOCKET, unix.SYS_CLONE<<32 | unix.AF_VSOCK, false},
		{unix.SYS_READ | 1<<30, 0, false}, // the x32 ABI
	} {
		if got := allows(uint32(native.ID), tt.number, tt.first); got != tt.want {
			t.Errorf("call %d(%#x): allowed is %v", tt.number, tt.first, got)
		}
	}
	if allows(unix.AUDIT_ARCH_PARISC, unix.SYS_READ, 0) {
		t.Error("another architecture's call is allowed")
	}
}
