package advisory_test

import (
	"archive/zip"
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/advisory"
)

type files = map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir string, all files) {
	t.Helper()
	for name, text := range all {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
}

func copyOf(t *testing.T, all files) advisory.Source {
	source := advisory.Source{Location: t.TempDir(), CacheDir: t.TempDir()}
	write(t, source.Location, all)
	return source
}

func zipped(t testing.TB, all files) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		w, err := archive.Create(name)
		must(t, err)
		_, err = w.Write([]byte(all[name]))
		must(t, err)
	}
	must(t, archive.Close())
	return data.String()
}

func malwareIn(name string) string { return string(record{ID: "MAL-1", Name: name}.JSON()) }

const isMalware = "MAL-1 critical malware"

const pythonRecord = `id: PYSEC-1
modified: 2026-03-04T05:06:07.8Z
details: Reads any file.
affected:
- package: {ecosystem: PyPI, name: Web.Kit}
  ranges:
  - type: ECOSYSTEM
    events:
    - introduced: 0
    - fixed: 1.10
`

func TestLayoutsOfACopy(t *testing.T) {
	withdrawn := `{"withdrawn": "2020-01-01T00:00:00Z",` + string(record{ID: "MAL-2", Name: "b"}.JSON()[1:])
	repository := files{
		"osv/npm/a/MAL-1.json":             "\ufeff" + malwareIn("a"),
		"osv/npm/b/MAL-2.json":             withdrawn,
		"osv/unmergable/b/MAL-0000-x.json": strings.Replace(malwareIn("b"), "MAL-1", "", 1),
		"vulns/web-kit/PYSEC-1.yaml":       pythonRecord,
		"package.json":                     `{"name": "tools"}`,
		"config/list.json":                 `[1, 2]`,
		"config/template.yaml":             "{{ not: yaml",
		"README.md":                        "# Records",
		".git/MAL-3.json":                  "not a record",
		"__MACOSX/osv/npm/a/._MAL-1.json":  "\x00",
	}
	want := outcomes{
		npm("a", "1.0.0"): isMalware, npm("b", "1.0.0"): "",
		python("web_kit", "1.9"): "PYSEC-1 unknown fixed in 1.10",
	}
	perEcosystem := files{
		"npm/all.zip":  zipped(t, files{"MAL-1.json": malwareIn("a")}),
		"PyPI/all.zip": zipped(t, files{"PYSEC-1.yaml": pythonRecord}),
		"all (1).ZIP":  zipped(t, files{"MAL-1.json": malwareIn("a")}),
	}
	oneZip := copyOf(t, files{"download": zipped(t, repository)})
	oneZip.Location = filepath.Join(oneZip.Location, "download")
	sources := []advisory.Source{copyOf(t, repository), copyOf(t, perEcosystem), oneZip}
	linked := copyOf(t, nil)
	if os.Symlink(sources[1].Location, filepath.Join(linked.Location, "current")) == nil {
		must(t, os.Symlink(".", filepath.Join(linked.Location, "loop")))
		sources = append(sources, linked)
	}
	advisory.IndexNewFiles(t)
	for _, source := range slices.Concat(sources, sources) { // the second time with an index
		result := expect(t, source, "", want)
		if !result.Updated.Equal(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)) {
			t.Errorf("the copy is from %v, want the time of npm's part", result.Updated)
		}
		notes := "the local copy has only records of malware for npm; the local copy has no records of malware for PyPI"
		if strings.Join(result.Notes, "; ") != notes {
			t.Errorf("the notes are %q", result.Notes)
		}
	}
}

func TestCopyOfAnotherEcosystemChecksNothing(t *testing.T) {
	both := `{"id": "GHSA-1", "affected": [{"package": {"ecosystem": "PyPI", "name": "a"}, "versions": ["1"]},
		{"package": {"ecosystem": "npm", "name": "a"}, "versions": ["1.0.0"]}]}`
	source := copyOf(t, files{"all.zip": zipped(t, files{"PYSEC-1.yaml": pythonRecord, "GHSA-1.json": both})})
	expect(t, source, "has no records for npm", outcomes{
		npm("a", "1.0.0"): "GHSA-1 unknown; not checked", npm("b", "1.0.0"): "not checked", python("b", "1"): "",
	})
	neither := outcomes{npm("b", "1.0.0"): "not checked", python("b", "1"): "not checked"}
	expect(t, copyOf(t, nil), "has no records for npm or PyPI", neither)
	expect(t, advisory.Source{Location: filepath.Join(t.TempDir(), "none")}, "does not exist", neither)
}

func TestDamagedCopyIsNotChecked(t *testing.T) {
	advisory.IndexNewFiles(t)
	other := string(record{ID: "GHSA-1", Name: "b"}.JSON())
	whole := zipped(t, files{"GHSA-1.json": other})
	for name, text := range (files{
		"cut.zip":     whole[:len(whole)/2],
		"page.zip":    "<html>Sign in</html>",
		"flipped.zip": whole[:60] + "\x00\xff" + whole[62:],
		"inner.zip":   zipped(t, files{"GHSA-1.json": other[:40]}),
		"GHSA-1.json": "",
		"GHSA-2.json": strings.Replace(other, `"events":[`, `"events":[7,`, 1),
		"b.json":      other[:40],
	}) {
		source := copyOf(t, files{"MAL-1.json": malwareIn("a"), name: text})
		for range 2 {
			expect(t, source, name, outcomes{
				npm("a", "1.0.0"): isMalware + "; not checked", npm("b", "1.0.0"): "not checked",
			})
		}
	}
}

func TestNewerOfTwoRecordsHolds(t *testing.T) {
	newer := string(record{ID: "MAL-1", Name: "a", Versions: []string{"2.0.0"}, Modified: time.Now()}.JSON())
	for _, all := range []files{{"1.json": newer, "2.json": malwareIn("a")}, {"2.json": newer, "1.json": malwareIn("a")}} {
		expect(t, copyOf(t, all), "", outcomes{npm("a", "1.0.0"): "", npm("a", "2.0.0"): isMalware})
	}
}

func TestUnreadableVersionIsNotChecked(t *testing.T) {
	source := copyOf(t, files{"A-1.json": string(record{ID: "A-1", Name: "a", Fixed: "soon"}.JSON())})
	expect(t, source, "a 1.0.0 can't be compared with those in A-1", outcomes{
		npm("a", "1.0.0"): "not checked", npm("b", "1.0.0"): "",
	})
}

func TestIndexFollowsTheCopy(t *testing.T) {
	a, b := npm("a", "1.0.0"), npm("b", "1.0.0")
	for name, pack := range map[string]func(string) string{
		"MAL-1.json": func(text string) string { return text },
		"all.zip":    func(text string) string { return zipped(t, files{"MAL-1.json": text}) },
	} {
		source := copyOf(t, nil)
		// Neither the size nor the time of modification tells the two apart.
		replace := func(text string) {
			write(t, source.Location, files{name: pack(text)})
			must(t, os.Chtimes(filepath.Join(source.Location, name), time.Time{}, time.Unix(1e9, 0)))
		}
		replace(malwareIn("a"))
		expect(t, source, "", outcomes{a: isMalware, b: ""})
		replace(malwareIn("b"))
		expect(t, source, "", outcomes{a: "", b: isMalware})
	}
}

func TestIndexOfFilesInAFolder(t *testing.T) {
	advisory.IndexNewFiles(t)
	a, b := npm("a", "1.0.0"), npm("bb", "1.0.0")
	source := copyOf(t, files{"MAL-1.json": malwareIn("a")})
	expect(t, source, "", outcomes{a: isMalware, b: ""})
	write(t, source.Location, files{"MAL-1.json": malwareIn("bb")})
	expect(t, source, "", outcomes{a: "", b: isMalware})

	path := filepath.Join(advisory.CacheFolder(source.CacheDir), source.Key()+".index")
	index, err := os.ReadFile(path)
	must(t, err)
	index[len(index)-15]++ // in the package's name
	for _, damaged := range [][]byte{index, index[:30], nil} {
		must(t, os.WriteFile(path, damaged, 0o600))
		expect(t, source, "", outcomes{b: isMalware})
	}
	source.CacheDir = path // no folder, so nothing can be kept
	expect(t, source, "", outcomes{b: isMalware})
}
