package landlock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/canary"
	"github.com/mcpcage/mcpcage/sandbox/internal/cgroup"
	"github.com/mcpcage/mcpcage/sandbox/oci"
)

// minABI came with Linux 6.7. It is the first that restricts TCP.
const minABI = 4

// maxABI is set only in the tests' builds, with the linker's -X, to imitate an older kernel.
var maxABI string

var claims = sandbox.Claims{
	Layers: []canary.Layer{
		canary.NoCapabilities, canary.NoNewPrivileges, canary.SeccompProfile, canary.Supervisor, canary.Landlock,
		canary.MaskedProc, canary.UntraceableInit, canary.Lifetime, canary.MemoryLimit, canary.PidsLimit,
		canary.ImitatedSockets,
	},
	Gaps: []string{"privacy of file details (a server can see whether any file exists, and its size, owner and times)"},
}

// Backends returns the one backend.
func Backends() []sandbox.Backend { return []sandbox.Backend{backend{}} }

type backend struct{}

func (backend) Name() sandbox.Runtime { return sandbox.Landlock }

func (backend) Remedy() string {
	return "the landlock runtime needs Linux 6.7 with Landlock turned on, and must be able to run the supervisor; " +
		"runc, Docker and the built-in runtime need only Linux 5.12"
}

// Probe leaves the kernel to Start, whose failure is shown along with those of the other runtimes.
func (backend) Probe(context.Context) (sandbox.Enforces, error) {
	return sandbox.Enforces{
		sandbox.OnlyGrantedFiles, sandbox.NoNetwork, sandbox.RelayedHosts,
		sandbox.MemoryLimit, sandbox.CPULimit, sandbox.PidsLimit,
	}, nil
}

func findABI() (int, error) {
	abi, err := ll.LandlockGetABIVersion()
	if limit, err := strconv.Atoi(maxABI); err == nil {
		abi = min(abi, limit)
	}
	switch {
	case errors.Is(err, syscall.EOPNOTSUPP):
		return 0, errors.New("this kernel has Landlock turned off: it is missing from the boot option lsm")
	case err != nil:
		return 0, errors.New("this kernel has no Landlock, or this container forbids it")
	case abi < minABI:
		return 0, fmt.Errorf("this kernel is too old to be safe: it has version %d of Landlock, not %d", abi, minABI)
	}
	return abi, nil
}

func (backend) Start(ctx context.Context, plan sandbox.Plan) (*sandbox.Process, error) {
	abi, err := findABI()
	if err != nil {
		return nil, err
	}
	if !plan.Supervised() {
		return nil, errors.New("it has no fallback for a machine that can't run the supervisor")
	}
	layout, err := oci.LayOut(ctx, sandbox.Landlock, &plan)
	if err != nil {
		return nil, sandbox.FinalError{Err: err}
	}
	tree, err := plantTree(layout, plan.StartLinks())
	cmd := exec.Command("/proc/self/exe", guardCommand, layout.Dir)
	cmd.Env, cmd.Dir = []string{}, "/"
	var fromGuard io.Reader
	if err == nil {
		fromGuard, err = cmd.StdoutPipe()
	}
	if err != nil {
		layout.Remove()
		return nil, err
	}

	group := &cgroup.Group{}
	return plan.StartInit(ctx, sandbox.RuntimeCommand{
		Cmd: cmd, Transport: cageinit.Descriptors,
		Limit: func() sandbox.AppliedLimits {
			pid := -1 // which no cgroup takes
			_, _ = fmt.Fscanln(fromGuard, &pid)
			group = cgroup.Apply("limits-"+filepath.Base(layout.Dir), pid, plan.Limits)
			return sandbox.AppliedLimits{Unenforced: group.Unenforced}
		},
		Amend: func(launch *cageinit.Launch) error {
			amend(launch, tree, abi)
			return nil
		},
		Kill: func() { stopGuard(cmd.Process) },
		CleanUp: func() {
			group.Remove()
			layout.Remove()
		},
		Claims: claims,
	})
}

// amend fits a launch to a cage that has a tree in place of mounts.
func amend(launch *cageinit.Launch, tree supervisor.Tree, abi int) {
	config := *launch.Supervisor
	config.NoNamespaces, config.LandlockABI, config.Tree = true, abi, tree
	config.Records = tree.Host(config.Records)
	launch.Supervisor, launch.ReadOnly, launch.Links = &config, nil, nil
	launch.Expect = slices.Clone(launch.Expect)
	for i, identity := range launch.Expect {
		launch.Expect[i].Path = tree.Host(identity.Path)
	}
}
