package host

import (
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/sandbox/egress"
)

// The event is constructed: nothing is resolved or dialled.
func TestHostForTokensComesWithTheAPIThatVariablesName(t *testing.T) {
	dir := t.TempDir()
	draft, err := lockfile.OpenDraft(dir + "/mcp.lock")
	if err != nil {
		t.Fatal(err)
	}
	config := lockfile.Server{Command: []string{"server"}, Env: []string{"GDRIVE_CLIENT_ID=a"}}
	s := servedAlone(Machine{StateDir: dir}.Propose(draft.File, "drive", config, Options{}))
	h := lockfile.Host{Name: "oauth2.googleapis.com", Port: 443}
	note := s.explainEgress(egress.Event{Host: h, Verdict: egress.Refused, Cause: egress.Unlisted}, monitor.BlockedCall{})
	const want = "egress allow drive oauth2.googleapis.com www.googleapis.com --lock"
	if text := advised(note).Text; !strings.Contains(text, want) {
		t.Errorf("got %q", text)
	}
}
