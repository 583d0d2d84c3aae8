//go:build linux

package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// lockWebAndMail locks a source, and a sink with a journal.
func (w *workspace) lockWebAndMail() {
	w.t.Helper()
	w.write("mode/.keep", "")
	w.write("journal/lines", "")
	w.mcpcage(0, "lock", "--name", "web", "--sources", "echo,work,resources:*", "--", "hostile-server", "mode")
	w.mcpcage(0, "lock", "--name", "mail", "--sinks", "add_*", "--write", "journal", "--env", "JOURNAL=journal/lines",
		"--", "hostile-server", "mode")
}

func TestFetchOnOneProxyMakesASendOnAnotherWait(t *testing.T) {
	t.Parallel()
	for major, protocol := range map[string]string{"v1": "legacy", "v2": "2026-07-28"} {
		t.Run("typescript-"+major, func(t *testing.T) {
			t.Parallel()
			needFull(t)
			needProgram(t, "npm")
			w := newWorkspace(t, usual)
			w.lockWebAndMail()
			script, err := typeScriptClient()
			must(t, err)
			// Each proxy has a shell of its own for a parent, as behind a wrapper script.
			out := w.exec(0, "node", filepath.Join(filepath.Dir(script), "taint.mjs"), major,
				"sh", "-c", `mcpcage proxy "$@" 2>/dev/null; exit $?`, "sh", "--runtime", w.runtime, "--lock", w.path("mcp.lock"))
			wantText(t, out, "over "+protocol+"\nsent clean\nasked: ", `from the tool "echo" of "web"`,
				`"text": "declined"`+"\nrefused declined with -31002\n", `"text": "approved"`+"\nsent approved\n")
			wantText(t, w.journal(), "clean", "approved")
			wantNoText(t, w.journal(), "declined")
			wantText(t, w.mcpcage(0, "taint", "list"), "no session is tainted") // that client has ended
			wantText(t, w.mcpcage(0, "log"), "taint", "[approved]")
		})
	}

	t.Run("go", func(t *testing.T) {
		t.Parallel()
		w := newWorkspace(t, usual)
		w.lockWebAndMail()
		answers := make(chan bool, 1)
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				if strings.Contains(w.journal(), "secret") {
					t.Error("the call went on before the answer")
				}
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"allow": <-answers}}, nil
			},
		})
		call := func(server, tool string) error {
			session, err := client.Connect(t.Context(), stdioOf(w.command("mcpcage", "proxy", "--name", server)), nil)
			must(t, err)
			_, err = session.CallTool(t.Context(), &mcp.CallToolParams{
				Name:      tool,
				Arguments: map[string]string{"text": "secret"},
			})
			must(t, session.Close())
			return err
		}
		must(t, call("web", "echo"))
		answers <- false
		refusal, ok := errors.AsType[*jsonrpc.Error](call("mail", "add_note"))
		if !ok || refusal.Code != -31002 || len(answers) > 0 {
			t.Errorf("got %v", refusal)
		}
		answers <- true
		must(t, call("mail", "add_note"))
		wantText(t, w.journal(), "secret")
	})
}

func TestSessionsAndReset(t *testing.T) {
	t.Parallel()
	needProgram(t, "script")
	w := newWorkspace(t, usual)
	w.lockWebAndMail()
	connect := func(name, session string) *client { return w.connect(true, "--name", name, "--session", session) }
	web, mail, other := connect("web", "one"), connect("mail", "one"), connect("mail", "two")
	web.addNote().text(t) // which is no source
	mail.addNote().text(t)

	for _, taint := range []func(){
		func() { web.ask("resources/read", `"uri":"notes://index"`) },
		func() {
			web.send("tools/call", callParams("work", "{}"), `"progressToken":1`)
			wantText(t, web.next().line, "notifications/progress")
		},
	} {
		taint()
		mail.addNote().wantError(t, -31002, "no way to ask", "taint reset")
		other.addNote().text(t)
		wantText(t, w.mcpcage(0, "taint", "list"), "one: tainted by ")
		wantText(t, w.mcpcage(3, "taint", "reset", "--yes"), "needs a terminal")
		w.exec(3, "sh", "-c", "echo n | script -qec 'mcpcage taint reset' /dev/null")
		mail.addNote().wantError(t, -31002)
		w.exec(0, "sh", "-c", "echo y | script -qec 'mcpcage taint reset one' /dev/null")
		mail.addNote().text(t)
	}
	wantText(t, w.mcpcage(0, "log"), "[taint-reset]")

	web.call("echo", "{}").text(t)
	marks, _ := filepath.Glob(w.state("taint/*"))
	must(t, os.WriteFile(marks[0], []byte("\x00"), 0o600))
	mail.addNote().wantError(t, -31002, "can't be read")

	// Where no mark can be stored, the text is held back, and every session counts as tainted.
	must(t, os.RemoveAll(w.state("taint")))
	w.write(w.state("taint"), "")
	web.call("echo", `{"a":"POISON"}`).wantError(t, -31003, "held back")
	other.addNote().wantError(t, -31002)
	wantText(t, w.mcpcage(1, "doctor"), "taint can't be stored")
	wantNoText(t, web.close(1), "POISON") // its first call is still open
}
