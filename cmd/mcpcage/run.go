package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/share"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

type runCmd struct {
	ID           string `name:"id" placeholder:"ID" help:"The server's name in your personal lock. Default: derived from the whole command line."`
	DenyFindings bool   `help:"At first use, exit with 2 and pin nothing if there is a high finding."`
	Aging
	Pulling
	OnStdio
	KeyFlags
	ServerLine
	Mount []string `group:"Grants" sep:"none" placeholder:"PATH[:rw]" help:"Grant read access to a path, or with :rw, write access."`

	reference string // of a pushed server, in place of a command
}

func (runCmd) Help() string {
	return `Needs no project. In a client's config, put mcpcage run before the server's own command:

    mcpcage run --id files -- npx -y @modelcontextprotocol/server-filesystem /abs/path/docs

Or name a pushed server, which is pulled first. --key and --yes apply to that pull:

    mcpcage run registry.example/team/files:1.0`
}

func (c *runCmd) Run(ctx context.Context, g *Globals) error {
	g.machine.MinAge = c.MinAge
	if g.LockPath != "" {
		return problem.New("run pins in your personal lock, not in a file given with --lock").
			Hint("for that file, use `mcpcage lock` and `mcpcage proxy`")
	}
	edit, err := c.edit()
	if err != nil {
		return err
	}
	g.machine.Advisor.FromClient = true
	if c.reference != "" {
		return c.runPulled(ctx, g, edit)
	} else if err := c.refuseFlags("a command's own flags go after --"); err != nil {
		return err
	}
	g.machine.Prompt = promptLogin
	options := review.RunOptions{Strict: c.Strict, DenyFindings: c.DenyFindings}
	server, report, err := review.Pin(ctx, g.machine, c.ID, edit, options, g.progress())
	g.endProgress()
	if err != nil {
		return err
	}
	if report != nil {
		fmt.Fprint(os.Stderr, report.Text(render.Style{}))
	}
	if server == nil {
		return exitFindings
	}
	return c.serveSettled(ctx, []*host.Server{server}, nil)
}

func (c *runCmd) edit() (review.Edit, error) {
	edit, err := c.editWith(c.KeyFlags)
	for _, mount := range c.Mount {
		if path, writable := strings.CutSuffix(mount, ":rw"); writable {
			edit.Write = append(edit.Write, path)
		} else {
			edit.Read = append(edit.Read, strings.TrimSuffix(mount, ":ro"))
		}
	}
	return edit, err
}

// serversOfRun is a [clients.RunReader].
func serversOfRun(s *host.Server, args []string, dir string) []string {
	var grammar cli
	parser, err := newParser(&grammar)
	if err == nil {
		// A line with --help mustn't print that, or end this process.
		parser.Stdout, parser.Exit = io.Discard, func(int) {}
		_, err = parser.Parse(args)
	}
	edit, flaw := grammar.Run.edit()
	if err != nil || flaw != nil {
		return nil
	}
	if grammar.Run.reference == "" {
		edit.Dir = dir
		id, _ := review.DerivedID(s.Machine(), edit) // a line that run refuses starts no server
		return strings.Fields(id)
	}
	ref, err := share.Parse(grammar.Run.reference)
	if err != nil {
		return nil
	}
	return share.PulledServers(s.Machine().StateDir, s.Lock(), ref, dir)
}

// AfterApply takes a reference from a line with no "--", which can have no command.
func (c *runCmd) AfterApply(line *kong.Context) error {
	if slices.Contains(line.Args, "--") {
		return nil
	}
	if len(c.Command) > 0 && share.IsReference(c.Command[0]) {
		c.reference, c.Command = c.Command[0], c.Command[1:]
	}
	if len(c.Command) > 0 {
		return fmt.Errorf("%w %s", errStrayArgument, c.Command[0])
	}
	return nil
}

func (c *runCmd) runPulled(ctx context.Context, g *Globals, edit review.Edit) error {
	edit.Command = nil // which is empty once the reference is taken from it
	if !reflect.ValueOf(edit).IsZero() {
		return problem.New("a pushed server brings its own keys, so run takes none with a reference").
			Hint("give the server an --id, and more access with `mcpcage grant ID`")
	}
	request := review.PullRequest{Name: c.ID, ServerOnly: true, DenyFindings: c.DenyFindings}
	names, err := c.pullToServe(ctx, g, []string{c.reference}, request)
	if err != nil {
		return err
	}
	servers, err := g.openSome(names, nil)
	if err != nil {
		return err
	}
	return c.serveSettled(ctx, servers, nil)
}
