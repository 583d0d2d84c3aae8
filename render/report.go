package render

import (
	"fmt"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A Report is the outcome of a command that compares, shows or changes servers.
type Report struct {
	Lock    string // the path of mcp.lock
	Written bool   // the command changed that file
	Servers []Server
	Agents  []Agent
	Notes   []string
	// Bypasses are the servers in the project's client configs that don't go through mcpcage.
	Bypasses []Bypass
	// FailOn is the severity at which a vulnerability is an error, or Unknown for none.
	FailOn advisory.Severity
	// Full spells out every definition and finding.
	Full bool
	// Unfold says how to see all of a long change. If it is set, such a change is summed up.
	Unfold string
	// Source is the file whose lines SARIF and Annotations point at. They need it.
	Source *lockfile.File
}

// A Bypass is an entry of a client's config, or a whole config that can't be read, which then has no Name.
type Bypass struct {
	Name   string `json:"name,omitempty"`
	Config string `json:"config"` // from the project folder
	Line   int    `json:"line,omitempty"`
	Reason string `json:"reason"`
}

func (r *Report) bypassLines() (lines []string) {
	for _, b := range r.Bypasses {
		if b.Name == "" {
			lines = append(lines, fmt.Sprintf("WARNING: %s may bypass mcp.lock: %s", b.Config, b.Reason))
		} else {
			lines = append(lines, fmt.Sprintf("WARNING: %s:%d: %q bypasses mcp.lock: %s", b.Config, b.Line, b.Name, b.Reason))
		}
	}
	if lines != nil {
		lines = append(lines,
			"hint: `mcpcage protect --fix` makes a server go through mcpcage; verify --strict fails on each of these")
	}
	return lines
}

// A Status is the outcome for one server, agent or item of the cache.
type Status string

// The outcomes.
const (
	Locked  Status = "locked"  // `mcpcage lock` captured the server
	OK      Status = "ok"      // verify found the locked definitions
	Changed Status = "changed" // the same, but its info, capabilities or protocol revision changed
	Drift   Status = "drift"
	Failed  Status = "failed"  // it couldn't be captured or checked
	Skipped Status = "skipped" // it lacks a credential here
	Widened Status = "widened" // it is granted more than in another version of mcp.lock
	Waiting Status = "waiting" // for approval on this machine
	Denied  Status = "denied"  // it has a high finding, so mcp.lock was not written
	Added   Status = "added"   // since another version of mcp.lock
	Removed Status = "removed"

	// These are only for an item of the cache.
	Damaged  Status = "damaged"
	Outdated Status = "outdated"
	InUse    Status = "in use"
)

// A Server is one server's part of a Report.
type Server struct {
	Name    string
	Status  Status
	Config  lockfile.Server
	Runtime string // that built its cage
	Engine  string // that stands behind the runtime, if its name doesn't say
	// Gaps are what the cage doesn't enforce, apart from limits. WhyWeaker says why it is not a stronger one.
	Gaps, WhyWeaker []string

	// Package and Version name the pinned package, and Packages counts its
	// whole tree. They are empty for code that is not pinned.
	Package, Version string
	Packages         int
	Commit           string // that the package is built from, if it comes from git
	ImageDigest      string // of Config.PinnedImage
	Provenance       Provenance

	// Memory, in bytes, and Pids are the limits that apply, set or not. Unenforced names those that don't hold.
	Memory, Pids int64
	Unenforced   []string

	Age *ReleaseAge // if its packages were resolved with a minimum age

	// Tried lists the unlisted hosts that the server tried while it was captured.
	Tried []string

	// Pins and EarlierImage, a digest, say how the code differs from what the report compares it with.
	Pins         []PinChange
	EarlierImage string

	Definitions *lockfile.Definitions // nil if it failed
	Changes     []lockfile.Change
	Grants      []lockfile.GrantChange
	Findings    []findings.Finding
	Advisories  *PackageCheck // nil if it has no packages, or the command makes no check
	Personal    lockfile.Grants
	Policy      lockfile.Policy // the rules in mcp.lock that can apply to the server
	Approval    string          // whether this machine has approved the server, if the report is about that
	Notes       []string        // shown before the changes
	Hints       []string        // shown after them
	Problem     *problem.Description
	Request     *Request // if a person is asked only about its grants
}

// Text returns the report for standard output. It leaves out each server's Problem, which belongs on standard error.
func (r *Report) Text(style Style) string {
	p := printer{Style: style}
	inFull := slices.DeleteFunc(slices.Clone(r.Servers), func(s Server) bool { return s.Request != nil })
	for _, s := range inFull {
		s.Problem = nil
		p.server(s, r)
	}
	p.requests(r)
	for _, a := range r.Agents {
		if a.Status == Waiting && !r.Full {
			a = a.withShortPrompt()
		}
		p.agent(a, r.Full)
	}
	if p.folded {
		p.hints("", []string{r.Unfold})
	}
	p.lines("", alarm, alarms(inFull)...)
	p.lines("", yellow, r.bypassLines()...)
	var whyWeaker []string // which is the same for most servers
	for _, s := range r.Servers {
		whyWeaker = lockfile.AddOnce(whyWeaker, s.WhyWeaker...)
	}
	p.lines("", "", slices.Concat(whyWeaker, r.lookUpNotes(), r.Notes)...)
	return p.String()
}

var statusColors = map[Status]string{
	Locked:  green,
	OK:      green,
	Changed: yellow,
	Drift:   red,
	Failed:  red,
	Skipped: yellow,
	Denied:  red,
	Widened: red,
	Waiting: yellow,
	Added:   yellow,
	Removed: yellow,

	Malware:    red,
	Vulnerable: red,
}

// server writes one server's part of a report, with what matters most first.
func (p *printer) server(s Server, r *Report) {
	summary := ""
	if s.Definitions != nil {
		summary = fmt.Sprintf(" (%s; protocol %s)", counts(s.Definitions), s.Definitions.Protocol)
	}
	p.heading(s.Name, statusColors[s.Status], s.outcome(), summary)
	if s.Problem != nil {
		p.fact("reason", s.Problem.Message)
	}
	if s.Definitions != nil {
		p.facts(s)
	}
	if r.Full {
		p.keys(s)
	}
	p.warnings(s.warnings())
	p.grantChanges(s.shownGrants())
	for _, same := range s.loudFindings(findings.High, true) {
		p.finding(false, same...)
	}
	p.lines("  ", alarm, s.suspectPins()...)
	for _, line := range s.advisoryLines() {
		p.lines("  ", string(line.Tone), line.Text)
	}
	p.lines("  ", yellow, s.scriptLines()...)
	fold := r.Unfold != ""
	if !r.Full {
		p.findings(s, fold)
	}
	p.details(s, fold)
	if r.Full && s.Definitions != nil {
		p.definitions(s)
	}
	if r.Full {
		p.everyFinding(s)
	}
	p.hints("  ", s.Hints)
}

// lookUpNotes has the lines about look-ups, each once for all servers.
func (r *Report) lookUpNotes() []string {
	return slices.Concat(r.advisoryNotes(), r.publishersNotChecked(), AgesNotChecked(r.Servers))
}

// details writes a server's notes, and how its definitions and dependencies differ.
func (p *printer) details(s Server, fold bool) {
	p.lines("  note: ", "", slices.Concat(s.Age.Lines(), s.Notes)...)
	p.changes(s.Changes, fold)
	p.dependencies(s, fold)
	if s.EarlierImage != "" {
		p.lines("  ", "", "image "+s.EarlierImage+" -> "+s.ImageDigest)
	}
}
