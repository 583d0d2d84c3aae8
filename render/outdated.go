package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render/problem"
)

// Updates is the outcome of `mcpcage outdated`.
type Updates struct {
	Lock    string   `json:"lock"`
	Servers []Update `json:"servers"`
	Notes   []string `json:"notes,omitempty"`
	// Command moves all that are outdated. It is empty if there are none, or if no one command covers just them.
	Command string `json:"command,omitempty"`
}

// The statuses of an [Update], beside [Outdated], and [Skipped] for a server that has nothing to compare.
const (
	Newest    Status = "newest"
	Held      Status = "held" // there is a newer release, which `mcpcage lock --latest` won't take
	Unchecked Status = "not checked"
)

// An Update compares one server's pin with what is published today.
type Update struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Kind    string `json:"kind"` // npm, pypi, image, git, local or remote
	Package string `json:"package,omitempty"`

	Pinned Release `json:"pinned,omitzero"`
	Newest Release `json:"newest,omitzero"` // that `mcpcage lock --latest` takes, which may be the pinned one
	Young  Release `json:"too_young,omitzero"`
	Held   Release `json:"held,omitzero"` // outside the range or the tag in the command

	// Withdrawn is "deprecated", "yanked" or "unpublished", of the pinned release.
	Withdrawn  string        `json:"withdrawn,omitempty"`
	Advisories *PackageCheck `json:"advisories,omitempty"`

	Command string               `json:"command,omitempty"` // that moves it
	Notes   []string             `json:"notes,omitempty"`
	Problem *problem.Description `json:"error,omitempty"`
}

// A Release is a version of a package, an image's tag, or a branch or tag of git.
type Release struct {
	Version   string    `json:"version,omitempty"`
	ID        string    `json:"id,omitempty"` // an image's digest, or a commit
	Published time.Time `json:"published,omitzero"`
}

func (r Release) String() string {
	const shown = 12
	return strings.TrimSpace(fmt.Sprintf("%s %.*s", r.Version, shown, r.ID[strings.LastIndexByte(r.ID, ':')+1:]))
}

// Age says roughly how long ago the release was published, or "" if that is not known.
func (r Release) Age() string {
	if r.Published.IsZero() {
		return ""
	}
	return lockfile.Roughly(time.Since(r.Published))
}

// JSON returns the report for scripts.
func (u *Updates) JSON() string { return marshal(u) }

// Text returns a table with a row for each server, and below it what doesn't fit there.
func (u *Updates) Text(style Style) string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "NAME\tSTATUS\tPINNED\tAGE\tNEWEST\tAGE\tADVISORIES\n")
	below := printer{Style: style}
	for _, s := range u.Servers {
		cells := []string{s.Name, string(s.Status), s.Pinned.String(), s.Pinned.Age(), s.Newest.String(), s.Newest.Age()}
		for _, cell := range cells {
			fmt.Fprint(table, problem.Escape(cmp.Or(cell, "-"))+"\t")
		}
		fmt.Fprint(table, s.advisoryCell(style)+"\n") // only the last cell can have colours, whose bytes count as width
		below.update(s, u.Command == "")
	}
	_ = table.Flush() // a Builder takes all
	below.failedChecks(u.Servers)
	below.lines("", "", u.Notes...)
	if slices.ContainsFunc(u.Servers, func(s Update) bool { return s.Advisories.Brief() != "" }) {
		below.hints("", []string{"`mcpcage audit packages` gives each advisory's path and remedy"})
	}
	if u.Command != "" {
		below.hints("", []string{"to move what is outdated, run `" + u.Command + "`; `verify --latest` previews that"})
	}
	return b.String() + below.String()
}

func (u Update) advisoryCell(style Style) string {
	switch c := u.Advisories; {
	case len(c.Malware()) > 0:
		return style.paint(alarm, strings.Replace(c.Brief(), "malware", "MALWARE", 1))
	case c.Brief() != "" && c.IsIncomplete():
		return style.paint(yellow, c.Brief()+"; some not checked")
	case c.Brief() != "":
		return style.paint(yellow, c.Brief())
	case c.IsIncomplete():
		return "not checked"
	case c == nil || c.Checked == 0:
		return "-"
	}
	return "none known"
}

func (p *printer) update(s Update, withCommand bool) {
	for _, a := range s.Advisories.Malware() {
		p.lines(s.Name+": ", alarm, a.Title())
	}
	p.lines(s.Name+": ", "", s.Notes...)
	if withCommand && s.Command != "" {
		p.lines(s.Name+": ", "", "to move it, run `"+s.Command+"`")
	}
}

// failedChecks gives each reason once, since one registry fails for all its servers.
func (p *printer) failedChecks(servers []Update) {
	failed := slices.DeleteFunc(slices.Clone(servers), func(s Update) bool { return s.Problem == nil })
	for len(failed) > 0 {
		first := failed[0].Problem
		var names []string
		failed = slices.DeleteFunc(failed, func(s Update) bool {
			if s.Problem.Message == first.Message {
				names = append(names, s.Name)
			}
			return s.Problem.Message == first.Message
		})
		p.lines("", yellow, strings.Join(names, ", ")+": not checked: "+first.Message)
		p.hints("  ", first.Hints)
	}
}
