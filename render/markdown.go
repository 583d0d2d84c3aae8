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

// breakTicks shortens long runs of backticks, since GitHub takes none above 80 for the start of a code span.
func breakTicks(text string) string {
	const run = "```````````````"
	return strings.ReplaceAll(text, run+"`", run+"<U+0060>")
}

// span escapes text, and keeps it from being read as Markdown, HTML or a mention.
func span(text string) string {
	text = breakTicks(text)
	ticks := longestTicks(text, 1)
	return ticks + " " + problem.Escape(text) + " " + ticks
}

// block puts what a printer has written in a code block.
func block(text string) string {
	if text == "" {
		return ""
	}
	text = breakTicks(text)
	fence := longestTicks(text, 3)
	return fence + "text\n" + text + fence + "\n\n"
}

func widerItems(changes []lockfile.GrantChange) string {
	return items("Wider", listOf(widenings(changes), lockfile.GrantChange.String))
}

// maxMarkdown leaves room within the 65,536 characters that GitHub takes in a pull request's text or a comment.
const maxMarkdown = 60000

// A section is about one server or agent. Its list is Markdown, and the two after that are plain text.
type section struct{ heading, list, summary, details string }

func items(label string, texts []string) string {
	return strings.Join(listOf(texts, func(text string) string { return "- **" + label + ":** " + span(text) + "\n" }), "")
}

func findingItems(all [][]findings.Finding) string {
	return strings.Join(listOf(all, func(same []findings.Finding) string {
		f := same[0]
		return fmt.Sprintf("- **%s finding** %s in %s: %s. %s\n",
			f.Severity, span(f.Rule), span(places(same)), span(f.Match), findings.Why(f.Rule))
	}), "")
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
	high, moreHigh := s.highFindings(true)
	list := items("WARNING", s.warnings()) + widerItems(s.Grants) + findingItems(s.loudFindings(findings.High, true)) +
		items("Code", s.suspectPins()) +
		items("Advisory", listOf(s.advisoryLines(), func(line Line) string { return line.Text })) +
		items("Scripts", s.scriptLines()) + findingItems(high) + items("NOT SHOWN", moreHigh)
	if medium := s.loudFindings(findings.Medium, false); len(medium) > fewFindings {
		list += items("Findings", byRule(medium, "medium finding"))
	} else {
		list += findingItems(medium)
	}
	var summary, whole printer
	if s.Problem != nil {
		summary.fact("reason", s.Problem.Message)
	}
	summary.grantChanges(without(s.shownGrants(), func(c lockfile.GrantChange) bool { return c.Widens }))
	summary.details(s, true)
	whole.server(s, &Report{Full: full})
	heading := fmt.Sprintf("### %s: %s\n\n", span(s.Name), outcome)
	return section{heading, list, summary.String(), whole.String()}
}

// Markdown returns the report for a pull request, with what is dangerous first, and all of it in folded details.
// A server's text stands only in code spans and blocks.
func (r *Report) Markdown() string {
	sections := listOf(r.Servers, func(s Server) section { return s.section(r.Full) })
	for _, a := range r.Agents {
		var whole printer
		whole.agent(a, true)
		heading := fmt.Sprintf("### The agent %s: %s\n\n", span(a.Name), a.Status)
		sections = append(sections, section{heading, widerItems(a.Grants), "", whole.String()})
	}
	var notes printer
	notes.lines("", "", slices.Concat(r.bypassLines(), r.lookUpNotes(), r.Notes)...)

	var b strings.Builder
	b.WriteString("## mcpcage: " + span(r.Lock) + "\n\n")
	for _, line := range alarms(r.Servers) {
		b.WriteString("> **" + span(line) + "**\n\n")
	}
	const frame = 400 // the tags, the fences and the lines about cuts
	room := maxMarkdown - b.Len() - notes.Len()
	for _, s := range sections {
		room -= len(s.heading) + frame
	}
	// The lists get their room first, but leave some for the summaries.
	listShare, used := shareOf(room*2/3, listOf(sections, func(s section) int { return len(s.list) }))
	room -= used
	summaryShare, used := shareOf(room, listOf(sections, func(s section) int { return len(s.summary) }))
	detailsShare, _ := shareOf(room-used, listOf(sections, func(s section) int { return len(s.details) }))
	for _, s := range sections {
		lost := r.cut(&s.list, listShare) + r.cut(&s.summary, summaryShare)
		b.WriteString(s.heading + paragraph(s.list) + block(s.summary))
		if lost > 0 {
			fmt.Fprintf(&b, "**%d more lines are NOT SHOWN;** %s\n\n", lost, r.Unfold)
		}
		if r.cut(&s.details, detailsShare) > 0 {
			b.WriteString("**The details below are cut short;** " + r.Unfold + "\n\n")
		}
		b.WriteString("<details><summary>Details</summary>\n\n" + block(s.details) + "</details>\n\n")
	}
	return b.String() + block(notes.String())
}

// cut drops the lines of text beyond limit bytes, if the report may be folded, and counts them.
func (r *Report) cut(text *string, limit int) (lines int) {
	if r.Unfold == "" || len(*text) <= limit {
		return 0
	}
	end := strings.LastIndexByte((*text)[:limit], '\n') + 1
	*text, lines = (*text)[:end], strings.Count((*text)[end:], "\n")
	return lines
}

// shareOf returns the longest that each of some texts may be if all are to fit in room, and the room that they take.
func shareOf(room int, sizes []int) (share, used int) {
	room = max(room, 0)
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := (room - used) / (len(sizes) - i); size > share {
			return share, room
		}
		used += size
	}
	return room, used
}
