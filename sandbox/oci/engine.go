package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// An engine is Docker or Podman, as it describes itself.
type engine struct {
	program.Engine
	version        string
	system, kernel string // that it runs on
	clientMajor    int    // of the docker command; 0 before version 23

	isPodman   bool
	isRootless bool
	isRemote   bool // Podman's command only talks to a service, as it does with podman machine

	limitsMemory, limitsSwap, limitsCPUs, limitsPids bool
	processors                                       float64
}

// name tells the engine from an ordinary Docker, for which it is empty.
func (e engine) name() string {
	switch {
	case e.isPodman && e.isRootless:
		return "rootless Podman"
	case e.isPodman:
		return "Podman"
	case e.isRootless:
		return "rootless Docker"
	}
	return ""
}

// dockerInfo is what `docker info` says.
type dockerInfo struct {
	ServerErrors                      []string
	ServerVersion, ProductLicense     string
	OperatingSystem, KernelVersion    string
	CgroupDriver                      string
	MemoryLimit, SwapLimit, PidsLimit bool
	CPUCfsQuota                       bool
	NCPU                              float64
	SecurityOptions                   []string
	ClientInfo                        struct{ Version string }
}

// podmanInfo is what `podman info` says, also where a script named docker runs it.
type podmanInfo struct {
	Host *struct {
		CgroupControllers            []string
		CgroupManager, CgroupVersion string
		Kernel                       string
		CPUs                         float64
		Security                     struct{ Rootless bool }
		ServiceIsRemote              bool
	}
	Version struct{ Version string }
}

var errEngineInfo = errors.New("the engine's `info` gave an answer that mcpcage doesn't understand")

func askEngine(ctx context.Context, command program.Engine) (engine, error) {
	out, err := command.Ask(ctx, "info", "--format", "{{json .}}")
	if err != nil {
		return engine{}, err
	}
	e, mayBePodman, err := readEngineInfo(out)
	e.Engine = command
	if err != nil || !mayBePodman {
		return e, err
	}
	out, err = command.Ask(ctx, "version", "--format", "{{json .Server.Components}}")
	if err != nil || !bytes.Contains(out, []byte("Podman")) {
		return e, err
	}
	return podmanBehind(ctx, command)
}

// readEngineInfo also reports whether the answer looks like that of Podman's imitation of Docker's socket.
func readEngineInfo(out []byte) (e engine, mayBePodman bool, err error) {
	var podman podmanInfo
	if json.Unmarshal(out, &podman) == nil && podman.Host != nil {
		return podman.engine(), false, nil
	}
	var docker dockerInfo
	switch {
	case json.Unmarshal(out, &docker) != nil:
		return e, false, errEngineInfo
	case len(docker.ServerErrors) > 0:
		return e, false, errors.New(docker.ServerErrors[0])
	}
	return docker.engine(), docker.ProductLicense == "Apache-2.0", nil
}

func (d dockerInfo) engine() engine {
	hasCgroups := d.CgroupDriver != "none" // some versions then still list the kernel's limits
	e := engine{
		version: d.ServerVersion, isRootless: slices.Contains(d.SecurityOptions, "name=rootless"), processors: d.NCPU,
		system: d.OperatingSystem, kernel: d.KernelVersion,
		limitsMemory: hasCgroups && d.MemoryLimit, limitsSwap: hasCgroups && d.SwapLimit,
		limitsCPUs: hasCgroups && d.CPUCfsQuota, limitsPids: hasCgroups && d.PidsLimit,
	}
	_, _ = fmt.Sscanf(d.ClientInfo.Version, "%d.", &e.clientMajor)
	return e
}

func (p podmanInfo) engine() engine {
	host := p.Host
	// Rootless Podman gets a cgroup only from systemd. Without one it accepts limits, and ignores them.
	hasCgroups := !host.Security.Rootless || host.CgroupVersion == "v2" && host.CgroupManager == "systemd"
	has := func(controller string) bool { return hasCgroups && slices.Contains(host.CgroupControllers, controller) }
	return engine{
		version: p.Version.Version, isPodman: true, isRootless: host.Security.Rootless, isRemote: host.ServiceIsRemote,
		limitsMemory: has("memory"), limitsSwap: has("memory"), limitsCPUs: has("cpu"), limitsPids: has("pids"),
		processors: host.CPUs, kernel: host.Kernel,
	}
}

// podmanBehind returns the Podman that the docker command talks to, with its own command. Through Docker's API it
// claims limits that it ignores, may not say that it is rootless, and can't be told to leave out what it adds.
func podmanBehind(ctx context.Context, docker program.Engine) (engine, error) {
	path, found := program.Find("podman")
	if !found {
		return engine{}, errors.New("docker's socket is Podman's, and the podman command was not found")
	}
	podman := program.Engine{Path: path}
	out, err := docker.Ask(ctx, "context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
	if err != nil {
		return engine{}, err
	}
	if address := strings.TrimSpace(string(out)); strings.HasPrefix(address, "unix://") {
		podman.Flags = []string{"--url", address}
	}
	out, err = podman.Ask(ctx, "info", "--format", "{{json .}}")
	if err != nil {
		return engine{}, err
	}
	e, _, err := readEngineInfo(out)
	e.Engine = podman
	return e, err
}

// limitFlags leaves out what the engine lacks, which it would drop with no more than a warning.
func (e engine) limitFlags(l sandbox.Limits) (flags, unenforced []string) {
	add := func(name string, supported bool, flag string, value any) {
		if supported {
			flags = append(flags, flag, fmt.Sprint(value))
		} else if name != "" {
			unenforced = append(unenforced, name)
		}
	}
	add("memory", e.limitsMemory, "--memory", l.Memory)
	add("", e.limitsMemory && e.limitsSwap, "--memory-swap", l.Memory)
	if l.CPUs > 0 {
		add("cpus", e.limitsCPUs, "--cpus", fmt.Sprintf("%.3f", min(l.CPUs, e.processors)))
	}
	add("pids", e.limitsPids, "--pids-limit", l.Pids)
	return flags, unenforced
}
