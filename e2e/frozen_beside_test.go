//go:build linux && full

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// The place of a server's data beside its code is frozen, since a later release must find that data.
func TestVersion1OfDataBesideCode(t *testing.T) {
	t.Parallel()
	w := publishSaver(t, "").machine()
	w.mcpcage(0, "lock", "--name", "notes", "--write", installedServer, "--", "npx", "-y", "notes-server")
	c := w.connect(false)
	c.call("probe", `{"target":"a"}`).text(t)
	c.close(0)
	found, err := filepath.Glob(w.state("homes/.beside-code/*/node_modules%2Fnotes-server/notes.json"))
	if err != nil || len(found) != 1 {
		t.Fatalf("got %v, %v", found, err)
	}
	home := filepath.Base(filepath.Dir(filepath.Dir(found[0])))
	_, err = os.Stat(w.state("homes/" + home))
	must(t, err)
	w.write(found[0], "stored ")
	c = w.connect(false)
	wantExactly(t, c.call("probe", `{"target":"b"}`).text(t), "stored b")
	c.close(0)
}
