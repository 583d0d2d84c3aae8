package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/render"
)

// Asking is the flag of every command that may ask.
type Asking struct {
	Yes bool `short:"y" help:"Answer yes, in place of being asked."`
}

// confirm shows a report on out and asks on the terminal. It takes the servers and agents out of a report that it has shown.
// Without a terminal it fails rather than wait, having shown the report if always is set.
func (a Asking) confirm(ctx context.Context, out *os.File, always bool) review.Confirm {
	return func(report *render.Report, question string) error {
		if a.Yes {
			return nil
		}
		canAsk := term.IsTerminal(int(os.Stdin.Fd()))
		if canAsk || always {
			fmt.Fprint(out, report.Text(styleOf(out)))
			report.Servers, report.Agents = nil, nil
		}
		if !canAsk {
			return host.Errorf("there is no terminal to ask on, so nothing was approved").Hint("if a person has reviewed it, pass --yes")
		}
		return askOnTerminal(ctx, question, "nothing was approved")
	}
}

// askOnTerminal returns nil for a yes.
func askOnTerminal(ctx context.Context, question, otherwise string) error {
	fmt.Fprint(os.Stderr, question+" [y/N] ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answered:
		if answer != "y" && answer != "yes" {
			return host.Errorf("%s", otherwise)
		}
		return nil
	}
}
