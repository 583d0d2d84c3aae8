package fuzz

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/monitor"
)

// Whatever the two sides send, the monitor writes only single lines of JSON,
// sends the client no request, and forwards only calls that a lenient reader
// also takes for valid ones. Lines that start with ">" are the client's.
func FuzzMonitor(f *testing.F) {
	const (
		tool  = `{"name":"t","inputSchema":{"properties":{"a":{"type":"string"}}}}`
		start = `>{"jsonrpc":"2.0","id":0,"method":"tools/list"}
{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25"}}
{"jsonrpc":"2.0","id":2,"result":{"tools":[` + tool + "]}}\n"
	)
	f.Add(">{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"method\":\"tools/call\"," +
		"\"params\":{\"name\":\"t\",\"arguments\":{\r\"a\":\"b\"},\"_meta\":{\"progressToken\":1}}}\n" +
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":3,"progress":1}}
{"jsonrpc":"2.0","id":3,"method":"roots/list"}
{"jsonrpc":"2.0","id":3,"result":{"content":[],"_meta":{"a":1}}}`)
	f.Fuzz(func(t *testing.T, script string) {
		defs := &lockfile.Definitions{
			Protocol: "2025-11-25",
			Items:    []lockfile.Item{{Kind: lockfile.Tool, Name: "t", JSON: []byte(tool)}},
		}
		m := monitor.New(&lockfile.Entry{Name: "s", Definitions: defs}, monitor.Config{}, ops{})
		for line := range strings.SplitSeq(start+script, "\n") {
			var ev monitor.Event = monitor.FromServer{Line: []byte(line)}
			if line, ok := strings.CutPrefix(line, ">"); ok {
				ev = monitor.FromClient{Line: []byte(line)}
			}
			for _, action := range append(m.Step(ev), m.Step(monitor.ServerStarted{})...) {
				checkAction(t, action)
			}
		}
	})
}

type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments map[string]string
	}
}

func decode(t *testing.T, line []byte) message {
	t.Helper()
	var m message
	if err := json.Unmarshal(line, &m); err != nil || bytes.IndexAny(line, "\r\n") != len(line)-1 {
		t.Fatalf("%q: %v", line, err)
	}
	return m
}

func checkAction(t *testing.T, action monitor.Action) {
	t.Helper()
	switch a := action.(type) {
	case monitor.ToClient:
		if m := decode(t, a.Line); m.Method != "" && m.ID != nil {
			t.Fatalf("the client got %s", a.Line)
		}
	case monitor.ToServer:
		m := decode(t, a.Line)
		delete(m.Params.Arguments, "a")
		if m.Method == "tools/call" && (m.Params.Name != "t" || len(m.Params.Arguments) > 0) {
			t.Fatalf("the server got %s", a.Line)
		}
	}
}

// ops gives a monitor an audit log that takes every record. Only a server with sources or sinks needs a taint mark.
type ops struct {
	taint monitor.Taint
	roots []monitor.Root
	high  int
}

func (ops) Record(monitor.Record) error      { return nil }
func (o ops) Taint() monitor.Taint           { return o.taint }
func (o ops) Roots() []monitor.Root          { return o.roots }
func (ops) Resolver() policy.Resolver        { return localfs.NewResolver() }
func (ops) Question() *monitor.GrantQuestion { return nil }
func (ops) MissingSecrets() []string         { return nil }

func (ops) AskOnTerminal(monitor.CallQuestion) (string, bool) { return "call:0", false }
func (o ops) Now() time.Time                                  { return time.Time{} }
func (o ops) HighFindings(_, _ *lockfile.Definitions) int     { return o.high }
