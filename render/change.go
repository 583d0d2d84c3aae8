package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
)

// quiet reports whether a finding is suppressed, other than by the very change that is being shown.
func (s Server) quiet(f findings.Finding) bool {
	suppresses := func(c lockfile.GrantChange) bool { return c.Key == "suppress" && strings.HasPrefix(c.New, f.Key) }
	return f.Suppressed != "" && !slices.ContainsFunc(s.Grants, suppresses)
}

// where names the field of a finding.
func where(f findings.Finding) string {
	place := itemName(f.Kind, f.Name)
	if f.Field != "" {
		place += " at " + problem.Escape(f.Field)
	}
	return place
}

func (p *printer) grantChanges(changes []lockfile.GrantChange) {
	for _, c := range changes {
		if c.Widens {
			p.lines("  ", alarm, "WIDER: "+c.String())
		} else {
			p.fact("no wider", c.String())
		}
	}
}

// widenings returns the changes that grant more.
func widenings(changes []lockfile.GrantChange) []lockfile.GrantChange {
	return slices.DeleteFunc(slices.Clone(changes), func(c lockfile.GrantChange) bool { return !c.Widens })
}

// findings puts the most severe last, where a terminal leaves them in sight.
// Unless all is set, the low and suppressed findings are only counted.
func (p *printer) findings(server Server, all bool) {
	quiet := 0
	for _, severity := range []findings.Severity{findings.Low, findings.Medium, findings.High} {
		for _, f := range server.Findings {
			switch {
			case f.Severity != severity:
			case !all && (severity == findings.Low || server.quiet(f)):
				quiet++
			default:
				p.finding(f)
			}
		}
	}
	if quiet == 1 {
		p.fact("note", "1 more finding is low or suppressed; `mcpcage show` lists it")
	} else if quiet > 1 {
		p.fact("note", fmt.Sprint(quiet, " more findings are low or suppressed; `mcpcage show` lists them"))
	}
}

func (p *printer) finding(f findings.Finding) {
	label, last := string(f.Severity)+" finding", "key: "+f.Key
	if f.Severity == findings.High {
		label = "HIGH finding"
	}
	if f.Suppressed != "" {
		label, last = "suppressed "+label, "reason: "+f.Suppressed
	}
	color := map[findings.Severity]string{findings.High: alarm, findings.Medium: yellow}[f.Severity]
	p.WriteString("  " + p.paint(color, label+": "+f.Rule) + " in " + where(f) + "\n")
	p.lines(gutter, "", f.Match)
	p.lines("    ", "", f.Why)
	if !findings.IsAboutPublisher(f) { // whose key suppresses nothing
		p.lines("    ", "", last)
	}
}

// alarms sums up what must not be missed, a line for each server that has any.
func alarms(servers []Server) (lines []string) {
	for _, s := range servers {
		hidden := 0
		for _, f := range s.Findings {
			if f.Severity == findings.High && f.Suppressed != "" && !s.quiet(f) {
				hidden++
			}
		}
		var parts []string
		if n := findings.CountHigh(s.Findings); n > 0 {
			parts = append(parts, count(n, "high finding"))
		}
		if hidden > 0 {
			parts = append(parts, count(hidden, "high finding")+" that this change suppresses")
		}
		if n := len(widenings(s.Grants)); n > 0 {
			parts = append(parts, count(n, "wider grant"))
		}
		if len(parts) > 0 {
			lines = append(lines, "LOOK AT "+s.Name+": "+strings.Join(parts, " and "))
		}
	}
	return lines
}
