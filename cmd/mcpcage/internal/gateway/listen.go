package gateway

import (
	"slices"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor"
)

const acknowledged = "notifications/subscriptions/acknowledged"

// A filter is what a subscriptions/listen asks for, or is granted.
type filter struct {
	Tools     bool     `json:"toolsListChanged,omitzero"`
	Prompts   bool     `json:"promptsListChanged,omitzero"`
	Resources bool     `json:"resourcesListChanged,omitzero"`
	URIs      []string `json:"resourceSubscriptions,omitzero"`
}

// A subscription joins those at each server into one, with one acknowledgement and one end.
type subscription struct {
	to sink

	mu      sync.Mutex
	open    int
	granted *filter // nil once the client has been told
	early   []monitor.ToClient
	ended   bool
}

func (g *gateway) listen(c *caller, m *message, to sink) {
	var wanted filter
	unmarshal(m.Params.Filter, &wanted)
	const maxURIs = 1024
	uris := map[member][]string{}
	for _, uri := range wanted.URIs[:min(len(wanted.URIs), maxURIs)] {
		if owners := g.owners(lockfile.Resource, uri); len(owners) == 1 {
			uris[owners[0]] = append(uris[owners[0]], uri)
		}
	}
	s := &subscription{to: to, open: len(g.Proxies), granted: &filter{}}
	for _, p := range g.Proxies {
		wanted.URIs = uris[p]
		c.send(p, m.with("notifications", marshal(wanted)), false, s)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		params := object("_meta", object("io.modelcontextprotocol/subscriptionId", m.ID), "notifications", marshal(s.granted))
		for _, a := range slices.Insert(s.early, 0, monitor.ToClient{Line: envelope("method", quote(acknowledged), "params", params)}) {
			to.send(a)
		}
	}
	s.granted, s.early = nil, nil
}

func (s *subscription) send(a monitor.ToClient) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case a.Last:
		if s.open--; s.open == 0 {
			s.ended = true
			s.to.send(a)
		}
	case s.granted == nil:
		s.to.send(a)
	default:
		var notice struct {
			Method string `json:"method"`
			Params struct {
				Granted filter `json:"notifications"`
			} `json:"params"`
		}
		if unmarshal(a.Line, &notice); notice.Method != acknowledged {
			s.early = append(s.early, a)
		}
		all, one := s.granted, notice.Params.Granted
		*all = filter{all.Tools || one.Tools, all.Prompts || one.Prompts, all.Resources || one.Resources, append(all.URIs, one.URIs...)}
	}
}
