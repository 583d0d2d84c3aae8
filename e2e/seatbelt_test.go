//go:build linux && amd64 && full

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// These tests run a binary that takes this machine for a Mac, with a stand-in for sandbox-exec that holds a server to
// the profile as a model reads it. They show that the parts fit together, and nothing about what macOS does.

// buildForMac returns that binary.
var buildForMac = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binDir, "mac", "mcpcage")
	cmd := exec.Command("go", "build", "-o", path, "-ldflags",
		"-s -X github.com/mcpcage/mcpcage/sandbox/seatbelt.standIn="+binDir+"/sandbox-exec", "../cmd/mcpcage")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", errors.New(string(out))
	}
	return path, build("../sandbox/seatbelt/internal/sandbox-exec", "0")
})

// onMac makes the workspace a Mac with no Docker.
func (w *workspace) onMac() *workspace {
	w.t.Helper()
	binary, err := buildForMac()
	must(w.t, err)
	w.wrapper = append(w.wrapper, "sh", "-c", `shift; exec "$0" "$@"`, binary)
	w.env = append(w.env, "MCPCAGE_RUNTIME=", "DOCKER_HOST=unix://"+filepath.Join(scratch, "no-docker.sock"),
		"MCPCAGE_STATE_DIR="+filepath.Join(w.home, "Library/Application Support/mcpcage"))
	return w
}

func TestSelfTestStopsASeatbeltThatEnforcesNothing(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual).onMac()
	w.mcpcage(0, "approve", "--fallback", "--yes")
	w.write(filepath.Join(w.home, "Library/Application Support/mcpcage/enforce-nothing"), "")
	w.write("out/.keep", "")
	wantText(t, w.mcpcage(3, "lock", "--name", "x", "--write", "out", "--", "touch", "out/started"),
		"seatbelt failed its self-test", "read a .env")
	if _, err := os.Stat(w.path("out/started")); err == nil {
		t.Error("it was started")
	}
}
