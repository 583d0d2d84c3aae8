package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/render/problem"
)

// A RuntimeError says in one line why a runtime built no cage.
type RuntimeError struct {
	Runtime  Runtime
	Reason   string
	Remedies []string
}

const limitRemedy = "memory, CPU and process limits need a writable cgroup " +
	"(`systemd-run --user --scope mcpcage ...` gives one), or Docker or Podman, " +
	"which if rootless need cgroup v2 and a systemd session; or remove the limit from the entry"

// runtimeError takes the backend's general remedy only for an error that has none of its own.
func runtimeError(backend Backend, err error) *RuntimeError {
	d := problem.Describe(err)
	e := &RuntimeError{backend.Name(), d.Message, d.Hints}
	if errors.Is(err, errLacksLimit) {
		e.Remedies = []string{limitRemedy}
	} else if len(e.Remedies) == 0 {
		e.Remedies = []string{backend.Remedy()}
	}
	return e
}

// alone returns the error for a runtime that was asked for by name.
func (e *RuntimeError) alone() error {
	err := fmt.Errorf("the runtime %s couldn't build the cage, so the server was not started: %s", e.Runtime, e.Reason)
	return problem.WithHints(err, e.Remedies...).Hint("or choose another runtime with --runtime")
}

// UseLandlock is a remedy for a runtime that was asked for by name. Auto tries landlock unasked.
const UseLandlock = "--runtime landlock needs no namespaces"

// StartDocker is the remedy for a daemon that doesn't answer. It is not worth repeating while another cage works.
const StartDocker = "start Docker, or Podman's service if you use that"

// describeFailures gives a line to each cause that auto has met, which several runtimes may share, with all remedies
// but those to omit.
func describeFailures(failures []*RuntimeError, omit ...string) (lines []string) {
	for i, f := range failures {
		isSame := func(other *RuntimeError) bool { return other.Reason == f.Reason }
		if slices.ContainsFunc(failures[:i], isSame) {
			continue
		}
		var names []string
		for _, other := range failures[i:] {
			if isSame(other) {
				names = append(names, string(other.Runtime))
			}
		}
		remedies := slices.DeleteFunc(slices.Clone(f.Remedies), func(r string) bool {
			return r == UseLandlock || slices.Contains(omit, r)
		})
		cause := strings.Join(names, " and ") + " failed: " + f.Reason
		lines = append(lines, strings.Join(append([]string{cause}, remedies...), "; "))
	}
	return lines
}

// WhyWeaker says, with the remedies, why the runtimes failed that were tried before a cage that has gaps.
func (p *Process) WhyWeaker() (lines []string) {
	if len(p.Gaps()) > 0 {
		for _, line := range describeFailures(p.passedOver, StartDocker) {
			lines = append(lines, "the cage is the weaker "+string(p.runtime)+" because "+line)
		}
	}
	return lines
}
