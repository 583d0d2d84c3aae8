package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/monitor/pending"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

type approveCmd struct {
	Names    []string `arg:"" optional:"" name:"name" help:"The server; with --grants, any servers and agents. Default: all."`
	Grants   bool     `help:"Approve the grants in mcp.lock on this machine, without changing the file."`
	Home     string   `placeholder:"DIR" help:"Give the server a home that it used before, or \"new\" for an empty one."`
	Fallback bool     `help:"Accept a weaker cage: mounts where the supervisor can't run, or Seatbelt on a Mac."`
	Asking
	Output
}

func (approveCmd) Help() string {
	return `Without --grants, approve shows a server's changed definitions, asks, and writes exactly those to mcp.lock.
It uses the definitions that diff last showed, or else those that a proxy quarantined, or else the live ones.

With call:ID as the name, approve shows a call that needs a yes which its client can't ask for, and allows it once.
The call's refusal gives that name. This needs a terminal, and takes no --yes.`
}

func (c *approveCmd) Run(ctx context.Context, g *Globals) error {
	g.orPersonal = true
	confirm := c.confirm(ctx, g.aside(), true)
	switch {
	case len(c.Names) > 0 && strings.HasPrefix(c.Names[0], pending.Prefix):
		return c.approveCall(ctx, g)
	case c.Fallback && (c.Grants || c.Home != "" || len(c.Names) > 0):
		return problem.New("--fallback is for the whole machine, so it takes no name, --grants or --home").
			Hint("run `mcpcage approve --fallback`")
	case c.Fallback:
		return g.print(review.ApproveFallback(ctx, g.machine, confirm))
	case c.Grants && c.Home != "":
		return problem.New("--home and --grants can't be combined").Hint("run approve once for each")
	case c.Grants:
		return g.print(c.approveGrants(ctx, g, confirm))
	}
	server, err := g.openOne(strings.Join(c.Names, " "), g.progress())
	if err != nil {
		return err
	}
	if c.Home != "" {
		return g.print(host.ChooseHome(ctx, server, c.Home))
	}
	return g.print(review.Approve(ctx, server, confirm))
}

func (c *approveCmd) approveGrants(ctx context.Context, g *Globals, confirm review.Confirm) (*render.Report, error) {
	servers, agents, err := g.openBoth(c.Names, nil)
	if err != nil {
		return nil, err
	}
	report, err := review.ApproveGrants(servers, agents, len(c.Names) > 0, confirm)
	if err != nil {
		return nil, err
	}
	fallback, err := review.OfferFallback(ctx, servers, confirm)
	if err != nil {
		return nil, err
	}
	homes, err := review.OfferHomes(ctx, servers, c.confirm(ctx, g.aside(), false))
	report.Notes = slices.Concat(report.Notes, fallback, homes)
	if len(report.Notes) == 0 {
		report.Notes = []string{"there is nothing to approve"}
	}
	return report, err
}

// approveCall asks about a call whose client can't. The model is given this command, so running it is not the yes.
func (c *approveCmd) approveCall(ctx context.Context, g *Globals) error {
	if len(c.Names) > 1 || c.Yes || c.Grants || c.Fallback || c.Home != "" {
		return problem.New("a call is approved alone, and only by answering the question, so nothing was approved").
			Hint("a person must run `mcpcage approve %s` in a terminal", problem.ShellWord(c.Names[0]))
	}
	if !isAttended() {
		return problem.New("approving a call needs a terminal, so nothing was approved").
			Hint("a person must run this command themselves")
	}
	call, err := pending.Find(g.machine.StateDir, c.Names[0])
	if err != nil {
		return err
	}
	fmt.Fprint(os.Stderr, call.Text())
	declined := askOnTerminal(ctx, "Allow this call once?", "the call was not approved")
	if declined == nil {
		declined = g.machine.Record(audit.Record{
			Event: audit.Approval, Server: call.Server, Lock: call.Lock, Digest: call.Digest,
			Decision: "allow", Rule: "approve", Reason: "one call was allowed from a terminal",
		})
	}
	if err := call.Answer(g.machine.StateDir, declined == nil); err != nil || declined != nil {
		return cmp.Or(declined, err)
	}
	fmt.Fprintf(os.Stderr, "approved; have the client repeat the call within %.0f minutes\n", pending.Lifetime.Minutes())
	return nil
}
