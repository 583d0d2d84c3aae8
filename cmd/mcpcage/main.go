// Mcpcage locks an MCP server's definitions and code in a reviewed file, serves them only from there, and runs the
// server in a cage. See README.md.
//
// This package is only the command line. A command is a struct whose tags give kong its flags and help. Its Run method
// checks the flags, calls a package under internal, and prints the result. [Globals] finds mcp.lock for it, and
// [printer] chooses between text and JSON.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/installed"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/landlock"
)

// An exitCode ends a command that has already said all there is to say.
type exitCode int

const (
	exitFound    exitCode = 1 // the check found something, or the proxied server died
	exitFindings exitCode = 2 // under --deny-findings
	exitFailed   exitCode = 3 // mcpcage could not do it
)

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

type cli struct {
	Globals

	Lock    lockCmd    `cmd:"" group:"main" help:"Add or change a server in mcp.lock."`
	Proxy   proxyCmd   `cmd:"" group:"main" help:"Serve locked servers to a client over stdio."`
	Verify  verifyCmd  `cmd:"" group:"main" help:"Check that servers still match mcp.lock."`
	Protect protectCmd `cmd:"" group:"main" help:"Find and cage the servers in your clients' configs."`

	List    listCmd    `cmd:"" group:"review" help:"List what mcp.lock holds, or write a bill of materials."`
	Show    showCmd    `cmd:"" group:"review" help:"Show a server's definitions, grants and findings."`
	Diff    diffCmd    `cmd:"" group:"review" help:"Show how a server, or mcp.lock, has changed."`
	Approve approveCmd `cmd:"" group:"review" help:"Accept changed definitions or wider grants."`
	Remove  removeCmd  `cmd:"" group:"review" help:"Remove servers or agents from mcp.lock."`

	Grant   grantCmd   `cmd:"" group:"access" help:"Grant a server more access on this machine only."`
	Egress  egressCmd  `cmd:"" group:"access" help:"List blocked hosts, and allow or remove hosts."`
	Secrets secretsCmd `cmd:"" group:"access" help:"Store, list or remove secrets."`
	Login   loginCmd   `cmd:"" group:"access" help:"Sign in to a remote server or an OCI registry."`

	Doctor doctorCmd `cmd:"" group:"diagnose" help:"Show what each server is missing on this machine."`
	Exec   execCmd   `cmd:"" group:"diagnose" help:"Run a command in a server's cage."`
	Log    logCmd    `cmd:"" group:"diagnose" help:"Show the audit log."`
	Audit  auditCmd  `cmd:"" group:"diagnose" help:"Check packages for advisories, or verify the audit log."`
	Policy policyCmd `cmd:"" group:"diagnose" help:"Test and explain policy rules."`
	Taint  taintCmd  `cmd:"" group:"diagnose" help:"List or reset tainted sessions."`

	Run   runCmd   `cmd:"" group:"serve" help:"Lock a server on first use, and serve it."`
	Serve serveCmd `cmd:"" group:"serve" help:"Serve servers and agents over HTTP."`
	Ask   askCmd   `cmd:"" group:"serve" help:"Give an agent a task to do with its servers."`
	Push  pushCmd  `cmd:"" group:"serve" help:"Sign a server or agent, and upload it to an OCI registry."`
	Pull  pullCmd  `cmd:"" group:"serve" help:"Verify a pushed server or agent, and add it to mcp.lock."`

	Outdated   outdatedCmd   `cmd:"" group:"upkeep" help:"Show which servers have newer releases."`
	Unwrap     unwrapCmd     `cmd:"" group:"upkeep" help:"Undo protect --fix."`
	Cache      cacheCmd      `cmd:"" group:"upkeep" help:"Fill, verify or clean the cache of installed code."`
	Completion completionCmd `cmd:"" group:"upkeep" help:"Print a bash, zsh or fish completion script."`
	Version    versionCmd    `cmd:"" group:"upkeep" help:"Print mcpcage's version."`

	VersionFlag kong.VersionFlag `name:"version" hidden:""`
}

// commandGroups are the headings of --help and of docs/commands.md. They appear in the order of cli's fields.
var commandGroups = kong.Groups{
	"main":     "Main commands:",
	"review":   "Review servers and changes:",
	"access":   "Give a server access:",
	"diagnose": "Find out what happened:",
	"serve":    "Other ways to run and share servers:",
	"upkeep":   "Maintenance:",
}

func newParser(grammar *cli) (*kong.Kong, error) {
	grammar.Lock.KeyFlags = allKeyFlags()
	grammar.Run.KeyFlags = allKeyFlags()
	grammar.Grant.KeyFlags = personalKeyFlags()
	return kong.New(grammar, kong.Name("mcpcage"),
		kong.Description("Lock an MCP server's definitions and code, and run it in a cage."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), commandGroups, defaults())
}

func main() {
	sandbox.Init()
	landlock.Init()
	installed.DropNpmFolders()
	err := run(os.Args[1:])
	if err == nil {
		return
	}
	code, said := errors.AsType[exitCode](err)
	if !said {
		fmt.Fprint(os.Stderr, problem.Describe(err).Text())
		code = exitFailed
	}
	os.Exit(int(code))
}

func run(args []string) error {
	if command, globals := parseProxy(args); command != nil {
		return execute("proxy", globals, func(ctx context.Context) error { return command.Run(ctx, globals) })
	}
	var grammar cli
	parser, err := newParser(&grammar)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		return problem.New("no command given").
			Hint("start with `mcpcage protect` for the servers that your clients have, " +
				"or `mcpcage lock --name NAME -- COMMAND...` for a new server").
			Hint("see `mcpcage --help`")
	}
	if args[0] == completeWord {
		printCompletions(parser.Model.Node, args[1:])
		return nil
	}
	if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	command, err := parser.Parse(args)
	if refused, ok := errors.AsType[*kong.ParseError](err); ok && refused.Context != nil {
		return usageError(refused, args)
	} else if err != nil {
		return err
	}
	for _, flag := range command.Selected().Flags {
		if flag.Name == "format" {
			grammar.format = flag.Target.String()
		}
	}
	return execute(command.Selected().Name, &grammar.Globals, func(ctx context.Context) error {
		command.BindTo(ctx, (*context.Context)(nil))
		return command.Run(&grammar.Globals)
	})
}

func execute(name string, g *Globals, command func(context.Context) error) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if name != "version" && name != "completion" { // which work with no home folder
		err = g.findMachine()
	}
	if err == nil {
		err = command(ctx)
	}
	g.finish(err)
	g.tellUnchecked(name)
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted; nothing was changed")
	}
	_, said := errors.AsType[exitCode](err)
	if isForClient := name == "proxy" || name == "run"; isForClient && err != nil && !said {
		return new(OnStdio).serveSettled(ctx, nil, err)
	}
	return err
}

var errStrayArgument = errors.New("unexpected argument")

// isStray reports whether a line was refused for an argument that has no place in it.
func isStray(err *kong.ParseError) bool {
	if line := err.Context; line.Error != nil {
		unread := line.Path[len(line.Path)-1].Remainder()
		return len(unread) > 0 && (unread[0] == "--" || !strings.HasPrefix(unread[0], "-"))
	}
	return errors.Is(err, errStrayArgument)
}

func usageError(err *kong.ParseError, args []string) error {
	e := problem.New("%w", err)
	has := func(prefix string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, prefix) })
	}
	switch command, hasDashes := args[0], slices.Contains(args, "--"); {
	case command == "proxy" && isStray(err):
		e = e.Hint("name one server with --name NAME, or none for all")
	case command == "serve" && has("--name"):
		e = e.Hint("name the servers without a flag, as in `mcpcage serve files`")
	case command == "lock" && has("--dry-run") && !hasDashes, command == "diff" && has("--latest"):
		e = e.Hint("`mcpcage verify --latest` previews an update")
	case command == "lock" && hasDashes && isStray(err):
		e = e.Hint("a server's command, or after a name all of its arguments, must come after --")
	case command != "lock" && command != "run" || hasDashes:
	case (has("http://") || has("https://")) && !slices.Contains(args, "--url"):
		e = e.Hint("a remote server's address goes after --url, and a local server's command after --")
	default:
		e = e.Hint("a server's command goes after --, as in `mcpcage lock --name NAME -- npx -y PACKAGE`; " +
			"after a name, so do arguments that start with a dash")
	}
	if command := err.Context.Selected(); command != nil {
		return e.Hint("see `mcpcage %s --help`", command.Path())
	}
	return e.Hint("see `mcpcage --help`")
}
