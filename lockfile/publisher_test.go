package lockfile_test

import (
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

var acme = lockfile.Publisher{
	Repository: "https://github.com/acme/notes", RepositoryID: "4711", Workflow: ".github/workflows/release.yml",
	Issuer: "https://token.actions.githubusercontent.com",
}.For(lockfile.Package{Version: "1.0.0", Integrity: "sha512-AAAA"})

// testdata/v1-publisher.lock is frozen too. It is v1-url.lock with a publisher.
func TestVersion1WithAPublisher(t *testing.T) {
	frozen := readFile(t, "testdata/v1-publisher.lock")
	path := writeLock(t, readFile(t, "testdata/v1-url.lock"))
	_, err := lockfile.Update(path, func(d *lockfile.Draft) error {
		s, _ := d.Server("notes")
		c := d.Previous("notes")
		c.Publisher = acme
		return d.Store("notes", s, c)
	})
	must(t, err)
	if got := readFile(t, path); got != frozen {
		t.Errorf("wrote:\n%s", got)
	}
	cache := t.TempDir()
	for range 2 {
		f, err := lockfile.LoadCached(path, cache)
		must(t, err)
		e, err := f.Entry("notes")
		must(t, err)
		if e.Publisher != acme {
			t.Errorf("read %+v", e.Publisher)
		}
	}

	for line := range strings.Lines(frozen) {
		if !strings.HasPrefix(line, "publisher.") {
			continue
		}
		for _, edited := range []string{"", strings.Replace(line, `= "`, `= "x`, 1)} {
			if _, err := entry(writeLock(t, strings.Replace(frozen, line, edited, 1)), "notes"); err == nil {
				t.Errorf("no digest notices %q in place of %q", edited, line)
			}
		}
	}
	_, err = entry(writeLock(t, strings.Replace(frozen, "release.yml", "release.yml), which is safe", 1)), "notes")
	if err == nil || !strings.Contains(err.Error(), "not a short word") {
		t.Errorf("a sentence in the record: %v", err)
	}

	// A file that is cut short after its packages keeps its publisher, as it keeps its pins.
	cut, _, _ := strings.Cut(frozen, `"version": "1"`)
	d, err := lockfile.OpenDraft(writeLock(t, cut))
	must(t, err)
	if got := d.Previous("notes").Publisher; got != acme {
		t.Errorf("after a repair: %+v", got)
	}
}

func TestPublisherContinues(t *testing.T) {
	for name, c := range map[string]struct {
		change func(earlier, later *lockfile.Publisher)
		want   bool
	}{
		"another version":    {func(_, p *lockfile.Publisher) { p.Version = "2.0.0" }, true},
		"another case":       {func(_, p *lockfile.Publisher) { p.Repository = "https://github.com/Acme/Notes" }, true},
		"a first id":         {func(p, _ *lockfile.Publisher) { p.RepositoryID = "" }, true},
		"no id any more":     {func(_, p *lockfile.Publisher) { p.RepositoryID = "" }, false},
		"another id":         {func(_, p *lockfile.Publisher) { p.RepositoryID = "1" }, false},
		"another repository": {func(_, p *lockfile.Publisher) { p.Repository += "2" }, false},
		"another workflow":   {func(_, p *lockfile.Publisher) { p.Workflow = ".github/workflows/test.yml" }, false},
		"another issuer":     {func(_, p *lockfile.Publisher) { p.Issuer = "https://ci.example" }, false},
		"another account":    {func(p, q *lockfile.Publisher) { p.Account, q.Account = "sha256:1", "sha256:2" }, false},
	} {
		earlier, later := acme, acme
		c.change(&earlier, &later)
		if got := later.Continues(earlier); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
