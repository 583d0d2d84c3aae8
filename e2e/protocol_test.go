//go:build linux

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// converse uses every feature that the proxy passes.
func converse(t *testing.T, w *workspace, c *client) {
	t.Helper()
	wantText(t, c.ask("tools/list", "").result(t), `"name":"add_note"`, `"name":"work"`)
	c.listAll()
	c.ask("ping", "").result(t)
	if c.modern {
		c.send("subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
	}
	wantText(t, c.addNote().text(t), "saved")
	wantText(t, c.ask("prompts/get", `"name":"summarize","arguments":{"topic":"tea"}`).result(t), "tea")
	wantText(t, c.ask("resources/read", `"uri":"notes://index"`).result(t), "a note")
	wantText(t, c.ask("resources/read", `"uri":"notes://note/7"`).result(t), "notes://note/7")

	// Bytes are kept, but for a raw carriage return between tokens.
	const arguments = `{"z":1.0, "big":18446744073709551615,%s"a":"\u00e9é","n":null}`
	if got := c.call("echo", fmt.Sprintf(arguments, "\r")).text(t); got != fmt.Sprintf(arguments, " ") {
		t.Errorf("the server got %q", got)
	}

	c.await(c.send("tools/call", callParams("work", `{"finish":true}`), `"progressToken":"mine"`)).text(t)
	wantText(t, c.received[len(c.received)-2].line, `"params":{"progressToken":"mine","progress":1,"total":2.0}`)

	cancelled := c.send("tools/call", callParams("work", `{}`), `"progressToken":7`)
	wantText(t, c.next().line, `"progressToken":7`)
	c.sendLine(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + cancelled + `}}`)
	c.addNote().text(t)
	wantText(t, w.journal(), `"method":"notifications/cancelled"`)

	c.call("add_note", `{}`).tool(t)
	c.call("none", `{}`).wantError(t, -32602)
	c.ask("logging/setLevel", `"level":"debug"`).wantError(t, -32601)
	c.sendLine("not JSON")
	wantNoText(t, c.close(0), `"id":`+cancelled+",", "POISON")
}

// wantBridged locks a server of an era, and uses it from a client of each.
func wantBridged(t *testing.T, era, revision string) {
	t.Helper()
	w := newWorkspace(t, usual)
	w.setMode("era " + era)
	w.lockHostile()
	wantText(t, w.read("mcp.lock"), `protocol = "`+revision+`"`)
	for _, modern := range []bool{false, true} {
		w.write("journal/lines", "")
		c := w.connect(modern)
		converse(t, w, c)
		if got := strings.Contains(c.await("1").line, "resultType"); got != modern {
			t.Errorf("the handshake's answer is of the wrong era: %s", c.await("1").line)
		}
	}
}

func TestErasAreBridged(t *testing.T) {
	t.Parallel()
	for era, revision := range map[string]string{
		"legacy": "2025-11-25", "exit": "2025-11-25", "modern": "2026-07-28", "dual": "2026-07-28",
	} {
		t.Run(era+"-server", func(t *testing.T) {
			t.Parallel()
			wantBridged(t, era, revision)
		})
	}
}

// This one waits for a timeout. As a subtest it would start last, and hold up the end of the run.
func TestServerThatIgnoresDiscoveryIsBridged(t *testing.T) {
	t.Parallel()
	wantBridged(t, "silent", "2025-11-25")
}

func TestLockedEraFallsBack(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.setMode("era modern")
	w.lockHostile()
	for _, era := range []string{"legacy", "exit"} {
		w.setMode("era " + era)
		c := w.connect(false)
		c.addNote().text(t)
		c.close(0)
	}
}

func TestChattyServerStillWorks(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.setMode("list chatty")
	w.lockHostile()
	c := w.connect(false)
	for range 3 {
		c.addNote().text(t)
	}
	c.close(0)
}

func TestListsAreAnsweredBeforeTheServerStarts(t *testing.T) {
	t.Parallel()
	needFull(t)
	w := newWorkspace(t, usual)
	w.lockHostile()
	w.setMode("delay 61s")
	c := w.connect(false)
	call := c.send("tools/call", callParams("add_note", `{"text":"hello"}`))
	wantText(t, c.ask("tools/list", "").result(t), "add_note")
	if got := w.journal(); got != "" {
		t.Fatalf("the server had already read %s", got)
	}
	wantText(t, c.await(call).text(t), "saved")
	c.close(0)
}

func TestLargeMessagesArriveIntact(t *testing.T) {
	t.Parallel()
	needFull(t)
	const size = 10 << 20
	want := strings.Repeat("0123456789abcdef", size/16)
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.lockHostile()
		c := w.connect(false)
		if got := c.call("fill", fmt.Sprintf(`{"size":%d}`, size)).text(t); got != want {
			t.Errorf("the result has %d bytes, or other bytes", len(got))
		}
		if arguments := `{"a":"` + want + `"}`; c.call("echo", arguments).text(t) != arguments {
			t.Error("the arguments changed on the way")
		}
		c.call("echo", `{"a":"`+strings.Repeat(want, 4)+`"}`).wantError(t, -32600, "32 MiB")
		c.addNote().text(t)
		c.close(0)
	})
}

func TestManyCallsAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	c := w.connect(true)
	ids := map[string]string{}
	for i := range 500 {
		arguments := fmt.Sprintf(`{"n":%d}`, i)
		ids[c.send("tools/call", callParams("echo", arguments))] = arguments
	}
	for id, arguments := range ids {
		if got := c.await(id).text(t); got != arguments {
			t.Errorf("request %s got %s, want %s", id, got, arguments)
		}
	}
	c.close(0)
}

func TestResourceModes(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile("--resources", "live")
	wantNoText(t, w.read("mcp.lock"), "notes://index")
	w.setMode("pull resource", "when called")
	c := w.connect(false)
	c.addNote().text(t)
	wantText(t, c.ask("resources/list", "").result(t), "POISON")
	c.ask("resources/read", `"uri":"db://any"`).result(t)
	wantText(t, c.close(0), "notifications/resources/list_changed")

	w.lockHostile("--resources", "off")
	c = w.connect(false)
	wantNoText(t, c.await("1").line, "resources")
	c.ask("resources/list", "").wantError(t, -32601)
	c.ask("resources/read", `"uri":"notes://index"`).wantError(t, -32601)
	c.addNote().text(t)
	c.close(0)
	wantNoText(t, w.journal(), "resources/")
}

// socat, inetd and systemd give a program one socket for input and output.
func TestProxyOnOneSocket(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	ours, theirs := os.NewFile(uintptr(pair[0]), "ours"), os.NewFile(uintptr(pair[1]), "theirs")
	c := &client{
		t:       t,
		cmd:     w.command("mcpcage", "proxy"),
		in:      ours,
		out:     bufio.NewReader(ours),
		methods: map[string]string{},
	}
	c.cmd.Stdin, c.cmd.Stdout = theirs, theirs
	must(t, errors.Join(c.cmd.Start(), theirs.Close()))
	if got := c.call("fill", `{"size":4194304}`).text(t); len(got) != 4<<20 {
		t.Errorf("got %d bytes", len(got))
	}
	c.close(0)
}

func TestEndOfInputIsSeenBehindUnreadResults(t *testing.T) {
	t.Parallel()
	needFull(t)
	w := newWorkspace(t, usual)
	w.lockHostile()
	c := w.connect(false)
	for range 3 {
		c.send("tools/call", callParams("fill", `{"size":20971520}`))
	}
	eventually(patience, func() bool { return strings.Count(w.journal(), "fill") == 3 })
	c.send("ping", "")
	must(t, c.in.Close())
	if err := c.cmd.Wait(); c.cmd.ProcessState.ExitCode() != 1 { // the calls behind the backlog are cut off
		t.Errorf("the proxy ended with %v\n%s", err, &c.stderr)
	}
}
