package main

import (
	"context"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
)

type diffCmd struct {
	Names  []string `arg:"" optional:"" name:"name" help:"The servers to compare. Default: all."`
	Live   bool     `xor:"with" help:"Start the server and compare it, even if it is quarantined."`
	Base   string   `xor:"with" placeholder:"GIT-REF" help:"Compare mcp.lock with this commit's version. Starts no server."`
	FailOn []string `enum:"widen,findings,low,medium,moderate,high,critical" placeholder:"widen|findings|SEVERITY" help:"With --base, exit with 1 on wider grants, on new high findings, or on a new vulnerability of at least that severity. With any of them, also on malware."`
	GateOutput
}

func (diffCmd) Help() string {
	return `Without --base, diff shows the change that a proxy quarantined, or else compares the live server with
mcp.lock. Exits with 1 if they differ.`
}

func (c *diffCmd) Run(ctx context.Context, g *Globals) error {
	report, err := c.compare(ctx, g)
	if err == nil && c.Base != "" { // otherwise, approve accepts what is shown here
		c.fold(report)
		report.FailOn = lowestSeverity(c.FailOn...)
	}
	if err := g.printForCI(report, err); err != nil {
		return err
	}
	widens := func(changes []lockfile.GrantChange) bool {
		isWider := func(g lockfile.GrantChange) bool { return g.Widens }
		return slices.Contains(c.FailOn, "widen") && slices.ContainsFunc(changes, isWider)
	}
	err = exitFor(report, func(s render.Server) bool {
		hasFindings := slices.Contains(c.FailOn, "findings") && findings.CountHigh(s.Findings) > 0
		isNew := func(a render.Advisory) bool { return a.Change == render.Added || a.Malware }
		hasAdvisories := len(c.FailOn) > 0 && slices.ContainsFunc(s.Advisories.Failing(report.FailOn), isNew)
		return s.Status == render.Drift || widens(s.Grants) || hasFindings || hasAdvisories
	})
	if slices.ContainsFunc(report.Agents, func(a render.Agent) bool { return widens(a.Grants) }) {
		return exitFound
	}
	return needAdvisories(report, err)
}

func (c *diffCmd) compare(ctx context.Context, g *Globals) (*render.Report, error) {
	if c.Base != "" {
		lock, err := g.open()
		if err != nil {
			return nil, err
		}
		return review.DiffBase(ctx, g.machine, lock, c.Names, c.Base)
	}
	if len(c.FailOn) > 0 {
		return nil, problem.New("--fail-on needs a commit to compare with").Hint("add --base GIT-REF")
	}
	g.orPersonal = true
	servers, err := g.openSome(c.Names, g.progress())
	if err != nil {
		return nil, err
	}
	askIfAttended(ctx, "diff", servers)
	return review.Diff(ctx, servers, c.Live)
}
