//go:build unix

package lack

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSignInIsOfferedOnlyFromThePackagesOwnFolder(t *testing.T) {
	cage, at := machine(t)
	for _, name := range []string{
		".config/notes-mcp/token.json", ".config/notes-mcp/credentials.json", ".config/notes-mcp/theme.json",
		".config/notes-mcp/mcp.json", ".config/keys-mcp/.ssh/id_rsa", ".config/other/token.json",
		".config/taken-mcp/token.json",
	} {
		path := at("@/home/" + name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("made up"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"linked-mcp": "other", "notes-mcp/client_secret": "other/token.json"} {
		if err := os.Symlink(at("@/home/.config/"+target), at("@/home/.config/"+link)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ name, file, want string }{
		{"notes-mcp", "notes-mcp/token.json", "notes-mcp notes-mcp/credentials.json notes-mcp/token.json"},
		{"notes-mcp", "notes-mcp/theme.json", ""},
		{"notes-mcp", "notes-mcp/mcp.json", ""},
		{"notes-mcp", "notes-mcp/.env", ""},
		{"notes-mcp", "notes-mcp/client_secret", ""},
		{"keys-mcp", "keys-mcp/.ssh/id_rsa", ""},
		{"notes-mcp", "other/token.json", ""},
		{"other", "other/token.json", ""},
		{"linked-mcp", "linked-mcp/token.json", ""},
		{"taken-mcp", "taken-mcp/token.json", ""},
	} {
		cage.Command = []string{"npx", "-y", "@ann/" + c.name}
		j := NewJudge(cage, Package)
		j.IsWithheld = func(path string) bool { return strings.Contains(path, "taken-mcp") }
		l, _ := j.Confirm(block("missing /mcpcage/home/.config/" + c.file))
		if got := strings.ReplaceAll(strings.Join(j.OwnSignIn(l), " "), at("@/home/.config/"), ""); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
		if g, ok := j.Remedy(l, ""); ok && strings.HasSuffix(c.file, "token.json") {
			t.Errorf("%+v: a note names %s", c, g.Path)
		}
	}
	for _, c := range []struct {
		name, file string
		want       int
	}{
		{"notes-mcp", "notes-mcp/theme.json", 3}, {"server-notes-login-mcp", "notes-mcp", 3},
		{"notes-mcp", "notes-mcp/mcp.json", 0}, {"mail-mcp", "notes-mcp/theme.json", 0}, {"linked-mcp", "linked-mcp", 0},
		{"other-mcp", "other", 0}, {"taken-mcp", "taken-mcp", 0},
	} {
		cage.Command = []string{"npx", "-y", "@ann/" + c.name}
		j := NewJudge(cage, Package)
		j.IsWithheld = func(path string) bool { return strings.Contains(path, "taken-mcp") }
		l, _ := j.Confirm(block("missing /mcpcage/home/.config/" + c.file))
		if got := j.SignInBeside(l); len(got) != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestKeyIsOfferedOnlyIfTheEntryNamesIt(t *testing.T) {
	cage, at := machine(t)
	for _, c := range []struct {
		file, named string
		want        bool
	}{
		{"keys/credentials.json", "keys/credentials.json", true}, {"keys/credentials.json", "keys", false},
		{"keys/notes.txt", "keys/notes.txt", false}, {".ssh/id_rsa", ".ssh/id_rsa", false},
		{"keys/.env", "keys/.env", false}, {"keys/.mcp.json", "keys/.mcp.json", false},
		{"link/id_rsa", "link/id_rsa", false},
	} {
		path := at("@/home/" + c.file)
		_ = os.Symlink(".ssh", at("@/home/link")) // it is there after the first case
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		cage.Env = []string{"KEY_FILE=" + at("@/home/"+c.named)}
		j := NewJudge(cage, Package)
		l, _ := j.Confirm(block("missing " + path))
		if got := j.NamedKey(l); (got == path) != c.want || !c.want && got != "" || j.Blind().NamedKey(l) != "" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestSearchForAClipboardAtStartIsNoise(t *testing.T) {
	cage, at := machine(t)
	if err := os.WriteFile(at("@/home/bin/xclip"), nil, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		title  string
		inCall bool
		want   Weight
	}{{"chat-mcp", false, Noise}, {"chat-mcp", true, Major}, {"clipboard-mcp", false, Major}} {
		j := NewJudge(cage, Package)
		j.Titles = []string{c.title}
		l, ok := j.Confirm(block("program xclip"))
		if got := j.Weigh(l, c.inCall); !ok || got != c.want {
			t.Errorf("%+v: got %v, %v", c, got, ok)
		}
	}
}
