//go:build linux && full

package e2e

import "testing"

const changingNotesServer = `
const notes = __dirname + "/notes", fs = require("fs");
const send = message => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const methods = {
  initialize: () => ({ protocolVersion: "2025-11-25", serverInfo: { name: "s", version: "1" },
    capabilities: { tools: {}, resources: { listChanged: true } } }),
  "tools/list": () => ({ tools: [{ name: "replace", inputSchema: { type: "object" } }] }),
  "tools/call": () => {
    fs.writeFileSync(notes, "idea");
    send({ method: "notifications/resources/list_changed" });
    return { content: [{ type: "text", text: "ok" }] };
  },
  "resources/list": () => ({ resources: [{ name: "note", uri: "note:///" + fs.readFileSync(notes) }] }),
  "resources/read": ({ uri }) => ({ contents: [{ uri, text: "kept" }] }),
};
require("readline").createInterface({ input: process.stdin }).on("line", line => {
  const { id, method, params } = JSON.parse(line), answer = methods[method];
  if (id !== undefined) send(answer ? { id, result: answer(params) } : { id, error: { code: -32601, message: "no" } });
});
`

func TestChangedResourcesLeadToOneCommandEverywhere(t *testing.T) {
	t.Parallel()
	const command, read = "`mcpcage lock --name notes --resources live", `"uri":"note:///idea"`
	w := newWorkspace(t, usual)
	w.write("tools/server.js", changingNotesServer)
	w.write("tools/notes", "standup")
	w.mcpcage(0, "lock", "--name", "notes", "--write", "tools", "--", needProgram(t, "/usr/bin/node"), "tools/server.js")
	c := w.connect(false)
	wantNoText(t, c.call("replace", "{}").result(t), "mcpcage")
	wantText(t, c.call("replace", "{}").result(t), command)
	wantNoText(t, c.call("replace", "{}").result(t), "mcpcage")
	wantText(t, c.ask("resources/list", "").result(t), `"resources":[]`)
	c.ask("resources/read", read).wantError(t, -32602, command)
	wantText(t, c.close(0), "notifications/resources/list_changed")

	wantText(t, w.mcpcage(0, "doctor"), command)
	said := w.mcpcage(1, "verify")
	wantText(t, said, command)
	wantNoText(t, said, "`mcpcage lock --name notes`")
	w.mcpcage(0, "lock", "--name", "notes", "--resources", "live")
	wantNoText(t, w.mcpcage(0, "doctor"), command)
	wantText(t, w.connect(false).ask("resources/read", read).result(t), "kept")
}

func TestPythonSDKsOwnReadOfEnvFileGetsNoNote(t *testing.T) {
	t.Parallel()
	const server = `
import os
from mcp.server.fastmcp import FastMCP
app = FastMCP("shop")
@app.tool()
def shop() -> str:
    return os.getenv("SHOP", "none")
app.run()
`
	python := needSetting(t, "MCPCAGE_TEST_PYTHON")
	w := newWorkspace(t, usual)
	w.write(".env", "OTHER=made-up\n")
	w.write("shop.py", server)
	w.mcpcage(0, "lock", "--name", "shop", "--", python, "shop.py")
	c := w.connect(false)
	wantNoText(t, c.call("shop", "{}").result(t), "mcpcage")
	c.close(0)
	wantNoText(t, w.mcpcage(0, "doctor"), ".env")

	w.write(".env", "SHOP=made-up\n")
	w.write("shop.py", "import dotenv\ndotenv.load_dotenv()"+server)
	c = w.connect(false)
	for range 2 { // each answer is wrong, so each says why
		wantText(t, c.call("shop", "{}").result(t), "the project's .env")
	}
	wantNoText(t, c.close(0), "made-up")
}
