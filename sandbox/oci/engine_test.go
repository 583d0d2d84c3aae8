package oci

import (
	"fmt"
	"slices"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/mcpcage/mcpcage/sandbox"
)

func TestEngineInfoGivesTheLimitsThatHold(t *testing.T) {
	podman := func(rootless bool, version, manager, controllers string) string {
		return fmt.Sprintf(`{"host": {"cgroupVersion": %q, "cgroupManager": %q, "cgroupControllers": [%s], "cpus": 2,
			"security": {"rootless": %t}}, "version": {"Version": "5.8.2"}}`, version, manager, controllers, rootless)
	}
	const all, kernels = `"cpu", "memory", "pids"`, `"MemoryLimit": true, "PidsLimit": true, "CpuCfsQuota": true`
	const rootless = `"SecurityOptions": ["name=rootless"], `
	for _, c := range [][2]string{
		{podman(false, "v1", "cgroupfs", all), "Podman []"},
		{podman(true, "v1", "cgroupfs", ""), "rootless Podman [memory cpus pids]"},
		{podman(true, "v2", "cgroupfs", all), "rootless Podman [memory cpus pids]"},
		{podman(true, "v2", "systemd", `"memory", "pids"`), "rootless Podman [cpus]"},
		{`{"CgroupDriver": "systemd", ` + kernels + `}`, " []"},
		{`{"CgroupDriver": "none", ` + rootless + kernels + `}`, "rootless Docker [memory cpus pids]"},
	} {
		info, want := c[0], c[1]
		e, _, err := readEngineInfo([]byte(info))
		_, unenforced := e.limitFlags(sandbox.Limits{Memory: 1 << 30, CPUs: 1, Pids: 100})
		if got := fmt.Sprint(e.name(), " ", unenforced); got != want || err != nil {
			t.Errorf("%s: got %s, %v, want %s", info, got, err, want)
		}
	}
}

// Rootless Docker runs every cage as root.
func TestDockersOwnProfileAllowsTheSupervisorForRoot(t *testing.T) {
	b := &bundle{plan: &sandbox.Plan{}, spec: &specs.Spec{Linux: &specs.Linux{}}}
	if flags := (engine{isRootless: true}).cageFlags(b); !slices.Contains(flags, "SYS_PTRACE") {
		t.Errorf("got %q", flags)
	}
}
