package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/capture"
)

// After a broken message that may have been any open call's answer, those calls get this long.
const doubtTimeout = 5 * time.Second

func (m *Monitor) startServer() {
	if m.state == idle {
		m.state = starting
		m.session = capture.New(m.config.Entry.Server.Resources, m.config.Entry.Definitions)
		m.emit(StartServer{})
	}
}

// advance acts on whatever the session has to send or to report.
func (m *Monitor) advance() {
	m.flush()
	switch live, err := m.session.Result(); {
	case err != nil:
		m.serverFailed(err.Problem, err.Detail)
	case live != nil:
		m.compare(live)
	}
}

func (m *Monitor) flush() {
	for _, line := range m.session.Outbox() {
		m.emit(ToServer{line})
	}
}

// recompare holds calls back for a new comparison, if a change was announced since the last began.
func (m *Monitor) recompare() {
	if m.state == ready && m.session.Stale() {
		m.state, m.comparingFor = comparing, 0
		m.idleRelists++
		m.session.Relist()
		m.advance()
	}
}

func (m *Monitor) compare(live *lockfile.Definitions) {
	changes := lockfile.Compare(m.config.Entry.Definitions, live)
	if slices.ContainsFunc(changes, lockfile.Change.Drift) {
		why := refuse(RuleQuarantined, CodeQuarantined,
			"%q is quarantined: its definitions no longer match the lock. Ask the user to run %s and review the change.",
			m.name(), m.command("verify", m.name()))
		if !slices.ContainsFunc(changes, func(c lockfile.Change) bool { return c.Drift() && c.Kind != lockfile.Resource }) {
			why.Message += " Only its resources changed; if they are data, " + m.command("lock", "--name", m.name(), "--resources", "live") + " allows that."
		}
		m.stop(Decision{Verdict: Quarantine, Rule: RuleComparison, Reason: "its definitions no longer match the lock", Changes: changes}, why)
		return
	}
	if m.noted {
		changes = nil
	}
	m.emit(Decision{Verdict: Allow, Rule: RuleComparison, Changes: changes})
	m.state, m.noted = ready, true
	for _, c := range m.calls.waiting() {
		m.forward(c)
	}
}

// serverFailed takes a reason for the client, and the server's own words for a person.
func (m *Monitor) serverFailed(reason, detail string) {
	if m.state == idle || m.state == stopped {
		return
	}
	if m.state == comparing {
		if next := m.session.Retry(); next != nil {
			m.state, m.session = starting, next
			m.emit(StopServer{}, StartServer{})
			return
		}
	}
	m.giveUp(reason, detail)
}

func (m *Monitor) giveUp(reason, detail string) {
	why := refuse(RuleUnavailable, CodeUnavailable,
		"%q is unavailable: %s. Ask the user to run %s to see why, and then to reconnect.",
		m.name(), reason, m.command("verify", m.name()))
	if detail != "" {
		reason += ": " + brief(detail)
	}
	m.stop(Decision{Verdict: GiveUp, Rule: RuleUnavailable, Reason: reason}, why)
}

func (m *Monitor) stop(d Decision, why refusal) {
	m.emit(d)
	m.halt(why)
}

// halt ends the server for good and gives every open and later call the refusal.
func (m *Monitor) halt(why refusal) {
	if m.state != idle {
		m.emit(StopServer{})
	}
	m.state, m.refusal = stopped, why
	for _, c := range m.calls.inOrder() {
		m.calls.remove(c)
		m.deny(c.request, why.after(c))
	}
}

func (m *Monitor) close() {
	if m.state != stopped {
		m.halt(refuse(RuleUnavailable, CodeUnavailable, "the proxy for %q is shutting down. Reconnect to use it again.", m.name()))
	}
	m.endListeners()
}

func (m *Monitor) tick(elapsed time.Duration) {
	const allowMore = "`mcpcage proxy --timeout` allows it more time"
	if m.state == comparing {
		if m.comparingFor += elapsed; m.comparingFor >= m.config.Timeout {
			m.giveUp(fmt.Sprintf("it didn't finish %s within %s (%s)", m.session.Waiting(), m.config.Timeout, allowMore), "")
		}
	}
	if len(m.calls.byServerID) == 0 {
		m.silentFor, m.pinged = 0, false
		return
	}

	// A long call is fine as long as the server shows that it is alive.
	m.silentFor += elapsed
	switch {
	case m.silentFor >= m.config.Timeout && m.pinged:
		m.giveUp(fmt.Sprintf("it was silent for %s, even to a ping (%s)", m.config.Timeout, allowMore), "")
	case m.silentFor >= m.config.Timeout/2 && !m.pinged:
		m.pinged = true
		m.session.Ping()
		m.flush()
	}

	for _, c := range m.calls.inOrder() {
		if c.serverID == 0 {
			continue
		}
		if c.timeLeft -= elapsed; c.timeLeft > 0 {
			continue
		}
		reason := fmt.Sprintf("gave no answer or progress for %s (`mcpcage proxy --call-timeout` allows it more time)", m.config.CallTimeout)
		if c.doubted {
			reason = "sent a malformed, oversize or misaddressed message, and no proper answer"
		}
		m.calls.remove(c)
		m.deny(c.request, refuse(RuleUnavailable, CodeUnavailable, "%q %s.", m.name(), reason).after(c))
		m.cancelUpstream(c)
	}
}

// doubt shortens the wait of every call whose answer may just have been lost.
func (m *Monitor) doubt() {
	for _, c := range m.calls.byServerID {
		c.doubted, c.timeLeft = true, min(c.timeLeft, doubtTimeout)
	}
}
