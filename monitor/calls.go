package monitor

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/monitor/internal/capture"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

const (
	maxOpenCalls = 1024
	maxOpenBytes = 128 << 20
)

// A call is a request that passed the checks and needs the server.
type call struct {
	request
	params   mcp.Object // rebuilt from known keys; nil once forwarded, unless it may be sent again
	size     int
	detached bool

	source          bool  // its answer taints the session
	serverID        int64 // 0 while the server doesn't have it
	timeLeft        time.Duration
	age             time.Duration // in the queue, or else at the server
	answerMayBeLost bool
	cleared         bool // a comparison has passed since the call began to wait, so it needs no further comparison
	resent          bool // after its session expired

	// These explain what the server was refused.
	blocks  []block
	excerpt []byte // of the arguments
	offered bool   // the user was offered a grant for it
	refused lockfile.Feature

	// These serve a server's requests for input.
	fingerprint [sha256.Size]byte
	state       string // the requestState of a suspended call
	kept        []byte // the answer that came meanwhile
	rounds      int
	serverState mcp.Value
	responses   mcp.Object
}

// clientWaits reports whether a request of the client's waits for the call.
func (c *call) clientWaits() bool { return c.state == "" }

// calls holds the open calls. The two sides' ids never mix: the server sees
// only ids that the session gave out.
type calls struct {
	all        map[*call]bool
	queue      []*call // the calls that wait only for the comparison, or for their turn
	byServerID map[int64]*call
	byState    map[string]*call
	bytes      int
}

func (cs *calls) fits(size int) bool {
	return len(cs.all) < maxOpenCalls && cs.bytes+size <= maxOpenBytes
}

func (cs *calls) resize(c *call, by int) { c.size, cs.bytes = c.size+by, cs.bytes+by }

func (cs *calls) remove(c *call) {
	if !cs.all[c] {
		return
	}
	c.freeClientID()
	delete(cs.all, c)
	delete(cs.byServerID, c.serverID)
	delete(cs.byState, c.state)
	cs.queue = slices.DeleteFunc(cs.queue, func(other *call) bool { return other == c })
	cs.bytes -= c.size
}

func (c *call) freeClientID() {
	if c.clientWaits() {
		delete(c.peer.calls, c.id.Key())
	}
}

// takeBack leaves the call open, though the server no longer has it.
func (cs *calls) takeBack(c *call) {
	delete(cs.byServerID, c.serverID)
	c.serverID, c.age, c.cleared = 0, 0, false
}

func bySerial(a, b *call) int { return cmp.Compare(a.serial, b.serial) }

func (cs *calls) inOrder() []*call { return slices.SortedFunc(maps.Keys(cs.all), bySerial) }

// forwarded returns the open call that the server knows by this id, or nil.
func (cs *calls) forwarded(id mcp.Value) *call {
	n, _ := id.Int()
	return cs.byServerID[n]
}

// open adds a call for a request, or refuses it and returns nil.
func (m *Monitor) open(r request, params mcp.Object) *call {
	r.id, r.progressToken = bytes.Clone(r.id), bytes.Clone(r.progressToken)
	c := &call{request: r, params: params}
	for _, member := range params {
		c.size += len(member.Value)
	}
	if !m.calls.fits(c.size) {
		m.evictSuspended()
	}
	if !m.calls.fits(c.size) {
		m.deny(r, m.tooManyCalls())
		return nil
	}
	m.calls.all[c], r.peer.calls[r.id.Key()] = true, c
	m.calls.bytes += c.size
	return c
}

func (m *Monitor) tooManyCalls() refusal {
	return refuse(RuleLimit, CodeUnavailable, "%q has too many open calls (the limit is %d, or %d MiB).",
		m.name(), maxOpenCalls, maxOpenBytes>>20).advise("Try again when some calls have ended.")
}

// detach copies a call's params out of the client's line, which the caller of Step may reuse.
func (c *call) detach() {
	for i := 0; i < len(c.params) && !c.detached; i++ {
		c.params[i].Value = bytes.Clone(c.params[i].Value)
	}
	c.detached = true
	if c.params.Get("arguments") != nil {
		c.arguments = c.params.Get("arguments")
	}
}

// withdrawQuestions withdraws what the client was asked for a call.
func (m *Monitor) withdrawQuestions(c *call) {
	m.withdrawPrompts(func(p *prompt) bool { return p.call == c })
	m.dropInputs(func(in *input) bool { return in.call == c })
}

func cancelled(id mcp.Value) []byte {
	return mcp.Notification("notifications/cancelled", mcp.Object{}.With("requestId", id))
}

// fail ends a call with a refusal, which the client gets if it still waits.
func (m *Monitor) fail(c *call, why refusal) {
	m.calls.remove(c)
	m.withdrawQuestions(c)
	if c.clientWaits() {
		m.deny(c.request, why)
	} else {
		m.emit(c.denial(why))
	}
}

func (m *Monitor) cancel(c *call) {
	m.emit(c.decision(Drop, RuleCancelled, ""))
	m.withdrawQuestions(c)
	if c.tag != nil {
		m.emit(c.last(nil))
	}
	m.calls.remove(c)
	m.cancelUpstream(c)
}

// refuseUnforwarded ends the calls that were checked against what no longer holds.
func (m *Monitor) refuseUnforwarded(why refusal) {
	for _, c := range m.calls.inOrder() {
		if c.serverID == 0 && c.kept == nil {
			m.fail(c, why.after(c))
		}
	}
}

// submit forwards a checked request, or holds it until the comparison has passed and its turn has come.
func (m *Monitor) submit(r request, params mcp.Object) {
	m.stopIfOutdated()
	if c := m.open(r, params); c != nil {
		m.dispatch(c)
	}
}

func (m *Monitor) dispatch(c *call) {
	m.syncLevel(c.logLevel)
	if len(m.calls.queue) == 0 && m.mayForward(c) {
		m.forward(c)
		return
	}
	c.detach()
	m.calls.queue = append(m.calls.queue, c)
	m.startServer()
	m.recompare()
}

func (m *Monitor) forward(c *call) {
	if m.isolates(c.request) {
		why := refuse(RuleQuarantined, CodeQuarantined,
			"this %s of %q is quarantined: it no longer matches mcp.lock.", c.kind, m.name())
		why = why.advise("The others still work. Ask the user to run %s and review the change.", m.command("diff", m.name()))
		if c.kind == lockfile.Resource && m.entry.Server.Resources != lockfile.ResourcesLive {
			why = why.advise("If its resources are data, %s allows them to change.",
				m.command("lock", "--name", m.name(), "--resources", "live"))
		}
		m.fail(c, why)
		return
	}
	ground := RuleLock
	if c.asked != "" {
		ground = RuleApproved
	} else if policy.Deciding(c.hits) != nil {
		ground = RulePolicy
	}
	record := c.decision(Allow, ground, "")
	record.Forwarded = true
	if !m.record(record) {
		m.fail(c, m.unrecorded())
		return
	}
	if c.modern && !c.forwarded && m.takesInput() {
		c.fingerprint = fingerprint(c.request)
	}
	params := c.params
	if c.responses != nil {
		params = slices.Clip(params).With("inputResponses", c.responses.Value())
	}
	if m.config.Builtin {
		params = slices.Clip(params).With(OwnerParam, mcp.Quote(c.peer.owner()))
	}
	c.source = c.source || m.entry.Server.IsSource(c.kind, c.name)
	c.serverID = m.session.SendCall(c.method, slices.Clip(params).With("requestState", c.serverState),
		capture.Call{Progress: c.progressToken != nil, Abilities: c.abilities, LogLevel: m.levelFor(c)})
	m.watchBlocks(c)
	if m.remote() || m.mayAskForInput(c) {
		c.detach()
	} else {
		c.params, c.arguments = nil, nil
	}
	c.forwarded, c.timeLeft, c.age, c.answerMayBeLost = true, m.config.CallTimeout, 0, false
	m.calls.byServerID[c.serverID], m.idleRelists = c, 0
	m.noteCaller(c.peer)
	m.flush()
}

func (m *Monitor) cancelUpstream(c *call) {
	if c.serverID == 0 {
		return
	}
	m.emit(ToServer{cancelled(mcp.Int(c.serverID))})
	if m.speaksUnaddressed(c) {
		m.cancelledCalls = append(m.cancelledCalls, cancelledCall{c.peer, c.serverID, m.now})
	}
}
