package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/clients"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
)

type verifyCmd struct {
	Names           []string `arg:"" optional:"" name:"name" help:"The servers to check. Default: all."`
	Strict          bool     `help:"Also fail if server info, capabilities or the protocol revision changed, or if a project config bypasses mcp.lock."`
	Latest          bool     `xor:"start" help:"Preview what lock --latest would change."`
	Offline         bool     `xor:"start" help:"Check digests and findings only. Starts no server."`
	SkipUnavailable bool     `help:"Skip servers that lack a credential, and list them."`
	Base            string   `placeholder:"GIT-REF" help:"Fail, without starting it, if a server is granted more than at this commit."`
	DenyFindings    bool     `help:"Exit with 2 if a high finding is shown."`
	Yes             bool     `short:"y" help:"Give unapproved servers all their grants, for this run only."`
	FailOn
	Aging
	GateOutput
}

func (verifyCmd) Help() string {
	return `Exits with 0 if every server matches, 1 if a server has drifted, has known malware or is granted more than
at --base, and otherwise 3 if a server couldn't be checked.`
}

func (c *verifyCmd) Run(ctx context.Context, g *Globals) error {
	g.machine.MinAge = c.MinAge
	g.machine.Advisor.Offline = c.Offline
	servers, err := g.openSome(c.Names, g.progress())
	if err != nil {
		return err
	}
	report, err := review.Verify(ctx, servers, review.VerifyOptions{
		Latest: c.Latest, Offline: c.Offline, SkipUnavailable: c.SkipUnavailable, Yes: c.Yes, Base: c.Base,
		FailOn: c.threshold(),
	})
	if err != nil {
		return err
	}
	c.fold(report)
	if lock := servers[0].Lock(); len(c.Names) == 0 && filepath.Base(lock.Path()) == lockName {
		report.Bypasses = clients.Bypasses(g.machine, lock)
	}
	if err := g.printForCI(report, nil); err != nil {
		return err
	}
	err = exitFor(report, func(s render.Server) bool {
		return s.Status == render.Drift || s.Status == render.Widened || s.Status == render.Changed && c.Strict ||
			len(s.Advisories.Failing(report.FailOn)) > 0
	})
	if c.Strict && len(report.Bypasses) > 0 {
		return exitFound
	}
	for _, s := range report.Servers {
		if c.DenyFindings && !errors.Is(err, exitFound) && findings.CountHigh(s.Findings) > 0 {
			return exitFindings
		}
	}
	return needAdvisories(report, err)
}
