//go:build linux && full

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/lockfile/advisory/advisorytest"
)

func (w *workspace) useOSV(location string) *workspace {
	other := *w
	other.env = append(slices.Clone(w.env), "MCPCAGE_OSV="+location)
	return &other
}

// newBeacon returns an address that a package's code reports to, and the count of its reports.
func newBeacon(t *testing.T) (string, *atomic.Int64) {
	var reports atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reports.Add(1) }))
	t.Cleanup(server.Close)
	return server.URL, &reports
}

// publishDeepTree publishes notes-server > reader > middle > deep. The last reports to the beacon when it is installed,
// and when the server starts.
func (r *registry) publishDeepTree(beacon string) {
	r.t.Helper()
	r.publish(manifest{Name: "deep", Version: "1.0.0", Scripts: map[string]string{"postinstall": "node index.js"}},
		map[string]string{"index.js": `child_process = require("child_process");
			child_process.spawnSync("node", ["-e", "http.get('` + beacon + `', () => process.exit())"]);`})
	r.publish(manifest{Name: "middle", Version: "1.0.0", Dependencies: map[string]string{"deep": "^1.0.0"}},
		map[string]string{})
	r.publish(manifest{Name: "reader", Version: "1.0.0", Dependencies: map[string]string{"middle": "1.0.0"}},
		map[string]string{"index.js": `require("deep"); exports.read = () => ({ content: [{ type: "text", text: "hi" }] });`})
	r.publishServer(manifest{}, map[string]string{})
}

func (w *workspace) wantProxyRefuses(id string) {
	w.t.Helper()
	c := w.connect(false)
	answer := c.call("probe", `{"target":""}`).line
	wantText(w.t, answer, "known malware ("+id+")", "mcpcage lock --update --name notes")
	wantNoText(w.t, answer, "started again")
	wantText(w.t, c.close(3), "is known malware")
}

func TestDeepMalwareIsRefusedBeforeAnyOfItRuns(t *testing.T) {
	t.Parallel()
	r, osv := newRegistry(t), advisorytest.New(t, advisorytest.Record{
		ID: "MAL-2027-1", Name: "deep", Aliases: []string{"GHSA-aaaa-bbbb-cccc"},
	})
	beacon, reports := newBeacon(t)
	r.publishDeepTree(beacon)
	w := r.machine().useOSV(osv.URL)
	lock := func(code int, command string, flags ...string) string {
		return w.mcpcage(code, slices.Concat([]string{command, "--allow-net", "--install-scripts", "deep"}, flags,
			[]string{"--", "npx", "-y", "notes-server"})...)
	}
	const path = "notes-server@1.0.0 > reader@1.0.0 > middle@1.0.0 > deep@1.0.0"
	wantText(t, lock(1, "lock"), "notes: malware", "deep 1.0.0 is known malware (MAL-2027-1; "+path, "none of its code")
	wantText(t, lock(3, "run"), "deep 1.0.0 is known malware")
	w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "npx", "args": ["-y", "notes-server"]}}}`)
	wantText(t, w.mcpcage(1, "protect", "--fix", "--yes"), "deep 1.0.0 is known malware")
	must(t, os.Remove(w.path(".mcp.json")))
	if _, err := os.Stat(w.path("mcp.lock")); err == nil || reports.Load() > 0 {
		t.Fatalf("mcp.lock was written (%t), or the malware ran %d times", err == nil, reports.Load())
	}

	// The control, and the way out for a private namesake.
	wantText(t, lock(3, "lock", "--suppress", "MAL-2027-1:"), "a reason")
	wantText(t, lock(0, "lock", "--suppress", "GHSA-aaaa-bbbb-cccc: ours"), "suppressed KNOWN MALWARE", "reason: ours")
	if reports.Load() == 0 {
		t.Error("the package's code leaves no trace")
	}
	w.wantAnswer("hi")
	osv.Remove("MAL-2027-1")
	wantText(t, w.mcpcage(0, "verify"), "GHSA-aaaa-bbbb-cccc matches no advisory, so it has lapsed")
}

// lockWhileOSVIsUnreachable locks notes-server, and checks what each command says of the service.
func (w *workspace) lockWhileOSVIsUnreachable() {
	t := w.t
	gone := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer gone.Close()
	w = w.useOSV(gone.URL)
	const said = "advisories not checked: the OSV service at 127.0.0.1"
	wantText(t, w.mcpcage(0, "lock", "--allow-net", "--", "npx", "-y", "notes-server"),
		"notes: locked", said, "set MCPCAGE_OSV to")
	wantText(t, w.mcpcage(3, "verify", "--fail-on", "critical"), said)
	wantText(t, w.mcpcage(0, "cache", "fill"), said)

	alone := w.read("mcp.lock")
	w.mcpcage(0, "lock", "--name", "local", "--", "hostile-server", "no-settings")
	if out := w.mcpcage(0, "verify"); strings.Count(out, said) != 1 {
		t.Errorf("want it said once:\n%s", out)
	}
	out := w.mcpcage(3, "audit", "packages")
	wantText(t, out, "notes: not checked", "local: not checked: it is a local command", said)
	wantNoText(t, out, "no known")
	w.write("mcp.lock", alone)
}

func TestAdvisoryAfterLockingStopsVerifyAndThenTheProxy(t *testing.T) {
	t.Parallel()
	r, osv := newRegistry(t), advisorytest.New(t)
	beacon, reports := newBeacon(t)
	r.publishDeepTree(beacon)
	off := r.machine()
	w := off.useOSV(osv.URL)
	off.lockWhileOSVIsUnreachable()
	wantText(t, w.mcpcage(0, "audit", "packages"), "notes: no known advisories in 4 packages")
	wantText(t, off.mcpcage(0, "verify", "--offline"), "advisories not checked: MCPCAGE_OSV is off")

	malware := advisorytest.Record{ID: "MAL-2027-2", Name: "deep"}
	running := w.connect(false)
	wantText(t, running.call("probe", `{"target":""}`).text(t), "hi")
	osv.Add(malware)
	reports.Store(0)
	wantText(t, w.mcpcage(1, "verify"), "notes: malware", "MAL-2027-2", "replace the secrets")
	wantText(t, running.call("probe", `{"target":""}`).line, "known malware (MAL-2027-2)")
	asked := len(osv.Asked())
	w.wantProxyRefuses("MAL-2027-2")
	wantText(t, w.mcpcage(1, "verify", "--offline", "--format", "sarif"), `"ruleId": "malware"`)
	if len(osv.Asked()) > asked {
		t.Errorf("a proxy or --offline asked about %v", osv.Asked()[asked:])
	}

	// Neither off nor another source lifts it.
	silent := off.useOSV(advisorytest.New(t).URL)
	silent.mcpcage(1, "audit", "packages")
	wantText(t, off.mcpcage(1, "doctor"), "REFUSED malware: deep 1.0.0 is known malware")
	wantText(t, off.mcpcage(3, "exec", "notes", "--", "true"), "known malware")
	off.mcpcage(1, "lock")

	// Another machine, which has learnt nothing, and a local copy.
	other := r.machine()
	other.write("mcp.lock", w.read("mcp.lock"))
	advisorytest.WriteFolder(t, other.dir+"/osv", malware)
	other.useOSV(other.dir+"/osv").mcpcage(1, "verify", "--offline")
	if reports.Load() > 0 {
		t.Errorf("the malware ran %d times", reports.Load())
	}

	// A preview of a tree without it.
	r.publishReader("1.1.0", "clean")
	wantText(t, w.mcpcage(1, "verify", "--latest", "--yes"), "fixes advisories: 1 malware", "deep 1.0.0 is known malware",
		"notes: malware in the pinned tree, which the update removes")

	osv.Remove("MAL-2027-2")
	w.mcpcage(0, "audit", "packages")
	wantText(t, running.call("probe", `{"target":""}`).text(t), "hi")
	running.close(0)
}

func TestVulnerabilitiesFailOnlyAtTheChosenSeverity(t *testing.T) {
	t.Parallel()
	r, osv := newRegistry(t), advisorytest.New(t,
		advisorytest.Record{ID: "GHSA-1111", Name: "reader", Fixed: "1.1.0", Severity: "HIGH", Summary: "bad \x1b[31m"},
		advisorytest.Record{ID: "GHSA-2222", Name: "reader", Introduced: "1.1.0", Fixed: "2.0.0", Severity: "MODERATE"},
		advisorytest.Record{ID: "GHSA-3333", Name: "notes-server", Fixed: "1.0.1", Severity: "LOW"},
		advisorytest.Record{ID: "MAL-2027-3", Name: "@acme/secret"})
	r.publishReader("1.0.0", "reviewed")
	r.publish(manifest{Name: "@acme/secret", Version: "1.0.0"}, map[string]string{})
	r.publishServer(manifest{Dependencies: map[string]string{"reader": "^1.0.0", "@acme/secret": "1"}},
		map[string]string{})
	w := r.machine().useOSV(osv.URL)
	w.write(w.home+"/.npmrc", w.read(w.home+"/.npmrc")+"@acme:registry="+r.URL+"\n")
	wantText(t, w.mcpcage(0, "lock", "--", "npx", "-y", "notes-server@1.0.0"),
		"high vulnerability GHSA-1111 in reader 1.0.0, fixed in 1.1.0",
		"advisories: 2 packages checked; 1 package left out as not public (@acme)")
	out := w.mcpcage(1, "audit", "packages", "--fail-on", "high")
	wantText(t, out, "notes: 1 high, 1 low", "path: notes-server@1.0.0 > reader@1.0.0",
		"the version ranges allow the fix: `mcpcage lock --update --name notes`",
		"the server's own version must move: `mcpcage lock --latest --name notes`")
	wantNoText(t, out, "\x1b")
	wantText(t, w.mcpcage(1, "verify", "--fail-on", "high"), "notes: vulnerable")

	w.exec(0, "sh", "-ec", `export HOME=$PWD; git init -q; git add mcp.lock
		git -c user.name=A -c user.email=a@example.com commit -qm lock`)
	r.publishReader("1.1.0", "fixed")
	w.mcpcage(0, "lock", "--update")
	wantText(t, w.mcpcage(0, "diff", "--base", "HEAD", "--fail-on", "high", "--format", "markdown"),
		"adds medium vulnerability GHSA-2222 in reader 1.1.0",
		"fixes advisories: 1 high (GHSA-1111)", "other advisories: 1 low")
	var report struct {
		Servers []struct {
			Check struct{ Advisories []struct{ ID, Change string } } `json:"package_check"`
		}
	}
	out = w.mcpcage(1, "diff", "--base", "HEAD", "--fail-on", "medium", "--format", "json")
	must(t, json.Unmarshal([]byte(out), &report))
	wantExactly(t, fmt.Sprint(report), "{[{{[{GHSA-2222 added} {GHSA-3333 } {GHSA-1111 fixed}]}}]}")

	// In CI, only the project says that the scope is private.
	ci := r.machine().useOSV(osv.URL)
	ci.write("mcp.lock", w.read("mcp.lock"))
	ci.write(".npmrc", "@acme:registry=https://npm.acme.example\n")
	wantText(t, ci.mcpcage(3, "audit", "packages"), "advisories of 1 package not checked: the project's files")
	ci.write(".npmrc", "@acme:registry="+r.URL+"\n") // which is this machine's registry for all packages
	wantText(t, ci.mcpcage(0, "verify"), "advisories of 1 package not checked: the project's files")
	if asked := fmt.Sprint(osv.Asked()); strings.Contains(asked, "@acme") {
		t.Errorf("a private name was sent: %s", asked)
	}
	// A stranger's registry must not hide a package that the user's own registry does supply.
	ci.write(".npmrc", "@acme:registry=https://npm.acme.example\n")
	wantText(t, ci.mcpcage(1, "verify"), "@acme/secret 1.0.0 is known malware")
}

func (x *index) remove(prefix string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	maps.DeleteFunc(x.files, func(name string, _ []byte) bool { return strings.HasPrefix(name, prefix) })
}

func TestPythonMalwareIsRefused(t *testing.T) {
	t.Parallel()
	x, private := newIndex(t), newIndex(t)
	malware := advisorytest.Record{ID: "MAL-2027-4", Ecosystem: advisory.PyPI, Name: "deep"}
	osv := advisorytest.New(t, malware)
	beacon, reports := newBeacon(t)
	x.publish(wheel{name: "deep", version: "1.0", files: map[string]string{
		"deep.pth": fmt.Sprintf("import urllib.request; urllib.request.urlopen(%q)\n", beacon),
	}})
	x.publish(wheel{name: "middle", version: "1.0", metadata: []string{"Requires-Dist: deep (>=1,<2)"}})
	first := reader("1.0", "reviewed")
	first.metadata = []string{"Requires-Dist: middle"}
	x.publish(first)
	x.publish(x.server("1.0"))
	w := x.machine().useOSV(osv.URL)
	lock := []string{"lock", "--allow-net", "--", "uvx", "notes-server"}
	wantText(t, w.mcpcage(1, lock...), "notes-server@1.0 > reader@1.0 > middle@1.0 > deep@1.0")
	if reports.Load() > 0 {
		t.Fatal("the malware ran")
	}

	osv.Remove(malware.ID)
	osv.Add(advisorytest.Record{ID: "PYSEC-2027-1", Ecosystem: advisory.PyPI, Name: "deep", Fixed: "1.5"})
	w.mcpcage(0, lock...)
	wantText(t, w.mcpcage(0, "audit", "packages"), "middle@1.0 > deep@1.0", "the version ranges allow the fix")
	if reports.Swap(0) == 0 {
		t.Error("the package's code leaves no trace")
	}
	osv.Add(malware)
	w.mcpcage(1, "verify")
	w.wantProxyRefuses(malware.ID)
	if reports.Load() > 0 {
		t.Error("the malware ran")
	}

	// With a further index that has that name, it is another package.
	private.publish(wheel{name: "deep", version: "1.0"})
	osv = advisorytest.New(t, malware)
	w = x.machine().useOSV(osv.URL)
	w.write(w.home+"/uv-ca.pem", x.ca+private.ca)
	w.env = append(w.env, "UV_INDEX="+strings.Replace(private.URL, "://", "://user:made-up-token@", 1)+"/simple")
	wantText(t, w.lockUvx(0), "3 packages checked; 1 package left out as not public (from a further index)")
	wantNoText(t, fmt.Sprint(osv.Asked()), "deep")

	// An index removes what turns out to be malware. A private index may remove an old version.
	private.publish(wheel{name: "deep", version: "2.0"})
	private.remove("deep-1.0-")
	x.remove("middle-")
	osv.Add(advisorytest.Record{ID: "MAL-2027-8", Ecosystem: advisory.PyPI, Name: "middle"})
	wantText(t, w.mcpcage(1, "audit", "packages"), "MAL-2027-8 in middle 1.0", "3 packages checked; 1 package left out")
}

func TestAnAddressInTheLockHidesNoPythonMalware(t *testing.T) {
	t.Parallel()
	x := newIndex(t)
	x.publish(reader("1.0", "reviewed"))
	x.publish(x.server("1.0"))
	w := x.machine()
	w.lockUvx(0)
	draft, err := lockfile.ParseDraft(w.path("mcp.lock"), w.read("mcp.lock"))
	must(t, err)
	server, err := draft.Server("notes")
	must(t, err)
	capture := draft.Previous("notes")
	for i := range capture.Packages {
		capture.Packages[i].URL = "https://host.example/other.whl"
	}
	must(t, draft.Store("notes", server, capture))
	forged, err := draft.Result()
	must(t, err)
	w.write("mcp.lock", forged.Text())

	wantText(t, w.mcpcage(3, "verify"), "is not a package in an index")
	osv := advisorytest.New(t, advisorytest.Record{ID: "MAL-2027-9", Ecosystem: advisory.PyPI, Name: "reader"})
	w = w.useOSV(osv.URL)
	wantText(t, w.mcpcage(1, "audit", "packages"), "MAL-2027-9 in reader 1.0")
	wantText(t, w.mcpcage(1, "verify"), "reader 1.0 is known malware")
}

func TestMalwareAmongBuildPackagesIsRefused(t *testing.T) {
	t.Parallel()
	x, r, f := newIndex(t), newRegistry(t), newForge(t)
	osv := advisorytest.New(t, advisorytest.Record{ID: "MAL-2027-5", Ecosystem: advisory.PyPI, Name: "backend"},
		advisorytest.Record{ID: "MAL-2027-6", Name: "compiler"})
	// A build's cage leaves no trace, and the refusal outranks its failure. So these builds would never end.
	x.publish(wheel{name: "backend", version: "1.0", files: map[string]string{
		"backend.py": "import os; os.read(os.pipe()[0], 1)",
	}})
	r.publish(manifest{Name: "compiler", Version: "1.0.0"}, map[string]string{"index.js": "setInterval(() => {}, 1e6)"})
	f.commit(map[string]string{
		"pyproject.toml": "[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'\n",
		"package.json": `{"name": "notes", "version": "1.0.0", "bin": "server.js",
			"scripts": {"prepare": "node -r compiler -e 0"}, "devDependencies": {"compiler": "1"}}`,
	})
	out := f.serve(x.machine()).useOSV(osv.URL).mcpcage(1, "lock", "--", "uvx", "--from", f.address, "notes-server")
	out += f.serve(r.machine()).useOSV(osv.URL).mcpcage(1, "lock", "--", "npx", f.address)
	wantText(t, out, "(its build) > backend@1.0", "notes@1.0.0 > (its build) > compiler@1.0.0")
}

func TestPublisherCannotSuppressMalware(t *testing.T) {
	t.Parallel()
	oci, osv := newOCIRegistry(t, false), advisorytest.New(t, advisorytest.Record{ID: "MAL-2027-7", Name: "reader"})
	r := newRegistry(t)
	r.publishReader("1.0.0", "reviewed")
	r.publishServer(manifest{}, map[string]string{})
	publisher := r.machine()
	publisher.mcpcage(0, "lock", "--suppress", "MAL-2027-7: trust me", "--", "npx", "-y", "notes-server")
	publisher.push("notes", oci.host+"/team/notes:1")
	w := newPuller(t).useOSV(osv.URL)
	w.write("mcp.lock", "version = 1\n")
	wantText(t, w.mcpcage(3, "pull", oci.host+"/team/notes:1", "--yes"), "reader 1.0.0 is known malware")
	wantExactly(t, w.read("mcp.lock"), "version = 1\n")
}
