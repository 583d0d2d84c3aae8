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

func TestOnlyAnEditorOfLocalFilesIsLikelyToWriteTheProject(t *testing.T) {
	for _, c := range []struct {
		name, members string
		want          bool
	}{
		{"edit_file", `"inputSchema":{"properties":{"path":{},"code_edit":{}}}`, true},
		{"applyCodePatch", `"inputSchema":{"properties":{"targetFile":{}}}`, true},
		{"read_file", `"inputSchema":{"properties":{"path":{}}}`, false},
		{"edit_file", `"inputSchema":{"properties":{"path":{}}},"annotations":{"readOnlyHint":true}`, false},
		{"write_file", `"inputSchema":{"properties":{"path":{},"repo":{}}}`, false},
		{"edit_file", `"inputSchema":{"properties":{"fileId":{}}}`, false},
	} {
		if editsFiles(lockfile.Item{Name: c.name, JSON: []byte("{" + c.members + "}")}) != c.want {
			t.Errorf("wrong about %+v", c)
		}
	}
	draft, err := lockfile.OpenDraft(t.TempDir() + "/mcp.lock")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		read, write []string
		want        bool
	}{{read: []string{"."}, want: true}, {write: []string{"."}}, {}} {
		config := lockfile.Server{Command: []string{"server"}, Read: c.read, Write: c.write, Egress: []string{"a.example"}}
		r := Machine{StateDir: t.TempDir()}.Propose(draft.File, "editor", config, Options{}).remedyForWritingProject()
		if r.Grants.IsZero() == c.want || strings.Contains(r.Text, "read and change the project folder") != c.want {
			t.Errorf("%+v: got %+v", c, r)
		}
	}
}
