//go:build unix

package grant

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFoldersResolveAsResolveExistingDoes(t *testing.T) {
	top := t.TempDir()
	if err := os.MkdirAll(top+"/real/real", 0o700); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{top, top + "/real"} {
		for name, target := range map[string]string{
			"near": "real", "far": top + "/real/real", "up": "..", "broken": "missing", "loop": "loop",
		} {
			if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
				t.Fatal(err)
			}
		}
		if err := os.WriteFile(dir+"/file", nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	seen := folders{}
	var try func(path string, depth int)
	try = func(path string, depth int) {
		link, target := seen.ends(path)
		wantLink := filepath.Join(ResolveExisting(filepath.Dir(path)), filepath.Base(path))
		if want := ResolveExisting(path); link != wantLink || target != want {
			t.Errorf("%s: got %s and %s, want %s and %s", path, link, target, wantLink, want)
		}
		for _, name := range []string{"real", "near", "far", "up", "broken", "loop", "file", "missing", "..", ""} {
			if depth > 0 {
				try(path+"/"+name, depth-1)
			}
		}
	}
	try(top, 3)
	try("/", 0)
}
