package render

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A result is one thing to point at in mcp.lock.
type result struct {
	rule, level string // the level is SARIF's: error, warning or note
	line        int
	message     string // escaped
	key         string
	suppressed  string
}

var resultRules = map[string]string{
	"drift":   "A server's definitions differ from those in mcp.lock.",
	"changed": "A server's info, capabilities or protocol revision differ from those in mcp.lock.",
	"widen":   "A server or an agent is granted more than before.",
	"failed":  "A server couldn't be checked.",
	"skipped": "A server was skipped, because it lacks a credential here.",

	"malware":       "A pinned package is known malware.",
	"vulnerability": "A pinned package has a known vulnerability.",
	"unchecked":     "A server's packages were not checked for advisories.",
}

// narrow moves from the line where a long value starts to the line with the match, if that can be found as it is.
func narrow(lines []string, start int, match string) int {
	const maxLines, maxCompared = 2000, 24
	match = strings.ToLower(match[:min(len(match), maxCompared)])
	end := min(len(lines), start+maxLines)
	for i := start - 1; i < end && (i < start || !strings.HasPrefix(lines[i], "[locked.")); i++ {
		if strings.Contains(lines[i], match) {
			return i + 1
		}
	}
	return start
}

func (r *Report) results() (list []result) {
	lines := strings.Split(strings.ToLower(r.Source.Text()), "\n")
	for _, s := range r.Servers {
		list = append(list, r.resultsOf(s, lines)...)
	}
	for _, a := range r.Agents { // which can only fail or widen
		list = append(list, r.resultsOf(Server{Name: a.Name, Problem: a.Problem, Grants: a.Grants}, lines)...)
	}
	return list
}

// resultsOf takes the lines of mcp.lock in lower case.
func (r *Report) resultsOf(s Server, lines []string) (list []result) {
	add := func(rule, level string, line int, message string) *result {
		list = append(list, result{rule: rule, level: level, line: line, message: problem.Escape(s.Name + ": " + message)})
		return &list[len(list)-1]
	}
	list = r.advisoryResults(s)
	if s.Problem != nil && s.Status != Malware {
		add("failed", "error", r.Source.KeyLine(s.Name, ""), s.Problem.Message)
	} else if s.Status == Skipped {
		add("skipped", "warning", r.Source.KeyLine(s.Name, "env"), strings.Join(s.Notes, "; "))
	}
	for _, c := range widenings(s.Grants) {
		add("widen", "error", r.Source.KeyLine(s.Name, c.Key), c.String())
	}
	for _, f := range s.Findings {
		level := map[findings.Severity]string{findings.High: "error", findings.Medium: "warning"}[f.Severity]
		at := narrow(lines, r.Source.Line(s.Name, f.Kind, f.Name, f.Field), f.Match)
		added := add(f.Rule, cmp.Or(level, "note"), at, where(f)+": "+quote(f.Match)+". "+f.Why)
		added.key = f.Key
		if s.quiet(f) {
			added.suppressed = f.Suppressed
		}
	}
	for _, c := range s.Changes {
		const maxShown = 1000
		first := c.Fields[0]
		change := strings.ReplaceAll(Style{}.wordDiff(first.Old, first.New), "\n", " ")
		message := fmt.Sprintf("%s: %s %.*s", Title(c), first.Pointer, maxShown, change)
		if line := r.Source.Line(s.Name, c.Kind, c.Name, first.Pointer); c.Drift() {
			add("drift", "error", line, message)
		} else {
			add("changed", "note", line, message)
		}
	}
	return list
}

// Annotations returns the report as commands for GitHub Actions. path leads from the repository's top to mcp.lock.
func (r *Report) Annotations(path string) string {
	var commands strings.Builder
	data := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer(":", "%3A", ",", "%2C")
	for _, found := range r.results() {
		if found.level != "note" && found.suppressed == "" {
			file := property.Replace(data.Replace(path))
			fmt.Fprintf(&commands, "::%s file=%s,line=%d,title=mcpcage %s::%s\n",
				found.level, file, found.line, found.rule, data.Replace(found.message))
		}
	}
	return commands.String()
}

// SARIF returns the report in SARIF 2.1.0. path is as for Annotations.
func (r *Report) SARIF(path string) string {
	rules := listOf(append(slices.Sorted(maps.Keys(resultRules)), findings.Rules()...), func(rule string) object {
		return object{{"id", rule}, {"shortDescription", object{{"text", cmp.Or(resultRules[rule], findings.Why(rule))}}}}
	})
	run := object{
		{"tool", object{{"driver", object{{"name", "mcpcage"}, {"rules", rules}}}}},
		{"results", listOf(r.results(), func(found result) object { return found.sarif(path) })},
	}
	return marshal(object{{"version", "2.1.0"}, {"runs", []object{run}}})
}

// Even in a plain message of SARIF, brackets make a link and braces a placeholder.
var sarifEscaper = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func (r result) sarif(path string) object {
	place := object{
		{"artifactLocation", object{{"uri", (&url.URL{Path: path}).String()}}},
		{"region", object{{"startLine", r.line}}},
	}
	out := object{
		{"ruleId", r.rule},
		{"level", r.level},
		{"message", object{{"text", sarifEscaper.Replace(r.message)}}},
		{"locations", []object{{{"physicalLocation", place}}}},
	}
	if r.key != "" {
		out.set("partialFingerprints", object{{"mcpcage/v1", r.key}})
	}
	if r.suppressed != "" {
		out.set("suppressions", []object{{{"kind", "inSource"}, {"justification", r.suppressed}}})
	}
	return out
}
