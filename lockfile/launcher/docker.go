package launcher

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A DockerRun is what a `docker run` line asks for. A zero field means that the line doesn't say.
type DockerRun struct {
	Image      string
	Args       []string
	Entrypoint []string
	WorkDir    string
	Env        []string // each NAME or NAME=value
	Mounts     []Mount
	AllowNet   *bool
	Ports      []string // each PORT or MACHINE:CAGE

	Memory string
	CPUs   float64
	Pids   int64

	Overridden []string // the line's flags for what the cage decides, such as the user
}

// A Mount shows a folder of this machine at a path in the image.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

const (
	// Flags of docker run for what a cage does anyway, or has no use for: without a value, and with one.
	dockerSwitches = `-i --interactive -t --tty -q --quiet --rm --init --read-only --sig-proxy --no-healthcheck
		--replace --rmi --read-only-tmpfs --http-proxy`
	dockerIgnored = `--name --pull --platform -l --label --cap-drop --log-driver --log-opt -a --attach
		--stop-signal --stop-timeout --memory-swap --shm-size`
	// The values of --add-host that every cage has.
	dockerHostEntries = "host.docker.internal:host-gateway host.containers.internal:host-gateway"
	// The short flags that take a value.
	dockerShortValues = "evmwulahp"
)

var (
	dockerHints = map[string]string{
		"-d":         "a server speaks on standard input and output; use the stdio line from the server's README",
		"--env-file": "name each variable with -e NAME, and set it where mcpcage runs",
		"--secret":   "name the variable with -e NAME, and set it where mcpcage runs",
		"--add-host": "host.docker.internal is this machine; allow a port there with --egress localhost:PORT",
	}
	dockerAliases = map[string]string{
		"--env": "-e", "--volume": "-v", "--memory": "-m", "--workdir": "-w", "--user": "-u", "--hostname": "-h",
		"--net": "--network", "--detach": "-d", "--publish": "-p",
	}
)

// IsDocker reports whether a command's program is docker or podman.
func IsDocker(command []string) bool {
	words := Plain(command)
	return len(words) > 0 && (words[0] == "docker" || words[0] == "podman")
}

// ParseDocker reads a `docker run` or `podman run` line. For any other line, and with an error, isRun is false.
func ParseDocker(command []string) (run DockerRun, isRun bool, err error) {
	words := Plain(command)
	if len(words) > 2 && words[1] == "container" {
		words = slices.Delete(words, 1, 2)
	}
	if len(words) < 2 || !IsDocker(command) || words[1] != "run" {
		return run, false, nil
	}
	rest, err := run.readFlags(words[2:])
	if err != nil {
		return DockerRun{}, false, err
	}
	if len(rest) == 0 {
		return DockerRun{}, false, problem.New("the docker command names no image").
			Hint("write it as `docker run -i --rm IMAGE ARGUMENTS...`")
	}
	run.Image = rest[0]
	run.Args = append(run.Args, rest[1:]...)
	return run, true, nil
}

// readFlags returns what follows the flags.
func (r *DockerRun) readFlags(args []string) ([]string, error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "-" {
		word := args[0]
		args = args[1:]
		flag, value, joined := strings.Cut(word, "=")
		if flag == "--" {
			break
		}
		// Short flags run together, as in -it and -eNAME.
		if word[1] != '-' && len(flag) > 2 {
			flag, value, joined = word[:2], word[2:], true
			if !strings.Contains(dockerShortValues, flag[1:]) {
				args = slices.Concat([]string{"-" + value}, args)
			}
		}
		if isOneOf(dockerSwitches, flag) {
			continue
		}
		if !joined && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		if err := r.readFlag(cmp.Or(dockerAliases[flag], flag), value); err != nil {
			return nil, err
		}
	}
	return args, nil
}

func (r *DockerRun) readFlag(flag, value string) (err error) {
	switch flag {
	case "-e":
		r.Env = append(r.Env, value)
	case "-v":
		return r.addMount(parseVolume(value))
	case "--mount":
		return r.addMount(parseMount(value))
	case "--network":
		if !isOneOf("host none bridge default private pasta slirp4netns", value) {
			return problem.New("a cage can't join Docker's network %q", value).
				Hint("publish the ports that the server needs on this machine, and use --network host")
		}
		r.AllowNet = cmp.Or(r.AllowNet, new(value != "none"))
	case "-p":
		return r.addPort(value)
	case "--entrypoint":
		r.Entrypoint = []string{value}
	case "-w":
		r.WorkDir = value
	case "-m":
		r.Memory = value
	case "--cpus":
		r.CPUs, err = strconv.ParseFloat(value, 64)
	case "--pids-limit":
		r.Pids, err = strconv.ParseInt(value, 10, 64)
	case "-u", "-h", "--security-opt", "--tmpfs", "--userns":
		r.Overridden = append(r.Overridden, flag)
	default:
		namesThisMachine := flag == "--add-host" && isOneOf(dockerHostEntries, strings.Replace(value, "=", ":", 1))
		if !isOneOf(dockerIgnored, flag) && !namesThisMachine {
			return problem.New("a cage has nothing like docker's %s", flag).
				Hint("%s", cmp.Or(dockerHints[flag], "leave it out, if the server can do without"))
		}
	}
	if err != nil {
		return problem.New("docker's %s can't be %q", flag, value).Hint("give a number")
	}
	return nil
}

// addPort reads -p [[ADDRESS:]MACHINE:]CAGE[/tcp]. The address is dropped, since a cage is reached only on loopback.
func (r *DockerRun) addPort(value string) error {
	parts := strings.Split(strings.TrimSuffix(value, "/tcp"), ":")
	cage := parts[len(parts)-1]
	machine := cmp.Or(parts[max(0, len(parts)-2)], cage)
	if strings.Trim(machine+cage, "0123456789") != "" || cage == "" {
		return problem.New("a cage has nothing like docker's -p %q", value).
			Hint("give each TCP port its own -p, as in -p 8080:80")
	}
	if machine != cage {
		cage = machine + ":" + cage
	}
	r.Ports = append(r.Ports, cage)
	return nil
}

// parseVolume reads -v SOURCE:TARGET[:OPTIONS].
func parseVolume(value string) Mount {
	parts := strings.Split(value, ":")
	if cagepath.IsOnDrive(value) && len(parts) > 2 && strings.HasPrefix(parts[2], "/") {
		parts = slices.Concat([]string{value[:2] + parts[1]}, parts[2:])
	}
	if len(parts) < 2 || len(parts) > 3 {
		return Mount{Target: value}
	}
	// With Podman's O, writes go to an overlay and never reach the folder.
	keepsFolder := func(option string) bool { return option == "ro" || option == "O" }
	readOnly := len(parts) == 3 && slices.ContainsFunc(strings.Split(parts[2], ","), keepsFolder)
	return Mount{Source: parts[0], Target: parts[1], ReadOnly: readOnly}
}

// parseMount reads --mount KEY=VALUE,...
func parseMount(list string) Mount {
	fields := map[string]string{}
	for field := range strings.SplitSeq(list, ",") {
		key, value, hasValue := strings.Cut(field, "=")
		if !hasValue {
			value = "true"
		}
		fields[key] = value
	}
	source := cmp.Or(fields["source"], fields["src"])
	if fields["type"] == "bind" && !strings.ContainsAny(source, `/\$`) {
		source = "./" + source
	}
	return Mount{
		Source:   source,
		Target:   cmp.Or(fields["target"], fields["destination"], fields["dst"]),
		ReadOnly: !isOneOf("false 0", cmp.Or(fields["readonly"], fields["ro"], "false")),
	}
}

func (r *DockerRun) addMount(m Mount) error {
	if !strings.ContainsAny(m.Source, `/\$`) && !strings.HasPrefix(m.Source, ".") && m.Source != "~" {
		return problem.New("the mount at %q is one of Docker's volumes, which a cage doesn't have", m.Target).
			Hint("use a folder, as in -v ./data:/data, and point the server at it; " +
				"what it keeps in its home needs no volume")
	}
	if !strings.HasPrefix(m.Target, "/") {
		return problem.New("the mount of %q has no absolute path in the image", m.Source).
			Hint("write it as -v PATH:/THERE")
	}
	r.Mounts = append(r.Mounts, m)
	return nil
}

// Repository returns an image's name without its tag and digest.
func Repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if i := strings.LastIndexByte(image, ':'); i > strings.LastIndexByte(image, '/') {
		return image[:i]
	}
	return image
}

// ImageHost returns the registry that an image is pulled from.
func ImageHost(image string) string {
	first, _, hasSlash := strings.Cut(image, "/")
	if hasSlash && (strings.ContainsAny(first, ".:") || first == "localhost" || first != strings.ToLower(first)) {
		return first
	}
	return "docker.io"
}
