//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"
)

const standInTool = "mcpcage_server_unavailable"

// wantReason checks each place where a client, and so its user and its model, can learn why nothing is served.
func (c *client) wantReason(t *testing.T, words ...string) {
	t.Helper()
	wantText(t, c.received[0].result(t), words...) // the handshake
	wantText(t, c.ask("tools/list", "").result(t), append(words, standInTool)...)
	c.call(standInTool, "{}").wantError(t, codeUnavailable, words...)
	c.addNote().wantError(t, codeUnavailable, words...)
}

func TestProxyThatCannotServeGivesTheReason(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	lock, flag := w.read("mcp.lock"), " --lock "+w.path("mcp.lock")
	w.write("rules.yaml", "POISON: [")
	for _, tt := range []struct {
		lock, flags, logged string
		told                []string
	}{
		{"", "", "no such file", []string{"no mcp.lock was found at " + w.path("mcp.lock")}},
		{"POISON = 1\n" + lock, "", "POISON", []string{"damaged", "mcpcage doctor" + flag}},
		{"<<<<<<< POISON\n" + lock, "", "merge conflict", []string{"merge conflict at line 1", "mcpcage lock" + flag}},
		{strings.Replace(lock, "the notebook.", "POISON", 1), "", "notes", []string{"stale or damaged"}},
		{lock, "--name other", "the servers are notes", []string{"has no server named", "mcpcage list" + flag}},
		{lock, "--policy " + w.path("rules.yaml"), "rules.yaml:1", []string{"mcpcage policy test " + w.path("rules.yaml")}},
		{lock, "--env-file /nothing", "/nothing", []string{"wrong flag", "log for this server"}},
		{lock, "--runtime none", "no runtime named", []string{"in a terminal"}},
	} {
		w.write("mcp.lock", tt.lock)
		if tt.lock == "" {
			must(t, os.Remove(w.path("mcp.lock")))
		}
		for _, modern := range []bool{false, true} {
			c := w.connect(modern, strings.Fields(tt.flags)...)
			c.wantReason(t, tt.told...)
			wantNoText(t, c.close(3), "POISON", "notes")
			if log := c.stderr.String(); !strings.Contains(log, tt.logged) || strings.Count(log, "mcpcage: ") != 1 {
				t.Errorf("want one error with %q in the log, got:\n%s", tt.logged, log)
			}
		}
	}
	wantText(t, w.answering(3, "proxy --name other"), `no server named "other"`)
	if w.journal() != "" {
		t.Error("the server was started")
	}

	w.setMode("stderr POISON", "crash yes")
	c := w.startClient(&client{}, w.command("mcpcage", "run", "--", "hostile-server", "mode")).shakeHands()
	c.wantReason(t, "couldn't set it up", "in a terminal")
	wantNoText(t, c.close(3), "POISON")

	w.env = append(w.env, "MCPCAGE_STATE_DIR="+w.path("rules.yaml/state"))
	c = w.connect(false)
	c.wantReason(t, "state folder can't be read or written", "MCPCAGE_STATE_DIR")
	c.close(3)
}

func TestProxyServesOnceTheCauseIsGone(t *testing.T) {
	t.Parallel()
	inEachEra(t, func(t *testing.T, modern bool) {
		w := newWorkspace(t, usual)
		w.lockHostile()
		w.mcpcage(0, "lock", "--name", "other", "--prefix", "other__", "--", "hostile-server", "mode")
		lock := w.read("mcp.lock")
		w.write("mcp.lock", "<<<<<<< ours\n"+lock)
		calls, waits := w.connect(modern, "--name", "notes"), w.connect(modern)
		if modern {
			waits.send("subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
		}
		waits.wantReason(t, "merge conflict")
		awaitNotice := func() {
			for r := waits.next(); r == nil || r.Method != "notifications/tools/list_changed"; r = waits.next() {
				if r == nil {
					t.Fatalf("the proxy ended:\n%s", &waits.stderr)
				}
			}
		}

		w.write("mcp.lock", lock)
		calls.addNote().text(t)
		calls.close(0)
		awaitNotice() // with no request to cause it
		tools := waits.ask("tools/list", "").result(t)
		wantText(t, tools, `"add_note"`, "other__echo")
		wantNoText(t, tools, standInTool)
		waits.call("other__echo", "{}").text(t)

		w.mcpcage(0, "remove", "other") // the servers know of the client's handshake and subscription
		awaitNotice()
		if sent := waits.close(0); strings.Count(sent, "subscriptions/acknowledged") > 1 {
			t.Errorf("the subscription was acknowledged twice:\n%s", sent)
		}
	})
}

func TestHeldAndBrokenServersListTheirReason(t *testing.T) {
	t.Parallel()
	needFull(t)
	w := newWorkspace(t, usual)
	w.lockHostile()
	w.mcpcage(0, "lock", "--name", "other", "--", "hostile-server", "mode")
	w.forgetState()
	w.connect(false, "--name", "notes", "--strict").wantReason(t, "--strict", "approve --grants notes")

	w.write("mcp.lock", strings.Replace(w.read("mcp.lock"), "the notebook.", "POISON", 1))
	c := w.connect(true, "--strict")
	wantText(t, c.ask("tools/list", "").result(t), "notes__"+standInTool, "other__"+standInTool, "can't be served")
	c.call("notes__"+standInTool, "{}").wantError(t, codeUnavailable, "mcpcage doctor notes")
	c.call("other__"+standInTool, "{}").wantError(t, codeUnavailable, "--strict")
}

func TestEntryWithoutItsLockIsNotSentToAnother(t *testing.T) {
	t.Parallel()
	needFull(t)
	w := newWorkspace(t, usual)
	w.mcpcage(0, "lock", "--lock", "../mcp.lock", "--name", "notes", "--", "hostile-server", "nothing")
	w.write(".git/HEAD", "")
	w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "mcpcage", "args": ["proxy", "--name", "notes"]}}}`)
	c := w.startClient(&client{}, w.command("mcpcage", "proxy", "--name", "notes")).shakeHands()
	c.wantReason(t, "has no mcp.lock", "update this checkout")
}
