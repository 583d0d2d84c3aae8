//go:build unix

package lack

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestAPersonIsToldTheCommandForFewSensitivePaths(t *testing.T) {
	cage, at := machine(t)
	err := errors.Join(os.MkdirAll(at("@/home/.claude/plans"), 0o755),
		os.Symlink(at("@/home/.ssh"), at("@/home/.claude/todos")))
	if err != nil {
		t.Fatal(err)
	}
	j := NewJudge(cage, Package)
	for text, want := range map[string]string{
		"missing @/home/.claude/plans":              "--read @/home/.claude/plans",
		"missing @/home/.claude/plans/run-this.md":  "--read @/home/.claude/plans",
		"unwritable @/project/.agents":              "--write @/project/.agents/",
		"protected @/project/.agents/inbox/a.jsonl": "--write @/project/.agents/",
		"protected @/project/.agents/skills/a.md":   "",
		"protected @/project/.vscode/tasks.json":    "",
		"unwritable @/home/.claude/plans/a.md":      "",
		"missing @/home/.claude/projects":           "",
		"missing @/home/.claude/todos":              "",
		"missing @/home/.claude/.credentials.json":  "",
		"missing @/home/.claude":                    "",
		"missing @/home/.ssh/id_rsa":                "",
	} {
		b := block(at(text))
		l := Lack{b.Kind, b.Name}
		_, remedy := j.Describe(l, func(flag string) string { return "<" + flag + ">" })
		_, rest, _ := strings.Cut(remedy, "<")
		got, _, _ := strings.Cut(rest, " --allow-sensitive-mount>")
		if _, isOffered := j.RemedyForPerson(l); isOffered || got != at(want) {
			t.Errorf("%s: %s; offered: %v", text, remedy, isOffered)
		}
	}
}
