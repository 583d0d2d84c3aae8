package recipes

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func TestLikelyHosts(t *testing.T) {
	const code = `get("https://auth.pets.example/token"); get('https://api.pets.example'); "https://www.pets.example/v2/a"
		// https://docs.pets.example/api, https://pets.example/pricing, https://api.pets.example.${rest}
		get("https://api.other.example/"); get("https://api.segment.io/")`
	for _, c := range []struct{ name, tried, want string }{
		{"any", "auth.pets.example", "api.pets.example www.pets.example"},
		{"any", "localhost:3000", ""},
		{"any", "cdn.segment.io", ""},
		{"any", "", ""},
		{"@ann/pets-mcp", "", "api.pets.example auth.pets.example www.pets.example"},
		{"@ann/strava-mcp", "", "www.strava.com"},
		{"@ann/strava-mcp", "tiles.example", ""},
		{"gmail-tools", "oauth2.googleapis.com", "gmail.googleapis.com www.googleapis.com"},
		{"any", "accounts.spotify.com", "api.spotify.com"},
		{"any", "api.spotify.com", ""},
		{"@modelcontextprotocol/server-slack", "auth.pets.example", ""},
	} {
		installed := t.TempDir()
		for name, text := range map[string]string{
			"dist/index.js": code, "README.md": "https://api.readme.pets.example/",
			"node_modules/other/index.js": "https://api.dependency.pets.example/",
		} {
			file := filepath.Join(installed, "node_modules", c.name, name)
			if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		keys := lockfile.Server{Command: []string{"npx", "-y", c.name}}
		if got := strings.Join(LikelyHosts(keys, strings.Fields(c.tried), installed), " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestLikelyHostsInLibraries(t *testing.T) {
	for _, c := range []struct{ name, tried, want string }{
		{"acme-mail-mcp", "", "mail.acmeapis.example oauth2.acmeapis.example"},
		{"server-mail-mcp", "", "mail.acmeapis.example oauth2.acmeapis.example"},
		{"mail-mcp", "oauth2.acmeapis.example", "mail.acmeapis.example"},
		{"other-mcp", "", ""},
		{"other-mcp", "tenants.dev.shop.example", "dev.shop.example"},
	} {
		installed := t.TempDir()
		for name, text := range map[string]string{
			c.name + "/package.json":   `{"dependencies": {"acmeapis": "1", "acme-auth": "1", "../mail": "1"}}`,
			c.name + "/index.js":       "`https://dev.shop.example/${org}`, 'https://shop.example/'",
			"acmeapis/apis/mail/v1.js": `"https://mail.acmeapis.example/", "https://api.other.example/"`,
			"acmeapis/apis/disk/v1.js": `"https://disk.acmeapis.example/"`,
			"acme-auth/index.js":       `"https://oauth2.acmeapis.example/token", "https://storage.acmeapis.example/"`,
			"../mail/index.js":         `"https://outside.acmeapis.example/"`,
			"mail-extra/index.js":      `"https://undeclared.acmeapis.example/"`,
		} {
			file := filepath.Join(installed, "node_modules", name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		keys := lockfile.Server{Command: []string{"npx", "-y", c.name}}
		if got := strings.Join(LikelyHosts(keys, strings.Fields(c.tried), installed), " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
