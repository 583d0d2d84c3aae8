package monitor

import (
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/monitor/mcp"
)

var (
	// The members of a result that are the proxy's to set, or that ask for more than mcp.lock allows.
	protocolMembers = []string{"_meta", "resultType", "ttlMs", "cacheScope", "inputRequests", "requestState", "task"}
	resultMembers   = slices.Concat(protocolMembers,
		[]string{"content", "structuredContent", "isError", "contents", "messages", "resources", "nextCursor", "completion"})

	// The list that each method's result must have.
	requiredList = map[string]string{
		"tools/call":     "content",
		"prompts/get":    "messages",
		"resources/read": "contents",
		"resources/list": "resources",
	}
)

func (m *Monitor) denyAnswer(c *call, why refusal) {
	m.emit(c.serverDenial(why), c.refusal(why.after(c)))
}

func (m *Monitor) malformedAnswer(flaw string) refusal {
	return refuse(RuleMalformed, CodeUnavailable, "the answer of %q was refused: %s.", m.name(), flaw)
}

func (m *Monitor) denyInput(c *call) {
	m.denyAnswer(c, refuse(RuleNotAllowed, CodeUnavailable,
		"%q asked the client for sampling, elicitation or roots, which mcp.lock doesn't allow.", m.name()).
		advise("The user can allow them with %s.", m.command("lock", "--name", m.name(), "--allow-server-requests")))
}

func (m *Monitor) passResult(c *call, result mcp.Object) {
	if err := result.CheckCase(resultMembers...); err != nil {
		m.denyAnswer(c, m.malformedAnswer(err.Error()))
		return
	}
	if mcp.NeedsInput(result) {
		m.denyInput(c)
		return
	}
	meta := slices.DeleteFunc(result.Get("_meta").Members(), func(member mcp.Member) bool {
		return strings.HasPrefix(strings.ToLower(strings.ToUpper(member.Name)), mcp.MetaPrefix)
	})
	result = result.Without(protocolMembers...)

	name := requiredList[c.method]
	switch list := result.Get(name); {
	case c.method == "completion/complete":
		result = completionOf(result)
		if result == nil {
			m.denyAnswer(c, m.malformedAnswer("completion has no list of strings"))
			return
		}
	case list.Absent():
		result = result.Without(name).With(name, mcp.Array())
	case list.Kind() != '[':
		m.denyAnswer(c, m.malformedAnswer(name+" is not a list"))
		return
	}
	// The legacy era has structured content only as an object.
	if structured := result.Get("structuredContent"); !c.modern && structured != nil && structured.Kind() != '{' {
		result = result.Without("structuredContent")
		if c.method == "tools/call" && !structured.Absent() && len(result.Get("content").Elements()) == 0 {
			result = result.Without("content").With("content", textContent(string(structured)))
		}
	}
	record := c.serverDecision(Allow, RuleAnswer, "")
	if result.Get("isError").Kind() == 't' {
		record.Outcome = OutcomeToolError
	}
	result = m.withAdvice(c, result, record.Outcome == OutcomeToolError)
	m.deliver(c, record, m.respond(c.request, result, meta))
}

func (m *Monitor) passError(c *call, e mcp.Error) {
	const firstOwnCode, lastOwnCode = -31099, -31000
	switch {
	case e.Code == mcp.CodeURLElicitation:
		m.passURLElicitations(c, e)
		return
	case e.Code == mcp.CodeMissingCapability:
		m.passMissing(c, e)
		return
	case e.Code == mcp.CodeResourceNotFound && c.modern:
		e.Code = mcp.CodeInvalidParams
	case e.Code == mcp.CodeHeaderMismatch, e.Code == mcp.CodeUnsupportedRevision, // about the proxy's own connection
		e.Code >= firstOwnCode && e.Code <= lastOwnCode: // would pass for the proxy's own refusal
		e.Code = mcp.CodeInternal
	}
	if why := c.advice(true, nil); why != "" {
		e.Message += "\nmcpcage: " + why
	}
	m.deliver(c, c.serverDecision(Allow, RuleError, ""), c.failure(e))
}
