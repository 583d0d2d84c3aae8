package clients

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

func tildePath(path string) string {
	if rest, ok := strings.CutPrefix(path, sandbox.Home()+string(filepath.Separator)); ok {
		return "~/" + filepath.ToSlash(rest)
	}
	return path
}

func (f *file) title() string {
	if f.supplier != nil {
		return tildePath(f.path) + " (" + f.client.name + ", " + f.supplier.label + ")"
	}
	return tildePath(f.path) + " (" + f.client.name + ")"
}

// noteCage keeps what a report says of its cage, if the server was started in one.
func (s *Survey) noteCage(r render.Server) {
	cage := jsonCage{r.Runtime, r.Engine, r.Gaps, r.Unenforced}
	isSame := func(other jsonCage) bool { return other.describe() == cage.describe() }
	if r.Runtime != "" && !slices.ContainsFunc(s.Cages, isSame) {
		s.Cages = append(s.Cages, cage)
	}
}

func (c jsonCage) describe() string {
	return sandbox.DescribeCage(c.Runtime, c.Engine, c.Gaps, c.Unenforced)
}

// addCages names the cages. Only a start shows which one a server gets.
func (s *Survey) addCages(answer *render.Answer) {
	isRepeat := slices.ContainsFunc(s.Servers, func(r *row) bool { return r.Status == caged && !r.Fixed })
	for _, cage := range s.Cages {
		if !isRepeat || len(cage.Gaps) > 0 { // a weaker cage is named every time
			answer.Add(render.Plain, "the cage is "+cage.describe())
		}
	}
	for _, line := range render.AgesNotChecked(s.started) {
		answer.Add(render.Plain, line)
	}
	if len(s.Cages) == 0 && s.OK && slices.ContainsFunc(s.Servers, func(r *row) bool { return r.Status == caged }) {
		answer.Add(render.Plain, "`mcpcage doctor` names this machine's cage, and what that cage leaves open")
	}
}

// Answer returns a table for each config.
func (s *Survey) Answer() *render.Answer {
	s.OK = s.Uncaged() == 0 && !s.HasFailures()
	answer := &render.Answer{Value: s}
	for i, f := range s.files {
		rows := slices.DeleteFunc(slices.Clone(s.Servers), func(r *row) bool { return r.Config != f.path })
		if len(rows) == 0 && f.problem == nil {
			continue
		}
		answer.Add(render.Plain, f.title())
		if f.problem != nil {
			answer.Add(render.Bad, "  can't be read: "+f.problem.Error())
		}
		addTable(answer, rows)
		if backup := s.Configs[i].Backup; backup != "" {
			answer.Add(render.Plain, "  backup: "+tildePath(backup))
		}
		answer.Add(render.Plain, "")
	}
	s.addExtensions(answer)
	switch n := s.Uncaged(); {
	case len(s.Servers) == 0 && !s.HasFailures():
		answer.Add(render.Plain, fmt.Sprintf("no server was found; configs read: %d", len(s.files)))
		answer.Hints = []string{"for a project elsewhere, add --project DIR; for another client, --config FILE"}
	case n > 0:
		answer.Add(render.Bad, fmt.Sprintf("NOT CAGED: %d of %d", n, len(s.Servers)))
	case s.OK && len(s.Extensions) > 0:
		answer.Add(render.Warn, "the local servers in these configs are caged, but an extension may add others")
	case s.OK && slices.ContainsFunc(s.Servers, func(r *row) bool { return r.Status == locked }):
		answer.Add(render.Good, "in these configs, every local server is caged; "+
			"the remote servers are locked, but their code is neither pinned nor caged")
	case s.OK:
		answer.Add(render.Good, "in these configs, every server is caged")
	}
	s.addCages(answer)
	if !s.fixing && slices.ContainsFunc(s.Servers, func(r *row) bool { return r.bare }) {
		answer.Hints = []string{"`mcpcage protect --fix` shows how it would cage these servers, and asks"}
	} else if slices.ContainsFunc(s.Servers, func(r *row) bool { return r.Fixed }) {
		answer.Hints = []string{"restart the clients; `mcpcage unwrap` puts rewritten entries back"}
	}
	if slices.ContainsFunc(s.Servers, func(r *row) bool { return r.Fixed && r.entry.file.project != "" }) {
		answer.Hints = append(answer.Hints, "commit mcp.lock with the project's configs, but no *"+backupSuffix)
	}
	return answer
}

// statusCells says how the CAGED column shows each status.
var statusCells = map[string]struct {
	text string
	tone render.Tone
}{
	caged:      {"yes", render.Good},
	locked:     {"no, remote; locked", render.Good},
	uncaged:    {"NO", render.Bad},
	remote:     {"NO, remote", render.Warn},
	disabled:   {disabled, render.Plain},
	unreadable: {unreadable, render.Bad},
}

func addTable(answer *render.Answer, rows []*row) {
	if len(rows) == 0 {
		return
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "SERVER\tCAGED\tPINNED\tREACHES\tCLEAR-TEXT SECRETS\n")
	for _, r := range rows {
		pinned := "no"
		if r.Pinned {
			pinned = "yes"
		}
		secrets := cmp.Or(strings.Join(r.Secrets, ", "), "-")
		cells := []string{r.Name, statusCells[r.Status].text, pinned, cmp.Or(r.Reaches, "-"), secrets}
		if r.lacksServer {
			cells[1] = "not in mcp.lock"
		}
		if r.Project != r.entry.file.project {
			cells[0] += " (in " + tildePath(r.Project) + ")"
		}
		for i := range cells {
			cells[i] = problem.Escape(cells[i])
		}
		fmt.Fprint(table, strings.Join(cells, "\t")+"\n")
	}
	_ = table.Flush() // a Builder takes all
	lines := strings.Split(text.String(), "\n")
	answer.Add(render.Plain, "  "+lines[0])
	for i, r := range rows {
		answer.Add(statusCells[r.Status].tone, "  "+lines[i+1])
	}
	for _, r := range rows {
		r.addDetails(answer)
	}
}

func (r *row) addDetails(answer *render.Answer) {
	for _, note := range r.Notes {
		answer.Add(render.Plain, "  "+r.Name+": "+note)
	}
	for _, f := range r.Findings {
		tone := map[findings.Severity]render.Tone{findings.High: render.Bad, findings.Medium: render.Warn}[f.Severity]
		answer.Add(tone, fmt.Sprintf("  %s: %s finding: %s in %s %q at %s",
			r.Name, f.Severity, f.Rule, f.Kind, f.Name, cmp.Or(f.Field, "/")))
		answer.Add(render.Plain, "      | "+f.Match)
	}
	if r.Error != nil {
		answer.Add(render.Bad, "  "+r.Name+": "+r.Error.Message)
		for _, line := range r.Error.Stderr {
			answer.Add(render.Plain, "      | "+line)
		}
		for _, hint := range r.Error.Hints {
			answer.Add(render.Plain, "    hint: "+hint)
		}
	}
}
