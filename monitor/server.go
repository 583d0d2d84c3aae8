package monitor

import (
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/rpc"
	"github.com/mcpcage/mcpcage/monitor/wire"
)

func (m *Monitor) fromServer(ev FromServer) {
	var msg *rpc.Message
	err := wire.ErrOversize
	if !ev.Oversize {
		msg, err = rpc.ParseServer(ev.Line)
	}
	if err != nil {
		m.malformedFromServer(ev, err)
		return
	}
	m.silentFor, m.pinged = 0, false

	if msg.Method != "" && msg.ID != nil && msg.Method != "ping" {
		m.emit(request{method: msg.Method}.decision(Deny, RuleNotAllowed, "the server may not send requests to the client"))
	}
	live := m.config.Entry.Server.Resources == lockfile.ResourcesLive
	if live && msg.Method == resourcesChanged && msg.ID == nil {
		m.announceResources()
	}
	switch {
	case m.session.Receive(msg):
		m.advance()
		// Once a tick is enough: some servers announce a change at every listing.
		if msg.Method != "" && !m.relisted {
			m.recompare()
		}
	case msg.Method == "":
		m.response(msg)
	case msg.Method == "notifications/progress":
		m.progress(msg.Params)
	case msg.Method != "notifications/subscriptions/acknowledged":
		m.emit(request{method: msg.Method}.decision(Drop, RuleNotAllowed, "the server's notification is not passed on"))
	}
}

func (m *Monitor) malformedFromServer(ev FromServer, err error) {
	if m.session.Refused(ev.Line, err, ev.Oversize) {
		m.advance()
		return
	}
	id, hasMethod := rpc.Salvage(ev.Line)
	if c := m.calls.forwarded(id); c != nil && !hasMethod {
		m.calls.remove(c)
		m.denyResult(c, err)
		return
	}
	m.emit(Decision{Verdict: Drop, Rule: RuleMalformed, Reason: "a line from the server was dropped: " + err.Error()})
	if ev.Oversize || rpc.LooksLikeAnswer(ev.Line) {
		m.doubt()
	}
}

func (m *Monitor) response(msg *rpc.Message) {
	c := m.calls.forwarded(msg.ID)
	if c == nil {
		// An id of ours is a cancelled call's or a repeat, and hides no lost answer.
		if n, _ := msg.ID.Int(); !m.session.Issued(n) {
			m.doubt()
		}
		m.emit(Decision{Verdict: Drop, Rule: RuleUnrequested, Reason: "the server answered no open call"})
		return
	}
	m.calls.remove(c)
	if msg.Error != nil {
		m.passError(c, *msg.Error)
	} else {
		m.passResult(c, msg.Result)
	}
}

// progress passes on the numbers. The message is log text, which the lock doesn't allow.
func (m *Monitor) progress(params rpc.Object) {
	c := m.calls.forwarded(params.Get("progressToken"))
	done, total := params.Get("progress"), params.Get("total")
	if c == nil || c.progressToken == nil || done.Kind() != '0' {
		m.emit(request{method: "notifications/progress"}.decision(Drop, RuleUnrequested, "the server's progress is for no call that asked for it"))
		return
	}
	if total.Kind() != '0' {
		total = nil
	}
	c.timeLeft, c.doubted = m.config.CallTimeout, false
	m.emit(ToClient{rpc.Notification("notifications/progress",
		rpc.Object{}.With("progressToken", c.progressToken).With("progress", done).With("total", total))})
}
