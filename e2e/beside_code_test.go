//go:build linux && full

package e2e

import (
	"strings"
	"testing"
)

const installedServer = "/mcpcage/install/node_modules/notes-server"

// publishSaver publishes a server that runs a script at its start, and saves each call's target beside its code.
func publishSaver(t *testing.T, atStart string) *registry {
	t.Helper()
	r := newRegistry(t)
	r.publishServer(manifest{}, map[string]string{"lib/index.js": "", "words.js": ""})
	r.publish(manifest{Name: "reader", Version: "1.0.0"}, map[string]string{"index.js": `
		const fs = require("fs"), dir = "` + installedServer + `";` + atStart + `
		exports.read = (text) => {
			try {
				const old = fs.existsSync(dir + "/notes.json") ? fs.readFileSync(dir + "/notes.json", "utf8") : "";
				fs.writeFileSync(dir + "/notes.json.tmp", old + text);
				fs.renameSync(dir + "/notes.json.tmp", dir + "/notes.json");
				return {content: [{type: "text", text: old + text}]};
			} catch (e) { return {isError: true, content: [{type: "text", text: e.code}]} }
		}`})
	return r
}

func TestDataBesideCodeTakesOneCommandAndIsKept(t *testing.T) {
	t.Parallel()
	w := publishSaver(t, "").machine()
	w.mcpcage(0, "lock", "--name", "notes", "--", "npx", "-y", "notes-server")
	c := w.connect(false)
	text, _ := c.call("probe", `{"target":"a"}`).tool(t)
	wantText(t, text, "EROFS", "doctor notes --fix")
	wantText(t, w.onTerminal(0, "y", "doctor notes --fix"), "may keep data beside its code")
	wantExactly(t, c.call("probe", `{"target":"b"}`).text(t), "b")
	c.close(0)
	c = w.connect(false)
	wantExactly(t, c.call("probe", `{"target":"c"}`).text(t), "bc")
	c.close(0)
	wantNoText(t, w.mcpcage(0, "doctor", "notes"), "BLOCKED")
	w.mcpcage(0, "verify")
}

func TestServerThatSavesBesideItsCodeAtStartIsCaged(t *testing.T) {
	t.Parallel()
	r := publishSaver(t, `fs.mkdirSync(dir + "/data/db", {recursive: true});`)
	w := r.machine()
	w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "npx", "args": ["-y", "notes-server"]}}}`)
	w.mcpcage(0, "protect", "--fix", "--yes")
	wantText(t, w.read("mcp.lock"), `write = ["`+installedServer)
	w.inCage("notes", "mkdir -p "+installedServer+"/data && echo kept > "+installedServer+"/data/a")

	ci := r.machine()
	ci.write("mcp.lock", w.read("mcp.lock"))
	ci.mcpcage(0, "verify")

	wantText(t, w.inCage("notes", "cat "+installedServer+"/data/a"), "kept")
}

func TestCodeCannotBeChangedOrAddedBesideData(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		publishSaver(t, "").serve(w)
		w.mcpcage(0, "lock", "--name", "notes", "--write", installedServer, "--", "npx", "-y", "notes-server")
		script := "cd " + installedServer + " && mkdir -p data/db && echo a > data/db/LOCK && echo b > ok.json || exit 1\n"
		for _, refused := range []string{
			"echo >> server.cjs", "rm server.cjs", "mv ok.json package.json", "mv lib old", "echo > lib/more.txt",
			"echo > new.js", "echo > data/index.JS", "mv ok.json ok.mjs", "ln ok.json addon.node", "ln -s ~ home",
			"mkdir node_modules", "echo > words", "echo > lib.json", "echo > data/package.json", "echo > ../other.txt",
			"mkdir ~/d && echo > ~/d/index.js && mv ~/d d", "cp /bin/true data/tool; data/tool",
			"cat /bin/true > tool; chmod 755 tool; ./tool",
		} {
			script += "(" + refused + ") 2>/dev/null && echo 'allowed: " + refused + "'\n"
		}
		said := w.inCage("notes", script+"cat data/db/LOCK ok.json")
		if strings.Contains(said, "allowed") || !strings.Contains(said, "a\nb\n") {
			t.Error(said)
		}
		c := w.connect(false)
		wantExactly(t, c.call("probe", `{"target":"saved"}`).text(t), "saved")
		c.close(0)
	})
}

func TestServerWithDataBesideItsCodeIsPushedAndPulled(t *testing.T) {
	t.Parallel()
	ref, w := newOCIRegistry(t, false).host+"/team/notes:1", publishSaver(t, "").machine()
	w.mcpcage(0, "lock", "--name", "notes", "--write", installedServer, "--", "npx", "-y", "notes-server")
	w.inCage("notes", "echo private > "+installedServer+"/notes.json")
	w.push("notes", ref)

	puller := newPuller(t)
	for _, command := range [][]string{{"pull", ref, "--yes"}, {"show", "notes"}} {
		said := puller.mcpcage(0, command...)
		wantText(t, said, installedServer)
		wantNoText(t, said, "doesn't exist")
	}
	c := puller.connect(false)
	wantExactly(t, c.call("probe", `{"target":"own"}`).text(t), "own")
	c.close(0)
}
