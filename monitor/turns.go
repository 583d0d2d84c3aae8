package monitor

import (
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
)

const (
	// A call keeps other clients' calls from the server for this long, and none waits for its turn longer than maxTurnWait.
	turnLength  = 2 * time.Second
	maxTurnWait = 10 * time.Second
	// A question that has had no answer for this long is taken back if another client's waits behind it.
	contestedAfter = 45 * time.Second
	// Calls wait this long for the server to confirm a subscription or a log level.
	settleTimeout = 2 * time.Second
)

// asksUnaddressed reports whether the server may ask for input without saying for which call, as a legacy one does, while
// it has several clients. They then take turns, so that each question has one client that it can be for.
func (m *Monitor) asksUnaddressed(c *call) bool {
	return c.peer.client != nil && !m.session.Modern() && (m.allows(lockfile.Elicitation) || m.allows(lockfile.Sampling))
}

// speaksUnaddressed counts log messages too, which are not worth waiting for.
func (m *Monitor) speaksUnaddressed(c *call) bool {
	return m.asksUnaddressed(c) || c.peer.client != nil && m.allows(lockfile.Logging)
}

func (m *Monitor) mayGo(c *call) bool {
	if m.state != ready || m.session.Stale() && !c.cleared || m.expired || m.session.Settling() {
		return false
	}
	if m.asksUnaddressed(c) && c.age < maxTurnWait {
		for _, other := range m.calls.byServerID {
			if other.peer != c.peer && other.age < turnLength {
				return false
			}
		}
	}
	return true
}

// release forwards the calls that need wait no longer.
func (m *Monitor) release() {
	for len(m.calls.queue) > 0 {
		c := m.calls.queue[0]
		if m.syncLevel(c.logLevel); !m.mayGo(c) {
			if !c.cleared {
				m.recompare()
			}
			return
		}
		m.calls.queue[0], m.calls.queue = nil, m.calls.queue[1:]
		m.forward(c)
	}
}

// likelyAddressee returns the one client whose calls don't already wait for an answer, and the others' calls, which do.
// The question may still be a second one of theirs, so it is shown only if they end without it.
func (m *Monitor) likelyAddressee() (to request, found *call, behind []*call) {
	for _, c := range m.calls.byServerID {
		switch {
		case m.awaitsInput(c):
			behind = append(behind, c)
		case c.abandoned || found != nil && found.peer != c.peer:
			return request{}, nil, nil
		default:
			found = c
		}
	}
	if found == nil {
		return request{}, nil, nil
	}
	return found.request, found, slices.DeleteFunc(behind, func(c *call) bool { return c.peer == found.peer })
}

func (m *Monitor) showHeld() {
	if !slices.ContainsFunc(m.inputs, func(in *input) bool { return in.behind != nil }) {
		return
	}
	ended := func(c *call) bool { return m.calls.byServerID[c.serverID] != c }
	for _, in := range slices.Clone(m.inputs) {
		if in.behind == nil || !slices.Contains(m.inputs, in) {
			continue
		}
		switch in.behind = slices.DeleteFunc(in.behind, ended); {
		case ended(in.call) || in.timeLeft <= 0:
			m.dropInputs(func(other *input) bool { return other == in })
		case len(in.behind) == 0:
			in.behind, in.timeLeft = nil, m.config.CallTimeout
			m.show(in.call.request, in)
		default:
			m.dropInputs(func(other *input) bool {
				return other.behind == nil && slices.Contains(in.behind, other.call) && m.config.CallTimeout-other.timeLeft >= contestedAfter
			})
		}
	}
}

func (m *Monitor) tickTurns(elapsed time.Duration) {
	if m.state != ready {
		return
	}
	for c := range m.calls.all {
		c.age += elapsed
	}
	if m.settlingFor += elapsed; !m.session.Settling() || m.settlingFor >= settleTimeout {
		m.settlingFor = 0
		m.session.StopSettling()
	}
}
