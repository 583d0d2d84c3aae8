package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/schema"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

// available refuses the request if the server has been stopped.
func (m *Monitor) available(r request) bool {
	if m.state == stopped {
		m.deny(r, m.refusal)
	}
	return m.state != stopped
}

func (m *Monitor) denyUnknown(r request, kind lockfile.Kind) {
	why := refuse(RuleUnknownItem, mcp.CodeInvalidParams, "the entry of %q in mcp.lock has no such %s.", m.name(), kind)
	if kind == lockfile.Resource && m.mayLackResource() {
		why = why.advise("Only the locked resources can be read. %s", m.resourcesAdvice())
	} else {
		why = why.advise("Use a listed %s. If the server has a new one, ask the user to run %s.",
			kind, m.command("verify", m.name()))
	}
	if kind == lockfile.Resource && r.modern { // that revision names the URI in the error
		why.data = mcp.Object{}.With("uri", mcp.Quote(brief(r.name))).Value()
	}
	m.deny(r, why)
}

// find returns the locked item that a request names, or refuses the request.
func (m *Monitor) find(r *request, kind lockfile.Kind, params mcp.Object) (lockfile.Item, bool) {
	r.kind, r.name, r.arguments = kind, params.Text("name"), m.withCagePaths(argumentsOf(params))
	item, ok := m.catalog.find(kind, r.name)
	if ok {
		r.name = item.Name
	}
	if !m.available(*r) {
		return lockfile.Item{}, false
	}
	if !ok {
		m.denyUnknown(*r, kind)
	}
	return item, ok
}

// Clients leave arguments out, or send null, when there are none.
func argumentsOf(params mcp.Object) mcp.Value {
	if arguments := params.Get("arguments"); !arguments.Absent() {
		return arguments
	}
	return mcp.Value("{}")
}

func (m *Monitor) callTool(r request, params mcp.Object) {
	tool, ok := m.find(&r, lockfile.Tool, params)
	if !ok {
		return
	}
	s := m.catalog.schema(tool)
	if s.err != nil {
		m.deny(r, refuse(RuleArguments, mcp.CodeInvalidParams,
			"this tool is disabled, because its input schema doesn't compile.").
			advise("Ask the user to run %s to see why.", m.command("lock", "--name", m.name())))
		return
	}
	r.arguments, r.repaired = s.Drop(r.arguments, m.entry.Server.Drop)
	violations, advice := s.check(r.arguments), ""
	if len(violations) > 0 {
		switch repaired, pointers := s.Repair(r.arguments); {
		case pointers == nil:
		case m.entry.Server.Arguments == lockfile.ArgumentsRepair:
			const maxRecorded = 20
			repaired, dropped := s.Drop(m.withCagePaths(repaired), m.entry.Server.Drop) // the whole may have been in a string
			r.arguments, r.repaired, violations = repaired, append(r.repaired, dropped...), s.check(repaired)
			for _, pointer := range pointers[:min(len(pointers), maxRecorded)] {
				r.repaired = append(r.repaired, declaredOnly(pointer, tool))
			}
		default:
			advice = fmt.Sprintf("\nIf the client sends values as strings, or null for an unset option, "+
				`the user can set arguments = "repair" in mcp.lock with %s.`,
				m.command("lock", "--name", m.name(), "--arguments", "repair"))
		}
	}
	if len(violations) > 0 {
		m.denyArguments(r, tool, violations, advice)
		return
	}
	m.govern(r, mcp.Object{}.With("name", mcp.Quote(tool.Name)).With("arguments", r.arguments), params)
}

func (s compiled) check(arguments mcp.Value) []schema.Violation {
	if arguments.Kind() != '{' {
		return []schema.Violation{{Rule: "must be an object"}}
	}
	return s.Check(arguments)
}

// denyArguments answers with a tool result, which the model sees and can correct itself by.
func (m *Monitor) denyArguments(r request, tool lockfile.Item, violations []schema.Violation, advice string) {
	var problems, summary []string
	for _, v := range violations {
		field := "the arguments"
		if v.Pointer != "" {
			field = fmt.Sprintf("%q", v.Pointer)
		}
		problems = append(problems, field+" "+v.Rule)
		summary = append(summary, cmp.Or(declaredOnly(v.Pointer, tool), field)+" "+v.Rule)
	}
	if advice == "" {
		advice = m.adviseOnUndeclared(r, tool, violations)
	}
	if m.config.Builtin {
		advice = "" // it names a key of the server's entry
	}
	text := "mcpcage refused this call, and the server didn't see it. Correct the arguments and try again:\n- " +
		strings.Join(problems, "\n- ") + advice
	record := r.decision(Deny, RuleArguments, strings.Join(problems, "; "))
	record.Summary = strings.Join(summary, "; ")
	answer := m.respond(r, mcp.Object{}.With("content", textContent(text)).With("isError", mcp.Value("true")), nil)
	answer.Code, answer.Refused = mcp.CodeInvalidParams, RuleArguments
	m.emit(record, answer)
}

func textContent(text string) mcp.Value {
	return mcp.Array(mcp.Object{}.With("type", mcp.Value(`"text"`)).With("text", mcp.Quote(text)).Value())
}

func (m *Monitor) getPrompt(r request, params mcp.Object) {
	prompt, ok := m.find(&r, lockfile.Prompt, params)
	if !ok {
		return
	}
	if problem := checkPromptArguments(prompt, r.arguments.Members()); problem != "" {
		why := refuse(RuleArguments, mcp.CodeInvalidParams, "%s.", problem).
			advise("Correct the arguments and try again.")
		record := r.denial(why)
		record.Summary = "the arguments are not those that the prompt declares"
		m.emit(record, r.refusal(why))
		return
	}
	m.govern(r, mcp.Object{}.With("name", mcp.Quote(prompt.Name)).With("arguments", r.arguments), params)
}

func checkPromptArguments(prompt lockfile.Item, given mcp.Object) (problem string) {
	if given == nil {
		return "the arguments must be an object"
	}
	var declared []string
	for _, argument := range mcp.Value(prompt.JSON).Members().Get("arguments").Elements() {
		members := argument.Members()
		name := members.Text("name")
		declared = append(declared, name)
		if members.Get("required").Kind() == 't' && given.Get(name) == nil {
			return fmt.Sprintf("the argument %q is required", name)
		}
	}
	for _, argument := range given {
		if !slices.Contains(declared, argument.Name) {
			return fmt.Sprintf("the argument %q is not declared by the prompt", brief(argument.Name))
		}
		if argument.Value.Kind() != '"' {
			return fmt.Sprintf("the argument %q must be a string", argument.Name)
		}
	}
	return ""
}

// findResource sets the request's name to a URI that may be read, or refuses the request.
func (m *Monitor) findResource(r *request, params mcp.Object) bool {
	own, ok := m.catalog.findResource(params.Text("uri"))
	r.kind, r.name = lockfile.Resource, own
	switch {
	case m.entry.Server.Resources == lockfile.ResourcesOff:
		m.denyMethod(*r)
	case !m.available(*r):
	case !ok:
		m.denyUnknown(*r, lockfile.Resource)
	default:
		return true
	}
	return false
}

func (m *Monitor) readResource(r request, params mcp.Object) {
	if m.findResource(&r, params) {
		m.govern(r, mcp.Object{}.With("uri", mcp.Quote(r.name)), params)
	}
}
