//go:build linux && full && wine

package e2e

import (
	"os"
	"testing"
)

// A second drive for a folder is as near as Wine comes to a mapped drive.
func windowsAliases(t *testing.T, w *workspace) {
	w.setMode()
	w.write("keys/a.txt", "text of the key")
	w.write("other/docs/a.txt", "text of the page")
	w.mcpcage(0, "lock", "--yes", "--no-sandbox", "--name", "notes", "--", "hostile-server", `.\mode`)
	must(t, os.Symlink(w.path("keys"), scratch+"/wine/dosdevices/k:"))
	must(t, os.Symlink(w.path("other"), scratch+"/wine/dosdevices/o:"))
	w.addToUpperHalf("[[policy.rules]]\nid = 'closed'\naction = 'deny'\nmatch = {args = {'*' = '${root}/keys/**'}}\n")
	c := w.connect(false)
	for _, path := range []string{`K:\a.txt`, "/mnt/k/a.txt", "file:///K:/a.txt", `\\?\K:\new.txt`} {
		c.call("echo", `{"path":`+quoted(path)+`}`).wantError(t, -31002, "closed")
	}
	c.call("echo", `{"path":`+quoted(`O:\docs\a.txt`)+`}`).text(t)
	c.wait()
}
