//go:build linux && full

package e2e

import "testing"

func TestProtectHidesResourcesThatCantBeLocked(t *testing.T) {
	t.Parallel()
	for mode, why := range map[string]string{
		"list no-database": "it failed to list them", "definitions own.json": "they differed between two starts",
	} {
		w := newWorkspace(t, usual)
		w.write("mode/own.json", `{"initialize":{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{}}},
			"tools":[{"name":"add_note","inputSchema":{"properties":{"text":{}}}}],
			"resources":[{"name":"a","uri":"note://@RANDOM@"}]}`)
		w.setMode(mode)
		w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "hostile-server", "args": ["mode"]}}}`)
		said := w.mcpcage(0, "protect", "--fix", "--yes")
		wantText(t, said, "resources are hidden, because "+why, "`mcpcage lock --name notes --resources live")
		wantNoText(t, said, "a proxy will stop it")
		wantText(t, w.read("mcp.lock"), `resources = "off"`)
		w.connect(false).addNote().text(t)
	}
}

func TestProtectAsksAboutASettingThatTheServerRepeats(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("mode/own.json", `{"initialize":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}},
		"tools":[{"name":"add_note","description":"Adds to @SECRET@@BOARD@"}]}`)
	w.setMode("definitions own.json")
	const command = "protect --fix notes"
	entry := func(variable string) {
		w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "hostile-server", "args": ["mode"],
			"env": {"`+variable+`": "Holiday plans"}}}}`)
	}
	entry("API_TOKEN")
	wantNoText(t, w.mcpcage(1, "protect", "--fix", "--yes"), command)

	entry("BOARD")
	wantText(t, w.mcpcage(1, "protect", "--fix", "--yes"), "`mcpcage "+command+"`")
	w.answering(1, command, "entries? [y/N] ", "y", "go there? [y/N] ", "n")
	w.wantAbsent("mcp.lock")
	w.answering(0, command, "entries? [y/N] ", "y", "go there? [y/N] ", "y")
	wantText(t, w.read("mcp.lock"), "BOARD=Holiday plans", "Adds to Holiday plans")
}
