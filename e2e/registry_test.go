//go:build linux

package e2e

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A manifest is a package.json, and with Dist a version in a registry.
type manifest struct {
	Name                 string            `json:"name"`
	Version              string            `json:"version"`
	Bin                  map[string]string `json:"bin,omitempty"`
	Scripts              map[string]string `json:"scripts,omitempty"`
	Engines              map[string]string `json:"engines,omitempty"`
	OS                   []string          `json:"os,omitempty"`
	Dependencies         map[string]string `json:"dependencies,omitempty"`
	OptionalDependencies map[string]string `json:"optionalDependencies,omitempty"`
	BundleDependencies   []string          `json:"bundleDependencies,omitempty"`
	Workspaces           []string          `json:"workspaces,omitempty"`
	HasShrinkwrap        bool              `json:"_hasShrinkwrap,omitempty"`
	Deprecated           string            `json:"deprecated,omitempty"`
	Dist                 *dist             `json:"dist,omitempty"`
}

type dist struct {
	Tarball   string `json:"tarball"`
	Integrity string `json:"integrity,omitempty"`
}

type packument struct {
	Name     string               `json:"name"`
	Tags     map[string]string    `json:"dist-tags"`
	Versions map[string]manifest  `json:"versions"`
	Times    map[string]time.Time `json:"time,omitempty"`
}

// A registry is a private npm registry on loopback, with a CA of its own.
type registry struct {
	t *testing.T
	*httptest.Server
	ca string

	mu         sync.Mutex
	packages   map[string]packument
	tarballs   map[string][]byte
	onDownload func(path string) // may be nil

	cacheControl string // "" keeps npm from caching
}

func newRegistry(t *testing.T) *registry {
	t.Helper()
	needProgram(t, "npm")
	r := &registry{t: t, packages: map[string]packument{}, tarballs: map[string][]byte{}}
	r.Server, r.ca = servePrivately(t, r)
	return r
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w.Header().Set("Cache-Control", cmp.Or(r.cacheControl, "no-store"))
	if request.Header.Get("Authorization") != "Bearer made-up-token" {
		w.WriteHeader(http.StatusUnauthorized)
	} else if p, ok := r.packages[request.URL.Path[1:]]; ok {
		_ = json.NewEncoder(w).Encode(p)
	} else if tarball, ok := r.tarballs[request.URL.Path]; ok {
		if r.onDownload != nil {
			r.onDownload(request.URL.Path)
		}
		_, _ = w.Write(tarball)
	} else {
		http.NotFound(w, request)
	}
}

// machine returns a new workspace whose user's npm settings name the registry.
func (r *registry) machine() *workspace {
	r.t.Helper()
	w := newWorkspace(r.t, usual)
	r.serve(w)
	return w
}

func (r *registry) serve(w *workspace) {
	r.t.Helper()
	w.needToRun("npm")
	w.write(w.home+"/npm-ca.pem", r.ca)
	w.write(w.home+"/.npmrc", "fetch-retries=0\ncafile="+w.home+"/npm-ca.pem\nregistry="+r.URL+"\n"+
		strings.TrimPrefix(r.URL, "https:")+"/:_authToken=made-up-token\n")
}

// wantNoTrace checks that none of the texts is in the lock, the cache that cages show, or the state folder.
func (w *workspace) wantNoTrace(texts ...string) {
	w.t.Helper()
	must(w.t, os.MkdirAll(w.cache(), 0o755))
	w.handOver()
	args := []string{"-rlF"}
	for _, text := range texts {
		args = append(args, "-e", text)
	}
	w.exec(1, "grep", append(args, "mcp.lock", w.cache(), w.home+"/.local/state/mcpcage")...)
}

func (w *workspace) cache() string { return w.home + "/.cache/mcpcage" }

// publish adds a version, or replaces it, and makes it the latest.
func (r *registry) publish(m manifest, files map[string]string) *dist {
	r.t.Helper()
	packageJSON, err := json.Marshal(m)
	must(r.t, err)
	files = maps.Clone(files)
	files["package.json"] = string(packageJSON)

	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(r.t, archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := archive.Write([]byte(files[name]))
		must(r.t, err)
	}
	must(r.t, errors.Join(archive.Close(), zipped.Close()))

	r.mu.Lock()
	defer r.mu.Unlock()
	path := "/" + m.Name + "/-/" + m.Name + "-" + m.Version + ".tgz"
	sum := sha512.Sum512(tarball.Bytes())
	r.tarballs[path] = tarball.Bytes()
	m.Dist = &dist{r.URL + path, "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	versions := map[string]manifest{}
	maps.Copy(versions, r.packages[m.Name].Versions)
	versions[m.Version] = m
	r.packages[m.Name] = packument{m.Name, map[string]string{"latest": m.Version}, versions, r.packages[m.Name].Times}
	return m.Dist
}

// date says how long ago a version was published. Without this, it has no time.
func (r *registry) date(name, version string, age time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.packages[name]
	if p.Times == nil {
		p.Times = map[string]time.Time{}
	}
	p.Times[version] = time.Now().Add(-age)
	r.packages[name] = p
}
