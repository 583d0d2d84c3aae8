//go:build linux && full

package e2e

import (
	"testing"
)

func TestUpdateOfManyPackagesIsSummedUp(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	scripts := map[string]string{"postinstall": "true"}
	publish := func(version string, names ...string) {
		dependencies := map[string]string{"reader": "^1.0.0"}
		for _, name := range names {
			dependencies[name] = "^1.0.0"
			m := manifest{Name: name, Version: version}
			if name == "allowed" || name == "skipped" || name == "fresh" {
				m.Scripts = scripts
			}
			r.publish(m, map[string]string{})
		}
		r.publishServer(manifest{Version: version, Dependencies: dependencies}, map[string]string{})
	}
	r.publishReader("1.0.0", "reviewed")
	publish("1.0.0", "allowed", "skipped", "plain", "gone")
	w := r.machine()
	w.mcpcage(0, "lock", "--install-scripts", "allowed", "--", "npx", "-y", "notes-server")
	w.commitAll()

	publish("1.1.0", "allowed", "skipped", "plain", "fresh")
	wantText(t, w.mcpcage(0, "verify", "--latest"), "notes: 1.0.0 -> 1.1.0")
	wantText(t, w.mcpcage(3, "lock", "--latest", "--dry-run"), "`mcpcage verify --latest` previews")
	locked, diff := w.mcpcage(0, "lock", "--update", "notes"), w.mcpcage(0, "diff", "--base", "HEAD")
	wantText(t, locked, "notes: locked, 1.0.0 -> 1.1.0", "diff --base HEAD --full")
	wantText(t, diff, "notes: 1.0.0 -> 1.1.0", "add --full")
	for _, report := range []string{locked, diff} {
		wantText(t, report, "new code in install scripts that run: allowed 1.1.0\n",
			"new install scripts, which are skipped: fresh 1.1.0\n",
			"dependencies: 3 at another version, 1 removed, 1 added: fresh\n")
		wantNoText(t, report, "package plain")
	}
	wantText(t, w.mcpcage(0, "diff", "--base", "HEAD", "--full"), "package plain 1.0.0 -> 1.1.0", "gone 1.0.0 removed")
}
