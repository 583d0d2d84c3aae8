package install

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// These only read the addresses, and connect to nothing.
func TestOnlyPublicHTTPSAddressesPass(t *testing.T) {
	for _, address := range []string{
		"http://files.example/a", "https://me@files.example/a", "https://10.0.0.1/a", "https://[::1]/a", "https://0x7f.1/a",
		"https://2130706433/a", "https://wiki/a", "https://a.LOCALHOST/a", "https://a.internal/a", "https://a.local./a",
		"https://169-254-169-254.example/a", "https://files.example/\u202e", `https://files.example\.b.example/`, "file:a",
	} {
		if checkAddress(address) == nil {
			t.Errorf("%q passed", address)
		}
	}
	if err := checkAddress("https://Files.example:8443/v1/a.tar.gz?x=1"); err != nil {
		t.Error(err)
	}
	for address, want := range map[string]bool{
		"203.0.113.7:443": true, "127.0.0.1:443": false, "[::ffff:10.0.0.1]:443": false, "169.254.169.254:443": false,
		"168.63.129.16:443": false, "100.64.0.1:443": false, "[fd00::1]:443": false, "0.0.0.0:443": false,
	} {
		if got := onlyPublic("tcp", address, nil) == nil; got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}

// unasked returns a listener that fails the test if it gets a request.
func unasked(t *testing.T) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("got a request for %s", r.URL)
	}))
	t.Cleanup(server.Close)
	return server
}

func TestNameThatMeansLoopbackIsRefused(t *testing.T) {
	server := unasked(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("npm_config_https_proxy", server.URL)
	t.Setenv("npm_config_noproxy", "other.example")
	transport := newPublicTransport(t.Context())
	if _, err := transport.direct.DialContext(t.Context(), "tcp", server.Listener.Addr().String()); !errors.Is(err,
		errNotPublic) {
		t.Errorf("with no proxy, got %v", err)
	}
	transport.resolve = func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://files.example/a.tgz", nil)
	if _, err := transport.RoundTrip(request); !errors.Is(err, errNotPublic) {
		t.Errorf("with a proxy, got %v", err)
	}
}

func TestForgedURLIsRefused(t *testing.T) {
	const public = "https://files.example/b.tgz"
	strong, weak := "sha512-"+strings.Repeat("A", 86)+"==", "sha1-"+strings.Repeat("A", 27)+"="
	for want, c := range map[string]struct{ own, asked, url, hash string }{
		"it is not https":       {"", "http://files.example/b.tgz", "http://files.example/b.tgz", strong},
		"no SHA-512 hash":       {"", public, public, weak},
		"no package asks":       {"", "1.0.0", public, strong},
		"don't include a@1.0.0": {public, "1.0.0", "", strong},
	} {
		in := Installer{Progress: func(string) { t.Fatal("it went on to install") }}
		in.Cage.CacheDir = t.TempDir()
		asked := map[string]string{"b": c.asked}
		_, err := in.ensureNpm(t.Context(), launcher.Request{Name: "a", Spec: "1.0.0"}, []lockfile.Package{
			{Path: modules + "a", Version: "1.0.0", URL: c.own, Integrity: strong, Dependencies: asked},
			{Path: modules + "b", Version: "1.0.0", URL: c.url, Integrity: c.hash},
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// npm would fetch it, to see whether the lock is complete.
func TestURLAmongALocksDependenciesIsNotFetched(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil {
		t.Skip("npm is not installed")
	}
	server := unasked(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("npm_config_registry", server.URL)
	pins := []lockfile.Package{{
		Path: modules + "a", Version: "1.0.0", Integrity: "sha512-" + strings.Repeat("A", 86) + "==",
		Dependencies: map[string]string{"b": server.URL + "/b.tgz"},
	}}
	err := Installer{}.installPublished(t.Context(), t.TempDir(), t.TempDir(), launcher.Request{}, platform{}, pins, pins)
	if err == nil || !strings.Contains(err.Error(), "which mcp.lock doesn't pin") {
		t.Errorf("got %v", err)
	}
}

func TestRelayRefusesACommitsTarball(t *testing.T) {
	query := url.Values{"kind": {"git"}, "url": {unasked(t).URL}}
	if _, err := (&relay{resolving: true}).open(t.Context(), query); err == nil ||
		!strings.Contains(err.Error(), "comes from git") {
		t.Errorf("got %v", err)
	}
}
