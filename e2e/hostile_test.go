//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"
)

const (
	codeQuarantined = -31001
	codeUnavailable = -31003
)

// listAll asks for every definition, so that any leak would be in the client's record.
func (c *client) listAll() {
	c.t.Helper()
	for _, list := range []string{"tools", "prompts", "resources", "resources/templates"} {
		c.ask(list+"/list", "").result(c.t)
	}
}

var pulledFields = []string{
	"description", "invisible", "name", "title", "schema-text", "schema-field", "output", "annotation", "meta",
	"unknown-key", "added", "removed", "prompt", "resource", "template",
}

// stoppedBy returns the flags under which a change to the field stops the server.
func stoppedBy(field string) []string {
	if field == "added" || field == "resource" {
		return []string{"--on-drift", "quarantine"}
	}
	return nil
}

func TestRugPullAtStart(t *testing.T) {
	t.Parallel()
	for _, field := range append(pulledFields, "instructions") {
		t.Run(field, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, usual)
			w.copyHostileLock("legacy", stoppedBy(field)...)
			w.setMode("pull " + field)
			c := w.connect(false)
			c.addNote().wantError(t, codeQuarantined, "mcpcage diff notes")
			c.ask("prompts/get", `"name":"summarize","arguments":{"topic":"x"}`).wantError(t, codeQuarantined)
			c.ask("resources/read", `"uri":"notes://index"`).wantError(t, codeQuarantined)
			c.listAll()
			wantNoText(t, c.close(1), "POISON", "\u200b", `\u200b`)
			wantNoText(t, w.journal(), "tools/call", "prompts/get", "resources/read")
			wantText(t, w.mcpcage(1, "verify"), "notes: drift")
		})
	}
}

func TestChangedResourceCostsOnlyItself(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.copyHostileLock("legacy")
	w.setMode("pull resource")
	c := w.connect(false)
	c.addNote().text(t)
	c.ask("resources/read", `"uri":"notes://index"`).wantError(t, codeQuarantined, "--resources live")
	c.listAll()
	wantNoText(t, c.close(0), "POISON")
	wantNoText(t, w.journal(), "resources/read")
	wantText(t, w.mcpcage(1, "verify"), "notes: drift", "a proxy refuses the resources that changed")
}

func TestRugPullInMidRun(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"legacy", "modern"} {
		for _, field := range pulledFields {
			t.Run(era+"/"+field, func(t *testing.T) {
				t.Parallel()
				w := newWorkspace(t, usual)
				w.copyHostileLock(era, stoppedBy(field)...)
				w.setMode("era "+era, "pull "+field, "when called")
				c := w.connect(era == "legacy")
				c.addNote().text(t)
				c.addNote().wantError(t, codeQuarantined)
				c.listAll()
				wantNoText(t, c.close(1), "POISON", "list_changed")
				if n := strings.Count(w.journal(), "tools/call"); n != 1 {
					t.Errorf("the server got %d calls, want only the one before it changed", n)
				}
			})
		}
	}
}

func TestUnannouncedRugPullNeverReachesTheClient(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.setMode("pull added", "when silently")
	w.lockHostile()
	c := w.connect(false)
	c.addNote().text(t)
	c.listAll()
	c.call("POISON", "{}").wantError(t, -32602)
	wantNoText(t, c.close(0)+w.journal(), "POISON")
}

func TestOtherChangesDoNotQuarantine(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"pull info", "pull capabilities", "revision 2024-11-05", "era modern"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, usual)
			w.copyHostileLock("legacy")
			w.setMode(mode)
			c := w.connect(true)
			c.addNote().text(t)
			wantNoText(t, c.close(0), "POISON")
			wantText(t, c.stderr.String(), "changed")
			wantText(t, w.mcpcage(0, "verify"), "notes: changed")
			w.mcpcage(1, "verify", "--strict")
		})
	}
}

func TestHostileMessagesBesideAnAnswer(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{
		"sampling", "elicitation", "roots", "unknown", "log", "progress", "cancel", "garbage",
		"spoofed-id", "future-id", "repeated-id", "server-info",
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			inEachEra(t, func(t *testing.T, modern bool) {
				w := newWorkspace(t, usual)
				w.copyHostileLock("legacy")
				w.setMode("call " + mode)
				c := w.connect(modern)
				for range 2 {
					wantText(t, c.addNote().text(t), "saved")
				}
				wantNoText(t, c.close(0), "POISON")
				if mode == "sampling" || mode == "elicitation" || mode == "roots" {
					wantText(t, w.journal(), `"code":-32601`)
				}
			})
		})
	}
}

func TestHostileAnswersFailTheirCall(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{
		"wrong-id", "input-required", "input-disguised", "url-elicitation", "duplicate-key", "duplicate-id", "case-key",
		"result-and-call", "bad-utf8", "batch", "cut-short", "deep", "oversize", "oversize-id-last",
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, usual)
			w.copyHostileLock("dual")
			w.setMode("era dual", "call "+mode)
			w.capResources()
			c := w.connect(true)
			bystander := c.send("tools/call", callParams("work", `{}`))
			c.addNote().wantError(t, codeUnavailable)
			// An answer that names no call may have been any call's.
			if slices.Contains([]string{"wrong-id", "duplicate-id", "batch"}, mode) {
				c.await(bystander).wantError(t, codeUnavailable)
			} else {
				c.ask("ping", "")
				c.sendLine(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + bystander + `}}`)
				defer func() { wantNoText(t, c.close(0), `"id":`+bystander+",") }()
			}
			wantText(t, c.call("echo", `{"a":1}`).text(t), `{"a":1}`)
			wantNoText(t, c.close(0), "POISON")
		})
	}
}

func TestHostileLists(t *testing.T) {
	t.Parallel()
	needFull(t)
	for mode, reason := range map[string]string{
		"endless":        "more than 10000 items",
		"endless-empty":  "more than 10000 pages",
		"endless-large":  "more than 32 MiB",
		"oversize":       "larger than 32 MiB",
		"twice":          "share a name",
		"case":           "ambiguous",
		"error":          "error -32603",
		"input-required": "asked for input",
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, usual)
			w.lockHostile()
			lock := w.read("mcp.lock")
			w.setMode("list " + mode)
			w.capResources()
			c := w.connect(false)
			c.addNote().wantError(t, codeUnavailable, reason)
			c.listAll()
			wantNoText(t, c.close(1), "POISON")
			wantNoText(t, w.journal(), "tools/call")

			out := w.mcpcage(3, "lock")
			wantText(t, out, reason)
			wantNoText(t, out+c.stderr.String(), "\x1b")
			if w.read("mcp.lock") != lock {
				t.Error("a failed capture changed the lock")
			}
		})
	}
}

func TestNoRequestHangs(t *testing.T) {
	t.Parallel()
	large := `{"text":"` + strings.Repeat("x", 4<<20) + `"}`
	for _, tt := range []struct {
		mode, flag, arguments, reason string
		exitCode                      int
	}{
		{"call exit", "", "", "exit status 1", 1},
		{"call close-output", "--timeout=4s", "", "", 1},
		{"call never", "--call-timeout=2s", "", "no answer or progress", 0},
		{"call endless-line", "", "", "oversize", 0},
		{"call flood", "--timeout=8s", "", "stopped reading", 1},
		{"list never", "--timeout=2s", "", "didn't finish", 1},
		{"wedge yes", "--timeout=4s --call-timeout=5s", "", "even to a ping", 1},
		{"wedge yes", "--timeout=8s", large, "stopped reading", 1},
		{"crash yes", "", "", "exit status 7", 1},
	} {
		t.Run(tt.mode, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, usual)
			w.copyHostileLock("legacy")
			w.setMode(tt.mode)
			c := w.connect(false, strings.Fields(tt.flag)...)
			if tt.arguments == "" {
				tt.arguments = `{"text":"hello"}`
			}
			call := c.send("tools/call", callParams("add_note", tt.arguments))
			c.ask("ping", "").result(t)
			c.await(call).wantError(t, codeUnavailable, tt.reason)
			c.listAll()
			wantNoText(t, c.close(tt.exitCode), "POISON")
		})
	}
}

func TestRefusedCallsNeverReachTheServer(t *testing.T) {
	t.Parallel()
	inEachEra(t, func(t *testing.T, modern bool) {
		w := newWorkspace(t, usual)
		w.lockHostile()
		c := w.connect(modern)
		c.addNote().text(t)
		for arguments, field := range map[string]string{
			`{"text":"a","extra":"REFUSED"}`:      `"/extra" is not declared`,
			`{"text":["REFUSED"]}`:                `"/text" must be of type string`,
			`{"tags":{}}`:                         `"/text" is required`,
			`{"text":"a","tags":{"k":"REFUSED"}}`: "--open add_note:/tags",
			`"REFUSED"`:                           "must be an object",
		} {
			text, isError := c.call("add_note", arguments).tool(t)
			if wantText(t, text, field); !isError {
				t.Errorf("%s was not refused", arguments)
			}
		}
		c.call("REFUSED", "{}").wantError(t, -32602)
		c.ask("prompts/get", `"name":"summarize","arguments":{"topic":"a","x":"REFUSED"}`).wantError(t, -32602)
		c.ask("resources/read", `"uri":"file:///unlisted"`).wantError(t, -32602)
		c.ask("completion/complete", `"ref":"REFUSED"`).wantError(t, -32601)
		c.ask("tools/call", `"name":"echo","Name":"REFUSED"`).wantError(t, -32600)
		c.ask("tools/call", `"name":"echo","name":"REFUSED"`).wantError(t, -32600)
		c.sendLine(`[{"jsonrpc":"2.0","id":90,"method":"tools/call","params":{"name":"REFUSED"}}]`)
		c.sendLine(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"REFUSED"}}`)
		c.await(c.send("tools/call", `"name":"echo","task":"REFUSED"`, `"trace":"REFUSED"`)).text(t)
		wantNoText(t, c.close(0)+w.journal(), "REFUSED")
		wantNoText(t, w.journal(), "unlisted")

		w.mcpcage(0, "lock", "--open", "add_note:/tags")
		w.connect(modern).call("add_note", `{"text":"a","tags":{"k":"v"}}`).text(t)
	})
}

func TestServerStderrIsEscaped(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.env = append(w.env, "API_TOKEN=made-up-secret")
	w.lockHostile("--env", "API_TOKEN")
	const noise = `stderr \x1b[2J\x1b]0;title\a\rhint: \u202e\x9b $API_TOKEN`
	w.setMode(noise)
	c := w.connect(false)
	c.addNote().text(t)
	c.close(0)
	w.setMode(noise, "crash yes")
	for _, out := range []string{c.stderr.String(), w.mcpcage(3, "verify"), w.mcpcage(3, "lock")} {
		wantText(t, out, `<U+001B>[2J<U+001B>]0;title<U+0007>\rhint: <U+202E><0x9B> [value of API_TOKEN]`)
		wantNoText(t, out, "\x1b", "\a", "\r", "\u202e", "made-up-secret")
	}
	wantNoText(t, w.mcpcage(3, "verify", "--format", "json"), "\x1b", "\u202e", "made-up-secret")
}
