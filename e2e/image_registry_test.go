//go:build linux

package e2e

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	oci "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// An imageRegistry is a private registry on loopback, with a CA of its own.
type imageRegistry struct {
	t *testing.T
	*httptest.Server
	ca, host string
	// swap holds a digest, and another whose content is served in its place.
	swap atomic.Pointer[[2]string]
}

func newImageRegistry(t *testing.T) *imageRegistry {
	t.Helper()
	needFull(t)
	r := &imageRegistry{t: t}
	store := oci.New(oci.Logger(log.New(io.Discard, "", 0)))
	r.Server, r.ca = servePrivately(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password != "made-up-token" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if swap := r.swap.Load(); swap != nil {
			request.URL.Path = strings.Replace(request.URL.Path, swap[0], swap[1], 1)
		}
		store.ServeHTTP(w, request)
	}))
	r.host = strings.TrimPrefix(r.URL, "https://")
	return r
}

// serve gives the workspace's user Docker's settings for the registry.
func (r *imageRegistry) serve(w *workspace) *workspace {
	r.t.Helper()
	w.write(w.home+"/.docker/certs.d/"+r.host+"/ca.crt", r.ca)
	w.write(w.home+"/.docker/config.json",
		fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, r.host, base64.StdEncoding.EncodeToString([]byte("user:made-up-token"))))
	return w
}

// push publishes an index of the image, for this machine, and of an empty one for another.
// It returns the index's digest.
func (r *imageRegistry) push(repository string, image v1.Image) (ref, digest string) {
	r.t.Helper()
	index := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{
			Add:        empty.Image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "s390x"}},
		},
		mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: runtime.GOARCH}},
		})
	tag, err := name.NewTag(r.host + "/" + repository)
	must(r.t, err)
	must(r.t, remote.WriteIndex(tag, index, remote.WithTransport(r.Client().Transport),
		remote.WithAuth(&authn.Basic{Username: "user", Password: "made-up-token"})))
	hash, err := index.Digest()
	must(r.t, err)
	return r.host + "/" + repository, hash.String()
}

// A layer is an archive being written.
type layer struct {
	t    *testing.T
	data bytes.Buffer
	*tar.Writer
}

func newLayer(t *testing.T) *layer {
	l := &layer{t: t}
	l.Writer = tar.NewWriter(&l.data)
	return l
}

// file adds one that only its owner, a stranger, could read.
func (l *layer) file(name, content string) *layer {
	l.t.Helper()
	must(l.t, l.WriteHeader(&tar.Header{Name: name, Mode: 0o700, Uid: 4321, Size: int64(len(content))}))
	fmt.Fprint(l, content)
	return l
}

func (l *layer) link(kind byte, name, target string) *layer {
	l.t.Helper()
	must(l.t, l.WriteHeader(&tar.Header{Typeflag: kind, Name: name, Linkname: target}))
	return l
}

func (l *layer) copy(name, source string) *layer {
	l.t.Helper()
	content, err := os.ReadFile(source)
	must(l.t, err)
	return l.file(name, string(content))
}

// program copies one of the host's, with the libraries that it loads.
func (l *layer) program(name, source string) *layer {
	l.t.Helper()
	out, _ := exec.Command("ldd", source).Output()
	for _, library := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(out), -1) {
		l.copy(library[1], library[1])
	}
	return l.copy(name, source)
}

func (l *layer) folder(dir string) *layer {
	l.t.Helper()
	must(l.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "_ssl.") {
			l.program(path, path)
		} else if err == nil && entry.Type().IsRegular() && filepath.Ext(path) != ".a" {
			l.copy(path, path)
		}
		return err
	}))
	return l
}

func (l *layer) bytes() []byte {
	l.t.Helper()
	must(l.t, l.Close())
	return l.data.Bytes()
}

func newImage(t *testing.T, config v1.Config, layers ...*layer) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config})
	must(t, err)
	for _, l := range layers {
		image, err = mutate.AppendLayers(image, static.NewLayer(l.bytes(), types.OCIUncompressedLayer))
		must(t, err)
	}
	return image
}

// hostileImage runs the hostile server in /app. Its own first layer keeps Docker's copy of it apart from other tests'.
func hostileImage(t *testing.T, layers ...*layer) v1.Image {
	t.Helper()
	base := newLayer(t).copy("usr/bin/hostile-server", binDir+"/hostile-server").file("app/test", t.Name())
	return newImage(t,
		v1.Config{
			Entrypoint: []string{"hostile-server"},
			Cmd:        []string{"mode"},
			WorkingDir: "/app",
			Env:        []string{"OWN=image"},
		},
		append([]*layer{base}, layers...)...)
}

// refusesImage checks that landlock, which has no images, says so and starts nothing. It is false for other runtimes.
func (w *workspace) refusesImage(r *imageRegistry, ref string) bool {
	w.t.Helper()
	if w.runtime == "landlock" {
		wantText(w.t, r.serve(w).mcpcage(3, "lock", "--image", ref), "can't enforce the entry's image", "an image needs")
	}
	return w.runtime == "landlock"
}
