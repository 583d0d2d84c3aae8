//go:build linux && full

package e2e

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A forge serves one git repository on loopback.
type forge struct {
	t *testing.T
	*httptest.Server
	dir, ca, address string
	requests         atomic.Int64
}

func newForge(t *testing.T) *forge {
	t.Helper()
	f := &forge{t: t, dir: filepath.Join(t.TempDir(), "notes")}
	backend := &cgi.Handler{
		Path: needProgram(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(f.dir), "GIT_HTTP_EXPORT_ALL=1"},
	}
	f.Server, f.ca = servePrivately(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		backend.ServeHTTP(w, r)
	}))
	f.address = "git+" + f.URL + "/notes"
	must(t, os.Mkdir(f.dir, 0o755))
	f.git("init", "--initial-branch=main")
	return f
}

func (f *forge) git(args ...string) string {
	f.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=A", "-c", "user.email=a@example.com"}, args...)...)
	cmd.Dir, cmd.Env = f.dir, []string{"HOME=" + f.dir, "PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit returns the new commit's hash.
func (f *forge) commit(files map[string]string) string {
	f.t.Helper()
	for name, content := range files {
		must(f.t, os.MkdirAll(filepath.Dir(filepath.Join(f.dir, name)), 0o755))
		must(f.t, os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o644))
	}
	f.git("add", "--all")
	f.git("commit", "--message=change")
	return f.git("rev-parse", "HEAD")
}

// serve gives the user git settings with the forge's CA, and with a hook and a filter that would create "ran".
func (f *forge) serve(w *workspace) *workspace {
	f.t.Helper()
	w.write(w.home+"/git-ca.pem", f.ca)
	for _, hook := range []string{"reference-transaction", "post-index-change", "post-checkout"} {
		w.write(w.home+"/hooks/"+hook, "#!/bin/sh\ntouch "+w.path("ran"))
		must(f.t, os.Chmod(w.home+"/hooks/"+hook, 0o755))
	}
	w.write(w.home+"/.gitconfig", fmt.Sprintf("[http]\nsslCAInfo = %[1]s/git-ca.pem\n[core]\nhooksPath = %[1]s/hooks\n"+
		"[filter \"mark\"]\nsmudge = touch %[2]s && cat\n", w.home, w.path("ran")))
	return w
}

func (w *workspace) wantNothingRan() {
	w.t.Helper()
	if _, err := os.Stat(w.path("ran")); err == nil {
		w.t.Error("a hook, a filter or the build ran on the host")
	}
}

// This backend is a package in the index. It asks for another, and records what its cage lets it do.
const wheelBackend = `
import glob, socket, zipfile
def get_requires_for_build_wheel(config_settings=None): return ["stamp"]
def build_wheel(out, config_settings=None, metadata_directory=None):
    import stamp
    try: open(%q, "w")
    except OSError: pass
    online = socket.socket().connect_ex(("127.0.0.1", %s)) == 0
    with zipfile.ZipFile(out + "/notes_server-1.0-py3-none-any.whl", "w") as z:
        for name in glob.glob("*.py"): z.write(name)
        z.writestr("built.py", "TEXT = %%r" %% f"{stamp.TEXT} online={online}")
        info = "notes_server-1.0.dist-info/"
        needs = open("needs").read()
        z.writestr(info + "METADATA", "Metadata-Version: 2.1\nName: notes-server\nVersion: 1.0\n" + needs)
        z.writestr(info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        z.writestr(info + "entry_points.txt", "[console_scripts]\nnotes-server = launch:main\n")
        z.writestr(info + "RECORD", "")
`

func launchSaying(text string) string {
	return `import built, reader
def main():
    said = reader.read("")["content"][0]["text"]
    reader.read = lambda _: {"content": [{"type": "text", "text": f"` + text + ` {built.TEXT} {said}"}]}
    import server
`
}

func TestPythonServerFromGit(t *testing.T) {
	t.Parallel()
	x, f := newIndex(t), newForge(t)
	w := f.serve(x.machine())
	port := f.URL[strings.LastIndex(f.URL, ":")+1:]
	x.publishAged(wheel{name: "backend", version: "1.0",
		files: map[string]string{"backend.py": fmt.Sprintf(wheelBackend, w.path("ran"), port)}}, 900*time.Hour)
	x.publishAged(wheel{name: "backend", version: "1.1"}, time.Hour) // too young, and it can build nothing
	x.publish(wheel{name: "stamp", version: "1.0", files: map[string]string{"stamp.py": "TEXT = 'tool-1'"}})
	x.publish(reader("1.0", "reviewed"))
	const project = "[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'\n"
	first := f.commit(map[string]string{
		".gitattributes": "* filter=mark\n", "py/pyproject.toml": project, "py/needs": "Requires-Dist: reader\n",
		"py/server.py": x.server("1.0").files["server.py"], "py/launch.py": launchSaying("first"),
	})
	w.write(".mcp.json", fmt.Sprintf(`{"mcpServers": {"notes": {"command": "uvx",
		"args": ["--from", "%s@main#subdirectory=py", "notes-server"]}}}`, f.address))
	wantText(t, w.mcpcage(0, "protect", "--fix", "--yes"), "younger than 3 days: backend 1.1", "release age not checked")
	wantText(t, w.mcpcage(0, "show", "notes"), "notes-server@1.0, pinned with 4 packages", first)
	lock := w.read("mcp.lock")
	wantText(t, lock, `commit = "`+first+`"`, `name = "stamp", version = "1.0", build = true`)
	w.wantAnswer("first tool-1 online=False reviewed")

	// A teammate gets the same, though the branch and both kinds of dependency have moved.
	second := f.commit(map[string]string{"py/launch.py": launchSaying("second")})
	x.publish(wheel{name: "stamp", version: "2.0", files: map[string]string{"stamp.py": "TEXT = 'tool-2'"}})
	x.publish(reader("1.1", "newer"))
	other := f.serve(x.machine())
	other.write("mcp.lock", lock)
	before := f.requests.Load()
	for _, line := range [][]string{{"verify"}, {"cache", "fill"}, {"lock", "--update"}} {
		if other.command("mcpcage", line...).Run() == nil || f.requests.Load() != before {
			t.Errorf("%s went on without approval", line)
		}
	}
	other.mcpcage(0, "approve", "--grants", "--yes")
	other.mcpcage(0, "verify")
	other.wantAnswer("first tool-1 online=False reviewed")
	wantText(t, other.mcpcage(0, "lock", "--update"), first+" -> "+second, "stamp (for the build) 1.0 -> 2.0")
	other.wantAnswer("second tool-2 online=False newer")

	f.commit(map[string]string{"py/pyproject.toml": project + "[tool.uv.sources]\nreader = { path = '../reader' }\n"})
	wantText(t, other.mcpcage(3, "lock", "--update"), `the dependency "reader" from elsewhere`)
	f.commit(map[string]string{"py/needs": "Requires-Dist: reader @ " + f.address + "\n"})
	wantText(t, other.mcpcage(3, "lock", "--update"), `"reader" comes from git`)

	f.Close()
	x.Close()
	w.mcpcage(0, "verify")
	w.wantNothingRan()
	other.wantNothingRan()
}

func TestNpmServerFromGit(t *testing.T) {
	t.Parallel()
	r, f := newRegistry(t), newForge(t)
	w := f.serve(r.machine())
	publishCompiler := func(version string) *dist {
		return r.publish(manifest{Name: "compiler", Version: version, Bin: map[string]string{"compile": "c.js"}},
			map[string]string{"c.js": fmt.Sprintf(`#!/usr/bin/env node
				const fs = require("fs");
				try { fs.writeFileSync(%q, "") } catch {}
				fs.cpSync("src", "dist", { recursive: true });
				fs.writeFileSync("dist/reader.cjs", fs.readFileSync("src/reader.cjs", "utf8").replace("TOOL", %q));`,
				w.path("ran"), "tool-"+version)})
	}
	locked := publishCompiler("1.0.0")
	publishCompiler("1.1.0")
	r.publish(manifest{Name: "linter", Version: "1.0.0"}, map[string]string{})
	young := r.publish(manifest{Name: "linter", Version: "1.5.0"}, map[string]string{})
	r.date("linter", "1.0.0", 900*time.Hour)
	r.date("linter", "1.5.0", time.Hour)
	r.publishReader("1.0.0", "reviewed")
	script, err := os.ReadFile("testdata/scripts/server.cjs")
	must(t, err)
	saying := func(text string) string {
		return `exports.read = () => ({ content: [{ type: "text",
			text: "` + text + ` TOOL " + require("reader").read().content[0].text }] });`
	}
	first := f.commit(map[string]string{
		".gitattributes": "* filter=mark\n", ".gitignore": "dist\n",
		"package.json": `{"name": "@acme/notes", "version": "1.0.0", "bin": "./dist/server.cjs", "files": ["dist"],
			"scripts": {"prepare": "npm run build", "build": "compile"}, "optionalDependencies": {"not-mirrored": "1"},
			"dependencies": {"reader": "^1"}, "devDependencies": {"compiler": "^1", "linter": "^1"}}`,
		"package-lock.json": fmt.Sprintf(`{"packages": {"node_modules/compiler": {"version": "1.0.0", "integrity": %q,
			"resolved": %q, "bin": {"compile": "c.js"}}, "node_modules/linter": {"version": "1.5.0", "integrity": %q}}}`,
			locked.Integrity, locked.Tarball, young.Integrity),
		"src/server.cjs": "#!/usr/bin/env node\n" + string(script), "src/reader.cjs": saying("first"),
	})
	wantText(t, w.mcpcage(0, "lock", "--", "npx", "-y", f.address), "notes: locked", "@acme/notes@1.0.0, pinned", first)
	w.wantAnswer("first tool-1.0.0 reviewed")
	lock := w.read("mcp.lock")
	wantText(t, lock, `"node_modules/linter", version = "1.0.0"`)
	w.exec(0, "sh", "-ec", `export HOME=$PWD; git init -q; git add mcp.lock
		git -c user.name=A -c user.email=a@example.com commit -qm lock`)

	second := f.commit(map[string]string{"src/reader.cjs": saying("second")})
	w.write(".mcp.json", fmt.Sprintf(`{"mcpServers": {"notes": {"command": "npx", "args": ["%s#%s"]}}}`,
		f.address, second))
	must(t, os.Remove(w.path("mcp.lock")))
	w.mcpcage(0, "protect", "--fix", "--yes")
	w.wantAnswer("second tool-1.0.0 reviewed")
	w.wantNothingRan()
	out, _ := w.command("mcpcage", "diff", "--base", "HEAD").CombinedOutput()
	wantText(t, string(out), first+" -> "+second)

	// A forge keeps the commits of forks under refs/pull, and hands them out by their hashes.
	f.git("update-ref", "refs/pull/1/head", second)
	f.git("config", "uploadpack.allowAnySHA1InWant", "true")
	f.git("checkout", "--orphan", "rewritten")
	f.commit(nil)
	f.git("branch", "--move", "--force", "main")
	other := f.serve(r.machine())
	other.write("mcp.lock", lock)
	wantText(t, other.mcpcage(3, "verify", "--yes"), "not in the history", first)
}
