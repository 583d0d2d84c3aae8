package sandbox_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// A balking runtime fails to build the cages that it is told to.
type balking struct {
	sandbox.Backend
	fails func(sandbox.Plan) bool
}

func (b balking) Start(ctx context.Context, plan sandbox.Plan) (*sandbox.Process, error) {
	if b.fails(plan) {
		return nil, errors.New("a mount failed")
	}
	return b.Backend.Start(ctx, plan)
}

// A weaker runtime is another one under landlock's name.
type weaker struct{ sandbox.Backend }

func (weaker) Name() sandbox.Runtime { return sandbox.Landlock }

func TestOnlyTheMachineLeadsAutoToLandlock(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "")
	odd, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m.config.Read = []string{odd}
	failsAlways := true
	m.config.Backends = []sandbox.Backend{
		balking{m, func(plan sandbox.Plan) bool { return failsAlways || plan.Shows(odd) }}, weaker{m.Backend},
	}
	m.wantStart("where nothing else works", "started", 0)

	failsAlways = false
	if err := os.Remove(filepath.Join(m.config.CacheDir, "failed-runtimes.json")); err != nil {
		t.Fatal(err)
	}
	p, err := sandbox.Start(t.Context(), m.config)
	if err == nil {
		_ = p.Close()
		t.Fatal("a grant chose the weaker cage")
	}
	hints := strings.Join(problem.Describe(err).Hints, "\n")
	if !strings.Contains(hints, "a mount failed") || !strings.Contains(hints, "--runtime landlock") {
		t.Errorf("got %v\n%s", err, hints)
	}
	if left, _ := filepath.Glob(filepath.Join(m.config.CacheDir, "failed-*")); left != nil {
		t.Errorf("other servers would skip the stronger cage: %v", left)
	}

	m.config.Runtime = sandbox.Landlock
	m.wantStart("when it is asked for", "started", 1)
}
