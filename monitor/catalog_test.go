package monitor

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

const everything = `{"tools":{},"prompts":{},"resources":{"subscribe":true},"logging":{}}`

var (
	toolT = lockfile.Item{Kind: lockfile.Tool, Name: "t",
		JSON: []byte(`{"name":"t","inputSchema":{"type":"object","additionalProperties":true}}`)}
	toolU = lockfile.Item{Kind: lockfile.Tool, Name: "u",
		JSON: []byte(`{"name":"u","inputSchema":{"type":"object","properties":{"n":{"type":"number"}},` +
			`"additionalProperties":{"type":"number"}}}`)}
	promptP   = lockfile.Item{Kind: lockfile.Prompt, Name: "p", JSON: []byte(`{"name":"p"}`)}
	resourceA = lockfile.Item{Kind: lockfile.Resource, Name: "db://a", JSON: []byte(`{"uri":"db://a","name":"a"}`)}
	stock     = []lockfile.Item{toolT, toolU, promptP, resourceA}
)

// stocked returns a rig whose lock has the stock, and whose server starts only for a call.
func stocked(t *testing.T, protocol string, s lockfile.Server) rig {
	t.Helper()
	defs := &lockfile.Definitions{Protocol: protocol, Capabilities: []byte(everything)}
	items := slices.DeleteFunc(slices.Clone(stock), func(item lockfile.Item) bool {
		return item.Kind == lockfile.Resource && s.Resources == lockfile.ResourcesLive
	})
	if err := defs.SetItems(items); err != nil {
		t.Fatal(err)
	}
	s.Lazy = true
	return rig{t, New(&lockfile.Entry{Name: "s", Server: s, Definitions: defs}, Config{Prefixed: s.Prefix != ""},
		&testOps{})}
}

// starts plays a server that lists these items, and wants the patterns of its last list.
// That has the id 5, or 4 if resources are live.
func (r rig) starts(live []lockfile.Item, patterns ...string) {
	r.t.Helper()
	r.Step(ServerStarted{})
	id, answer := 1, server(`"id":1,"result":{"protocolVersion":"2025-11-25","supportedVersions":["2026-07-28"],`+
		`"capabilities":`+everything+`}`)
	for _, l := range mcp.Lists {
		if !l.Locked(r.entry.Server.Resources) {
			continue
		}
		var page []string
		for _, item := range live {
			if item.Kind == l.Kind {
				page = append(page, string(item.JSON))
			}
		}
		r.Step(answer)
		id++
		answer = server(fmt.Sprintf(`"id":%d,"result":{%q:[%s]}`, id, l.Member, strings.Join(page, ",")))
	}
	r.want(answer, patterns...)
}

// serving returns a stocked rig whose server has passed and has no open call. Its next request has the id 7.
func serving(t *testing.T, protocol string, s lockfile.Server) rig {
	t.Helper()
	r := stocked(t, protocol, s)
	r.Step(client(`"id":0,"method":"initialize","params":{"capabilities":{"elicitation":{}}}`))
	r.Step(client(`"method":"notifications/initialized"`))
	r.want(callWithID("1"), "StartServer")
	r.starts(stock, "allow comparison", "allow lock", `server "id":6`)
	r.want(server(`"id":6,"result":{}`), "allow answer", `client "id":1`)
	return r
}

func TestHandshakeOffersWhatTheLockLetsThrough(t *testing.T) {
	const lists = `"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true`
	const info = `,"serverInfo":{"name":"s","version":""}`
	for _, c := range []struct {
		defs  lockfile.Definitions
		allow []string
		want  string
	}{
		{lockfile.Definitions{}, nil, `{}` + info},
		{lockfile.Definitions{Instructions: "Be brief."}, nil, `{}` + info + `,"instructions":"Be brief."`},
		{lockfile.Definitions{Items: []lockfile.Item{toolT}}, []string{"logging"}, `{"tools":{"listChanged":true}}` + info},
		{lockfile.Definitions{Capabilities: []byte(everything)}, nil, `{` + lists + `}}` + info},
		{lockfile.Definitions{Capabilities: []byte(everything)}, []string{"logging", "subscriptions"},
			`{` + lists + `,"subscribe":true},"logging":{}}` + info},
	} {
		r := rig{t, New(&lockfile.Entry{Name: "s", Server: lockfile.Server{Allow: c.allow}, Definitions: &c.defs},
			Config{}, &testOps{})}
		r.want(client(`"id":1,"method":"initialize"`), "allow lock", `"capabilities":`+c.want+"}}\n", "StartServer")
	}
}

func TestToolsKeyHidesOnlyTools(t *testing.T) {
	r := stocked(t, "2025-11-25", lockfile.Server{Tools: []string{"u"}})
	r.want(client(`"id":1,"method":"tools/list"`), "allow lock", `"tools":[`+string(toolU.JSON)+`]`)
	r.want(client(`"id":1,"method":"prompts/list"`), "allow lock", `"prompts":[{"name":"p"}]`)
	r.want(callWithID("1"), "deny unknown-item", "has no such tool")
}

func TestPrefixRenamesToolsAndPrompts(t *testing.T) {
	r := stocked(t, "2025-11-25", lockfile.Server{Prefix: "s_"})
	r.want(client(`"id":1,"method":"tools/list"`), "allow lock", `"tools":[{"name":"s_t","inputSchema"`)
	r.want(client(`"id":1,"method":"prompts/list"`), "allow lock", `"prompts":[{"name":"s_p"}]`)
	r.want(client(`"id":1,"method":"resources/list"`), "allow lock", `"resources":[`+string(resourceA.JSON)+`]`)
	r.want(callWithID("1"), "deny unknown-item", "has no such tool")
	r.want(client(`"id":1,"method":"tools/call","params":{"name":"s_t"}`), "StartServer")
	r.starts(stock, "allow comparison", "allow lock", `"params":{"name":"t",`)
}

func TestUnknownResourceIsNamedToAModernClient(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the advice is quoted for another shell")
	}
	r := stocked(t, "2025-11-25", lockfile.Server{})
	r.config.LockPath = "my lock"
	const advice = "run `mcpcage lock --name s --resources live --lock 'my lock'`.\""
	long := strings.Repeat("x", 200)
	for params, want := range map[string]string{
		`"uri":"db://b"`:                      `}}`,
		`"uri":"db://b",` + modernMeta:        `,"data":{"uri":"db://b"}}}`,
		`"uri":"` + long + `",` + modernMeta:  `,"data":{"uri":"` + long + `"}}}`,
		`"uri":"` + long + `y",` + modernMeta: `,"data":{"uri":"` + long + `..."}}}`,
	} {
		r.want(client(`"id":1,"method":"resources/read","params":{`+params+`}`), "deny unknown-item", advice+want)
	}
	r.want(client(`"id":1,"method":"prompts/get","params":{"name":"q",`+modernMeta+`}`), "deny unknown-item",
		"run `mcpcage verify s --lock 'my lock'`.\"}}")
}

func TestRepairMendsRefusedArguments(t *testing.T) {
	r := serving(t, "2025-11-25", lockfile.Server{Arguments: lockfile.ArgumentsRepair})
	r.want(client(`"id":1,"method":"tools/call","params":{"name":"u","arguments":{"n":"5"}}`), "allow lock",
		`"params":{"name":"u","arguments":{"n":5}}}`)
}

func TestOnlyLiveResourcesAnnounceTheirChanges(t *testing.T) {
	const changed = `"method":"notifications/resources/list_changed"`
	r := serving(t, "2025-11-25", lockfile.Server{})
	r.want(server(changed), `server "id":7,"method":"tools/list"`)

	r = stocked(t, "2025-11-25", lockfile.Server{Resources: lockfile.ResourcesLive})
	r.Step(client(`"id":0,"method":"initialize"`))
	r.want(callWithID("1"), "StartServer")
	r.starts(stock, "allow comparison", "allow lock", "tools/call")
	r.want(server(changed), "allow lock", "client "+changed, `server "id":6,"method":"tools/list"`)
	r.want(server(`"id":1,`+changed), "deny not-allowed", `server "id":1,"error"`)
}
