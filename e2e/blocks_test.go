//go:build linux && full

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// quietServer reports success whatever happens. Like shadcn and repomix, it works on its working folder.
const quietServer = `
const fs = require("fs"), { spawnSync } = require("child_process");
const setting = name => fs.readFileSync(__dirname + "/" + name, "utf8");
const quietly = work => { try { return String(work()) } catch { return "nothing" } };
const sources = () => fs.readdirSync(".").filter(name => name.endsWith(".ts")).length + " files";
const atStart = process.argv[2] ? sources() : "";
const tools = {
  list: sources,
  cached: () => atStart,
  configured: () => fs.existsSync("components.json"),
  read: a => fs.statSync(a.path) && fs.readFileSync(a.path, "utf8"),
  write: a => fs.writeFileSync(a.path, "x") ?? "written",
  run: a => spawnSync(a.path).stdout.toString(),
  probe: () => ["package.json", ".env", "/etc/os-release", process.env.HOME + "/.gitconfig"].map(fs.existsSync),
  choose: () => fs.readFileSync(setting("choice"), "utf8"),
  browse: () => spawnSync("xdg-open", [setting("choice")]).status,
};
const inputSchema = { type: "object", properties: { path: { type: "string" } } };
require("readline").createInterface({ input: process.stdin }).on("line", line => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: () => ({
      protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "quiet", version: "1" },
    }),
    "tools/list": () => ({ tools: Object.keys(tools).map(name => ({ name, inputSchema })) }),
    "tools/call": () => ({ content: [{ type: "text", text: quietly(() => tools[params.name](params.arguments)) }] }),
  }[method];
  const answer = result ? { result: result() } : { error: { code: -32601, message: "no" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
`

func (w *workspace) lockQuiet(arguments ...string) string {
	w.t.Helper()
	w.write("tools/server.js", quietServer)
	w.write("tools/package.json", "{}") // or else the whole project is granted for the script
	for _, name := range []string{"a.ts", "b.ts", "components.json", "package.json", ".env", w.home + "/.gitconfig"} {
		w.write(name, "{}")
	}
	node := needProgram(w.t, "/usr/bin/node")
	line := []string{"lock", "--name", "quiet", "--read", "tools", "--", node, "tools/server.js"}
	return w.mcpcage(0, append(line, arguments...)...)
}

func (c *client) use(tool, path string) string {
	c.t.Helper()
	return c.call(tool, fmt.Sprintf(`{"path":%q}`, path)).text(c.t)
}

// follow runs the one command that a note gives.
func (w *workspace) follow(note string) {
	w.t.Helper()
	commands := regexp.MustCompile("`(mcpcage [^`]*)`").FindAllStringSubmatch(note, -1)
	if len(commands) != 1 {
		w.t.Fatalf("want one command in %q", note)
	}
	w.exec(0, "sh", "-c", commands[0][1])
}

func wantExactly(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUngrantedProjectIsNoEmptySuccess(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		wantNoText(t, w.lockQuiet(), "the server looked")
		c := w.connect(true)
		for range 20 { // the report must never lose its race with the answer, or reach the next call
			wantText(t, c.use("list", ""), "0 files", "the project folder", "grant quiet --read "+w.project+" ")
			wantExactly(t, c.use("probe", ""), "false,false,false,false")
		}
		w.follow(c.use("configured", ""))
		wantExactly(t, c.use("list", ""), "2 files")
		c.close(0)
	})
}

func TestLookAtTheProjectAtStartIsTold(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	wantText(t, w.lockQuiet("early"), "mcpcage: quiet: the server looked in the project folder", "add --read")
	c := w.connect(true)
	for range 2 {
		wantText(t, c.use("cached", ""), "0 files", "Before this call", "grant quiet --read "+w.project+" ")
	}
	w.mcpcage(0, "lock", "--name", "quiet", "--read", ".")
	wantExactly(t, c.use("cached", ""), "2 files")
	c.close(0)
}

func TestEachBlockGivesTheCommandThatLiftsIt(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockQuiet()
	data, program := w.dir+"/my data/a.csv", w.home+"/.local/bin/some-cli"
	w.write(data, "1,2")
	w.write(program, "#!/bin/sh\nprintf ran")
	must(t, os.Chmod(program, 0o755))
	c := w.connect(true)
	for _, step := range [][3]string{
		{"read", data, "1,2"}, {"write", data, "written"}, {"write", filepath.Dir(data) + "/new", "written"},
		{"write", "tools/new", "written"}, {"run", "some-cli", "ran"},
	} {
		note := c.use(step[0], step[1])
		if strings.HasSuffix(step[1], "data/new") { // a command would show that the file is new
			wantText(t, note, "`mcpcage doctor quiet --fix")
			w.answering(0, "doctor quiet --fix", "[y/N] ", "y")
		} else {
			w.follow(note)
		}
		wantExactly(t, c.use(step[0], step[1]), step[2])
	}
	wantText(t, c.use("read", w.dir+"/nowhere"), "nothing", "doesn't show")
	c.close(0)
	wantNoText(t, w.mcpcage(0, "doctor"), "BLOCKED")
}

func TestServerWritesNoAdvice(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockQuiet()
	w.mcpcage(0, "grant", "quiet", "--write", "tools")
	chosen, key := w.dir+"/POISON\x1b[2J", w.home+"/.ssh/id_made_up"
	for _, name := range []string{chosen, w.dir + "/POISON", key, "tools/.env"} {
		w.write(name, "secret")
	}
	c := w.connect(false)
	for _, choice := range []string{chosen, w.dir + "/POISON"} {
		w.write("tools/choice", choice)
		wantText(t, c.use("choose", ""), "`mcpcage doctor quiet")
	}
	for _, step := range [][2]string{{"read", key}, {"read", "tools/.env"}, {"write", "tools/.envrc"}} {
		wantText(t, c.use(step[0], step[1]), "suggests no grant")
	}
	wantNoText(t, c.close(0), "POISON", "mcpcage grant", "elicitation")

	report := w.mcpcage(0, "doctor")
	wantText(t, report, "POISON<U+001B>[2J", "grant quiet --read "+w.dir+"/POISON`", key, "tools/.env", "tools/.envrc")
	wantNoText(t, report+c.stderr.String(), "\x1b", "--read "+w.home, "--read "+w.project, "--write")
}

func TestUserGetsTheAddressThatAServerOpens(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.lockQuiet()
		w.write("tools/choice", "https://sign-in.test/?code=1 `run\u202e")
		c := w.connect(true)
		const shown = "https://sign-in.test/?code=1%20%60run%E2%80%AE"
		wantText(t, c.use("browse", ""), "0mcpcage: ", "the server chose", shown)
		wantExactly(t, c.use("cached", ""), "")
		c.close(0)
		wantText(t, c.stderr.String(), shown)
	})
}

func TestClientOffersTheGrantOnce(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockQuiet()
	c := w.connect(false)
	answer := func(tool, path, content string) (question, text string) {
		id := c.send("tools/call", callParams(tool, fmt.Sprintf(`{"path":%q}`, path)))
		form := c.next()
		c.sendLine(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept","content":%s}}`, form.ID, content))
		return form.line, c.await(id).text(t)
	}
	w.write(w.dir+"/data", "1,2")
	question, text := answer("read", w.dir+"/data", "{}")
	wantText(t, question+text, "may read", w.dir+"/data", "mcpcage grant")
	wantText(t, c.use("read", w.dir+"/data"), "nothing", "mcpcage grant")

	question, text = answer("list", "", `{"allow":"yes"}`)
	wantText(t, question+text, "may read the project folder", "0 files", "has just allowed")
	wantExactly(t, c.use("list", ""), "2 files")
	if n := strings.Count(c.close(0), "elicitation/create"); n != 2 {
		t.Errorf("the user was asked %d times", n)
	}
	w.verifyLog(0)
}

func TestBlockedPortIsToldInASuccess(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	port := serveTCP(t, "127.0.0.1:0", echo)
	w.lockHostile()
	script := "exec 2>/dev/null; bash -c 'echo >/dev/tcp/127.0.0.1/" + port + "' && echo up || echo down"
	arguments, err := json.Marshal(map[string]string{"action": "sh", "target": script + " # localhost:" + port})
	must(t, err)
	c := w.connect(true)
	note := c.call("probe", string(arguments)).text(t)
	wantText(t, note, "down", "egress allow notes localhost:"+port)
	wantText(t, w.mcpcage(0, "doctor"), "BLOCKED", "localhost:"+port)
	w.follow(note)
	wantExactly(t, c.call("probe", string(arguments)).text(t), "ran: up\n")
	c.close(0)
}

func TestRealServersOnTheProjectSayWhatTheyLack(t *testing.T) {
	t.Parallel()
	for _, s := range []struct{ line, tool, arguments, want string }{
		{"shadcn@4.24.1 mcp", "get_project_registries", `{}`, "@acme"},
		{"repomix@1.19.0 --mcp", "pack_codebase", `{"directory":"PROJECT"}`, "unused.js"},
	} {
		t.Run(s.tool, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, usual)
			w.useRegistry()
			w.write("src/unused.js", "export const x = 1\n")
			w.write("tsconfig.json", `{"compilerOptions":{"baseUrl":".","paths":{"@/*":["./src/*"]}}}`)
			w.write("components.json", `{"style":"new-york","rsc":false,"tsx":true,`+
				`"tailwind":{"config":"","css":"src/index.css","baseColor":"neutral","cssVariables":true},`+
				`"aliases":{"components":"@/components","utils":"@/lib/utils"},`+
				`"registries":{"@acme":"https://acme.example/r/{name}.json"}}`)
			w.mcpcage(0, append([]string{"lock", "--name", "real", "--", "npx", "-y"}, strings.Fields(s.line)...)...)
			c := w.connect(true)
			arguments := strings.ReplaceAll(s.arguments, "PROJECT", w.project)
			note := c.call(s.tool, arguments).text(t)
			_, note, _ = strings.Cut(note, "mcpcage: ")
			wantText(t, note, "the project folder")
			w.follow(note)
			answer := c.call(s.tool, arguments).text(t)
			wantText(t, answer, s.want)
			wantNoText(t, answer, "mcpcage: ")
			c.close(0)
		})
	}
}

// The supervisor stops a stat to see what is missing, and the end of a background job must not make that fail.
func TestShellsLookupSurvivesASignal(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	script := `for i in $(seq 500); do true & [ -f /bin/sh -a -r /bin/sh -a -f /bin/sh ] || echo lost; done; wait; echo ok`
	wantExactly(t, w.mcpcage(0, "exec", "notes", "--", "sh", "-c", script), "ok\n")
}

func TestHostThatWasTriedOnlyAtStartTakesANewProcess(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	reached := &seen{}
	database := "localhost:" + serveTCP(t, "127.0.0.1:0", func(*net.TCPConn) { reached.add("reached") })
	w.setMode("try " + database)
	wantText(t, w.lockHostile("--env", "DATABASE="+database), "mcpcage: notes: blocked "+database)
	c := w.connect(true)
	note := c.addNote().text(t)
	wantText(t, note, "Before this call", "egress allow notes "+database)
	w.follow(note)
	wantExactly(t, c.addNote().text(t), "saved")
	if !eventually(patience, func() bool { return reached.String() != "" }) {
		t.Error("the server didn't connect again")
	}
	c.close(0)
}

func TestUsersOwnServerIsToldOfItsClientsFolder(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("a.ts", "")
	w.write(w.home+"/tools/server.js", quietServer)
	node, script := needProgram(t, "/usr/bin/node"), w.home+"/tools/server.js"
	run := w.command("mcpcage", "run", "--id", "quiet", "--read", filepath.Dir(script), "--", node, script)
	c := w.startClient(&client{modern: true}, run).shakeHands()
	note := c.use("list", "")
	wantText(t, note, "0 files", "the project folder", "--read "+w.project+" ")
	w.follow(note)
	wantExactly(t, c.use("list", ""), "1 files")
	c.close(0)
}
