package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/render/problem"
)

// A Backend builds cages by one means, such as runc or Docker.
type Backend interface {
	// Name is what --runtime calls the backend.
	Name() Runtime
	// Remedy tells a person what the backend needs, for when it has failed.
	Remedy() string
	// Probe returns what the backend can enforce, or why this machine doesn't have the backend.
	// It is called at every start, so it runs no program.
	Probe(context.Context) (Enforces, error)
	// Start builds the cage and brings up its init, with [Plan.StartInit]. The caged program has not run yet.
	// After any error but a [FinalError], the next backend is tried.
	Start(context.Context, Plan) (*Process, error)
}

// A Feature is something that a cage may need of its backend.
type Feature string

// The features. Those of the limits have the names of their keys in mcp.lock.
const (
	OnlyGrantedFiles Feature = "file grants"
	NoNetwork        Feature = "network isolation"
	RelayedHosts     Feature = "egress"
	ImageRoot        Feature = "image"
	MemoryLimit      Feature = "memory"
	CPULimit         Feature = "cpus"
	PidsLimit        Feature = "pids"
)

// Enforces lists the features that a backend has. The backend lacks all others.
type Enforces []Feature

// without takes away the limits that turned out not to hold once a cage was built.
func (e Enforces) without(unenforced []string) Enforces {
	return slices.DeleteFunc(slices.Clone(e), func(f Feature) bool { return slices.Contains(unenforced, string(f)) })
}

var errLacksLimit = errors.New("the runtime can't enforce the entry's limit on")

// check refuses a Config that needs more than the backend enforces. Nothing else makes that decision.
func (e Enforces) check(c Config) error {
	lacking := e.lacking(c.features())
	if lacking == string(ImageRoot) {
		return problem.New("the runtime can't enforce the entry's image").
			Hint("an image needs Docker, Podman or user namespaces; or lock the server's npm or Python package instead")
	} else if lacking != "" {
		return errors.New("the runtime can't enforce the entry's " + lacking)
	}
	lacking = e.lacking(c.Limits.set())
	if lacking != "" {
		return fmt.Errorf("%w %s", errLacksLimit, lacking)
	}
	return nil
}

func (e Enforces) lacking(needs []Feature) string {
	var names []string
	for _, feature := range needs {
		if !slices.Contains(e, feature) {
			names = append(names, string(feature))
		}
	}
	return strings.Join(names, " and ")
}

// features returns what the cage needs of its backend, apart from limits.
func (c Config) features() []Feature {
	needs := []Feature{OnlyGrantedFiles}
	if !c.AllowNet {
		needs = append(needs, NoNetwork)
	}
	if !c.AllowNet && c.Relay != nil {
		// With no host listed, the relay only explains failures.
		rules, _ := c.Relay.Rules()
		if len(rules.Allow) > 0 {
			needs = append(needs, RelayedHosts)
		}
	}
	if c.image() != "" {
		needs = append(needs, ImageRoot)
	}
	return needs
}

// A FinalError is a failure to start that no other backend would avoid.
type FinalError struct{ Err error }

func (e FinalError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e FinalError) Unwrap() error { return e.Err }

// The limits of a cage that sets none. Processor time has no default limit.
const (
	DefaultMemory = 4 << 30
	DefaultPids   = 1024
)

// Limits bound a whole cage. A limit that is set must be enforced, or the program
// doesn't start. A limit of zero has its default, where that can be enforced.
type Limits struct {
	Memory int64   // bytes, including what is written to /tmp
	CPUs   float64 // processors' worth of time
	Pids   int64   // processes and threads
}

// AppliedLimits says what became of a Plan's limits.
type AppliedLimits struct {
	// Unenforced names those that don't hold: "memory", "cpus" or "pids".
	Unenforced []string
	// MaxProcesses, unless it is 0, is the limit on processes, which init must set itself.
	MaxProcesses uint64
}

func (l Limits) orDefaults() Limits {
	return Limits{cmp.Or(l.Memory, DefaultMemory), l.CPUs, cmp.Or(l.Pids, DefaultPids)}
}

// set names the limits that are set.
func (l Limits) set() (names []Feature) {
	if l.Memory > 0 {
		names = append(names, MemoryLimit)
	}
	if l.CPUs > 0 {
		names = append(names, CPULimit)
	}
	if l.Pids > 0 {
		names = append(names, PidsLimit)
	}
	return names
}
