package oci

import (
	"context"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/mcpcage/mcpcage/sandbox"
)

// A Layout is a cage's bundle, for a backend that shows the spec's files by other means than namespaces.
type Layout struct {
	// Dir is the bundle's folder, which only this user can enter. If its owner is killed, a later start removes it.
	Dir    string
	Spec   *specs.Spec
	Remove func()
}

// LayOut makes the bundle of a plan.
func LayOut(ctx context.Context, runtime sandbox.Runtime, plan *sandbox.Plan) (Layout, error) {
	go sweep(plan.StateDir)
	b, err := newBundle(ctx, runtime, plan)
	if err != nil {
		return Layout{}, err
	}
	return Layout{b.dir, b.spec, b.remove}, nil
}
