package lockfile_test

import (
	"strings"
	"testing"
)

// testdata/v1-url.lock is frozen too. It has a dependency by URL.
func TestVersion1WithADependencyByURL(t *testing.T) {
	e, err := entry("testdata/v1-url.lock", "notes")
	must(t, err)
	if got := e.Packages[3].URL; got != "https://api.test/latest/reader.tgz" {
		t.Errorf("got %q", got)
	}
	damaged := strings.Replace(readFile(t, "testdata/v1-url.lock"), `url = "https://api`, `url = "https://other`, 1)
	if _, err := entry(writeLock(t, damaged), "notes"); err == nil {
		t.Error("the digest doesn't cover the address")
	}
}
