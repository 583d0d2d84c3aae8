//go:build linux

package install

import (
	"encoding/pem"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/sandbox"
)

// git runs under a supervisor, which is this binary again. It must never go on to run the tests.
func TestMain(m *testing.M) {
	sandbox.Init()
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		os.Exit(2)
	}
	os.Exit(m.Run())
}

func TestPinnedCommitMustBelongToTheRefInTheCommand(t *testing.T) {
	program, err := exec.LookPath("git")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("git is not installed")
	}
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	git := func(args ...string) string {
		t.Helper()
		cmd := exec.Command(program, append([]string{"-c", "user.name=A", "-c", "user.email=a@example.com"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	commit := func(message string) string {
		git("commit", "--allow-empty", "--message", message)
		return git("rev-parse", "HEAD")
	}
	git("init", "--initial-branch=main")
	old := commit("old")
	git("tag", "--annotate", "--message=v1", "v1")
	tip := commit("tip")
	git("tag", "20240101")
	git("checkout", "-b", "unreviewed")
	side := commit("side")
	git("checkout", "main")

	forge := httptest.NewTLSServer(&cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	})
	defer forge.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: forge.Certificate().Raw})
	t.Setenv("GIT_SSL_CAINFO", folderWith(t, map[string]string{"ca": string(ca)})+"/ca")
	t.Setenv("no_proxy", "127.0.0.1")
	for _, c := range []struct {
		ref, commit string
		ok          bool
	}{
		{"", old, true}, {"v1", old, true}, {"deleted", side, true}, {tip[:8], tip, true}, {"20240101", old, true},
		{"", side, false}, {"main", side, false}, {"v1", tip, false}, {tip[:8], old, false},
		{strings.ToUpper(tip), old, false}, {"20240101", side, false},
	} {
		source := launcher.Git{URL: forge.URL + "/.git", Ref: c.ref}
		g, err := Installer{}.fetchCommit(t.Context(), t.TempDir(), source, c.commit)
		if (err == nil) != c.ok || c.ok && g.commit != c.commit {
			t.Errorf("%+v: got %s, %v", c, g.commit, err)
		}
	}
}

func TestIndexPackageDoesNotReplaceOneOfTheUvWorkspace(t *testing.T) {
	top := folderWith(t, map[string]string{"pyproject.toml": "[tool.uv.sources]\nown_common = { workspace = true }\n"})
	var p pyproject
	p.inheritSources(top, "servers/notes")
	own, other := []lockfile.Package{{Name: "own-common"}}, []lockfile.Package{{Name: "b"}}
	if p.checkSources(own) == nil || p.checkSources(other) != nil {
		t.Errorf("want only own-common refused, with %v", p.Tool.Uv.Sources)
	}
}

func TestRegistryPackageDoesNotReplaceARepositorysOwnTool(t *testing.T) {
	source := folderWith(t, map[string]string{
		"package.json":             `{"name": "notes", "version": "1.0.0", "workspaces": ["tools/*"]}`,
		"tools/build/package.json": `{"name": "own-build"}`,
		".npmrc":                   "@acme:registry=https://registry.example\n",
	})
	m, err := readSourceManifest(source)
	if err != nil {
		t.Fatal(err)
	}
	for name, ok := range map[string]bool{"own-build": false, "@acme/tool": false, "@types/node": true, "tsc": true} {
		pins := gitPins{build: []lockfile.Package{{Path: modules + name, Integrity: "sha512-x"}}}
		if err := m.checkOwnPackages(source, pins); (err == nil) != ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
