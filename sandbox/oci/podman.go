package oci

import (
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cgroup"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/rootfs"
)

// podmanFlags turn off what Podman does and Docker doesn't, by default or because containers.conf says so.
var podmanFlags = []string{
	"--read-only-tmpfs=false", // or /run and /var/tmp would be writable
	"--passwd=false", "--http-proxy=false", "--privileged=false", "--systemd=false", "--sdnotify=ignore",
	"--pid=private", "--uts=private", "--stop-timeout=0",
}

// podmanSettings empties the lists of containers.conf that no flag can. Podman reads it from version 4.5 on.
const podmanSettings = "[containers]\nvolumes = []\nmounts = []\ndevices = []\n"

// addPodmanFiles adds the mounts that make Podman's container look like any other cage, and returns the working folder
// to give it.
func (b *bundle) addPodmanFiles() (workDir string) {
	bind := func(path, source string) {
		if !slices.ContainsFunc(b.spec.Mounts, func(m specs.Mount) bool { return m.Destination == path }) {
			b.spec.Mounts = append(b.spec.Mounts, specs.Mount{
				Destination: path, Type: "bind", Source: source, Options: []string{"rro"},
			})
		}
	}
	bind("/.dockerenv", b.path("rootfs", ".dockerenv"))
	// Podman's own files would have the machine's host names. In a virtual machine's network they are needed.
	if b.plan.Image != "" && (!b.plan.AllowNet || runtime.GOOS == "linux") {
		files := b.settingFiles()
		for _, name := range slices.Sorted(maps.Keys(files)) {
			b.file(b.path("podman", name), files[name])
			bind("/etc/"+name, b.path("podman", name))
		}
	}

	// Podman refuses a working folder that is neither in the image nor in a mount. Init itself needs none.
	dir := b.plan.InitDir
	holdsIt := func(m specs.Mount) bool { return grant.Within(dir, m.Destination) }
	liesInIt := func(m specs.Mount) bool { return grant.Within(m.Destination, dir) }
	switch {
	case slices.ContainsFunc(b.spec.Mounts, holdsIt) && !grant.Within(dir, grant.CageInstall):
		return dir
	case slices.ContainsFunc(b.spec.Mounts, holdsIt), slices.ContainsFunc(b.spec.Mounts, liesInIt):
	case b.plan.Image == "" || !rootfs.HasFolder(b.plan.Image, dir):
		b.keep(os.MkdirAll(b.path("podman", "empty"), 0o755))
		bind(dir, b.path("podman", "empty"))
	}
	return "/"
}

// podmanCommand returns `podman run` with the arguments that Docker would get, and its own.
func (e engine) podmanCommand(b *bundle, args []string) *exec.Cmd {
	// Podman looks for the detach keys in a pipe too. An older remote client can't have none, so it gets many.
	own := []string{"--detach-keys=" + strings.Repeat("ctrl-^,ctrl-_,", 8) + "ctrl-^"}
	if !e.isRemote {
		// On Fedora and RHEL, mounts.conf gives every container the machine's subscription secrets.
		own = []string{"--detach-keys=", "--env-host=false", "--default-mounts-file", os.DevNull, "--pidfile", b.path("pid")}
	}
	cmd := exec.Command(e.Path, slices.Concat(e.Flags, []string{"run"}, podmanFlags, own, args)...)
	b.file(b.path("containers.conf"), podmanSettings)
	// The last value counts, so the user's own override stays.
	cmd.Env = slices.Concat([]string{"CONTAINERS_CONF_OVERRIDE=" + b.path("containers.conf")}, os.Environ())
	return cmd
}

// podmanLimits asks the kernel which limits hold, since containers.conf can turn cgroups off and `info` won't say so.
func podmanLimits(b *bundle) sandbox.AppliedLimits {
	text, _ := os.ReadFile(b.path("pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return sandbox.AppliedLimits{Unenforced: cgroup.Lacking(pid, b.plan.Limits)}
}
