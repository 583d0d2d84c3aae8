//go:build linux && full

package e2e

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
)

// publishScripted publishes the scripted server with its two scripts built in, and makes it the entry "notes".
func (r *registry) publishScripted(w *workspace, name, start, call string) {
	r.t.Helper()
	server := strings.NewReplacer(
		`quietly(fs.readFileSync(__dirname + "/start", "utf8"))`, "quietly("+strconv.Quote(start)+")",
		`fs.readFileSync(__dirname + "/call", "utf8")`, strconv.Quote(call)).Replace(scriptedServer)
	m := manifest{Name: name, Version: "1.0.0", Bin: map[string]string{"serve": "server.cjs"}}
	m.Scripts = map[string]string{"install": "true"}
	r.publish(m, map[string]string{"server.cjs": "#!/usr/bin/env node" + server})
	w.write(".mcp.json", `{"mcpServers":{"notes":{"command":"npx","args":["-y","`+name+`"],"env":{"API_KEY":"made-up"}}}}`)
}

func TestServerThatLacksFilesToStartTakesOneCommand(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	for _, name := range []string{".tool/a.json", ".tool/b.json", "more.txt"} {
		w.write(w.home+"/"+name, "{}")
	}
	r.publishScripted(w, "tool", `for (const name of [".tool/a.json", ".tool/b.json", "more.txt"])
		process.env.API_KEY && fs.existsSync(process.env.HOME + "/" + name) || process.exit(1)`, "1")
	const command = "protect --fix notes"
	said := w.onTerminal(1, "y", "protect --fix --yes")
	wantNoText(t, said, "[y/N]", "FLAGS")
	_, remedies, _ := strings.Cut(said, "left as it was")
	_, first, _ := strings.Cut(remedies, "`mcpcage ")
	if !strings.HasPrefix(first, command+"`") {
		t.Fatalf("want %q first:\n%s", command, said)
	}
	w.answering(1, command, "entries? [y/N] ", "y", "Allow that? [y/N] ", "n")
	said = w.answering(0, command, "entries? [y/N] ", "y", "Allow that? [y/N] ", "y", "Allow that? [y/N] ", "y")
	wantText(t, said, "The server chose this", `may read "`+w.home+`/.tool".`)
	wantText(t, w.read("mcp.lock"), `"~/.tool"`, `"~/more.txt"`)
}

func TestSignInAndItsHostsTakeOneYes(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	w.write(w.home+"/.sf/config.json", "{}")
	w.write(w.home+"/.sfdx/ann@example.com.json", `{"instanceUrl": "http://localhost:`+port+`"}`)
	r.publishScripted(w, "@salesforce/mcp", "", `connect(new URL(JSON.parse(
		fs.readFileSync(process.env.HOME + "/.sfdx/ann@example.com.json")).instanceUrl).port)`)
	w.write(".mcp.json", strings.Replace(w.read(".mcp.json"), `"API_KEY"`, `"ORGS":"`+w.home+`/.sfdx","API_KEY"`, 1))
	wantText(t, w.mcpcage(0, "protect", "--fix", "--yes"),
		"`mcpcage grant notes --read ~/.sf/config.json --write ~/.sfdx --egress localhost:"+port)
	wantNoText(t, w.read("mcp.lock"), `"~/.sf`, `"`+w.home, "localhost")

	c := w.connect(true)
	note := c.use("run", "")
	wantText(t, note, "earlier sign-in", "`mcpcage doctor notes --fix")
	wantNoText(t, note, port, "ann@", "mcpcage grant")
	wantText(t, w.mcpcage(0, "doctor"), "/.sfdx --egress localhost:"+port)
	said := w.answering(0, "doctor notes --fix", "on this machine? [y/N] ", "y")
	wantText(t, said, "read and change ~/.sfdx", "connect to localhost:"+port)
	wantExactly(t, c.use("run", ""), "up")
	c.close(0)
}

func TestCallThatLacksTwoThingsGetsOneCommand(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	script := fmt.Sprintf(`quietly('fs.writeFileSync("out/tmp/a", ""), fs.writeFileSync("out/b", ""), "saved"').
		then(async saved => saved + " " + await connect(%d))`, port)
	for _, isHostNamed := range []bool{true, false} {
		w := newWorkspace(t, usual)
		w.write("out/tmp/old", "")
		flags := []string{"--read", "."}
		if isHostNamed {
			flags = append(flags, "--env", fmt.Sprint("API=http://localhost:", port))
		}
		w.lockScripted("", flags...)
		w.write("tools/call", script)
		c := w.connect(false, "--egress-hold", "0")
		note := c.use("run", w.path("out"))
		wantText(t, note, "tried to write", "tried to reach")
		if isHostNamed {
			w.follow(note)
		} else {
			wantText(t, note, "`mcpcage doctor quiet --fix")
			wantNoText(t, note, "mcpcage grant")
			w.answering(0, "doctor quiet --fix", "[y/N] ", "y", "[y/N] ", "y")
		}
		wantExactly(t, c.use("run", w.path("out")), "saved up")
		c.close(0)
	}
}

func TestSignInInThePackagesFolderTakesAPersonsYes(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	w.write(w.home+"/.config/notes-mcp/token.json", "made-up token")
	const read = `fs.readFileSync(process.env.HOME + "/.config/notes-mcp/token.json", "utf8")`
	r.publishScripted(w, "notes-mcp", "try { "+read+" } catch { process.exit(1) }", read)
	said := w.onTerminal(1, "y", "protect --fix --yes")
	wantText(t, said, "earlier sign-in", "`mcpcage protect --fix notes`")
	wantNoText(t, said, "[y/N]", "--install-scripts", "sensitive or unusual")
	said = w.answering(0, "protect --fix notes", "entries? [y/N] ", "y", "Allow that? [y/N] ", "y")
	wantText(t, said, "the server can act as you", "only if you signed in with this one")
	c := w.connect(true)
	wantExactly(t, c.use("run", ""), "made-up token")
	c.close(0)
}
