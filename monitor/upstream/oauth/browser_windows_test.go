package oauth

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestABatchFileIsGivenNoAddress(t *testing.T) {
	for name, isUsed := range map[string]bool{"open.CMD": false, "open.exe": true} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, nil, 0o700); err != nil {
			t.Fatal(err)
		}
		t.Setenv("BROWSER", path)
		if got := browser(); slices.Contains(got, path) != isUsed {
			t.Errorf("with %s, the browser is %q", name, got)
		}
	}
}
