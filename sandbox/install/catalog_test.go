package install

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

const day = 24 * time.Hour

func ago(age time.Duration) string { return time.Now().Add(-age).UTC().Format(time.RFC3339) }

// servePages answers a user who is signed in with the page at each path.
func servePages(t *testing.T, pages map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		page, ok := pages[r.URL.Path]
		if password != "made-up" && r.Header.Get("Authorization") != "Bearer made-up" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, page)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// useSettings names a new file in a variable.
func useSettings(t *testing.T, variable, text string) {
	path := filepath.Join(t.TempDir(), "settings")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(variable, path)
}

func TestCatalogAsksTheScopesRegistryWithItsLogin(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil && os.Getenv("CI") == "" {
		t.Skip("npm is not installed")
	}
	address := servePages(t, map[string]string{
		"/npm/-/npm/v1/keys": "keys",
		"/npm/@acme/a": fmt.Sprintf(`{"dist-tags": {"latest": "1.10.0"}, "time": {"1.10.0": %q, "1.9.0": %q, "1.2.0": %[2]q},
			"versions": {"1.10.0": {"dist": {"shasum": "x"}}, "1.9.0": {"deprecated": "bad"}, "1.2.0": {}, "$(x)": {}}}`,
			ago(day), ago(9*day)),
	})
	t.Setenv("HOME", t.TempDir())
	useSettings(t, "npm_config_userconfig", fmt.Sprintf(
		"registry=%s/other/\n@acme:registry=%[1]s/npm/\n%s/npm/:_authToken=made-up\n", address, address[len("http:"):]))
	t.Setenv("no_proxy", "127.0.0.1")
	c := NewCatalog(t.Context())
	defer c.Close()

	r := launcher.Request{Name: "@acme/a"}
	l, err := c.Releases(t.Context(), r)
	if err != nil || len(l.Releases) != 3 || l.Tags["latest"] != "1.10.0" ||
		string(l.Releases[2].Dist) != `{"shasum":"x"}` {
		t.Fatalf("got %+v, %v", l, err)
	}
	if newest := l.Choose(r, "1.0.0", 3*day).Next; newest.Version != "1.2.0" {
		t.Errorf("the newest release that is old enough is %+v", newest)
	}
	if keys, err := c.Get(t.Context(), r, "https://elsewhere.example/-/npm/v1/keys"); string(keys) != "keys" {
		t.Errorf("got %q, %v", keys, err)
	}
	if _, err := c.Releases(t.Context(), launcher.Request{Name: "@acme/none"}); !errors.Is(err, ErrNotListed) {
		t.Errorf("a missing package: %v", err)
	}
	_, err = c.Releases(t.Context(), launcher.Request{Name: "unscoped"})
	if err == nil || errors.Is(err, ErrNotListed) {
		t.Errorf("a registry that refuses: %v", err)
	}
}

func TestCatalogReadsTheFirstIndexThatHasThePackage(t *testing.T) {
	address := servePages(t, map[string]string{
		"/extra/simple/a-b/": fmt.Sprintf(`{"meta": {"api-version": "1.3"}, "files": [
			{"filename": "a_b-1.10-py3-none-any.whl", "upload-time": %q, "provenance": null},
			{"filename": "a_b-2.0rc1-py3-none-any.whl"}, {"filename": "a_b-1.11.tar.gz", "yanked": "bad"},
			{"filename": "a_b-1.9-py3-none-any.whl", "upload-time": %q, "yanked": false}]}`, ago(day), ago(9*day)),
		"/extra/integrity/a-b/provenance": "proof",
		"/simple/a-b/":                    `<a href="a_b-9-py3-none-any.whl">`,
		"/simple/c/": `<A data-requires-python=">=3" href='/c-1-py3-none-any.whl#sha256=ab' data-upload-time="` +
			ago(-9*day) + `">x</a> <a href="c-2.tar.gz" data-yanked>`,
	})
	own := strings.Replace(address, "://", "://user:made-up@", 1)
	useSettings(t, "UV_CONFIG_FILE", fmt.Sprintf(
		"[[index]]\nurl = '%s/simple'\ndefault = true\n[[index]]\nurl = '%[1]s/extra/simple'\n", own))
	c := NewCatalog(t.Context())
	defer c.Close()

	r := launcher.Request{Name: "A.b", Python: true}
	l, err := c.Releases(t.Context(), r)
	if err != nil || len(l.Releases) != 4 || !l.KnowsProvenance {
		t.Fatalf("got %+v, %v", l, err)
	}
	if newest := l.Choose(r, "1.0.0", 3*day).Next; newest.Version != "1.9" {
		t.Errorf("the newest release that is old enough is %+v", newest)
	}
	proof, err := c.Get(t.Context(), r, "https://elsewhere.example/integrity/a-b/provenance")
	if string(proof) != "proof" {
		t.Errorf("got %q, %v", proof, err)
	}
	l, err = c.Releases(t.Context(), launcher.Request{Name: "c", Python: true})
	if err != nil || !l.Releases[1].Withdrawn || l.Releases[0].Files[0].SHA256 != "ab" || !l.Releases[0].Time.IsZero() {
		t.Errorf("got %+v, %v", l, err)
	}
}
