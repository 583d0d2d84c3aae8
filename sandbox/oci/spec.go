package oci

import (
	"os"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// Init has no capability, and listens on ports 53, 80 and 443.
const lowPortsSetting = "net.ipv4.ip_unprivileged_port_start"

// newSpec describes a cage. Every mount must have its source by now.
func newSpec(rootfs string, plan *sandbox.Plan, mounts []grant.Mount) (*specs.Spec, error) {
	spec := &specs.Spec{
		Version:  "1.0.2",
		Root:     &specs.Root{Path: rootfs, Readonly: true},
		Hostname: grant.CageName,
		Process: &specs.Process{
			Args:            plan.InitArgs(cageinit.Descriptors),
			Cwd:             plan.InitDir,
			Capabilities:    &specs.LinuxCapabilities{},
			NoNewPrivileges: true,
		},
		Mounts: []specs.Mount{
			newMount("proc", "/proc", "nosuid", "nodev", "noexec"),
			newMount("tmpfs", "/dev", "nosuid", "noexec", "mode=755", "size=64k"),
			newMount("devpts", "/dev/pts", "nosuid", "noexec", "newinstance", "ptmxmode=0666"),
			scratchMount("/dev/shm"),
		},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.MountNamespace}, {Type: specs.PIDNamespace}, {Type: specs.IPCNamespace},
				{Type: specs.UTSNamespace}, {Type: specs.CgroupNamespace},
			},
			MaskedPaths: []string{
				"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats",
				"/proc/sched_debug", "/proc/scsi", "/proc/timer_list", "/proc/timer_stats",
			},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		},
	}
	if !plan.AllowNet {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.NetworkNamespace})
	}
	if plan.Relayed() {
		spec.Linux.Sysctl = map[string]string{lowPortsSetting: "0"}
	}
	if os.Geteuid() != 0 {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.UserNamespace})
		spec.Linux.UIDMappings = []specs.LinuxIDMapping{{HostID: uint32(os.Geteuid()), Size: 1}}
		spec.Linux.GIDMappings = []specs.LinuxIDMapping{{HostID: uint32(os.Getegid()), Size: 1}}
	}

	var own []specs.Mount
	for _, dir := range grant.ScratchFolders {
		if !slices.ContainsFunc(mounts, func(m grant.Mount) bool { return m.Path == dir }) {
			own = append(own, scratchMount(dir))
		}
	}
	for _, m := range mounts {
		// Plain "ro" would leave the mounts below a folder writable.
		options := []string{"rbind", "rprivate", "rnosuid", "rnodev"}
		if m.Access != grant.Writable {
			options = append(options, "rro")
		}
		own = append(own, specs.Mount{Destination: m.Path, Type: "bind", Source: m.Source, Options: options})
	}
	slices.SortFunc(own, func(a, b specs.Mount) int { return strings.Compare(a.Destination, b.Destination) })
	spec.Mounts = append(spec.Mounts, own...)

	return spec, addSeccomp(spec)
}

func scratchMount(dir string) specs.Mount {
	return newMount("tmpfs", dir, "nosuid", "nodev", "exec", "mode=1777")
}

// newMount mounts a new file system of a kind that has no source.
func newMount(kind, dir string, options ...string) specs.Mount {
	return specs.Mount{Destination: dir, Type: kind, Source: kind, Options: options}
}
