//go:build full && linux

package e2e

import (
	"os"
	"testing"
)

func TestGrantCreatesAFolderThatEndsInASlash(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.copyHostileLock("legacy")
	wantText(t, w.mcpcage(3, "grant", "notes", "--write", ".agents/"), "--allow-sensitive-mount")
	if _, err := os.Stat(w.path(".agents")); err == nil {
		t.Error("a refused folder was created")
	}
	w.mcpcage(0, "grant", "notes", "--write", ".out/")
	_, err := os.Stat(w.path(".out"))
	must(t, err)
}
