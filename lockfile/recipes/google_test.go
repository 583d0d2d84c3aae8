package recipes

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func TestLikelyHostsOfGooglesLibraries(t *testing.T) {
	root := func(host string) string { return "const rootUrl = options.rootUrl || 'https://" + host + "/';" }
	for _, c := range []struct{ library, code, tried, want string }{
		{"googleapis", `google.sheets("v4")`, "", "oauth2.googleapis.com sheets.googleapis.com"},
		{"googleapis", `g.drive({version:"v3",auth})`, "", "oauth2.googleapis.com www.googleapis.com"},
		{"googleapis", `google.sheets("v4")`, "tiles.example", ""},
		{"googleapis", `google.options({}); google.odd("v1")`, "", ""},
		{"@googleapis/forms", "", "", "forms.googleapis.com oauth2.googleapis.com"},
		{"other", `google.sheets("v4")`, "", ""},
	} {
		installed := t.TempDir()
		for name, text := range map[string]string{
			"any/package.json":                       `{"dependencies": {"` + c.library + `": "1"}}`,
			"any/index.js":                           c.code,
			"googleapis/build/src/apis/sheets/v4.js": root("sheets.googleapis.com"),
			"googleapis/build/src/apis/drive/v3.js":  root("www.googleapis.com"),
			"googleapis/build/src/apis/odd/v1.js":    root("odd.example"),
			"@googleapis/forms/build/v1.js":          root("forms.googleapis.com"),
		} {
			file := filepath.Join(installed, "node_modules", name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		keys := lockfile.Server{Command: []string{"npx", "-y", "any"}}
		if got := strings.Join(LikelyHosts(keys, strings.Fields(c.tried), installed), " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
