//go:build unix

package installed

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// lay makes files below dir. Each is "PATH", "PATH = CONTENT" or "PATH -> TARGET", where TARGET is below dir too.
func lay(t *testing.T, dir string, files ...string) {
	t.Helper()
	for _, file := range files {
		words := append(strings.Fields(file), "=", "the program")
		path := filepath.Join(dir, words[0])
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil && words[1] == "->" {
			err = os.Symlink(filepath.Join(dir, words[2]), path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(words[2]), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestEntriesNameACommandThatLasts(t *testing.T) {
	const (
		binary   = "node_modules/mcpcage-linux-x64/mcpcage"
		launcher = "node_modules/mcpcage/bin/mcpcage.js"
		global   = "lib/node_modules/mcpcage/" + binary
		keg      = "Cellar/mcpcage/1.0.0/libexec/mcpcage"
		kept     = "state/bin/mcpcage"
	)
	for name, c := range map[string]struct {
		self, onPath      string
		files             []string
		personal, project string
	}{
		"on PATH":          {"bin/mcpcage", "bin/mcpcage", nil, "bin/mcpcage", ""},
		"another on PATH":  {"x/mcpcage", "bin/mcpcage", []string{"bin/mcpcage = other"}, "x/mcpcage", "x/mcpcage"},
		"Homebrew":         {keg, "bin/mcpcage", []string{"bin/mcpcage -> " + keg}, "bin/mcpcage", ""},
		"Homebrew, no opt": {keg, "", nil, keg, keg},
		"Homebrew, not on PATH": {
			keg, "", []string{"opt/mcpcage -> Cellar/mcpcage/1.0.0"},
			"opt/mcpcage/libexec/mcpcage", "opt/mcpcage/libexec/mcpcage",
		},
		"npm -g": {
			global, "bin/mcpcage", []string{"lib/" + launcher + " = script", "bin/mcpcage -> lib/" + launcher}, global, "",
		},
		"npm -g, linked directly": {global, "bin/mcpcage", []string{"bin/mcpcage -> " + global}, global, ""},
		"npm -g, not on PATH":     {global, "", nil, global, global},
		"npx":                     {"_npx/0a/" + binary, "", []string{"_npx/0a/package.json"}, kept, kept},
		"a project named lib":     {"lib/" + binary, "", []string{"lib/package.json"}, kept, kept},
		"a project's .bin on PATH": {
			"p/" + binary, "p/node_modules/.bin/mcpcage",
			[]string{"p/package.json", "p/" + launcher + " = script", "p/node_modules/.bin/mcpcage -> p/" + launcher},
			kept, kept,
		},
		"a project, and the same on PATH": {"p/" + binary, "bin/mcpcage", []string{"bin/mcpcage"}, "bin/mcpcage", ""},
		"a project, and another launcher on PATH": {
			"p/" + binary, "bin/mcpcage", []string{"lib/" + launcher + " = script", "bin/mcpcage -> lib/" + launcher},
			kept, kept,
		},
	} {
		dir, _ := filepath.EvalSymlinks(t.TempDir())
		lay(t, dir, append(c.files, c.self)...)
		p := Program{path: filepath.Join(dir, c.self), stateDir: filepath.Join(dir, "state")}
		if c.onPath != "" {
			p.onPath = filepath.Join(dir, c.onPath)
		}
		for forProject, want := range map[bool]string{false: c.personal, true: c.project} {
			if want == "" {
				want = Name
			} else {
				want = filepath.Join(dir, want)
			}
			if got, err := p.Command(forProject); got != want || err != nil {
				t.Errorf("%s, for a project %t: got %s, %v; want %s", name, forProject, got, err, want)
			}
		}
	}
}

func TestCopyFollowsUpgradesButNoOlderRelease(t *testing.T) {
	dir, linuxBuild := t.TempDir(), "mcpcage-linux-"+runtime.GOARCH
	for _, step := range []struct{ version, want string }{
		{"v1.1.0", "v1.1.0"}, {"v1.10.0", "v1.10.0"}, {"v1.2.0", "v1.10.0"}, {"(devel)", "v1.10.0"},
	} {
		lay(t, dir, "new/mcpcage = "+step.version, "new/"+linuxBuild+" = "+step.version)
		p := Program{path: filepath.Join(dir, "new/mcpcage"), version: step.version, stateDir: dir}
		if err := p.UpdateCopy(); err != nil || p.CopyIsOutdated() {
			t.Fatalf("%s left the copy outdated: %v", step.version, err)
		}
		for _, name := range []string{"mcpcage", linuxBuild} {
			if got, err := os.ReadFile(filepath.Join(dir, "bin", name)); string(got) != step.want {
				t.Errorf("after %s, %s is %q (%v), want %s", step.version, name, got, err, step.want)
			}
		}
	}
}
