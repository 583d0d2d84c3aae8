package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func skippedPackage(t *testing.T, p lockfile.Package, script string, files ...string) Skipped {
	t.Helper()
	root := t.TempDir()
	p.Path, p.InstallScript = "node_modules/a", true
	for _, name := range append(files, "package.json") {
		file := filepath.Join(root, p.Path, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(`{"scripts":{"install":"`+script+`"}}`), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return FindSkipped(root, []lockfile.Package{p, {Path: "node_modules/a-x64", CPU: []string{"x64"}}}, []string{"a"})[0]
}

func TestSkippedAddons(t *testing.T) {
	gyp := []string{"binding.gyp"}
	withBuilds := lockfile.Package{OptionalDependencies: map[string]string{"a-x64": "1"}}
	for name, c := range map[string]struct {
		p      lockfile.Package
		script string
		files  []string
		want   Addon
	}{
		"compiled":             {files: gyp, want: UnbuiltAddon},
		"downloaded":           {script: "node-pre-gyp install", want: UnbuiltAddon},
		"prebuilt for Windows": {files: []string{"binding.gyp", "prebuilds/win32-x64/a.node"}, want: UnbuiltAddon},
		"prebuilt":             {files: []string{"binding.gyp", "prebuilds/linux-x64/a.node"}, want: SpareAddon},
		"optional":             {p: lockfile.Package{Optional: true}, files: gyp, want: SpareAddon},
		"may fail":             {script: "node-gyp rebuild || exit 0", files: gyp, want: SpareAddon},
		"platform packages":    {p: withBuilds, files: gyp, want: SpareAddon},
		"partly native":        {script: "node install.js", files: []string{"lib/binding.gyp"}, want: SpareAddon},
		"banner":               {script: "node banner.js", want: UnknownAddon},
	} {
		if got := skippedPackage(t, c.p, c.script, c.files...).Addon; got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestSkippedIsMissedOnlyForItsAbsentFiles(t *testing.T) {
	s := skippedPackage(t, lockfile.Package{}, "node get.js", "index.js")
	const in = "/mcpcage/install/node_modules/"
	for text, want := range map[string]bool{
		`"spawn ` + in + `a/bin/tool ENOENT"`:      true,
		`"Tried:\n ` + in + `a/build/a.node\n"`:    true,
		`"at load (` + in + `a/index.js:3:7)"`:     false,
		`"see ` + in + `a/index.js."`:              false,
		`"` + in + `a/../../../../etc/absent"`:     false,
		`"` + in + `a/node_modules/b/absent.node"`: false,
		`"/project/node_modules/a/absent.node"`:    false,
	} {
		if got := s.IsMissedIn(text); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
