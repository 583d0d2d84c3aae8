package oci

import (
	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// addSeccomp gives the spec Docker's default profile. runc and Docker load it themselves.
func addSeccomp(spec *specs.Spec) error {
	profile, err := seccomp.GetDefaultProfile(spec)
	if err != nil {
		return err
	}
	// The other architectures cost runc tens of milliseconds at every start.
	profile.Architectures = profile.Architectures[:min(1, len(profile.Architectures))]
	// The supervisor binds and connects the program's sockets for it. Its own filter takes this call from the program.
	profile.Syscalls = append(profile.Syscalls, specs.LinuxSyscall{
		Names: []string{"pidfd_getfd"}, Action: specs.ActAllow,
	})
	// A C library falls back to an older call only when told that the new one doesn't exist.
	profile.DefaultErrnoRet = new(uint(unix.ENOSYS))
	spec.Linux.Seccomp = profile
	return nil
}
