package monitor

import (
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func TestToolThatAsksForABadHeaderIsHidden(t *testing.T) {
	const far, modern = "https://mcp.example.com/mcp", "2026-07-28"
	const list, call = `"id":1,"method":"tools/list","params":{` + modernMeta + `}`, `"id":2,"method":"tools/call","params":{"name":"t",` + modernMeta + `}`
	for _, c := range []struct {
		url, protocol, properties string
		hidden                    bool
	}{
		{far, modern, `"a":{"type":"string","x-mcp-header":"A"}`, false},
		{far, modern, `"a":{"type":["integer","null"],"x-mcp-header":"A"}`, false},
		{far, modern, `"a":{"type":"string","x-mcp-header":""}`, true},
		{far, modern, `"a":{"type":"string","x-mcp-header":"A\r\nB"}`, true},
		{far, modern, `"a":{"type":"string","x-mcp-header":1}`, true},
		{far, modern, `"a":{"type":"number","x-mcp-header":"A"}`, true},
		{far, modern, `"a":{"x-mcp-header":"A"},"b":{"properties":{"c":{"x-mcp-header":"a"}}}`, true},
		// These send no such header.
		{far, "2025-11-25", `"a":{"x-mcp-header":""}`, false},
		{"", modern, `"a":{"x-mcp-header":""}`, false},
	} {
		t.Run(c.properties, func(t *testing.T) {
			item := lockfile.Item{Kind: lockfile.Tool, Name: "t", JSON: []byte(`{"name":"t","inputSchema":{"type":"object","properties":{` + c.properties + `}}}`)}
			defs := &lockfile.Definitions{Protocol: c.protocol, Capabilities: []byte(`{"tools":{}}`), Items: []lockfile.Item{item}}
			r := rig{t, New(Config{Entry: &lockfile.Entry{Name: "s", Server: lockfile.Server{URL: c.url, Lazy: true}, Definitions: defs}})}
			if c.hidden {
				r.want(client(list), "allow", `"tools":[]`)
				r.want(client(call), "deny "+string(RuleUnknownItem), `"id":2,"error"`)
			} else {
				r.want(client(list), "allow", `"name":"t"`)
				r.want(client(call), "StartServer")
			}
		})
	}
}
