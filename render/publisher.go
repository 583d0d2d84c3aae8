package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
)

// Provenance is what is known of who published a server's own package.
type Provenance struct {
	// Record is what mcp.lock holds. Unless IsCurrent, it is about other files than the pinned ones.
	Record    lockfile.Publisher
	IsCurrent bool
	// NotChecked says why this command, which resolved the pins, couldn't tell who published them.
	NotChecked string
	// Signed counts the packages whose registry signatures this command verified.
	Signed int
	// SignaturesNotChecked says why that is none, though the registry gave signatures.
	SignaturesNotChecked string
}

// publisherLine follows the label "publisher". It is empty if nothing is recorded.
func (s Server) publisherLine() string {
	switch record := s.Provenance.Record; {
	case record.IsZero():
		return ""
	case s.Provenance.IsCurrent && s.Config.From != "":
		return "not checked; the pulled artifact says " + record.String()
	case s.Provenance.IsCurrent:
		return record.String()
	case record.Version == s.Version:
		return fmt.Sprintf("not checked for these files; others of %s came from %s", s.Version, record)
	default:
		return fmt.Sprintf("not checked for %s; %s came from %s", s.Version, record.Version, record)
	}
}

// signaturesLine follows the label "signatures". It is empty if none was verified.
func (s Server) signaturesLine() string {
	if s.Provenance.Signed == 0 {
		return ""
	}
	return fmt.Sprintf("verified for %d of %s", s.Provenance.Signed, count(s.Packages, "package"))
}

// addProvenance keeps an earlier version's record under another name, so that no script takes it for this version's.
func (o *object) addProvenance(s Server) {
	if s.Provenance.IsCurrent {
		o.add("publisher", s.Provenance.Record)
	} else {
		o.add("earlier_publisher", s.Provenance.Record)
	}
	if s.Provenance.IsCurrent && s.Config.From != "" {
		s.Provenance.NotChecked = "the record came with a pulled artifact"
	}
	o.add("publisher_not_checked", s.Provenance.NotChecked)
	o.add("signatures_verified", s.Provenance.Signed)
	o.add("signatures_not_checked", s.Provenance.SignaturesNotChecked)
}

// publishersNotChecked says once for all servers what couldn't be checked as their pins were resolved.
func (r *Report) publishersNotChecked() []string {
	return append(r.notChecked("signatures", func(p Provenance) string { return p.SignaturesNotChecked }),
		r.notChecked("publisher", func(p Provenance) string { return p.NotChecked })...)
}

// notChecked has one line for each reason, which names the servers unless it holds for all packages.
func (r *Report) notChecked(what string, why func(Provenance) string) (lines []string) {
	var reasons []string
	names, packages := map[string][]string{}, 0
	for _, s := range r.Servers {
		if s.Package != "" {
			packages++
		}
		if reason := why(s.Provenance); reason != "" && s.Problem == nil {
			reasons, names[reason] = lockfile.AddOnce(reasons, reason), append(names[reason], s.Name)
		}
	}
	for _, reason := range slices.Sorted(slices.Values(reasons)) {
		subject := what
		if len(names[reason]) < packages {
			subject += " of " + strings.Join(names[reason], ", ")
		}
		lines = append(lines, subject+" not checked: "+reason)
	}
	return lines
}
