//go:build !windows

package localfs

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"
)

// lookUp resolves a path on a machine with those mounts and links, where every file exists. It returns what it looked
// at too.
func lookUp(t *mountTable, links map[string]string, path string) (names, looked []string, err error) {
	names, err = resolver{seen: map[string]entry{}, examine: func(file string) entry {
		return t.examine(file, func(file string) entry {
			looked = append(looked, file)
			return entry{exists: links[file] == "", target: links[file]}
		})
	}}.names(path)
	return names, looked, err
}

func TestNothingIsMountedToFollowAPath(t *testing.T) {
	table := newMountTable([]mount{
		{"/", "ext4"}, {"/net", "autofs"}, {"/net/nas.example/a", "autofs"}, {"/net/nas.example/a", "nfs"},
		{"/net/nas.example/b", "autofs"}, {"/home", "autofs"}, {"/home/me", "nfs"}, {"/mnt/idle", "autofs"},
	}, false)
	for path, trigger := range map[string]string{
		"/net/far.example/x": "/net/far.example", "/home/me/link/x": "/net/far.example", "/home/you": "/home/you",
		"/net/nas.example/b/x": "/net/nas.example/b/x", "/mnt/idle/x/../../a": "/mnt/idle/x",
		"/net/nas.example/a/x": "", "/home/me/x": "", "/mnt/idle": "", "/net": "", "/network/x": "",
	} {
		_, looked, err := lookUp(table, map[string]string{"/home/me/link": "/net/far.example"}, path)
		if slices.Contains(looked, trigger) || errors.Is(err, errUnmounted) != (trigger != "") {
			t.Errorf("%s: looked at %q, and got %v", path, looked, err)
		}
	}
}

func TestPathsOfAMac(t *testing.T) {
	table := newMountTable([]mount{
		{"/", "apfs"}, {dataVolume, "apfs"}, {dataVolume + "/home", "autofs"}, {dataVolume + "/net", "autofs"},
	}, true)
	links := map[string]string{"/home": dataVolume + "/home", "/net": dataVolume + "/net", "/tmp": "private/tmp"}
	for path, want := range map[string]string{
		"/home/ubuntu/a": dataVolume + "/home/ubuntu/a", dataVolume + "/Users/me": "/Users/me", "/tmp/a": "/private/tmp/a",
		"/net/far.example/a": "", "/system/volumes/data/NET/far.example": "",
	} {
		names, looked, err := lookUp(table, links, path)
		if want == "" && !errors.Is(err, errUnmounted) || want != "" && (err != nil || names[len(names)-1] != want) ||
			slices.Contains(looked, dataVolume+"/home/ubuntu") || slices.Contains(looked, dataVolume+"/net/far.example") {
			t.Errorf("%s: looked at %q, and got %q, %v", path, looked, names, err)
		}
	}
}

func TestThisMachinesMountsAreRead(t *testing.T) {
	if table, err := currentMounts(); err != nil || len(table.kinds) < 2 || !table.toMount["/dev"] {
		t.Errorf("got %v, %v", table, err)
	}
}

func TestFileSystemThatHangsDelaysOneDecision(t *testing.T) {
	answer := make(chan struct{})
	hanging := func(string) entry {
		<-answer
		return entry{exists: true}
	}
	first, next := &patience{left: time.Millisecond}, &patience{left: time.Hour}
	for _, found := range []entry{first.wait("/hung", hanging), first.wait("/b", hanging), next.wait("/hung", hanging)} {
		if !errors.Is(found.err, context.DeadlineExceeded) {
			t.Errorf("got %v", found)
		}
	}
	close(answer)
	for !next.wait("/hung", hanging).exists { // once it answers, it is asked again
		runtime.Gosched()
	}
}
