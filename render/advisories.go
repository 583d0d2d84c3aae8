package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A PackageCheck is what is known against one server's packages. Its methods take nil for a server that has none.
// The counts are of distinct versions.
type PackageCheck struct {
	Checked int `json:"checked"`
	// LeftOut counts the packages that no public advisory can apply to, and Private says what they are.
	LeftOut int      `json:"left_out"`
	Private []string `json:"private,omitempty"`
	// NotChecked counts those whose advisories may be missing, for Reason.
	NotChecked int                  `json:"not_checked"`
	Reason     *problem.Description `json:"reason,omitempty"`
	// Notes say what weakens the check.
	Notes      []string   `json:"notes,omitempty"`
	Advisories []Advisory `json:"advisories"` // the worst first

	isCompared bool // with other pins
}

// An Advisory is one fault of one pinned package.
type Advisory struct {
	advisory.Advisory
	Ecosystem advisory.Ecosystem `json:"ecosystem"`
	Package   string             `json:"package"`
	Version   string             `json:"version"`
	Path      []string           `json:"path"` // from the server's own package
	// Remedy says how far Command is known to help. There is no command if no fix is known.
	Remedy  string `json:"remedy,omitempty"`
	Command string `json:"command,omitempty"`
	// Change is Added or Fixed, in a comparison with other pins.
	Change     Status `json:"change,omitempty"`
	Suppressed string `json:"suppressed,omitempty"` // the reason
}

// The statuses that come from advisories.
const (
	Malware    Status = "malware"    // one of its packages is known malware, so it was not started
	Vulnerable Status = "vulnerable" // at the severity of --fail-on
	Fixed      Status = "fixed"      // of an advisory that only the earlier pins have
)

// HasID reports whether the advisory has that id or alias.
func (a Advisory) HasID(id string) bool { return id == a.ID || slices.Contains(a.Aliases, id) }

func (a Advisory) applies() bool { return a.Suppressed == "" && a.Change != Fixed }

// Reaches reports whether the advisory fails a check at a severity. Unknown, the zero value, fails only malware.
// An advisory that nobody has rated counts as high.
func (a Advisory) Reaches(threshold advisory.Severity) bool {
	return a.applies() && (a.Malware || threshold != advisory.Unknown && cmp.Or(a.Severity, advisory.High) >= threshold)
}

// Failing returns the advisories that reach a severity.
func (c *PackageCheck) Failing(threshold advisory.Severity) []Advisory {
	return c.those(func(a Advisory) bool { return a.Reaches(threshold) })
}

// Malware returns the malware that is not suppressed.
func (c *PackageCheck) Malware() []Advisory { return c.Failing(advisory.Unknown) }

// IsIncomplete reports whether a package that should have been checked was not.
func (c *PackageCheck) IsIncomplete() bool { return c != nil && c.NotChecked > 0 }

func (c *PackageCheck) those(keep func(Advisory) bool) []Advisory {
	if c == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Advisories), func(a Advisory) bool { return !keep(a) })
}

// Since marks what is new after an earlier check of other pins, and adds what only those had. An advisory that
// another version of a package has too is neither. If a check was incomplete, its silence proves nothing.
func (c *PackageCheck) Since(earlier *PackageCheck) {
	if c == nil {
		return
	}
	isIn := func(check *PackageCheck, a Advisory) bool {
		return check != nil &&
			slices.ContainsFunc(check.Advisories, func(b Advisory) bool { return b.Package == a.Package && b.HasID(a.ID) })
	}
	c.isCompared = true
	for i, a := range c.Advisories {
		if !isIn(earlier, a) {
			c.Advisories[i].Change = Added
		}
	}
	for _, a := range earlier.those(func(a Advisory) bool { return !isIn(c, a) && !c.IsIncomplete() }) {
		a.Change, a.Remedy, a.Command = Fixed, "", ""
		c.Advisories = append(c.Advisories, a)
	}
}

func (a Advisory) kind() string {
	switch {
	case a.Malware:
		return "malware"
	case a.Severity == advisory.Unknown:
		return "unrated"
	}
	return a.Severity.String()
}

// tally counts by kind, as in "1 malware, 2 high".
func tally(advisories []Advisory) string {
	var kinds, parts []string
	counts := map[string]int{}
	for _, a := range advisories {
		kinds = lockfile.AddOnce(kinds, a.kind())
		counts[a.kind()]++
	}
	for _, kind := range kinds {
		parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
	}
	return strings.Join(parts, ", ")
}

// Brief counts the advisories that apply, as in "1 malware, 2 high". It is "" if there are none.
func (c *PackageCheck) Brief() string { return tally(c.those(Advisory.applies)) }

// Title names the advisory and its package.
func (a Advisory) Title() string {
	kind := a.kind() + " vulnerability"
	if a.Malware {
		kind = "KNOWN MALWARE"
	}
	return fmt.Sprintf("%s %s in %s %s", kind, a.ID, a.Package, a.Version)
}

func (a Advisory) line() Line {
	line := Line{a.Title(), Warn}
	if a.Fixed != "" {
		line.Text += ", fixed in " + a.Fixed
	}
	if a.Suppressed != "" {
		line.Text = "suppressed " + line.Text + "; reason: " + a.Suppressed
	} else if a.Reaches(advisory.High) {
		line.Tone = Bad
	}
	if a.Change == Added {
		line.Text = "adds " + line.Text
	}
	return line
}

// isQuiet reports whether an advisory is suppressed, other than by the very change that is being shown.
func (s Server) isQuiet(a Advisory) bool {
	suppresses := func(c lockfile.GrantChange) bool {
		id, _, _ := strings.Cut(c.New, ":")
		return c.Key == "suppress" && a.HasID(id)
	}
	return a.Suppressed != "" && !slices.ContainsFunc(s.Grants, suppresses)
}

// advisoryLines is a server's advisories in a few lines: malware, then what a change adds, then the worst.
// What a change leaves as it was is only counted.
func (s Server) advisoryLines() (lines []Line) {
	const maxShown = 3
	shown := s.Advisories.those(func(a Advisory) bool { return a.Change != Fixed && (a.Malware || !s.isQuiet(a)) })
	rank := func(a Advisory) int {
		return slices.Index([]bool{a.Malware, a.Change == Added || a.Suppressed != "", true}, true)
	}
	slices.SortStableFunc(shown, func(a, b Advisory) int { return rank(a) - rank(b) })
	for i, a := range shown {
		isOld := s.Advisories.isCompared && a.Change == "" && a.Suppressed == ""
		if (i >= maxShown || isOld) && !a.Malware {
			lines = append(lines, Line{Text: "other advisories: " + tally(shown[i:])})
			break
		}
		lines = append(lines, a.line())
	}
	if fixed := s.Advisories.those(func(a Advisory) bool { return a.Change == Fixed }); len(fixed) > 0 {
		var ids []string
		for _, a := range fixed[:min(len(fixed), maxShown)] {
			ids = lockfile.AddOnce(ids, a.ID)
		}
		if len(fixed) > maxShown {
			ids = append(ids, "...")
		}
		lines = append(lines, Line{fmt.Sprintf("fixes advisories: %s (%s)", tally(fixed), strings.Join(ids, ", ")), Good})
	}
	return lines
}

// AdvisoryNotes says once, for all servers, what was checked, what was not, and why.
func AdvisoryNotes(checks ...*PackageCheck) (lines []string) {
	var checked, leftOut int
	var private, reasons, hints, notes []string
	unchecked := map[string]int{}
	for _, c := range checks {
		if c == nil {
			continue
		}
		checked, leftOut = checked+c.Checked, leftOut+c.LeftOut
		private, notes = lockfile.AddOnce(private, c.Private...), lockfile.AddOnce(notes, c.Notes...)
		if c.Reason != nil {
			reasons, hints = lockfile.AddOnce(reasons, c.Reason.Message), lockfile.AddOnce(hints, c.Reason.Hints...)
			unchecked[c.Reason.Message] += c.NotChecked
		}
	}
	var parts []string
	if checked > 0 {
		parts = append(parts, count(checked, "package")+" checked")
	}
	if leftOut > 0 {
		parts = append(parts, fmt.Sprintf("%s left out as not public (%s)", count(leftOut, "package"),
			strings.Join(private, ", ")))
	}
	if parts != nil {
		lines = append(lines, "advisories: "+strings.Join(parts, "; "))
	}
	for _, reason := range reasons {
		which := ""
		if checked > 0 {
			which = " of " + count(unchecked[reason], "package")
		}
		lines = append(lines, "advisories"+which+" not checked: "+reason)
	}
	for _, note := range notes {
		lines = append(lines, "note: "+note)
	}
	for _, hint := range hints {
		lines = append(lines, "hint: "+hint)
	}
	return lines
}

// advisoryNotes closes a report.
func (r *Report) advisoryNotes() []string {
	lines := AdvisoryNotes(listOf(r.Servers, func(s Server) *PackageCheck { return s.Advisories })...)
	if slices.ContainsFunc(r.Servers, func(s Server) bool { return s.Status != Malware && s.Advisories.Brief() != "" }) {
		lines = append(lines, "hint: `mcpcage audit packages` gives each advisory's path and remedy")
	}
	return lines
}

// advisoryResults points at the packages in mcp.lock.
func (r *Report) advisoryResults(s Server) (list []result) {
	if s.Advisories == nil {
		return nil
	}
	for _, a := range s.Advisories.those(func(a Advisory) bool { return a.Change != Fixed }) {
		found := result{rule: "vulnerability", level: "warning", key: strings.Join([]string{s.Name, a.ID, a.Package}, "/")}
		if a.Malware {
			found.rule = "malware"
		}
		if s.isQuiet(a) {
			found.suppressed = a.Suppressed
		}
		if a.Malware || a.Reaches(r.FailOn) {
			found.level = "error"
		}
		found.line = r.Source.PackageLine(s.Name, a.Package, a.Version)
		found.message = problem.Escape(fmt.Sprintf("%s: %s (%s). %s",
			s.Name, a.line().Text, strings.Join(a.Path, " > "), a.Summary))
		list = append(list, found)
	}
	if s.Advisories.Reason != nil {
		list = append(list, result{
			rule: "unchecked", level: "note", line: r.Source.KeyLine(s.Name, ""),
			message: problem.Escape(s.Name + ": advisories not checked: " + s.Advisories.Reason.Message),
		})
	}
	return list
}
