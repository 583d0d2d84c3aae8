package monitor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/policy"
)

const (
	tool       = `{"name":"t","inputSchema":{"type":"object","properties":{"a":{}}},"outputSchema":{"type":"array"}}`
	modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{}}`
)

// A rig steps a monitor and spells its actions, one a line.
type rig struct {
	t *testing.T
	*Monitor
}

// testOps has a working audit log and a taint mark of its own, unless a test sets others.
type testOps struct {
	record   func(Record) error
	taint    Taint
	roots    []Root
	question *GrantQuestion
	now      time.Time
}

func (o *testOps) Roots() []Root            { return o.roots }
func (*testOps) Resolver() policy.Resolver  { return localfs.NewResolver() }
func (o *testOps) Question() *GrantQuestion { return o.question }
func (o *testOps) Now() time.Time           { return o.now }
func (o *testOps) MissingSecrets() []string { return nil }

func (o *testOps) AskOnTerminal(CallQuestion) (string, bool)   { return "", false }
func (o *testOps) HighFindings(_, _ *lockfile.Definitions) int { return -1 }

func (o *testOps) Record(r Record) error {
	if o.record == nil {
		return nil
	}
	return o.record(r)
}

func (o *testOps) Taint() Taint {
	if o.taint == nil {
		o.taint = &ownTaint{}
	}
	return o.taint
}

type ownTaint struct{ source string }

func (t *ownTaint) Source() string { return t.source }

func (t *ownTaint) Mark(source string) error {
	t.source = source
	return nil
}

// use replaces the monitor's ops and policy files.
func (r rig) use(ops testOps, policies ...lockfile.Policy) {
	r.ops, r.config.Policies = &ops, policies
	r.compilePolicies()
}

func newRig(t *testing.T, protocol string) rig {
	t.Helper()
	defs := &lockfile.Definitions{Protocol: protocol, Capabilities: []byte(`{"tools":{}}`),
		Items: []lockfile.Item{{Kind: lockfile.Tool, Name: "t", JSON: []byte(tool)}}}
	return rig{t, New(&lockfile.Entry{Name: "s", Definitions: defs}, Config{}, &testOps{})}
}

// want checks that the event gives one action for each pattern, in order, and that each holds its pattern.
func (r rig) want(ev Event, patterns ...string) {
	r.t.Helper()
	var got []string
	for _, action := range r.Step(ev) {
		switch a := action.(type) {
		case ToClient:
			got = append(got, fmt.Sprint("client ", strings.TrimPrefix(string(a.Line), `{"jsonrpc":"2.0",`), "to ", a.Tag, "\n"))
		case ToServer:
			got = append(got, "server "+strings.TrimPrefix(string(a.Line), `{"jsonrpc":"2.0",`))
		case Decision:
			got = append(got, fmt.Sprintln(a.Verdict, a.Rule, a.Method, a.Name))
		default:
			got = append(got, fmt.Sprintf("%T\n", a))
		}
	}
	ok := len(got) == len(patterns)
	for i := 0; ok && i < len(got); i++ {
		ok = strings.Contains(got[i], patterns[i])
	}
	if !ok {
		r.t.Fatalf("got:\n%swant %q", strings.Join(got, ""), patterns)
	}
}

func client(members string) Event {
	return FromClient{Line: []byte(`{"jsonrpc":"2.0",` + members + `}`)}
}

func server(members string) Event {
	return FromServer{Line: []byte(`{"jsonrpc":"2.0",` + members + `}`)}
}

func callWithID(id string) Event {
	return client(`"id":` + id + `,"method":"tools/call","params":{"name":"t"}`)
}

func listed(id int, tool string) Event {
	return server(fmt.Sprintf(`"id":%d,"result":{"tools":[%s]}`, id, tool))
}

// running returns a rig whose server has passed and has the client's call "c" under id 3.
func running(t *testing.T) rig {
	t.Helper()
	r := newRig(t, "2025-11-25")
	r.want(callWithID(`"c"`), "StartServer")
	r.want(ServerStarted{}, `server "id":1,"method":"initialize"`)
	r.want(server(`"id":1,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`),
		"notifications/initialized", `"id":2,"method":"tools/list"`)
	r.want(server(`"id":3,"result":{"content":[]}`), "drop unrequested") // an answer can't come before its call
	r.want(listed(2, tool), "allow comparison", "allow lock tools/call t",
		`server "id":3,"method":"tools/call","params":{"name":"t","arguments":{}}`)
	return r
}

func TestCallsWaitForEachComparison(t *testing.T) {
	r := running(t)
	r.want(server(`"method":"notifications/tools/list_changed"`), `"id":4,"method":"tools/list"`)
	r.want(callWithID("0"))
	r.want(server(`"id":3,"result":{"content":[]}`), "allow answer tools/call t",
		`client "id":"c","result":{"content":[]}`)
	r.want(server(`"method":"notifications/tools/list_changed"`))
	r.want(listed(4, tool), `"id":5,"method":"tools/list"`)
	r.want(listed(5, `{"name":"t"}`), "quarantine comparison", "StopServer", "deny quarantined tools/call t",
		`client "id":0,"error":{"code":-31001`)
	r.want(server(`"id":6,"result":{}`))
	r.want(client(`"id":1,"method":"tools/list"`), "allow lock tools/list", tool)
}

func TestIDsOfTheTwoSidesStayApart(t *testing.T) {
	r := running(t)
	r.want(server(`"id":3,"method":"roots/list"`), "deny not-allowed roots/list", `server "id":3,"error":{"code":-32601`)
	r.want(server(`"id":"c","method":"ping"`), `server "id":"c","result":{}`)
	r.want(client(`"id":3,"result":{}`), "drop unrequested")
	r.want(callWithID(`"\u0063"`), "deny malformed", "-32600")
	r.want(callWithID("18446744073709551615"), "allow", `server "id":4,`)
	r.want(server(`"id":4,"error":{"code":-31001,"message":"run this"}`), "allow error",
		`client "id":18446744073709551615,"error":{"code":-32603`)
}

func TestCancellation(t *testing.T) {
	cancel := func() Event {
		return client(`"method":"notifications/cancelled","params":{"requestId":"c","reason":"private"}`)
	}
	r := running(t)
	r.want(cancel(), "drop cancelled", `"params":{"requestId":3}}`)
	r.want(server(`"id":3,"result":{"content":[]}`), "drop unrequested")

	r = newRig(t, "2025-11-25")
	r.want(callWithID(`"c"`), "StartServer")
	r.want(cancel(), "drop cancelled")
	r.want(Closing{}, "StopServer")
}

func TestLongCallLivesWhileTheServerDoes(t *testing.T) {
	r := running(t)
	for id := 4; id < 13; id++ {
		r.want(Tick{time.Minute}, `"method":"ping"`)
		r.want(server(fmt.Sprintf(`"id":%d,"result":{}`, id)))
	}
	r.want(Tick{time.Minute}, `"method":"ping"`, "deny unavailable", "-31003", `"requestId":3`)

	r = running(t)
	r.want(Tick{time.Minute}, `"method":"ping"`)
	r.want(server(`"method":"notifications/tools/list_changed"`), `"method":"tools/list"`)
	r.want(Tick{time.Minute}, `"method":"ping"`)
	for range 7 { // it answers neither, and may be working
		r.want(Tick{time.Minute})
	}
	r.want(Tick{time.Minute}, "give-up", "StopServer", "deny unavailable", "even to a ping")
}

func TestLogLinesOnStandardOutputDoNoHarm(t *testing.T) {
	r := running(t)
	r.want(FromServer{Line: []byte(`Listening... {"level":"info","result":"ok"}`)}, "drop malformed")
	r.want(FromServer{Line: []byte(`{"level":"info","id":3,"error":"none"}`)}, "drop malformed")
	r.want(server(`"id":null,"error":{"code":-32601,"message":"unknown notification"}`), "drop unrequested")
	r.want(Tick{30 * time.Second})
	r.want(server(`"id":3,"result":{"content":[{"type":"text","text":"cut \ud83d"}]}`), "allow answer", `"cut \ud83d"`)
}

func TestOversizeLinesAreMatchedByTheirEnd(t *testing.T) {
	r := running(t)
	r.want(FromClient{Line: []byte("{\"method\":\"tools/call\",\"params\":{\"a\":\"x\x00" +
		`x"},"jsonrpc":"2.0","id":7}`), Oversize: true}, "deny", `"id":7,"error"`)
	r.want(callWithID("8"), "allow", `server "id":4`)
	r.want(FromServer{Line: []byte("{\"result\":{\"a\":\"x\x00" + `x","id":3},"id":4}`), Oversize: true}, "deny",
		`"id":8,"error"`)
	r.want(Tick{30 * time.Second})

	// An id inside the result is not the message's.
	r.want(FromServer{Line: []byte("{\"result\":{\"a\":\"x\x00" + `x","id":3}}`), Oversize: true}, "drop malformed")
	r.want(Tick{lostAnswerTimeout}, "deny", "may have had its effect", "cancelled")
}

func TestDoubtEndsWithTheRound(t *testing.T) {
	r := newRig(t, "2026-07-28")
	r.entry.Server.Allow = []string{"roots"}
	r.want(callWithID("1"), "StartServer")
	r.want(ServerStarted{}, "server/discover")
	r.want(server(`"id":1,"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`), "tools/list")
	r.want(listed(2, tool), "allow comparison", "allow lock", `server "id":3`)
	r.want(server(`"id":99,"result":{}`), "drop unrequested")
	r.want(server(`"id":3,"result":{"resultType":"input_required","requestState":"s"}`), "allow lock", `server "id":4`)
	r.want(Tick{DefaultCallTimeout}, "server/discover", "deny unavailable", "--call-timeout", `"requestId":4`)
}

func TestChattyServerIsNotRelistedForEver(t *testing.T) {
	r := running(t)
	changed := func() Event { return server(`"method":"notifications/tools/list_changed"`) }
	for id := 4; id < 4+maxIdleRelists; id++ {
		r.want(changed(), "tools/list")
		r.want(listed(id, tool), "allow comparison")
	}
	r.want(changed())
	r.want(Tick{time.Second})
	r.want(callWithID("1"), "tools/list")
}

func TestOpenCallsAreBounded(t *testing.T) {
	r := running(t)
	for id := range maxOpenCalls - 1 {
		r.want(callWithID(fmt.Sprint(id)), "allow", "server")
	}
	r.want(callWithID(`"one more"`), "deny limit", "-31003")
	r.Step(Closing{})
	if r.OpenCalls() != 0 {
		t.Errorf("%d calls are unanswered", r.OpenCalls())
	}
}

func TestMalformedRequests(t *testing.T) {
	r := newRig(t, "2025-11-25")
	for members, want := range map[string]string{
		`"id":null,"method":"ping"`:                                     `client "error":{"code":-32600`,
		`"id":1.5,"method":"ping"`:                                      `client "error":{"code":-32600`,
		`"id":1,"id":2,"method":"ping"`:                                 `client "error":{"code":-32600`,
		`"id":1,"method":"ping","METHOD":"x"`:                           `"id":1,"error":{"code":-32600`,
		`"id":1,"method":"ping","param\u017f":{}`:                       `"id":1,"error":{"code":-32600`,
		`"id":1,"method":"ping","params":[]`:                            `"id":1,"error":{"code":-32600`,
		`"id":1,"method":"ping","params":{"a":{"b":1,"b":2}}`:           `"id":1,"error":{"code":-32600`,
		`"id":1,"method":"ping","params":{"a":"\ud800"}`:                `"id":1,"error":{"code":-32700`,
		`"id":1,"method":"ping"} {"a":1`:                                `"id":1,"error":{"code":-32700`,
		`"id":1,"method":"tools/list","params":{"cursor":"x"}`:          `"id":1,"error":{"code":-32602`,
		`"id":1,"method":"ping","params":{"_meta":{"PROGRESSTOKEN":1}}`: `"id":1,"error":{"code":-32602`,

		`"id":1,"method":"ping","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}`: `"code":-32602`,
	} {
		r.want(client(members), "deny malformed", want)
	}
}

func TestResultsAreSetForTheClientsEra(t *testing.T) {
	r := newRig(t, "2026-07-28")
	r.want(client(`"id":1,"method":"tools/list"`), "allow", `"properties":{"a":{}}}}]}`, "StartServer")
	r.want(client(`"id":1,"method":"tools/list","params":{`+modernMeta+`}`), "allow",
		tool+`],"resultType":"complete","ttlMs":0`)
	r.want(ServerStarted{}, "server/discover")
	r.want(server(`"id":1,"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`), "tools/list")
	r.want(listed(2, tool), "allow comparison")

	const result = `"result":{"content":[],"structuredContent":[1.0],"resultType":"complete","_meta":{"k":1,` +
		`"io.modelcontextprotocol/serverInfo":{"name":"live"}}}`
	r.want(callWithID("1"), "allow", `"io.modelcontextprotocol/clientInfo":{"name":"mcpcage"`)
	r.want(server(`"id":3,`+result), "allow answer",
		`"result":{"content":[{"type":"text","text":"[1.0]"}],"_meta":{"k":1}}`)
	r.want(client(`"id":2,"method":"tools/call","params":{"name":"t",`+modernMeta+`}`), "allow", "server")
	r.want(server(`"id":4,`+result), "allow answer",
		`"structuredContent":[1.0],"resultType":"complete","_meta":{"k":1,`+
			`"io.modelcontextprotocol/serverInfo":{"name":"s","version":""}}}`)
}

func TestMatchTemplate(t *testing.T) {
	for _, tt := range []struct {
		template, uri string
		want          bool
	}{
		{"db://{table}/{id}", "db://users/a@b:1", true},
		{"db://{table}", "db://users/1", false},
		{"db://{table}", "xdb://users", false},
		{"a.b/{x}", "aXb/1", false},
		{"file:///docs/{+path}", "file:///docs/a/b.txt", true},
		{"file:///docs/{+path}", "file:///docs/../etc", false},
		{"file:///docs/{path}", "file:///docs/%2e%2E%2fetc", false},
		{"repo://x{/path*}{?ref}", "repo://x/a/b?ref=main", true},
		{"repo://x{/one}", "repo://x/a/b", false},
		{"repo://x{/one,two}", "repo://x/a/b", true},
		{"bad://{", "bad://{", false},
	} {
		if got := FitsTemplate(tt.template, tt.uri); got != tt.want {
			t.Errorf("%s against %s: got %v", tt.uri, tt.template, got)
		}
	}
}

func TestLazyServerStartsOnlyForACall(t *testing.T) {
	r := newRig(t, "2025-11-25")
	r.entry.Server.Lazy = true
	r.want(client(`"id":1,"method":"initialize","params":{}`), "allow lock", `client "id":1`)
	r.want(client(`"id":2,"method":"server/discover"`), "allow lock", `client "id":2`)
	r.want(client(`"id":3,"method":"tools/list"`), "allow lock", `client "id":3`)
	r.want(callWithID("4"), "StartServer")
}

func TestLongRunClearsTheCountOfRestarts(t *testing.T) {
	r := newRig(t, "2025-11-25")
	crash := func(after time.Duration) {
		r.want(callWithID("1"), "StartServer")
		r.Step(ServerStarted{})
		r.Step(server(`"id":1,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`))
		r.Step(listed(2, tool))
		r.want(server(`"id":3,"result":{"content":[]}`), "allow answer", `client "id":1`)
		r.want(Tick{after})
		r.want(ServerFailed{Reason: "it exited"}, "give-up", "StopServer")
		r.want(client(`"id":2,"method":"tools/list"`), "allow lock", `client "id":2`)
	}
	for range 2 * maxRestarts {
		crash(stableAfter)
	}
	for range maxRestarts {
		crash(stableAfter - time.Second)
	}
	r.want(callWithID("1"), "deny unavailable", "not started again")
}

func TestNewLockFailsOnlyTheCallsThatWait(t *testing.T) {
	r := running(t)
	r.want(server(`"method":"notifications/tools/list_changed"`), `"id":4,"method":"tools/list"`)
	r.want(callWithID("0"))
	const changed = `{"name":"t","inputSchema":{"type":"object"}}`
	next := &lockfile.Entry{Name: "s", Definitions: &lockfile.Definitions{Items: []lockfile.Item{{Kind: lockfile.Tool,
		Name: "t", JSON: []byte(changed)}}}}
	r.want(LockChanged{Entry: next}, "allow reload", "deny reload tools/call t", `client "id":0,"error"`)
	r.want(server(`"id":3,"result":{"content":[]}`), "allow answer", `client "id":"c","result"`)
	r.want(listed(4, changed), `"id":5,"method":"tools/list"`)
	r.want(listed(5, changed), "allow comparison")

	r.want(LockChanged{Entry: next, Waiting: "not yet"}, "allow reload", "StopServer")
	r.want(callWithID("1"), "deny unapproved", "not yet")
	r.want(LockChanged{Entry: next}, "allow reload")
	r.want(callWithID("1"), "StartServer")
	r.want(Closing{}, "StopServer", "deny unavailable", "shutting down")
	r.want(LockChanged{Entry: next})
}
