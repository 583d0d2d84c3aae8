//go:build linux && full

package install

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

func emptyPackages() (tarball, wheel []byte) {
	const manifest = `{"name": "notes", "version": "1.0.0"}`
	var packed, zipped bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	_ = archive.WriteHeader(&tar.Header{Name: "package/package.json", Mode: 0o644, Size: int64(len(manifest))})
	_, _ = io.WriteString(archive, manifest)
	files := zip.NewWriter(&zipped)
	for name, content := range map[string]string{
		"METADATA": "Metadata-Version: 2.1\nName: notes\nVersion: 1.0.0\n",
		"WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", "RECORD": "",
	} {
		f, _ := files.Create("notes-1.0.0.dist-info/" + name)
		_, _ = io.WriteString(f, content)
	}
	_, _, _ = archive.Close(), compressed.Close(), files.Close()
	return packed.Bytes(), zipped.Bytes()
}

// The first folder of an address says how the registry sends a file: never, in part, or over twice the limit.
func TestPinnedDownloadEndsOnlyWhenNothingArrives(t *testing.T) {
	uvFolder := filepath.Dir(os.Getenv("MCPCAGE_TEST_PYTHON"))
	t.Setenv("PATH", os.Getenv("PATH")+":"+uvFolder)
	for _, tool := range []string{"npm", "uv", "/usr/bin/python3"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") == "" {
			t.Skip(tool + " is not installed")
		}
	}
	before := maxSilence
	maxSilence = 2 * time.Second
	defer func() { maxSilence = before; metSilence.Store(false) }()

	tarball, wheel := emptyPackages()
	sum := sha512.Sum512(tarball)
	integrity, hash := "sha512-"+base64.StdEncoding.EncodeToString(sum[:]), fmt.Sprintf("sha256:%x", sha256.Sum256(wheel))
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mode, name, _ := strings.Cut(r.URL.Path[1:], "/")
		file := map[string][]byte{".tgz": tarball, ".whl": wheel}[filepath.Ext(name)]
		switch {
		case mode == "never":
			<-r.Context().Done()
		case name == "notes":
			fmt.Fprintf(w, `{"name": "notes", "versions": {"1.0.0": {"name": "notes", "version": "1.0.0",
				"dist": {"tarball": "http://%s/%s/notes.tgz", "integrity": %q}}}}`, r.Host, mode, integrity)
		case file == nil:
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, `<a href="../notes-1.0.0-py3-none-any.whl">notes-1.0.0-py3-none-any.whl</a>`)
		case r.Method == http.MethodGet:
			const parts = 16
			for part := range slices.Chunk(file, len(file)/parts) {
				_, _ = w.Write(part)
				_ = http.NewResponseController(w).Flush()
				if mode == "part" {
					<-r.Context().Done()
				} else {
					time.Sleep(2 * maxSilence / parts)
				}
			}
		}
	}))
	defer registry.Close()

	fetch := func(ctx context.Context, via http.RoundTripper, address string) error {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address+"/a.tgz", nil)
		response, err := via.RoundTrip(request)
		if err == nil {
			defer func() { _ = response.Body.Close() }()
			_, err = io.Copy(io.Discard, response.Body)
		}
		return err
	}
	for _, mode := range []string{"never", "part", "slow"} {
		unreachable.Clear()
		address := registry.URL + "/" + mode
		t.Setenv("HOME", t.TempDir())
		t.Setenv("no_proxy", "127.0.0.1")
		t.Setenv("npm_config_registry", address)
		t.Setenv("UV_DEFAULT_INDEX", address)
		downloads := map[string]func(ctx context.Context, dir, work string) error{
			"npm": func(ctx context.Context, dir, work string) error {
				pins := []lockfile.Package{{Path: modules + "notes", Version: "1.0.0", Integrity: integrity}}
				return Installer{}.installPublished(ctx, dir, work, launcher.Request{}, platform{}, pins, pins)
			},
			"uv": func(ctx context.Context, dir, work string) error {
				pins := []lockfile.Package{{Name: "notes", Version: "1.0.0", Hashes: []string{hash}}}
				return Installer{}.installWheels(ctx, dir, work, launcher.Request{}, python{Path: "/usr/bin/python3"}, pins)
			},
			"image": func(ctx context.Context, _, _ string) error { return fetch(ctx, newTransport("", false), address) },
		}
		t.Run(mode, func(t *testing.T) {
			for name, download := range downloads {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
					defer cancel()
					err := download(ctx, t.TempDir(), t.TempDir())
					if mode == "slow" && err != nil || mode != "slow" && !errors.Is(err, ErrSilence) {
						t.Errorf("got %v", err)
					}
				})
			}
		})
	}
}
