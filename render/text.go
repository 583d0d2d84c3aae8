// Package render turns the results of commands into what people and scripts read.
//
// A command does its work and returns a value, such as a [Report] on servers or an [Answer] of a few lines.
// This package writes that value as text or JSON, and a report also as Markdown, SARIF or GitHub annotations.
//
// Any string that it is given may come from a server, which could use control characters to hide or forge a line.
// So all text for people goes through [problem.Escape].
package render

import (
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/render/problem"
)

// A Style says how text may be decorated. The zero value is plain text.
type Style struct{ Color bool }

const (
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
	alarm  = bold + ";" + red
)

// paint escapes text, and colours it unless color is "".
func (s Style) paint(color, text string) string {
	text = problem.Escape(text)
	if !s.Color || color == "" || text == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}

// A printer collects text for people. Its own methods escape what they are given.
type printer struct {
	Style
	strings.Builder
	folded  bool          // it has left out a part of a change
	diffing time.Duration // that it has spent on comparing texts
}

// lines writes each text on a line of its own.
func (p *printer) lines(indent, color string, texts ...string) {
	for _, text := range texts {
		p.WriteString(indent + p.paint(color, text) + "\n")
	}
}

// heading starts the part of a report that is about one server or agent.
func (p *printer) heading(name, color, status, rest string) {
	p.WriteString(p.paint(bold, name) + ": " + p.paint(color, status) + problem.Escape(rest) + "\n")
}

// fact writes a labelled line under a heading, unless text is "".
func (p *printer) fact(label, text string) {
	if text != "" {
		p.lines("  ", "", label+": "+text)
	}
}

func (p *printer) warnings(warnings []string) {
	for _, warning := range warnings {
		p.lines("  ", alarm, "WARNING: "+warning)
	}
}

func (p *printer) hints(indent string, hints []string) {
	p.WriteString(problem.HintLines(indent, hints))
}

// quote puts a name in quotes that it can't close.
func quote(name string) string {
	return `"` + problem.Escape(strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name)) + `"`
}

// An Answer is the report of a command that isn't about servers: a few lines for a person, and a value for a script.
type Answer struct {
	Lines []Line
	Hints []string
	Value any // it must marshal as JSON
}

// A Line is one line of an Answer, unescaped.
type Line struct {
	Text string
	Tone Tone
}

// A Tone says how a line stands out on a terminal.
type Tone string

// The tones.
const (
	Plain Tone = ""
	Good  Tone = green
	Warn  Tone = yellow
	Bad   Tone = red
)

// Add adds a line.
func (a *Answer) Add(tone Tone, text string) { a.Lines = append(a.Lines, Line{text, tone}) }

// Text returns the lines and the hints.
func (a *Answer) Text(style Style) string {
	p := printer{Style: style}
	for _, line := range a.Lines {
		p.lines("", string(line.Tone), line.Text)
	}
	p.hints("", a.Hints)
	return p.String()
}

// JSON returns the value.
func (a *Answer) JSON() string { return marshal(a.Value) }
