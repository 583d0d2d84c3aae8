package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render"
)

// Output is the flag of every command that prints a report.
type Output struct {
	Format string `enum:"text,json" default:"text" help:"The report's format: text or json."`
}

// GateOutput is the flag of the commands that CI runs.
type GateOutput struct {
	Format string `enum:"text,json,markdown,sarif" default:"text" help:"The report's format: text, json, markdown or sarif."`
	Full   bool   `help:"Show all of a long change, instead of a summary."`
}

// fold has a report sum up long changes, unless --full was given.
func (o GateOutput) fold(report *render.Report) {
	if !o.Full {
		report.Unfold = "add --full to see all of the change"
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// canDraw reports whether f is a terminal that takes colours and cursor movements.
func canDraw(f *os.File) bool { return isTerminal(f) && os.Getenv("TERM") != "dumb" && takesEscapes(f) }

func styleOf(f *os.File) render.Style {
	return render.Style{Color: canDraw(f) && os.Getenv("NO_COLOR") == ""}
}

// A printer shows a command's progress, and then its report or its failure.
type printer struct {
	format  string // of the command's --format
	status  *statusLine
	printed bool // standard output has a report, so a failure adds no second JSON object
}

// A printable is any of render's reports.
type printable interface {
	Text(render.Style) string
	JSON() string
}

// progress shows steps until a report is printed, or endProgress is called.
func (p *printer) progress() host.Progress {
	if p.status == nil {
		p.status = newStatusLine()
	}
	return p.status.set
}

func (p *printer) endProgress() {
	if p.status != nil {
		p.status.close()
		p.status = nil
	}
}

// aside returns the stream for text that is no part of the report. A script must find only the report on its own.
func (p *printer) aside() *os.File {
	if p.format == "text" {
		return os.Stdout
	}
	return os.Stderr
}

// print takes the results of a command's work. It prints the report, or else returns the error.
func (p *printer) print(report printable, err error) error {
	switch {
	case err != nil:
		return err
	case p.format == "json":
		return p.write(report.JSON())
	}
	return p.write(report.Text(styleOf(os.Stdout)))
}

func (p *printer) write(text string) error {
	p.endProgress()
	p.printed = true
	_, err := fmt.Print(text)
	return err
}

// finish gives a script the error that a command ended with.
func (p *printer) finish(err error) {
	p.endProgress()
	if err != nil && p.format == "json" && !p.printed {
		_ = p.write(render.FailureJSON(err)) // standard error gets it too
	}
}

// check is print for a report that can end the command with a code, if failed says so.
func (p *printer) check(report printable, err error, code exitCode, failed func() bool) error {
	err = p.print(report, err)
	if err == nil && failed() {
		return code
	}
	return err
}

// report is print for a report on servers, and returns its exit code.
func (p *printer) report(report *render.Report, err error) error {
	drifted := func(s render.Server) bool { return s.Status == render.Drift }
	if err == nil && report.Written && !slices.ContainsFunc(report.Servers, drifted) {
		report.Unfold = "`mcpcage show` lists all definitions and findings"
		if report.Source != nil && store.CheckoutOf(report.Source.Root()) != "" {
			report.Unfold = "`mcpcage diff --base HEAD --full` shows all of the change, and `mcpcage show` all definitions"
		}
	}
	if err := p.print(report, err); err != nil {
		return err
	}
	return exitFor(report, drifted)
}

// printForCI is print with the formats of [GateOutput], and with annotations in GitHub Actions.
func (p *printer) printForCI(report *render.Report, err error) error {
	switch {
	case err != nil:
	case p.format == "markdown":
		err = p.write(report.Markdown())
	case p.format == "sarif":
		err = p.write(report.SARIF(review.RepositoryPath(report.Source)))
	default:
		err = p.print(report, nil)
	}
	if err == nil && os.Getenv("GITHUB_ACTIONS") == "true" { // whose runner reads both streams
		fmt.Fprint(p.aside(), report.Annotations(review.RepositoryPath(report.Source)))
	}
	return err
}

// exitFor prints the servers' errors, and returns the exit code. What was found
// outranks a failure, so that a job which puts up with failures can't miss drift.
func exitFor(report *render.Report, found func(render.Server) bool) error {
	for _, s := range report.Servers {
		if s.Problem == nil {
			continue
		}
		failure, name := *s.Problem, strconv.Quote(s.Name)
		if len(report.Servers) > 1 && !strings.Contains(failure.Message, name) {
			failure.Message = name + ": " + failure.Message
		}
		fmt.Fprint(os.Stderr, failure.Text())
	}
	has := func(status render.Status) bool {
		return slices.ContainsFunc(report.Servers, func(s render.Server) bool { return s.Status == status }) ||
			slices.ContainsFunc(report.Agents, func(a render.Agent) bool { return a.Status == status })
	}
	switch {
	case slices.ContainsFunc(report.Servers, found), has(render.Malware):
		return exitFound
	case has(render.Denied):
		return exitFindings
	case has(render.Failed):
		return exitFailed
	}
	return nil
}
