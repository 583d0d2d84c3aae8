package monitor

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
)

const drifted = "its definitions no longer match mcp.lock"

// recompare holds calls back for a new comparison, if a change was announced since the last began.
func (m *Monitor) recompare() {
	if m.state == ready && m.session.Stale() && !m.expired {
		m.state, m.comparingFor = comparing, 0
		m.idleRelists++
		m.session.Relist()
		m.advance()
	}
}

func (m *Monitor) compare(live *lockfile.Definitions) {
	server, locked := m.entry.Server, m.entry.Definitions
	live = live.WithCagePaths(m.cagePaths).WithoutTemporaryFolder(m.temporaryFolder)
	live = live.ListedDuring(m.startedAt, m.ops.Now())
	live = m.withoutLocale(m.withLateResources(server.Settle(locked, live)))
	if live == nil {
		return
	}
	changes := lockfile.Compare(locked, live)
	passed := Decision{Verdict: Allow, Rule: RuleComparison}
	switch {
	case !slices.ContainsFunc(changes, lockfile.Change.Drift):
	case server.OnDrift == lockfile.DriftIsolate:
		passed.Reason = drifted + `; under on_drift = "isolate", additions stay hidden and what changed is refused`
	case server.OnDrift == lockfile.DriftWarn:
		passed.Reason = drifted + `; under on_drift = "warn", calls go on`
	case m.quarantines(changes, live):
		m.quarantine(changes, live)
		return
	case lockfile.OnlyAddsItems(changes):
		passed.Reason = "it has added items that mcp.lock lacks; they stay hidden, and the rest works"
	default:
		passed.Reason = "some of its resources changed or are gone; those are refused, additions stay hidden, " +
			"and the rest works"
	}
	if !reflect.DeepEqual(changes, m.changes) { // the same changes are reported once
		passed.Changes = changes
		if passed.Reason != "" {
			passed.Live = live
		}
	}
	m.emit(passed)
	m.noteResources(changes)
	m.state, m.changes, m.compared, m.sinceCompared = ready, changes, true, 0
	for _, c := range m.calls.queue {
		c.cleared = true // or a server that announces a change at every listing would get no call
	}
	m.syncSettings()
}

// quarantines reports whether the changes, which live has, stop the server. A change that can't be searched for
// findings does.
func (m *Monitor) quarantines(changes []lockfile.Change, live *lockfile.Definitions) bool {
	if !slices.ContainsFunc(changes, lockfile.Change.Drift) {
		return false
	}
	if m.entry.Server.OnDrift == lockfile.DriftUnset {
		return !lockfile.SparesTheRest(changes) || m.ops.HighFindings(m.entry.Definitions, live) != 0
	}
	return m.entry.Server.OnDrift == lockfile.DriftQuarantine
}

func (m *Monitor) quarantine(changes []lockfile.Change, live *lockfile.Definitions) {
	counted, first := "", ""
	switch n, missing := m.ops.HighFindings(m.entry.Definitions, live), m.ops.MissingSecrets(); {
	case n == 0 && len(missing) > 0: // many servers list less without their key
		counted = fmt.Sprintf(", probably because the secret %s has no value here", brief(missing[0]))
		first = fmt.Sprintf("`mcpcage secrets set %s`. If that doesn't help, they should run ", brief(missing[0]))
	case n == 1:
		counted = ", and the change has 1 high finding"
	case n == 0:
		counted = ", and the change has 0 high findings, which doesn't make it safe"
	case n > 0:
		counted = fmt.Sprintf(", and the change has %d high findings", n)
	}
	why := refuse(RuleQuarantined, CodeQuarantined, "%q is quarantined: %s%s.", m.name(), drifted, counted).
		advise("Ask the user to run %s%s and review the change.", first, m.command("diff", m.name()))
	switch drift := slices.DeleteFunc(slices.Clone(changes), func(c lockfile.Change) bool { return !c.Drift() }); {
	case !slices.ContainsFunc(drift, func(c lockfile.Change) bool { return c.Kind != lockfile.Resource }):
		why = why.advise("Only its resources changed; if they are data, %s allows that.",
			m.command("lock", "--name", m.name(), "--resources", "live"))
	case m.entry.Server.OnDrift == lockfile.DriftQuarantine && lockfile.OnlyAddsItems(drift):
		why = why.advise(`It only made additions; on_drift = "isolate" in mcp.lock hides them and keeps the rest working.`)
	}
	m.emit(Decision{Verdict: Quarantine, Rule: RuleComparison, Reason: drifted, Changes: changes, Live: live})
	m.halt(why)
}

// isolates reports whether a request is for an item that changed or went missing, and is refused for that.
// With no on_drift, only a resource can be such an item of a running server.
func (m *Monitor) isolates(r request) bool {
	if m.entry.Server.OnDrift == lockfile.DriftWarn || r.method == "resources/list" {
		return false
	}
	return slices.ContainsFunc(m.changes, func(c lockfile.Change) bool {
		byTemplate := r.kind == lockfile.Resource && c.Kind == lockfile.Template && FitsTemplate(c.Name, r.name)
		return c.Op != lockfile.Added && (c.Kind == r.kind && c.Name == r.name || byTemplate)
	})
}
