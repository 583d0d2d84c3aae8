package monitor

import (
	"bytes"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/rpc"
)

const (
	maxListeners     = 64
	resourcesChanged = "notifications/resources/list_changed"
)

// A listener is a modern client's open subscriptions/listen. Locked lists never
// change, so a live list of resources is all that it can hear of.
type listener struct {
	request
	resources bool
}

func (l listener) meta() rpc.Object { return rpc.Object{}.With(rpc.MetaSubscriptionID, l.id) }

func (m *Monitor) listen(r request, params rpc.Object) {
	if !r.modern {
		m.denyMethod(r)
		return
	}
	if len(m.listeners) >= maxListeners {
		m.deny(r, refuse(RuleLimit, CodeUnavailable, "too many subscriptions are open (the limit is %d). Cancel one first.", maxListeners))
		return
	}
	r.id, r.progressToken = bytes.Clone(r.id), nil
	l := listener{request: r}
	granted := rpc.Object{}
	wanted := params.Get("notifications").Members().Get("resourcesListChanged")
	if l.resources = wanted.Kind() == 't' && m.config.Entry.Server.Resources == lockfile.ResourcesLive; l.resources {
		granted = granted.With("resourcesListChanged", wanted)
	}
	m.listeners = append(m.listeners, l)
	m.emit(r.decision(Allow, RuleLock, ""), ToClient{rpc.Notification("notifications/subscriptions/acknowledged",
		rpc.Object{}.With("_meta", l.meta().Value()).With("notifications", granted.Value()))})
}

func (m *Monitor) findListener(id rpc.Value) int {
	return slices.IndexFunc(m.listeners, func(l listener) bool { return l.id.Key() == id.Key() })
}

func (m *Monitor) removeListener(id rpc.Value) {
	if i := m.findListener(id); i >= 0 {
		m.listeners = slices.Delete(m.listeners, i, i+1)
	}
}

func (m *Monitor) announceResources() {
	m.emit(request{method: resourcesChanged}.serverDecision(Allow, RuleLock, ""))
	if m.legacyClient {
		m.emit(ToClient{rpc.Notification(resourcesChanged, nil)})
	}
	for _, l := range m.listeners {
		if l.resources {
			m.emit(ToClient{rpc.Notification(resourcesChanged, rpc.Object{}.With("_meta", l.meta().Value()))})
		}
	}
}

func (m *Monitor) endListeners() {
	for _, l := range m.listeners {
		m.emit(m.respond(l.request, nil, l.meta()))
	}
	m.listeners = nil
}
