package oci

import (
	"context"
	"os/exec"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/oci/builtin"
)

var cloneFlags = map[specs.LinuxNamespaceType]uintptr{
	specs.MountNamespace:   unix.CLONE_NEWNS,
	specs.PIDNamespace:     unix.CLONE_NEWPID,
	specs.IPCNamespace:     unix.CLONE_NEWIPC,
	specs.UTSNamespace:     unix.CLONE_NEWUTS,
	specs.CgroupNamespace:  unix.CLONE_NEWCGROUP,
	specs.NetworkNamespace: unix.CLONE_NEWNET,
	specs.UserNamespace:    unix.CLONE_NEWUSER,
}

var builtinBackend = backend{
	name: sandbox.Builtin, command: builtinCommand,
	remedy: "the built-in runtime needs Linux 5.12 and, for an ordinary user, user namespaces " +
		"(Ubuntu restricts them: see kernel.apparmor_restrict_unprivileged_userns)",
}

// builtinCommand runs this binary again in the spec's new namespaces.
func builtinCommand(_ context.Context, _ string, b *bundle) (sandbox.RuntimeCommand, error) {
	attr := cageinit.OwnSession()
	for _, ns := range b.spec.Linux.Namespaces {
		attr.Cloneflags |= cloneFlags[ns.Type]
	}
	attr.UidMappings, attr.GidMappings = idMappings(b.spec.Linux.UIDMappings), idMappings(b.spec.Linux.GIDMappings)
	cmd := exec.Command("/proc/self/exe", builtin.Command, b.dir)
	cmd.Env, cmd.SysProcAttr = []string{}, attr
	return withCgroup(cmd, b, func() int { return cmd.Process.Pid }), nil
}

func idMappings(mappings []specs.LinuxIDMapping) []syscall.SysProcIDMap {
	var out []syscall.SysProcIDMap
	for _, m := range mappings {
		out = append(out, syscall.SysProcIDMap{ContainerID: int(m.ContainerID), HostID: int(m.HostID), Size: int(m.Size)})
	}
	return out
}
