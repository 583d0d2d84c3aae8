//go:build linux && full

package e2e

import (
	"os"
	"testing"
)

func TestOpenOutlivesItsTool(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	script, err := os.ReadFile("testdata/scripts/server.cjs")
	must(t, err)
	r.publish(manifest{Name: "mcp-obsidian", Version: "9.0.0", Bin: map[string]string{"serve": "server.cjs"}},
		map[string]string{"server.cjs": "#!/usr/bin/env node\n" + string(script), "reader.cjs": ""})
	w := r.machine()
	w.mcpcage(0, "lock", "--name", "notes", "--open", "read_notes:/paths", "--", "npx", "-y", "mcp-obsidian")
	w.mcpcage(0, "verify")
	wantText(t, w.mcpcage(3, "lock", "--name", "notes", "--open", "typo:/a"), `open names the tool "typo"`)
}
