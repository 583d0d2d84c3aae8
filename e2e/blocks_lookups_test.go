//go:build linux && full

package e2e

import (
	"fmt"
	"testing"
)

// Go's filepath.Walk, Python's glob and find all start with lstat, and stop there.
func TestWalkOfAnUngrantedFolderIsTold(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write(w.dir+"/notes/a.md", "")
	w.lockScripted("")
	c := w.connect(true)
	w.write("tools/call", fmt.Sprintf(`fs.lstatSync(%q) && fs.readdirSync(%[1]q)`, w.dir+"/notes"))
	w.follow(c.use("run", w.dir+"/notes"))
	wantExactly(t, c.use("run", w.dir+"/notes"), "a.md")
	c.close(0)

	// With no grant, the call needn't name the folder.
	w.write(w.dir+"/plans/a.md", "")
	w.lockPlain()
	bare := w.connect(false, "--name", "notes")
	note, _ := bare.call("probe", `{"action":"sh","target":"find `+w.dir+`/'plans' 2>/dev/null || true"}`).tool(t)
	wantText(t, note, "looked for a file", "`mcpcage doctor notes")
}

func TestProbeForCredentialsGetsNoNote(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	const probe = `[".aws/config", ".aws/credentials", ".ssh/known_hosts", ".netrc", ".npmrc", ".kube/config",
		".config/gcloud/application_default_credentials.json", ".docker/config.json", ".vault-token", ".claude"]
		.some(name => fs.existsSync(process.env.HOME + "/" + name))`
	w.write(w.home+"/.claude/settings.json", "{}")
	w.lockScripted(probe)
	c := w.connect(true)
	wantExactly(t, w.runScript(c, probe), "false")
	w.write(w.home+"/.aws/config", "made up")
	wantExactly(t, w.runScript(c, probe), "false")
	c.close(0)
	wantText(t, w.mcpcage(0, "doctor"), w.home+"/.aws/config")
}

func TestRuntimesOwnLstatGetsNoNote(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write(w.home+"/.cache/other/a", "")
	w.write(w.home+"/.config/other/a", "")
	w.lockPlain()
	c := w.connect(false)
	for _, script := range []string{
		"cd; " + needProgram(t, "/usr/bin/python3") + ` -c 'import asyncio, pathlib, ssl, sysconfig, tempfile; ` +
			`[(pathlib.Path.home() / p).resolve() for p in (".cache", ".config", tempfile.mkdtemp())]'`,
		"cd; echo 1 >a.js; " + needProgram(t, "/usr/bin/node") + ` -e 'require("./a"); fs.realpathSync(os.tmpdir())'`,
	} {
		answer, _ := c.call("probe", fmt.Sprintf(`{"action":"sh","target":%q}`, script)).tool(t)
		wantExactly(t, answer, "ran: ")
	}
}
