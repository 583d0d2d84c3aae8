package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
)

// longestTicks returns a run of backticks that is longer than any in text.
func longestTicks(text string, atLeast int) string {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		atLeast = max(atLeast, len(run)+1)
	}
	return strings.Repeat("`", atLeast)
}

// span escapes text, and keeps it from being read as Markdown, HTML or a mention.
func span(text string) string {
	ticks := longestTicks(text, 1)
	return ticks + " " + problem.Escape(text) + " " + ticks
}

// block puts what write prints in a code block.
func block(write func(*printer)) string {
	var p printer
	write(&p)
	fence := longestTicks(p.String(), 3)
	return fence + "text\n" + p.String() + fence + "\n\n"
}

func widerItems(changes []lockfile.GrantChange) (list string) {
	for _, c := range widenings(changes) {
		list += "- **Wider:** " + span(c.String()) + "\n"
	}
	return list
}

func section(list string, details func(*printer)) string {
	if list != "" {
		list += "\n"
	}
	return list + "<details><summary>Details</summary>\n\n" + block(details) + "</details>\n\n"
}

// Markdown returns the report for a pull request, with what is dangerous first.
// A server's text stands only in code spans and blocks.
func (r *Report) Markdown() string {
	var b strings.Builder
	b.WriteString("## mcpcage: " + span(r.Lock) + "\n\n")
	for _, line := range alarms(r.Servers) {
		b.WriteString("> **" + span(line) + "**\n\n")
	}
	for _, s := range r.Servers {
		fmt.Fprintf(&b, "### %s: %s\n\n", span(s.Name), s.Status)
		list := ""
		for _, warning := range s.warnings() {
			list += "- **WARNING:** " + span(warning) + "\n"
		}
		list += widerItems(s.Grants)
		for _, line := range s.advisoryLines() {
			list += "- **Advisory:** " + span(line.Text) + "\n"
		}
		for _, f := range s.Findings {
			if !s.quiet(f) && f.Severity != findings.Low {
				list += fmt.Sprintf("- **%s finding** %s in %s: %s. %s\n",
					f.Severity, span(f.Rule), span(where(f)), span(f.Match), findings.Why(f.Rule))
			}
		}
		b.WriteString(section(list, func(p *printer) { p.server(s, r.Full) }))
	}
	for _, a := range r.Agents {
		fmt.Fprintf(&b, "### The agent %s: %s\n\n", span(a.Name), a.Status)
		b.WriteString(section(widerItems(a.Grants), func(p *printer) { p.agent(a, true) }))
	}
	if notes := slices.Concat(r.bypassLines(), r.advisoryNotes(), r.Notes); len(notes) > 0 {
		b.WriteString(block(func(p *printer) { p.lines("", "", notes...) }))
	}
	return b.String()
}
