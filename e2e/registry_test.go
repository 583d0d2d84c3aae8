//go:build linux

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A manifest is a package.json, and with Dist a version in a registry.
type manifest struct {
	Name                 string            `json:"name"`
	Version              string            `json:"version"`
	Bin                  map[string]string `json:"bin,omitempty"`
	Scripts              map[string]string `json:"scripts,omitempty"`
	OS                   []string          `json:"os,omitempty"`
	Dependencies         map[string]string `json:"dependencies,omitempty"`
	OptionalDependencies map[string]string `json:"optionalDependencies,omitempty"`
	BundleDependencies   []string          `json:"bundleDependencies,omitempty"`
	Dist                 *dist             `json:"dist,omitempty"`
}

type dist struct {
	Tarball   string `json:"tarball"`
	Integrity string `json:"integrity,omitempty"`
}

type packument struct {
	Name     string              `json:"name"`
	Tags     map[string]string   `json:"dist-tags"`
	Versions map[string]manifest `json:"versions"`
}

// A registry is an npm registry on loopback.
type registry struct {
	t *testing.T
	*httptest.Server

	mu       sync.Mutex
	packages map[string]packument
	tarballs map[string][]byte
}

func newRegistry(t *testing.T) *registry {
	t.Helper()
	needProgram(t, "npm")
	r := &registry{t: t, packages: map[string]packument{}, tarballs: map[string][]byte{}}
	r.Server = httptest.NewServer(r)
	t.Cleanup(r.Close)
	return r
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w.Header().Set("Cache-Control", "no-store")
	if p, ok := r.packages[request.URL.Path[1:]]; ok {
		_ = json.NewEncoder(w).Encode(p)
	} else if tarball, ok := r.tarballs[request.URL.Path]; ok {
		_, _ = w.Write(tarball)
	} else {
		http.NotFound(w, request)
	}
}

// machine returns a new workspace whose user's npm settings name the registry.
func (r *registry) machine() *workspace {
	r.t.Helper()
	w := newWorkspace(r.t, usual)
	w.write(w.home+"/.npmrc", "fetch-retries=0\nregistry="+r.URL+"\n"+strings.TrimPrefix(r.URL, "http:")+"/:_authToken=made-up-token\n")
	return w
}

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
	r.packages[m.Name] = packument{m.Name, map[string]string{"latest": m.Version}, versions}
	return m.Dist
}
