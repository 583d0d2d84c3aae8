//go:build unix

package cageinit

import (
	"os/exec"
	"syscall"
	"testing"
)

// A process shows no variables from the middle of an exec to its end, which is when Start returns.
func TestMarkedDaemonIsKilledWhileItStarts(t *testing.T) {
	mark := "MCPCAGE_CAGE=" + t.TempDir()
	const again = `exec /bin/sh -c "$0" "$0"`
	for range 40 {
		daemon := exec.Command("/bin/sh", "-c", again, again)
		daemon.Env = []string{mark}
		if err := daemon.Start(); err != nil {
			t.Fatal(err)
		}
		KillMarked(mark)
		_ = daemon.Process.Signal(syscall.SIGTERM) // which must come too late
		if end := daemon.Wait().Error(); end != "signal: killed" {
			t.Fatal("it ended with", end)
		}
	}
}
