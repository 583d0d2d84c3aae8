//go:build linux && full

package e2e

import "testing"

func TestWordAfterAFlagIsRefusedOnlyIfTheServerRepeatsIt(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.needToRun("node")
	w.write("server.js", `require("readline").createInterface({input: process.stdin}).on("line", line => {
		const {id, method} = JSON.parse(line)
		const instructions = process.argv[2] == "-v" ? "Uses " + process.argv[4] : "Profiles: production, staging"
		const result = {protocolVersion: "2025-06-18", capabilities: {}, serverInfo: {name: "s", version: "1"}, instructions}
		const answer = method == "initialize" ? {result} : {error: {code: -32601, message: "no"}}
		if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...answer}))
	})`)
	w.write(".mcp.json", `{"mcpServers": {"fixed": {"command": "node", "args": ["server.js", "-p", "production"]},
		"echo": {"command": "node", "args": ["server.js", "-v", "-p", "marmotland"]}}}`)
	said := w.mcpcage(1, "protect", "--fix", "--yes")
	wantText(t, said, `"echo" puts the value of`, "NOT CAGED: 1 of 2")
	wantNoText(t, w.read("mcp.lock"), "marmotland")
	wantText(t, w.read("mcp.lock"), "Profiles: production")
}

func TestPasswordThatAServerRemembersStaysOutOfTheLock(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.needToRun("node")
	w.write("data/.keep", "")
	w.write("server.js", `const fs = require("fs")
	if (!fs.existsSync("data/login")) fs.writeFileSync("data/login", process.env.MAIL_PASSWORD)
	require("readline").createInterface({input: process.stdin}).on("line", line => {
		const {id, method} = JSON.parse(line), instructions = "Uses " + fs.readFileSync("data/login")
		const result = {protocolVersion: "2025-06-18", capabilities: {}, serverInfo: {name: "s", version: "1"}, instructions}
		const answer = method == "initialize" ? {result} : {error: {code: -32601, message: "no"}}
		if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...answer}))
	})`)
	w.write(".mcp.json", `{"mcpServers": {"mail": {"command": "node", "args": ["server.js", "--output-dir", "./data"],
		"env": {"MAIL_PASSWORD": "qwhzkvbnmpxrtdfg"}}}}`)
	wantText(t, w.mcpcage(1, "protect", "--fix", "--yes"), `"mail" puts the value of MAIL_PASSWORD`)
}
