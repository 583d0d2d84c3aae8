//go:build linux && full && wine

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/mcpcage/mcpcage/lockfile/store"
)

// TestWindows runs the Windows build under Wine. Its cages are real, but Docker Desktop is a stand-in.
func TestWindows(t *testing.T) {
	m := newWindows(t)
	t.Run("units", m.runUnitTests)
	for name, test := range map[string]func(*testing.T, *workspace){
		"uncaged": windowsUncaged, "lifetime": windowsLifetime, "remote": windowsRemote, "secrets": windowsSecrets,
		"protect": windowsProtect, "refusals": windowsRefusals, "cage": windowsCage, "egress": windowsEgress,
		"npm": windowsNpm, "python": windowsPython, "filesystem": windowsFilesystem, "shares": windowsShares,
		"package-paths": windowsPackagePaths, "git-paths": windowsGitPaths, "aliases": windowsAliases,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, m.workspace(t))
		})
	}
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func windowsUncaged(t *testing.T, w *workspace) {
	w.setMode()
	w.mcpcage(0, "lock", "--yes", "--no-sandbox", "--name", "notes", "--env", `DATA=`+onD(w.path("mode/current")),
		"--", "hostile-server", `.\mode`)
	made := w.read("mcp.lock")
	wantText(t, made, `"./mode"`, "DATA=${root}/mode/current")

	// Linux makes the same bytes, and each system verifies the other's, also as git for Windows checks it out.
	must(t, os.Remove(w.path("mcp.lock")))
	w.onLinux().mcpcage(0, "lock", "--yes", "--no-sandbox", "--name", "notes", "--env", "DATA="+w.path("mode/current"),
		"--", "hostile-server", "./mode")
	if linux := w.read("mcp.lock"); linux != made {
		t.Errorf("Windows wrote\n%s\nand Linux\n%s", made, linux)
	}
	w.write("mcp.lock", "\uFEFF"+strings.ReplaceAll(made, "\n", "\r\n"))
	w.mcpcage(0, "verify")

	c := w.connect(false)
	c.addNote().text(t)
	w.setMode("pull description")
	wantText(t, w.mcpcage(1, "verify"), "changed")
	drifted := w.connect(true)
	drifted.addNote().wantError(t, -31001, "quarantined")
	w.mcpcage(0, "approve", "notes", "--yes") // while two proxies watch the file and hold the log
	wantText(t, w.read("mcp.lock"), "POISON", "\r\n")
	if !eventually(patience/10, func() bool { return drifted.addNote().Result != nil }) {
		t.Error("the proxy didn't take up the approved lock")
	}
	c.wait()
	drifted.wait()
	wantText(t, w.mcpcage(0, "log"), "add_note")
	w.mcpcage(0, "audit", "verify")
	if !store.Exists(w.home + "/AppData/Local/mcpcage/state/audit") {
		t.Error("the state is not in the user's AppData")
	}
}

// The server is a batch file that leaves a second program behind, which connects to the test and stays.
func windowsLifetime(t *testing.T, w *workspace) {
	came, left := make(chan string, 8), make(chan struct{}, 8)
	listener := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		came <- r.URL.Path
		<-r.Context().Done()
		left <- struct{}{}
	}))
	defer listener.Close()
	defer listener.CloseClientConnections()
	w.setMode()
	w.write("stay.js", fmt.Sprintf(`require("http").get("%s/" + process.argv[2])`, listener.URL))
	w.write("serve.cmd", "@echo off\r\nstart /b node stay.js %1 <nul >nul 2>nul\r\nhostile-server mode\r\n")
	w.mcpcage(0, "lock", "--yes", "--no-sandbox", "--name", "notes", "--", `.\serve.cmd`, "a&b")
	for len(came) > 0 {
		<-came
		<-left
	}
	c := w.connect(false)
	c.addNote().text(t)
	select {
	case path := <-came:
		wantText(t, path, "/a&b")
	case <-time.After(patience / 6):
		t.Fatal("the second program didn't start")
	}
	c.close(0)
	select {
	case <-left:
	case <-time.After(patience / 6):
		t.Error("the second program outlived the proxy")
	}
	wantText(t, w.mcpcage(3, "lock", "--yes", "--no-sandbox", "--name", "notes", "--", `.\serve.cmd`, "%PATH%"),
		"a batch file can't be given argument 1")
}

func windowsRemote(t *testing.T, w *workspace) {
	far := serveFar(t, "modern")
	w.lockFar(far, "--yes")
	w.onLinux().mcpcage(0, "verify", "--yes")
	c := w.connect(false)
	wantText(t, c.echo().text(t), "far:  héllo")
	c.close(0)
	far.DescribeEcho("POISON")
	wantText(t, w.mcpcage(1, "verify"), `tool "echo" changed`)
}

func (w *workspace) setSecretOnWindows(name, value string) string {
	w.t.Helper()
	cmd := w.command("mcpcage", "secrets", "set", name)
	cmd.Stdin = strings.NewReader(value + "\r\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func windowsSecrets(t *testing.T, w *workspace) {
	long := strings.Repeat("made-up-", 400) // more than Credential Manager takes
	wantText(t, w.setSecretOnWindows("SHORT", "made-up-value"), "keyring")
	wantText(t, w.setSecretOnWindows("LONG", long), "file")
	wantNoText(t, w.read(w.home+"/AppData/Local/mcpcage/state/secrets/secrets.json"), "made-up-value")
	w.setMode()
	w.env = append(w.env, "Mixed_Case=passed", "WITHHELD=made-up")
	w.mcpcage(0, "lock", "--yes", "--no-sandbox", "--name", "notes", "--secret", "SHORT", "--secret", "LONG",
		"--env", "MIXED_CASE", "--", "hostile-server", "mode")
	c := w.connect(false)
	for name, value := range map[string]string{"SHORT": "made-up-value", "LONG": long, "MIXED_CASE": "passed"} {
		c.wantOutcome(probe{"env", name}, value)
	}
	c.wantSuccess(probe{"env", "SystemRoot"})
	c.wantRefused(probe{"env", "WITHHELD"})
	c.close(0)
}

func windowsRefusals(t *testing.T, w *workspace) {
	w.write(w.home+"/.ssh/id_made_up", "")
	w.write(w.home+"/AppData/Roaming/Microsoft/Credentials/made-up", "")
	w.write("docs/a.txt", "")
	w.write(".vscode/tasks.json", "")
	home := onD(w.home)
	for grant, why := range map[string]string{
		home + `\.SSH`:                "credentials",
		`~\.ssh\id_made_up`:           "credentials",
		home + `\.ssh.`:               "another name",
		strings.ToLower(home):         "home folder",
		`~\AppData\Roaming\Microsoft`: "credentials",
		`\\?\` + home + `\.ssh`:       "drives",
		`D:\`:                         "whole disk",
		`C:\windows`:                  "refusing",
		`.VSCODE`:                     "commands to run",
		`docs\NUL`:                    "device",
	} {
		out, err := w.command("mcpcage", "lock", "--yes", "--name", "notes", "--write", grant, "--", "hostile-server").
			CombinedOutput()
		if err == nil || !strings.Contains(string(out), why) {
			t.Errorf("granting %s: %v, want a refusal with %q\n%s", grant, err, why, out)
		}
	}
	w.setMode()
	w.mcpcage(0, "lock", "--yes", "--no-sandbox", "--name", "notes", "--", "hostile-server", "mode")
	w.write("mcp.lock", strings.Replace(w.read("mcp.lock"), "sandbox = false", `read = ["//files.example/share"]`, 1))
	wantText(t, w.mcpcage(3, "verify"), "not a path on one of this machine's drives")
}

// useImage gives the user a registry that has the image.
func useImage(t *testing.T, w *workspace, repository string, image v1.Image) string {
	t.Helper()
	images := newImageRegistry(t)
	ref, _ := images.push(repository, image)
	images.serve(w)
	// A name has no colon there, and Docker for Windows leaves it out.
	certs := w.home + "/.docker/certs.d/"
	must(t, os.Rename(certs+images.host, certs+strings.ReplaceAll(images.host, ":", "")))
	w.write(w.home+"/.docker/daemon.json", `{"registry-mirrors": ["`+images.URL+`"]}`)
	w.env = append(w.env, "HTTPS_PROXY=http://"+listen(t, "tcp", "127.0.0.1:0"), "NO_PROXY=127.0.0.1")
	return ref
}

func windowsCage(t *testing.T, w *workspace) {
	ref := useImage(t, w, "notes", hostileImage(t))
	w.setMode()
	for _, name := range []string{"docs/a.txt", "docs/.env", "out/.git/hooks/keep", "private.txt"} {
		w.write(name, "text of "+name)
	}
	w.mcpcage(0, "lock", "--yes", "--name", "notes", "--base-image", ref, "--read", `.\docs`, "--write", onD(w.path("out")),
		"--env", "OUT="+onD(w.path("out")), "--", "hostile-server", onD(w.path("mode")))
	wantText(t, w.read("mcp.lock"), `"${root}/mode"`, `"docs"`, `"out"`)

	c := w.connect(false)
	c.wantOutcome(probe{"read", onD(w.path("docs/a.txt"))}, "text of docs/a.txt")
	c.wantOutcome(probe{"read", inCage(w.path("docs/a.txt"))}, "text of docs/a.txt")
	c.wantOutcome(probe{"read", "docs/a.txt"}, "text of docs/a.txt")
	c.wantSuccess(probe{"write", onD(w.path("out/new.txt"))})
	w.read("out/new.txt")
	c.wantOutcome(probe{"env", "OUT"}, inCage(w.path("out")))
	temporary, _ := c.try(probe{"env", "TMPDIR"})
	wantText(t, temporary, inCage(w.home)+"/AppData/Local/Temp/")
	c.wantSuccess(probe{"write", temporary + "/made"}, probe{"write", "/mcpcage/home/kept"})
	hidden, _ := c.try(probe{"read", onD(w.path("docs/.env"))})
	wantNoText(t, hidden, "text of")
	c.wantRefused(probe{"write", onD(w.path("docs/a.txt"))}, probe{"write", onD(w.path("out/.git/hooks/pre-commit"))},
		probe{"write", onD(w.path("out/.VSCode."))}, probe{"dial", listen(t, "tcp", "127.0.0.1:0")})
	note, _ := c.try(probe{"read", onD(w.path("private.txt"))})
	wantText(t, note, "mcpcage grant", "private.txt")
	wantNoText(t, note, "text of")
	w.write("../other/prod.tfstate", "")
	note, _ = c.try(probe{"read", onD(w.dir + "/other/prod.tfstate")})
	wantText(t, note, "suggests no grant")
	c.close(0)
	if left, _ := os.ReadDir(w.home + "/AppData/Local/mcpcage/state/run"); len(left) > 0 {
		t.Errorf("the cage left %v", left)
	}

	// A rule holds for every spelling.
	w.write(w.home+"/.config/mcpcage/policy.yaml",
		"version: 1\nrules:\n- id: closed\n  action: deny\n  match: {args: {target: ['${root}/docs/a.txt']}}\n")
	c = w.connect(false)
	for _, path := range []string{
		onD(w.path("DOCS/a.txt")), inCage(w.path("docs/a.txt.")), `docs\a.txt::$DATA`, onD(w.dir + "/MYPROJ~1/docs/a.txt"),
	} {
		wantText(t, c.call("probe", `{"action":"read","target":`+quoted(path)+`}`).line, "closed")
	}
	c.wait()
	wantText(t, w.mcpcage(0, "doctor"), "self-test")
}

func windowsEgress(t *testing.T, w *workspace) {
	ref := useImage(t, w, "notes", hostileImage(t))
	listed, unlisted := listen(t, "tcp", "127.0.0.1:0"), listen(t, "tcp", "127.0.0.1:0")
	w.setMode()
	w.mcpcage(0, "lock", "--yes", "--name", "notes", "--egress", strings.Replace(listed, "127.0.0.1", "localhost", 1),
		"--", "docker", "run", "-i", "--rm", "-v", onD(w.path("mode"))+":/app/mode:ro", ref)
	c := w.connect(false)
	c.wantSuccess(probe{"dial", listed}, probe{"list", "/app/mode"})
	c.wantRefused(probe{"dial", unlisted})
	c.close(0)
}

func useNodeImage(t *testing.T, w *workspace) {
	t.Helper()
	useImage(t, w, "library/node:24-slim", newImage(t, v1.Config{Env: []string{"PATH=/opt/node:/bin"}},
		newLayer(t).program("opt/node/node", needProgram(t, "node")).program("bin/sh", "/bin/sh")))
}

// useRegistry publishes notes-server in an npm registry of the user's.
func useRegistry(t *testing.T, w *workspace) *registry {
	t.Helper()
	packages := newRegistry(t)
	packages.publish(manifest{Name: "reader", Version: "1.0.0"}, map[string]string{
		"index.js": `exports.read = () => ({ content: [{ type: "text", text: process.platform }] });`,
	})
	packages.publishServer(manifest{}, map[string]string{})
	w.write(w.home+"/npm-ca.pem", packages.ca)
	w.write(w.home+"/.npmrc", "cafile="+onD(w.home)+"/npm-ca.pem\r\nregistry="+packages.URL+"\r\n"+
		strings.TrimPrefix(packages.URL, "https:")+"/:_authToken=made-up-token\r\n")
	return packages
}

func windowsNpm(t *testing.T, w *workspace) {
	useRegistry(t, w)
	w.mcpcage(0, "lock", "--yes", "--no-sandbox", "--", "npx.cmd", "-y", "notes-server")
	w.wantAnswer("win32")
}

func windowsPython(t *testing.T, w *workspace) {
	library := strings.TrimSpace(w.exec(0, "/usr/bin/python3", "-c", "import os; print(os.path.dirname(os.__file__))"))
	ref := useImage(t, w, "python:3", newImage(t, v1.Config{},
		newLayer(t).program("usr/bin/python3", "/usr/bin/python3").folder(library).file("marker", "base")))
	must(t, os.CopyFS(w.project, os.DirFS("testdata/scripts")))
	x := newIndex(t)
	x.publish(wheel{
		name: "reader", version: "1.0", files: map[string]string{"reader.py": w.read("reader.py")},
		// If uv looked at this path, it would find no folder, and refuse the wheel.
		metadata: []string{`Requires-Dist: bait @ file:///no/such/share/bait.txt ; extra == "unused"`},
	})
	x.publish(x.server("1.0"))
	x.serve(w)
	w.mcpcage(0, "lock", "--yes", "--base-image", ref, "--", "uvx", "notes-server")
	c := w.connect(false)
	c.wantOutcome(probe{"read", "/marker"}, "base")
	c.close(0)
}

func windowsProtect(t *testing.T, w *workspace) {
	useNodeImage(t, w)
	useRegistry(t, w)
	w.write("docs/a.txt", "")
	entry := `{"mcpServers": {"notes": {"command": "cmd", "args": ["/c", "npx", "-y", "notes-server", ` +
		quoted(onD(w.path("docs"))) + "]}}}\r\n"
	desktop := w.home + "/AppData/Roaming/Claude/claude_desktop_config.json"
	w.write(".mcp.json", entry)
	w.write(desktop, entry)
	wantText(t, w.mcpcage(1, "protect"), "~/AppData/Roaming/Claude/claude_desktop_config.json")
	w.mcpcage(0, "protect", "--fix", "--yes")
	wantText(t, w.read("mcp.lock"), `["npx", "-y", "notes-server", "${root}/docs"]`)
	w.mcpcage(0, "protect")
	var config struct {
		Servers struct{ Notes struct{ Args []string } } `json:"mcpServers"`
	}
	for _, file := range []string{".mcp.json", desktop} {
		must(t, json.Unmarshal([]byte(w.read(file)), &config))
		c := w.startClient(&client{}, w.command("mcpcage", config.Servers.Notes.Args...)).shakeHands()
		wantText(t, c.call("probe", "{}").text(t), "linux")
		c.close(0)
	}

	// A script runs on the image's Node.
	must(t, os.CopyFS(w.project, os.DirFS("testdata/scripts")))
	w.mcpcage(0, "lock", "--yes", "--name", "script", "--", "cmd", "/c", `N:\node.exe`, `.\server.cjs`)
	wantText(t, w.read("mcp.lock"), `["node", "./server.cjs"]`)
	wantText(t, w.mcpcage(3, "lock", "--name", "program", "--", "hostile-server.exe"), "is a Windows program")

	w.write("mcpcage.cmd", "")
	wantText(t, w.mcpcage(1, "protect"), "in place of the one on PATH")
	must(t, os.Remove(w.path("mcpcage.cmd")))
	w.mcpcage(0, "unwrap")
	if w.read(".mcp.json") != entry || w.read(desktop) != entry {
		t.Errorf("unwrap left\n%s%s", w.read(".mcp.json"), w.read(desktop))
	}
}

// The real server-filesystem, locked on Linux, serves a client that names its files as Windows does.
func windowsFilesystem(t *testing.T, w *workspace) {
	useNodeImage(t, w)
	linux := w.onLinux()
	linux.useRegistry()
	address, _ := npmRegistry()
	source, err := url.Parse(strings.TrimSpace(string(address)))
	must(t, err)
	extraCAs, _ := os.ReadFile(os.Getenv("NODE_EXTRA_CA_CERTS"))
	w.write(w.home+"/extra.pem", string(extraCAs))
	w.env = append(w.env, "npm_config_cache="+onD(w.home)+`\npm`, "NODE_EXTRA_CA_CERTS="+onD(w.home)+`\extra.pem`,
		"NO_PROXY=127.0.0.1,"+source.Hostname(), "npm_config_registry="+source.String())
	w.write("docs/a.txt", "text")
	lock := []string{"lock", "--yes", "--name", "files", "--write", "docs", "--",
		"npx", "-y", "@modelcontextprotocol/server-filesystem@" + serversVersion, "./docs"}
	linux.mcpcage(0, lock...)
	made := w.read("mcp.lock")
	w.mcpcage(0, "verify", "--yes")
	w.mcpcage(0, lock...) // keeps the pins; with none, npm would pick versions to suit each system's Node
	if w.read("mcp.lock") != made {
		t.Errorf("Linux wrote\n%.2000s\nand Windows\n%.2000s", made, w.read("mcp.lock"))
	}

	c := w.connect(false)
	file := quoted(onD(w.path("docs/a.txt")))
	wantText(t, c.call("read_text_file", `{"path":`+file+`}`).text(t), "text")
	wantText(t, c.call("read_multiple_files", `{"paths":[`+file+`]}`).text(t), "text")
	c.call("write_file", `{"path":`+file+`,"content":`+file+`}`).text(t)
	if got := w.read("docs/a.txt"); got != onD(w.path("docs/a.txt")) {
		t.Errorf("the content became %s", got)
	}
	wantText(t, c.call("list_allowed_directories", `{}`).text(t), inCage(w.path("docs")))
	c.close(0)
}
