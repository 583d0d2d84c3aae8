package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
)

const (
	// A call keeps other clients' calls from the server for turnLength. None waits longer than maxTurnWait.
	turnLength  = 2 * time.Second
	maxTurnWait = 10 * time.Second
	// A question that has had no answer for this long is taken back once it has stood in the way of another client's.
	contestedAfter = 45 * time.Second
	// A server doesn't say when it has stopped working on a cancelled call, so that counts as open for this long.
	cancelledOpenFor = 5 * time.Second
	// Calls wait this long for the server to confirm a subscription or a log level.
	settleTimeout = 2 * time.Second
)

// A cancelledCall is a call that the server may still send messages about.
type cancelledCall struct {
	peer     *peer
	serverID int64
	at       time.Duration
}

// othersCancelled reports whether the server may still speak of a call that another client than p has cancelled.
func (m *Monitor) othersCancelled(p *peer) bool {
	return slices.ContainsFunc(m.cancelledCalls, func(old cancelledCall) bool { return old.peer != p })
}

// asksUnaddressed reports whether the server may ask for input without saying for which call, as a legacy one does,
// while it has several clients. They then take turns, so that each question has one client that it can be for.
func (m *Monitor) asksUnaddressed(c *call) bool {
	return c.peer.client != nil && !m.session.Modern() && (m.allows(lockfile.Elicitation) || m.allows(lockfile.Sampling))
}

// speaksUnaddressed counts log messages too, which are not worth waiting for.
func (m *Monitor) speaksUnaddressed(c *call) bool {
	return m.asksUnaddressed(c) || c.peer.client != nil && m.allows(lockfile.Logging)
}

func (m *Monitor) mayForward(c *call) bool {
	if m.state != ready || m.session.Stale() && !c.cleared || m.expired || m.session.Settling() {
		return false
	}
	if m.late.pending && c.kind == lockfile.Resource {
		return false
	}
	if m.asksUnaddressed(c) && c.age < maxTurnWait {
		for _, other := range m.calls.byServerID {
			if other.peer != c.peer && other.age < turnLength {
				return false
			}
		}
		return !m.othersCancelled(c.peer)
	}
	return true
}

// release forwards the calls that need wait no longer.
func (m *Monitor) release() {
	for len(m.calls.queue) > 0 {
		c := m.calls.queue[0]
		m.syncLevel(c.logLevel)
		if !m.mayForward(c) {
			if !c.cleared {
				m.recompare()
			}
			return
		}
		m.calls.queue[0], m.calls.queue = nil, m.calls.queue[1:]
		m.forward(c)
	}
}

// dropContested frees the server of questions that their clients have walked away from.
func (m *Monitor) dropContested() {
	m.dropInputs(func(in *input) bool {
		return in.serverID != nil && !in.needs.Roots && m.since(in.askedAt) >= contestedAfter
	})
}

func (m *Monitor) noteCaller(p *peer) {
	m.caller = cmp.Or(m.caller, p)
	m.otherCallers = m.otherCallers || m.caller != p
}

func (m *Monitor) tickTurns(elapsed time.Duration) {
	isOver := func(old cancelledCall) bool { return m.since(old.at) >= cancelledOpenFor }
	m.cancelledCalls = slices.DeleteFunc(m.cancelledCalls, isOver)
	if m.state != ready {
		return
	}
	for c := range m.calls.all {
		c.age += elapsed
	}
	m.settlingFor += elapsed
	if !m.session.Settling() || m.settlingFor >= settleTimeout {
		m.settlingFor = 0
		m.session.StopSettling()
	}
}
