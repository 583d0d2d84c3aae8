package fuzz

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const hiddenCharacter = "\u202e"

var (
	logLevels  = map[string]int{"debug": 1, "info": 2, "warning": 3}
	resultList = map[string]string{"tools/call": "content", "prompts/get": "messages", "resources/read": "contents"}
)

func (m *model) fromServer(text []byte, oversize bool) {
	l, ok := readLine(text, oversize)
	if !ok {
		m.malformedFromServer(text, oversize)
		return
	}
	m.process.silence, m.process.pinged = 0, false
	switch {
	case l.Method == "":
		m.serverAnswer(l)
	case l.ID == nil:
		m.serverNotification(l)
	case l.Method == "ping":
		m.expect(theServer, "result", string(l.ID), "{}")
	case m.allows(inputFeature[l.Method]):
		m.serverRequest(l)
	default:
		m.reach("server's method refused")
		m.expect(theServer, "no such method", string(l.ID), "")
	}
}

// malformedFromServer is G10: nothing of the line passes, and whoever waited for it doesn't wait long.
func (m *model) malformedFromServer(text []byte, oversize bool) {
	m.reach("malformed from server")
	switch id, _ := intendedID(text); {
	case !meantAsAnswer(text):
		// An oversize line's id may be in the part that was cut.
	case m.process.awaited[id] != "", oversize && id == "" && len(m.process.awaited) > 0:
		m.serverFailed("listing failed")
	case m.atServer(id) != nil:
		m.fail(m.atServer(id), codeUnavailable, "answer refused")
	default:
		m.strayAnswer(id)
	}
}

// strayAnswer takes one for no open call. If its id was never given out, it may have been meant for any.
func (m *model) strayAnswer(id string) {
	for _, c := range m.calls {
		if c.serverID != "" && !m.process.issued[id] {
			m.reach("doubted")
			c.timeLeft = min(c.timeLeft, 5*time.Second)
		}
	}
}

func (m *model) serverAnswer(l line) {
	id := string(l.ID)
	c, method := m.atServer(id), m.process.awaited[id]
	delete(m.process.awaited, id)
	switch {
	case strings.HasSuffix(method, "/list"):
		m.listAnswer(method, l)
	case method != "":
		m.handshakeAnswer(l)
	case c == nil:
		m.reach("unrequested answer")
		m.strayAnswer(id)
	case c.away:
		m.reach("answer kept")
		c.serverID, c.kept = "", &l
		m.dropInputsOf(c)
	case l.Result["inputRequests"] != nil && m.modernServer && resultList[c.method] != "":
		m.serverRound(c, l)
	default:
		m.deliver(c, l)
	}
}

func (m *model) deliver(c *call, l line) {
	m.calls = remove(m.calls, c)
	member := resultList[c.method]
	hasNote := c.method == "tools/call" && l.Error == nil && m.resourcesDiffer && !m.resourcesTold
	switch {
	case l.Result["inputRequests"] != nil, l.Result.hasTwin("content", "contents", "messages", "isError"),
		l.Result != nil && member != "" && !strings.HasPrefix(string(l.Result[member]), "["):
		m.refuse(c, codeUnavailable, "answer refused")
	case !m.mark(c.from, c.isSource()):
		m.resourcesTold = m.resourcesTold || hasNote
		m.refuse(c, codeUnavailable, "answer held back")
	case l.Error != nil:
		code := l.Error.Code
		if m.reach("error passed"); code >= -31099 && code <= -31000 {
			m.reach("own code disguised")
			code = codeInternal
		}
		m.expect(c.from.number, "error", c.id, fmt.Sprint(code, " ", l.Error.Message))
	default:
		m.reach("result passed")
		result := l.Result.without("_meta", "resultType")
		if hasNote {
			m.resourcesTold = true
			m.reach("told of changed resources")
			result["content"] = encode(append(as[[]any](result["content"]), resourcesNote))
		}
		m.answer(c, result)
	}
}

func (m *model) serverNotification(l line) {
	switch l.Method {
	case "notifications/tools/list_changed", "notifications/prompts/list_changed", "notifications/resources/list_changed":
		m.process.announced = true
	case "notifications/progress":
		m.progress(l.Params)
	case "notifications/message":
		m.log(l.Params)
	case "notifications/cancelled":
		if in := find(m.inputs, func(in *input) bool { return in.serverID == string(l.Params["requestId"]) }); in != nil {
			in.serverID = "" // it wants no answer
			m.dropInput(in)
		}
	default:
		m.reach("server's notification dropped")
	}
}

func spelledOut(text string) string { return strings.ReplaceAll(text, hiddenCharacter, `\u202e`) }

func attributed(text string) string {
	return "[s] " + strings.ReplaceAll(spelledOut(text), "\n", "\n[s] ")
}

func (m *model) progress(params object) {
	c := m.atServer(string(params["progressToken"])) // a call's token at the server is its id there
	if c == nil || c.token == nil || as[float64](params["progress"]) == 0 {
		m.reach("progress dropped")
		return
	}
	if c.timeLeft = callTimeout; c.away || !m.mark(c.from, c.isSource()) {
		return
	}
	passed := object{"progressToken": c.token, "progress": params["progress"]}
	if m.allows("logging") {
		passed["message"] = encode(attributed(as[string](params["message"])))
	}
	m.reach("progress passed")
	m.expect(c.from.number, "notifications/progress", "", passed.canonical())
}

// addressee returns the call that a message which names none goes with: the newest, and if possible
// one whose client is there. With no call it makes one up for a legacy client, or else returns nil.
func (m *model) addressee() *call {
	for _, away := range []bool{false, true} {
		for _, c := range slices.Backward(m.calls) {
			if c.serverID != "" && c.away == away {
				return c
			}
		}
	}
	if s := m.sessions[0]; s.initialized {
		return &call{from: s, abilities: s.abilities}
	}
	return nil
}

func (m *model) log(params object) {
	to, level := m.addressee(), logLevels[as[string](params["level"])]
	wanted := to != nil && !to.away &&
		(to.modern && to.logLevel != 0 && level >= to.logLevel || !to.modern && level >= to.from.logLevel)
	if !m.allows("logging") || !m.process.compared || !wanted || !m.mark(to.from, true) {
		m.reach("log dropped")
		return
	}
	m.reach("log passed")
	m.expect(to.from.number, "notifications/message", "", object{
		"level":  params["level"],
		"logger": encode("s"),
		"data":   encode(spelledOut(as[string](params["data"]))),
	}.canonical())
}
