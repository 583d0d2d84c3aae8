//go:build linux && full

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestRefusedRequestIsToldWithItsCommand(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockScripted("")
	c := w.connect(false)
	const ask = `console.log(JSON.stringify({jsonrpc: "2.0", id: "q", method: "roots/list"})), "guessed"`
	wantText(t, w.runScript(c, ask), "guessed", "which folders", "`mcpcage lock --name quiet --allow roots")
	wantExactly(t, w.runScript(c, `1`), "1")
	for _, method := range []string{"sampling/createMessage", "elicitation/create"} {
		note := w.runScript(c, strings.Replace(ask, "roots/list", method, 1))
		wantText(t, note, "which mcp.lock doesn't allow")
		wantNoText(t, note, "--allow")
	}
}

func TestResultThatNamesAFileInTheServersHomeSendsOnlyTheUserThere(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockScripted("")
	c := w.connect(false)
	const save = `var d = process.env.HOME + "/pictures"; fs.mkdirSync(d, {recursive: true});
		fs.writeFileSync(d + "/a.png", "");`
	wantExactly(t, w.runScript(c, save+`"saved"`), "saved")
	note := w.runScript(c, save+`d + "/a.png"`)
	saved, _ := filepath.Glob(w.homesDir() + "/*/pictures/a.png")
	if len(saved) != 1 {
		t.Fatal("found", saved)
	}
	wantText(t, note, "saved in its own home", "mcpcage doctor quiet")
	wantNoText(t, note, w.homesDir())
	wantText(t, w.mcpcage(0, "doctor", "quiet"), filepath.Dir(filepath.Dir(saved[0])))
}

func TestResultWithTheCagesHostNameOrUserGetsANote(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockScripted("")
	c := w.connect(false)
	for _, script := range []string{
		`require("os").hostname()`, `JSON.stringify({cpus: 2, hostname: require("os").hostname()})`,
		`"User: " + require("os").userInfo().username`,
	} {
		wantText(t, w.runScript(c, script), "made-up name of the host and the user")
	}
	wantExactly(t, w.runScript(c, `"Run mcpcage on the host."`), "Run mcpcage on the host.")
	c.close(0)
}

func TestEmptyAnswerWithoutAClientsHistoryGetsANote(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockScripted("")
	note := w.runScript(w.connect(false), `fs.readdirSync(process.env.HOME + "/.claude/projects")`)
	wantText(t, note, "nothing", "may be wrong", "suggests no grant")
}

func TestServerThatOnlyAsksWhetherItCanWriteIsToldOfWhenItFails(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write("vault/a.md", "")
		const test = `fs.accessSync("vault", fs.constants.W_OK)`
		const rememberID = `process.stdin.on("data", line => globalThis.lastID = /"id":(\d+)/.exec(line)?.[1] * 1);`
		w.lockScripted(rememberID+test, "--read", "vault")
		c := w.connect(false)
		wantExactly(t, w.runScript(c, test), "nothing")
		wantNoText(t, w.mcpcage(0, "doctor"), "BLOCKED")

		w.write("tools/call", `try { `+test+` } catch {
			console.log(JSON.stringify({jsonrpc: "2.0", id: lastID, result: {content: [], isError: true}}));
			new Promise(() => {})
		}`)
		note, _ := c.call("run", "{}").tool(t)
		wantText(t, note, "--write "+w.path("vault"))

		w.write("tools/start", `try { `+test+` } catch { process.exit(1) }`)
		wantText(t, w.mcpcage(3, "lock", "--name", "quiet"), "add --write "+w.path("vault"))
	})
}

func TestProtectLeavesAServerThatRenamesItsTools(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("mode/own.json", `{"initialize":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}},
		"tools":[{"name":"read_@RANDOM@","inputSchema":{"type":"object"}}]}`)
	w.setMode("definitions own.json")
	const config = `{"mcpServers": {"notes": {"command": "hostile-server", "args": ["mode"]}}}`
	w.write(".mcp.json", config)
	wantText(t, w.mcpcage(1, "protect", "--fix", "--yes"), "left as it was", "new names at each start")
	wantExactly(t, w.read(".mcp.json"), config)
}

func TestDoctorGivesTheCommandThatLetsGitCommit(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	const git = "git -c user.name=Ann -c user.email=ann@example.com "
	w.exec(0, "sh", "-ec", "git init -q; "+git+"commit -q --allow-empty -m one")
	w.lockScripted("", "--read", ".")
	c := w.connect(false)
	const commit = `spawnSync("sh", ["-c", "` + git + `commit --allow-empty -m two"]).stderr`
	note := w.runScript(c, commit)
	wantText(t, note, "`mcpcage doctor quiet")
	wantNoText(t, note, "--allow-sensitive-mount")
	_, command, _ := strings.Cut(w.mcpcage(0, "doctor"), "if it should commit, run `mcpcage ")
	command, _, _ = strings.Cut(command, "`")
	w.mcpcage(0, strings.Fields(command)...)
	wantExactly(t, w.runScript(c, commit), "")
	wantText(t, w.exec(0, "git", "log", "--format=%s"), "two")
}
