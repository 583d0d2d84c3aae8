package monitor

import (
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/capture"
)

// lateItems is the wait for a new process to list all that is locked.
type lateItems struct {
	deadline  time.Duration // zero until a listing has been short
	relistDue bool
}

// awaitsLateItems reports whether a process's first comparison is put off. No call is forwarded before that has passed.
func (m *Monitor) awaitsLateItems(live *lockfile.Definitions) bool {
	if !m.config.AwaitsLateItems || m.compared || !m.session.IsShort(live) {
		return false
	}
	if m.late.deadline == 0 { // running out of time would hide the drift
		m.late.deadline = m.now + min(capture.Grace, (m.config.Timeout-m.comparingFor)/2)
	}
	m.late.relistDue = m.now < m.late.deadline
	return m.late.relistDue
}

func (m *Monitor) tickLateItems() {
	if m.state == comparing && m.late.relistDue {
		m.late.relistDue = false
		m.session.Relist()
		m.advance()
	}
}
