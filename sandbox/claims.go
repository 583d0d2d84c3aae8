package sandbox

import (
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/canary"
)

// Claims is what a backend says of a cage that it has built, for the self-test and for reports.
// Every cage must stop the canaries, whatever it claims.
type Claims struct {
	// Layers are the mechanisms of a Linux cage that the self-test must find in place.
	// Write them out: a list that is derived from how the cage was built would lose a layer along with the cage.
	Layers []canary.Layer
	// TestFirst says that no program may start until the self-test has passed on this machine, with these versions of
	// the system, the runtime and mcpcage. It is for a cage that mcpcage's own tests can't run.
	TestFirst bool
	// Version changes when the runtime is updated. It may be empty for a runtime that is a part of the system.
	Version string
	// Gaps are what this cage leaves open and others close, apart from limits. Each is a few words that complete
	// "it doesn't enforce", such as "a private loopback". Reports show them.
	Gaps []string
}

// Describe names the cage in use, and all that it doesn't enforce.
func (p *Process) Describe() string {
	return DescribeCage(string(p.runtime), p.Engine(), p.Gaps(), p.Unenforced())
}

// DescribeCage is [Process.Describe] for a cage that has ended.
func DescribeCage(name, engine string, gaps, unenforced []string) string {
	if engine != "" {
		name += " (" + engine + ")"
	}
	if len(gaps) > 0 {
		name += ", which doesn't enforce " + strings.Join(gaps, ", ")
	}
	if limits := strings.Join(unenforced, " and "); limits != "" && len(gaps) > 0 {
		name += ", and can't enforce the default limit on " + limits + " here"
	} else if limits != "" {
		name += ", which can't enforce the default limit on " + limits + " here"
	}
	return name
}

// Gaps names what the cage doesn't enforce, apart from the limits in [Process.Unenforced].
func (p *Process) Gaps() []string { return p.command.Claims.Gaps }
