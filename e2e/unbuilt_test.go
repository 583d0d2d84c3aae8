//go:build linux && full

package e2e

import (
	"strings"
	"testing"
)

// The server starts, and hides why a call fails, unless the target is "loud".
const lazyReader = `
const ways = {
  addon: () => require("fs").statSync(require.resolve("addon/build/a.node")),
  program: () => require("child_process").execFileSync(require("fetched")),
  loud: () => require("fs").readFileSync(require("fetched") + ".dat"),
  other: () => { require("banner"); throw new Error(); },
};
exports.read = (target) => {
  try { ways[target](); return { content: [{ type: "text", text: "worked" }] }; }
  catch (e) { return { isError: true, content: [{ type: "text", text: target == "loud" ? e.message : "failed" }] }; }
};`

func TestSkippedInstallScriptIsNamedWhereItIsMissed(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	publish := func(name, script string, files map[string]string) {
		r.publish(manifest{Name: name, Version: "1.0.0", Scripts: map[string]string{"install": script}}, files)
	}
	publish("addon", "mkdir build && touch build/a.node", map[string]string{"binding.gyp": "{}"})
	publish("fetched", "touch tool", map[string]string{"index.js": `module.exports = __dirname + "/tool";`})
	publish("banner", "echo thanks", map[string]string{"index.js": `require("./lib");`, "lib/index.js": ""})
	uses := map[string]string{"addon": "1", "fetched": "1", "banner": "1"}
	r.publish(manifest{Name: "reader", Version: "1.0.0", Dependencies: uses}, map[string]string{"index.js": lazyReader})
	r.publishServer(manifest{}, map[string]string{})
	w.write(".mcp.json", `{"mcpServers":{"notes":{"command":"npx","args":["-y","notes-server"]}}}`)

	const command = "mcpcage lock --name notes --install-scripts "
	for _, line := range []string{"protect --fix --yes", "doctor", "verify", "verify --offline"} {
		said := w.mcpcage(0, strings.Fields(line)...)
		wantText(t, said, "addon lacks its native addon", command+"addon")
		wantNoText(t, said, "banner", "fetched")
	}
	wantText(t, w.mcpcage(0, "lock"), "addon lacks its native addon", command+"addon",
		"the install scripts of banner, fetched were not run")

	c := w.connect(false)
	call := func(target string) string { return string(c.call("probe", `{"target":"`+target+`"}`).Result) }
	wantNoText(t, call("other"), "mcpcage")
	wantText(t, call("program"), command+"fetched")
	wantText(t, call("loud"), command+"fetched")
	if said := call("addon"); strings.Count(said, command+"addon") != 1 {
		t.Errorf("want the command once: %s", said)
	}
	c.close(0)
	wantText(t, w.mcpcage(1, "doctor"), "not ready", command+"addon", command+"fetched")

	w.mcpcage(0, "lock", "--name", "notes", "--install-scripts", "addon")
	c = w.connect(false)
	wantText(t, call("addon"), "worked")
	c.close(0)
	wantNoText(t, w.mcpcage(0, "doctor"), "addon")
	wantNoText(t, w.mcpcage(0, "verify"), "native addon")
}

func TestProtectAndGrantSayOnlyWhatApplies(t *testing.T) {
	t.Parallel()
	w := newRegistry(t).machine()
	w.write("tools/reader.cjs", "")
	w.write("tools/server.cjs", `require("./reader.cjs");require("readline").createInterface({input:process.stdin})
		.on("line", (line) => { const { id, method } = JSON.parse(line); if (id === undefined) return;
		const result = { protocolVersion: "2025-06-18", capabilities: {}, serverInfo: { name: "js", version: "1" } };
		console.log(JSON.stringify({ jsonrpc: "2.0", id,
			...(method == "initialize" ? { result } : { error: { code: -32601, message: "unknown" } }) })); });`)
	w.write("docs/a.txt", "")
	w.write(".mcp.json", `{"mcpServers":{"notes":{"command":"node","args":["tools/server.cjs"]},
		"docs":{"command":"node","args":["tools/server.cjs","./docs"]}}}`)
	first := w.mcpcage(1, "protect", "--fix", "--yes", "notes")
	wantText(t, first, "the cage is ")
	wantNoText(t, first, "--writable")
	second := w.mcpcage(0, "protect", "--fix", "--yes")
	wantText(t, second, "--writable lets it write")
	wantNoText(t, second, "which can't enforce the default limit")

	said := w.mcpcage(0, "grant", "notes", "--write", "docs", "--env", "MODE=private")
	wantText(t, said, "run `mcpcage lock --name notes --write docs --env MODE` and commit")
	wantNoText(t, w.mcpcage(0, "grant", "notes", "--clear"), "to share")
}
