package oci

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/canary"
)

// layers are those of every cage with namespaces. The self-test's cage has no network.
var layers = []canary.Layer{
	canary.MountNamespace, canary.ProcessNamespace, canary.NetworkNamespace, canary.IPCNamespace,
	canary.HostNameNamespace, canary.CgroupNamespace,
	canary.ReadOnlyRoot, canary.ReadOnlyGrants, canary.MaskedProc, canary.ReadOnlyProc,
	canary.NoCapabilities, canary.NoNewPrivileges, canary.SeccompProfile, canary.Supervisor, canary.Landlock,
	canary.UntraceableInit, canary.Lifetime, canary.MemoryLimit, canary.PidsLimit,
}

// specClaims are those of a runtime that carries out the whole spec.
func specClaims() sandbox.Claims {
	own := []canary.Layer{canary.NoSetuidMounts, canary.EmptyBoundingSet}
	if os.Geteuid() != 0 {
		own = append(own, canary.UserNamespace)
	}
	return sandbox.Claims{Layers: slices.Concat(layers, own)}
}

// claims leaves out nosuid, for which Docker has no flag. No test has seen how files pass into a virtual machine.
func (e engine) claims() sandbox.Claims {
	c := sandbox.Claims{
		Layers:    slices.Clone(layers),
		TestFirst: runtime.GOOS != "linux" || strings.Contains(e.system, "Docker Desktop"),
		Version:   strings.Join([]string{e.name(), e.version, e.system, e.kernel}, " "),
	}
	// Elsewhere the engine's own seccomp profile holds. Docker's needs SYS_PTRACE in the set, and Podman's allows more.
	if runtime.GOOS == "linux" {
		c.Layers = append(c.Layers, canary.EmptyBoundingSet)
	} else if e.isPodman {
		c.Layers = slices.DeleteFunc(c.Layers, func(l canary.Layer) bool { return l == canary.SeccompProfile })
	}
	return c
}
