package fuzz

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

// These are from "Errors" in docs/proxy.md, and not the monitor's constants.
const (
	codeParse       = -32700
	codeMalformed   = -32600
	codeMethod      = -32601
	codeParams      = -32602
	codeInternal    = -32603
	codeUnable      = -32021
	codeQuarantined = -31001
	codeDenied      = -31002
	codeUnavailable = -31003
)

// A model says what must leave the monitor after each event.
type model struct {
	setup
	sessions []*session
	calls    []*call // the open ones, oldest first
	waiting  []*call // for a comparison
	tickets  []*ticket
	inputs   []*input

	process  *process // nil while none runs or starts
	failures int
	down     int // the code that refuses every call, once the server is stopped for good

	indexGone, resourcesDiffer, resourcesTold bool // as of the last comparison that passed

	expected []expectation // of this step
	outcomes []string
}

// A session is one client. Each has a credential of its own.
type session struct {
	number      int
	abilities   abilities
	shookHands  bool
	initialized bool
	logLevel    int
	tainted     bool
}

type call struct {
	from      *session
	id        string
	method    string
	name      string // of the tool or prompt, or the URI
	params    object // all that the server may see of the request
	modern    bool
	abilities abilities
	token     json.RawMessage // for progress
	logLevel  int

	question string // the id under which a legacy client is asked for its yes
	serverID string // while the server has it
	timeLeft time.Duration

	away        bool   // a modern client is fetching input, and no request of its is open
	state       string // with which it must come back
	kept        *line  // the answer that came meanwhile
	serverState json.RawMessage
	responses   object
}

func (c *call) isTool(name string) bool { return c.method == "tools/call" && c.name == name }

func (c *call) sameAs(other *call) bool {
	return c.method == other.method && c.params.canonical() == other.params.canonical()
}

// A ticket is a question about a call, which a modern client has taken away.
type ticket struct {
	call       *call
	state, key string
	timeLeft   time.Duration
}

func remove[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(all, func(other T) bool { return other == one })
}

func find[T any](all []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}

func (m *model) reach(outcome string) { m.outcomes = append(m.outcomes, outcome) }

func (m *model) expect(to int, kind, id, body string) {
	m.expectAndLearn(effect{to, kind, id, body}, nil)
}

func (m *model) expectAndLearn(e effect, learn func(line)) {
	m.expected = append(m.expected, expectation{e, learn})
}

func (m *model) expectCancellation(to int, id string) {
	m.expect(to, "notifications/cancelled", "", `{"requestId":`+id+`}`)
}

func (m *model) refuse(c *call, code int, outcome string) {
	m.reach(outcome)
	m.expect(c.from.number, "refusal", c.id, strconv.Itoa(code))
}

// answer gives a result the fields of the client's era. Server info is the lock's, whatever the server says.
func (m *model) answer(c *call, result object) {
	if c.modern {
		result["resultType"] = encode("complete")
		result["_meta"] = json.RawMessage(`{"io.modelcontextprotocol/serverInfo":` + serverInfo + `}`)
	}
	m.expect(c.from.number, "result", c.id, result.canonical())
}

// mark taints a session if the text is untrusted, and reports whether the text may be delivered.
func (m *model) mark(s *session, untrusted bool) bool {
	switch {
	case !m.labelled || !untrusted:
	case m.marksFail:
		m.reach("mark failed")
		return false
	default:
		m.reach("tainted")
		s.tainted = true
	}
	return true
}

func (c *call) isSource() bool { return c.isTool("fetch") || c.method == "resources/read" }

// end closes a call, and takes back what its client was asked for it.
func (m *model) end(c *call) {
	m.calls, m.waiting = remove(m.calls, c), remove(m.waiting, c)
	if c.question != "" {
		m.expectCancellation(c.from.number, c.question)
	}
	m.dropInputsOf(c)
}

func (m *model) fail(c *call, code int, outcome string) {
	if m.end(c); !c.away {
		m.refuse(c, code, outcome)
	}
}

func (m *model) cancelAtServer(c *call) {
	if c.serverID != "" {
		m.reach("cancelled at the server")
		m.expectCancellation(theServer, c.serverID)
	}
}

func (m *model) atServer(id string) *call {
	return find(m.calls, func(c *call) bool { return id != "" && c.serverID == id })
}

func (m *model) serverHasCalls() bool {
	return slices.ContainsFunc(m.calls, func(c *call) bool { return c.serverID != "" })
}

// tick follows "Timeouts" in docs/proxy.md.
func (m *model) tick(elapsed time.Duration) {
	for _, t := range slices.Clone(m.tickets) {
		if t.timeLeft -= elapsed; t.timeLeft <= 0 {
			m.reach("question expired")
			m.tickets = remove(m.tickets, t)
		}
	}
	for _, c := range slices.Clone(m.calls) {
		if c.question == "" {
			continue
		}
		if c.timeLeft -= elapsed; c.timeLeft <= 0 {
			m.fail(c, codeDenied, "question expired")
		}
	}
	m.tickInputs(elapsed)
	m.tickProcess(elapsed)
	for _, c := range slices.Clone(m.calls) {
		if !c.away && (c.serverID == "" || len(m.inputsOf(c)) > 0) {
			continue
		}
		if c.timeLeft -= elapsed; c.timeLeft <= 0 {
			m.fail(c, codeUnavailable, "call timed out")
			m.cancelAtServer(c)
		}
	}
}
