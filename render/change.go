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
	place := itemName(f.Kind, brief(f.Name))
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

// loudFindings returns the findings of a severity that a short report shows, with those that say the same together.
func (s Server) loudFindings(severity findings.Severity, aboutPublisher bool) (all [][]findings.Finding) {
	var same groups[[3]string, findings.Finding]
	for _, f := range s.Findings {
		if f.Severity == severity && !s.quiet(f) && findings.IsAboutPublisher(f) == aboutPublisher {
			same.add([3]string{f.Rule, f.Match, f.Suppressed}, f)
		}
	}
	return listOf(same.keys, func(key [3]string) []findings.Finding { return same.values[key] })
}

// manyFindings is how many different findings of one severity a folded report spells out.
const manyFindings = 10

// highFindings returns the high findings about definitions. With fold, those beyond many come as a line for each rule.
func (s Server) highFindings(fold bool) (shown [][]findings.Finding, rest []string) {
	shown = s.loudFindings(findings.High, false)
	if !fold || len(shown) <= manyFindings {
		return shown, nil
	}
	return shown[:manyFindings], byRule(shown[manyFindings:], "more HIGH finding")
}

// findings writes those about definitions, the most severe first. The low and suppressed ones are only counted.
// With fold, the medium findings of a change take a line for each rule.
func (p *printer) findings(s Server, fold bool) {
	high, rest := s.highFindings(fold)
	for _, same := range high {
		p.finding(fold, same...)
	}
	for _, line := range rest {
		p.lines("  ", alarm, "NOT SHOWN: "+line)
		p.folded = true
	}
	medium := s.loudFindings(findings.Medium, false)
	if fold && (len(medium) > 1 && len(s.Changes) > 0 || len(medium) > manyFindings) {
		p.lines("  ", yellow, byRule(medium, "medium finding")...)
		p.folded, medium = true, nil
	}
	for _, same := range medium {
		p.finding(fold, same...)
	}

	quiet := without(s.Findings, func(f findings.Finding) bool { return f.Severity != findings.Low && !s.quiet(f) })
	if len(quiet) == 1 {
		p.fact("note", "1 more finding is low or suppressed; `mcpcage show` lists it")
	} else if len(quiet) > 1 {
		p.fact("note", fmt.Sprint(len(quiet), " more findings are low or suppressed; `mcpcage show` lists them"))
	}
}

// byRule sums up findings.
func byRule(all [][]findings.Finding, noun string) []string {
	var items groups[string, string]
	for _, f := range slices.Concat(all...) {
		items.add(f.Rule, itemName(f.Kind, brief(f.Name)))
	}
	return listOf(items.keys, func(rule string) string {
		names := items.values[rule]
		return count(len(names), noun) + ": " + rule + " in " + fitting(slices.Compact(names), 1)
	})
}

// everyFinding puts the most severe last, where a terminal leaves them in sight after all the definitions.
func (p *printer) everyFinding(s Server) {
	for _, severity := range []findings.Severity{findings.Low, findings.Medium, findings.High} {
		for _, f := range s.Findings {
			if f.Severity == severity && !findings.IsAboutPublisher(f) {
				p.finding(false, f)
			}
		}
	}
}

// places names where findings that say the same stand.
func places(same []findings.Finding) string {
	if len(same) == 1 {
		return where(same[0])
	}
	return fmt.Sprintf("%s, and in %s", where(same[0]), count(len(same)-1, "more place"))
}

// finding writes a finding, or several that say the same. With fold, it only counts their other places.
func (p *printer) finding(fold bool, same ...findings.Finding) {
	f := same[0]
	label, last := string(f.Severity)+" finding", "key: "+f.Key
	if f.Severity == findings.High {
		label = "HIGH finding"
	}
	if f.Suppressed != "" {
		label, last = "suppressed "+label, "reason: "+f.Suppressed
	}
	color := map[findings.Severity]string{findings.High: alarm, findings.Medium: yellow}[f.Severity]
	p.WriteString("  " + p.paint(color, label+": "+f.Rule) + " in " + places(same) + "\n")
	p.lines(gutter, "", f.Match)
	p.lines("    ", "", f.Why)
	if !findings.IsAboutPublisher(f) { // whose key suppresses nothing
		p.lines("    ", "", last)
	}
	if fold {
		p.folded = p.folded || len(same) > 1
		return
	}
	for _, other := range same[1:] {
		p.lines("    ", "", "also in "+where(other)+"; key: "+other.Key)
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
