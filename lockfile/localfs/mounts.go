//go:build !windows

package localfs

import (
	"errors"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

var errUnmounted = errors.New("looking there would mount a file system")

// dataVolume is where macOS shows /Users and the like a second time, with no symlink.
const dataVolume = "/System/Volumes/Data"

type mount struct{ point, kind string }

// A mountTable tells which look-ups would have autofs mount something. That may contact a host which the path itself
// names, as /net/HOST does, and even lstat is enough.
type mountTable struct {
	isMac   bool
	kinds   map[string]string // of the top mount at each point
	toMount map[string]bool   // the mount points, and the folders on the way to them
	read    time.Time
}

func newMountTable(mounts []mount, isMac bool) *mountTable {
	t := &mountTable{isMac: isMac, kinds: map[string]string{}, toMount: map[string]bool{}, read: time.Now()}
	for _, m := range mounts {
		point := t.key(filepath.Clean(m.point))
		t.kinds[point] = m.kind
		for ; !t.toMount[point]; point = filepath.Dir(point) {
			t.toMount[point] = true
		}
	}
	return t
}

func (t *mountTable) key(path string) string {
	if !t.isMac {
		return path
	}
	path = strings.ToLower(strings.ToUpper(path))
	if rest, isOnData := strings.CutPrefix(path+"/", strings.ToLower(dataVolume)+"/"); isOnData {
		return filepath.Join("/", rest)
	}
	return path
}

// mountOf returns the mount that has the file with a key.
func (t *mountTable) mountOf(key string) mount {
	for len(key) > 1 && t.kinds[key] == "" {
		key = key[:max(1, strings.LastIndexByte(key, '/'))]
	}
	return mount{key, t.kinds[key]}
}

// unmounted returns what to take a file for that must not be looked at.
func (t *mountTable) unmounted(file string) (_ entry, isUnmounted bool) {
	key := t.key(file)
	switch m := t.mountOf(key); {
	case m.kind != "autofs" || t.toMount[key]:
		return entry{}, false
	case t.isMac && m.point == "/home": // every Mac has it, and such a path means another machine's file
		return entry{}, true
	}
	return entry{err: errUnmounted}, true
}

// isOnOwnDisk is true for the usual file systems that wait for no host and no program.
func isOnOwnDisk(file string) bool {
	t, err := currentMounts()
	if err != nil {
		return false
	}
	switch t.mountOf(t.key(file)).kind {
	case "apfs", "btrfs", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs":
		return true
	}
	return false
}

var lastMounts atomic.Pointer[mountTable]

// currentMounts returns a table that is at most a second old.
func currentMounts() (*mountTable, error) {
	if t := lastMounts.Load(); t != nil && time.Since(t.read) < time.Second {
		return t, nil
	}
	mounts, err := listMounts()
	if err != nil {
		return nil, err
	}
	t := newMountTable(mounts, runtime.GOOS == "darwin")
	lastMounts.Store(t)
	return t, nil
}
