package monitor

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

// wait refuses every call with a message that is the caller's own.
func (m *Monitor) wait(reason, advice string) {
	m.halt(refuse(RuleUnapproved, CodeUnavailable, "%s", reason).advise("%s", advice))
}

func (m *Monitor) lockChanged(ev LockChanged) {
	if m.closed {
		return
	}
	old, wasGone := m.catalog, m.resources.gone
	sameProcess := !ev.Restart && ev.Waiting == "" && m.state != stopped && sameProgram(old.entry, ev.Entry)
	m.entry, m.catalog = ev.Entry, newCatalog(ev.Entry, m.config.Prefixed)
	if !sameProcess || !reflect.DeepEqual(old.entry.Definitions, ev.Entry.Definitions) {
		m.resources = changedResources{}
	}
	m.compilePolicies()
	m.reviewWatched()
	// A yes would be for the program that was asked about. Prompts with an open call end with that call, below.
	m.withdrawPrompts(func(p *prompt) bool { return p.grants == nil && p.call == nil })
	m.emit(Decision{Verdict: Allow, Rule: RuleReload})

	why := refuse(RuleReload, CodeUnavailable, "mcp.lock changed for %q before this call was answered.", m.name()).
		advise("Check the list of tools, and try again.")
	switch {
	case ev.Waiting != "":
		m.wait(ev.Waiting, ev.Advice)
	case !sameProcess:
		m.halt(why)
		m.state, m.failures, m.changes = idle, 0, nil
	case m.state == idle:
		m.refuseUnforwarded(why)
	default:
		m.refuseUnforwarded(why)
		m.session.Expect(ev.Entry.Definitions)
		m.recompare()
	}
	m.grants.declined = m.grants.declined && m.waitsForApproval()

	var notices []string
	for _, l := range mcp.Lists {
		before, after := old.list(l.Kind, true, wasGone), m.catalog.list(l.Kind, true, m.resources.gone)
		if !bytes.Equal(before, after) && !slices.Contains(notices, l.ChangeNotice()) {
			notices = append(notices, l.ChangeNotice())
			m.announce(l.ChangeNotice())
		}
	}
}

// sameProgram reports whether a process that was started for one entry will do for the other.
func sameProgram(a, b *lockfile.Entry) bool {
	started := func(e *lockfile.Entry) lockfile.Entry {
		s := e.Server.Only(func(k lockfile.Key) bool { return !k.Is(lockfile.Live) })
		return lockfile.Entry{Server: s, Packages: e.Packages, ImageDigest: e.ImageDigest}
	}
	return reflect.DeepEqual(started(a), started(b))
}
