//go:build linux

package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// An index is a private Python index on loopback, with a CA of its own.
type index struct {
	t *testing.T
	*httptest.Server
	ca string

	mu    sync.Mutex
	files map[string][]byte
	// swapped holds what is served in place of a file, while its page keeps the old hash.
	swapped map[string][]byte
	times   map[string]time.Time // of the files that have one
}

func newIndex(t *testing.T) *index {
	t.Helper()
	needFull(t)
	needProgram(t, "uv")
	x := &index{t: t, files: map[string][]byte{}, swapped: map[string][]byte{}, times: map[string]time.Time{}}
	x.Server, x.ca = servePrivately(t, x)
	return x
}

func (x *index) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if _, password, _ := r.BasicAuth(); password != "made-up-token" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	name := path.Base(r.URL.Path)
	if content, ok := x.files[name]; ok {
		if swapped, ok := x.swapped[name]; ok {
			content = swapped
		}
		_, _ = w.Write(content)
		return
	}
	page := ""
	for _, file := range slices.Sorted(maps.Keys(x.files)) {
		if strings.HasPrefix(strings.ToLower(file), strings.ReplaceAll(name, "-", "_")+"-") {
			dated := ""
			if when, ok := x.times[file]; ok {
				dated = fmt.Sprintf(" data-upload-time=%q", when.UTC().Format(time.RFC3339))
			}
			page += fmt.Sprintf("<a href=\"/files/%s#sha256=%x\"%s>%[1]s</a>\n", file, sha256.Sum256(x.files[file]), dated)
		}
	}
	if w.Header().Set("Content-Type", "text/html"); page == "" {
		w.WriteHeader(http.StatusNotFound)
	}
	fmt.Fprint(w, page)
}

// machine returns a new workspace whose user's uv settings name the index.
func (x *index) machine() *workspace {
	x.t.Helper()
	w := newWorkspace(x.t, usual)
	x.serve(w)
	return w
}

func (x *index) serve(w *workspace) {
	x.t.Helper()
	w.write(w.home+"/uv-ca.pem", x.ca)
	w.write(w.home+"/.config/uv/uv.toml",
		fmt.Sprintf("[[index]]\nurl = %q\ndefault = true\n",
			strings.Replace(x.URL, "://", "://user:made-up-token@", 1)+"/simple"))
	// The system's Python, which every user can run.
	must(x.t, errors.Join(os.MkdirAll(w.dir+"/tools", 0o755), os.Symlink(needProgram(x.t, "uv"), w.dir+"/tools/uv")))
	w.env = append(w.env, "SSL_CERT_FILE="+w.home+"/uv-ca.pem", "UV_HTTP_RETRIES=0",
		"PATH="+binDir+":"+w.dir+"/tools:/usr/local/bin:/usr/bin:/usr/sbin:/bin")
}

func (x *index) add(name string, content []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.files[name] = content
}

// A wheel is a Python package.
type wheel struct {
	name, version, tag string
	metadata           []string // further lines, such as Requires-Dist
	program            string   // an entry point, as in "serve = server:main"
	files              map[string]string
}

func (x *index) build(w wheel) (name string, content []byte) {
	x.t.Helper()
	stem, tag := strings.ReplaceAll(w.name, "-", "_")+"-"+w.version, cmp.Or(w.tag, "py3-none-any")
	info := stem + ".dist-info/"
	files := map[string]string{
		info + "METADATA": strings.Join(append([]string{
			"Metadata-Version: 2.1", "Name: " + w.name, "Version: " + w.version,
		}, w.metadata...), "\n") + "\n",
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: " + tag + "\n",
		info + "entry_points.txt": "[console_scripts]\n" + w.program + "\n",
		info + "RECORD":           "",
	}
	maps.Copy(files, w.files)
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f, err := archive.Create(name)
		must(x.t, err)
		fmt.Fprint(f, files[name])
	}
	must(x.t, archive.Close())
	return stem + "-" + tag + ".whl", data.Bytes()
}

func (x *index) publish(w wheel) { x.add(x.build(w)) }

// publishAged publishes a wheel that was uploaded so long ago.
func (x *index) publishAged(w wheel, age time.Duration) {
	name, content := x.build(w)
	x.add(name, content)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.times[name] = time.Now().Add(-age)
}

// publishSource publishes a package whose build would create the file mark. It needs nothing else to build.
func (x *index) publishSource(name, version, mark string) {
	x.t.Helper()
	stem := strings.ReplaceAll(name, "-", "_") + "-" + version
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	for file, content := range map[string]string{
		"pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
		"backend.py":     fmt.Sprintf("open(%q, 'w')\n", mark),
	} {
		must(x.t, archive.WriteHeader(&tar.Header{Name: stem + "/" + file, Mode: 0o644, Size: int64(len(content))}))
		fmt.Fprint(archive, content)
	}
	must(x.t, errors.Join(archive.Close(), zipped.Close()))
	x.add(stem+".tar.gz", data.Bytes())
}
