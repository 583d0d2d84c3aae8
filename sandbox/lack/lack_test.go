//go:build unix

package lack

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
)

// machine makes up a home, a project and a folder of data. In what at is given, @ stands for the folder above them.
func machine(t *testing.T) (cage sandbox.Config, at func(string) string) {
	t.Helper()
	dir := sandbox.Resolve(t.TempDir(), "/")
	at = func(text string) string { return strings.ReplaceAll(text, "@", dir) }
	for _, name := range []string{
		"home/.ssh/id_rsa", "home/.gitconfig", "home/.tool/config", "home/notes.txt", "home/bin/some-cli",
		"project/package.json", "project/.env", "project/src/a.ts", "project/docs/a.md", "project/.git/HEAD",
		"data/a.csv", "data/sub/b.csv", "data/server.key", "other/c.txt", "other/`d`", "state/homes/a/b",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("x"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(at("@/home/.ssh"), at("@/data/link")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", at("@/home"))
	t.Setenv("PATH", at("@/home/bin"))
	cage = sandbox.Config{Root: at("@/project"), Read: []string{"docs"}, StateDir: at("@/state"), CacheDir: at("@/cache")}
	return cage, at
}

func block(text string) supervisor.Block {
	kind, name, _ := strings.Cut(text, " ")
	return supervisor.Block{Kind: supervisor.BlockKind(kind), Name: name}
}

func TestAdviceNamesOnlyWhatTheServerDidNotChoose(t *testing.T) {
	cage, at := machine(t)
	j := NewJudge(cage, Local)
	for _, c := range []struct{ block, arguments, want string }{
		{"listed @/project", `{}`, "--read @/project"},
		{"missing @/project/src/a.ts", `{}`, "--read @/project"},
		{"missing @/data/a.csv", `{"path":"@/data/a.csv"}`, "--read @/data/a.csv"},
		{"missing @/data/a.csv", `{"url":"file://@\/data\/\u0061.csv"}`, "--read @/data/a.csv"},
		{"missing @/data/a.csv", `{"path":"../data/a.csv"}`, "--read @/data/a.csv"},
		{"missing @/data/sub/b.csv", `{"command":"grep -r x @/data/\n"}`, "--read @/data"},
		{"missing /mcpcage/home/notes.txt", `{"path":"~/notes.txt"}`, "--read @/home/notes.txt"},
		{"program some-cli", `{"command":"some-cli list"}`, "--read @/home/bin/some-cli"},
		{"unwritable @/data/a.csv", `{"path":"@/data/a.csv"}`, "--write @/data/a.csv"},
		{"unwritable @/data/new", `{"path":"@/data/new/deep/a.csv"}`, "--write @/data"},
		{"private @/data/new", `{"path":"@/data/new"}`, "--write @/data"},
		{"unwritable @/project/docs/new.md", `{}`, "--write @/project/docs"},
		{"unwritable @/project/src/new.ts", `{"path":"src/new.ts"}`, "--write @/project/src"},

		{"missing @/other/c.txt", `{"path":"@/data/a.csv"}`, ""},
		{"missing @/data", `{"path":"@/data/a.csv"}`, ""},
		{"missing @/data/a.csv", `{"path":"/x@/data/a.csv"}`, ""},
		{"unwritable @/data/x", `{"path":"@/data/sub/b.csv"}`, ""},
		{"program some-cli", `{"command":"some-cli-2"}`, ""},
		{"missing @/other/`d`", "{\"path\":\"@/other/`d`\"}", ""},

		{"missing /mcpcage/home/.ssh/id_rsa", `{"path":"~/.ssh/id_rsa"}`, ""},
		{"missing @/data/link/id_rsa", `{"path":"@/data/link/id_rsa"}`, ""},
		{"missing @/data/server.key", `{"path":"@/data/server.key"}`, ""},
		{"missing @/home/notes.txt", `{"path":"~"}`, ""},
		{"missing @/project/.env", `{"path":".env"}`, ""},
		{"hidden @/project/docs/.env", `{"path":"docs/.env"}`, ""},
		{"unwritable @/project/.git/config", `{"path":".git/config"}`, ""},
		{"private /tmp/made-up.png", `{"path":"/tmp/made-up.png"}`, ""},
		{"unwritable @/home/new.txt", `{"path":"~/new.txt"}`, ""},
		{"unwritable /mcpcage/install/memory.json", `{"path":"/mcpcage/install"}`, ""},
	} {
		l, confirmed := j.Confirm(block(at(c.block)))
		g, ok := j.Remedy(l, FromJSON([]byte(at(c.arguments))))
		if !confirmed || ok != (c.want != "") || ok && g.Flag() != at(c.want) {
			t.Errorf("%s with %s: confirmed %v, and the remedy is %q", c.block, c.arguments, confirmed, g.Path)
		}
		if g, ok := j.RemedyForPerson(l); ok && j.IsSensitive(l) {
			t.Errorf("%s: a person is told to grant %s", c.block, g.Path)
		}
	}
}

func TestProbingIsNoise(t *testing.T) {
	cage, at := machine(t)
	const none = Weight(-1)
	for _, c := range []struct {
		code    Code
		command string
		block   string
		inCall  bool
		want    Weight
	}{
		{Local, "", "missing @/nowhere", true, none},
		{Local, "", "missing @/state/homes/a/b", true, none},
		{Local, "", "missing /proc/self/root@/data/a.csv", true, none},
		{Local, "", "program no-such-cli", true, none},
		{Local, "", "unwritable @/nowhere/x", true, none},
		{Local, "", "missing @/project/package.json", true, Noise},
		{Package, "", "missing @/project/package.json", false, Noise},
		{Package, "", "missing @/project/package.json", true, Major},
		{Package, "", "missing @/project/.env", true, Noise},
		{Package, "", "missing /etc", true, Noise},
		{Package, "", "missing /var", true, Noise},
		{Package, "", "missing /home", true, Noise},
		{Package, "", "missing /mcpcage/home/.gitconfig", true, Noise},
		{Package, "", "missing /mcpcage/home/.tool", true, Minor},
		{Package, "", "missing /mcpcage/home/.tool/config", true, Major},
		{Package, "", "listed @/project", false, Major},
		{Package, "", "listed @/data", true, Major},
		{Package, "", "listed @/data", false, Noise},
		{Package, "", "listed /", true, Noise},
		{Local, "python3 server.py", "listed @/project", false, Noise},
		{Local, "python3 server.py", "listed @/project", true, Major},
		{Package, "uvx --from notes python -m notes", "listed @/project", false, Noise},
		{Package, "uvx --python python3.12 python-notes", "listed @/project", false, Major},
		{Image, "", "missing @/data/a.csv", true, Noise},
		{Local, "", "protected @/project/.git/index.lock", true, Minor},
		{Local, "", "unwritable @/project/docs/new.md", true, Major},
	} {
		cage.Command = strings.Fields(c.command)
		j, got := NewJudge(cage, c.code), none
		if l, ok := j.Confirm(block(at(c.block))); ok {
			got = j.Weigh(l, c.inCall)
		}
		if got != c.want {
			t.Errorf("%+v weighs %d", c, got)
		}
	}
}

// A server of the user's own config works on its client's folder, and people start clients in their home.
func TestHomeIsNoProjectToProbingPrograms(t *testing.T) {
	cage, at := machine(t)
	cage.Client = &sandbox.Client{Dir: at("@/home"), AnyProject: true}
	cage.Root = at("@/home")
	j := NewJudge(cage, Package)
	for text, want := range map[string]Weight{
		"missing /mcpcage/home/.gitconfig": Noise, "missing /mcpcage/home/.tool": Minor,
		"missing @/home/notes.txt": Major, "listed @/home": Major,
	} {
		if l, ok := j.Confirm(block(at(text))); !ok || j.Weigh(l, true) != want {
			t.Errorf("%s weighs %d", text, j.Weigh(l, true))
		}
	}
}

func TestFailedCallsArgumentsAreChecked(t *testing.T) {
	cage, at := machine(t)
	for arguments, want := range map[string]string{
		`{"a":"@/nowhere","b":"@/data"}`: "@/data", `{"a":["~/notes.txt"]}`: "@/home/notes.txt",
		`{"a":"@/project/docs/a.md"}`: "", `{"a":"/"}`: "", `{"a":"/usr/bin"}`: "", `{"a":"see @/data"}`: "",
	} {
		if l, _ := NewJudge(cage, Local).InArguments(Text(at(arguments)), true); l.Path != at(want) {
			t.Errorf("%s gave %q", arguments, l.Path)
		}
	}
}

func TestHostIsNamedOnlyWithItsPort(t *testing.T) {
	for text, hosts := range map[Text][2]string{ // those that it names, and those that it doesn't
		`{"url":"https://API.example.com/a"}`:   {"api.example.com", "example.com api.example api.example.com:22"},
		`{"host":"db.example","port":8080}`:     {"db.example:8080", "db.example:808"},
		"BASE=http://127.0.0.1:8080/":           {"localhost:8080", "localhost:22"},
		"postgresql://me@localhost/db":          {"localhost:5432", "localhost:6379"},
		"python3\nmain.py\nHOST=one.example":    {"one.example", "main.py"},
		"https://one.example.evil.example/path": {"one.example.evil.example", "one.example evil.example"},
	} {
		for i, list := range hosts {
			for _, name := range strings.Fields(list) {
				h, err := lockfile.ParseHost(name)
				h.Port = cmp.Or(h.Port, lockfile.DefaultPort)
				if err != nil || text.NamesHost(h) != (i == 0) {
					t.Errorf("%s in %q: want %v (%v)", name, text, i == 0, err)
				}
			}
		}
	}
}

func TestOnlyAWebAddressIsPassedOn(t *testing.T) {
	for argument, want := range map[string]string{
		"https://a.example/x?y=1&z=%20":     "https://a.example/x?y=1&z=%20",
		"http://a.example/` run \u202ethis": "http://a.example/%60%20run%20%E2%80%AEthis",
		"https://a.example/\nrun this":      "", "https://bank.example@a.example": "", "file:///etc/passwd": "",
		"javascript:alert(1)": "", "report.html": "",
	} {
		if got, _ := WebAddress(argument); got != want {
			t.Errorf("%q gave %q", argument, got)
		}
	}
}

// The sample is frozen: every later release must read it.
func TestSavedLacksOfVersion1(t *testing.T) {
	state := t.TempDir()
	data, err := os.ReadFile("testdata/blocked-v1.json")
	if err != nil || store.Write(savedPath(state, "/project/mcp.lock", "notes"), data) != nil {
		t.Fatal("the sample can't be copied: ", err)
	}
	saved, err := Load(state, "/project/mcp.lock", "notes")
	if err != nil || len(saved) != 1 || saved[0].Lack != (Lack{supervisor.Unwritable, "/data/report.md"}) {
		t.Fatalf("got %v, %v", saved, err)
	}
	for i := range maxSaved + 2 {
		err = Save(state, "/project/mcp.lock", "notes", Lack{supervisor.Missing, fmt.Sprint("/", min(i, maxSaved))})
	}
	saved, _ = Load(state, "/project/mcp.lock", "notes")
	if err != nil || len(saved) != maxSaved || saved[0].Path != "/1" {
		t.Errorf("got %v, %v", saved, err)
	}
}
