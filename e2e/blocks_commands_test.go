//go:build linux && full

package e2e

import (
	"strings"
	"testing"
)

func TestProjectsScriptIsToldOfItsHiddenEnvFile(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write(".env", "SHOP=Acme\nKEY=made-up\n")
	w.write(".mcp.json", `{"mcpServers":{"a":{"command":"a","env":{"API_KEY":"made-up-0123456789abcdef"}}}}`)
	w.lockScripted(`fs.readFileSync(".env")`, "--read", ".")
	c := w.connect(false)
	for range 2 {
		wantText(t, w.runScript(c, `process.env.SHOP`), "the project's .env", "`mcpcage grant quiet --env NAME=VALUE")
	}
	wantText(t, w.mcpcage(0, "doctor"), "quiet: ready to start, but", "`mcpcage grant quiet --env NAME=VALUE")
	wantText(t, w.mcpcage(0, "grant", "quiet", "--env", "SHOP=Acme", "--env", "UNSET"), "says which of these hold")
	wantText(t, w.runScript(c, `process.env.SHOP`), "Acme", "the project's .env")
	wantExactly(t, w.runScript(c, `process.env.SHOP`), "Acme")
	wantText(t, w.runScript(c, `fs.readFileSync(".mcp.json").length`), "the project's .mcp.json", "not about the real one")
	wantNoText(t, c.close(0), "elicitation", "made-up")
	c = w.connect(false)
	w.runScript(c, `1`)
	c.close(0)
	wantText(t, c.stderr.String(), "your personal grant passes on UNSET")
}

func TestLibraryThatLoadsAnyEnvFileLeavesSuccessesAlone(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write(".env", "SHOP=Acme\n")
	tools := t.TempDir()
	w.write(tools+"/server.js", strings.Replace(scriptedServer, `__dirname + "/call"`, `"tools/call"`, 1))
	w.write(tools+"/start", `fs.readFileSync(".env")`)
	w.mcpcage(0, "lock", "--name", "quiet", "--read", ".", "--read", tools, "--",
		needProgram(t, "/usr/bin/node"), tools+"/server.js")
	c := w.connect(false)
	wantExactly(t, w.runScript(c, `1`), "1")
	c.close(0)

	w.write(".env", "QUIET_SHOP=Acme\n")
	c = w.connect(false)
	wantText(t, w.runScript(c, `1`), "the project's .env")
	c.close(0)
}

func TestOwnCopyOfAUsersFileIsToldInLaterSessions(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	const file = `process.env.HOME + "/Documents/tasks.json"`
	w.write(w.home+"/Documents/tasks.json", "the user's")
	w.lockScripted("")
	c := w.connect(true)
	w.runScript(c, `fs.mkdirSync(process.env.HOME + "/Documents"), fs.writeFileSync(`+file+`, "the cage's")`)
	c.close(0)

	c = w.connect(true)
	wantText(t, w.runScript(c, `fs.readFileSync(`+file+`)`), "the cage's", "own copy", "set aside", "doctor quiet --fix")
	wantText(t, w.runScript(c, `"from memory"`), "own copy")
	report := w.mcpcage(0, "doctor")
	wantText(t, report, "set aside")
	w.follow(report)
	wantExactly(t, w.runScript(c, `fs.appendFileSync(`+file+`, "!"), fs.readFileSync(`+file+`)`), "the user's!")
	c.close(0)
	wantNoText(t, w.mcpcage(0, "doctor"), "BLOCKED")
}

func TestHarmlessBlocksRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write(".git/HEAD", "ref: refs/heads/main\n")
	w.lockScripted("", "--read", ".")
	c := w.connect(true)
	wantExactly(t, w.runScript(c, `fs.writeFileSync(".git/index.lock", "")`), "nothing")
	wantNoText(t, w.mcpcage(0, "doctor"), "BLOCKED")
	note := w.runScript(c, `listen(0)`)
	wantText(t, note, "listen on a port")
	wantNoText(t, note, "may be wrong")
	wantExactly(t, w.runScript(c, `1`), "1")
	c.close(0)
	wantNoText(t, c.stderr.String(), "index.lock")
}
