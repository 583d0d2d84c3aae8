//go:build linux

package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func makeFilesIn(t *testing.T, dir string, names ...string) string {
	t.Helper()
	for _, name := range names {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte("{}"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestNewVersionCoversNoDataBesideCode(t *testing.T) {
	for saved, shipped := range map[string]string{"notes.json": "notes.json", "data/notes.json": "data/.gitkeep"} {
		data, installed := makeFilesIn(t, t.TempDir(), saved), makeFilesIn(t, t.TempDir(), shipped)
		pinned, _, _ := strings.Cut(shipped, "/")
		if err := prepareData(data, installed, []string{pinned}); err == nil {
			t.Errorf("%s is hidden in silence", saved)
		}
		if _, err := os.Stat(filepath.Join(data, saved)); err != nil {
			t.Error(err)
		}
	}
}

func TestFileThatANewVersionDropsIsNotLeftEmpty(t *testing.T) {
	data, installed := t.TempDir(), makeFilesIn(t, t.TempDir(), "seed.json")
	err := errors.Join(os.WriteFile(filepath.Join(data, "own"), nil, 0o600),
		prepareData(data, installed, []string{"seed.json"}), prepareData(data, installed, []string{"seed.json"}),
		prepareData(data, installed, nil))
	if left, _ := os.ReadDir(data); err != nil || len(left) != 1 || left[0].Name() != "own" {
		t.Error(left, err)
	}
}

func TestDataBesideCodeOutlastsAVersionOfPython(t *testing.T) {
	const granted = "/mcpcage/install/lib/python3.11/site-packages/notes"
	names := map[string]bool{}
	for _, python := range []string{"python3.11", "python3.13"} {
		site := "lib/" + python + "/site-packages/"
		c := Config{PythonPackages: makeFilesIn(t, t.TempDir(), site+"notes/a.py", site+"notes-1.dist-info/RECORD")}
		folder, name := c.onThisMachine(granted)
		names[name] = true
		if pinned, err := pinnedIn(c, folder); err != nil || len(pinned) != 1 {
			t.Error(python, pinned, err)
		}
		if _, err := pinnedIn(c, folder+"-1.dist-info"); err == nil {
			t.Error("entry points can be added")
		}
	}
	if len(names) != 1 {
		t.Error("the data moves:", names)
	}
}
