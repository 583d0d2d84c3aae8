package sandbox

import (
	"context"
	"errors"
	"slices"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/intercept"
)

// checkRuntime refuses a runtime that was asked for by name, and that this machine doesn't have.
func checkRuntime(ctx context.Context, c Config) error {
	if c.anyRuntime() {
		return nil
	}
	i := slices.IndexFunc(c.Backends, func(b Backend) bool { return b.Name() == c.Runtime })
	if i < 0 {
		return problem.New("there is no runtime named %q on this system", c.Runtime).
			Hint("use auto, or on Linux runc, docker, builtin or landlock")
	}
	_, err := c.Backends[i].Probe(ctx)
	return err
}

func (c Config) anyRuntime() bool { return c.Runtime == "" || c.Runtime == Auto }

// startCaged starts the program under the supervisor. Only init can tell whether this machine runs that.
func startCaged(ctx context.Context, c Config) (*Process, error) {
	if err := checkRuntime(ctx, c); err != nil {
		return nil, err
	}
	p, err := startGuarded(ctx, c, true)
	lack, lacksSupervisor := errors.AsType[*NoSupervisorError](err)
	if !lacksSupervisor {
		return p, err
	}
	if GrantsFolder(c) {
		if c.BeforeFallback == nil {
			return nil, lack
		} else if err := c.BeforeFallback(lack); err != nil {
			return nil, err
		}
	}
	p, err = startGuarded(ctx, c, false)
	if err == nil {
		p.noSupervisor = lack
	}
	return p, err
}

// startGuarded makes a plan and starts it. A cage with no supervisor has no temporary folder.
func startGuarded(ctx context.Context, c Config, supervised bool) (p *Process, err error) {
	plan := &Plan{
		Links: map[string]string{}, Image: c.image(), InitDir: c.Root, stderr: c.Stderr,
		AllowNet: c.AllowNet, Limits: c.Limits.orDefaults(), StateDir: c.StateDir, CacheDir: c.CacheDir,
	}
	if supervised && !c.probe && !c.Installing {
		err = plan.makeTemporaryFolder()
	}
	if err == nil {
		err = plan.describe(c, supervised)
	}
	if err == nil {
		p, err = startPlan(ctx, c, *plan)
	}
	if err != nil {
		for _, release := range plan.releases {
			release()
		}
		return nil, err
	}
	p.realPaths = plan.InPlace.realPaths()
	p.temporary, p.afterClose = plan.temporary, append(p.afterClose, plan.releases...)
	return p, nil
}

// startPlan tries the backends in turn, at first without those that have failed lately.
func startPlan(ctx context.Context, c Config, plan Plan) (*Process, error) {
	recalled := c.recallFailures()
	p, err := tryBackends(ctx, c, plan, recalled)
	if _, isFinal := errors.AsType[FinalError](err); err != nil && recalled != nil && !isFinal && ctx.Err() == nil {
		recalled = nil
		p, err = tryBackends(ctx, c, plan, nil)
	}
	if err == nil {
		c.recordFailures(p.runtime, p.passedOver, recalled != nil)
	}
	return p, err
}

func tryBackends(ctx context.Context, c Config, plan Plan, recalled []*RuntimeError) (*Process, error) {
	if c.probe {
		plan.launch.Args = nil
	}
	var failures []*RuntimeError
	lastRemedy := noRuntimeRemedy
	for _, backend := range c.Backends {
		if !c.anyRuntime() && backend.Name() != c.Runtime {
			continue
		}
		enforces, err := backend.Probe(ctx)
		if err != nil {
			continue // this machine doesn't have the backend
		}
		i := slices.IndexFunc(recalled, func(f *RuntimeError) bool { return f.Runtime == backend.Name() })
		plan.FailedLately = i >= 0
		if plan.FailedLately && backend.Name() != Builtin {
			failures = append(failures, recalled[i])
			continue
		}
		if backend.Name() == Landlock && enforces.check(c) == nil {
			if err := checkFall(ctx, c, failures, recalled); err != nil {
				failures = append(failures, runtimeError(backend, err))
				continue
			}
		}
		p, err := startOn(ctx, backend, enforces, c, plan)
		if err == nil {
			p.passedOver = failures
			return p, nil
		}
		if _, isFinal := errors.AsType[FinalError](err); isFinal || ctx.Err() != nil {
			return nil, err
		}
		failure := runtimeError(backend, err)
		if c.trial != nil {
			c.trial.failure = failure
		}
		if !c.anyRuntime() {
			return nil, failure.alone()
		}
		if errors.Is(err, errLacksLimit) {
			lastRemedy = "fix one of the above, or remove the limit"
		}
		failures = append(failures, failure)
	}
	noCage := errors.New("no runtime could build the cage, so the server was not started")
	return nil, problem.WithHints(noCage, append(describeFailures(failures), lastRemedy)...)
}

// startOn has a backend build the cage, and starts the program in it only if the cage enforces all that c needs.
func startOn(ctx context.Context, backend Backend, enforces Enforces, c Config, plan Plan) (*Process, error) {
	if err := enforces.check(c); err != nil {
		return nil, err
	}
	if c.trial != nil {
		plan.addDecoy(c.trial.decoy)
	}
	p, err := backend.Start(ctx, plan)
	if err != nil {
		return nil, err
	}
	p.runtime, p.blocked = backend.Name(), c.Blocked
	if err := enforces.without(p.limits.Unenforced).check(c); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	if err := checkTested(ctx, backend, p.command.Claims, c); err != nil {
		return nil, errors.Join(err, p.Close())
	}

	launch := plan.launch
	launch.MaxProcesses, launch.OnlyMounts = p.limits.MaxProcesses, p.command.OnlyMounts
	if p.command.Amend != nil {
		if err := p.command.Amend(&launch); err != nil {
			_ = p.Close()
			return nil, FinalError{err}
		}
	}
	if !plan.Relayed() {
		return p.launch(ctx, launch)
	}
	p.relay(c)
	if p.command.Listener != nil {
		launch.Socket = grant.CageSocket
	}
	p, err = p.launch(ctx, launch)
	if err != nil {
		return nil, err
	}
	p.afterClose = append(p.afterClose, c.Relay.Close)
	go p.followRules(c.Relay)
	return p, nil
}

// StartInit is the last step of a backend's Start. It runs the command until init reports in, and applies the limits.
// If it fails, it has called the command's CleanUp.
func (p *Plan) StartInit(ctx context.Context, command RuntimeCommand) (*Process, error) {
	process := newProcess(command, p.stderr)
	if p.Relayed() && command.Transport == cageinit.Descriptors {
		ours, theirs, err := intercept.Channel()
		if err != nil {
			process.cleanUp()
			return nil, err
		}
		process.channel, process.initsChannel = ours, theirs
		process.afterClose = append(process.afterClose, func() { _ = ours.Close() })
	}
	mounted, release := watchMounts(p.granted, p.launch.Supervisor != nil || p.InPlace != nil)
	process.mounted, process.missing, process.homeChanged = mounted, p.missing, p.homeChanged
	process.afterClose = append(process.afterClose, release)
	if err := process.startInit(ctx); err != nil {
		return nil, err
	}
	process.limits = command.Limit()
	return process, nil
}
