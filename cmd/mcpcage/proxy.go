package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile"
)

type proxyCmd struct {
	Name        string        `placeholder:"NAME" help:"The server to serve. It can be left out if the lock has only one."`
	CallTimeout time.Duration `default:"${call_timeout}" help:"How long one call may go without an answer or progress."`
}

func (c *proxyCmd) Run(ctx context.Context, g *Globals) error {
	machine, err := g.machine()
	if err != nil {
		return err
	}
	if c.CallTimeout <= 0 {
		return host.Errorf("--call-timeout must be above zero").Hint("give a duration such as 30s or 2h")
	}
	lock, err := g.load()
	if err != nil {
		return err
	}
	entry, err := c.entry(lock)
	if err != nil {
		return err
	}
	server := &host.Server{Machine: machine, Lock: lock, Name: entry.Name, Config: entry.Server, Packages: entry.Packages}
	if err := server.Check(); err != nil {
		return err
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
	switch server.Proxy(ctx, entry, host.Client{In: in, Out: out, Log: os.Stderr}, c.CallTimeout) {
	case host.Stopped:
		return exitFound
	case host.NotStarted:
		return exitFailed
	default:
		return nil
	}
}

func (c *proxyCmd) entry(lock *lockfile.File) (*lockfile.Entry, error) {
	switch names := lock.Names(); {
	case c.Name != "":
		return lock.Entry(c.Name)
	case len(names) == 1:
		return lock.Entry(names[0])
	case len(names) == 0:
		return nil, review.NoServers(lock.Path())
	default:
		return nil, host.Errorf("%s has %d servers", lock.Path(), len(names)).Hint("add --name with one of %s", strings.Join(names, ", "))
	}
}
