package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/render/problem"
)

// A Checkup is the outcome of doctor or cache fill. JSON members may be added, and never change or go.
type Checkup struct {
	Lock      string          `json:"lock,omitempty"`
	OK        bool            `json:"ok"`
	Machine   []Check         `json:"machine,omitempty"`
	SelfTests []SelfTest      `json:"self_tests,omitempty"`
	Servers   []ServerCheckup `json:"servers"`
	Agents    []ServerCheckup `json:"agents,omitempty"`
	Notes     []string        `json:"notes,omitempty"`
}

// A ServerCheckup is one server's or agent's part of a Checkup.
type ServerCheckup struct {
	Name     string   `json:"name"`
	OK       bool     `json:"ok"`
	Checks   []Check  `json:"checks"`
	Warnings []string `json:"warnings,omitempty"`
	// Blocked doesn't count for OK.
	Blocked []Blocked `json:"blocked,omitempty"`
}

// Blocked is something that a server was refused. Its text may be the server's.
type Blocked struct {
	Detail string    `json:"detail"`
	Hints  []string  `json:"hints,omitempty"`
	Time   time.Time `json:"time"`
}

// A Check is one thing that a server needs.
type Check struct {
	Name   string   `json:"check"`
	OK     bool     `json:"ok"`
	Detail string   `json:"detail"`
	Hints  []string `json:"hints,omitempty"`
}

// Text returns the checkup for standard output.
func (c *Checkup) Text(style Style) string {
	p := printer{Style: style}
	if len(c.Machine)+len(c.SelfTests) > 0 {
		p.WriteString(p.paint(bold, "this machine") + ":\n")
		p.checks(c.Machine)
		p.selfTests(c.SelfTests)
	}
	for _, s := range slices.Concat(c.Servers, c.Agents) {
		switch {
		case !s.OK:
			p.heading(s.Name, red, "not ready", "")
		case len(s.Blocked) > 0:
			p.heading(s.Name, yellow, "ready to start", ", but its results may be wrong if it needs what was blocked")
		default:
			p.heading(s.Name, green, "ready", "")
		}
		p.checks(s.Checks)
		p.blocked(s.Blocked)
		p.warnings(s.Warnings)
	}
	p.lines("", "", c.Notes...)
	return p.String()
}

func (p *printer) checks(checks []Check) {
	for _, check := range checks {
		mark := p.paint(green, "ok     ")
		if !check.OK && check.Name == "malware" {
			mark = p.paint(red, "REFUSED")
		} else if !check.OK {
			mark = p.paint(red, "MISSING")
		}
		p.lines("  "+mark+" ", "", check.Name+": "+check.Detail)
		p.hints("          ", check.Hints)
	}
}

func (p *printer) blocked(blocked []Blocked) {
	for _, b := range blocked {
		p.lines("  "+p.paint(yellow, "BLOCKED")+" ", "", b.Time.Local().Format(time.DateTime)+": "+b.Detail)
		p.hints("          ", b.Hints)
	}
	if len(blocked) > 0 {
		p.lines("  ", "", "a server chooses what it tries, so allow only what you expect it to need")
	}
}

// JSON returns the checkup as one JSON object.
func (c *Checkup) JSON() string { return marshal(c) }

// A CacheReport is the outcome of cache verify or cache clean.
type CacheReport struct {
	Cache string      `json:"cache"`
	Items []CacheItem `json:"items"`
	Hints []string    `json:"hints,omitempty"`
}

// A CacheItem is one thing in the cache.
type CacheItem struct {
	Kind   string `json:"kind"`
	Label  string `json:"label"`
	Bytes  int64  `json:"bytes"`
	Status Status `json:"status"` // OK, Damaged or Outdated; Removed or InUse
}

// Has reports whether an item has the status.
func (r *CacheReport) Has(status Status) bool {
	return slices.ContainsFunc(r.Items, func(item CacheItem) bool { return item.Status == status })
}

// Text returns the report for standard output.
func (r *CacheReport) Text(style Style) string {
	var b strings.Builder
	for _, item := range r.Items {
		color := cmp.Or(map[Status]string{Damaged: red, InUse: yellow, Outdated: yellow}[item.Status], green)
		status := style.paint(color, string(item.Status))
		fmt.Fprintf(&b, "%s: %s (%s, %s)\n",
			problem.Escape(item.Label), status, problem.Escape(item.Kind), size(item.Bytes))
	}
	if len(r.Items) == 0 {
		b.WriteString(problem.Escape(r.Cache) + " holds nothing to go through\n")
	}
	return b.String() + problem.HintLines("", r.Hints)
}

// JSON returns the report as one JSON object.
func (r *CacheReport) JSON() string { return marshal(r) }
