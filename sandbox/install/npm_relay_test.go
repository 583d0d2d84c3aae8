//go:build unix

package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// replaceNpm puts a script first on PATH. It is made from the real npm's path.
func replaceNpm(t *testing.T, script func(npm string) string) {
	t.Helper()
	installed, err := exec.LookPath("npm")
	if err != nil {
		t.Skip("npm is not installed")
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "npm"), []byte(script(installed)), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func wantResolvingToFail(t *testing.T, want string) {
	t.Helper()
	_, err := Installer{}.resolveNpm(t.Context(), t.TempDir(), launcher.Request{Name: "a", Spec: "1.0.0"})
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestNpmThatDoesNotLoadTheRelayFetchesNothing(t *testing.T) {
	replaceNpm(t, func(npm string) string { return "#!/bin/sh\nunset NODE_OPTIONS\nexec '" + npm + `' "$@"` })
	t.Setenv("npm_config_registry", unasked(t).URL)
	wantResolvingToFail(t, "ran offline")
}

func TestRelayRefusesWhatItCannotVouchFor(t *testing.T) {
	server := unasked(t)
	const request = `require("http").request({ hostname: url.hostname, port: url.port, headers: %s },
		() => process.exit(1)).end()`
	for want, code := range map[string]string{
		"mcpcage doesn't know": fmt.Sprintf(request, "{}"),
		// The registry's own host, to which npm would send its login in the clear.
		"it is not https": fmt.Sprintf(request, `{ "pacote-pkg-id": "remote:" + url, "pacote-integrity": "sha512-A" }`),
		"can't check where that leads": `fetch(url).catch(e => console.error(e.cause.message))
			.finally(() => process.exit(1))`,
	} {
		t.Run(want, func(t *testing.T) {
			replaceNpm(t, func(string) string {
				return fmt.Sprintf("#!/usr/bin/env node\nconst url = new URL(%q);\nif (process.argv[2] === 'install') %s",
					server.URL, code)
			})
			t.Setenv("npm_config_registry", "https://"+server.Listener.Addr().String())
			wantResolvingToFail(t, want)
		})
	}
}
