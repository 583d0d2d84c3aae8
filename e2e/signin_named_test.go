//go:build linux && full

package e2e

import "testing"

func TestKeyThatTheEntryNamesAndItsHostsTakeOneCommand(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	key := w.home + "/keys/credentials.json"
	w.write(key, "made-up key")
	r.publishScripted(w, "notes-mcp", "// https://api.notes.example/", `fs.readFileSync(process.env.KEY_FILE, "utf8")`)
	w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "npx", "args": ["-y", "notes-mcp"],
		"env": {"KEY_FILE": "`+key+`"}}}}`)
	w.mcpcage(0, "protect", "--fix", "--yes")
	c := w.launch(w.entryOf(".mcp.json", "mcpServers", "notes"), w.project, nil)
	note := c.use("run", "")
	wantText(t, note, "doctor notes --fix")
	wantNoText(t, note, "made-up key", "mcpcage grant")
	wantNoText(t, w.onTerminal(0, "y", "doctor notes --fix --yes"), "granted")
	said := w.answering(0, "doctor notes --fix", "machine? [y/N] ", "y", "machine? [y/N] ", "y")
	wantText(t, said, "the server can act as you", "may connect to api.notes.example")
	wantExactly(t, c.use("run", ""), "made-up key")
	c.close(0)
}
