//go:build unix

package lack

import (
	"os"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
)

func TestEnvFileThatIsLoadedAtStartIsTold(t *testing.T) {
	cage, at := machine(t)
	if err := os.WriteFile(at("@/project/.env"), []byte("# C=3\nA=1\nexport B=made-up\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		code                      Code
		command, env, block, want string
	}{
		{Local, "node src/a.ts", "", "hidden @/project/.env", "always"},
		{Local, "npm run mcp", "", "hidden @/project/.env", "always"},
		{Local, "node src/a.ts", "", "missing @/project/.env", "always"},
		{Local, "node src/a.ts", "A=1", "hidden @/project/.env", "once"},
		{Local, "node src/a.ts", "A=1 B=2", "hidden @/project/.env", "never"},
		{Local, "node @/other/c.txt", "", "hidden @/project/.env", "once"},
		{Package, "npx notes", "", "hidden @/project/.env", "once"},
		{Package, "npx notes", "", "missing @/project/.env", "never"},
		{Local, "node src/a.ts", "", "missing @/project/.env.local", "never"},
		{Local, "npm run mcp", "", "hidden @/project/.npmrc", "never"},
	} {
		cage.Command, cage.Env = strings.Fields(at(c.command)), strings.Fields(c.env)
		j, got := NewJudge(cage, c.code), "never"
		l, ok := j.Confirm(block(at(c.block)))
		if ok && !j.IsMet(l) && j.Weigh(l, false) == Major {
			got = map[bool]string{true: "once", false: "always"}[j.IsToldOnce(l)]
		}
		if _, isOffered := j.RemedyForPerson(l); got != c.want || isOffered {
			t.Errorf("%+v is told %s; offered: %v", c, got, isOffered)
		}
	}
}

func TestOwnCopyOfAUsersFileIsALack(t *testing.T) {
	cage, at := machine(t)
	j := NewJudge(cage, Package)
	for text, want := range map[string]string{
		"own-copy /mcpcage/home/notes.txt": "always", "private /mcpcage/home/notes.txt": "always",
		"own-copy /mcpcage/home/.tool/config": "once", "own-copy /mcpcage/home/.gitconfig": "never",
		"own-copy /mcpcage/home/only-its-own": "never", "own-copy /mcpcage/home/bin": "never",
		"own-copy /mcpcage/home/.ssh/id_rsa": "never",
	} {
		got := "never"
		if l, ok := j.Confirm(block(text)); ok && j.Weigh(l, true) == Major {
			got = map[bool]string{true: "once", false: "always"}[j.IsToldOnce(l)]
		}
		if _, isTold := j.Blind().Confirm(block(text)); got != want || isTold && strings.HasPrefix(text, "own-copy") {
			t.Errorf("%s is told %s; to a remote client: %v", text, got, isTold)
		}
	}
	path := at("@/home/notes.txt")
	left := j.Outstanding([]Saved{{Lack: Lack{supervisor.Missing, path}}, {Lack: Lack{supervisor.OwnCopy, path}}})
	if g, _ := j.RemedyForPerson(left[0].Lack); len(left) != 1 || g.Flag() != "--write "+path {
		t.Errorf("doctor has %v, with %+v", left, g)
	}
}

func TestNoteAndDoctorGiveTheSameSufficientGrant(t *testing.T) {
	cage, at := machine(t)
	for _, name := range []string{"db/memory.db", ".tasks/gui.md"} {
		plant(t, at("@/project/"+name))
	}
	cage.Read = []string{".", "db/memory.db", "docs"}
	cage.Env = []string{at("URL=file:@/project/db/memory.db"), at("DATA=@/project/.tasks")}
	j, entry := NewJudge(cage, Package), Text(strings.Join(cage.Env, "\n"))
	for path, want := range map[string][2]string{ // in a note, and for a person
		"db/memory.db": {"/db", "/db"}, "db/memory.db-journal": {"/db", "/db"}, ".tasks/gui.md": {"/.tasks", "/.tasks"},
		".tasks/new": {"/.tasks", "/.tasks"}, "docs/a.md": {"/docs", "/docs"}, "new": {"", ""}, "src/new": {"none", "/src"},
	} {
		l, _ := j.Confirm(block(at("unwritable @/project/" + path)))
		inNote, ok := j.Remedy(l, entry)
		if !ok {
			inNote.Path = cage.Root + "none"
		}
		forPerson, _ := j.RemedyForPerson(j.Summarize(l))
		if inNote.Path != cage.Root+want[0] || forPerson.Path != cage.Root+want[1] {
			t.Errorf("%s: a note has %s, and doctor %s", path, inNote.Path, forPerson.Path)
		}
	}
}

func TestRandomPortIsListedOnceUntilAPortIsGranted(t *testing.T) {
	cage, _ := machine(t)
	const random = supervisor.ListeningAtRandom
	saved := []Saved{{Lack: Lack{random, "40001"}}, {Lack: Lack{random, "40002"}}}
	before := NewJudge(cage, Package).Outstanding(saved)
	cage.Listen = []lockfile.Port{{Cage: 8080}}
	if after := NewJudge(cage, Package).Outstanding(saved); len(before) != 1 || len(after) != 0 {
		t.Errorf("got %v, and then %v", before, after)
	}
}
