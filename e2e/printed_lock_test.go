//go:build linux && full

package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestLockHasTheVariablesOfTheClientsEntry(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	r.publishScripted(w, "tool", `process.env.API_KEY === "made-up" || process.exit(1)`, "1")
	w.mcpcage(0, "protect", "--fix", "--yes")
	w.mcpcage(0, "lock", "--name", "notes", "--open", "run:/a")
	wantText(t, w.read("mcp.lock"), "run:/a")
	wantNoText(t, w.read("mcp.lock"), "made-up")
	w.mcpcage(0, "doctor", "notes")
}

func TestProtectOpensABlankSchema(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	script, err := os.ReadFile("testdata/scripts/server.cjs")
	must(t, err)
	blank := strings.Replace(string(script), `{ name: "probe",`,
		`{ name: "lost", inputSchema: { $schema: "http://json-schema.org/draft-07/schema#" } }, { name: "probe",`, 1)
	r.publish(manifest{Name: "tool", Version: "1.0.0", Bin: map[string]string{"serve": "server.cjs"}}, map[string]string{
		"server.cjs": "#!/usr/bin/env node\n" + blank,
		"reader.cjs": `exports.read = text => ({ content: [{ type: "text", text }] })`,
	})
	w.mcpcage(0, "lock", "--lock", w.path("other.lock"), "--name", "notes", "--", "npx", "tool")
	c := w.connect(false, "--lock", w.path("other.lock"))
	refusal, _ := c.call("lost", `{"target":"a"}`).tool(t)
	wantText(t, refusal, "--open 'lost:/*'")
	c.close(0)

	w.write(".mcp.json", `{"mcpServers":{"notes":{"command":"npx","args":["tool"]}}}`)
	wantText(t, w.mcpcage(0, "protect", "--fix", "--yes"), "blank schema", "lost:/*")
	c = w.connect(false)
	wantExactly(t, c.call("lost", `{"target":"a","more":{"b":1}}`).text(t), "a")
	refusal, _ = c.call("probe", `{"target":"a","more":1}`).tool(t)
	wantText(t, refusal, `"/more" is not declared`)
	c.close(0)
}
