package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/mcpcage/mcpcage/sandbox/internal/pid1"
	"github.com/mcpcage/mcpcage/sandbox/internal/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// A driver turns a bundle into the command that runs it.
type driver struct {
	name    Runtime
	program string // what must be installed, if anything
	remedy  string
	carrier func(ctx context.Context, path string, b *bundle) (carrier, error)
	// remove ends and removes a bundle's container. It is nil if killing the carrier does that.
	remove func(path string, b *bundle)
}

var drivers = []driver{
	{Runc, "runc", "runc must be 1.1 or newer, and for an ordinary user needs user namespaces", runcCarrier, runcRemove},
	{Docker, "docker", "Docker's daemon must be running on this machine, and this user allowed to reach it", dockerCarrier, dockerRemove},
	{Builtin, "", "the built-in runtime needs Linux 5.12 and, for an ordinary user, user namespaces " +
		"(Ubuntu restricts them: see kernel.apparmor_restrict_unprivileged_userns)", builtinCarrier, nil},
}

func (d driver) find() (string, bool) {
	if d.program == "" {
		return "", true
	}
	return program.Find(d.program)
}

func checkRuntime(r Runtime) error {
	if r == "" || r == Auto {
		return nil
	}
	i := slices.IndexFunc(drivers, func(d driver) bool { return d.name == r })
	if i < 0 {
		return problem.New("there is no runtime named %q", r).Hint("use auto, runc, docker or builtin")
	}
	if _, ok := drivers[i].find(); !ok {
		return problem.New("the runtime %s is not installed: %q was not found on PATH or in the usual places", r, drivers[i].program).
			Hint("install it, or use --runtime builtin, which needs nothing installed")
	}
	return nil
}

func startCaged(ctx context.Context, c Config) (*Process, error) {
	l, err := newLayout(c)
	if err != nil {
		return nil, err
	}
	go sweep(c.StateDir)

	auto := c.Runtime == "" || c.Runtime == Auto
	noCage := problem.New("no runtime could build the cage, so the server was not started")
	for _, d := range drivers {
		path, installed := d.find()
		if !auto && d.name != c.Runtime || !installed {
			continue
		}
		b, err := newBundle(c.StateDir, d.name, l)
		if err != nil {
			return nil, problem.New("the cage's files can't be written: %v", err).
				Hint("make that folder writable, or set MCPCAGE_STATE_DIR to one that is")
		}
		p, err := d.start(ctx, path, b, l.launch, c.Stderr)
		switch _, programFailed := errors.AsType[programError](err); {
		case err == nil:
			return p, nil
		case programFailed || ctx.Err() != nil:
			return nil, err
		case !auto:
			return nil, problem.New("the runtime %s couldn't build the cage, so the server was not started: %v", d.name, err).
				Hint("%s", d.remedy).Hint("or choose another with --runtime")
		}
		noCage = noCage.Hint("%s failed: %v; %s", d.name, err, d.remedy)
	}
	return nil, noCage.Hint("install runc or Docker, or mend one of the above")
}

func (d driver) start(ctx context.Context, path string, b *bundle, launch pid1.Launch, stderr io.Writer) (*Process, error) {
	carrier, err := d.carrier(ctx, path, b)
	if err != nil {
		b.remove()
		return nil, err
	}
	carrier.cleanUp = b.remove
	if d.remove != nil {
		carrier.kill = func() { d.remove(path, b) }
	}
	p, err := startInit(ctx, carrier, stderr)
	if err != nil {
		return nil, err
	}
	p.runtime = d.name
	return p.launch(ctx, launch)
}
