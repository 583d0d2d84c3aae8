//go:build linux

package e2e

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
)

// In a config, @DOCS@ is a folder of the project, @TOKEN@ a secret in clear text, and @LATE@ stands for "late-value" in
// the client's own way.
const (
	plainEntry = `"notes": {
      "command": "hostile-server",
      "args": [
        "@DOCS@"
      ],
      "env": {
        "API_TOKEN": "@TOKEN@",
        "LATE": "@LATE@",
        "HOME": "/nonexistent",
        "MCPCAGE_RUNTIME": "none"
      }`
	plainConfig = "{\n  \"theme\": \"dark\",\n  \"@KEY@\": {\n    " + plainEntry + "@MORE@\n    }\n  }\n}\n"
	codexConfig = `model = "o4"   # the default

[mcp_servers.notes]
command = "hostile-server"
args = ['@DOCS@'] # read only
startup_timeout_sec = 20

[mcp_servers.notes.env]
API_TOKEN = "@TOKEN@"
"LATE" = "@LATE@"
HOME = "/nonexistent"
MCPCAGE_RUNTIME = "none"

# Trusted.
[projects."/srv/a b"]
trust_level = "trusted"
`
)

// A clientCase is one client's config. Its path starts with ~ if it is the user's.
type clientCase struct{ path, key, late, more string }

var clientCases = map[string][]clientCase{
	"claude-desktop": {{path: "~/.config/Claude/claude_desktop_config.json"}},
	"claude-code": {
		{path: "~/.claude.json", late: "${LATE}", more: `, "type": "stdio"`},
		{path: ".mcp.json", late: "${LATE:-unset}"},
	},
	"cursor": {{path: "~/.cursor/mcp.json", late: "${env:LATE}"}, {path: ".cursor/mcp.json", late: "${env:LATE}"}},
	"vscode": {
		{path: "~/.config/Code - Insiders/User/profiles/-1a/mcp.json", key: "servers", late: "${input:late}"},
		{
			path: ".vscode/mcp.json",
			key:  "servers",
			late: "${input:late}",
			more: ", // stdio is the default\n      \"type\": \"stdio\",",
		},
	},
	"windsurf": {{path: "~/.codeium/windsurf/mcp_config.json", late: "${env:LATE}", more: `, "disabled": false`}},
	"devin":    {{path: "~/.config/devin/mcp_config.json"}, {path: ".devin/mcp_config.local.json"}},
	"copilot":  {{path: "~/.copilot/mcp-config.json", late: "${LATE}", more: `, "type": "local", "tools": ["*"]`}},
	"gemini": {
		{path: "~/.gemini/settings.json", late: "${LATE}", more: `, "trust": false`},
		{path: ".gemini/settings.json", late: "${LATE}", more: `, "cwd": "."`},
	},
	"codex": {{path: "~/.codex/config.toml", key: "mcp_servers"}, {path: ".codex/config.toml", key: "mcp_servers"}},
	"cline": {{path: "~/.cline/data/settings/cline_mcp_settings.json", late: "${env:LATE}", more: `, "autoApprove": []`}},
	"kiro":  {{path: ".kiro/agents/dev.json", late: "${LATE}"}},
	"junie": {{path: "~/.junie/mcp/mcp.json"}},
	"amp":   {{path: ".amp/settings.json", key: "amp.mcpServers", late: "${LATE}"}},
	"zed": {
		{path: "~/.config/zed/settings.json", key: "context_servers", more: `, "source": "custom"`},
		{path: ".zed/settings.json", key: "context_servers"},
	},
}

// setUp writes the config, changed by respell, and returns its path.
func (c *clientCase) setUp(w *workspace, respell func(string) string) string {
	w.write("my docs é/a.txt", "docs")
	w.write("private.txt", "content")
	path, docs, text := w.path(c.path), "./my docs é", plainConfig
	if rest, isUsers := strings.CutPrefix(c.path, "~/"); isUsers {
		path, docs = filepath.Join(w.home, rest), w.path("my docs é")
	} else if strings.Contains(c.path, "/mcp.json") {
		docs = "${workspaceFolder}/my docs é"
	}
	if c.key = cmp.Or(c.key, "mcpServers"); c.key == "mcp_servers" {
		text = codexConfig
	}
	if c.late == "" {
		c.late = "late-value"
	}
	w.write(path, respell(strings.NewReplacer(
		"@KEY@", c.key, "@DOCS@", docs, "@TOKEN@", token, "@LATE@", c.late, "@MORE@", c.more,
	).Replace(text)))
	return path
}

// roundTrip takes a config through protect, --fix, a call and unwrap.
func (c clientCase) roundTrip(t *testing.T, respell func(string) string) {
	w := newWorkspace(t, usual)
	path := c.setUp(w, respell)
	original := w.read(path)
	w.env = append(w.env, "LATE=value-at-lock-time")
	said := w.mcpcage(1, "protect")
	wantText(t, said, "notes   NO", "API_TOKEN")
	if entries, _ := os.ReadDir(w.state("")); entries != nil || w.read(path) != original {
		t.Fatal("looking changed something")
	}
	said += w.mcpcage(3, "protect", "--fix")
	wantText(t, said, `-   command: "hostile-server"`, "+   env.MCPCAGE_ENV_API_TOKEN", "pass --yes")
	said += w.mcpcage(0, "protect", "--fix", "--yes")
	fixed := w.read(path)
	if w.mcpcage(0, "protect", "--fix", "--yes"); w.read(path) != fixed || fixed == original {
		t.Fatalf("a second run changed it, or the first didn't:\n%s", fixed)
	}
	wantNoText(t, said+w.mcpcage(0, "protect", "--format", "json"), token)

	defer w.wantRestored(path, original)
	from, lock := "/", w.state("personal/mcp.lock")
	if c.path[0] != '~' {
		// A teammate's checkout.
		other := newWorkspace(t, usual)
		must(t, os.CopyFS(other.project, os.DirFS(w.project)))
		other.handOver()
		wantText(t, other.mcpcage(0, "approve", "--grants", "--yes"), "gets your variable", "API_TOKEN")
		w, from, lock, path = other, other.project, "mcp.lock", other.path(c.path)
	}
	wantNoText(t, w.read(lock), token, "value-at-lock-time", "input:", "workspaceFolder", w.home)
	client := w.launch(w.entryOf(path, c.key, "notes"), from, map[string]string{
		c.late:               "late-value",
		"${workspaceFolder}": w.project,
	})
	for p, want := range map[probe]string{
		{"env", "API_TOKEN"}:                token,
		{"env", "LATE"}:                     "late-value",
		{"env", "HOME"}:                     "/nonexistent",
		{"read", w.path("my docs é/a.txt")}: "docs",
	} {
		client.wantOutcome(p, want)
	}
	client.wantRefused(probe{"write", w.path("my docs é/a.txt")})
	if c.path[0] == '~' { // only an entry of the project's own config gets the project
		client.wantRefused(probe{"read", w.path("private.txt")})
	} else {
		client.wantSuccess(probe{"read", w.path("private.txt")})
	}
	client.close(0)
}

func (w *workspace) wantRestored(path, original string) {
	w.t.Helper()
	w.wantPrivate(token, filepath.Base(path))
	wantNoText(w.t, w.mcpcage(0, "unwrap"), token)
	if got := w.read(path); got != original {
		w.t.Errorf("it ends as:\n%q\nnot:\n%q", got, original)
	}
	searchFiles(w.dir, func(place string, data []byte) {
		if place != path && strings.Contains(string(data), token) {
			w.t.Errorf("%s is left, with the secret", place)
		}
	})
}

func TestEveryClientsConfigIsProtectedAndRestored(t *testing.T) {
	t.Parallel()
	needFull(t)
	for name, cases := range clientCases {
		for i, c := range cases {
			t.Run(fmt.Sprint(name, "-", i), func(t *testing.T) {
				t.Parallel()
				c.roundTrip(t, func(text string) string { return text })
			})
		}
	}
}

func TestAwkwardConfigsAreProtectedAndRestored(t *testing.T) {
	t.Parallel()
	wide := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return encoded
		}
	}
	for name, respell := range map[string]func(string) string{
		"bom-crlf": func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
		"utf-16le": wide(unicode.LittleEndian), "utf-16be": wide(unicode.BigEndian),
		"comments-commas": strings.NewReplacer(`"theme"`, "/* 日本語 🎉 */ \"thème\"", "é\"\n", "é\", // the docs\n",
			`"none"`+"\n      }", `"none", // last`+"\n      }", "}\n}\n", "},\n} // end").Replace,
	} {
		for _, c := range []clientCase{clientCases["vscode"][1], clientCases["codex"][0]} {
			t.Run(name+"-"+filepath.Base(c.path), func(t *testing.T) {
				t.Parallel()
				c.roundTrip(t, respell)
			})
		}
	}
}

func TestPlaceholdersAndEnvFileKeepWorking(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("out/.keep", "")
	w.write(".env", "# made up\nexport FROM_FILE='a $b # c'\nMCPCAGE_STATE_DIR=/nonexistent\nBOTH=file\n")
	w.write(".vscode/mcp.json", `{"inputs": [{"id": "api-key", "type": "promptString"}],`+
		` "servers": {"My Notes": {"command": "hostile-server", "envFile": "${workspaceFolder}/.env",
		"env": {"BOTH": "entry"}, "args": ["${workspaceFolder}/out", "--key=${input:api-key}", "${env:LATE}/x", `+
		`"postgres://me:`+token+`@localhost/db"]}}}`)
	original := w.read(".vscode/mcp.json")
	wantText(t, w.mcpcage(0, "protect", "--fix", "--yes", "--writable", "--move-secrets"),
		"connects to localhost:5432", "moves to the store: MY_NOTES_URL")
	wantNoText(t, w.read("mcp.lock")+w.read(".vscode/mcp.json"), token, "a $b")
	w.write(".vscode/mcp.json", strings.Replace(w.read(".vscode/mcp.json"), `"entry"`, `"edited"`, 1))

	c := w.launch(w.entryOf(".vscode/mcp.json", "servers", "My Notes"), "/", map[string]string{
		"${workspaceFolder}": w.project,
		"${input:api-key}":   "typed",
		"${env:LATE}":        "late",
	})
	c.wantAnswer(probe{"arguments", ""}, w.path("out")+" --key=typed late/x postgres://me:"+token+"@localhost/db]")
	c.wantOutcome(probe{"env", "FROM_FILE"}, "a $b # c")
	c.wantOutcome(probe{"env", "BOTH"}, "edited")
	c.wantSuccess(probe{"write", w.path("out/made")})
	c.close(0)

	// The edit stays, and so the entry is restored value by value.
	w.mcpcage(0, "unwrap")
	w.write("original.json", strings.Replace(original, `"entry"`, `"edited"`, 1))
	got := fmt.Sprint(w.entryOf(".vscode/mcp.json", "servers", "My Notes"))
	want := fmt.Sprint(w.entryOf("original.json", "servers", "My Notes"))
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestClientsOwnChangesSurvive(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.setMode("await changed")
	entry := func(name string) string {
		return fmt.Sprintf(`%q: {"command": "hostile-server", "args": [%q]}`, name, w.path("mode"))
	}
	path := filepath.Join(w.home, ".claude.json")
	config := func(starts int, second string) {
		w.write("dotfiles/claude.json",
			fmt.Sprintf(`{"numStartups": %d, "mcpServers": {%s}, "projects": {%q: {"mcpServers": {%s}}}}`,
				starts, entry("a"), w.project, second))
	}
	config(1, entry("b"))
	must(t, os.Chmod(w.path("dotfiles/claude.json"), 0o640))
	must(t, os.Symlink(w.path("dotfiles/claude.json"), path))

	fix := w.command("mcpcage", "protect", "--fix", "--yes")
	out, err := fix.StdoutPipe()
	must(t, err)
	must(t, fix.Start())
	_, err = out.Read(make([]byte, 1)) // the plan is out, and the servers wait
	must(t, err)
	config(2, strings.Replace(entry("b"), `"args": [`, `"env": {}, "args": ["--new", `, 1))
	w.write("mode/changed", "")
	said, _ := io.ReadAll(out)
	_ = fix.Wait()
	wantText(t, string(said), "b: left as it was: the entry was changed meanwhile")
	wantText(t, w.read(path), `"numStartups": 2`, `"--new"`, `"proxy"`)
	link, _ := os.Lstat(path)
	if info, _ := os.Stat(path); link.Mode()&os.ModeSymlink == 0 || info.Mode().Perm() != 0o640 {
		t.Errorf("it is now %v, to a file of mode %v", link.Mode(), info.Mode())
	}

	w.write(path, strings.Replace(w.read(path), `"numStartups": 2`, `"numStartups": 3`, 1))
	w.mcpcage(0, "unwrap")
	wantText(t, w.read(path), `"numStartups": 3`, entry("a"), `"--new"`)
}

// The kill comes at each change in the configs' folders in turn, which covers the instants in which they are written.
func TestKilledFixLeavesEachConfigOldOrNew(t *testing.T) {
	t.Parallel()
	needFull(t)
	w := newWorkspace(t, usual)
	must(t, os.Mkdir(w.path(".git"), 0o755))
	var paths, old, fixed []string
	for _, c := range []clientCase{clientCases["cursor"][0], clientCases["codex"][0], clientCases["vscode"][1]} {
		paths = append(paths, c.setUp(w, func(text string) string { return text }))
		old = append(old, w.read(paths[len(paths)-1]))
		must(t, os.Chmod(paths[len(paths)-1], 0o600))
	}
	w.mcpcage(0, "protect", "--fix", "--yes")
	for _, path := range paths {
		fixed = append(fixed, w.read(path))
	}
	outcomes := map[string]bool{}
	for events, finished := 1, false; !finished; events += 2 {
		w.command("mcpcage", "unwrap").Run() //nolint:errcheck // the next lines check the result
		watch, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		must(t, err)
		for i, path := range paths {
			if w.read(path) != old[i] {
				t.Fatalf("after %d changes, %s can't be restored", events, path)
			}
			_, err = unix.InotifyAddWatch(watch, filepath.Dir(path), unix.IN_CREATE|unix.IN_MODIFY|unix.IN_MOVE)
			must(t, err)
		}
		changes, fix := os.NewFile(uintptr(watch), "changes"), w.command("mcpcage", "protect", "--fix", "--yes")
		must(t, fix.Start())
		go killAfter(fix, changes, events)
		finished = fix.Wait() == nil
		_ = changes.Close()

		outcome := ""
		for i, path := range paths {
			if now := w.read(path); now != old[i] && now != fixed[i] {
				t.Fatalf("killed after %d changes, %s is:\n%s", events, path, now)
			}
			outcome += fmt.Sprint(w.read(path) == old[i])
		}
		outcomes[outcome] = true
		w.wantPrivate(token)
	}
	if backups, _ := filepath.Glob(w.path(".vscode/*backup*")); len(outcomes) < 2 || backups != nil {
		t.Errorf("the kills left only %v, or the repository has %v", outcomes, backups)
	}
}

func killAfter(cmd *exec.Cmd, changes *os.File, events int) {
	for buffer := make([]byte, 4<<10); events > 0; {
		n, err := changes.Read(buffer)
		if err != nil {
			return
		}
		for at := 0; at < n; events-- {
			at += unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(buffer[at+12:]))
		}
	}
	_ = cmd.Process.Kill()
}

var otherClients = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "other-clients")
	out, err := exec.Command("npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit",
		"--no-fund", "@modelcontextprotocol/inspector@2.12.0", "mcporter@0.12.3").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return filepath.Join(dir, "node_modules"), nil
})

func TestInspectorAndMcporterUseARewrittenConfig(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	node := needSetting(t, "MCPCAGE_TEST_NODE")
	w.useRegistry()
	modules, err := otherClients()
	must(t, err)
	w.write("docs/hello.txt", "hello from the docs")
	w.write("servers.json", `{"imports": [], "mcpServers": {"files": {"command": "npx", `+
		`"args": ["-y", "@modelcontextprotocol/server-filesystem@`+serversVersion+`", "./docs"]}}}`)
	w.mcpcage(0, "protect", "--fix", "--yes", "--config", "servers.json")
	wantText(t, w.mcpcage(0, "protect", "--config", "servers.json", "--format", "json"),
		`"caged": true`, `"code_pinned": true`)

	path := "path=" + w.path("docs/hello.txt")
	wantText(t,
		w.exec(0, node, modules+"/.bin/mcporter", "--config", "servers.json", "call", "files.read_text_file", path),
		"hello from the docs")
	wantText(t,
		w.exec(0, node, modules+"/.bin/mcp-inspector", "--cli", "--config", w.path("servers.json"), "--server", "files",
			"--method", "tools/call", "--tool-name", "read_text_file", "--tool-arg", path), "hello from the docs")
	if calls := strings.Count(w.mcpcage(0, "log", "--tool", "read_text_file"), " allow "); calls != 2 {
		t.Errorf("%d calls went through the proxy", calls)
	}
}
