package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

// FailOn is the flag of the commands that can fail on a vulnerability.
type FailOn struct {
	FailOn *string `enum:"low,medium,moderate,high,critical" placeholder:"SEVERITY" help:"Exit with 1 on a vulnerability of at least this severity: low, medium, high or critical. Malware always fails."`
}

func (f FailOn) threshold() advisory.Severity {
	if f.FailOn == nil {
		return advisory.Unknown
	}
	return lowestSeverity(*f.FailOn)
}

// lowestSeverity reads the values of --fail-on. It is Unknown if none of them is a severity.
func lowestSeverity(values ...string) (lowest advisory.Severity) {
	for _, value := range values {
		if s, err := advisory.ParseSeverity(value); err == nil && (lowest == advisory.Unknown || s < lowest) {
			lowest = s
		}
	}
	return lowest
}

// needAdvisories fails a report that would pass, if --fail-on asked for a check that couldn't be made.
func needAdvisories(report *render.Report, outcome error) error {
	isIncomplete := func(s render.Server) bool { return s.Advisories.IsIncomplete() }
	if outcome == nil && report.FailOn != advisory.Unknown && slices.ContainsFunc(report.Servers, isIncomplete) {
		return problem.New("--fail-on %s can't pass, because advisories were not checked", report.FailOn)
	}
	return outcome
}

// tellUnchecked says that a look-up failed, after a command whose report has no place for that.
func (g *Globals) tellUnchecked(command string) {
	hasOwnLine := slices.Contains([]string{"lock", "verify", "diff", "run", "packages", "outdated"}, command)
	if g.machine.Advisor == nil || hasOwnLine {
		return
	}
	if err := g.machine.Advisor.Failure(); err != nil {
		fmt.Fprint(os.Stderr, problem.Describe(fmt.Errorf("advisories not checked: %w", err)).Text())
	}
}
