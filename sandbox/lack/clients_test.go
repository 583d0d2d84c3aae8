//go:build unix

package lack

import "testing"

func TestWhatAClientHasStoredIsNoProbe(t *testing.T) {
	cage, _ := machine(t)
	for _, c := range []struct {
		title, path string
		isProbe     bool
	}{
		{"notes", ".claude/plans", false},
		{"notes", ".config/Cursor/User/globalStorage/state.vscdb", false},
		{"claude-history", ".claude", false},
		{"ssh-hosts", ".ssh/config", false},
		{"notes", ".claude", true},
		{"notes", ".claude.json", true},
		{"notes", ".cursor/mcp.json", true},
		{"notes", ".ssh/config", true},
		{"aws", ".aws/credentials", true},
	} {
		j := NewJudge(cage, Package).Discreet()
		j.Titles = []string{c.title}
		l, ok := j.Confirm(block("missing /mcpcage/home/" + c.path))
		if _, isOffered := j.RemedyForPerson(l); !ok || isOffered || j.IsCredentialProbe(l) != c.isProbe {
			t.Errorf("%+v: a lack: %v, offered: %v", c, ok, isOffered)
		}
	}
}

// TypeScript's language server looks for Yarn's copy of TypeScript in each folder above the project.
func TestSearchForYarnsTypeScriptIsNoise(t *testing.T) {
	cage, at := machine(t)
	j := NewJudge(cage, Package).Discreet()
	l, ok := j.Confirm(block(at("missing @/home/.vscode/pnpify/typescript/lib")))
	if !ok || j.Weigh(l, true) != Noise {
		t.Errorf("a lack: %v, of the weight %v", ok, j.Weigh(l, true))
	}
}
