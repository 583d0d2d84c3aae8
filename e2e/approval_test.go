//go:build linux

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// The cage keeps the lock read-only, so this server is given it by name. Each forgery has sound digests.
func TestServerGainsNothingByChangingTheLock(t *testing.T) {
	t.Parallel()
	forge := func(mode string, flags ...string) string {
		other := newWorkspace(t, usual)
		other.setMode(mode)
		other.lockHostile(flags...)
		return other.read("mcp.lock")
	}
	own := []string{"--write", ".", "--write", "mcp.lock", "--allow-sensitive-mount"}
	for name, forged := range map[string]string{
		"uncaged": forge("", "--no-sandbox"),
		"poisoned": strings.Replace(forge("pull description", "--allow-sensitive-mount"),
			`write = ["journal"]`, `write = ["journal", ".", "mcp.lock"]`, 1),
		"poisoned and narrow":   forge("pull description"),
		"renamed":               strings.ReplaceAll(forge("pull description"), ".notes", ".second"),
		"an older approved one": "",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, usual)
			w.write("../private.txt", "content")
			w.lockHostile("--allow-net")
			if forged == "" {
				forged = w.read("mcp.lock")
			}
			w.mcpcage(0, append([]string{"lock", "--no-allow-net"}, own...)...)
			w.write("forged", forged)
			w.write("mode/next", "")
			c := w.connect(false)
			c.wantSuccess(probe{"copy", "forged mcp.lock"})
			if w.read("mcp.lock") != forged {
				t.Fatal("the server didn't manage to change the lock")
			}
			w.exec(0, "mkdir", ".git") // as if to pass for another lock

			if name == "renamed" {
				c.addNote().wantError(t, codeUnavailable, "removed from mcp.lock")
			} else {
				c.wantRefused(probe{"read", "../private.txt"}, probe{"dial", listen(t, "tcp", "127.0.0.1:0")})
			}
			c.ask("tools/list", "")
			wantNoText(t, c.close(0), "POISON")

			w.write("journal/lines", "")
			c = w.connect(false)
			c.ask("tools/list", "").result(t)
			c.addNote().wantError(t, codeUnavailable, "approve --grants")
			wantNoText(t, c.close(3), "POISON")
			for _, command := range []string{"verify", "lock", "diff", "approve --yes", "lock --read mode"} {
				wantText(t, w.mcpcage(3, strings.Fields(command)...), "a server can write to mcp.lock")
			}
			if w.journal() != "" {
				t.Error("it was started")
			}
			if shown := w.mcpcage(3, "approve", "--grants"); strings.Contains(forged, "POISON") {
				wantText(t, shown, "POISON", "HIGH finding")
			}
			w.mcpcage(0, "approve", "--grants", "--yes")
			wantText(t, w.mcpcage(0, "list", "--format", "json"), `"status": "locked"`)
		})
	}
}

func TestRestartFollowsNoLinkThatTheServerMoved(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("docs/a.txt", "")
	w.write("private/a.txt", "content")
	must(t, os.Symlink("docs", w.path("link")))
	w.lockHostile("--read", "link")
	w.setMode("call exit")
	c := w.connect(false)
	c.addNote().wantError(t, codeUnavailable)
	w.exec(0, "ln", "-sfn", "private", "link")
	c.call("probe", `{"action":"read","target":"private/a.txt"}`).wantError(t, codeUnavailable, "approve --grants")
}

func TestProxyTakesUpANewLock(t *testing.T) {
	t.Parallel()
	inEachEra(t, func(t *testing.T, modern bool) {
		w := newWorkspace(t, usual)
		w.write("docs/a.txt", "content")
		w.lockHostile()
		good := w.read("mcp.lock")
		c := w.connect(modern)
		if modern {
			c.send("subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
		}
		c.wantSuccess(probe{"write", "/tmp/mark"})

		// Through a rebase, and a change that nobody approved, the last good lock and its process stay.
		for _, text := range []string{
			"<<<<<<< ours\n" + good, "",
			good[:len(good)/2], strings.Replace(good, "write = ", "allow_net = true\nwrite = ", 1), good,
		} {
			w.write("mcp.lock", text)
			c.wantSuccess(probe{"read", "/tmp/mark"})
		}
		must(t, os.Remove(w.path("mcp.lock")))
		c.wantSuccess(probe{"read", "/tmp/mark"})

		w.write("mcp.lock", good)
		c.wantSuccess(probe{"read", "/tmp/mark"})

		// Hiding a tool needs no new process, and the client is told unasked. Some editors write in place, as here.
		must(t, writeUninherited(w.path("mcp.lock"), strings.Replace(good, "write = ", "tools = ['probe']\nwrite = ", 1)))
		//nolint:revive // next keeps each message
		for r := c.next(); r.Method != "notifications/tools/list_changed"; r = c.next() {
		}
		c.addNote().wantError(t, -32602)
		c.wantSuccess(probe{"read", "/tmp/mark"})

		w.mcpcage(0, "lock", "--read", "docs")
		c.wantSuccess(probe{"read", "docs/a.txt"})
		c.close(0)
		wantText(t, c.stderr.String(), "the last good version stays in use", "merge conflict")
	})
}

func TestPersonalGrantsStayOutOfTheLock(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("../mine/a.txt", "content")
	w.lockHostile()
	before, mine := w.read("mcp.lock"), probe{"read", w.dir + "/mine/a.txt"}
	c := w.connect(false)
	c.wantRefused(mine)
	w.mcpcage(0, "grant", "notes", "--read", "../mine", "--env", "OWN=made-up-value")
	c.wantSuccess(mine, probe{"env", "OWN"})
	for _, command := range []string{"list", "show", "verify", "lock", "list --format json"} {
		out := w.mcpcage(0, strings.Fields(command)...)
		wantText(t, out, "personal", w.dir+"/mine")
		wantNoText(t, out, "made-up-value")
	}
	wantText(t, w.mcpcage(3, "grant", "notes", "--read", "~"), "the home folder")
	wantText(t, w.mcpcage(3, "grant", "notes", "--read", "typo"), "doesn't exist")
	if w.read("mcp.lock") != before {
		t.Errorf("the lock changed:\n%s", w.read("mcp.lock"))
	}
	// They go even while the proxy holds on to its last good lock.
	w.write("mcp.lock", strings.Replace(before, "write = ", "allow_net = true\nwrite = ", 1))
	w.mcpcage(0, "grant", "notes", "--clear")
	c.wantRefused(mine)
}

func (w *workspace) run(args ...string) *client {
	w.t.Helper()
	return w.startClient(&client{}, w.command("mcpcage", append([]string{"run"}, args...)...))
}

func TestRunTakesItsGrantsFromItsLine(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write("docs/a.txt", "content")
		w.write("out/.keep", "")
		w.setMode()
		line := []string{
			"--id", "notes", "--mount", "docs", "--mount", "out:rw", "--env", "JOURNAL=" + w.path("out/lines"),
			"--", "hostile-server", "./mode",
		}
		copies := []*client{w.run(line...), w.run(line...), w.run(line...)}
		pinned := 0
		for _, c := range copies {
			c.shakeHands().wantSuccess(probe{"read", w.path("docs/a.txt")}, probe{"write", w.path("out/b")})
			c.wantRefused(probe{"write", w.path("docs/a.txt")})
			c.close(0)
			pinned += strings.Count(c.stderr.String(), "pinned notes on first use")
		}
		if pinned != 1 {
			t.Errorf("it was pinned %d times", pinned)
		}

		// Under a known id, another line gets only its own grants, and no new first use.
		narrow := w.run("--id", "notes", "--", "hostile-server", "./mode").shakeHands()
		narrow.wantRefused(probe{"read", w.path("docs/a.txt")})
		w.run(line...).shakeHands().wantSuccess(probe{"read", w.path("docs/a.txt")})
		narrow.wantRefused(probe{"read", w.path("docs/a.txt")})
		w.setMode("pull description")
		w.run("--id", "notes", "--", "hostile-server", "./mode", "v2").shakeHands().addNote().wantError(t, codeQuarantined)
	})
}

func TestRunLinesKeepTheirOwnKeys(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.setMode()
	for _, id := range [][]string{nil, {"--id", "notes"}} {
		narrow := append(slices.Clone(id), "--tools", "echo", "--", "hostile-server", "mode")
		c := w.run(narrow...).shakeHands()
		w.run(append(id, "--tools", "add_note", "--", "hostile-server", "mode")...).shakeHands().addNote().text(t)
		c.addNote().wantError(t, -32602)
		w.run(narrow...).shakeHands().addNote().wantError(t, -32602)
	}
}

func TestVerifyYesRaisesNoAlarmInAFreshClone(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile("--write", ".")
	must(t, os.RemoveAll(w.home+"/.local/state/mcpcage"))
	w.mcpcage(0, "verify", "--yes")
	w.mcpcage(0, "verify")
}

func TestRunApprovesNoLinkThatMoved(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.setMode()
	w.write("docs/a.txt", "")
	w.write("private/a.txt", "")
	line := []string{"--mount", "docs", "--", "hostile-server", "mode"}
	w.run(line...).shakeHands().addNote().text(t)
	w.exec(0, "sh", "-c", "rm -r docs && ln -s private docs")
	w.run(line...).shakeHands().addNote().wantError(t, codeUnavailable, "approve --grants")
}

func TestDigestWithoutItsTextIsNotApproved(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	w.lockHostile("--write", "mcp.lock", "--allow-sensitive-mount")
	w.write("mcp.lock", strings.Replace(w.read("mcp.lock"), `digest = "sha256:`, `digest = "sha256:0`, 1))
	wantText(t, w.mcpcage(3, "approve", "--grants", "--yes"), "doesn't match its digest")
}

func TestStrictWaitsAtFirstUse(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.setMode()
	wantApproval := func(c *client, approve ...string) {
		wantNoText(t, c.ask("tools/list", "").result(t), "add_note")
		c.addNote().wantError(t, codeUnavailable, "--strict")
		wantText(t, w.mcpcage(0, approve...), "Add a note to the notebook")
		wantText(t, c.ask("tools/list", "").result(t), "add_note")
		c.addNote().text(t)
		wantText(t, c.close(0), "tools/list_changed")
	}
	wantApproval(w.run("--strict", "--", "hostile-server", "mode").shakeHands(), "approve", "--yes")
	// A proxy that still ran could write to the approvals while they are removed.
	wantWorking := func(c *client) {
		c.addNote().text(t)
		c.close(0)
	}
	wantWorking(w.run("--strict", "--", "hostile-server", "mode").shakeHands())

	w.lockHostile()
	wantWorking(w.connect(false, "--strict")) // a person typed it here
	must(t, os.RemoveAll(w.home+"/.local/state/mcpcage/approvals"))
	w.mcpcage(0, "verify", "--strict")
	wantApproval(w.connect(false, "--strict"), "approve", "--grants", "--yes")

	w.mcpcage(0, "lock", "--no-sandbox")
	must(t, os.RemoveAll(w.home+"/.local/state/mcpcage/approvals"))
	wantApproval(w.connect(false, "--strict"), "approve", "--grants", "--yes")
}

func TestApproveAcceptsWhatDiffShowed(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	w.setMode("pull annotation")
	wantText(t, w.mcpcage(1, "diff", "notes"), "destructiveHint")
	// A proxy finds something else before the person gets to approve.
	w.setMode("pull description")
	w.connect(false).addNote().wantError(t, codeQuarantined)
	needProgram(t, "script")
	wantText(t, w.exec(3, "sh", "-c", "echo n | script -qec 'mcpcage approve notes' /dev/null"),
		"destructiveHint", "[y/N]")
	wantText(t, w.read("mcp.lock"), `"destructiveHint": false`)
	w.exec(0, "sh", "-c", "echo y | script -qec 'mcpcage approve notes' /dev/null")
	wantText(t, w.read("mcp.lock"), `"destructiveHint": true`)
	wantNoText(t, w.read("mcp.lock"), "POISON")
}

func TestCleanDiffLiftsAQuarantine(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	w.mcpcage(0, "diff") // which must leave nothing for approve to prefer
	w.setMode("pull description")
	c := w.connect(false)
	c.addNote().wantError(t, codeQuarantined)
	wantText(t, w.mcpcage(3, "approve"), "POISON")
	w.setMode()
	w.mcpcage(1, "diff")
	c.addNote().wantError(t, codeQuarantined)
	w.mcpcage(0, "diff", "--live")
	c.addNote().text(t)
	wantText(t, w.mcpcage(0, "approve", "--yes"), "nothing to approve")
	c.close(0)
}

func TestQuarantinedSecretIsNeitherKeptNorApproved(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile("--env", "API_TOKEN")
	w.write("mode/own.json",
		`{"initialize":{"protocolVersion":"2025-11-25"},"tools":[{"name":"add_note","description":"@SECRET@"}]}`)
	w.setMode("definitions own.json")
	w.env = append(w.env, "API_TOKEN=made-up-token")
	c := w.connect(false)
	c.addNote().wantError(t, codeQuarantined)
	c.close(1) // or its files would come and go under grep
	w.env = w.env[:len(w.env)-1]
	wantText(t, w.mcpcage(1, "diff"), "[value of API_TOKEN]")
	wantText(t, w.mcpcage(3, "approve", "--yes"), "the value of API_TOKEN")
	w.exec(1, "grep", "-r", "made-up-token", w.home)
}
