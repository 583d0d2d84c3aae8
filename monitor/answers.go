package monitor

import (
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

// answer serves a request from mcp.lock.
func (m *Monitor) answer(r request, result mcp.Object) {
	m.emit(r.decision(Allow, RuleLock, ""), m.respond(r, result, nil))
}

// respond gives a result the protocol fields of the client's era.
func (m *Monitor) respond(r request, result, meta mcp.Object) ToClient {
	if r.modern {
		result = result.With("resultType", mcp.Value(`"complete"`))
		if r.method == "server/discover" || r.method == "resources/read" || strings.HasSuffix(r.method, "/list") {
			result = result.With("ttlMs", mcp.Int(0)).With("cacheScope", mcp.Value(`"private"`))
		}
		meta = meta.With(mcp.MetaServerInfo, m.catalog.serverInfo)
	}
	if len(meta) > 0 {
		result = result.With("_meta", meta.Value())
	}
	return r.last(mcp.Response(r.id, result))
}

func (m *Monitor) initialize(r request, params mcp.Object) {
	revision := params.Text("protocolVersion")
	if !slices.Contains(mcp.LegacyRevisions, revision) {
		revision = mcp.LatestLegacy
	}
	r.modern, r.peer.legacy, r.peer.abilities = false, true, mcp.ReadAbilities(params.Get("capabilities"))
	m.answer(r, mcp.Object{}.
		With("protocolVersion", mcp.Quote(revision)).
		With("capabilities", m.catalog.capabilities.Value()).
		With("serverInfo", m.catalog.serverInfo).
		With("instructions", m.catalog.instructions))
	m.warmUp()
}

func (m *Monitor) discover(r request) {
	r.modern = true
	m.answer(r, mcp.Object{}.
		With("supportedVersions", supportedRevisions()).
		With("capabilities", m.catalog.capabilities.Value()).
		With("instructions", m.catalog.instructions))
	m.warmUp()
}

// list serves a locked list as one page.
func (m *Monitor) list(r request, l mcp.List, params mcp.Object) {
	mode := m.entry.Server.Resources
	cursor := params.Get("cursor")
	if cursor.Absent() || string(cursor) == `""` {
		cursor = nil
	}
	switch {
	case l.Locked(mode) && cursor == nil:
		m.answer(r, mcp.Object{}.With(l.Member, m.catalog.list(l.Kind, r.modern, m.resources.gone)))
		m.warmUp()
	case !l.Locked(mode) && mode == lockfile.ResourcesOff:
		m.denyMethod(r)
	case l.Locked(mode) || cursor != nil && cursor.Kind() != '"':
		m.deny(r, refuse(RuleMalformed, mcp.CodeInvalidParams, "that cursor is not from this list; ask again without it"))
	case m.available(r):
		r.kind = lockfile.Resource
		m.submit(r, mcp.Object{}.With("cursor", cursor))
	}
}
