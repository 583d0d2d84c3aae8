//go:build linux && full

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/mcpcage/mcpcage/sandbox/install/provenance/provenancetest"
)

// A notary stands before a registry or an index, and adds what the public ones offer: signatures and provenance.
type notary struct {
	*provenancetest.Signer
	inner http.Handler

	mu        sync.Mutex
	documents map[string][]byte // by path
	badlySign string            // a package that gets the signature of other bytes
	isMirror  bool              // it offers nothing
	asked     []string
}

func newNotary(server *httptest.Server, w *workspace) *notary {
	n := &notary{Signer: provenancetest.New(), inner: server.Config.Handler}
	n.documents = map[string][]byte{"/-/npm/v1/keys": n.NPMKeys()}
	server.Config.Handler = n
	w.write(w.home+"/sigstore.json", string(n.TrustedRoot()))
	w.env = append(w.env, "MCPCAGE_SIGSTORE_ROOT="+w.home+"/sigstore.json")
	return n
}

func (n *notary) set(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

// requests returns the paths that were asked for since the last call.
func (n *notary) requests() (paths string) {
	n.set(func() { paths, n.asked = strings.Join(n.asked, "\n"), nil })
	return paths
}

func attestationsPath(name, version string) string {
	return "/-/npm/v1/attestations/" + name + "@" + version
}

func provenancePath(wheel string) string {
	return "/integrity/notes-server/" + strings.Split(wheel, "-")[1] + "/" + wheel + "/provenance"
}

// elsewhere is where the listings say that the documents are. Only their paths may be used.
const elsewhere = "https://public.example"

func (n *notary) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.asked = append(n.asked, r.URL.Path)
	answer := httptest.NewRecorder()
	n.inner.ServeHTTP(answer, r)
	code, body := answer.Code, answer.Body.Bytes()
	var listed map[string]any
	switch document := n.documents[r.URL.Path]; {
	case n.isMirror || code == http.StatusUnauthorized:
	case document != nil:
		code, body = http.StatusOK, document
	case json.Unmarshal(body, &listed) == nil && listed["versions"] != nil:
		n.sign(listed)
		body, _ = json.Marshal(listed)
	case strings.HasPrefix(r.URL.Path, "/simple/"):
		body = regexp.MustCompile(`>[^<>]+\.whl<`).ReplaceAllFunc(body, func(link []byte) []byte {
			if path := provenancePath(strings.Trim(string(link), "<>")); n.documents[path] != nil {
				return fmt.Appendf(nil, " data-provenance=%q%s", elsewhere+path, link)
			}
			return link
		})
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(code)
	_, _ = w.Write(body)
}

func (n *notary) sign(listed map[string]any) {
	name := listed["name"].(string)
	for version, m := range listed["versions"].(map[string]any) {
		dist := m.(map[string]any)["dist"].(map[string]any)
		integrity := dist["integrity"].(string)
		if name == n.badlySign {
			integrity = "sha512-" + strings.Repeat("A", 86) + "=="
		}
		dist["signatures"] = json.RawMessage(n.NPMSignatures(name, version, integrity))
		if path := attestationsPath(name, version); n.documents[path] != nil {
			dist["attestations"] = map[string]any{"url": elsewhere + path}
		}
	}
}

var (
	byAcme     = provenancetest.GitHub("acme/notes", "release.yml")
	byStranger = provenancetest.GitHub("stranger/notes", "release.yml")
)

const acmeInReport = "https://github.com/acme/notes (.github/workflows/release.yml)"

// attestedProject has locked notes-server 1.0.0, which acme published. release adds a version, and returns its hash.
func attestedProject(t *testing.T) (w *workspace, n *notary, release func(version string) string) {
	t.Helper()
	r := newRegistry(t)
	w = r.machine()
	n = newNotary(r.Server, w)
	script, err := os.ReadFile("testdata/scripts/server.cjs")
	must(t, err)
	r.publishReader("1.0.0", "reviewed")
	release = func(version string) string {
		return r.publish(manifest{
			Name: "notes-server", Version: version, Bin: map[string]string{"serve": "server.cjs"},
			Dependencies: map[string]string{"reader": "^1.0.0"},
		}, map[string]string{
			"server.cjs": "#!/usr/bin/env node\n" + string(script), "reader.cjs": `module.exports = require("reader");`,
		}).Integrity
	}
	n.attest("1.0.0", n.NPMAttestations(byAcme, "notes-server", "1.0.0", release("1.0.0")))
	return w, n, release
}

func (n *notary) attest(version string, document []byte) {
	n.set(func() { n.documents[attestationsPath("notes-server", version)] = document })
}

// wantRefused runs a command that must leave the lock as it is, and not even download the new release.
func (n *notary) wantRefused(w *workspace, code int, args ...string) string {
	w.t.Helper()
	lock := w.read("mcp.lock")
	n.requests()
	out := w.mcpcage(code, args...)
	wantNoText(w.t, n.requests(), ".tgz")
	wantExactly(w.t, w.read("mcp.lock"), lock)
	return out
}

func TestAnotherPublisherNeedsAYes(t *testing.T) {
	t.Parallel()
	needProgram(t, "git")
	w, n, release := attestedProject(t)
	out := w.mcpcage(0, "lock", "--", "npx", "-y", "notes-server@1.0.0")
	wantText(t, out, "publisher: "+acmeInReport, "signatures: verified for 2 of 2 packages")
	wantText(t, w.read("mcp.lock"), `publisher.repository = "https://github.com/acme/notes"`)
	w.wantNoTrace("127.0.0.1", "made-up-token")
	w.commitAll()
	n.requests()
	wantText(t, w.mcpcage(0, "show"), "publisher: "+acmeInReport)
	wantText(t, w.stdout("verify", "--offline", "--format", "json"), `"publisher": {`, `"files": "sha256:`)
	wantText(t, w.mcpcage(0, "lock"), "mcp.lock is unchanged")
	wantExactly(t, n.requests(), "")

	hash := release("2.0.0")
	n.attest("2.0.0", n.Forger().NPMAttestations(byAcme, "notes-server", "2.0.0", hash))
	wantText(t, n.wantRefused(w, 3, "lock", "--latest", "--yes"), "the provenance of notes-server 2.0.0 is NOT VALID")
	n.attest("2.0.0", n.NPMAttestations(byStranger, "notes-server", "2.0.0", hash))
	n.set(func() { n.badlySign = "reader" })
	wantText(t, n.wantRefused(w, 3, "lock", "--latest", "--yes"), "signature of reader 1.0.0 is NOT VALID")
	n.set(func() { n.badlySign = "" })

	changed := []string{"HIGH finding: publisher-changed", "1.0.0 came from " + acmeInReport, "github.com/stranger/notes"}
	wantText(t, n.wantRefused(w, 2, "verify", "--latest", "--deny-findings"), changed...)
	// A client's entry with a higher version would be a second server.
	w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "npx", "args": ["-y", "notes-server@2.0.0"]}}}`)
	wantText(t, n.wantRefused(w, 1, "protect", "--fix", "--yes"), changed[1:]...)

	question, report, _ := strings.Cut(w.onTerminal(0, "y", "lock --latest"), "[y/N]")
	wantText(t, question, "publisher-changed")
	wantText(t, report, "publisher-changed", "wrote mcp.lock")
	wantNoText(t, report, "[y/N]")
	wantText(t, w.read("mcp.lock"), `"notes-server@2.0.0"`, "github.com/stranger/notes")
	n.requests()
	wantText(t, w.mcpcage(1, "diff", "--base", "HEAD", "--fail-on", "findings"), changed...)
	wantText(t, w.mcpcage(2, "verify", "--base", "HEAD", "--offline", "--deny-findings"), changed...)
	wantExactly(t, n.requests(), "")
}

// The first line is pinned with no record, on a mirror that passes on signatures and has neither keys nor provenance.
func TestRunLineWithAnotherPublisherWaitsForAYes(t *testing.T) {
	t.Parallel()
	w, n, release := attestedProject(t)
	offered := n.documents
	n.set(func() { n.documents = nil })
	wantText(t, w.mcpcage(0, "run", "--", "npx", "-y", "notes-server@1.0.0"), "signatures not checked: ")

	n.set(func() { n.documents = offered })
	n.attest("2.0.0", n.NPMAttestations(byStranger, "notes-server", "2.0.0", release("2.0.0")))
	line := []string{"run", "--", "npx", "-y", "notes-server@2.0.0"}
	n.requests()
	out := w.mcpcage(3, line...)
	wantText(t, out, "1.0.0 came from "+acmeInReport, "github.com/stranger/notes")
	wantNoText(t, n.requests(), ".tgz")
	w.follow(out)
	w.mcpcage(0, line...)
}

func TestPublisherOfWheels(t *testing.T) {
	t.Parallel()
	x := newIndex(t)
	w := x.machine()
	n := newNotary(x.Server, w)
	w.write("ran/keep", "")
	x.publish(reader("1.0", "reviewed"))
	// publish returns what attests the wheel.
	publish := func(version, tag string) func(*provenancetest.Signer, provenancetest.Publisher) {
		built := x.server(version)
		built.tag = tag
		built.files["launch.py"] = fmt.Sprintf("open(%q, 'w')\n", w.path("ran/"+version)) + built.files["launch.py"]
		name, content := x.build(built)
		x.add(name, content)
		return func(s *provenancetest.Signer, who provenancetest.Publisher) {
			document := s.PyPIProvenance(who, name, fmt.Sprintf("%x", sha256.Sum256(content)))
			n.set(func() { n.documents[provenancePath(name)] = document })
		}
	}
	publish("1.0", "")(n.Signer, byAcme)
	wantText(t, w.mcpcage(0, "lock", "--write", "ran", "--", "uvx", "notes-server"), "publisher: "+acmeInReport)
	publish("1.1", "")(n.Signer, byAcme)
	wantNoText(t, w.mcpcage(0, "lock", "--latest"), "finding", "publisher: not checked")
	w.read("ran/1.1")
	lock := w.read("mcp.lock")
	w.wantNoTrace("127.0.0.1", "made-up-token")

	attest := publish("2.0", "")
	wantText(t, w.mcpcage(3, "lock", "--latest"), "HIGH finding: provenance-lost", "--name notes --latest --yes`")
	attest(n.Signer, provenancetest.GitHub("acme/notes", "test.yml"))
	wantText(t, w.mcpcage(2, "lock", "--update", "--yes", "--deny-findings"), "publisher-changed", "workflows/test.yml")
	// Provenance that can't be checked is no way round the question.
	attest(provenancetest.New(), byAcme)
	wantText(t, w.mcpcage(3, "lock", "--update"), "HIGH finding: publisher-unconfirmed", "--name notes --update --yes`")
	attest(n.Forger(), byAcme)
	wantText(t, w.mcpcage(3, "lock", "--update", "--yes"), "the provenance of notes-server 2.0 is NOT VALID")
	attest(n.Signer, byAcme)
	publish("2.0.0", "py3-none-win_amd64") // to uv, the same release
	wantText(t, w.mcpcage(3, "lock", "--update"), "a wheel of the release has no provenance")
	w.wantAbsent("ran/2.0")
	wantExactly(t, w.read("mcp.lock"), lock)

	// Deleting the captured half doesn't make it a new server.
	w.commitAll()
	upperHalf, _, _ := strings.Cut(lock, "[locked.")
	w.write("mcp.lock", upperHalf)
	wantText(t, w.mcpcage(3, "lock"), "HIGH finding: provenance-lost")
	w.write("mcp.lock", lock)

	ref, puller := newOCIRegistry(t, false).host+"/team/notes:1", newPuller(t)
	w.push("notes", ref)
	puller.write("ran/keep", "")
	wantText(t, puller.mcpcage(0, "pull", ref, "--yes"), "publisher: not checked; the pulled artifact says "+acmeInReport)

	// A mirror leaves the record alone.
	record := regexp.MustCompile(`(?m)(^publisher\..*\n)+`).FindString(lock)
	wantText(t, puller.read("mcp.lock"), record)
	n.set(func() { n.isMirror = true })
	out := w.mcpcage(0, "lock", "--update")
	wantText(t, out, "; 1.1 came from "+acmeInReport, "publisher not checked: the registry offers no provenance\n")
	wantText(t, w.read("mcp.lock"), record, `publisher.version = "1.1"`)
	wantText(t, w.stdout("diff", "--base", "HEAD", "--format", "markdown"), "not checked for 2.0")
	out = w.stdout("diff", "--base", "HEAD", "--fail-on", "findings", "--format", "json")
	wantText(t, out, `"earlier_publisher": {`)
	wantNoText(t, out, `"publisher": {`)

	// The first index that offers provenance compares with the record, though no pin moves.
	n.set(func() { n.isMirror = false })
	wantText(t, w.mcpcage(0, "lock", "--update", "--yes"), "HIGH finding: provenance-lost")
	wantNoText(t, w.read("mcp.lock"), "publisher.")
	wantText(t, w.mcpcage(1, "diff", "--base", "HEAD", "--fail-on", "findings"), "HIGH finding: provenance-lost")
}
