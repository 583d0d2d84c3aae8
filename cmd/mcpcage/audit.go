package main

import (
	"context"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/inspect"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/render"
)

type auditCmd struct {
	Packages auditPackagesCmd `cmd:"" help:"Check the pinned packages for known vulnerabilities and malware."`
	Verify   auditVerifyCmd   `cmd:"" help:"Check the log's hash chain and signatures."`
	Key      auditKeyCmd      `cmd:"" help:"Print the public key that verifies this machine's log."`
}

type auditPackagesCmd struct {
	Names []string `arg:"" optional:"" name:"name" help:"The servers to check. Default: all."`
	FailOn
	Output
}

func (auditPackagesCmd) Help() string {
	return `Asks OSV, or the API or downloaded copy that MCPCAGE_OSV names. Starts no server. Exits with 1 for malware
or under --fail-on, and otherwise with 3 if the check couldn't be made.`
}

func (c *auditPackagesCmd) Run(ctx context.Context, g *Globals) error {
	g.orPersonal = true
	servers, err := g.openSome(c.Names, g.progress())
	if err != nil {
		return err
	}
	report, err := inspect.AuditPackages(ctx, servers)
	if err := g.print(report, err); err != nil {
		return err
	}
	for _, s := range report.Servers {
		if len(s.Check.Failing(c.threshold())) > 0 {
			return exitFound
		}
		if s.Problem != nil || s.Check.IsIncomplete() {
			err = exitFailed
		}
	}
	return err
}

type auditVerifyCmd struct {
	Paths      []string `arg:"" optional:"" name:"path" help:"Log folders or files. Default: this machine's log."`
	Key        string   `placeholder:"KEY" help:"The public key, or a file that holds it. Default: this machine's."`
	Checkpoint []string `sep:"none" placeholder:"FILE" help:"A saved audit.checkpoint, whose records the log must contain."`
	From       string   `placeholder:"DAY" help:"Start at this day, if earlier days were archived."`
	Output
}

func (auditVerifyCmd) Help() string {
	return `Needs no network and no private key. Exits with 1, and names the first bad record, if the log was changed.`
}

func (c *auditVerifyCmd) Run(ctx context.Context, g *Globals) error {
	asked := audit.Check{Paths: c.Paths, Checkpoints: c.Checkpoint, Key: c.Key, From: c.From}
	answer, err := inspect.VerifyLog(ctx, audit.Folder(g.machine.StateDir), asked)
	return g.check(answer, err, exitFound, func() bool { return !answer.Value.(*inspect.LogVerdict).OK })
}

type auditKeyCmd struct{ Output }

func (c *auditKeyCmd) Run(g *Globals) error {
	key, err := inspect.PublicKey(audit.Folder(g.machine.StateDir))
	return g.print(&render.Answer{Lines: []render.Line{{Text: key}}, Value: map[string]string{"key": key}}, err)
}
