package oci

import (
	"context"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// Backends returns this system's runtimes, in the order in which they are tried.
func Backends() []sandbox.Backend {
	all := make([]sandbox.Backend, len(backends))
	for i, b := range backends {
		all[i] = b
	}
	return all
}

// A backend is one runtime. Its functions are given the path of its program.
type backend struct {
	name    sandbox.Runtime
	program string // what must be installed, if anything
	// otherProgram, if not empty, will do where program is missing.
	otherProgram string
	remedy       string
	// command returns what runs a bundle.
	command func(ctx context.Context, path string, b *bundle) (sandbox.RuntimeCommand, error)
	// remove ends and removes a bundle's container. It is nil if killing the command does that.
	remove func(path string, b *bundle)
}

func (r backend) Name() sandbox.Runtime { return r.name }

func (r backend) Remedy() string { return r.remedy }

// Probe lists the limits too. Whether this user may set them shows only when a cage is built.
func (r backend) Probe(context.Context) (sandbox.Enforces, error) {
	_, err := r.find()
	if err != nil {
		return nil, err
	}
	return sandbox.Enforces{
		sandbox.OnlyGrantedFiles, sandbox.NoNetwork, sandbox.RelayedHosts, sandbox.ImageRoot,
		sandbox.MemoryLimit, sandbox.CPULimit, sandbox.PidsLimit,
	}, nil
}

func (r backend) find() (path string, err error) {
	if r.program == "" {
		return "", nil
	}
	path, found := program.Find(r.program)
	if !found && r.otherProgram != "" {
		path, found = program.Find(r.otherProgram)
	}
	if !found {
		return "", problem.New("the runtime %s is not installed: %q was not found on PATH or in the usual places",
			r.name, r.program).Hint("install it, or on Linux use --runtime builtin, which needs nothing installed")
	}
	return path, nil
}

func (r backend) Start(ctx context.Context, plan sandbox.Plan) (*sandbox.Process, error) {
	if plan.FailedLately {
		if cause := explainNamespaces(""); cause != nil {
			return nil, cause
		}
	}
	go sweep(plan.StateDir)
	path, err := r.find()
	if err != nil {
		return nil, err
	}
	b, err := newBundle(ctx, r.name, &plan)
	if err != nil {
		return nil, sandbox.FinalError{Err: err}
	}
	command, err := r.command(ctx, path, b)
	if err != nil {
		b.remove()
		return nil, err
	}
	command.CleanUp = b.remove
	if r.remove != nil {
		command.Kill = func() { r.remove(path, b) }
	}
	process, err := plan.StartInit(ctx, command)
	return process, explain(ctx, r.name, err)
}
