package install

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox/install/provenance"
	"github.com/mcpcage/mcpcage/sandbox/install/provenance/provenancetest"
)

func TestAttributionOfWheels(t *testing.T) {
	signer, acme := provenancetest.New(), provenancetest.GitHub("acme/a", "release.yml")
	pages := map[string]string{}
	hashOf := func(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }
	pinned := map[string][]string{} // by project and major version
	// file lists a file with provenance by a publisher, or with none for nil.
	file := func(name string, by *provenancetest.Publisher) string {
		address, hash := "null", hashOf(name)
		release := name[:strings.Index(name, "-")+2]
		pinned[release] = append(pinned[release], "sha256:"+hash)
		if by != nil {
			pages["/integrity/"+name] = string(signer.PyPIProvenance(*by, name, hash))
			address = `"https://public.example/integrity/` + name + `"`
		}
		return fmt.Sprintf(`{"filename": %q, "hashes": {"sha256": %q}, "provenance": %s}`, name, hash, address)
	}
	project := func(name, api string, files ...string) {
		const page = `{"meta": {"api-version": %q}, "files": [%s]}`
		pages["/simple/"+name+"/"] = fmt.Sprintf(page, api, strings.Join(files, ","))
	}
	project("source", "1.3", file("source-2-py3-none-any.whl", &acme), file("source-2.tar.gz", nil))
	project("mixed", "1.3", file("mixed-2-py3-none-any.whl", &acme),
		file("mixed-2-py3-none-win32.whl", new(provenancetest.GitHub("other/a", "release.yml"))))
	project("unserved", "1.3", file("unserved-2-py3-none-any.whl", &acme))
	delete(pages, "/integrity/unserved-2-py3-none-any.whl")
	project("links", "1.3", file("links-1-py3-none-any.whl", &acme), file("links-2-py3-none-any.whl", &acme))
	delete(pages, "/integrity/links-1-py3-none-any.whl")
	delete(pages, "/integrity/links-2-py3-none-any.whl")
	project("lacking", "1.3", file("lacking-1-py3-none-any.whl", &acme), file("lacking-2-py3-none-any.whl", &acme))
	delete(pages, "/integrity/lacking-2-py3-none-any.whl")
	project("respelt", "1.3", file("respelt-2-py3-none-any.whl", &acme), file("respelt-2.0-py3-none-win32.whl", nil))
	project("hidden", "1.3", file("hidden-2-py3-none-any.whl", &acme))
	file("hidden-2-py3-none-win32.whl", nil)
	project("swapped", "1.3", file("swapped-1-1-py3-none-any.whl", nil), file("swapped-2-py3-none-any.whl", nil))
	pinned["swapped-1"] = []string{"sha256:" + hashOf("a wheel that was deleted")}
	project("stripped", "1.3", file("stripped-1-py3-none-any.whl", nil), file("stripped-2-py3-none-any.whl", nil))
	project("deleted", "1.3", file("deleted-2-py3-none-any.whl", nil))
	project("sparse", "1.1", file("sparse-2-py3-none-any.whl", nil))

	own := strings.Replace(servePages(t, pages), "://", "://user:made-up@", 1)
	dir := folderWith(t, map[string]string{
		"uv.toml": fmt.Sprintf("[[index]]\nurl = '%s/simple'\ndefault = true\n", own), "root": string(signer.TrustedRoot()),
	})
	t.Setenv("UV_CONFIG_FILE", dir+"/uv.toml")
	t.Setenv(provenance.RootVariable, dir+"/root")
	c := NewCatalog(t.Context())
	defer c.Close()
	attribution := func(name string) Attribution {
		pin := lockfile.Package{Name: name, Version: "2", Hashes: pinned[name+"-2"]}
		earlier := lockfile.Package{Version: "1", Hashes: pinned[name+"-1"]}
		r := launcher.Request{Name: name, Python: true}
		got, err := c.Attribution(t.Context(), provenance.NewVerifier(dir), r, pin, earlier)
		if err != nil || strings.Contains(got.Reason, "127.0.0.1") {
			t.Errorf("%s: %q, %v", name, got.Reason, err)
		}
		return got
	}
	for name, want := range map[string]Evidence{
		"source": Verified, "mixed": Unreadable, "unserved": Unreadable, "unlisted": Unreadable,
		"stripped": NotOffered, "sparse": NotOffered, "deleted": Absent, "swapped": Absent,
		"links": NotOffered, "lacking": Unreadable, "respelt": Absent, "hidden": Unreadable,
	} {
		if got := attribution(name); got.Evidence != want {
			t.Errorf("%s: got %+v, want %d", name, got, want)
		}
	}
	t.Setenv(provenance.RootVariable, dir+"/missing")
	if got := attribution("source"); got.Evidence != Unreadable {
		t.Errorf("with no trust root: %+v", got)
	}
}

func TestAttributionOnceTheAttestedReleaseIsUnpublished(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil && os.Getenv("CI") == "" {
		t.Skip("npm is not installed")
	}
	const signed = `{"dist": {"signatures": [{"keyid": "k", "sig": "s"}]}}`
	const linked = `{"dist": {"attestations": {"url": "https://public.example/-/npm/v1/attestations/gone"}}}`
	address := servePages(t, map[string]string{
		"/links":               `{"versions": {"1.0.0": ` + linked + `, "2.0.0": ` + linked + `}}`,
		"/-/npm/v1/keys":       `{"keys": []}`,
		"/deleted":             `{"versions": {"2.0.0": ` + signed + `}}`,
		"/stripped":            `{"versions": {"1.0.0": ` + signed + `, "2.0.0": ` + signed + `}}`,
		"/unsigned":            `{"versions": {"2.0.0": {"dist": {}}}}`,
		"/mirror/@mirror/copy": `{"versions": {"2.0.0": ` + signed + `}}`,
	})
	home := folderWith(t, map[string]string{".npmrc": fmt.Sprintf(
		"registry=%s/\n@mirror:registry=%[1]s/mirror/\n%s/:_authToken=made-up\n", address, address[len("http:"):])})
	t.Setenv("HOME", home)
	t.Setenv("npm_config_userconfig", home+"/.npmrc")
	t.Setenv("no_proxy", "127.0.0.1")
	c := NewCatalog(t.Context())
	defer c.Close()
	for name, want := range map[string]Evidence{
		"deleted": Absent, "stripped": NotOffered, "unsigned": NotOffered, "@mirror/copy": NotOffered, "links": NotOffered,
	} {
		pin := lockfile.Package{Path: modules + name, Version: "2.0.0"}
		got, err := c.Attribution(t.Context(), nil, launcher.Request{Name: name}, pin, lockfile.Package{Version: "1.0.0"})
		if got.Evidence != want {
			t.Errorf("%s: got %+v, %v, want %d", name, got, err, want)
		}
	}
}

func TestPublisherKeepsNoAddress(t *testing.T) {
	p := publisherOf(provenance.Identity{Issuer: "https://accounts.example", Account: "ada@example.com"})
	if text := fmt.Sprintf("%#v", p); p.Account == "" || strings.Contains(text, "ada@") {
		t.Error(text)
	}
}

func TestSamePackage(t *testing.T) {
	for lines, want := range map[[2]string]bool{
		{"npx -y a@1.0.0", "npx a --verbose"}:  true,
		{"uvx A_b==1", "uvx --from a-b serve"}: true,
		{"npx a", "npx @other/a"}:              false,
		{"npx a_b", "npx a-b"}:                 false,
		{"npx a", "uvx a"}:                     false,
		{"npx a", "npx github:other/a"}:        false,
		{"node a", "node a"}:                   false,
	} {
		a, _, _ := launcher.Parse(strings.Fields(lines[0]))
		b, _, _ := launcher.Parse(strings.Fields(lines[1]))
		if SamePackage(a, b) != want {
			t.Errorf("%q: want %t", lines, want)
		}
	}
}

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := store.Write(filepath.Join(dir, name), []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
