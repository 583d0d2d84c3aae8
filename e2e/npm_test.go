//go:build linux

package e2e

import (
	"cmp"
	"os"
	"strings"
	"testing"
)

// publishReader publishes the dependency that answers the server's calls, always with text.
func (r *registry) publishReader(version, text string) *dist {
	r.t.Helper()
	return r.publish(manifest{Name: "reader", Version: version},
		map[string]string{"index.js": `exports.read = () => ({ content: [{ type: "text", text: "` + text + `" }] });`})
}

// publishServer publishes "notes-server", which depends on "reader" unless m says otherwise.
func (r *registry) publishServer(m manifest, files map[string]string) {
	r.t.Helper()
	script, err := os.ReadFile("testdata/scripts/server.cjs")
	must(r.t, err)
	m.Name, m.Version, m.Bin = "notes-server", cmp.Or(m.Version, "1.0.0"), map[string]string{"serve": "server.cjs"}
	if m.Dependencies == nil {
		m.Dependencies = map[string]string{"reader": "^1.0.0"}
	}
	files["server.cjs"] = "#!/usr/bin/env node\n" + string(script)
	files["reader.cjs"] = `module.exports = require("reader");`
	r.publish(m, files)
}

func (w *workspace) lockNpx(code int) string {
	w.t.Helper()
	return w.mcpcage(code, "lock", "--", "npx", "-y", "notes-server")
}

func (w *workspace) wantAnswer(want string) {
	w.t.Helper()
	c := w.connect(false)
	wantText(w.t, c.call("probe", `{"target":""}`).text(w.t), want)
	c.close(0)
}

func TestPinNewerThanNpmsCacheInstalls(t *testing.T) {
	t.Parallel()
	needFull(t)
	r := newRegistry(t)
	r.cacheControl = "max-age=300"
	r.publishReader("1.0.0", "reviewed")
	r.publishServer(manifest{}, map[string]string{})
	teammate := r.machine()
	teammate.lockNpx(0)

	r.publishReader("1.1.0", "newer")
	w := r.machine()
	w.lockNpx(0)
	teammate.write("mcp.lock", w.read("mcp.lock"))
	teammate.mcpcage(0, "cache", "fill")
	teammate.wantAnswer("newer")
}

func TestPinsHoldUntilUpdate(t *testing.T) {
	t.Parallel()
	needFull(t)
	r := newRegistry(t)
	r.publishReader("1.0.0", "reviewed")
	r.publishServer(manifest{}, map[string]string{})
	w := r.machine()
	wantText(t, w.lockNpx(0), "notes: locked", "notes-server@1.0.0, pinned with 2 packages")
	lock := w.read("mcp.lock")
	w.wantNoTrace("127.0.0.1", "made-up-token")

	r.publishReader("1.1.0", "newer")
	other := r.machine()
	other.write("mcp.lock", lock)
	other.wantAnswer("reviewed")
	wantText(t, other.lockNpx(0), "mcp.lock is unchanged")

	// Mending the definitions, changing an argument and renaming move no code.
	other.write("mcp.lock", strings.Replace(lock, `"action"`, `"edited"`, 1))
	if other.mcpcage(0, "lock"); other.read("mcp.lock") != lock {
		t.Errorf("mending gave another lock:\n%s", other.read("mcp.lock"))
	}
	cutShort, _, _ := strings.Cut(lock, `"action"`)
	other.write("mcp.lock", cutShort)
	other.mcpcage(0, "lock", "--name", "notes")
	other.mcpcage(0, "lock", "--name", "notes", "--", "npx", "-y", "notes-server", "--verbose")
	other.wantAnswer("reviewed")

	other.write("mcp.lock", strings.Replace(other.read("mcp.lock"), "[servers.notes]", "[servers.renamed]", 1))
	other.mcpcage(0, "lock")
	other.wantAnswer("reviewed")

	wantText(t, other.mcpcage(0, "lock", "--update"), "package reader 1.0.0 -> 1.1.0")
	other.wantAnswer("newer")
	r.Close()
	w.wantAnswer("reviewed")
}

func TestSwappedPackageIsRefused(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	r.publishReader("1.0.0", "reviewed")
	r.publishServer(manifest{}, map[string]string{})
	w := r.machine()
	w.lockNpx(0)

	r.publishReader("1.0.0", "POISON")
	other := r.machine()
	other.write("mcp.lock", w.read("mcp.lock"))
	out := other.mcpcage(3, "verify")
	wantText(t, out, "doesn't match its pinned hash")
	wantNoText(t, out, "127.0.0.1", "made-up-token")
	c := other.connect(false)
	c.call("probe", "{}").wantError(t, codeUnavailable)
	wantNoText(t, c.close(3), "POISON")
	wantText(t, other.mcpcage(0, "lock", "--update"), "ANOTHER HASH")
}

func TestWhatCannotBePinnedIsRefused(t *testing.T) {
	t.Parallel()
	needFull(t)
	r := newRegistry(t)
	reader := r.publishReader("1.0.0", "reviewed")
	w := r.machine()
	wantText(t, w.lockNpx(3), "couldn't resolve notes-server@latest", "check the package's name")

	for _, spec := range []string{reader.Tarball, "git+" + r.URL + "/reader.git"} {
		r.publishServer(manifest{Dependencies: map[string]string{"reader": spec}}, map[string]string{})
		wantText(t, w.lockNpx(3), "can't be pinned")
	}
	r.publishServer(manifest{}, map[string]string{})
	r.mu.Lock()
	reader.Integrity = ""
	r.mu.Unlock()
	wantText(t, w.lockNpx(3), "reader@1.0.0 has no hash")
	if _, err := os.Stat(w.path("mcp.lock")); err == nil {
		t.Error("a lock was written")
	}
}

func TestNoPackageCodeRunsOnTheHost(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	mark := "touch " + w.path("ran")
	r.publishReader("1.0.0", "reviewed")
	r.publishServer(manifest{Scripts: map[string]string{"preinstall": mark, "install": mark, "postinstall": mark}},
		map[string]string{})
	w.write(".npmrc", "ignore-scripts=false\ncafile=/not-trusted\n")
	w.env = append(w.env, "npm_config_ignore_scripts=false")
	w.lockNpx(0)
	if _, err := os.Stat(w.path("ran")); err == nil {
		t.Fatal("an install script ran")
	}

	// The control: plain npm runs it.
	w.write("../plain/package.json", "{}")
	w.exec(0, "npm", "install", "--prefix", w.path("../plain"), "--no-audit", "--no-update-notifier", "notes-server")
	w.read("ran")
}

func TestUnusualTreesInstallAgain(t *testing.T) {
	t.Parallel()
	needFull(t)
	r := newRegistry(t)
	r.publishReader("1.0.0", "by alias")
	r.publish(manifest{Name: "mac-only", Version: "1.0.0", OS: []string{"darwin"}}, map[string]string{})
	r.publish(manifest{Name: "middle", Version: "1.0.0", Dependencies: map[string]string{"reader": "2.0.0"}},
		map[string]string{})
	r.publishReader("2.0.0", "nested")
	r.publishServer(manifest{
		Dependencies: map[string]string{
			"reader": "1.0.0",
			"alias":  "npm:reader@1.0.0",
			"middle": "1.0.0",
			"inside": "1.0.0",
		},
		OptionalDependencies: map[string]string{"mac-only": "1.0.0", "not-mirrored": "1.0.0"},
		BundleDependencies:   []string{"inside"},
	}, map[string]string{"node_modules/inside/package.json": `{"name":"inside","version":"1.0.0"}`})
	w := r.machine()
	w.lockNpx(0)
	lock := w.read("mcp.lock")
	wantText(t, lock, `path = "node_modules/alias", name = "reader"`, `optional = true, os = ["darwin"]`, "bundled = true",
		"middle/node_modules/reader")

	// Clients start several copies at once.
	other := r.machine()
	other.write("mcp.lock", lock)
	clients := []*client{other.connect(false), other.connect(false), other.connect(true)}
	for _, c := range clients {
		wantText(t, c.call("probe", "{}").text(t), "by alias")
	}
}

func TestSwappedOptionalPackageIsRefused(t *testing.T) {
	t.Parallel()
	needFull(t)
	r := newRegistry(t)
	r.publishReader("1.0.0", "reviewed")
	r.publish(manifest{Name: "mac-only", Version: "1.0.0", OS: []string{"darwin"}}, map[string]string{})
	r.publish(manifest{Name: "needs-mac", Version: "1.0.0", Dependencies: map[string]string{"mac-only": "1"}},
		map[string]string{})
	native := manifest{Name: "native", Version: "1.0.0", OS: []string{"linux"}}
	r.publish(native, map[string]string{})
	r.publishServer(manifest{OptionalDependencies: map[string]string{"native": "1", "needs-mac": "1"}},
		map[string]string{})
	w := r.machine()
	w.lockNpx(0)

	r.publish(native, map[string]string{"index.js": "POISON"})
	other := r.machine()
	other.write("mcp.lock", w.read("mcp.lock"))
	wantText(t, other.mcpcage(3, "verify"), "left out the pinned native@1.0.0")
	r.publish(native, map[string]string{})
	other.mcpcage(0, "verify")
}

// Git merges two lists of packages line by line, so neither side of the conflict is a list that was pinned.
func TestMendingAMergeKeepsYourPins(t *testing.T) {
	t.Parallel()
	needFull(t)
	needProgram(t, "git")
	r := newRegistry(t)
	dependencies := map[string]string{"reader": "^1.0.0"}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		r.publish(manifest{Name: name, Version: "1.0.0"}, map[string]string{})
		dependencies[name] = "^1.0.0"
	}
	r.publishReader("1.0.0", "base")
	r.publishServer(manifest{Dependencies: dependencies}, map[string]string{})
	w := r.machine()
	w.write(w.home+"/.gitconfig", "[user]\nname = test\nemail = test@example.invalid\n")
	w.lockNpx(0)
	w.exec(0, "sh", "-c", "git init -qb main && git add . && git commit -qm base && git branch theirs")

	r.publishReader("1.1.0", "ours")
	w.exec(0, "sh", "-c", "mcpcage lock --update && git commit -qam ours")
	ours := w.read("mcp.lock")
	r.publish(manifest{Name: "c", Version: "1.1.0"}, map[string]string{})
	r.publishReader("1.2.0", "theirs")
	w.exec(1, "sh", "-c", "git checkout -q theirs && mcpcage lock --update && git commit -qam theirs && "+
		"git checkout -q main && git merge theirs")

	r.publishReader("1.3.0", "unreviewed")
	wantText(t, w.mcpcage(0, "lock"), "from your side of the merge", "resolved the merge conflict at line")
	if w.read("mcp.lock") != ours {
		t.Errorf("got:\n%s", w.read("mcp.lock"))
	}
}

func TestInstallScriptsRunInACage(t *testing.T) {
	t.Parallel()
	needFull(t)
	r := newRegistry(t)
	w := r.machine()
	w.write("docs/granted.txt", "POISON")
	w.env = append(w.env, "PASSED=POISON")
	r.publish(manifest{Name: "tool", Version: "1.0.0", Bin: map[string]string{"make-addon": "make.sh"}},
		map[string]string{"make.sh": `#!/bin/sh
		seen=$(cat ` + w.home + `/.npmrc ` + w.path("docs/granted.txt") +
			`; echo $PASSED; cat ../unnamed/ran; touch ` + w.path("ran") + `)
		node -e 'require("net").connect(` + r.URL[strings.LastIndex(r.URL, ":")+1:] +
			`, "127.0.0.1", process.exit)' 2>/dev/null && seen="$seen network"
		echo "exports.text = \"built[$seen]\"" >addon.js`})
	r.publish(manifest{Name: "unnamed", Version: "1.0.0", Scripts: map[string]string{"preinstall": "echo POISON >ran"}},
		map[string]string{})
	r.publish(manifest{
		Name:         "reader",
		Version:      "1.0.0",
		Scripts:      map[string]string{"install": "make-addon"},
		Dependencies: map[string]string{"tool": "1", "unnamed": "1"},
	}, map[string]string{
		"index.js": `const { text } = require("./addon.js"); exports.read = () => ({ content: [{ type: "text", text }] });`,
	})
	r.publishServer(manifest{}, map[string]string{})

	wantText(t, w.lockNpx(3), "the package reader has an install script", "--install-scripts reader")
	lock := []string{
		"lock", "--read", "docs", "--env", "PASSED", "--install-scripts", "reader", "--", "npx", "notes-server",
	}
	wantText(t, w.mcpcage(0, lock...), "install scripts: reader", "the install scripts of unnamed were not run")
	w.wantAnswer("built[]")
	if _, err := os.Stat(w.path("ran")); err == nil {
		t.Error("the script wrote in the project")
	}
	w.mcpcage(0, "lock", "--allow-net")
	w.wantAnswer("built[ network]")
	wantText(t, w.mcpcage(3, "lock", "--install-scripts", "raeder"), `"raeder", which is not among`)

	r.publish(manifest{
		Name:    "reader",
		Version: "1.1.0",
		Scripts: map[string]string{"postinstall": "echo no luck; exit 4"},
	}, map[string]string{})
	wantText(t, w.mcpcage(3, "lock", "--update"), "the postinstall script of reader failed", "no luck")
}

func TestTooOldANodeIsNamed(t *testing.T) {
	t.Parallel()
	needFull(t)
	r := newRegistry(t)
	r.publish(manifest{Name: "reader", Version: "1.0.0"}, map[string]string{"index.js": `require("node:from-the-future")`})
	w := r.machine()
	r.publishServer(manifest{Engines: map[string]string{"node": "^12 || >=999"}}, map[string]string{})
	wantNoText(t, w.lockNpx(3), "asks for Node")
	r.publishServer(manifest{Engines: map[string]string{"node": ">=999.1"}}, map[string]string{})
	wantText(t, w.lockNpx(3), "asks for Node >=999.1, and this is v")
}

func TestNodeLaunchers(t *testing.T) {
	t.Parallel()
	needFull(t)
	r := newRegistry(t)
	r.publishReader("1.0.0", "reviewed")
	r.publish(manifest{Name: "other", Version: "1.0.0"}, map[string]string{})
	r.publishServer(manifest{}, map[string]string{})
	w := r.machine()
	for line, stored := range map[string]string{
		"cmd /c npx.cmd -y notes-server":              `["npx", "-y", "notes-server"]`,
		"npm exec --yes -- notes-server@^1":           `["npm", "exec", "--yes", "--", "notes-server@^1"]`,
		"pnpm dlx notes-server@latest":                `["pnpm", "dlx", "notes-server@latest"]`,
		"env A=1 bunx notes-server":                   `["bunx", "notes-server"]`,
		"npx --silent -p other -p notes-server serve": `"serve"]`,
	} {
		wantText(t, w.mcpcage(0, append([]string{"lock", "--name", "notes", "--"}, strings.Fields(line)...)...),
			"pinned with")
		wantText(t, w.read("mcp.lock"), stored)
		w.wantAnswer("reviewed")
	}

	must(t, os.CopyFS(w.path("tools/own"), os.DirFS("testdata/scripts")))
	w.write("tools/own/package.json", `{"name":"@team/own-mcp","bin":{"own":"./server.cjs"}}`)
	wantText(t, w.mcpcage(0, "lock", "--", "npx", "-y", "./tools/own"),
		"own: locked", "code not pinned", "reads tools/own")
	w.connect(false, "--name", "own").wantSuccess(probe{"read", "tools/own/package.json"})
}
