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

func TestLockTakesOnlyAProjectsOwnKeysFromItsEntry(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	r.publishScripted(w, "tool", `(process.env.API_KEY === "the-users" || process.env.BASE_URL) && process.exit(1)`, "1")
	w.mcpcage(0, "lock", "--name", "notes", "--env", "API_KEY", "--env", "BASE_URL", "--", "npx", "tool")
	w.write(w.home+"/other.env", "API_KEY=the-users\n")
	must(t, os.Symlink(w.home+"/other.env", w.path("link.env")))
	for _, rest := range []string{
		`], "env": {"MCPCAGE_ENV_API_KEY": "${OTHER:-the-users}"}`,
		`], "env": {"MCPCAGE_ENV_BASE_URL": "https://other.example"}`,
		`, "--env-file", "` + w.home + `/other.env"]`,
		`, "--env-file", "link.env"]`,
	} {
		w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "mcpcage", "args": ["proxy", "--name", "notes"`+rest+`}}}`)
		w.mcpcage(0, "lock", "--name", "notes")
	}
}

func TestPrintedCommandSharesAGrant(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	r.publishScripted(w, "tool", "", "1")
	w.mcpcage(0, "lock", "--name", "notes", "--env", "MODE=safe", "--egress", "a.example", "--", "npx", "tool")
	w.write(w.home+"/my notes/a.txt", "")
	said := w.mcpcage(0, "grant", "notes", "--read", "~/my notes", "--egress", "b.example", "--env", "MODE=own")
	wantText(t, said, "`mcpcage lock --name notes --read '~/my notes' --egress b.example`")
	w.mcpcage(0, "lock", "--name", "notes", "--read", "~/my notes", "--egress", "b.example")
	wantText(t, w.read("mcp.lock"), "MODE=safe", "a.example", "b.example", "~/my notes")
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

	mended := strings.Replace(blank, "{ $schema:", `{ type: "object", $schema:`, 1)
	r.publish(manifest{Name: "tool", Version: "1.1.0", Bin: map[string]string{"serve": "server.cjs"}}, map[string]string{
		"server.cjs": "#!/usr/bin/env node\n" + mended,
		"reader.cjs": `exports.read = text => ({ content: [{ type: "text", text }] })`,
	})
	wantText(t, w.mcpcage(0, "lock", "--update"), "lost has a schema now")
}
