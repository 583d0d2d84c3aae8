package supervisor

import (
	"encoding/binary"
	"runtime"
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// verdictOn runs the filter of a cage with no namespaces on a call of amd64 that comes from an address.
func verdictOn(t *testing.T, sharedNetwork bool, name string, address uint64, arguments ...uint64) bpf.Instruction {
	t.Helper()
	s := &Supervisor{policy: &policy{tree: Tree{}, sharedNetwork: sharedNetwork}, sockets: &socketTable{}}
	_, program := s.compileFilter(arch.X86_64)
	machine, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	words := []uint32{uint32(arch.X86_64.SyscallNames[name]), uint32(arch.X86_64.ID)}
	for _, value := range append([]uint64{address}, arguments...) {
		words = append(words, uint32(value), uint32(value>>32))
	}
	data, _ := binary.Append(nil, binary.BigEndian, words) // as this machine reads each word
	verdict, err := machine.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return bpf.RetConstant{Val: uint32(verdict)}
}

func TestOnlyListedIoctlsPassWithoutNamespaces(t *testing.T) {
	const madeUp, pidfdInfo = 0x4008e701, 0xc040ff0b
	refused := fail(unix.ENOTTY)
	for request, want := range map[uint64][2]bpf.Instruction{
		unix.TCGETS: {allow, allow}, fionbio: {allow, allow}, unix.FICLONE: {allow, allow},
		unix.SIOCGIFADDR: {notify, allow}, unix.TIOCSTI: {fail(unix.EPERM), fail(unix.EPERM)},
		madeUp: {refused, refused}, pidfdInfo: {refused, refused}, unix.TIOCSETD: {refused, refused},
		unix.FS_IOC_SETFLAGS: {refused, refused}, 1<<32 | unix.FS_IOC_SETFLAGS: {refused, refused},
	} {
		for i, sharedNetwork := range []bool{false, true} {
			if got := verdictOn(t, sharedNetwork, "ioctl", 0, 3, request); got != want[i] {
				t.Errorf("%#x, with the host's network %v: got %v, want %v", request, sharedNetwork, got, want[i])
			}
		}
	}
}

func TestOnlyGitsThreadsStatPastTheSupervisor(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("other machines lay out a process otherwise")
	}
	const marked, usual, unlimited, mainStack = 0x4f00 << 32, 0x7f00 << 32, 0x1500 << 32, 0x7ffd << 32
	for _, tt := range []struct {
		library, buffer, flags uint64
		want                   bpf.Instruction
	}{
		{marked, marked, unix.AT_SYMLINK_NOFOLLOW, allow},
		{marked, marked, 0, notify},
		{marked, mainStack, unix.AT_SYMLINK_NOFOLLOW, notify},
		{usual, marked, unix.AT_SYMLINK_NOFOLLOW, notify},
		{unlimited, unlimited, unix.AT_SYMLINK_NOFOLLOW, notify},
	} {
		got := verdictOn(t, false, "newfstatat", tt.library, 1<<32+unix.AT_FDCWD, 0, tt.buffer, tt.flags)
		if got != tt.want {
			t.Errorf("%#x: got %v", tt, got)
		}
	}
}
