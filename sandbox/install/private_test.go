package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// withNpmSettings gives the test a home folder, and no other settings of npm's than these.
func withNpmSettings(t *testing.T, npmrc string) (home string) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(strings.ToLower(name), "npm_config_") {
			t.Setenv(name, "")
		}
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	if err := os.WriteFile(filepath.Join(home, ".npmrc"), []byte(npmrc), 0o600); err != nil {
		t.Fatal(err)
	}
	return home
}

func TestOnlyWhatIsPublicCountsAsPublic(t *testing.T) {
	t.Setenv("npm_config_@acme:registry", "https://npm.acme.example")
	got, err := Installer{}.Origins(t.Context(), launcher.Request{Name: "server"}, []lockfile.Package{
		{Path: "node_modules/alias", Name: "@acme/tool"},
		{Path: "node_modules/alias/node_modules/fork", Bundled: true},
		{Path: "node_modules/by-url", URL: "https://example.test/a.tgz"},
		{Path: "node_modules/server"},
		{Path: "node_modules/server/node_modules/copy", Bundled: true},
	}, OriginOptions{})
	if want := []Origin{PrivateScope, Unpublished, Unpublished, Public, Public}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func TestScopeOfACompanyWithOneRegistryIsNotPublic(t *testing.T) {
	const mirror, login = "registry=https://host.example/npm/", "//host.example/:_authToken=made-up"
	for _, c := range []struct {
		npmrc, file, text, scope string
		want                     Origin
	}{
		{"scope=@acme", "", "", "@acme", OwnName},
		{"registry=https://npm.acme.example/", "", "", "@acme", OwnName},
		{"registry=https://acme-123456789012.d.host.example/npm/all/", "", "", "@acme", OwnName},
		{"registry=https://pkgs.dev.azure.example/Acme/_packaging/all/", "", "", "@acme", OwnName},
		{"registry=https://pkgs.dev.azure.example/Acme/_packaging/all/", "", "", "@azure", Public},
		{mirror, "", "", "@acme", Public},
		{mirror, "package.json", `{"name": "@acme/app"}`, "@acme", ProjectName},
		{login, "package.json", `{"name": "@acme/app"}`, "@acme", ProjectName},
		{"", "package.json", `{"name": "@acme/app"}`, "@acme", Public},
		{mirror, ".npmrc", "@acme:registry=https://host.example/own/", "@acme", ProjectName},
		{login, ".npmrc", "@acme:registry=https://host.example/", "@acme", ProjectName},
		{mirror, ".yarnrc.yml", "npmScopes: {acme: {npmRegistryServer: 'https://host.example'}}", "@acme", ProjectName},
		{mirror, ".npmrc", "@acme:registry=https://stranger.example/", "@acme", ProjectScope},
	} {
		home := withNpmSettings(t, c.npmrc)
		var in Installer
		in.Cage.Root = t.TempDir()
		t.Setenv("npm_config_globalconfig", filepath.Join(home, "none"))
		if c.file != "" {
			if err := os.WriteFile(filepath.Join(in.Cage.Root, c.file), []byte(c.text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		pins := []lockfile.Package{{Path: modules + c.scope + "/tool"}}
		if got, _ := in.Origins(t.Context(), launcher.Request{}, pins, OriginOptions{}); got[0] != c.want {
			t.Errorf("%+v: got %d", c, got[0])
		}
		got, _ := in.Origins(t.Context(), launcher.Request{}, pins, OriginOptions{StaysHere: true})
		if got[0] != Public && got[0] != ProjectScope {
			t.Errorf("%+v: got %d for a local copy", c, got[0])
		}
	}
}

func TestPythonNamesOfTheIndexsOwnerAreNotPublic(t *testing.T) {
	t.Setenv("UV_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("UV_DEFAULT_INDEX", "https://pypi.acme.example/simple")
	got, err := Installer{}.Origins(t.Context(), launcher.Request{Python: true},
		[]lockfile.Package{{Name: "acme-notes"}, {Name: "acmelike"}, {Name: "pypi-simple"}}, OriginOptions{})
	if want := []Origin{OwnName, Public, Public}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func TestRegistrysTarballByURLIsThatRelease(t *testing.T) {
	for address, want := range map[string]string{
		"https://host.example/deep/-/deep-1.0.0.tgz":               "deep 1.0.0 true",
		"https://host.example/npm/@a%2fb-c/-/@a/b-c-2.0.0-1.tgz?x": "@a/b-c 2.0.0-1 true",
		"https://host.example/deep-1.0.0/deep-1.0.0.tgz":           "claimed 9.0.0 false",
		"https://host.example/team/deep/-/archive/v1/deep-v1.tgz":  "claimed 9.0.0 false",
	} {
		name, version, isPublished := PublishedAs(lockfile.Package{Path: modules + "claimed", Version: "9.0.0", URL: address})
		if got := fmt.Sprint(name, " ", version, " ", isPublished); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestGlobalSettingsAreWhereNpmSays(t *testing.T) {
	for _, npmrc := range []string{"", "prefix = ~/global", "prefix=/a\nglobalconfig=/b/npmrc", "prefix=${HOME}/x"} {
		home := withNpmSettings(t, npmrc)
		got := plainGlobalConfig()
		if got == "" {
			continue // npm is asked
		}
		ask := exec.CommandContext(t.Context(), "npm", "config", "get", "globalconfig", "--global", "--no-update-notifier")
		ask.Dir = home
		if want, err := ask.Output(); err != nil || got != strings.TrimSpace(string(want)) {
			t.Errorf("with %q: got %s, and npm says %s (%v)", npmrc, got, want, err)
		}
	}
}
