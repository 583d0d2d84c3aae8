package sandbox

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestChromiumGetsOnlyTheFlagsThatItLacks(t *testing.T) {
	for _, c := range []struct {
		given      string
		hasDisplay bool
		added      string
	}{
		{"about:blank", false, "--no-sandbox --headless=new "},
		{"about:blank", true, "--no-sandbox "},
		{"--headless=old --no-sandbox", false, ""},
		{"--type=renderer --no-sandbox", false, ""},
	} {
		if got := strings.Join(chromiumArguments(strings.Fields(c.given), c.hasDisplay), " "); got != c.added+c.given {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAPackageNamesNoFolderButABuildOfChromium(t *testing.T) {
	modules := t.TempDir()
	file := filepath.Join(modules, "playwright-core", "browsers.json")
	const list = `{"browsers": [{"name": "chromium", "revision": "12"}, {"name": "firefox", "revision": "3"},
		{"name": "chromium-headless-shell", "revision": "12"}, {"name": "chromium", "revision": "1/../../.ssh"}]}`
	if err := errors.Join(os.Mkdir(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(list), 0o600)); err != nil {
		t.Fatal(err)
	}
	got := slices.Sorted(maps.Keys(playwrightBuilds(modules)))
	if !slices.Equal(got, []string{"chromium-12", "chromium_headless_shell-12"}) {
		t.Errorf("got %q", got)
	}
}
