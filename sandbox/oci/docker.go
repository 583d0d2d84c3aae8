package oci

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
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
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
	"github.com/mcpcage/mcpcage/sandbox/internal/rootfs"
)

var dockerBackend = backend{
	name: sandbox.Docker, program: "docker", command: dockerCommand, remove: dockerRemove,
	remedy: "Docker's daemon must be running on this machine, and this user allowed to reach it",
}

// dockerCommand restates the spec as flags of docker run. The docker command
// outlives a killed mcpcage just long enough to pass on the end of its input.
func dockerCommand(ctx context.Context, docker string, b *bundle) (sandbox.RuntimeCommand, error) {
	engine, err := askDocker(ctx, docker)
	if err != nil {
		return sandbox.RuntimeCommand{}, err
	}
	image, err := dockerImage(ctx, docker, b)
	if err != nil {
		return sandbox.RuntimeCommand{}, err
	}
	spec := b.spec
	network, user := "host", fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid())
	if hasNamespace(spec, specs.NetworkNamespace) {
		network = "none"
	}
	if slices.Contains(engine.SecurityOptions, "name=rootless") {
		user = "0:0" // which is the user already
	}
	args := []string{
		"run", "--rm", "--interactive", "--name", b.id(), "--label", "mcpcage",
		"--pull", "never", "--sig-proxy=false", "--init=false",
		"--log-driver", "none", // or every message would be kept on disk
		"--read-only", "--cap-drop", "ALL", "--ipc", "private", "--userns", "host",
		"--cgroupns", "private", "--security-opt", "no-new-privileges", "--security-opt", "label=disable",
		"--network", network, "--user", user, "--hostname", spec.Hostname, "--workdir", spec.Process.Cwd,
		"--tmpfs", "/sys:ro", "--tmpfs", "/sys/fs/cgroup:ro", // the spec has no /sys
	}
	if spec.Linux.Seccomp != nil { // or else Docker's own profile holds
		b.writeJSON("seccomp.json", spec.Linux.Seccomp)
		if b.err != nil {
			return sandbox.RuntimeCommand{}, b.err
		}
		args = append(args, "--security-opt", "seccomp="+b.path("seccomp.json"))
	} else if !strings.HasPrefix(user, "0:") {
		// That profile then allows the supervisor's pidfd_getfd. No user but root gets the capability itself.
		args = append(args, "--cap-add", "SYS_PTRACE")
	}
	if b.plan.Image != "" {
		args = append(args, "--add-host", spec.Hostname+":127.0.0.1")
	}
	// In the network of Docker's virtual machine, these names already lead to the user's.
	if b.plan.Image != "" && (!b.plan.AllowNet || runtime.GOOS == "linux") {
		args = append(args, "--add-host", lockfile.DockerHost+":127.0.0.1", "--add-host", lockfile.PodmanHost+":127.0.0.1")
	}
	args = append(args, engine.mountFlags(b)...)
	for name, value := range spec.Linux.Sysctl {
		args = append(args, "--sysctl", name+"="+value)
	}
	var listener *net.UnixListener
	if b.plan.Relayed() {
		listener = b.listen()
	}
	if listener != nil {
		socket := specs.Mount{Source: b.path("relay"), Destination: grant.CageSocket, Options: []string{"rro"}}
		args = append(args, "--mount", engine.bindFlag(socket))
	}
	limits, unenforced := engine.limitFlags(b.plan.Limits)
	args = slices.Concat(args, limits, []string{image}, b.plan.InitArgs(cageinit.Multiplexed))
	return sandbox.RuntimeCommand{
		Cmd: exec.Command(docker, args...), Transport: cageinit.Multiplexed, Listener: listener,
		Limit: func() sandbox.AppliedLimits { return sandbox.AppliedLimits{Unenforced: unenforced} },
	}, nil
}

func (e dockerEngine) mountFlags(b *bundle) (flags []string) {
	for _, m := range withSubmounts(b.spec.Mounts) {
		emptyFolder := grant.Mount{Path: m.Destination, Access: grant.Hidden, IsDir: true}
		switch {
		case m.Destination == "/proc" || m.Destination == "/dev" || m.Destination == "/dev/pts":
			// Docker makes these, and masks /proc, itself.
		case m.Destination == grant.CageInstall && b.packagesInImage() != "":
		case b.plan.Image != "" && slices.Contains(b.plan.Mounts, emptyFolder):
			flags = append(flags, "--tmpfs", m.Destination+":ro,mode=755") // one folder less for Docker to share
		case m.Type == "tmpfs":
			flags = append(flags, "--tmpfs", m.Destination+":"+strings.Join(m.Options, ","))
		default:
			flags = append(flags, "--mount", e.bindFlag(m))
		}
	}
	return flags
}

func dockerRemove(docker string, b *bundle) {
	_, _ = program.Ask(context.Background(), docker, "rm", "--force", b.id())
}

// A dockerEngine is what `docker info` says.
type dockerEngine struct {
	ServerErrors                      []string
	MemoryLimit, SwapLimit, PidsLimit bool
	CPUCfsQuota                       bool
	NCPU                              float64
	SecurityOptions                   []string
	ClientInfo                        struct{ Version string } // empty before version 23
}

func askDocker(ctx context.Context, docker string) (e dockerEngine, err error) {
	out, err := program.Ask(ctx, docker, "info", "--format", "{{json .}}")
	switch {
	case err != nil:
	case json.Unmarshal(out, &e) != nil:
		err = errors.New("`docker info` gave an answer that mcpcage doesn't understand")
	case len(e.ServerErrors) > 0:
		err = errors.New(e.ServerErrors[0])
	}
	return e, err
}

// limitFlags leaves out what the engine lacks, which it would drop with no more than a warning.
func (e dockerEngine) limitFlags(l sandbox.Limits) (flags, unenforced []string) {
	add := func(name string, supported bool, flag string, value any) {
		if supported {
			flags = append(flags, flag, fmt.Sprint(value))
		} else if name != "" {
			unenforced = append(unenforced, name)
		}
	}
	add("memory", e.MemoryLimit, "--memory", l.Memory)
	add("", e.MemoryLimit && e.SwapLimit, "--memory-swap", l.Memory)
	if l.CPUs > 0 {
		add("cpus", e.CPUCfsQuota, "--cpus", fmt.Sprintf("%.3f", min(l.CPUs, e.NCPU)))
	}
	add("pids", e.PidsLimit, "--pids-limit", l.Pids)
	return flags, unenforced
}

// withSubmounts adds a bind for each file system mounted below a bound folder,
// with that folder's options. Left to itself, an older Docker shows them writable.
func withSubmounts(mounts []specs.Mount) []specs.Mount {
	info, _ := os.ReadFile("/proc/self/mountinfo")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	all := slices.Clone(mounts)
	for line := range strings.Lines(string(info)) {
		// The daemon can't enter a user's FUSE mount, and touching an automount point would mount it.
		fields := strings.Fields(line)
		if len(fields) < 5 || strings.Contains(line, " - fuse") || strings.Contains(line, " - autofs") {
			continue
		}
		point := unescape.Replace(fields[4])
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

// bindFlag binds one file system alone.
func (e dockerEngine) bindFlag(m specs.Mount) string {
	fields := []string{"type=bind", "source=" + m.Source, "target=" + m.Destination, "bind-recursive=disabled"}
	var major int
	_, _ = fmt.Sscanf(e.ClientInfo.Version, "%d.", &major)
	if major < 25 {
		fields[3] = "bind-nonrecursive=true"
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
	dir, err := os.Open(b.dir)
	if err != nil || runtime.GOOS != "linux" {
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

// dockerImage returns the image to run, and imports it the first time.
func dockerImage(ctx context.Context, docker string, b *bundle) (string, error) {
	if b.plan.Image == "" {
		return rootImage(ctx, docker, b.plan.Links)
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
	image := cache.DockerRepository + ":" + tag
	if hasImage(ctx, docker, image) {
		return image, nil
	}
	release, err := cache.Exclude(ctx, filepath.Join(b.plan.CacheDir, cache.DockerTags, tag))
	if err != nil {
		return "", err
	}
	defer release()
	if hasImage(ctx, docker, image) {
		return image, nil
	}

	r, w := io.Pipe()
	defer func() { _ = r.Close() }()
	go func() { w.CloseWithError(rootfs.Export(ctx, w, b.plan.Image, packages, grant.CageInstall)) }()
	// An archive that is cut short can still import, so it gets its name only afterwards.
	id, err := program.Run(ctx, r, docker, "import", "-")
	if err == nil {
		_, err = program.Ask(ctx, docker, "tag", strings.TrimSpace(string(id)), image)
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

func hasImage(ctx context.Context, docker, image string) bool {
	_, err := program.Ask(ctx, docker, "image", "inspect", image)
	return err == nil
}

// rootImage returns an image that holds nothing but the root's links.
func rootImage(ctx context.Context, docker string, links map[string]string) (string, error) {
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
	image := fmt.Sprintf("mcpcage-root:%x", sum[:8])
	if !hasImage(ctx, docker, image) {
		_, err = program.Run(ctx, &archive, docker, "import", "-", image)
	}
	return image, err
}
