//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const serversVersion = "2026.8.31"

// useRegistry lets the made-up home install from the registry of the real user's settings.
func (w *workspace) useRegistry() {
	w.t.Helper()
	needFull(w.t)
	needProgram(w.t, "npm")
	w.needToRun("npm")
	registry, err := npmRegistry()
	must(w.t, err)
	// One download cache for each user, to spare the registry.
	cache := filepath.Join(scratch, fmt.Sprint("npm-cache-", w.root))
	must(w.t, os.MkdirAll(cache, 0o755))
	if c := w.credential(); c != nil {
		must(w.t, os.Chown(cache, int(c.Uid), int(c.Gid)))
	}
	w.env = append(w.env, "npm_config_registry="+strings.TrimSpace(string(registry)), "npm_config_cache="+cache)
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"} {
		if value, ok := os.LookupEnv(name); ok {
			w.env = append(w.env, name+"="+value)
		}
	}
}

var npmRegistry = sync.OnceValues(exec.Command("npm", "config", "get", "registry").Output)

// typeScriptClient installs both major versions of the official client, and returns a script that uses them.
var typeScriptClient = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "typescript")
	if err := os.CopyFS(dir, os.DirFS("testdata/clients")); err != nil {
		return "", err
	}
	out, err := exec.Command("npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund",
		"@modelcontextprotocol/sdk@1.32.3", "@modelcontextprotocol/client@2.6.0").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return filepath.Join(dir, "client.mjs"), nil
})

type realServer struct {
	name            string
	flags, args     []string
	tools           int
	tool, arguments string
	want            string
}

var realServers = []realServer{
	{
		name:      "filesystem",
		args:      []string{"./docs"},
		tools:     14,
		tool:      "read_text_file",
		arguments: `{"path":"hello.txt"}`,
		want:      "hello from the docs",
	},
	{name: "everything", tools: 13, tool: "get-sum", arguments: `{"a":40,"b":2}`, want: "42"},
	{
		name: "memory", flags: []string{"--write", "data", "--env", "MEMORY_FILE_PATH=${root}/data/memory.jsonl"}, tools: 9,
		tool: "add_observations", arguments: `{"observations":[{"entityName":"tea","contents":["is hot"]}]}`, want: "tea",
	},
}

func TestRealServersWithOfficialClients(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.useRegistry()
		script, err := typeScriptClient()
		must(t, err)
		w.write("docs/hello.txt", "hello from the docs")
		w.write("data/memory.jsonl", `{"type":"entity","name":"tea","entityType":"drink","observations":[]}`)
		for _, s := range realServers {
			command := []string{"--", "npx", "-y", "@modelcontextprotocol/server-" + s.name + "@" + serversVersion}
			out := w.mcpcage(0, slices.Concat([]string{"lock", "--name", s.name}, s.flags, command, s.args)...)
			wantText(t, out, "pinned with", "cage: "+w.reported()+"; no network")
		}
		lock := w.read("mcp.lock")
		wantNoText(t, lock, w.dir, "resolved =", ".tgz")

		for _, s := range realServers {
			proxy := []string{
				filepath.Join(binDir, "mcpcage"), "proxy", "--lock", w.path("mcp.lock"), "--name", s.name, "--runtime", w.runtime,
			}
			w.useGoClient(s, proxy)
			for major, protocol := range map[string]string{"v1": "legacy", "v2": "2026-07-28"} {
				out := w.exec(0, "node", slices.Concat([]string{script, major, s.tool, s.arguments}, proxy)...)
				wantText(t, out, fmt.Sprintf("%d tools over %s: ", s.tools, protocol), s.want)
			}
		}
		wantText(t, w.read("data/memory.jsonl"), "is hot")
		wantText(t, w.mcpcage(0, "verify", "--strict"), "filesystem: ok", "everything: ok", "memory: ok")
		if w.mcpcage(0, "lock"); w.read("mcp.lock") != lock {
			t.Error("locking again changed the lock")
		}

		// Another checkout, with an empty cache and another runtime. Installing is slow, so once for each user.
		elsewhere, ok := map[setup]setup{{"builtin", false}: {"runc", false}, {"docker", true}: {"builtin", true}}[w.setup]
		if !ok {
			return
		}
		other := newWorkspace(t, elsewhere)
		other.useRegistry()
		other.write("docs/hello.txt", "")
		other.write("mcp.lock", lock)
		wantText(t, other.mcpcage(0, "verify", "--strict"), "filesystem: ok", "everything: ok", "memory: ok")
		wantText(t, other.mcpcage(0, "lock"), "mcp.lock is unchanged")
	})
}

func (w *workspace) useGoClient(s realServer, proxy []string) {
	t := w.t
	t.Helper()
	var progress atomic.Int32
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progress.Add(1) },
	})
	cmd := w.command(proxy[0], proxy[1:]...)
	cmd.Dir = "/"
	session, err := client.Connect(t.Context(), stdioOf(cmd), nil)
	must(t, err)
	if got := session.InitializeResult().ProtocolVersion; got != "2026-07-28" {
		t.Errorf("the Go client speaks %s", got)
	}
	tools, err := session.ListTools(t.Context(), nil)
	must(t, err)
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{
		Name:      s.tool,
		Arguments: json.RawMessage(s.arguments),
	})
	must(t, err)
	text := result.Content[0].(*mcp.TextContent).Text
	if wantText(t, text, s.want); result.IsError || len(tools.Tools) != s.tools {
		t.Errorf("%s: %d tools, and the call gave %s", s.name, len(tools.Tools), text)
	}

	if s.name == "everything" {
		prompt, err := session.GetPrompt(t.Context(), &mcp.GetPromptParams{
			Name:      "args-prompt",
			Arguments: map[string]string{"city": "Oslo"},
		})
		must(t, err)
		wantText(t, prompt.Messages[0].Content.(*mcp.TextContent).Text, "Oslo")
		for _, uri := range []string{"demo://resource/static/document/architecture.md", "demo://resource/dynamic/text/3"} {
			resource, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})
			must(t, err)
			wantText(t, resource.Contents[0].URI, uri)
		}
		slow := &mcp.CallToolParams{
			Name:      "trigger-long-running-operation",
			Arguments: json.RawMessage(`{"duration":0.2,"steps":2}`),
		}
		slow.SetProgressToken("slow")
		_, err = session.CallTool(t.Context(), slow)
		must(t, err)
		if !eventually(patience, func() bool { return progress.Load() == 2 }) {
			t.Errorf("got %d progress notifications, want 2", progress.Load())
		}
	}
	must(t, session.Close())
}

func TestExampleLockVerifies(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile("../mcp.lock.example")
	must(t, err)
	w := newWorkspace(t, usual)
	w.useRegistry()
	w.write("docs/hello.txt", "")
	w.write("mcp.lock", string(example))
	wantText(t, w.mcpcage(0, "verify", "--strict"), "files: ok")
	wantText(t, w.mcpcage(0, "lock"), "mcp.lock is unchanged")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	needFull(t)
	usual.need(t)
	out, err := exec.Command("go", "run", "./demo").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantText(t, string(out), "cage: builtin", `"text":"saved"`, `tool "add_note" changed`, "-31001")

	readme, err := os.ReadFile("../README.md")
	must(t, err)
	quote := regexp.MustCompile("(?s)```console\n(.+?)```").FindSubmatch(readme)
	if quote == nil ||
		!regexp.MustCompile("(?s)"+strings.ReplaceAll(regexp.QuoteMeta(string(quote[1])), `\.\.\.`, ".*")).Match(out) {
		t.Errorf("the README doesn't quote the demo, which prints:\n%s", out)
	}
}
