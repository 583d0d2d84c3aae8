package advisory_test

import (
	"archive/zip"
	"bufio"
	"compress/flate"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile/advisory"
)

// The copy has the size and the mix of npm's all.zip: mostly short records of malware, and some long ones of faults.
const (
	malwareRecords = 215_000
	faultRecords   = 5_000
)

const recordLayout = `{
  "schema_version": "1.7.3",
  "id": %q,
  "published": "2026-01-02T03:04:05Z",
  "modified": "2026-02-03T04:05:06.789012Z",
  "summary": "A made-up record about %[2]s",
  "details": %[3]q,
  "affected": [
    {
      "package": {"name": %[2]q, "ecosystem": "npm", "purl": "pkg:npm/%[2]s"},
      "ranges": [{"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": "2.0.0"}]}],
      "database_specific": {"source": "https://records.example/npm/%[2]s/%[1]s.json"}
    }
  ],
  "references": [{"type": "ADVISORY", "url": "https://records.example/%[1]s"}],
  "database_specific": {
    "origins": [{"import_time": "2026-01-02T03:04:05.678901234Z", "sha256": "%[4]x", "source": "made-up"}]
  }
}`

func eachRecord(take func(name string, text []byte)) {
	for i := range malwareRecords + faultRecords {
		id, name, sentences := fmt.Sprint("MAL-2026-", i), fmt.Sprint("malware-", i), 2
		if i < faultRecords {
			id, name, sentences = fmt.Sprint("GHSA-", i), fmt.Sprint("package-", i/2*10), 25
		}
		var details strings.Builder
		for j := range sentences {
			sum := sha256.Sum256(fmt.Append(nil, i, j))
			fmt.Fprintf(&details, "Step %d of this report shows what the package does with the value %.20x.\n", j, sum)
		}
		take(id+".json", fmt.Appendf(nil, recordLayout, id, name, details.String(), sha256.Sum256([]byte(id))))
	}
}

func writeLargeZip(b *testing.B, dir string) {
	f, err := os.Create(filepath.Join(dir, "all.zip"))
	must(b, err)
	defer f.Close()
	out := bufio.NewWriter(f)
	archive := zip.NewWriter(out)
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		compressor.Reset(w)
		return compressor, nil
	})
	eachRecord(func(name string, text []byte) {
		w, err := archive.Create(name)
		must(b, err)
		_, err = w.Write(text)
		must(b, err)
	})
	must(b, archive.Close())
	must(b, out.Flush())
}

// BenchmarkLocalCopy checks 5,000 packages, a tenth of which have two advisories each.
func BenchmarkLocalCopy(b *testing.B) {
	b.Run("zip", func(b *testing.B) {
		dir := b.TempDir()
		writeLargeZip(b, dir)
		benchmarkCopy(b, dir)
	})
	b.Run("unpacked", func(b *testing.B) {
		advisory.IndexNewFiles(b)
		dir := b.TempDir()
		eachRecord(func(name string, text []byte) { must(b, os.WriteFile(filepath.Join(dir, name), text, 0o644)) })
		benchmarkCopy(b, dir)
	})
}

func benchmarkCopy(b *testing.B, dir string) {
	cache := b.TempDir()
	var packages []advisory.Package
	for i := range 5000 {
		packages = append(packages, npm(fmt.Sprint("package-", i), "1.0.0"))
	}
	check := func(b *testing.B) {
		result, err := advisory.Source{Location: dir, CacheDir: cache}.Check(b.Context(), packages)
		if err != nil || len(result.Found) != 500 {
			b.Fatalf("found advisories for %d packages: %v", len(result.Found), err)
		}
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			must(b, os.RemoveAll(advisory.CacheFolder(cache)))
			check(b)
		}
	})
	b.Run("indexed", func(b *testing.B) {
		check(b)
		for b.Loop() {
			check(b)
		}
	})
}
