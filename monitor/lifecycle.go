package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/monitor/internal/capture"
)

const (
	// After a broken message that may have been any open call's answer, those calls get this long.
	lostAnswerTimeout = 5 * time.Second

	// A server is started again this often. A server that then runs for stableAfter has its count cleared.
	maxRestarts = 3
	stableAfter = 10 * time.Minute
)

// warmUp starts the server ahead of the first call. After a failure, only a call does.
func (m *Monitor) warmUp() {
	if !m.entry.Server.Lazy && m.failures == 0 {
		m.startServer()
	}
}

func (m *Monitor) startServer() { m.startRun(firstRun) }

func (m *Monitor) startRun(run localeRun) {
	if m.state == idle {
		m.state, m.locale.run = starting, run
		m.process, m.session = process{}, capture.New(m.view(), m.entry.Definitions)
		m.emit(StartServer{})
	}
}

func (m *Monitor) view() capture.View {
	server := &m.entry.Server
	return capture.View{Resources: server.Resources, Allow: server.Allow, Era: server.Era, Roots: m.ops.Roots()}
}

// advance acts on whatever the session has to send or to report.
func (m *Monitor) advance() {
	m.flush()
	switch live, err := m.session.Result(); {
	case err != nil && m.remote() && m.compared && len(m.calls.byServerID) > 0:
		m.recheckFailed(err)
	case err != nil:
		m.serverFailed(err.Problem, err.Detail)
	case live != nil && !m.awaitsLateItems(live):
		m.compare(live)
	}
}

func (m *Monitor) flush() {
	for _, line := range m.session.Outbox() {
		m.emit(ToServer{line})
	}
}

// serverFailed takes a reason for the client, and the server's own words for a person.
func (m *Monitor) serverFailed(reason, detail string) {
	if m.state == idle || m.state == stopped {
		return
	}
	if m.state == comparing && !m.remote() {
		if next := m.session.Retry(); next != nil {
			m.state, m.session = starting, next
			m.emit(StopServer{}, StartServer{})
			m.dropInputs(isServerRequest)
			return
		}
	}
	m.giveUp(reason, detail)
}

func (m *Monitor) giveUp(reason, detail string) {
	if m.upFor >= stableAfter {
		m.failures = 0
	}
	m.failures++
	again := m.failures <= maxRestarts || m.remote() // trying costs this machine nothing
	const keepsFailing = "The server has failed %d times, and is not started again"
	next, advice := "The server is started again at the next call", "If this repeats, ask the user to run %s to see why."
	switch {
	case m.remote():
		next = triedAgain
	case !again && m.config.RetryAfter > 0:
		next = fmt.Sprintf(keepsFailing+" for %s", m.failures, m.config.RetryAfter)
	case !again:
		next = fmt.Sprintf(keepsFailing, m.failures)
		advice = "Ask the user to run %s to see why, and then to reconnect."
	}
	why := m.unavailable("is unavailable: %s.", reason).advise("%s.", next).advise(advice, m.command("verify", m.name()))
	if detail != "" {
		detail = ": " + brief(detail)
	}
	gaveUp := Decision{Verdict: GiveUp, Rule: RuleUnavailable, Reason: reason + detail + ". " + next}
	m.emit(Record{Decision: gaveUp, Summary: reason + ". " + next})
	m.halt(why)
	m.backingOff = !again && m.config.RetryAfter > 0
	if again {
		m.state = idle
	}
}

// stopIfOutdated stops an outdated process, so that the call being submitted starts another.
func (m *Monitor) stopIfOutdated() {
	if m.outdated != "" && m.state != idle && m.state != stopped {
		m.emit(Decision{Verdict: GiveUp, Rule: RuleUnavailable, Reason: m.outdated + ". The server is started again"})
		m.halt(m.unavailable("was started again: %s.", m.outdated))
		m.state = idle
	}
}

// halt ends the server and gives the refusal to every open call, and to later ones while it stays stopped.
func (m *Monitor) halt(why refusal) {
	if m.state != idle && m.state != stopped {
		m.emit(StopServer{})
	}
	m.state, m.refusal, m.downFor, m.backingOff = stopped, why, 0, false
	m.dropInputs(func(*input) bool { return true })
	for _, c := range m.calls.inOrder() {
		// Calls that wait for an approval have not been checked against this entry, so they outlast it.
		// So do those that the server has answered.
		if !slices.Contains(m.grants.held, c) && !m.awaitsOffer(c) {
			m.fail(c, why.after(c))
		}
	}
}

func (m *Monitor) close() {
	if m.state != stopped {
		why := refuse(RuleUnavailable, CodeUnavailable, "the proxy for %q is shutting down.", m.name())
		m.halt(why.advise("Reconnect to use the server again."))
	}
	m.closed, m.backingOff = true, false
	m.endListeners()
}

func (m *Monitor) tick(elapsed time.Duration) {
	m.now += elapsed
	m.expirePrompts()
	m.expireInputs()
	// A server that blocks while it works can't list its definitions until its calls end.
	if m.state == comparing && len(m.calls.byServerID) == 0 {
		m.comparingFor += elapsed
		if m.comparingFor >= m.config.Timeout {
			m.giveUp(fmt.Sprintf("it didn't finish %s within %s (`mcpcage proxy --timeout` allows it more time)",
				m.session.Waiting(), m.config.Timeout), "")
		}
	}
	if m.state == ready {
		m.upFor += elapsed
	}
	m.tickLateItems()
	m.tickDown(elapsed)
	m.tickRemote(elapsed)
	m.tickTurns(elapsed)
	m.tickSilence(elapsed)
	for _, c := range m.calls.inOrder() {
		if c.clientWaits() && (c.serverID == 0 || m.awaitsInput(c)) {
			continue
		}
		c.timeLeft -= elapsed
		if c.timeLeft > 0 {
			continue
		}
		reason := fmt.Sprintf("gave no answer or progress for %s (%s)", m.config.CallTimeout, allowLongerCalls)
		if c.answerMayBeLost {
			reason = "sent a malformed, oversize or misaddressed message, and no proper answer"
		}
		if c.state != "" {
			reason = "asked for input, and the client didn't come back with it"
		}
		m.fail(c, m.unavailable("%s.", reason).after(c))
		m.cancelUpstream(c)
	}
}

const allowLongerCalls = "`mcpcage proxy --call-timeout` allows it more time"

// tickSilence stops a server that has hung. A server that blocks while it works is just
// as silent, so a hang is assumed only when the last of its calls runs out of time.
func (m *Monitor) tickSilence(elapsed time.Duration) {
	// A server that waits for the client may be too busy with that to answer a ping.
	awaitsClient := slices.ContainsFunc(m.inputs, isServerRequest)
	if len(m.calls.byServerID) == 0 || awaitsClient {
		m.silentFor, m.pinged = 0, false
	}
	m.silentFor += elapsed
	switch {
	case len(m.calls.byServerID) == 0:
	case m.silentFor >= m.config.Timeout && m.pinged && !m.anyCallOutlasts(elapsed):
		m.giveUp(fmt.Sprintf("it gave no answer or progress for %s, even to a ping (%s)",
			m.config.CallTimeout, allowLongerCalls), "")
	case m.silentFor >= m.config.Timeout/2 && !m.pinged:
		m.pinged = true
		m.session.Ping()
		m.flush()
	}
}

func (m *Monitor) anyCallOutlasts(elapsed time.Duration) bool {
	for _, c := range m.calls.byServerID {
		if c.timeLeft > elapsed {
			return true
		}
	}
	return false
}

// MayBeBusy reports whether the server has an open call that it got before a later
// request. It may be working on that, and read no more of its input until it is done.
func (m *Monitor) MayBeBusy() bool {
	for id := range m.calls.byServerID {
		if m.session.Issued(id + 1) {
			return true
		}
	}
	return false
}

// tickDown brings back a server that has backed off, or whose resources a client watches,
// since no call may come to do that.
func (m *Monitor) tickDown(elapsed time.Duration) {
	const watchAgainAfter = 5 * time.Second
	m.downFor += elapsed
	if m.backingOff && m.state == stopped && m.downFor >= m.config.RetryAfter {
		m.state, m.backingOff = idle, false
	}
	if m.state == idle && m.downFor >= time.Duration(1+min(m.failures, 10))*watchAgainAfter && len(m.watched()) > 0 {
		m.startServer()
	}
}

// suspectLostAnswer shortens the wait of every call whose answer may just have been lost.
func (m *Monitor) suspectLostAnswer() {
	for _, c := range m.calls.byServerID {
		c.answerMayBeLost, c.timeLeft = true, min(c.timeLeft, lostAnswerTimeout)
	}
}
