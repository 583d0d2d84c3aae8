//go:build linux && full

package e2e

import (
	"encoding/json"
	"testing"
)

func TestLauncherThatGetsVariablesIsPinned(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	r.publishReader("1.0.0", "reviewed")
	r.publishServer(manifest{}, map[string]string{})
	w := r.machine()
	w.write(".env", "OWN_TOKEN=made-up-Zx81Qm42Lp07\nexport REGION=eu\nOTHER=POISON\n")
	wantText(t, w.mcpcage(3, "lock", "--", "npx", "-y", "dotenv-cli", "--", "npx", "notes-server"), "--env-file .env")

	const config = `{"mcpServers": {
		"a": {"command": "bash", "args": ["-c", "source .env && API_TOKEN=$OWN_TOKEN npx -y notes-server"]},
		"e": {"command": "sh", "args": ["-c", "API_TOKEN=${MINE} npx notes-server"]},
		"b": {"command": "npx", "args": ["-y", "dotenv-cli", "-e", ".env", "--", "npx", "-y", "notes-server"]}}}`
	w.write(".mcp.json", config)
	w.mcpcage(0, "protect", "--fix", "--yes")
	wantNoText(t, w.read("mcp.lock"), "made-up-Zx81", "dotenv", "bash", "POISON")
	wantText(t, w.read("mcp.lock"), `env = ["OWN_TOKEN", "REGION", "API_TOKEN=${OWN_TOKEN}"]`,
		`"API_TOKEN=${MINE}"`, `env = ["OTHER", "OWN_TOKEN", "REGION"]`)
	var now struct {
		MCPServers map[string]struct{ Args []string }
	}
	must(t, json.Unmarshal([]byte(w.read(".mcp.json")), &now))
	wantText(t, w.read(".mcp.json"), `"MCPCAGE_ENV_MINE": "${MINE}"`)
	delete(now.MCPServers, "e")
	for name, entry := range now.MCPServers {
		if args := entry.Args; len(args) < 2 || args[len(args)-2]+" "+args[len(args)-1] != "--env-file .env" {
			t.Errorf("%s is started with %q", name, args)
		}
	}
	w.env = append(w.env, "OWN_TOKEN=from-outside")
	wantText(t, w.inCage("a", "echo $API_TOKEN"), "from-outside")
	w.mcpcage(0, "unwrap")
	wantText(t, w.read(".mcp.json"), "source .env && API_TOKEN=$OWN_TOKEN npx", "dotenv-cli")

	wantText(t, w.mcpcage(0, "lock", "--name", "d", "--", "sh", "-c", "API_TOKEN=$OWN_TOKEN npx notes-server"),
		"pinned with 2 packages")
	wantText(t, w.inCage("d", "echo $API_TOKEN"), "from-outside")
	wantText(t, w.mcpcage(3, "lock", "--name", "f", "--", "sh", "-c", "API_TOKEN=madeUp8Zx81Qm42$OWN npx notes-server"),
		"looks like a secret")
	wantText(t, w.mcpcage(0, "lock", "--name", "g", "--", "sh", "-c",
		`AUTH_TOKEN="Bearer $OWN_TOKEN" DSN=postgres://me:$OWN_TOKEN@localhost/a npx notes-server`), "pinned with 2")
	wantText(t, w.mcpcage(0, "lock", "--name", "c", "--", "npx", "notes-server", "uvx", "other"),
		"code not pinned", "and not other")
	wantText(t, w.mcpcage(0, "list"), "c: code not pinned")
}

func TestPublishedServerNeedsNothingOfAPythonProjectThatIsThere(t *testing.T) {
	t.Parallel()
	x := newIndex(t)
	x.publish(reader("1.0", "reviewed"))
	x.publish(x.server("1.0"))
	w := x.machine()
	w.write("pyproject.toml", "[project]\nname = 'shop'\n")
	wantText(t, w.mcpcage(0, "lock", "--", "uv", "run", "--with", "notes-server", "notes-server"), "pinned with 2")
	w.wantAnswer("reviewed")
}

func TestLoadedVariablesKeepTheirValues(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	r.publishReader("1.0.0", "reviewed")
	r.publishServer(manifest{}, map[string]string{})
	w := r.machine()
	w.write(".env", "export MODE=dev\nexport KEY=old\nexport DOCS=/a\nDB_URL=postgres://unused.test/a\nmadeUpEnd0fKey==\n")
	w.write("docs/a.md", "")
	config := `{"mcpServers": {
		"a": {"command": "bash", "args": ["-c", "source .env && MODE=prod DOCS=` + w.path("docs") + ` npx -y notes-server"]},
		"b": {"command": "bash", "args": ["-c", "source .env && KEY=$MODE npx -y notes-server"]},
		"c": {"command": "bash", "args": ["-c", "source .env && npx -y notes-server"], "env": {"MODE": "test"}},
		"d": {"command": "npx", "args": ["dotenv-cli", "--", "npx", "notes-server"], "env": {"DB_URL": "none"}}}}`
	w.write(".mcp.json", config)
	wantText(t, w.mcpcage(1, "protect", "--fix", "--yes"), "b: left as it was: KEY is set both", "MODE is set both")
	wantNoText(t, w.read("mcp.lock"), "unused.test", "madeUp")
	wantText(t, w.read("mcp.lock"), `"MODE=prod"`, "[servers.d]")
	wantText(t, w.read(".mcp.json"), `"MCPCAGE_ENV_MODE": "prod"`, "MCPCAGE_ENV_DOCS")
	w.mcpcage(0, "unwrap")
	wantExactly(t, w.read(".mcp.json"), config)
}
