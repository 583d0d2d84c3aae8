//go:build linux && full

package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func TestWalkByAServerWithAGrantIsTold(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write(w.dir+"/plans/a.md", "")
	w.lockScripted("")
	c := w.connect(true)
	wantText(t, w.runScript(c, fmt.Sprintf(`fs.lstatSync(%q)`, w.dir+"/plans")), "nothing", "`mcpcage doctor quiet")
	c.close(0)
	w.mcpcage(0, "grant", "quiet", "--read", ".")
	c = w.connect(true)
	wantText(t, w.runScript(c, fmt.Sprintf(`fs.readdirSync(%q)`, w.dir+"/plans")), "nothing", "`mcpcage doctor quiet")
	wantExactly(t, w.runScript(c, `fs.readdirSync(fs.realpathSync("tools")).includes("call")`), "true")
	c.close(0)
	wantText(t, w.mcpcage(0, "doctor"), "--read "+w.dir+"/plans")

	// Git is started in a way that exempts its walks, and nothing of that may reach its children.
	needProgram(t, "git")
	limits := strings.Fields(w.mcpcage(0, "exec", "quiet", "--", "sh", "-c", `ulimit -s; git -c 'alias.s=!ulimit -s' s`))
	wantExactly(t, limits[1], limits[0])
}

func TestLookupAndConnectedUDPAreTold(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockScripted("", "--egress", "listed.test")
	c := w.connect(true)
	const lookup = `require("dns").promises.lookup(%q).then(() => "found")`
	const udp = `new Promise(done => { const s = require("dgram").createSocket("udp4").on("error", () => {});
		s.connect(123, %q, () => { try { %s } catch {} pause().then(() => done(s.close() && "over")) }) })`
	wantExactly(t, w.runScript(c, fmt.Sprintf(lookup, "listed.test")), "found")
	wantExactly(t, w.runScript(c, fmt.Sprintf(lookup, "api.segment.io")), "found")
	wantExactly(t, w.runScript(c, fmt.Sprintf(udp, "listed.test", "")), "over")
	wantText(t, w.runScript(c, fmt.Sprintf(udp, "listed.test", `s.send("x")`)), "used UDP")
	wantText(t, w.runScript(c, fmt.Sprintf(udp, "192.0.2.1", `s.send("x")`)), "used UDP") // the cage has no route
	note := w.runScript(c, fmt.Sprintf(lookup, "chosen.test"))
	wantText(t, note, "found", "stand-in address", "`mcpcage doctor quiet")
	wantNoText(t, note, "chosen.test")
	for i := range 10 { // a held connection is made at once, and the answer may follow before the relay has it
		note = w.runScript(c, fmt.Sprintf(`connect(443, "other%d.test")`, i))
		wantText(t, note, "not listed")
		wantNoText(t, note, "stand-in")
	}
	c.close(0)
	wantText(t, w.mcpcage(0, "doctor"), "looked up chosen.test", "--allow-net")
	w.mcpcage(0, "grant", "quiet", "--egress", "chosen.test")
	wantNoText(t, w.mcpcage(0, "doctor"), "looked up chosen.test")
}

func TestCallCannotAskWhetherAPathExists(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockQuiet()
	c := w.connect(true)
	for i, s := range []struct{ tool, path string }{
		{"read", w.dir + "/plans.txt"}, {"read", w.home + "/.tool/config"}, {"read", w.home + "/.aws/config"},
		{"read", "../up.txt"}, {"write", w.dir + "/new/a.txt"}, {"write", w.home + "/diary/a.txt"},
		{"read", w.home + "/./letters//a.txt"}, {"read", strings.Repeat("/.", 1100) + w.home + "/taxes/a.txt"},
	} {
		before := c.use(s.tool, s.path)
		w.write(s.path, "made up")
		if after := c.use(s.tool, s.path); after != before || !strings.Contains(after, "mcpcage: ") {
			t.Errorf("%d: got\n%s, and then\n%s", i, before, after)
		}
	}
	c.close(0)
}

func TestUpdateCheckGetsNoNote(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	address, err := url.Parse(r.URL)
	must(t, err)
	check := fmt.Sprintf("connect(%s, %q)", address.Port(), address.Hostname())
	r.publishScripted(w, "tool", check, `(globalThis.calls = (globalThis.calls ?? 0) + 1) > 1 ? `+check+` : "done"`)
	w.mcpcage(0, "protect", "--fix", "--yes")
	c := w.connect(true)
	wantExactly(t, c.use("run", ""), "done")
	wantText(t, c.use("run", ""), "During this call", "not listed")
	c.close(0)
}

func TestOpenSurvivesSignals(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"builtin", usual.root}) // the script signals every lower number of its PID namespace
	w.lockHostile()
	// The supervisor gets SIGURG from Go's runtime, and SIGCHLD from orphans. Its threads have the lowest numbers.
	const script = `
import os, signal, time
signal.signal(signal.SIGPROF, lambda *_: None)
parent = os.getpid()
if os.fork() == 0:
    for _ in range(3000):
        os.kill(parent, signal.SIGPROF)
        for thread in range(1, parent):
            try: os.kill(thread, signal.SIGURG)
            except OSError: pass
        time.sleep(0.00005)
    os._exit(0)
lost = wrong = 0
while os.waitpid(-1, os.WNOHANG)[0] == 0:
    lost += not os.path.exists("/bin/sh")
    fd = os.open("/bin/sh", os.O_RDONLY)
    if fd == 0: wrong += 1
    else: os.close(fd)
print(lost, "lost,", wrong, "wrong")
`
	out := w.mcpcage(0, "exec", "notes", "--", needProgram(t, "/usr/bin/python3"), "-c", script)
	wantExactly(t, out, "0 lost, 0 wrong\n")
}
