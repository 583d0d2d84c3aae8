//go:build linux && full

package e2e

import "testing"

func TestProtectWritesNoEntryThatItWouldCallUncaged(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	address := "http://127.0.0.1:" + unusedPort(t) + "/mcp"
	config := `{"mcpServers": {"far": {"command": "npx", "args": ["mcp-remote", "` + address + `"],
		"env": {"NODE_EXTRA_CA_CERTS": "ca.pem"}}}}`
	w.write(".mcp.json", config)
	wantText(t, w.mcpcage(1, "protect", "--fix", "--yes"), "with NODE_EXTRA_CA_CERTS", "user-level config")
	if got := w.read(".mcp.json"); got != config {
		t.Errorf("the entry became %s", got)
	}

	// An earlier release wrote this one.
	w.write(".mcp.json", `{"mcpServers": {"far": {"command": "mcpcage", "args": ["proxy", "--name", "far"],
		"env": {"HTTPS_PROXY": "http://proxy.example"}}}}`)
	wantText(t, w.mcpcage(1, "protect", "--fix", "--yes"), "HTTPS_PROXY can replace or steer", "user-level config")
}
