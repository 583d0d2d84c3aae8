package supervisor

import (
	"os"
	"path"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// A Tree is the table of mounts of a cage that has no namespaces. The kernel knows nothing of it: the supervisor
// makes every lookup for the program, in this table, so the cage looks as it would with real mounts.
// It holds the host's path for each mount point, and has one for "/". A nil Tree stands for real mounts.
type Tree map[string]string

// MountOf returns the mount point that shows a clean, absolute path of the cage.
func (t Tree) MountOf(name string) string {
	for ; len(name) > 1; name = name[:max(0, strings.LastIndexByte(name, '/'))] {
		if _, isMount := t[name]; isMount {
			return name
		}
	}
	return "/"
}

// Host returns where this process finds a clean path of the cage. That is right only up to the path's first symlink.
func (t Tree) Host(name string) string {
	if t == nil || name == "" {
		return name
	}
	point := t.MountOf(name)
	switch source := t[point]; {
	case source == point:
		return name
	case name == point:
		return source
	case point == "/":
		return source + name
	default:
		return source + name[len(point):]
	}
}

// cage is the reverse of Host. Of a file with several paths, it gives the host's own, or else the shortest.
func (t Tree) cage(host string) (name string, isShown bool) {
	if t == nil || !path.IsAbs(host) || t.Host(host) == host {
		return host, true
	}
	for point, source := range t {
		if !guarded.Within(host, source) {
			continue
		}
		found := path.Join(point, host[len(source):])
		isBetter := name == "" || len(found) < len(name) || len(found) == len(name) && found < name
		if isBetter && t.Host(found) == host {
			name = found
		}
	}
	return name, name != ""
}

// ShowsFile reports whether the cage has a regular file of the host's, at any path.
func (t Tree) ShowsFile(host string) bool {
	info, err := os.Lstat(host)
	_, isShown := t.cage(host)
	return err == nil && info.Mode().IsRegular() && isShown
}

// holdsMount reports whether a path is a mount point, or lies above one. The table couldn't follow if that moved.
func (t Tree) holdsMount(name string) bool {
	for point := range t {
		if guarded.Within(point, name) {
			return true
		}
	}
	return false
}
