package supervisor

import (
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
)

// The filter leaves out a call whose name it doesn't know, and would so allow it.
func TestIsolatingCallsHaveNumbersOnEachArchitecture(t *testing.T) {
	for _, native := range []*arch.Info{arch.X86_64, arch.AARCH64} {
		check := func(name string, _ ...bpf.Instruction) {
			if _, exists := native.SyscallNames[name]; !exists {
				t.Errorf("%s has no call %s", native.Name, name)
			}
		}
		addIsolation(check, false)
		for name := range isolatingCalls(false) {
			check(name)
		}
	}
}
