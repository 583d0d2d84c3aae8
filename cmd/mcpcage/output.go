package main

import (
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/render"
)

// Output is the flag of every command that prints a report.
type Output struct {
	Format string `enum:"text,json" default:"text" help:"The report's format: text or json."`
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// report does the work with progress shown, prints its report, and returns the exit code.
func (o Output) report(strict bool, work func(review.Progress) (*render.Report, error)) error {
	status := newStatusLine(os.Stderr)
	report, err := work(status.set)
	status.close()
	if err != nil {
		if o.Format == "json" {
			fmt.Print(render.NewProblem(err).JSON())
		}
		return err
	}

	text := report.Text(render.Style{Color: isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""})
	if o.Format == "json" {
		text = report.JSON()
	}
	if _, err := fmt.Print(text); err != nil {
		return err
	}
	// Drift outranks a failure, so that a job which puts up with the one can't miss the other.
	var result error
	for _, s := range report.Servers {
		if s.Problem != nil {
			fmt.Fprint(os.Stderr, s.Problem.Text())
		}
		if s.Status == render.Drift || s.Status == render.Changed && strict {
			result = exitFound
		} else if s.Status == render.Failed && result == nil {
			result = exitFailed
		}
	}
	return result
}
