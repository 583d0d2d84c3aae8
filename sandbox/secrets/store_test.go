package secrets

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/zalando/go-keyring"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testdata/v1 is a frozen state folder. A real keyring is tested end to end.
func TestVersion1(t *testing.T) {
	t.Setenv(busVariable, "unix:path="+t.TempDir())
	keyring.MockInit()
	must(t, keyring.Set("mcpcage", "B@madeupid", "kept apart"))
	s := Store(t.TempDir())
	must(t, os.CopyFS(string(s), os.DirFS("testdata/v1")))
	for name, want := range map[string]string{"A": "made-up\nvalue", "B": "kept apart", "C": ""} {
		if got, found, err := s.Get(t.Context(), name); got != want || found != (want != "") || err != nil {
			t.Errorf("%s: got %q, %t, %v", name, got, found, err)
		}
	}
	if info, err := os.Stat(s.Path()); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file is not its owner's alone: %v", err)
	}

	// Moving a secret leaves no copy behind.
	for name, to := range map[string]Place{"A": Keyring, "B": File} {
		if r, err := s.Set(t.Context(), name, "new "+name, to); err != nil || r.In != to {
			t.Errorf("%s: got %+v, %v", name, r, err)
		}
	}
	data, err := os.ReadFile(s.Path())
	must(t, err)
	if _, err := keyring.Get("mcpcage", "B@madeupid"); err == nil || strings.Contains(string(data), "made-up") ||
		strings.Contains(string(data), "new A") {
		t.Errorf("the keyring gave %v, and the file is %s", err, data)
	}
}

func TestWritersLoseNothing(t *testing.T) {
	s := Store(t.TempDir())
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			if _, err := s.Set(t.Context(), fmt.Sprint("S", i), "made-up", File); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if entries, err := s.List(); err != nil || len(entries) != 8 {
		t.Errorf("got %v, %v", entries, err)
	}

	const damaged = `{"version": 1, "secrets": [made-up`
	must(t, os.WriteFile(s.Path(), []byte(damaged), 0o600))
	_, err := s.Set(t.Context(), "S", "x", File)
	data, _ := os.ReadFile(s.Path())
	if err == nil || strings.Contains(err.Error(), "made-up") || string(data) != damaged {
		t.Errorf("got %v, and the file is %s", err, data)
	}
}

func TestUpdateKeepsThePlaceAndChangesTheStamp(t *testing.T) {
	keyring.MockInit()
	s := Store(t.TempDir())
	if stamp, err := s.Stamp("A"); stamp != "" || err != nil {
		t.Errorf("a missing secret has the stamp %q, %v", stamp, err)
	}
	if _, err := s.Set(t.Context(), "A", "made-up old", File); err != nil {
		t.Fatal(err)
	}
	before, _ := s.Stamp("A")
	if err := s.Update(t.Context(), "A", "made-up new"); err != nil {
		t.Fatal(err)
	}
	after, _ := s.Stamp("A")
	value, _, _ := s.Get(t.Context(), "A")
	if e, _ := s.Find("A"); e.In != File || value != "made-up new" || before == after {
		t.Errorf("got %q in %s, and the stamps %q and %q", value, e.In, before, after)
	}
}
