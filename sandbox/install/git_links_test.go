//go:build unix

package install

import (
	"os/exec"
	"strings"
	"testing"
)

func TestCommitWithALinkToAShareIsRefused(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	cmd := exec.Command("sh", "-ec", `git init -q; mkdir docs
		commit() { git add docs; git -c user.name=A -c user.email=a@example.test commit -qm link; }
		ln -s ../README.md docs/near; commit
		ln -s '\\files.example\share' docs/far; commit`)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if err := (repository{dir: dir + "/.git", commit: "HEAD~"}).checkLinks(t.Context()); err != nil {
		t.Error(err)
	}
	err := repository{dir: dir + "/.git", commit: "HEAD"}.checkLinks(t.Context())
	if err == nil || !strings.Contains(err.Error(), `"docs/far"`) {
		t.Errorf("got %v", err)
	}
}
