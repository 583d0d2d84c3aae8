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

// block puts what a printer has written in a code block.
func block(text string) string {
	if text == "" {
		return ""
	}
	fence := longestTicks(text, 3)
	return fence + "text\n" + text + fence + "\n\n"
}

func widerItems(changes []lockfile.GrantChange) string {
	return items("Wider", listOf(widenings(changes), lockfile.GrantChange.String))
}

// maxMarkdown leaves room within the 65,536 characters that GitHub takes in a pull request's text or a comment.
const maxMarkdown = 60000

// A section is about one server or agent.
type section struct{ open, details string }

func items(label string, texts []string) (list string) {
	for _, text := range texts {
		list += "- **" + label + ":** " + span(text) + "\n"
	}
	return list
}

func findingItems(all [][]findings.Finding) (list string) {
	for _, same := range all {
		f := same[0]
		list += fmt.Sprintf("- **%s finding** %s in %s: %s. %s\n",
			f.Severity, span(f.Rule), span(places(same)), span(f.Match), findings.Why(f.Rule))
	}
	return list
}

func paragraph(text string) string {
	if text == "" {
		return ""
	}
	return text + "\n"
}

func (s Server) section(full bool) section {
	const fewFindings = 3
	outcome := string(s.Status)
	if s.outcome() != outcome {
		outcome = span(s.outcome())
	}
	list := items("WARNING", s.warnings()) + widerItems(s.Grants) + findingItems(s.loudFindings(findings.High, true)) +
		items("Code", s.suspectPins()) +
		items("Advisory", listOf(s.advisoryLines(), func(line Line) string { return line.Text })) +
		items("Scripts", s.scriptLines()) + findingItems(s.loudFindings(findings.High, false))
	if medium := s.loudFindings(findings.Medium, false); len(medium) > fewFindings {
		list += items("Findings", byRule(medium))
	} else {
		list += findingItems(medium)
	}
	var summary, whole printer
	if s.Problem != nil {
		summary.fact("reason", s.Problem.Message)
	}
	summary.details(s, true)
	whole.server(s, &Report{Full: full})
	heading := fmt.Sprintf("### %s: %s\n\n", span(s.Name), outcome)
	return section{heading + paragraph(list) + block(summary.String()), whole.String()}
}

// Markdown returns the report for a pull request, with what is dangerous first, and all of it in folded details.
// A server's text stands only in code spans and blocks.
func (r *Report) Markdown() string {
	sections := listOf(r.Servers, func(s Server) section { return s.section(r.Full) })
	for _, a := range r.Agents {
		var whole printer
		whole.agent(a, true)
		heading := fmt.Sprintf("### The agent %s: %s\n\n", span(a.Name), a.Status)
		sections = append(sections, section{heading + paragraph(widerItems(a.Grants)), whole.String()})
	}
	var notes printer
	notes.lines("", "", slices.Concat(r.bypassLines(), r.lookUpNotes(), r.Notes)...)

	var b strings.Builder
	b.WriteString("## mcpcage: " + span(r.Lock) + "\n\n")
	for _, line := range alarms(r.Servers) {
		b.WriteString("> **" + span(line) + "**\n\n")
	}
	share := shareOf(maxMarkdown-b.Len()-notes.Len(), sections)
	for _, s := range sections {
		b.WriteString(s.open)
		if r.Unfold != "" && len(s.details) > share {
			s.details = s.details[:strings.LastIndexByte(s.details[:share], '\n')+1]
			b.WriteString("**The details below are cut short;** " + r.Unfold + "\n\n")
		}
		b.WriteString("<details><summary>Details</summary>\n\n" + block(s.details) + "</details>\n\n")
	}
	return b.String() + block(notes.String())
}

// shareOf returns the longest that each section's details may be, if all sections are to fit in room.
func shareOf(room int, sections []section) int {
	const frame = 200 // the tags, the fences and the line about a cut
	var sizes []int
	for _, s := range sections {
		room -= len(s.open) + frame
		sizes = append(sizes, len(s.details))
	}
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := room / (len(sizes) - i); size > share {
			return max(share, 0)
		}
		room -= size
	}
	return maxMarkdown
}
