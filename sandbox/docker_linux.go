package sandbox

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/pid1"
)

// dockerCarrier restates the spec as flags of docker run. The docker command
// outlives a killed mcpcage just long enough to pass on the end of its input.
func dockerCarrier(ctx context.Context, docker string, b *bundle) (carrier, error) {
	engine, err := askDocker(ctx, docker)
	if err != nil {
		return carrier{}, err
	}
	image, err := rootImage(ctx, docker, b.links)
	if err != nil {
		return carrier{}, err
	}
	spec := b.spec
	if b.writeJSON("seccomp.json", spec.Linux.Seccomp); b.err != nil {
		return carrier{}, b.err
	}

	network, user := "host", fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid())
	if hasNamespace(spec, specs.NetworkNamespace) {
		network = "none"
	}
	if engine.rootless {
		user = "0:0" // which is the user already
	}
	args := []string{
		"run", "--rm", "--interactive", "--name", b.id(), "--label", "mcpcage",
		"--pull", "never", "--sig-proxy=false", "--init=false",
		"--log-driver", "none", // or every message would be kept on disk
		"--read-only", "--cap-drop", "ALL", "--ipc", "private", "--userns", "host",
		"--security-opt", "no-new-privileges", "--security-opt", "label=disable",
		"--security-opt", "seccomp=" + b.path("seccomp.json"),
		"--network", network, "--user", user, "--hostname", spec.Hostname, "--workdir", spec.Process.Cwd,
		"--tmpfs", "/sys:ro", "--tmpfs", "/sys/fs/cgroup:ro", // the spec has no /sys
	}
	for _, m := range withSubmounts(spec.Mounts) {
		switch {
		case m.Destination == "/proc" || m.Destination == "/dev" || m.Destination == "/dev/pts": // Docker makes these, and masks /proc, itself
		case m.Type == "tmpfs":
			args = append(args, "--tmpfs", m.Destination+":"+strings.Join(m.Options, ","))
		default:
			args = append(args, "--mount", engine.bindFlag(m))
		}
	}
	args = append(args, image, cageInit, pid1.Command, pid1.Multiplexed)
	return carrier{cmd: exec.Command(docker, args...), transport: pid1.Multiplexed}, nil
}

func dockerRemove(docker string, b *bundle) {
	_, _ = ask(context.Background(), nil, docker, "rm", "--force", b.id())
}

type dockerEngine struct {
	clientMajor int
	rootless    bool
}

func askDocker(ctx context.Context, docker string) (dockerEngine, error) {
	out, err := ask(ctx, nil, docker, "version", "--format", "{{json .}}")
	if err != nil {
		return dockerEngine{}, err
	}
	var version struct {
		Client struct{ Version string }
		Server struct{ Components []struct{ Name string } }
	}
	var engine dockerEngine
	err = json.Unmarshal(out, &version)
	if _, scanErr := fmt.Sscanf(version.Client.Version, "%d.", &engine.clientMajor); err != nil || scanErr != nil {
		return engine, errors.New("`docker version` gave an answer that mcpcage doesn't understand")
	}
	for _, component := range version.Server.Components {
		engine.rootless = engine.rootless || component.Name == "rootlesskit"
	}
	return engine, nil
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
			if _, err := os.Lstat(point); err == nil && !covered {
				all = append(all, below)
			}
		}
	}
	return all
}

// bindFlag binds one file system alone.
func (e dockerEngine) bindFlag(m specs.Mount) string {
	fields := []string{"type=bind", "source=" + m.Source, "target=" + m.Destination, "bind-recursive=disabled"}
	if e.clientMajor < 25 {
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

// rootImage returns an image that holds nothing but the root's links, and imports it the first time.
func rootImage(ctx context.Context, docker string, links map[string]string) (string, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "etc/", Mode: 0o755})
	for _, name := range slices.Sorted(maps.Keys(links)) {
		err = errors.Join(err, w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: links[name], Mode: 0o777}))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		return "", err
	}
	sum := sha256.Sum256(archive.Bytes())
	image := fmt.Sprintf("mcpcage-root:%x", sum[:8])
	if _, err = ask(ctx, nil, docker, "image", "inspect", image); err != nil {
		_, err = ask(ctx, &archive, docker, "import", "-", image)
	}
	return image, err
}
