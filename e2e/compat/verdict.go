//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An outcome is how a server ends, in the words of the table.
type outcome string

const (
	same          outcome = "same"
	afterCommand  outcome = "after one command"
	afterDoctor   outcome = "after `doctor --fix`"
	silentlyWrong outcome = "SILENTLY WRONG"
	failed        outcome = "FAILED"
	notRun        outcome = "not run"
)

type verdict struct {
	Outcome outcome
	Detail  string `json:",omitempty"`
}

// An answer is what a case's calls returned.
type answer struct {
	Text   string // the server's
	Notes  string // mcpcage's
	Failed bool
	Opened bool // the uncaged server ran xdg-open
}

func (a *answer) add(r *mcp.CallToolResult, err error) {
	if err != nil {
		a.Failed, a.Text, a.Notes = true, a.Text+err.Error(), a.Notes+err.Error() // a note is a part of the message
		return
	}
	a.Failed = r.IsError
	for _, content := range r.Content {
		text, isText := content.(*mcp.TextContent)
		switch {
		case !isText:
			encoded, _ := json.Marshal(content)
			a.Text += string(encoded) + "\n"
		case strings.HasPrefix(text.Text, "mcpcage: "), strings.HasPrefix(text.Text, "mcpcage refused"):
			a.Notes += text.Text + "\n"
		default:
			a.Text += text.Text + "\n"
		}
	}
	if members, ok := r.StructuredContent.(map[string]any); ok {
		delete(members, "mcpcage") // the note again
		encoded, _ := json.Marshal(members)
		a.Text += string(encoded) + "\n"
	}
}

// An attempt is what a user got from one build of mcpcage.
type attempt struct {
	// Problem says why no call could be made.
	Problem string
	// First is from before Command, and is nil if `protect --fix` itself printed that. Second is from after it.
	First   *answer
	Command string
	Second  answer
	// Granted is what the person said yes to, if First's note named only `mcpcage doctor --fix`.
	Granted []string
	// Questions is how many that command asked.
	Questions int
	// Typed is the command that doctor printed, if it offered nothing. Second is then from after that.
	Typed string
}

var (
	commandPattern = regexp.MustCompile("`(mcpcage (?:grant|egress allow|lock|protect) [^`]*)`")
	doctorPattern  = regexp.MustCompile("`(mcpcage doctor[^`]*)`")
	grantedPattern = regexp.MustCompile(`granted on this machine only: ([^\r\n\x1b]*)`)
)

// printedCommand returns the first command in mcpcage's text that allows something, or "" if that is only a template.
func printedCommand(text string) string {
	if found := commandPattern.FindStringSubmatch(text); found != nil && !strings.Contains(found[1], " FLAGS ") {
		return found[1]
	}
	return ""
}

func (m *machine) judge(uncaged answer, a attempt) verdict {
	volatile := regexp.MustCompile(m.Volatile)
	isRight := func(caged answer) bool {
		return !caged.Failed && volatile.ReplaceAllString(caged.Text, "") == volatile.ReplaceAllString(uncaged.Text, "") &&
			(!uncaged.Opened || strings.Contains(caged.Notes, "asked to open"))
	}
	isSilent := func(caged answer) bool { return !caged.Failed && caged.Notes == "" }
	shorten := strings.NewReplacer(" --lock "+m.project+"/mcp.lock", "", m.project, ".", m.home, "~").Replace
	command := "`" + shorten(cmp.Or(a.Command, a.Typed)) + "`"
	switch {
	case a.Problem != "":
		return verdict{failed, a.Problem}
	case a.First != nil && isRight(*a.First) && a.First.Notes != "":
		return verdict{same, "with a note"}
	case a.First != nil && isRight(*a.First):
		return verdict{Outcome: same}
	case a.First != nil && isSilent(*a.First):
		return verdict{Outcome: silentlyWrong}
	case a.Typed != "" && isRight(a.Second):
		return verdict{failed, "it works after two commands: `doctor --fix`, which printed " + command}
	case a.Command == "" && a.Typed == "":
		return verdict{failed, "no command was printed"}
	case isRight(a.Second) && a.Questions == 1:
		return verdict{afterDoctor, "1 question: " + shorten(a.Granted[0])}
	case isRight(a.Second) && a.Questions > 1:
		return verdict{afterDoctor, fmt.Sprintf("%d questions: %s", a.Questions, shorten(strings.Join(a.Granted, "; ")))}
	case isRight(a.Second):
		return verdict{afterCommand, command}
	case isSilent(a.Second):
		return verdict{silentlyWrong, "after " + command}
	}
	return verdict{failed, command + " was not enough"}
}
