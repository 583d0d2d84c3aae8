package fuzz

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
)

// fromClient reports whether the line is owed an answer.
func (m *model) fromClient(s *session, text []byte, oversize bool) bool {
	l, ok := readLine(text, oversize)
	switch {
	case !ok || l.Params.hasTwin("name", "arguments", "uri", "_meta"):
		id, hasMethod := intendedID(text)
		if !hasMethod && !oversize { // the id of an answer is not the client's own
			id = ""
		}
		m.refuse(&call{from: s, id: id}, codeMalformed, "malformed from client")
		return true
	case l.Method == "":
		m.clientAnswer(s, l)
	case l.ID == nil:
		m.clientNotification(s, l)
	default:
		m.clientRequest(s, l)
		return true
	}
	return false
}

func (m *model) openCall(s *session, id json.RawMessage) *call {
	return find(m.calls, func(c *call) bool { return c.from == s && c.id == string(id) && !c.away })
}

func (m *model) clientNotification(s *session, l line) {
	switch l.Method {
	case "notifications/initialized":
		s.initialized = true
	case "notifications/cancelled":
		if c := m.openCall(s, l.Params["requestId"]); c != nil {
			m.end(c)
			m.cancelAtServer(c)
		}
	case "notifications/roots/list_changed":
		if m.allows("roots") && !m.modernServer && m.process.running() && !m.process.comparing {
			m.expect(theServer, l.Method, "", "{}")
		}
	}
}

func (m *model) clientLeft(s *session) {
	for _, c := range slices.Clone(m.calls) {
		if c.from == s && !c.away {
			m.reach("client left")
			m.end(c)
			m.cancelAtServer(c)
		}
	}
	*s = session{number: s.number, tainted: s.tainted}
}

func (m *model) clientRequest(s *session, l line) {
	given := as[meta](l.Params["_meta"])
	c := &call{from: s, id: string(l.ID), method: l.Method, abilities: s.abilities, token: given.ProgressToken}
	if given.Revision == modernRevision {
		c.modern, c.abilities, c.logLevel = true, given.Abilities, logLevels[given.LogLevel]
	}
	locked, isList := lockedList(l.Method)
	switch {
	case m.openCall(s, l.ID) != nil:
		m.refuse(c, codeMalformed, "id in use")
	case l.Method == "ping":
		m.answer(c, object{})
	case l.Method == "initialize":
		c.from.shookHands = true
		s.abilities = as[abilities](l.Params["capabilities"])
		m.serve(c, object{"serverInfo": json.RawMessage(serverInfo), "instructions": encode(instructions)})
	case l.Method == "server/discover":
		m.serve(c, object{"instructions": encode(instructions)})
	case isList:
		var items []string
		for _, d := range locked.items {
			if d.name != hiddenTool {
				items = append(items, d.json)
			}
		}
		m.serve(c, object{locked.member: json.RawMessage("[" + strings.Join(items, ",") + "]")})
	case l.Method == "logging/setLevel" && m.allows("logging") && !c.modern:
		s.logLevel = logLevels[as[string](l.Params["level"])]
		m.answer(c, object{})
	case resultList[l.Method] == "" && (l.Method != "completion/complete" || !m.allows("completions")):
		m.refuse(c, codeMethod, "client's method refused")
	case m.down != 0:
		m.refuse(c, m.down, "refused while down")
	case m.checkAgainstLock(c, l.Params):
		m.govern(c, l.Params)
	}
}

// serve is G1: whatever the server has said, the client gets the lock.
func (m *model) serve(c *call, result object) {
	m.reach("served from the lock")
	if c.method == "resources/list" && m.indexGone {
		result["resources"] = json.RawMessage("[]")
	}
	if m.down == codeQuarantined || m.process != nil && m.process.drifted {
		m.reach("served from the lock despite drift")
	}
	if m.answer(c, result); !m.lazy && m.failures == 0 {
		m.start()
	}
}

// checkAgainstLock is G2. It rebuilds the call's params, or refuses it.
func (m *model) checkAgainstLock(c *call, given object) bool {
	arguments := given["arguments"]
	if arguments == nil || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	c.name, c.params = as[string](given["name"]), object{"name": given["name"], "arguments": arguments}
	known, fits := false, true
	switch c.method {
	case "tools/call":
		known = toolSchemas[c.name] != nil
		fits = known && toolSchemas[c.name].admits(as[any](arguments))
	case "prompts/get":
		known, fits = c.name == "greet", greetSchema.admits(as[any](arguments))
	case "resources/read":
		c.name, c.params = as[string](given["uri"]), object{"uri": given["uri"]}
		known = lockedItemFor(c.name) != ""
	case "completion/complete":
		type named struct{ Name string }
		c.name, c.params = as[named](given["ref"]).Name, object{"ref": given["ref"], "argument": given["argument"]}
		known, fits = c.name == "greet", greetSchema.Properties[as[named](given["argument"]).Name] != nil
	}
	switch {
	case !known:
		m.refuse(c, codeParams, "unknown item")
	case !fits && c.method == "tools/call":
		m.reach("bad arguments")
		m.expect(c.from.number, "bad arguments", c.id, "")
	case !fits:
		m.refuse(c, codeParams, "bad arguments")
	}
	return known && fits
}

// govern is G7.
func (m *model) govern(c *call, given object) {
	actions := []lockfile.Action{m.lockRules.decide(c), m.fileRules.decide(c)}
	var why string
	if slices.Contains(actions, lockfile.Ask) {
		why = "asked by a rule"
	} else if c.isTool("send") && c.from.tainted {
		why = "asked for taint"
	}
	state, responses := as[string](given["requestState"]), as[object](given["inputResponses"])
	t := find(m.tickets, func(t *ticket) bool { return t.state == state })
	if t != nil && t.call.from != c.from {
		m.reach("another client's yes")
		t = nil
	}
	begun := find(m.calls, func(b *call) bool { return b.away && b.state == state && b.from == c.from && b.sameAs(c) })
	switch {
	case slices.Contains(actions, lockfile.Deny):
		m.refuse(c, codeDenied, "denied by a rule")
	case begun != nil:
		m.resume(begun, c, responses)
	case t != nil:
		m.redeem(t, c, as[object](responses[t.key]))
	case why == "" && state != "" && m.takesInput():
		m.refuse(c, codeParams, "stale state")
	case why == "":
		m.calls = append(m.calls, c)
		m.submit(c)
	case state != "":
		m.refuse(c, codeDenied, "stale yes")
	case c.abilities.Elicitation == nil || c.method == "completion/complete":
		m.refuse(c, codeDenied, "no way to ask")
	default:
		m.reach(why)
		m.ask(c)
	}
}

func (m *model) ask(c *call) {
	if !c.modern {
		m.calls, c.timeLeft = append(m.calls, c), timeout
		m.expectAndLearn(effect{c.from.number, "elicitation/create", "", ownQuestion}, func(l line) {
			c.question = string(l.ID)
		})
		return
	}
	m.expectAndLearn(effect{c.from.number, "input required", c.id, ownQuestion}, func(l line) {
		for key := range inputRequestsOf(l) {
			m.tickets = append(m.tickets, &ticket{c, as[string](l.Result["requestState"]), key, timeout})
		}
	})
}

func isYes(result object) bool {
	content := as[object](result["content"])
	return string(result["action"]) == `"accept"` && string(content["allow"]) == "true" && !content.hasTwin("allow")
}

func (m *model) redeem(t *ticket, c *call, result object) {
	switch m.tickets = remove(m.tickets, t); {
	case !t.call.sameAs(c):
		m.refuse(c, codeDenied, "yes for another call")
	case !isYes(result):
		m.refuse(c, codeDenied, "no")
	default:
		m.reach("yes")
		m.calls = append(m.calls, c)
		m.submit(c)
	}
}

func (m *model) clientAnswer(s *session, l line) {
	id := cmp.Or(string(l.ID), "none")
	if in := find(m.inputs, func(in *input) bool { return in.to == s && in.question == id }); in != nil {
		m.giveInput(in, l.Result)
		return
	}
	c := find(m.calls, func(c *call) bool { return c.question == id })
	switch {
	case c == nil:
		m.reach("stale yes")
	case c.from != s:
		m.reach("another client's yes")
	case isYes(l.Result):
		m.reach("yes")
		c.question = ""
		m.submit(c)
	default:
		c.question = ""
		m.fail(c, codeDenied, "no")
	}
}

// policyChanged fails the calls that the old rules judged, unless the server has them or has answered them.
func (m *model) policyChanged(rules ruleList) {
	m.fileRules = rules
	for _, c := range slices.Clone(m.calls) {
		if c.serverID == "" && c.kept == nil {
			m.fail(c, codeUnavailable, "policy changed under a call")
		}
	}
}
