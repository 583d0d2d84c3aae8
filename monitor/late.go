package monitor

import (
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/capture"
)

// lateItems is the wait for a new process to list all that is locked.
type lateItems struct {
	deadline  time.Duration // zero until a listing has been short
	pending   bool          // the last listing was short, and came before the deadline
	relistDue bool
}

// awaitsLateItems reports whether a comparison is put off. No call is forwarded before that has passed.
// A missing resource costs only itself, so the rest is compared at once, and only requests for resources wait.
func (m *Monitor) awaitsLateItems(live *lockfile.Definitions) bool {
	isNew := !m.compared || m.late.pending
	m.late.pending, m.late.relistDue = false, false
	if !m.config.AwaitsLateItems || !isNew || !m.session.IsShort(live) {
		return false
	}
	if m.late.deadline == 0 { // running out of time would hide the drift
		m.late.deadline = m.now + min(capture.Grace, (m.config.Timeout-m.comparingFor)/2)
	}
	m.late.pending = m.now < m.late.deadline
	costsAll := m.entry.Server.OnDrift == lockfile.DriftQuarantine || m.session.IsShort(live, lockfile.Resource)
	m.late.relistDue = m.late.pending && (costsAll || m.compared && m.resourceIsWanted())
	return m.late.relistDue
}

// withLateResources adds the locked resources that may still come, so that they are not reported as gone.
func (m *Monitor) withLateResources(live *lockfile.Definitions) *lockfile.Definitions {
	if !m.late.pending {
		return live
	}
	missing := slices.DeleteFunc(slices.Clone(m.entry.Definitions.List(lockfile.Resource)), func(item lockfile.Item) bool {
		_, isListed := live.Find(item.Kind, item.Name)
		return isListed
	})
	whole := *live
	_ = whole.SetItems(slices.Concat(live.Items, missing)) // if it fails, they count as gone
	return &whole
}

func (m *Monitor) resourceIsWanted() bool {
	return slices.ContainsFunc(m.calls.queue, func(c *call) bool { return c.kind == lockfile.Resource })
}

func (m *Monitor) tickLateItems() {
	// A server that blocks while it works would hold up further calls if it were asked for its lists meanwhile.
	isOver := m.now >= m.late.deadline && len(m.calls.byServerID) == 0
	switch {
	case m.state == comparing && m.late.relistDue:
		m.late.relistDue = false
	case m.state == ready && m.late.pending && !m.expired && (isOver || m.resourceIsWanted()):
		m.state, m.comparingFor = comparing, 0
	default:
		return
	}
	m.session.Relist()
	m.advance()
}
