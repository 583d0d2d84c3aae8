package main

import (
	"context"
	"fmt"
	"os"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/clients"
	"github.com/mcpcage/mcpcage/render/problem"
)

// Configs are the flags that choose clients' configs.
type Configs struct {
	Config  []string `sep:"none" placeholder:"FILE" help:"Read this config file instead of the clients' usual files."`
	Client  []string `placeholder:"CLIENT" help:"Read only this client's configs: claude-desktop, claude-code, cursor, vscode, windsurf, devin, copilot, gemini, codex, zed, opencode, cline, kiro, junie, amp, goose or continue."`
	Project string   `placeholder:"DIR" help:"The project folder. Default: the nearest at or above the working folder."`
}

func (c Configs) look(g *Globals) (*clients.Survey, error) {
	if g.LockPath != "" {
		return nil, problem.New("a config's servers go in its project's mcp.lock, or your personal lock").
			Hint("leave out --lock; --project names the project")
	}
	return clients.Look(g.machine, clients.Search{Configs: c.Config, Clients: c.Client, Project: c.Project})
}

type protectCmd struct {
	Names          []string `arg:"" optional:"" name:"entry" help:"With --fix, the config entries to rewrite. Default: all."`
	Inspect        bool     `xor:"work" help:"Also start each server in a cage, and show its findings."`
	Fix            bool     `xor:"work" help:"Lock each server and rewrite its entry to use mcpcage. Asks first."`
	Writable       bool     `help:"With --fix, make the paths in each entry writable."`
	MoveSecrets    bool     `help:"With --fix, move clear-text secrets to the secret store."`
	Egress         []string `placeholder:"SERVER=HOST" help:"With --fix, allow a server to connect to a host."`
	InstallScripts []string `placeholder:"SERVER=PACKAGE" help:"With --fix, run a package's install scripts in a cage."`
	Configs
	Aging
	Asking
	Output
}

func (protectCmd) Help() string {
	return `Without --fix or --inspect, protect changes nothing and starts no server. Exits with 1 if a server is not
caged.`
}

func (c *protectCmd) Run(ctx context.Context, g *Globals) error {
	g.machine.MinAge = c.MinAge
	if !c.Fix && (c.Writable || c.MoveSecrets || len(c.Names)+len(c.Egress)+len(c.InstallScripts) > 0) {
		return problem.New("names, --writable, --move-secrets, --egress and --install-scripts are for --fix").
			Hint("add --fix; to take one file, use --config FILE")
	}
	if c.Fix {
		g.machine.Prompt = promptLogin
		notice := newNotices()
		g.machine.Unlisted = func(server, host string) { // a server may wait for its host until the timeout
			notice(server + ": refused a connection to " + host + "; if the server hangs, press Ctrl-C and add --egress " +
				problem.ShellWord(server+"="+host))
		}
	}
	survey, err := c.look(g)
	if err == nil && c.Fix {
		survey, err = c.fix(ctx, g, survey)
	} else if err == nil && c.Inspect {
		survey.Inspect(ctx, g.progress())
		err = ctx.Err()
	}
	if err == nil {
		err = g.print(survey.Answer(), nil)
	}
	switch {
	case err != nil:
		return err
	case survey.Uncaged() > 0:
		return exitFound
	case survey.HasFailures():
		return exitFailed
	}
	return nil
}

func (c *protectCmd) fix(ctx context.Context, g *Globals, survey *clients.Survey) (*clients.Survey, error) {
	options := clients.FixOptions{
		Names: c.Names, Writable: c.Writable, MoveSecrets: c.MoveSecrets, Yes: c.Yes, Egress: c.Egress,
		InstallScripts: c.InstallScripts,
	}
	plan, err := survey.Plan(ctx, options)
	if err != nil || plan.IsEmpty() {
		return survey, err
	}
	fmt.Fprint(g.aside(), plan.Answer().Text(styleOf(g.aside())))
	if !c.Yes && !isTerminal(os.Stdin) {
		return nil, problem.New("there is no terminal to ask on, so nothing was changed").
			Hint("if a person has reviewed the plan, pass --yes")
	} else if !c.Yes {
		if err := askOnTerminal(ctx, "Lock these servers, and rewrite their entries?", "nothing was changed"); err != nil {
			return nil, err
		}
	}
	// --yes was given before any server had named a host or a path, so it grants none.
	return plan.Apply(ctx, func(question string) bool {
		return !c.Yes && askOnTerminal(ctx, question, "no") == nil
	}, g.progress())
}
