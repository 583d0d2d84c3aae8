package oci

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/internal/cgroup"
	"github.com/mcpcage/mcpcage/sandbox/oci/builtin"
)

// withCgroup returns a command whose init is put in a cgroup before it starts anything.
// The limits are not in the spec, because runc then fails as a whole if one can't be set.
func withCgroup(cmd *exec.Cmd, b *bundle, initPid func() int) sandbox.RuntimeCommand {
	limit := func() sandbox.AppliedLimits {
		limits := b.plan.Limits
		group := cgroup.Apply("limits-"+filepath.Base(b.dir), initPid(), limits)
		b.releases = append(b.releases, group.Remove)
		applied := sandbox.AppliedLimits{Unenforced: group.Unenforced}
		i := slices.Index(applied.Unenforced, string(sandbox.PidsLimit))
		if i >= 0 && builtin.HasNamespace(b.spec, specs.UserNamespace) && countsByNamespace() {
			applied.MaxProcesses = uint64(limits.Pids)
			applied.Unenforced = slices.Delete(applied.Unenforced, i, i+1)
		}
		return applied
	}
	return sandbox.RuntimeCommand{Cmd: cmd, Transport: cageinit.Descriptors, Limit: limit, Claims: specClaims()}
}

// countsByNamespace reports whether RLIMIT_NPROC counts a cage's processes, and not all of the user's.
func countsByNamespace() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name)
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return major > 5 || major == 5 && minor >= 14
}
