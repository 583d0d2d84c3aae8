package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/render"
)

type runCmd struct {
	ID           string   `name:"id" placeholder:"ID" help:"Its name in your personal lock. Default: one made from this line, so that another line is another server."`
	Mount        []string `group:"Grants" sep:"none" placeholder:"PATH[:rw]" help:"Let it read a folder or file, or with :rw, write it."`
	DenyFindings bool     `help:"At first use, exit with 2 and pin nothing if it has a high finding."`
	OnStdio
	Keys
}

func (runCmd) Help() string {
	return `It needs no repository. In a client's config, put it before the server's own line:

    mcpcage run --id files -- npx -y @modelcontextprotocol/server-filesystem /abs/path/docs`
}

func (c *runCmd) Run(ctx context.Context, g *Globals) error {
	machine, err := g.machine()
	if err != nil {
		return err
	}
	if g.LockPath != "" {
		return host.Errorf("run pins in your personal lock, not in one given with --lock").Hint("for that lock, use `mcpcage lock` and `mcpcage proxy`")
	}
	for _, mount := range c.Mount {
		if path, writable := strings.CutSuffix(mount, ":rw"); writable {
			c.Write = append(c.Write, path)
		} else {
			c.Read = append(c.Read, strings.TrimSuffix(mount, ":ro"))
		}
	}
	machine.Prompt = promptLogin
	status := newStatusLine(os.Stderr)
	server, report, err := review.Pin(ctx, machine, c.ID, c.edit(), review.RunOptions{Strict: c.Strict, DenyFindings: c.DenyFindings}, status.set)
	if status.close(); err != nil {
		return err
	}
	if report != nil {
		fmt.Fprint(os.Stderr, report.Text(render.Style{}))
	}
	if server == nil {
		return exitFindings
	}
	return c.serve(ctx, []*host.Server{server}, false)
}

// takeReference is for a line with no "--". It returns the words that are left over.
func (c *runCmd) takeReference() []string { return c.Command }
