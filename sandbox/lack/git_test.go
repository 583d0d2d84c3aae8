//go:build unix

package lack

import (
	"strings"
	"testing"
)

func TestOnlyAPersonIsToldHowToLetGitCommit(t *testing.T) {
	cage, at := machine(t)
	j := NewJudge(cage, Package)
	for text, want := range map[string]bool{
		"unwritable @/project/.git/refs/heads/a.lock": true, "protected @/project/.git/objects/ab": true,
		"protected @/project/.git/hooks/pre-commit": false, "unwritable @/project/.git/config.lock": false,
		"unwritable @/other/.git/refs/a": false,
	} {
		b := block(at(text))
		l := Lack{b.Kind, b.Name}
		_, remedy := j.Describe(l, func(flag string) string { return flag })
		_, isOffered := j.RemedyForPerson(l)
		if isOffered || strings.Contains(remedy, at("--write @/project/.git --allow-sensitive-mount")) != want {
			t.Errorf("%s: %s; offered: %v", text, remedy, isOffered)
		}
	}
}
