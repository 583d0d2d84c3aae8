//go:build linux

package program

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestRootlessSocketIsUsedOnlyWhereThereIsNoOther(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's address is short
	for _, name := range []string{"own", "system"} {
		listener, err := net.Listen("unix", name)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
	}
	_ = os.Mkdir("chosen", 0o700)
	_ = os.WriteFile(filepath.Join("chosen", "config.json"), []byte(`{"currentContext": "desktop"}`), 0o600)
	for c, want := range map[[3]string]bool{
		{"own", "missing", "."}: true, {"own", "system", "."}: false, {"missing", "missing", "."}: false,
		{"own", "missing", "chosen"}: false, {"chosen", "missing", "."}: false,
	} {
		if got := isOnlySocket(c[0], c[1], c[2]); got != want {
			t.Errorf("%q: got %t", c, got)
		}
	}
}
