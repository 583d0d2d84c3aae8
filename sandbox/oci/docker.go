package oci

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
	"github.com/mcpcage/mcpcage/sandbox/internal/rootfs"
	"github.com/mcpcage/mcpcage/sandbox/oci/builtin"
)

// dockerBackend runs Docker, or Podman where that is installed in its place.
var dockerBackend = backend{
	name: sandbox.Docker, program: "docker", otherProgram: "podman", command: dockerCommand, remove: dockerRemove,
	remedy: "Docker's daemon must be running on this machine, and this user allowed to reach it; " +
		"with Podman in its place, `podman info` must work",
}

// dockerCommand restates the spec as flags of docker run. The docker command
// outlives a killed mcpcage just long enough to pass on the end of its input.
func dockerCommand(ctx context.Context, path string, b *bundle) (sandbox.RuntimeCommand, error) {
	e, err := askEngine(ctx, program.EngineAt(path))
	if err != nil {
		return sandbox.RuntimeCommand{}, explainDaemon(err)
	}
	// An image expects no more, since `docker run --network host` is the same.
	hasOwnNetwork := e.isRootless && !e.isPodman && b.plan.AllowNet
	if hasOwnNetwork && b.plan.Image == "" {
		return sandbox.RuntimeCommand{}, problem.New("rootless Docker has a network of its own, " +
			"so it can't give a server this machine's").Hint("list the server's hosts with --egress, in place of allow_net")
	}
	image, err := e.image(ctx, b)
	if err != nil {
		return sandbox.RuntimeCommand{}, err
	}
	command := sandbox.RuntimeCommand{Transport: cageinit.Multiplexed, Engine: e.name(), Claims: e.claims()}
	if b.plan.Relayed() {
		command.Listener = b.listen()
	}
	if command.Listener != nil {
		socket := specs.Mount{Source: b.path("relay"), Destination: grant.CageSocket, Options: []string{"rro"}}
		b.spec.Mounts = append(b.spec.Mounts, socket)
	}
	workDir := b.spec.Process.Cwd
	if e.isPodman {
		workDir = b.addPodmanFiles()
	} else if hasOwnNetwork {
		command.Engine += ", whose localhost is not this machine"
	}
	mounts := withSubmounts(b.spec.Mounts, e.isRootless)
	if e.isPodman || e.isRootless {
		for _, m := range mounts {
			command.OnlyMounts = append(command.OnlyMounts, m.Destination)
		}
	}

	limits, unenforced := e.limitFlags(b.plan.Limits)
	command.Limit = func() sandbox.AppliedLimits {
		if e.isPodman && !e.isRemote {
			return podmanLimits(b)
		}
		return sandbox.AppliedLimits{Unenforced: unenforced}
	}
	args := slices.Concat(e.cageFlags(b), e.mountFlags(b, mounts), limits,
		[]string{"--workdir", workDir, image}, b.plan.InitArgs(cageinit.Multiplexed))
	if e.isPodman {
		command.Cmd = e.podmanCommand(b, args)
	} else {
		command.Cmd = exec.Command(e.Path, slices.Concat(e.Flags, []string{"run"}, args)...)
	}
	return command, b.err
}

// cageFlags has all of the spec but its mounts and its process.
func (e engine) cageFlags(b *bundle) []string {
	spec := b.spec
	network, user := "host", fmt.Sprintf("%d:%d", grant.UID(), grant.GID())
	if builtin.HasNamespace(spec, specs.NetworkNamespace) {
		network = "none"
	}
	if e.isRootless {
		user = "0:0" // which is the user already
	}
	args := []string{
		"--rm", "--interactive", "--name", b.id(), "--label", "mcpcage",
		"--pull", "never", "--sig-proxy=false", "--init=false",
		"--log-driver", "none", // or every message would be kept on disk
		"--read-only", "--cap-drop", "ALL", "--ipc", "private", "--userns", "host",
		"--cgroupns", "private", "--security-opt", "no-new-privileges",
		"--security-opt", "label=disable", // or SELinux would need the user's files relabelled
		"--network", network, "--user", user, "--hostname", spec.Hostname,
	}
	if spec.Linux.Seccomp != nil { // or else the engine's own profile holds
		b.writeJSON("seccomp.json", spec.Linux.Seccomp)
		args = append(args, "--security-opt", "seccomp="+b.path("seccomp.json"))
	} else if !e.isPodman {
		// Docker's profile then allows the supervisor's pidfd_getfd, as Podman's does anyway. No user but root gets the
		// capability itself, and init gives it up.
		args = append(args, "--cap-add", "SYS_PTRACE")
	}
	if b.plan.Image != "" && !e.isPodman {
		args = append(args, "--add-host", spec.Hostname+":127.0.0.1")
		// In the network of Docker's virtual machine, these names already lead to the user's.
		if !b.plan.AllowNet || runtime.GOOS == "linux" {
			args = append(args, "--add-host", lockfile.DockerHost+":127.0.0.1", "--add-host", lockfile.PodmanHost+":127.0.0.1")
		}
	}
	for name, value := range spec.Linux.Sysctl {
		args = append(args, "--sysctl", name+"="+value)
	}
	return args
}

func (e engine) mountFlags(b *bundle, mounts []specs.Mount) (flags []string) {
	tmpfs := func(dir string, options ...string) {
		if e.isPodman { // which would fill it with what the image has there
			options = append(slices.Clone(options), "notmpcopyup")
		}
		flags = append(flags, "--tmpfs", dir+":"+strings.Join(options, ","))
	}
	tmpfs("/sys", "ro") // the spec has no /sys
	tmpfs("/sys/fs/cgroup", "ro")
	for _, m := range mounts {
		emptyFolder := grant.Mount{Path: m.Destination, Access: grant.Hidden, IsDir: true}
		switch {
		case m.Destination == "/proc" || m.Destination == "/dev" || m.Destination == "/dev/pts":
			// The engine makes these, and masks /proc, itself.
		case m.Destination == grant.CageInstall && b.packagesInImage() != "":
		case b.plan.Image != "" && !e.isPodman && slices.Contains(b.plan.Mounts, emptyFolder):
			tmpfs(m.Destination, "ro", "mode=755") // one folder less for Docker to share
		case m.Type == "tmpfs":
			tmpfs(m.Destination, m.Options...)
		default:
			flags = append(flags, "--mount", e.bindFlag(m))
		}
	}
	return flags
}

func dockerRemove(path string, b *bundle) {
	_, _ = program.EngineAt(path).Ask(context.Background(), "rm", "--force", b.id())
}

// withSubmounts adds a bind for each file system mounted below a bound folder,
// with that folder's options. Left to itself, an older Docker shows them writable.
func withSubmounts(mounts []specs.Mount, isRootless bool) []specs.Mount {
	info, _ := os.ReadFile("/proc/self/mountinfo")
	all := slices.Clone(mounts)
	for line := range strings.Lines(string(info)) {
		// Root's daemon can't enter a user's FUSE mount, and touching an automount point would mount it.
		point := localfs.MountPoint(line)
		if point == "" || strings.Contains(line, " - fuse") && !isRootless || strings.Contains(line, " - autofs") {
			continue
		}
		for _, m := range mounts {
			if m.Type != "bind" || !grant.Within(point, m.Source) {
				continue
			}
			below := m
			below.Source, below.Destination = point, m.Destination+strings.TrimPrefix(point, m.Source)
			covered := slices.ContainsFunc(all, func(other specs.Mount) bool {
				return other.Destination == below.Destination
			}) || slices.ContainsFunc(mounts, func(other specs.Mount) bool {
				return len(other.Destination) > len(m.Destination) && grant.Within(below.Destination, other.Destination)
			})
			if store.Exists(point) && !covered {
				all = append(all, below)
			}
		}
	}
	return all
}

// bindFlag binds one file system alone. In a user namespace the kernel refuses that if it would uncover what lies under
// a mount, so a rootless engine binds them all, and the binds of [withSubmounts] cover those below.
func (e engine) bindFlag(m specs.Mount) string {
	fields := []string{"type=bind", "source=" + m.Source, "target=" + m.Destination}
	switch {
	case e.isRootless:
	case e.clientMajor < 25:
		fields = append(fields, "bind-nonrecursive=true")
	default:
		fields = append(fields, "bind-recursive=disabled")
	}
	if e.isPodman {
		fields = append(fields, "nosuid", "nodev")
	}
	if slices.Contains(m.Options, "rro") {
		fields = append(fields, "readonly")
	}
	// The flag is read as CSV, so a comma in a path can't add a field.
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields})
	return strings.TrimSuffix(line.String(), "\n")
}

// listen makes the socket through which a container that inherits no descriptor passes its connections.
// It returns nil if it can't.
func (b *bundle) listen() *net.UnixListener {
	if runtime.GOOS != "linux" {
		return nil
	}
	dir, err := os.Open(b.dir)
	if err != nil {
		return nil
	}
	defer dir.Close()
	// A socket's address is too short for many a state folder's path.
	address := &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/relay", dir.Fd())}
	listener, err := net.ListenUnix("unixpacket", address)
	if err != nil {
		return nil
	}
	listener.SetUnlinkOnClose(false)
	b.releases = append(b.releases, func() { _ = listener.Close() })
	return listener
}

// image returns the image to run, and imports it the first time.
func (e engine) image(ctx context.Context, b *bundle) (string, error) {
	if b.plan.Image == "" {
		return e.rootImage(ctx, b.plan.Links)
	}
	packages, contents := b.packagesInImage(), sha256.New()
	for _, dir := range []string{b.plan.Image, packages} {
		if dir == "" {
			continue
		}
		record, err := cache.Of(dir).Record()
		if err != nil {
			return "", err
		}
		_, _ = io.WriteString(contents, record.Digest)
	}
	tag := fmt.Sprintf("%x", contents.Sum(nil)[:16])
	image := e.ownImage(cache.DockerRepository + ":" + tag)
	if e.hasImage(ctx, image) {
		return image, nil
	}
	release, err := cache.Exclude(ctx, filepath.Join(b.plan.CacheDir, cache.DockerTags, tag))
	if err != nil {
		return "", err
	}
	defer release()
	if e.hasImage(ctx, image) {
		return image, nil
	}

	r, w := io.Pipe()
	defer func() { _ = r.Close() }()
	go func() { w.CloseWithError(rootfs.Export(ctx, w, b.plan.Image, packages, grant.CageInstall)) }()
	// An archive that is cut short can still import, so it gets its name only afterwards.
	id, err := e.Run(ctx, r, "import", "-")
	if err == nil {
		_, err = e.Ask(ctx, "tag", strings.TrimSpace(string(id)), image)
	}
	return image, err
}

// packagesInImage returns the folder of packages that Docker gets inside the image, and not as a bind.
func (b *bundle) packagesInImage() string {
	if b.plan.Image == "" {
		return ""
	}
	return b.plan.Packages
}

// ownImage returns the full name of an image that mcpcage imports. Podman looks for a short name in other places too.
func (e engine) ownImage(name string) string {
	if e.isPodman {
		return "localhost/" + name
	}
	return name
}

func (e engine) hasImage(ctx context.Context, image string) bool {
	_, err := e.Ask(ctx, "image", "inspect", image)
	return err == nil
}

// rootImage returns an image that holds nothing but the root's links.
func (e engine) rootImage(ctx context.Context, links map[string]string) (string, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "etc/", Mode: 0o755})
	for _, name := range slices.Sorted(maps.Keys(links)) {
		link := &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: links[name], Mode: 0o777}
		err = errors.Join(err, w.WriteHeader(link))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		return "", err
	}
	sum := sha256.Sum256(archive.Bytes())
	image := e.ownImage(fmt.Sprintf("mcpcage-root:%x", sum[:8]))
	if !e.hasImage(ctx, image) {
		_, err = e.Run(ctx, &archive, "import", "-", image)
	}
	return image, err
}
