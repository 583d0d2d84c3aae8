package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
)

type proxyCmd struct {
	Name string `placeholder:"NAME" help:"The server to serve. It can be left out if the lock has only one."`
	Serving
}

func (c *proxyCmd) Run(ctx context.Context, g *Globals) error {
	server, err := g.openOne(c.Name, "--name with", nil)
	if err != nil {
		return err
	}
	server.Strict = c.Strict
	return c.serve(ctx, server)
}

// Serving has the flags of proxy and run.
type Serving struct {
	Strict      bool          `help:"Wait for a person's approval at first use too."`
	CallTimeout time.Duration `default:"${call_timeout}" help:"How long one call may go without an answer or progress."`
	EgressHold  time.Duration `default:"${egress_hold}" help:"How long a connection to an unlisted host waits for egress allow. 0 refuses it at once."`
	EnvFile     string        `placeholder:"FILE" help:"Take the values of the server's variables from this file of NAME=value lines."`
	PolicyFiles
	Session string `placeholder:"ID" help:"Share taint with the proxies that have this id. Default: with those of the same client process."`
}

func (c Serving) serve(ctx context.Context, server *host.Server) error {
	if c.CallTimeout <= 0 {
		return host.Errorf("--call-timeout must be above zero").Hint("give a duration such as 30s or 2h")
	}
	server.PolicyFiles, server.Session = c.paths(), c.Session
	if c.EnvFile != "" {
		var err error
		if server.EnvFile, err = host.ReadEnvFile(host.Expand(c.EnvFile, "${root}")); err != nil { // see findLock
			return err
		}
	}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprintln(os.Stderr, "mcpcage: waiting for an MCP client on standard input; this command belongs in a client's config")
	}

	// A client that goes away must end the proxy in good order, not kill it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	in, restoreIn := pollable(os.Stdin)
	defer restoreIn()
	out, restoreOut := pollable(os.Stdout)
	defer restoreOut()
	switch outcome, err := server.Proxy(ctx, host.Client{In: in, Out: out, Log: os.Stderr}, c.CallTimeout, c.EgressHold); {
	case err != nil:
		return err
	case outcome == host.Stopped:
		return exitFound
	case outcome == host.NotStarted:
		return exitFailed
	default:
		return nil
	}
}
