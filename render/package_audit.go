package render

import (
	"strings"

	"github.com/mcpcage/mcpcage/render/problem"
)

// A PackageAudit is the outcome of audit packages. JSON members may be added, and never change or go.
type PackageAudit struct {
	Lock    string          `json:"lock"`
	Servers []AuditedServer `json:"servers"`
}

// An AuditedServer has either a check of its packages, or the reason why it has none, or an error.
type AuditedServer struct {
	Name       string               `json:"name"`
	Check      *PackageCheck        `json:"package_check,omitempty"`
	NotChecked string               `json:"not_checked,omitempty"`
	Problem    *problem.Description `json:"error,omitempty"`
}

// Text returns every advisory in full.
func (a *PackageAudit) Text(style Style) string {
	p := printer{Style: style}
	for _, s := range a.Servers {
		p.auditHeading(s)
		for _, found := range s.Check.those(func(Advisory) bool { return true }) {
			line := found.line()
			p.lines("  ", string(line.Tone), line.Text)
			if found.Summary != "" {
				p.lines(gutter, "", found.Summary)
			}
			p.lines("    path: ", "", strings.Join(found.Path, " > "))
			if found.Suppressed == "" {
				p.lines("    ", "", found.Advice())
			}
		}
	}
	p.lines("", "", AdvisoryNotes(listOf(a.Servers, func(s AuditedServer) *PackageCheck { return s.Check })...)...)
	return p.String()
}

// Advice joins the remedy and its command.
func (a Advisory) Advice() string {
	if a.Command == "" {
		return a.Remedy
	}
	return a.Remedy + ": `" + a.Command + "`"
}

func (p *printer) auditHeading(s AuditedServer) {
	switch c := s.Check; {
	case s.Problem != nil:
		p.heading(s.Name, red, "not checked", ": "+s.Problem.Message)
		p.hints("  ", s.Problem.Hints)
	case c == nil:
		p.heading(s.Name, yellow, "not checked", ": "+s.NotChecked)
	case c.Brief() != "":
		p.heading(s.Name, red, c.Brief(), "")
	case c.Checked == 0:
		p.heading(s.Name, yellow, "not checked", "")
	case c.IsIncomplete():
		p.heading(s.Name, yellow, "partly checked", "")
	case len(c.Advisories) > 0:
		p.heading(s.Name, green, "only suppressed advisories", " in "+count(c.Checked, "package"))
	default:
		p.heading(s.Name, green, "no known advisories", " in "+count(c.Checked, "package"))
	}
}

// JSON returns the audit as one JSON object.
func (a *PackageAudit) JSON() string { return marshal(a) }
