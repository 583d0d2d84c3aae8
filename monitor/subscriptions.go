package monitor

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

const (
	resourceUpdated = "notifications/resources/updated"
	maxWatched      = 256 // by one client, or one of its listeners
	maxWatchedURI   = 8 << 10
)

// A watch is a client's subscription to a resource. The server gets one subscription for all clients.
type watch struct{ uri, spelled string }

func (m *Monitor) subscribe(r request, params mcp.Object) {
	spelled := params.Text("uri")
	others := slices.DeleteFunc(slices.Clone(r.peer.watched), func(w watch) bool { return w.spelled == spelled })
	switch {
	case r.modern || !m.catalog.takesSubscriptions():
		m.denyMethod(r)
	case r.method == "resources/unsubscribe":
		r.peer.watched = others
		m.answer(r, nil)
		m.syncSettings()
	case m.findResource(&r, params):
		if denied := m.admitWatch(r, len(others)); denied != nil {
			m.deny(r, *denied)
			return
		}
		r.peer.watched = slices.Concat(others, []watch{{r.name, spelled}})
		m.emit(m.respond(r, nil, nil))
		m.startServer()
		m.syncSettings()
	}
}

// admitWatch judges and records a subscription to the resource that r names, as if that were read.
func (m *Monitor) admitWatch(r request, others int) *refusal {
	if others >= maxWatched || len(r.name) > maxWatchedURI {
		return new(refuse(RuleLimit, CodeUnavailable,
			"a client can subscribe to %d resources, with URIs of up to %d KiB.", maxWatched, maxWatchedURI>>10))
	}
	if denied := m.judgeQuietly(&r); denied != nil {
		return denied
	}
	if !m.record(r.decision(Allow, RuleAllowed, "")) {
		return new(m.unrecorded())
	}
	return nil
}

// admitWatches returns the URIs that a listener may watch, of those that it asked for.
func (m *Monitor) admitWatches(r request, uris []mcp.Value) (watched []watch) {
	if !m.catalog.takesSubscriptions() || m.state == stopped {
		return nil
	}
	for _, uri := range uris[:min(len(uris), maxWatched)] {
		spelled, _ := uri.Text()
		own, ok := m.catalog.findResource(spelled)
		r.kind, r.name = lockfile.Resource, own
		if !ok {
			m.emit(r.decision(Drop, RuleUnknownItem, "mcp.lock has no such resource"))
		} else if denied := m.admitWatch(r, len(watched)); denied != nil {
			m.emit(r.denial(*denied))
		} else {
			watched = append(watched, watch{own, spelled})
		}
	}
	return watched
}

// eachWatcher calls do for each list of watches, with the request that its notices belong to and their _meta.
func (m *Monitor) eachWatcher(do func(watched *[]watch, to request, meta mcp.Value)) {
	for _, p := range m.peers {
		if len(p.watched) > 0 {
			do(&p.watched, request{peer: p}, nil)
		}
		for i, l := range p.listeners {
			do(&p.listeners[i].watched, l.request, l.meta().Value())
		}
	}
}

func (m *Monitor) watched() map[string]bool {
	uris := map[string]bool{}
	m.eachWatcher(func(watched *[]watch, _ request, _ mcp.Value) {
		for _, w := range *watched {
			uris[w.uri] = true
		}
	})
	return uris
}

// reviewWatched ends the subscriptions that a new entry or policy wouldn't let begin.
func (m *Monitor) reviewWatched() {
	m.eachWatcher(func(watched *[]watch, _ request, _ mcp.Value) {
		*watched = slices.DeleteFunc(*watched, func(w watch) bool {
			_, ok := m.catalog.findResource(w.spelled)
			hit := policy.Deciding(m.policies.Judge(policy.Call{Kind: lockfile.Resource, Name: w.uri}))
			blocked := hit != nil && (hit.Rule.Action == lockfile.Deny || hit.Rule.Action == lockfile.Ask)
			return !ok || !m.catalog.takesSubscriptions() || blocked
		})
	})
}

// syncSettings tells a server that has passed its comparison what the clients want of it.
func (m *Monitor) syncSettings() {
	if m.state != ready || len(m.entry.Server.Allow) == 0 {
		return
	}
	for _, p := range m.peers {
		m.syncLevel(p.logLevel)
	}
	m.eachWatcher(func(watched *[]watch, to request, _ mcp.Value) {
		if len(*watched) > 0 {
			m.noteCaller(to.peer)
		}
	})
	wanted := m.watched()
	for _, uri := range slices.Sorted(maps.Keys(m.watching)) {
		if wanted[uri] {
			continue
		}
		if m.session.Modern() {
			m.emit(ToServer{cancelled(mcp.Int(m.watching[uri]))})
		} else {
			m.session.Tell("resources/unsubscribe", mcp.Object{}.With("uri", mcp.Quote(uri)))
		}
		delete(m.watching, uri)
	}
	if m.watching == nil {
		m.watching = map[string]int64{}
	}
	for _, uri := range slices.Sorted(maps.Keys(wanted)) {
		switch {
		case m.watching[uri] != 0 || m.late.pending || m.isolates(request{kind: lockfile.Resource, name: uri}):
		case m.session.Modern():
			filter := mcp.Object{}.With("resourceSubscriptions", mcp.Array(mcp.Quote(uri)))
			m.watching[uri] = m.session.Tell("subscriptions/listen", mcp.Object{}.With("notifications", filter.Value()))
		default:
			m.watching[uri] = m.session.Tell("resources/subscribe", mcp.Object{}.With("uri", mcp.Quote(uri)))
		}
	}
	m.flush()
}

// passUpdate names the resource as each client did, so the notice carries none of the server's text.
// An update below a watched URI counts as an update of that URI.
func (m *Monitor) passUpdate(params mcp.Object) {
	uri := params.Text("uri")
	m.eachWatcher(func(watched *[]watch, to request, meta mcp.Value) {
		for _, w := range *watched {
			if uri == w.uri || strings.HasPrefix(uri, strings.TrimSuffix(w.uri, "/")+"/") {
				m.emit(request{peer: to.peer, method: resourceUpdated}.serverDecision(Allow, RuleAllowed, ""),
					to.along(mcp.Notification(resourceUpdated, mcp.Object{}.With("_meta", meta).With("uri", mcp.Quote(w.spelled)))))
			}
		}
	})
}

const (
	maxListeners     = 64
	resourcesChanged = "notifications/resources/list_changed"
)

// A listener is a modern client's open subscriptions/listen.
type listener struct {
	request
	notices []string // the list_changed notifications that the client asked for
	watched []watch
}

func (l listener) meta() mcp.Object { return mcp.Object{}.With(mcp.MetaSubscriptionID, l.id) }

func (m *Monitor) listen(r request, params mcp.Object) {
	if !r.modern {
		m.denyMethod(r)
		return
	}
	if len(r.peer.listeners) >= maxListeners {
		why := refuse(RuleLimit, CodeUnavailable, "too many subscriptions are open (the limit is %d).", maxListeners)
		m.deny(r, why.advise("Cancel a subscription first."))
		return
	}
	r.id, r.progressToken = bytes.Clone(r.id), nil
	l := listener{request: r}
	granted := mcp.Object{}
	for _, list := range []string{"tools", "prompts", "resources"} {
		wanted := params.Get("notifications").Members().Get(list + "ListChanged")
		if wanted.Kind() == 't' && m.catalog.capabilities.Get(list) != nil {
			granted = granted.With(list+"ListChanged", wanted)
			l.notices = append(l.notices, "notifications/"+list+"/list_changed")
		}
	}
	var uris []mcp.Value
	l.watched = m.admitWatches(r, params.Get("notifications").Members().Get("resourceSubscriptions").Elements())
	for _, w := range l.watched {
		uris = append(uris, mcp.Quote(w.spelled))
	}
	if uris != nil {
		granted = granted.With("resourceSubscriptions", mcp.Array(uris...))
	}
	r.peer.listeners = append(r.peer.listeners, l)
	m.emit(r.decision(Allow, RuleLock, ""), r.along(mcp.Notification("notifications/subscriptions/acknowledged",
		mcp.Object{}.With("_meta", l.meta().Value()).With("notifications", granted.Value()))))
	if uris != nil {
		m.startServer()
		m.syncSettings()
	}
}

func (p *peer) findListener(id mcp.Value) int {
	return slices.IndexFunc(p.listeners, func(l listener) bool { return l.id.Key() == id.Key() })
}

func (m *Monitor) removeListener(p *peer, id mcp.Value) {
	if i := p.findListener(id); i >= 0 {
		if l := p.listeners[i]; l.tag != nil {
			m.emit(l.last(nil))
		}
		p.listeners = slices.Delete(p.listeners, i, i+1)
		m.syncSettings()
	}
}

// announce tells the clients that a list changed.
func (m *Monitor) announce(notice string) {
	for _, p := range m.peers {
		if p.legacy {
			m.emit(request{peer: p}.along(mcp.Notification(notice, nil)))
		}
		for _, l := range p.listeners {
			if slices.Contains(l.notices, notice) {
				m.emit(l.along(mcp.Notification(notice, mcp.Object{}.With("_meta", l.meta().Value()))))
			}
		}
	}
}

func (m *Monitor) endListeners() {
	for _, p := range m.peers {
		for _, l := range p.listeners {
			m.emit(m.respond(l.request, nil, l.meta()))
		}
		p.listeners = nil
	}
}
