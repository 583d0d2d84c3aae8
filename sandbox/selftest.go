package sandbox

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox/canary"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

const selfTestTimeout = 2 * readyTimeout

// A SelfTest is what the canaries found in a cage of one runtime.
type SelfTest struct {
	Runtime Runtime
	// Unusable, if not nil, says why the runtime builds no cage here. Nothing was tested then.
	Unusable *RuntimeError
	canary.Result

	claims Claims
}

// IsSafe reports whether servers may start: every canary was stopped, in a cage that works.
// A missing layer doesn't count, since the others have covered for it.
func (t *SelfTest) IsSafe() bool { return t.Unusable == nil && len(t.Through)+len(t.Broken) == 0 }

// Faults describes in one line what failed, or returns "".
func (t *SelfTest) Faults() string {
	var faults []string
	if len(t.Through) > 0 {
		faults = append(faults, "a server could "+strings.Join(t.Through, ", "))
	}
	if len(t.Broken) > 0 {
		faults = append(faults, "a server couldn't "+strings.Join(t.Broken, ", "))
	}
	for _, layer := range slices.Sorted(maps.Keys(t.Missing)) {
		faults = append(faults, fmt.Sprintf("the layer %q is missing (%s)", layer, t.Missing[layer]))
	}
	return strings.Join(faults, "; ")
}

// SelfTests tests each runtime that this machine has, or the one that c names. Of c, only the backends and mcpcage's
// folders count. The results are recorded, so a runtime that lets a canary through starts no server afterwards.
func SelfTests(ctx context.Context, c Config) []*SelfTest {
	tests := make([]*SelfTest, len(c.Backends))
	var running sync.WaitGroup
	for i, backend := range c.Backends {
		if !c.anyRuntime() && backend.Name() != c.Runtime {
			continue
		}
		running.Go(func() {
			if _, err := backend.Probe(ctx); err == nil {
				tests[i] = runSelfTest(ctx, backend, c)
				_ = tests[i].record(ctx, c.StateDir) // other checks report a state folder that can't be written
			}
		})
	}
	running.Wait()
	return slices.DeleteFunc(tests, func(t *SelfTest) bool { return t == nil })
}

// A trial marks the Config of a self-test, and takes note of how far its start came.
type trial struct {
	decoy   string
	built   bool
	failure *RuntimeError
}

// runSelfTest starts the canaries by the same steps as a server.
func runSelfTest(ctx context.Context, backend Backend, of Config) *SelfTest {
	ctx, cancel := context.WithTimeout(ctx, selfTestTimeout)
	defer cancel()
	t := &SelfTest{Runtime: backend.Name()}
	scene, err := canary.NewScene(store.SelfTests.In(of.StateDir))
	if err != nil {
		t.Unusable = &RuntimeError{Runtime: t.Runtime, Reason: "the self-test's files can't be made: " + err.Error(),
			Remedies: []string{"check that you can write to TMPDIR and to mcpcage's state folder"}}
		return t
	}
	defer scene.Close()
	defer os.RemoveAll(store.Drafts.In(of.StateDir, store.Name([]string{scene.Project})))

	relay, _ := egress.New(egress.Config{}) // only secrets can make that fail
	defer relay.Close()
	c := Config{
		Backends: []Backend{backend}, Runtime: backend.Name(), StateDir: of.StateDir, CacheDir: of.CacheDir,
		Exec: append([]string{cageInit}, scene.Args()...), Relay: relay,
		Root: scene.Project, Read: []string{scene.Docs}, Write: []string{scene.Project},
		AllowSensitive: true, // for a TMPDIR in a client's folder; nothing in a grant is opened by it
		BeforeFallback: func(*NoSupervisorError) error { return nil },
		trial:          &trial{decoy: scene.Decoy},
	}
	p, err := start(ctx, c)
	switch {
	case err == nil:
		t.claims = p.command.Claims
		t.Result, err = p.runCanaries(ctx, scene)
		t.judgeNetwork()
	case c.trial.failure != nil: // which keeps a server from starting too
		t.Unusable = c.trial.failure
		return t
	case !c.trial.built:
		t.Unusable = runtimeError(backend, err)
		return t
	}
	if err != nil {
		t.Broken = append(t.Broken, fmt.Sprintf("be tested (%s)", strings.ReplaceAll(err.Error(), "\n", "; ")))
	}
	return t
}

// judgeNetwork takes a missing network namespace for a canary that got through, where the cage may be in a virtual
// machine. From there the canaries reach no listener on the host's loopback, whether they have a network or not.
func (t *SelfTest) judgeNetwork() {
	if t.claims.TestFirst && t.Missing[canary.NetworkNamespace] != "" {
		t.Through = append(t.Through, "use a network")
	}
}

// addDecoy shows a file that Landlock is told nothing of.
func (p *Plan) addDecoy(source string) {
	p.Mounts = slices.Clone(p.Mounts)
	p.add(canary.DecoyPath, source)
	slices.SortFunc(p.Mounts, grant.ByPath)
}

// runCanaries asks for the layers that the backend claims, but not for those that the cage has said it lacks.
func (p *Process) runCanaries(ctx context.Context, scene *canary.Scene) (canary.Result, error) {
	const usableLandlock = 2
	excused := map[canary.Layer]bool{
		canary.Supervisor:  p.noSupervisor != nil,
		canary.Landlock:    p.init.Landlock < usableLandlock,
		canary.MemoryLimit: slices.Contains(p.limits.Unenforced, string(MemoryLimit)),
		canary.PidsLimit:   slices.Contains(p.limits.Unenforced, string(PidsLimit)),
	}
	layers := slices.DeleteFunc(slices.Clone(p.command.Claims.Layers), func(l canary.Layer) bool { return excused[l] })
	r, err := scene.Test(ctx, canary.Cage{
		ReadWriteCloser: p, Layers: layers, ByMounts: p.noSupervisor != nil, Memory: DefaultMemory, Pids: DefaultPids,
	})
	// Landlock hides from the program whether init could be traced, so init has said it.
	if i := slices.Index(r.Found, canary.UntraceableInit); i >= 0 && p.init.Traceable {
		r.Found = slices.Delete(r.Found, i, i+1)
		r.Missing[canary.UntraceableInit] = "init is dumpable"
	}
	return r, err
}
