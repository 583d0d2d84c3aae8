//go:build full && linux

package install

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// uv looks at this path to learn whether it is a folder. It is none, and no archive by its name, so the metadata
// doesn't parse. A wheel that has this line therefore works only if uv has not looked.
const lookingLine = `Requires-Dist: bait @ file:///no/such/share/bait.txt ; extra == "unused"`

// madeWheel returns the wheel of a release such as "a-1.0". more has names and contents of files in turn.
func madeWheel(release, metadata string, more ...string) builtWheel {
	name, version, _ := strings.Cut(release, "-")
	info := release + ".dist-info/"
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for file := range slices.Chunk(append(more,
		info+"METADATA", "Metadata-Version: 2.1\nName: "+name+"\nVersion: "+version+"\n"+metadata+"\n",
		info+"WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", info+"RECORD", ""), 2) {
		f, _ := archive.Create(file[0])
		fmt.Fprint(f, file[1])
	}
	_ = archive.Close()
	return builtWheel{file: release + "-py3-none-any.whl", data: data.Bytes(), name: name, version: version}
}

// useIndex gives the test a user whose uv has an index with these wheels, and returns the file of settings.
// The index has a file of metadata beside each wheel of a, and serves the wheels of c only to uv.
func useIndex(t *testing.T, wheels ...builtWheel) (settings string) {
	t.Helper()
	t.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Dir(os.Getenv("MCPCAGE_TEST_PYTHON")))
	uv, err := exec.LookPath("uv")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("uv is not installed")
	}
	t.Setenv("PATH", filepath.Dir(uv)+":/usr/bin:/bin") // uv would try each Python on a longer one, for each run
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked, page := path.Base(r.URL.Path), ""
		for _, wheel := range wheels {
			switch {
			case asked == wheel.name:
				page += fmt.Sprintf(`<a href="/%s#sha256=%x">%[1]s</a>`, wheel.file, sha256.Sum256(wheel.data))
			case asked == wheel.file && (wheel.name != "c" || strings.HasPrefix(r.UserAgent(), "uv/")):
				_, _ = w.Write(wheel.data)
				return
			case asked == wheel.file+".metadata" && wheel.name == "a":
				archive, _ := zip.NewReader(bytes.NewReader(wheel.data), int64(len(wheel.data)))
				page, _ = metadataIn(archive)
			}
		}
		if w.Header().Set("Content-Type", "text/html"); page == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, page)
	}))
	t.Cleanup(index.Close)
	home := folderWith(t, map[string]string{"uv/uv.toml": fmt.Sprintf("index-url = %q\n", index.URL)})
	for name, value := range map[string]string{"HOME": home, "XDG_CONFIG_HOME": home, "no_proxy": "127.0.0.1"} {
		t.Setenv(name, value)
	}
	for _, name := range []string{"UV_CONFIG_FILE", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX"} {
		t.Setenv(name, "")
		_ = os.Unsetenv(name)
	}
	unreachable.Clear()
	before := guardsMetadata
	guardsMetadata = true
	t.Cleanup(func() { guardsMetadata = before })
	return home + "/uv/uv.toml"
}

func resolved(t *testing.T, dir string, wanted ...string) string {
	t.Helper()
	p := &pythonResolver{dir: dir, r: launcher.Request{Name: "a", Python: true}, floor: usualFloor}
	packages, err := p.compileAll(t.Context(), wanted, "--no-emit-package", "built")
	if err != nil {
		return fmt.Sprintf("%+v %s", err, p.last.stderr)
	}
	var lines []string
	for _, p := range packages {
		lines = append(lines, requirement(p))
	}
	return strings.Join(lines, ", ")
}

func TestUvResolvesWithoutParsingAWheelsMetadata(t *testing.T) {
	settings := useIndex(t,
		madeWheel("a-1.0", lookingLine+"\nRequires-Dist: B[more] (>=1.*,)\nrequires-dist: c\n <2"),
		madeWheel("b-2.0", lookingLine+"\nRequires-Dist: c>=2"),
		madeWheel("e-1.0", lookingLine+"\nRequires-Python: >=3.99"),
		madeWheel("b-1.0", lookingLine+"\nRequires-Dist: d ; extra == 'more' and sys_platform == 'darwin'"),
		madeWheel("c-1.0", lookingLine), madeWheel("c-2.0", lookingLine), madeWheel("d-1.0", lookingLine))
	const all = "a==1.0, b==1.0, c==1.0, d==1.0 ; sys_platform == 'darwin'"
	want := func(t *testing.T, got, part string) {
		t.Helper()
		if !strings.Contains(got, part) {
			t.Errorf("got %s; want %s", got, part)
		}
	}
	t.Run("left alone, uv looks", func(t *testing.T) {
		guardsMetadata = false
		defer func() { guardsMetadata = true }()
		want(t, resolved(t, t.TempDir(), "d"), "No solution found")
	})
	t.Run("a tree, below a project with another index", func(t *testing.T) {
		project := folderWith(t, map[string]string{
			"cache/file": "", "pyproject.toml": "[project]\nname = 'x'\nversion = '1'\n[tool.uv]\nno-index = true\n",
		})
		want(t, resolved(t, project+"/cache", "a"), all)
	})
	t.Run("a dependency by URL that is needed", func(t *testing.T) {
		want(t, resolved(t, t.TempDir(), "d[unused]"), "URL dependenc")
	})
	t.Run("a Python that is too old", func(t *testing.T) {
		want(t, resolved(t, t.TempDir(), "e"), ">=3.99")
	})
	t.Run("a server from git", func(t *testing.T) {
		dir := t.TempDir()
		stub, _ := builtWheel{name: "built", version: "1.0", metadata: map[string][]string{
			"Name": {"built"}, "Version": {"1.0"}, "Requires-Dist": {"d ; extra == 'more'"},
		}}.writeStub(dir)
		want(t, resolved(t, dir, "built[more] @ "+stub), "d==1.0")
	})
	t.Run("UV_CONFIG_FILE with the user's own entry", func(t *testing.T) {
		dir := folderWith(t, map[string]string{"own.toml": string(readSettings(settings)) +
			"dependency-metadata = [{name = 'a', requires-dist = ['d']}]\n"})
		t.Setenv("UV_CONFIG_FILE", dir+"/own.toml")
		want(t, resolved(t, t.TempDir(), "a"), "a==1.0, d==1.0")
	})
	t.Run("UV_NO_CONFIG", func(t *testing.T) {
		t.Setenv("UV_NO_CONFIG", "1")
		t.Setenv("UV_DEFAULT_INDEX", readUvSources(settings).Main)
		want(t, resolved(t, t.TempDir(), "d"), "d==1.0")
	})
	t.Run("a uv that ignores the setting", func(t *testing.T) {
		uv, _ := exec.LookPath("uv")
		dir := folderWith(t, map[string]string{"uv": "#!/bin/sh\n: >uv.toml\nexec " + uv + ` "$@"`})
		_ = os.Chmod(dir+"/uv", 0o755)
		t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
		want(t, resolved(t, t.TempDir(), "d"), "uv ignores the settings")
	})
}

func TestUvInstallsWithoutParsingAWheelsMetadata(t *testing.T) {
	// uv fails if it follows this link, or finds this package installed and takes its word.
	dependency := madeWheel("d-1.0", lookingLine, "bait.egg-link", "/dev/null/share\n",
		"d-1.0.data/purelib/built-1.0.dist-info/METADATA", "Name: built\nVersion: 1.0\n")
	settings := useIndex(t, dependency)
	if err := os.WriteFile(settings, append(readSettings(settings), "[pip]\nstrict = true\n"...), 0o600); err != nil {
		t.Fatal(err)
	}
	dir, py := t.TempDir(), python{Path: "/usr/bin/python3"}
	hash := fmt.Sprintf("sha256:%x", sha256.Sum256(dependency.data))
	pins := []lockfile.Package{{Name: "d", Version: "1.0", Hashes: []string{hash}}}
	if err := (Installer{}).installWheels(t.Context(), dir, t.TempDir(), launcher.Request{}, py, pins); err != nil {
		t.Fatal(err)
	}
	t.Setenv("UV_EXCLUDE_NEWER", "2020-01-01") // which must not hold back what was built just now
	built := []builtWheel{
		madeWheel("built-1.0", lookingLine, "server.py", ""), madeWheel("Its_Member-0.0.0.dev1+g0123abc", ""),
	}
	if err := (Installer{}).unpackBuilt(t.Context(), dir, t.TempDir(), py, built); err != nil {
		t.Fatal(err)
	}
	if found, _ := filepath.Glob(dir + "/*/*/*/server.py"); len(found) == 0 {
		if found, _ = filepath.Glob(dir + "/*/*/*/*/server.py"); len(found) == 0 {
			t.Error("the built wheel was not unpacked")
		}
	}
}
