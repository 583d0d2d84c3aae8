package gateway

import (
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor"
)

// A result is that of a handshake or a list.
type result struct {
	ProtocolVersion   value   `json:"protocolVersion,omitzero"`
	SupportedVersions value   `json:"supportedVersions,omitzero"`
	Capabilities      *offers `json:"capabilities,omitzero"`
	ServerInfo        value   `json:"serverInfo,omitzero"`
	Instructions      string  `json:"instructions,omitzero"`
	Tools             []value `json:"tools,omitzero"`
	Prompts           []value `json:"prompts,omitzero"`
	Resources         []value `json:"resources,omitzero"`
	Templates         []value `json:"resourceTemplates,omitzero"`
	NextCursor        string  `json:"nextCursor,omitzero"`
	ResultType        value   `json:"resultType,omitzero"`
	TTL               value   `json:"ttlMs,omitzero"`
	CacheScope        value   `json:"cacheScope,omitzero"`
	Meta              value   `json:"_meta,omitzero"`
}

// offers are capabilities as a monitor spells them: for each feature, the options that are true.
type offers map[string]map[string]bool

func (p *part) result() result {
	var answer struct {
		Result result `json:"result"`
	}
	unmarshal(p.answer.Line, &answer)
	return answer.Result
}

func (r *result) items(kind lockfile.Kind) *[]value {
	return map[lockfile.Kind]*[]value{lockfile.Tool: &r.Tools, lockfile.Prompt: &r.Prompts, lockfile.Resource: &r.Resources, lockfile.Template: &r.Templates}[kind]
}

// own answers in mcpcage's name, and in the era of r.
func (g *gateway) own(id value, r result) monitor.ToClient {
	info := object("name", quote("mcpcage"), "version", quote(g.version))
	if r.Meta = nil; r.ResultType != nil {
		r.Meta = object("io.modelcontextprotocol/serverInfo", info)
	} else if r.ServerInfo != nil {
		r.ServerInfo = info
	}
	return success(id, marshal(r))
}

func (g *gateway) mergeHandshakes(id value, parts []*part) monitor.ToClient {
	merged, all := parts[0].result(), offers{}
	var sections []string
	for _, p := range parts {
		r, e := p.result(), p.proxy.Entry()
		for feature, options := range *r.Capabilities {
			if len(options) >= len(all[feature]) {
				all[feature] = options
			}
		}
		heading := "# The server " + e.Name
		if e.Server.Prefix != "" {
			heading += " (the names of its tools and prompts start with " + e.Server.Prefix + ")"
		}
		if r.Instructions != "" {
			sections = append(sections, heading+"\n\n"+r.Instructions)
		}
	}
	merged.Capabilities, merged.Instructions = &all, strings.Join(sections, "\n\n")
	return g.own(id, merged)
}

// list asks every server. A cursor holds, by name, the cursors of those whose live lists go on.
func (g *gateway) list(c *caller, m *message, to sink) {
	parts := g.toEach(m, g.Proxies)
	if cursor := m.Params.Cursor; cursor != nil && cursor.Kind() != 'n' && string(cursor) != `""` {
		var cursors map[string]string
		decoded, _ := base64.RawURLEncoding.DecodeString(text(cursor))
		_ = json.Unmarshal(decoded, &cursors) // which leaves none
		parts = nil
		for _, p := range g.Proxies {
			if own := cursors[p.Entry().Name]; own != "" {
				parts = append(parts, &part{proxy: p, line: m.with("cursor", quote(own))})
			}
		}
	}
	if parts == nil {
		to.send(failure(m.ID, codeInvalidParams, "that cursor is not one of this list's; ask again without it"))
		return
	}
	g.gather(c, m, parts, to, func(id value, parts []*part) monitor.ToClient { return g.mergeLists(id, lists[m.Method], parts) })
}

func (g *gateway) mergeLists(id value, kind lockfile.Kind, parts []*part) monitor.ToClient {
	results, cursors := make([]result, len(parts)), map[string]string{}
	for i, p := range parts {
		if results[i] = p.result(); results[i].NextCursor != "" {
			cursors[p.proxy.Entry().Name] = results[i].NextCursor
		}
		for j := 0; j < len(results[i].Resources) && kind == lockfile.Resource && isLive(p.proxy); j++ {
			g.noteListed(p.proxy, identity(kind, results[i].Resources[j]))
		}
	}
	merged := result{ResultType: results[0].ResultType, TTL: results[0].TTL, CacheScope: results[0].CacheScope}
	items, routes := []value{}, g.current()
	for i, p := range parts {
		for _, item := range *results[i].items(kind) {
			switch {
			case kind == lockfile.Resource || kind == lockfile.Template:
				item = respell(kind, item, func(uri string) string { return g.spelling(p.proxy, kind, uri) })
			case routes.shared && len(routes.byName[name{kind, identity(kind, item)}]) > 1:
				item = nil
			}
			if item != nil {
				items = append(items, item)
			}
		}
	}
	if *merged.items(kind) = items; len(cursors) > 0 {
		merged.NextCursor = base64.RawURLEncoding.EncodeToString(marshal(cursors))
	}
	return g.own(id, merged)
}

var identityKeys = map[lockfile.Kind]string{lockfile.Tool: "name", lockfile.Prompt: "name", lockfile.Resource: "uri", lockfile.Template: "uriTemplate"}

func identity(kind lockfile.Kind, item value) string {
	var members map[string]value
	unmarshal(item, &members)
	return text(members[identityKeys[kind]])
}

// respell returns the item under the URI that spell gives for its own, or nil if that is "".
func respell(kind lockfile.Kind, item value, spell func(string) string) value {
	var members map[string]value
	unmarshal(item, &members)
	own := text(members[identityKeys[kind]])
	switch uri := spell(own); {
	case uri == "" || own == "":
		return nil
	case uri != own:
		members[identityKeys[kind]] = quote(uri)
		return marshal(members)
	}
	return item
}
