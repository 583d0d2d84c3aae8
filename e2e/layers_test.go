//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// The layers overlap, so a probe that fails doesn't show that each is there. .ci/strip-cage removes them in turn.
func TestCageHasEachLayer(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.lockHostile()
		inside := w.mcpcage(0, "exec", "notes", "--", "sh", "-c", "readlink /proc/self/ns/*")
		for _, kind := range []string{"mnt", "pid", "ipc", "uts", "cgroup", "net"} {
			own, err := os.Readlink("/proc/self/ns/" + kind)
			must(t, err)
			wantText(t, inside, kind+":[")
			if isShared := strings.Contains(inside, own); isShared != (w.runtime == "landlock") {
				t.Errorf("the test has %s, and the cage:\n%s", own, inside)
			}
		}

		c := w.connect(false)
		if w.runtime == "landlock" { // which has no mounts either
			c.wantSuccess(probe{"read", "/proc/self/maps"})
			c.wantRefused(probe{"read", "/proc/keys"}, probe{"write", "/proc/self/comm"})
			wantText(t, w.mcpcage(0, "doctor"), "self-test of landlock: all")
			return
		}
		mounts, _ := c.try(probe{"read", "/proc/self/mountinfo"})
		options := map[string]string{}
		for line := range strings.Lines(mounts) {
			fields := strings.Fields(line)
			options[fields[4]] = fields[5]
		}
		wantText(t, options["/proc/sys"], "ro,")
		wantText(t, options["/tmp"], "nosuid", "nodev")
		if w.runtime != "docker" { // which has no such option for a folder of the host
			wantText(t, options[w.path("journal")], "nosuid", "nodev")
		}
		if _, err := os.Stat("/proc/keys"); err == nil && options["/proc/keys"] == "" {
			t.Error("/proc/keys is not masked")
		}
		c.wantSuccess(probe{"read", "/proc/self/maps"})
		c.wantRefused(probe{"read", "/proc/1/maps"})
		if version, _ := llsyscall.LandlockGetABIVersion(); version > 0 {
			c.wantRefused(probe{"write", "/proc/self/comm"})
		}
	})
}
