package install

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/sandbox/install/provenance"
	"github.com/mcpcage/mcpcage/sandbox/install/provenance/provenancetest"
)

func TestAttributionOfWheels(t *testing.T) {
	signer, acme := provenancetest.New(), provenancetest.GitHub("acme/a", "release.yml")
	pages := map[string]string{}
	hash := strings.Repeat("a", 64)
	// file lists a file with provenance by a publisher, or with none for nil.
	file := func(name string, by *provenancetest.Publisher) string {
		address := "null"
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
		pin := lockfile.Package{Name: name, Version: "2", Hashes: []string{"sha256:" + hash}}
		r := launcher.Request{Name: name, Python: true}
		got, err := c.Attribution(t.Context(), provenance.NewVerifier(dir), r, pin, "1")
		if err != nil || strings.Contains(got.Reason, "127.0.0.1") {
			t.Errorf("%s: %q, %v", name, got.Reason, err)
		}
		return got
	}
	for name, want := range map[string]Evidence{
		"source": Verified, "mixed": Unreadable, "unserved": Unreadable, "unlisted": Unreadable,
		"stripped": NotOffered, "sparse": NotOffered, "deleted": Absent,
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
	address := servePages(t, map[string]string{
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
		"deleted": Absent, "stripped": NotOffered, "unsigned": NotOffered, "@mirror/copy": NotOffered,
	} {
		pin := lockfile.Package{Path: modules + name, Version: "2.0.0"}
		if got, err := c.Attribution(t.Context(), nil, launcher.Request{Name: name}, pin, "1.0.0"); got.Evidence != want {
			t.Errorf("%s: got %+v, %v, want %d", name, got, err, want)
		}
	}
}

func TestPublisherKeepsNoAddress(t *testing.T) {
	p := publisherOf(provenance.Identity{Issuer: "https://accounts.example", Account: "ada@example.com"}, "1")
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
