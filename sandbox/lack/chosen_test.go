//go:build unix

package lack

import (
	"cmp"
	"os"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func TestServerCannotWidenANamedPathToItsFolder(t *testing.T) {
	cage, at := machine(t)
	if err := os.WriteFile(at("@/data/my notes.txt"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	j := NewJudge(cage, Local)
	for _, c := range []struct{ block, arguments, want string }{
		{"unwritable @/data/x", `{"path":"@/data/a.csv"}`, ""},
		{"unwritable @/data", `{"path":"@/data/a.csv"}`, ""},
		{"private @/data/a.csv.tmp", `{"path":"@/data/a.csv"}`, ""},
		{"unwritable @/data/x", `{"command":"grep -r x @/data/sub/ @/data/a.csv."}`, ""},
		{"unwritable @/data/x", `{"command":"cat @/data/a*"}`, ""},
		{"unwritable @/data/x", `{"path":"@/data/my notes.txt"}`, ""},
		{"unwritable @/data/my", `{"path":"@/data/my notes.txt"}`, ""},

		{"unwritable @/data/new.csv.tmp", `{"path":"@/data/new.csv"}`, "--write @/data"},
		{"unwritable @/data", `{"path":"@/data/new file.csv"}`, "--write @/data"},
		{"unwritable @/data/x", `{"folder":"@/data/"}`, "--write @/data"},
	} {
		l, _ := j.Confirm(block(at(c.block)))
		if g, ok := j.Remedy(l, FromJSON([]byte(at(c.arguments)))); ok != (c.want != "") || ok && g.Flag() != at(c.want) {
			t.Errorf("%s with %s: the remedy is %q", c.block, c.arguments, g.Path)
		}
	}
}

func TestCallChoosesAPathInAnySpelling(t *testing.T) {
	cage, at := machine(t)
	j := NewJudge(cage, Local).Guessing()
	for _, c := range []struct {
		path, arguments string
		want            bool
	}{
		{"@/data/x/.git", `{"repo":"@/./data//x"}`, true},
		{"@/data/x/.git", `{"command":"git -C @/other/../data/./x log"}`, true},
		{"@/data/my b.csv", `{"uri":"file://@/d%61ta/my%20b.csv"}`, true},
		{"@/data/b.csv", `{"folder":"data","name":"b.csv"}`, true},
		{"@/data/b.csv", "{\"paths\":[\"a\x00z\"]}", true},

		{"@/.editorconfig", "{\"text\":\"a\x00z\"}", false},
		{"@/data/b.csv", `{"query":"data"}`, false},
		{"@/b.csv", `{"path":"src/b.csv"}`, false},
		{"@/data/b.csv", `{"path":"@/other/b.csv"}`, false},
		{"@/data/b.csv", `{"url":"https://a.example/"}`, false},
	} {
		if j.MayHaveChosen(FromJSON([]byte(at(c.arguments))), Lack{Path: at(c.path)}) != c.want {
			t.Errorf("%s with %q: want %t", c.path, c.arguments, c.want)
		}
	}
}

func TestProseNamesNoFolderAbove(t *testing.T) {
	cage, at := machine(t)
	cage.Root = at("@/data/sub")
	j := NewJudge(cage, Local)
	l, _ := j.Confirm(block(at("missing @/data/a.csv")))
	for text, want := range map[Text]bool{`"and so on ..."`: false, `"ls ../"`: true, `".."`: true} {
		if g, ok := j.Remedy(l, text); ok != want {
			t.Errorf("%s: the remedy is %q", text, g.Path)
		}
	}
}

func TestNumbersAndFileNamesAreNoHosts(t *testing.T) {
	for _, c := range []struct {
		text Text
		host string
		want bool
	}{
		{`{"limit":2375}`, "localhost:2375", false},
		{`{"url":"http://localhost:3000","lines":22}`, "localhost:22", false},
		{`{"url":"https://a.example","issue":22}`, "a.example:22", false},
		{`{"path":"README.md"}`, "readme.md", false},
		{`{"files":["main.py"]}`, "main.py", false},
		{`{"url":"https://bun.sh/docs"}`, "bun.sh", true},
		{`{"domain":"docs.rs"}`, "docs.rs", true},
		{`{"debugPort": 9222}`, "localhost:9222", true},
		{"psql\n-p\n5433", "localhost:5433", true},
		{"PGHOST=db.example\nPGPORT=5433", "db.example:5433", true},
		{"http://[::1]:8080/", "localhost:8080", true},
		{"http://0.0.0.0:8080/", "localhost:8080", true},
	} {
		h, err := lockfile.ParseHost(c.host)
		h.Port = cmp.Or(h.Port, lockfile.DefaultPort)
		if err != nil || c.text.NamesHost(h) != c.want {
			t.Errorf("%+v (%v)", c, err)
		}
	}
}
