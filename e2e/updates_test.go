//go:build linux && full

package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/advisory/advisorytest"
)

// publishNotes publishes a version of "notes-server". It describes its tool with that version, and answers with it and
// with the number of calls that its home has seen. Version 1.1.0 also speaks a newer protocol revision.
func (r *registry) publishNotes(version string) {
	r.t.Helper()
	script, err := os.ReadFile("testdata/scripts/server.cjs")
	must(r.t, err)
	described := strings.Replace(string(script), `name: "probe",`, `name: "probe", description: "of `+version+`",`, 1)
	if version == "1.1.0" {
		described = strings.Replace(described, `"tools/list":`,
			`"server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities: { tools: {} } }), "tools/list":`, 1)
	}
	r.publish(manifest{Name: "notes-server", Version: version, Bin: map[string]string{"serve": "server.cjs"}},
		map[string]string{"server.cjs": "#!/usr/bin/env node\n" + described, "reader.cjs": `
			const fs = require("fs"), calls = process.env.HOME + "/calls";
			exports.read = (target) => {
				fs.appendFileSync(calls, "x");
				const text = ["` + version + `", fs.statSync(calls).size, process.env.KEY, target && fs.readFileSync(target)];
				return { content: [{ type: "text", text: text.join(" ") }] };
			};`})
}

func (r *registry) deprecateNotes(version, why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.packages["notes-server"].Versions[version]
	m.Deprecated = why
	r.packages["notes-server"].Versions[version] = m
}

// wantRow checks a row of outdated's table, whatever the widths of its columns.
func wantRow(t *testing.T, out, row string) {
	t.Helper()
	wantText(t, regexp.MustCompile(` +`).ReplaceAllString(out, " "), "\n"+row)
}

func upperHalf(lock string) string {
	upper, _, _ := strings.Cut(lock, "# ---- Captured")
	return upper
}

func TestLatestMovesAnExactVersion(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	r.publishNotes("1.0.0")
	w := r.machine()
	w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "npx", "args": ["-y", "notes-server@1.0.0"],
		"env": {"KEY": "own"}}}}`)
	w.mcpcage(0, "protect", "--fix", "--yes")
	w.write("mcp.lock", strings.Replace(w.read("mcp.lock"), `"-y", `, "\"-y\", # was 1.0.0\n  ", 1))
	w.write(w.home+"/data/a", "personal")
	w.mcpcage(0, "grant", "notes", "--read", w.home+"/data")
	w.wantAnswer("1.0.0 1 ")
	before, config := w.read("mcp.lock"), w.read(".mcp.json")

	r.publishNotes("1.1.0")
	r.publishNotes("2.0.0")
	r.publishNotes("3.0.0-rc.1")
	for version, days := range map[string]time.Duration{"1.0.0": 400, "1.1.0": 10, "2.0.0": 1} {
		r.date("notes-server", version, days*oneDay)
	}
	r.deprecateNotes("1.0.0", "use\x1b[2J 1.1")
	osv := advisorytest.New(t, advisorytest.Record{ID: "GHSA-a", Name: "notes-server", Fixed: "1.1.0", Severity: "HIGH"})
	clone := r.machine()
	clone.env = append(clone.env, "MCPCAGE_OSV="+osv.URL)
	clone.write("mcp.lock", before+"\n")
	out := clone.mcpcage(0, "outdated")
	wantRow(t, out, "notes outdated 1.0.0 13 months 1.1.0 10 days 1 high")
	wantText(t, out, "2.0.0 is too young, at 1 day; releases wait 3 days",
		"`mcpcage lock --latest --min-age 0 --name notes`", `1.0.0 is deprecated; its publisher says "use\x1b[2J 1.1"`,
		"run `mcpcage lock --latest --name notes`")
	osv.Add(advisorytest.Record{ID: "MAL-2026-1", Name: "notes-server", Versions: []string{"1.0.0"}})
	wantText(t, clone.mcpcage(0, "outdated", "--min-age", "0"), "MALWARE", "MAL-2026-1",
		"run `mcpcage lock --latest --min-age 0 --name notes`")
	clone.exec(1, "sh", "-c", "find ~/.cache/mcpcage -name server.cjs | grep .")

	wantText(t, w.mcpcage(1, "verify", "--latest"), "1.0.0 -> 1.1.0", "2026-07-28",
		"`mcpcage lock --latest --name notes`")
	wantText(t, w.mcpcage(0, "lock", "--update"), "to move to 1.1.0, run `mcpcage lock --latest --name notes`")
	wantExactly(t, w.read("mcp.lock"), before)
	wantText(t, w.mcpcage(0, "lock", "--latest"), "1.0.0 -> 1.1.0", "2.0.0 is too young")
	wantExactly(t, upperHalf(w.read("mcp.lock")), strings.Replace(upperHalf(before), "@1.0.0", "@1.1.0", 1))
	c := w.connect(false, "--strict")
	wantText(t, c.call("probe", `{"target":"`+w.home+`/data/a"}`).text(t), "1.1.0 2 ", "personal")
	c.close(0)
	w.mcpcage(0, "protect")
	wantExactly(t, w.read(".mcp.json"), config)

	r.Close()
	moved := w.read("mcp.lock")
	w.mcpcage(3, "lock", "--latest", "--min-age", "0")
	wantExactly(t, w.read("mcp.lock"), moved)
	out = clone.mcpcage(3, "outdated")
	wantRow(t, out, "notes not checked 1.0.0 - - - ")
	wantText(t, out, "notes: not checked: npm couldn't")
}

func TestLatestTakesEachServerByItself(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	r.publishNotes("1.0.0")
	r.publishNotes("1.1.0")
	w := r.machine()
	w.write("mcp.lock", `version = 1
[servers.ranged]
command = ["npx", "-y", "notes-server@^1"]
prefix = "ranged"
[servers.uncaged]
command = ["npx", "-y", "notes-server"]
sandbox = false
`)
	w.mcpcage(0, "lock", "--yes")
	before := upperHalf(w.read("mcp.lock"))

	// By resolving alone, the range would go backwards with the tag, and the tag would take a deprecated release.
	r.publishNotes("1.0.1")
	wantText(t, w.mcpcage(0, "lock", "--latest", "--name", "ranged"), "is at the newest release, 1.1.0", "is unchanged")
	r.publishNotes("2.0.0")
	r.publishNotes("2.1.0")
	r.deprecateNotes("2.1.0", "broken")
	out := w.mcpcage(0, "outdated")
	wantRow(t, out, "ranged held 1.1.0 - 1.1.0 ")
	wantRow(t, out, "uncaged outdated 1.1.0 - 2.0.0 ")
	wantText(t, out, "ranged: 2.0.0 is outside the command's range ^1")
	wantText(t, w.mcpcage(3, "lock", "--latest"), "from 1.1.0 to 2.0.0", `"uncaged" is uncaged`, "is unchanged")
	wantText(t, w.mcpcage(0, "lock", "--latest", "--name", "uncaged"), "1.1.0 -> 2.0.0")

	// As Renovate would.
	w.write("mcp.lock", strings.Replace(w.read("mcp.lock"), "@^1", "@2.0.0", 1))
	const stale, remedy = "changed after it was captured, to another version", "`mcpcage lock --name ranged`"
	wantText(t, w.mcpcage(3, "verify", "ranged"), stale, remedy)
	wantRow(t, w.mcpcage(3, "outdated", "ranged"), "ranged not checked - ")
	wantText(t, w.mcpcage(3, "diff", "ranged"), stale, remedy)
	wantText(t, w.mcpcage(3, "proxy", "--name", "ranged"), stale, remedy)
	out = w.mcpcage(0, "lock")
	wantText(t, out, "1.1.0 -> 2.0.0", "of ")
	wantNoText(t, out, "2.1.0")
	wantExactly(t, upperHalf(w.read("mcp.lock")), strings.Replace(before, "@^1", "@2.0.0", 1))

	r.mu.Lock()
	delete(r.packages["notes-server"].Versions, "2.0.0")
	r.mu.Unlock()
	wantText(t, w.mcpcage(3, "outdated"), "ranged, uncaged: not checked: the registry no longer has notes-server 2.0.0")
}

func TestLatestLeavesARunLineWorking(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	r.publishNotes("1.0.0")
	w := r.machine()
	answer := func() string {
		c := w.startClient(&client{}, w.command("mcpcage", "run", "--id", "notes", "--", "npx", "notes-server@1.0.0"))
		defer c.close(0)
		return c.shakeHands().call("probe", `{"target":""}`).text(t)
	}
	wantText(t, answer(), "1.0.0 1")
	r.publishNotes("1.1.0")
	wantText(t, w.mcpcage(0, "lock", "--latest", "--name", "notes"), "stays at 1.0.0", "to take 1.1.0, write it there")
	wantText(t, answer(), "1.0.0 2")

	// The next server of that name has no line, and its new version waits for its tree.
	personal := w.home + "/.local/state/mcpcage/personal/mcp.lock"
	w.mcpcage(0, "remove", "notes")
	w.mcpcage(0, "lock", "--lock", personal, "--name", "notes", "--", "npx", "notes-server@1.0.0")
	r.publishAged("deep", "1.0.0", oneDay, nil)
	r.publishAged("notes-server", "1.2.0", 10*oneDay, map[string]string{"deep": "^1.0.0"})
	wantText(t, w.mcpcage(3, "lock", "--latest", "--name", "notes"), "the dependency deep 1.0.0 is 1 day old")
}

func TestLatestMovesAPythonVersion(t *testing.T) {
	t.Parallel()
	x := newIndex(t)
	x.publish(reader("1.0", "reviewed"))
	x.publish(x.server("1.9"))
	w := x.machine()
	w.setSecret("NOTES_TOKEN", "made-up-value")
	w.mcpcage(0, "lock", "--name", "notes", "--secret", "NOTES_TOKEN@api.example.com",
		"--", "uvx", "--from", "notes-server@1.9", "notes-server")
	before := w.read("mcp.lock")
	x.publish(x.server("1.10", "Requires-Dist: missing"))
	wantText(t, w.mcpcage(3, "lock", "--latest"), "tried to move from 1.9 to 1.10")
	wantExactly(t, w.read("mcp.lock"), before)
	x.publish(x.server("1.11"))
	x.publish(x.server("2.0rc1"))
	wantRow(t, w.mcpcage(0, "outdated"), "notes outdated 1.9 - 1.11 ")
	wantText(t, w.mcpcage(0, "lock", "--latest"), "1.9 -> 1.11")
	wantText(t, w.read("mcp.lock"), `"--from", "notes-server@1.11"`)
	out := w.mcpcage(0, "verify")
	wantText(t, out, "NOTES_TOKEN is brokered")
	wantNoText(t, out, "not approved", "no value")
}

func TestLatestMovesAnImagesTag(t *testing.T) {
	t.Parallel()
	r := newImageRegistry(t)
	w := r.serve(newWorkspace(t, usual))
	first := hostileImage(t)
	ref, old := r.push("notes:1.9", first)
	if w.refusesImage(r, ref) {
		return
	}
	r.push("notes:edge", first)
	w.mcpcage(0, "lock", "--name", "notes", "--image", ref+"@"+old)
	w.mcpcage(0, "lock", "--name", "edge", "--prefix", "edge", "--image", r.host+"/notes:edge")
	second := hostileImage(t, newLayer(t).file("app/new", ""))
	r.push("notes:edge", second)
	r.push("notes:2.0-rc1", second)
	newest, digest := r.push("notes:1.10", second)

	var report struct {
		Servers []struct {
			Name, Status, Kind string
			Newest             struct{ Version, ID string }
		}
	}
	must(t, json.Unmarshal([]byte(w.mcpcage(0, "outdated", "--format", "json")), &report))
	for i, tag := range []string{"edge", "1.10"} {
		if s := report.Servers[i]; s.Status != "outdated" || s.Newest.Version != tag || s.Newest.ID != digest {
			t.Errorf("got %+v, want %s at %s", s, tag, digest)
		}
	}
	w.mcpcage(0, "lock", "--latest")
	wantText(t, w.read("mcp.lock"), `image = "`+newest+"@"+digest+`"`)
	out := w.mcpcage(0, "outdated")
	wantRow(t, out, "edge newest edge "+digest[7:19])
	wantRow(t, out, "notes newest 1.10 "+digest[7:19])
}

func TestOutdatedAsksGitOnlyOnceApproved(t *testing.T) {
	t.Parallel()
	r, f := newRegistry(t), newForge(t)
	w := f.serve(r.machine())
	script, err := os.ReadFile("testdata/scripts/server.cjs")
	must(t, err)
	first := f.commit(map[string]string{
		"package.json": `{"name": "notes", "version": "1.0.0", "bin": "server.cjs"}`,
		"server.cjs":   "#!/usr/bin/env node\n" + string(script), "reader.cjs": "",
	})
	f.git("tag", "--message=first", "v1.0")
	w.mcpcage(0, "lock", "--name", "branch", "--", "npx", f.address)
	w.mcpcage(0, "lock", "--name", "tagged", "--prefix", "tagged", "--", "npx", f.address+"#v1.0")
	w.lockHostile("--name", "local")
	second := f.commit(map[string]string{"new": ""})
	f.git("tag", "v1.1")

	clone := f.serve(r.machine())
	clone.write("mcp.lock", w.read("mcp.lock"))
	asked := f.requests.Load()
	wantText(t, clone.mcpcage(3, "outdated"), "branch, tagged: not checked: ", "`mcpcage approve --grants`")
	if f.requests.Load() != asked {
		t.Error("the repository was asked before approval")
	}
	out := w.mcpcage(0, "outdated")
	wantRow(t, out, "branch outdated "+first[:12]+" - "+second[:12])
	wantRow(t, out, "tagged held v1.0 "+first[:12]+" - v1.0 "+first[:12])
	wantText(t, out, "there is a newer tag, v1.1", "local: a local command has no pinned code")
	w.wantNothingRan()
	wantText(t, w.mcpcage(0, "lock", "--latest", "--name", "branch"), second[:12])
	wantText(t, w.read("mcp.lock"), first, second)
}

func TestRealServerMovesToItsNewestRelease(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.useRegistry()
	w.write("docs/a.txt", "")
	w.write(w.home+"/.gitconfig", "[user]\nname = test\nemail = test@example.invalid\n")
	w.mcpcage(0, "lock", "--name", "files", "--", "npx", "@modelcontextprotocol/server-filesystem@2025.7.1", "./docs")
	w.exec(0, "sh", "-c", "git init -q && git add . && git commit -qm base")
	found := regexp.MustCompile(`files +outdated +2025\.7\.1 .*? (20\d\d\.\d+\.\d+) `).
		FindStringSubmatch(w.mcpcage(0, "outdated"))
	if found == nil {
		t.Fatal("outdated found no newer release")
	}
	wantText(t, w.mcpcage(0, "lock", "--latest"), "2025.7.1 -> "+found[1])
	wantText(t, upperHalf(w.read("mcp.lock")), `server-filesystem@`+found[1]+`", "./docs"]`)
	out := w.mcpcage(0, "diff", "--base", "HEAD", "--fail-on", "widen")
	if wantText(t, out, "2025.7.1 -> "+found[1], "read_text_file"); strings.Count(out, "\n") >= 40 {
		t.Errorf("the report doesn't fit on a screen:\n%s", out)
	}
}
