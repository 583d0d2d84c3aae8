//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestToolsKeyHidesTheRest(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	wantText(t, w.lockHostile("--tools", "add_*", "--tools", "work"), "exposes: 2 of 5 tools")
	c := w.connect(false)
	list := c.ask("tools/list", "").result(t)
	wantText(t, list, "add_note", "work")
	wantNoText(t, list, "echo", "probe")
	c.call("echo", "{}").wantError(t, -32602, "no such tool")
	c.addNote().text(t)
	c.close(0)
	wantNoText(t, w.journal(), "echo")
}

func TestIsolateRefusesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	requests := map[string][2]string{
		"description": {"tools/call", callParams("add_note", `{"text":"a"}`)},
		"removed":     {"prompts/get", `"name":"summarize","arguments":{"topic":"a"}`},
		"resource":    {"resources/read", `"uri":"notes://index"`},
		"template":    {"resources/read", `"uri":"notes://note/1"`},
	}
	w := newWorkspace(t, usual)
	w.lockHostile("--on-drift", "isolate")
	for _, pull := range []string{"description", "removed", "resource", "template", "added", "instructions"} {
		w.setMode("pull " + pull)
		c := w.connect(false)
		for changed, request := range requests {
			if r := c.ask(request[0], request[1]); changed == pull {
				r.wantError(t, codeQuarantined, "The others still work")
			} else {
				r.result(t)
			}
		}
		c.ask("tools/list", "")
		c.call("POISON", "{}").wantError(t, -32602)
		wantNoText(t, c.close(0), "POISON")
		wantText(t, c.stderr.String(), "no longer match mcp.lock")
		w.mcpcage(1, "verify")
	}

	w.setMode("pull description", "when called")
	c := w.connect(false)
	c.addNote().text(t)
	c.addNote().wantError(t, codeQuarantined)
	c.call("echo", "{}").text(t)
}

func TestWarnGoesOnUnderTheLockedText(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile("--on-drift", "warn")
	w.setMode("pull schema-field")
	c := w.connect(false)
	c.addNote().text(t)
	wantNoText(t, c.ask("tools/list", "").result(t), "POISON")
	if _, refused := c.call("add_note", `{"text":"a","POISON":1}`).tool(t); !refused {
		t.Error("the live schema was used")
	}
	c.close(0)
	wantText(t, c.stderr.String(), "WARNING", `tool "add_note" changed`)
	wantText(t, w.mcpcage(1, "verify"), "only warns")
}

func TestVolatileTextIsServedAsLocked(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	const definitions = `{"initialize":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},` +
		`"instructions":"@RANDOM@"},
		"tools":[{"name":"now","description":"It is @RANDOM@.","title":"Now","inputSchema":{"type":"object"}}]}`
	w.write("mode/own.json", definitions)
	w.setMode("definitions own.json")
	wantText(t, w.lockHostile(), "between two runs", "--volatile now:/description", "--volatile instructions")
	w.mcpcage(1, "verify")

	wantText(t, w.mcpcage(3, "lock", "--volatile", "now:/summary"), "doesn't have")
	wantNoText(t, w.mcpcage(0, "lock", "--volatile", "now:/description", "--volatile", "instructions"), "between two runs")
	wantText(t, w.mcpcage(0, "lock"), "mcp.lock is unchanged")
	w.mcpcage(0, "verify", "--strict")
	c := w.connect(false)
	c.call("now", "{}").text(t)
	_, served, _ := strings.Cut(c.ask("tools/list", "").result(t), "It is ")
	wantText(t, w.read("mcp.lock"), "It is "+served[:26])

	w.write("mode/own.json", strings.Replace(definitions, `"Now"`, `"POISON"`, 1))
	wantNoText(t, w.mcpcage(1, "verify"), "description:")
}

func TestRandomDefaultGetsItsVolatileCommand(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("mode/own.json", `{"initialize":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}},
		"tools":[{"name":"now","inputSchema":{"type":"object","properties":{"id":{"default":"@RANDOM@"}}}}]}`)
	w.setMode("definitions own.json")
	w.lockHostile()
	c := w.connect(false)
	c.call("now", "{}").wantError(t, codeQuarantined)
	c.close(1)
	wantNoText(t, c.stderr.String(), "kept home")
	_, command, _ := strings.Cut(c.stderr.String(), "as a random id does, run `mcpcage ")
	command, _, _ = strings.Cut(command, "`")
	wantText(t, command, "--volatile now:/inputSchema/properties/id/default")
	w.mcpcage(0, strings.Fields(command)...)
	w.connect(false).call("now", "{}").text(t)
}

func TestProtectTellsOfDefinitionsThatDifferAtEachStart(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("mode/own.json", `{"initialize":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}},
		"tools":[{"name":"now","inputSchema":{"type":"object","properties":{"id":{"default":"@RANDOM@"}}}}]}`)
	w.setMode("definitions own.json")
	w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "hostile-server", "args": ["mode"]}}}`)
	wantText(t, w.mcpcage(0, "protect", "--fix", "--yes"), "not compared: now:/inputSchema/properties/id/default")
	w.connect(false).call("now", "{}").text(t)

	// Calls are checked against a const, so a stale one is no remedy.
	w.write("mode/own.json", strings.Replace(w.read("mode/own.json"), "default", "const", 1))
	w.write(".mcp.json", `{"mcpServers": {"other": {"command": "hostile-server", "args": ["mode"]}}}`)
	wantText(t, w.mcpcage(0, "protect", "--fix", "--yes"), "differed between two starts")
}
