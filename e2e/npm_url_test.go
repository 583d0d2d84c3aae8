//go:build linux && full

package e2e

import (
	"net/http"
	"strings"
	"testing"
)

const readerURL = "https://api.test/latest/reader.tgz"

// A fileHost serves another registry's tarballs to anyone, as api.test and the names below it, behind a proxy.
type fileHost struct {
	*registry
	port, proxy string
}

func newFileHost(t *testing.T) fileHost {
	h := fileHost{registry: newRegistry(t)}
	h.port, _ = serveAPI(t, true, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.Host == "127.0.0.1:"+h.port {
			t.Errorf("got a request for %s%s with %v", r.Host, r.URL, r.Header)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		switch tarball := h.tarballs[r.URL.Path]; {
		case r.URL.Path == "/latest/reader.tgz": // as a forge does
			http.Redirect(w, r, "https://files.api.test/reader/-/reader-1.0.0.tgz", http.StatusFound)
		case r.URL.Query().Has("to"):
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
		case tarball == nil:
			http.NotFound(w, r)
		default:
			_, _ = w.Write(tarball)
		}
	})
	h.proxy, _ = serveProxy(t, h.port)
	return h
}

// machineOf returns a machine of r's whose npm settings have the proxy, and a login for the host.
func (h fileHost) machineOf(r *registry) *workspace {
	w := r.machine()
	w.write(w.home+"/.npmrc", w.read(w.home+"/.npmrc")+
		"https-proxy="+h.proxy+"\nnoproxy=127.0.0.1\n//api.test/:_authToken=made-up-token\n")
	return w
}

func TestDependencyByURLIsPinned(t *testing.T) {
	t.Parallel()
	oci, r, h := newOCIRegistry(t, false), newRegistry(t), newFileHost(t)
	w := h.machineOf(r)
	// The registry has other code under the same name and version. npm looks inside a tarball that bundles a package.
	r.publishReader("1.0.0", "from the registry")
	r.publish(manifest{Name: "middle", Version: "1.0.0", Dependencies: map[string]string{"reader": "1.0.0"}},
		map[string]string{})
	pinned := h.publish(manifest{
		Name: "reader", Version: "1.0.0", Scripts: map[string]string{"postinstall": "touch " + w.path("ran")},
		Dependencies: map[string]string{"inside": "1.0.0"}, BundleDependencies: []string{"inside"},
	}, map[string]string{
		"index.js":                         `exports.read = () => ({ content: [{ type: "text", text: "by URL" }] });`,
		"node_modules/inside/package.json": `{"name":"inside","version":"1.0.0"}`,
	})
	r.publishServer(manifest{Dependencies: map[string]string{"reader": readerURL, "middle": "1", "alias": "npm:reader@1"}},
		map[string]string{})
	wantText(t, w.lockNpx(0), "reader 1.0.0 is not from a registry", readerURL, "install scripts of reader were not run")
	lock := w.read("mcp.lock")
	wantText(t, lock, `url = "`+readerURL+`", integrity = "`+pinned.Integrity+`"`)
	w.exec(1, "test", "-e", "ran")
	w.wantAnswer("by URL")
	w.mcpcage(0, "cache", "verify")
	w.push("notes", oci.host+"/team/notes:1")

	h.publishReader("1.0.0", "POISON")
	other := h.machineOf(r)
	other.write("mcp.lock", lock)
	wantText(t, other.mcpcage(3, "verify"), readerURL+`" doesn't match its pinned hash`)

	puller := newPuller(t)
	puller.env = append(puller.env, "HTTPS_PROXY="+h.proxy)
	puller.mcpcage(0, "pull", oci.host+"/team/notes:1", "--yes")
	puller.wantAnswer("by URL")
	wantText(t, puller.mcpcage(0, "lock", "--latest"), "`mcpcage pull` updates it", "mcp.lock is unchanged")
}

func TestDependencyByURLReachesOnlyPublicHTTPS(t *testing.T) {
	t.Parallel()
	r, h := newRegistry(t), newFileHost(t)
	plain, _ := serveAPI(t, false, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) })
	w := h.machineOf(r)
	local := "https://127.0.0.1:" + h.port + "/a.tgz"
	for spec, want := range map[string]string{
		local:                                  "not a public domain name",
		"http://127.0.0.1:" + plain + "/a.tgz": "it is not https",
		"https://api.test/a.tgz?to=" + local:   "redirects to a refused address",
		"https://me:made-up@api.test/a.tgz":    "holds a login",
		"https://api.test/missing.tgz":         "answered 404",
		"git+" + r.URL + "/reader.git":         "comes from git",
	} {
		r.publishServer(manifest{Dependencies: map[string]string{"reader": spec}}, map[string]string{})
		out := w.lockNpx(3)
		wantText(t, out, want)
		if strings.Contains(out, "made-up") {
			t.Errorf("a login was shown: %s", out)
		}
	}
}

// npm asks for a tarball that bundles a package as it does for a dependency by URL.
func TestRegistryMayRedirectToPrivateStorage(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	storage := r.URL
	r.Server, _ = servePrivately(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, ".tgz") {
			http.Redirect(w, request, storage+request.URL.Path, http.StatusFound)
		} else {
			r.ServeHTTP(w, request)
		}
	}))
	r.publishReader("1.0.0", "reviewed")
	r.publishServer(manifest{
		Dependencies: map[string]string{"reader": "1", "inside": "1"}, BundleDependencies: []string{"inside"},
	}, map[string]string{"node_modules/inside/package.json": `{"name":"inside","version":"1.0.0"}`})
	wantText(t, r.machine().lockNpx(0), "pinned with 3 packages")
}

func TestRegistryMayListItsTarballsOnAPrivateHost(t *testing.T) {
	t.Parallel()
	r, storage := newRegistry(t), newRegistry(t)
	storage.publishServer(manifest{
		Dependencies: map[string]string{"reader": "1", "inside": "1"}, BundleDependencies: []string{"inside"},
	}, map[string]string{"node_modules/inside/package.json": `{"name":"inside","version":"1.0.0"}`})
	storage.publishReader("1.0.0", "reviewed")
	r.packages = storage.packages
	w := r.machine()
	login := strings.TrimPrefix(storage.URL, "https:") + "/:_authToken=made-up-token\n"
	w.write(w.home+"/.npmrc", w.read(w.home+"/.npmrc")+login)
	wantText(t, w.lockNpx(0), "pinned with 3 packages")
	wantNoText(t, w.read("mcp.lock"), storage.URL)
}
