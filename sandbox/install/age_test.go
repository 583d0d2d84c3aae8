//go:build full

package install

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A madeUpRelease is written "NAME VERSION AGE NEEDS...". The age is "-" for none, or "now" for the request's time.
// A need is NAME>=VERSION, or "withdrawn". The last release of a package that is no prerelease has npm's tag "latest".
type madeUpRelease struct {
	name, version, age string
	needs              []string
	withdrawn          bool
}

func (r madeUpRelease) time(start time.Time) any {
	age, err := time.ParseDuration(r.age)
	if r.age == "now" {
		start = time.Now()
	} else if err != nil {
		return nil
	}
	return start.Add(-age).UTC().Format(time.RFC3339)
}

func (r madeUpRelease) wheel() (name string, data []byte) {
	stem := r.name + "-" + strings.ReplaceAll(r.version, "-", "")
	text := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", r.name, r.version)
	for _, need := range r.needs {
		text += "Requires-Dist: " + need + "\n"
	}
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	f, _ := archive.Create(stem + ".dist-info/METADATA")
	fmt.Fprint(f, text)
	_ = archive.Close()
	return stem + "-py3-none-any.whl", buffer.Bytes()
}

// serveReleases is both npm's registry and Python's index. Like npm's own, it abbreviates a packument if it may.
func serveReleases(t *testing.T, lines []string) string {
	start := time.Now()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		name := path.Base(request.URL.Path)
		var files []any
		versions, times, tags, modified := map[string]any{}, map[string]any{}, map[string]string{}, ""
		for _, line := range lines {
			words := strings.Fields(line)
			needs := slices.DeleteFunc(slices.Clone(words[3:]), func(word string) bool { return word == "withdrawn" })
			r := madeUpRelease{words[0], words[1], words[2], needs, len(needs) < len(words[3:])}
			file, data := r.wheel()
			if file == name {
				_, _ = w.Write(data)
				return
			} else if r.name != name {
				continue
			}
			listed := map[string]any{
				"filename": file, "url": "/" + file, "yanked": r.withdrawn,
				"hashes": map[string]string{"sha256": fmt.Sprintf("%x", sha256.Sum256(data))},
			}
			files = append(files, listed)
			dependencies := map[string]string{}
			for _, need := range r.needs {
				needed, lowest, _ := strings.Cut(need, ">=")
				dependencies[needed] = ">=" + lowest
			}
			versions[r.version] = map[string]any{
				"name": name, "version": r.version, "dependencies": dependencies, "deprecated": r.withdrawn,
				"dist": map[string]string{"tarball": "http://" + request.Host + "/-/x.tgz", "shasum": strings.Repeat("a", 40)},
			}
			tags[map[bool]string{false: "latest", true: "next"}[strings.Contains(r.version, "-")]] = r.version
			if when, ok := r.time(start).(string); ok {
				listed["upload-time"], times[r.version], modified = when, when, max(modified, when)
			}
		}
		page := map[string]any{"name": name, "versions": versions, "dist-tags": tags, "time": times}
		if accept := request.Header.Get("Accept"); strings.Contains(accept, "pypi") {
			w.Header().Set("Content-Type", "application/vnd.pypi.simple.v1+json")
			page = map[string]any{"files": files}
		} else if strings.Contains(accept, "install-v1") {
			page["modified"], page["time"] = modified, nil
		}
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(page)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// An ageCase resolves a package at a version, if it names one. It wants these pins, or if there are none, an error.
type ageCase struct {
	asked, pinned, want string
	releases            []string
	says                []string
}

var ageCases = map[string]ageCase{
	"a typed version takes its siblings, and the rest waits": {
		asked: "a 2.1.0", want: "a@2.1.0 asibling@2.1.0 aother@1.0.0",
		releases: []string{
			"a 2.1.0 24h asibling>=2.0.0 aother>=1.0.0", "aother 1.0.0 900h", "aother 1.1.0 24h",
			"asibling 1.0.0 900h", "asibling 2.0.0 48h", "asibling 2.1.0 23h59m", "asibling 2.2.0 1h",
		},
		says: []string{"a 2.1.0 is 1 day old; it was taken", "no older release fits: asibling 2.1.0", "aother 1.1.0"},
	},
	"no prerelease, withdrawn release or old major version by accident": {
		asked: "b", want: "b@1.0.0", says: []string{"b 2.0.0, which is 1 day old, for 1.0.0, an OLDER MAJOR VERSION"},
		releases: []string{"b 1.0.0 900h", "b 1.1.0 800h withdrawn", "b 2.0.0-rc1 700h", "b 2.0.0 24h"},
	},
	"every release is young": {
		asked: "c", releases: []string{"c 0.1.0-rc1 900h", "c 1.0.0 48h", "c 1.1.0 2h"},
		says: []string{"c 1.0.0 is 2 days old", "old enough in 1 day", "--min-age 0"},
	},
	"every fitting release of a dependency is young": {
		asked: "d", releases: []string{"d 1.0.0 900h ddeep>=2.0.0", "ddeep 1.0.0 900h", "ddeep 2.0.0 5h"},
		says: []string{"the dependency ddeep 2.0.0 is 5 hours old"},
	},
	"a young pin doesn't move backwards": {
		asked: "e", pinned: "e 1.1.0", want: "e@1.1.0", says: []string{"passed over e 1.2.0"},
		releases: []string{"e 1.0.0 900h", "e 1.1.0 24h", "e 1.2.0 1h"},
	},
	"a mirror dates its own downloads": {
		asked: "f", want: "f@1.2.0 fsome@1.1.0 ffuture@1.1.0 fone@1.0.0", says: []string{"unchecked"},
		releases: []string{
			"f 1.0.0 5h", "f 1.1.0 5h", "f 1.2.0 5h fsome>=1.0.0 ffuture>=1.0.0 fone>=1.0.0", "fone 1.0.0 4h",
			"fsome 1.0.0 -", "fsome 1.1.0 5h", "ffuture 1.0.0 900h", "ffuture 1.1.0 -900h",
		},
	},
	"a mirror dates only the release that a dependency must have": {
		asked: "i", want: "i@1.0.0 ideep@2.0.0", says: []string{"unchecked"},
		releases: []string{"i 1.0.0 900h ideep>=2.0.0", "ideep 1.0.0 -", "ideep 2.0.0 5h"},
	},
	"a mirror dates a package as it is asked": {
		asked: "g", want: "g@1.0.0", releases: []string{"g 1.0.0 now"}, says: []string{"unchecked"},
	},
	"a clock that is slow lets nothing through": {
		asked: "h", want: "h@1.0.0", releases: []string{"h 1.0.0 900h", "h 1.1.0 -1h"}, says: []string{"brand new"},
	},
}

func (c ageCase) run(t *testing.T, python bool) {
	name, version, _ := strings.Cut(c.asked, " ")
	line := []string{"npx", strings.TrimSuffix(name+"@"+version, "@")}
	var pinned []lockfile.Package
	if python {
		line = []string{"uvx", strings.TrimSuffix(name+"=="+version, "==")}
	}
	if name, version, ok := strings.Cut(c.pinned, " "); ok && python {
		pinned = []lockfile.Package{{Name: name, Version: version}}
	} else if ok {
		pinned = []lockfile.Package{{Path: modules + name, Version: version}}
	}
	r, _, _ := launcher.Parse(line)
	in := Installer{Age: NewAgeCheck(lockfile.DefaultMinAge, r, pinned)}
	in.Cage.CacheDir = t.TempDir()
	packages, err := in.Resolve(t.Context(), r)
	said := strings.Join(in.Age.Notes(), "\n") + map[bool]string{true: "unchecked"}[in.Age.Unchecked()]
	var got []string
	for _, p := range packages {
		got = append(got, registryName(p)+"@"+p.Version)
	}
	if err != nil {
		got, said = nil, problem.Describe(err).Text()
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(strings.FieldsSeq(c.want))) {
		t.Errorf("%s pinned %s, want %s\n%s", line, got, c.want, said)
	}
	for _, phrase := range c.says {
		if !strings.Contains(said, phrase) || in.Age.Unchecked() != (phrase == "unchecked") {
			t.Errorf("%s doesn't say %q:\n%s", line, phrase, said)
		}
	}
}

// useReleases has npm and uv find the releases, with nothing else of this machine's user.
func useReleases(t *testing.T, releases []string) {
	t.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Dir(os.Getenv("MCPCAGE_TEST_PYTHON")))
	folders := "" // without pyenv's shims, which take uv a second at each start
	for _, tool := range []string{"npm", "node", "uv"} {
		found, err := exec.LookPath(tool)
		if err != nil && os.Getenv("CI") == "" {
			t.Skip(tool + " is not installed")
		}
		folders += filepath.Dir(found) + ":"
	}
	t.Setenv("PATH", folders+"/usr/bin:/bin")
	address := serveReleases(t, releases)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("no_proxy", "127.0.0.1")
	t.Setenv("npm_config_registry", address)
	t.Setenv("UV_DEFAULT_INDEX", address)
}

func TestReleaseAge(t *testing.T) {
	var releases []string
	for _, c := range ageCases {
		releases = append(releases, c.releases...)
	}
	useReleases(t, releases)
	for name, c := range ageCases {
		t.Run(name, func(t *testing.T) {
			var both sync.WaitGroup
			both.Go(func() { c.run(t, false) })
			both.Go(func() { c.run(t, true) })
			both.Wait()
		})
	}
}

func TestTagFallsBackWithinItsChannel(t *testing.T) {
	useReleases(t, []string{"a 1.0.0 900h", "a 2.0.0-beta.1 800h", "a 2.0.0-nightly.1 700h", "a 2.0.0-beta.2 1h"})
	ageCase{asked: "a next", want: "a@2.0.0-beta.1"}.run(t, false)
}

func TestUsersOwnAgeLimitAndOursBothHold(t *testing.T) {
	useReleases(t, []string{"a 1.0.0 900h", "a 1.1.0 200h", "a 1.2.0 24h"})
	for limit, want := range map[time.Duration]string{10 * day: "a@1.0.0", time.Hour: "a@1.1.0"} {
		t.Setenv("npm_config_before", ago(limit))
		t.Setenv("UV_EXCLUDE_NEWER", ago(limit))
		ageCase{asked: "a", want: want}.run(t, false)
		ageCase{asked: "a", want: want}.run(t, true)
		c := NewCatalog(t.Context())
		for _, r := range []launcher.Request{{Name: "a", Spec: "latest"}, {Name: "a", Python: true}} {
			l, err := c.Releases(t.Context(), r)
			if next := l.Choose(r, "0.1.0", 3*day).Next; "a@"+next.Version != want {
				t.Errorf("%s would move to %s, want %s (%v)", r, next.Version, want, err)
			}
		}
		c.Close()
	}
}
