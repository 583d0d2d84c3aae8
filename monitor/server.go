package monitor

import (
	"errors"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

const maxIdleRelists = 3

func (m *Monitor) fromServer(ev FromServer) {
	var msg *mcp.Message
	err := mcp.ErrOversize
	if !ev.Oversize {
		msg, err = mcp.ParseServer(ev.Line)
	}
	if err != nil {
		m.malformedFromServer(ev, err)
		return
	}
	m.silentFor, m.pinged = 0, false

	if msg.Method != "" && msg.ID != nil && msg.Method != "ping" {
		if m.allows(inputFeatures[msg.Method]) {
			m.serverRequest(msg)
			return
		}
		const reason = "the allow key in mcp.lock doesn't let the server send this request to the client"
		m.emit(request{method: msg.Method}.serverDecision(Deny, RuleNotAllowed, reason))
		m.noteRefused(msg.Method)
	}
	live := m.entry.Server.Resources == lockfile.ResourcesLive
	if live && msg.Method == resourcesChanged && msg.ID == nil {
		m.emit(request{method: resourcesChanged}.serverDecision(Allow, RuleLock, ""))
		m.announce(resourcesChanged)
	}
	switch {
	case m.session.Receive(msg):
		m.advance()
		// Some servers announce a change at every listing. After a few, the next call is soon enough.
		if msg.Method != "" && m.idleRelists < maxIdleRelists {
			m.recompare()
		}
	case msg.Method == "":
		m.response(msg)
	case msg.Method == "notifications/progress":
		m.progress(msg.Params)
	case !m.serverNotification(msg):
		m.emit(request{method: msg.Method}.serverDecision(Drop, RuleNotAllowed, "the server's notification is not passed on"))
	}
}

// serverNotification takes a notification that the allow key covers, and reports whether it did.
func (m *Monitor) serverNotification(msg *mcp.Message) bool {
	switch {
	case msg.Method == logMessage && m.allows(lockfile.Logging):
		m.passLog(msg.Params)
	case msg.Method == resourceUpdated && m.allows(lockfile.Subscriptions):
		m.passUpdate(msg.Params)
	case msg.Method == elicitationComplete && m.allows(lockfile.Elicitation):
		m.passElicitationEnd(msg.Params)
	case msg.Method == "notifications/cancelled" && m.takesInput():
		m.withdrawInput(msg.Params.Get("requestId"))
	default:
		return false
	}
	return true
}

func (m *Monitor) malformedFromServer(ev FromServer, err error) {
	if m.session.Refused(ev.Line, err, ev.Oversize) {
		m.advance()
		return
	}
	w := mcp.Salvage(ev.Line, ev.Oversize)
	if c := m.calls.forwarded(w.ID); c != nil && w.Answer {
		m.fail(c, m.malformedAnswer(err.Error()).after(c))
		return
	}
	why := err.Error()
	if errors.Is(err, mcp.ErrSyntax) && !w.Answer {
		why = "it is probably debug output"
	}
	reason := "the server wrote a line that is not a valid message: " + why
	m.emit(request{}.serverDecision(Drop, RuleMalformed, reason))
	if n, _ := w.ID.Int(); w.Answer && !m.session.Issued(n) {
		m.suspectLostAnswer()
	}
}

func (m *Monitor) response(msg *mcp.Message) {
	c := m.calls.forwarded(msg.ID)
	if c == nil {
		n, _ := msg.ID.Int()
		m.cancelledCalls = slices.DeleteFunc(m.cancelledCalls, func(old cancelledCall) bool { return old.serverID == n })
		// An id of ours is a cancelled call's or a repeat, and hides no lost answer.
		// Nor does the error that simple servers give for a notification.
		toNotification := msg.ID == nil && msg.Error.Code == mcp.CodeMethodNotFound
		if !m.session.Issued(n) && !toNotification {
			m.suspectLostAnswer()
		}
		m.emit(request{}.serverDecision(Drop, RuleUnrequested, "the server answered no open call"))
		return
	}
	switch {
	case c.state != "":
		m.keepAnswer(c, msg)
	case mcp.NeedsInput(msg.Result) && m.mayAskForInput(c):
		m.nextRound(c, msg.Result)
	default:
		m.passAnswer(c, msg)
	}
}

func (m *Monitor) passAnswer(c *call, msg *mcp.Message) {
	m.calls.remove(c)
	if m.offerBeforeAnswer(c, msg) {
		return
	}
	if msg.Error != nil {
		m.passError(c, *msg.Error)
	} else {
		m.passResult(c, msg.Result)
	}
}

// progress passes on the numbers. The message is log text, which mcp.lock must allow.
func (m *Monitor) progress(params mcp.Object) {
	c := m.calls.forwarded(params.Get("progressToken"))
	done, total := params.Get("progress"), params.Get("total")
	if c == nil || c.progressToken == nil || done.Kind() != '0' {
		const reason = "the server's progress is for no call that asked for it"
		m.emit(request{method: "notifications/progress"}.serverDecision(Drop, RuleUnrequested, reason))
		return
	}
	if total.Kind() != '0' {
		total = nil
	}
	c.timeLeft, c.answerMayBeLost = m.config.CallTimeout, false
	if !c.clientWaits() {
		return
	}
	var message mcp.Value
	if text, ok := params.Get("message").Text(); ok && m.allows(lockfile.Logging) {
		message = m.attributed(text)
	} else if ok && m.config.Builtin {
		message = mcp.Quote(text)
	}
	if !m.taint(c) {
		m.emit(c.serverDecision(Drop, RuleTaint, "the session can't be marked as tainted"))
		return
	}
	m.emit(c.serverDecision(Allow, RuleProgress, ""), c.along(mcp.Notification("notifications/progress",
		mcp.Object{}.
			With("progressToken", c.progressToken).
			With("progress", done).
			With("total", total).
			With("message", message))))
}
