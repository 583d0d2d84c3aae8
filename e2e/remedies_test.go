//go:build linux && full

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/lockfile/advisory/advisorytest"
)

// runRemedy runs the one lock command that a text gives.
func (w *workspace) runRemedy(code int, text string) string {
	w.t.Helper()
	commands := slices.Compact(regexp.MustCompile("`mcpcage lock [^`]*`").FindAllString(text, -1))
	if len(commands) != 1 {
		w.t.Fatalf("want one command, got %q in:\n%s", commands, text)
	}
	return w.mcpcage(code, strings.Fields(strings.Trim(commands[0], "`"))[1:]...)
}

func malwareIn(name string, versions ...string) advisorytest.Record {
	return advisorytest.Record{ID: "MAL-" + name + "-" + versions[0], Name: name, Versions: versions}
}

func TestNpmMalwareIsPassedOver(t *testing.T) {
	t.Parallel()
	r, osv := newRegistry(t), advisorytest.New(t, malwareIn("notes-server", "1.1.0"))
	r.publishAged("deep", "3.1.8", 30*oneDay, nil)
	r.publishAged("deep", "3.1.9", 20*oneDay, nil)
	r.publishAged("deep", "3.2.0", oneDay, nil)
	r.publishAged("middle", "1.0.0", 30*oneDay, map[string]string{"deep": "^3.0.1"})
	r.publishAged("middle", "1.1.0", 20*oneDay, map[string]string{"deep": "3.1.9"})
	for _, version := range []string{"1.0.0", "1.1.0"} {
		r.publishAged("notes-server", version, 20*oneDay, map[string]string{"middle": "^1.0.0"})
	}
	w := r.machine().useOSV(osv.URL)
	wantText(t, w.lockNpx(0), "passed over notes-server 1.1.0, which is known malware (MAL-notes-server-1.1.0), for 1.0.0")
	wantText(t, w.mcpcage(0, "lock", "--latest"), "passed over notes-server 1.1.0", "mcp.lock is unchanged")

	osv.Add(malwareIn("deep", "3.1.9"))
	refusals := w.mcpcage(1, "verify") + w.mcpcage(1, "doctor") + w.mcpcage(1, "audit", "packages")
	wantNoText(t, refusals, "suppress")
	c := w.connect(false)
	c.call("probe", `{"target":""}`)
	said := c.close(3) + c.stderr.String()
	if strings.Count(said, "deep 3.1.9 is known malware") != 1 ||
		strings.Count(said, "`mcpcage ") != strings.Count(said, "`mcpcage lock --update --name notes --lock ") {
		t.Errorf("want the refusal logged once, and one command throughout:\n%s", said)
	}
	wantText(t, w.runRemedy(0, refusals), "deep 3.1.9, which is known malware (MAL-deep-3.1.9), for 3.1.8",
		"middle 1.1.0, which needs known malware (MAL-deep-3.1.9), for 1.0.0", "fixes advisories: 1 malware")

	// The only clean release is young.
	osv.Add(malwareIn("deep", "3.1.8"))
	wantText(t, w.mcpcage(1, "lock", "--update"), "no tree without it was found, because", "deep 3.2.0", "--min-age 0")
}

func TestLatestPassesOverMalware(t *testing.T) {
	t.Parallel()
	r, osv := newRegistry(t), advisorytest.New(t, malwareIn("notes-server", "1.2.0"))
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		r.publishAged("notes-server", version, 20*oneDay, nil)
	}
	w := r.machine().useOSV(osv.URL)
	w.mcpcage(0, "lock", "--", "npx", "-y", "notes-server@1.0.0")
	wantText(t, w.stdout("outdated", "--format", "json"), `"version": "1.1.0"`,
		"passed over 1.2.0, which is known malware")
	osv.Add(malwareIn("notes-server", "1.0.0"))
	preview := w.mcpcage(1, "verify", "--latest")
	wantText(t, preview, "notes: malware in the pinned tree of 1.0.0, which the update to 1.1.0 removes")
	wantText(t, w.useOSV("off").mcpcage(1, "lock", "--latest"), "another tree was not checked: MCPCAGE_OSV is off")
	refusals := preview + w.mcpcage(1, "lock") + w.mcpcage(1, "lock", "--update")
	wantText(t, w.runRemedy(0, refusals), "passed over notes-server 1.2.0")
	wantText(t, upperHalf(w.read("mcp.lock")), "notes-server@1.1.0")
	wantText(t, w.stdout("outdated", "--format", "json"), `"status": "held"`)

	osv.Add(malwareIn("notes-server", "1.1.0"))
	out := w.runRemedy(1, w.mcpcage(1, "verify"))
	wantText(t, out, "no tree without it was found", "hold an earlier version", "`mcpcage remove notes`")
	wantNoText(t, out, "mcpcage lock", "suppress")
}

func TestPythonMalwareIsPassedOver(t *testing.T) {
	t.Parallel()
	x, osv := newIndex(t), advisorytest.New(t)
	condemn := func(name, version string) {
		record := malwareIn(name, version)
		record.Ecosystem = advisory.PyPI
		osv.Add(record)
	}
	for _, version := range []string{"1.0", "1.1"} {
		x.publishAged(reader(version, "reader "+version), 20*oneDay)
		x.publishAged(x.server(version), 20*oneDay)
	}
	w := x.machine().useOSV(osv.URL)
	condemn("notes-server", "1.1")
	wantText(t, w.lockUvx(0), "notes-server@1.0, pinned", "passed over notes-server 1.1, which is known malware")
	condemn("reader", "1.1")
	wantText(t, w.runRemedy(0, w.mcpcage(1, "verify")), "reader 1.1, which is known malware (MAL-reader-1.1), for 1.0")
	w.wantAnswer("reader 1.0")

	condemn("reader", "1.0")
	out := w.mcpcage(1, "lock", "--update")
	wantText(t, out, "no tree without it was found among", "`mcpcage remove notes`")
	wantNoText(t, out, "mcpcage lock")
}

func TestLockSaysHowToTakeAYoungFix(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	osv := advisorytest.New(t, advisorytest.Record{ID: "GHSA-1111", Name: "deep", Fixed: "1.1.0", Severity: "HIGH"})
	r.publishAged("deep", "1.0.0", 30*oneDay, nil)
	r.publishAged("deep", "1.1.0", oneDay, nil)
	r.publishAged("notes-server", "1.0.0", 30*oneDay, map[string]string{"deep": "^1.0.0"})
	w := r.machine().useOSV(osv.URL)
	w.lockNpx(0)
	out := w.runRemedy(0, w.mcpcage(0, "audit", "packages"))
	wantText(t, out, "deep 1.1.0 fixes GHSA-1111, but is too young until 20", "mcp.lock is unchanged")
	wantText(t, w.runRemedy(0, out), "fixes advisories: 1 high")
}
