//go:build linux && full

package e2e

import (
	"os"
	"testing"
	"time"
)

const oneDay = 24 * time.Hour

// publishAged publishes a version of so long ago. The one of "notes-server" can be run.
func (r *registry) publishAged(name, version string, age time.Duration, dependencies map[string]string) {
	r.t.Helper()
	m, files := manifest{Name: name, Version: version, Dependencies: dependencies}, map[string]string{}
	if name == "notes-server" {
		script, err := os.ReadFile("testdata/scripts/server.cjs")
		must(r.t, err)
		m.Bin = map[string]string{"serve": "server.cjs"}
		files["server.cjs"], files["reader.cjs"] = "#!/usr/bin/env node\n"+string(script), ""
	}
	r.publish(m, files)
	r.date(name, version, age)
}

func TestYoungNpmReleasesArePassedOver(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	needs := map[string]string{"middle": "^1.0.0"}
	r.publishAged("deep", "1.0.0", 30*oneDay, nil)
	r.publishAged("deep", "1.1.0", oneDay, nil)
	r.publishAged("middle", "1.0.0", 30*oneDay, map[string]string{"deep": "^1.0.0"})
	r.publishAged("notes-server", "1.0.0", 30*oneDay, needs)
	r.publishAged("notes-server", "1.1.0", oneDay, needs)
	w := r.machine()
	out := w.lockNpx(0)
	wantText(t, out, "notes-server@1.0.0, pinned", "passed over notes-server 1.1.0, which is 1 day old, for 1.0.0",
		"passed over dependencies younger than 3 days: deep 1.1.0")
	wantNoText(t, out, "release age not checked")
	wantNoText(t, w.read("mcp.lock"), `"1.1.0"`)
	w.exec(0, "sh", "-ec", `export HOME=$PWD; git init -q; git add mcp.lock
		git -c user.name=A -c user.email=a@example.com commit -qm lock`)

	wantText(t, w.mcpcage(3, "lock", "--update", "--min-age", "3"), `"3d"`)
	w.write("mcp.lock", w.read("mcp.lock")+"\n[updates]\nmin_age = \"12 hours\"\n")
	wantText(t, w.mcpcage(0, "lock"), "notes-server@1.0.0, pinned")
	wantText(t, w.mcpcage(0, "diff", "--base", "HEAD"), "min_age was lowered from 3 days to 12 hours")
	wantText(t, w.mcpcage(0, "lock", "--update"), "notes-server@1.1.0, pinned", "deep 1.0.0 -> 1.1.0")

	// The young pins stay, and the flag outranks the file.
	r.publishAged("deep", "1.2.0", 13*time.Hour, nil)
	wantText(t, w.mcpcage(0, "lock", "--update", "--min-age", "3d"), "deep 1.2.0", "mcp.lock is unchanged")
}

func TestYoungWheelsArePassedOver(t *testing.T) {
	t.Parallel()
	x := newIndex(t)
	middle := reader("1.0", "reviewed")
	middle.metadata = []string{"Requires-Dist: deep"}
	x.publishAged(middle, 30*oneDay)
	x.publishAged(wheel{name: "deep", version: "1.0"}, 30*oneDay)
	x.publishAged(wheel{name: "deep", version: "1.1"}, oneDay)
	x.publishAged(x.server("1.0"), 30*oneDay)
	x.publishAged(x.server("1.1"), oneDay)
	w := x.machine()
	out := w.lockUvx(0)
	wantText(t, out, "notes-server@1.0, pinned", "passed over notes-server 1.1, which is 1 day old, for 1.0",
		"passed over dependencies younger than 3 days: deep 1.1")
	wantNoText(t, out, "release age not checked")
	wantNoText(t, w.read("mcp.lock"), `"1.1"`)

	// uv prefers the wheel that the pinned release gains.
	added := reader("1.0", "POISON")
	added.metadata, added.tag = middle.metadata, "1-py3-none-any"
	x.publishAged(added, oneDay)
	x.publish(wheel{name: "deep", version: "1.2"})
	wantText(t, w.mcpcage(0, "lock", "--update"), "deep 1.0 -> 1.2", "release age not checked",
		"passed over wheels that were added in the last 3 days to reader 1.0")
	w.wantAnswer("reviewed")
}
