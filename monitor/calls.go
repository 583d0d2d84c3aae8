package monitor

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/monitor/internal/rpc"
	"github.com/mcpcage/mcpcage/monitor/policy"
)

const (
	maxOpenCalls = 1024
	maxOpenBytes = 128 << 20
)

// A call is a request that passed the checks and needs the server.
type call struct {
	request
	params rpc.Object // rebuilt from known keys; nil once forwarded
	size   int

	question  rpc.Value // the id of the request that asks the user, while that is open
	source    bool      // its answer taints the session
	serverID  int64     // 0 until forwarded
	timeLeft  time.Duration
	doubted   bool
	obstacles []Obstructed
}

// calls holds the open calls. The two sides' ids never mix: the server sees
// only ids that the session gave out.
type calls struct {
	byClientID map[string]*call
	byServerID map[int64]*call
	byQuestion map[string]*call
	bytes      int
}

func newCalls() calls {
	return calls{byClientID: map[string]*call{}, byServerID: map[int64]*call{}, byQuestion: map[string]*call{}}
}

func (cs *calls) add(c *call) bool {
	if len(cs.byClientID) >= maxOpenCalls || cs.bytes+c.size > maxOpenBytes {
		return false
	}
	cs.byClientID[c.id.Key()] = c
	cs.bytes += c.size
	return true
}

func (cs *calls) remove(c *call) {
	delete(cs.byClientID, c.id.Key())
	delete(cs.byServerID, c.serverID)
	cs.bytes -= c.size
}

func (cs *calls) inOrder() []*call {
	return slices.SortedFunc(maps.Values(cs.byClientID), func(a, b *call) int { return cmp.Compare(a.serial, b.serial) })
}

// waiting returns those that wait only for the comparison.
func (cs *calls) waiting() []*call {
	return slices.DeleteFunc(cs.inOrder(), func(c *call) bool { return c.serverID != 0 || c.question != nil })
}

// forwarded returns the open call that the server knows by this id, or nil.
func (cs *calls) forwarded(id rpc.Value) *call {
	n, _ := id.Int()
	return cs.byServerID[n]
}

// open adds a call for a request, or refuses it and returns nil.
func (m *Monitor) open(r request, params rpc.Object) *call {
	r.id, r.progressToken = bytes.Clone(r.id), bytes.Clone(r.progressToken)
	c := &call{request: r, params: params}
	for _, member := range params {
		c.size += len(member.Value)
	}
	if !m.calls.add(c) {
		m.deny(r, refuse(RuleLimit, CodeUnavailable, "%q has too many open calls (the limit is %d, or %d MiB). Try again when some have ended.",
			m.name(), maxOpenCalls, maxOpenBytes>>20))
		return nil
	}
	return c
}

// detach lets a call outlast its line, which is the caller's.
func (c *call) detach() {
	for i := range c.params {
		c.params[i].Value = bytes.Clone(c.params[i].Value)
	}
	c.arguments = c.params.Get("arguments")
}

// end removes a call, and takes back its question if that is open.
func (m *Monitor) end(c *call) {
	if m.calls.remove(c); c.question != nil {
		delete(m.calls.byQuestion, c.question.Key())
		m.emit(ToClient{rpc.Notification("notifications/cancelled", rpc.Object{}.With("requestId", c.question))})
	}
}

// refuseUnforwarded ends the calls that were checked against what no longer holds.
func (m *Monitor) refuseUnforwarded(why refusal) {
	for _, c := range m.calls.inOrder() {
		if !c.forwarded {
			m.end(c)
			m.deny(c.request, why)
		}
	}
}

// submit forwards a checked request, or holds it until the comparison has passed.
func (m *Monitor) submit(r request, params rpc.Object) {
	m.retire()
	switch c := m.open(r, params); {
	case c == nil:
	case m.state == ready && !m.session.Stale():
		m.forward(c)
	default:
		c.detach()
		m.startServer()
		m.recompare()
	}
}

func (m *Monitor) forward(c *call) {
	if kind, isolated := m.isolates(c.request); isolated {
		m.calls.remove(c)
		m.deny(c.request, refuse(RuleQuarantined, CodeQuarantined,
			"this %s of %q is quarantined: it no longer matches the lock. The others still work. Ask the user to run %s and review the change.",
			kind, m.name(), m.command("diff", m.name())))
		return
	}
	ground := RuleLock
	if c.asked != "" {
		ground = RuleApproved
	} else if policy.Deciding(c.hits) != nil {
		ground = RulePolicy
	}
	record := c.decision(Allow, ground, "")
	if record.Forwarded = true; !m.record(record) {
		m.calls.remove(c)
		m.deny(c.request, m.unrecorded())
		return
	}
	c.source = m.config.Entry.Server.IsSource(kinds[c.method], c.name)
	c.serverID = m.session.Send(c.method, c.params, c.progressToken != nil)
	c.params, c.arguments, c.forwarded, c.timeLeft = nil, nil, true, m.config.CallTimeout
	m.calls.byServerID[c.serverID], m.idleRelists = c, 0
	m.flush()
}

func (m *Monitor) cancelUpstream(c *call) {
	if c.serverID != 0 {
		m.emit(ToServer{rpc.Notification("notifications/cancelled", rpc.Object{}.With("requestId", rpc.Int(c.serverID)))})
	}
}
