package supervisor

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// A real mount is on a folder, whatever that is called. A [Tree] has only its path, and on a file system that ignores
// case, ~/.SSH would lead past the mount that hides ~/.ssh. So a path takes the table's spelling before it is used.

// ways has, for each folder above a mount point, the entries that lead to one.
type ways map[string][]way

type way struct{ name, spelling string }

func (t Tree) ways() ways {
	found := ways{}
	for point := range t {
		for ; point != "/"; point = path.Dir(point) {
			folder, name := path.Dir(point), path.Base(point)
			if next := (way{name, guarded.Spelling(name)}); !slices.Contains(found[folder], next) {
				found[folder] = append(found[folder], next)
			}
		}
	}
	return found
}

// respell returns a clean, absolute path with the table's spelling of each name that leads to a mount point.
func (s surroundings) respell(name string) string {
	for folder, start := "/", 1; start < len(name) && s.ways[folder] != nil; {
		entry, _, _ := strings.Cut(name[start:], "/")
		if own := s.ownName(folder, entry); own != entry {
			name, entry = name[:start]+own+name[start+len(entry):], own
		}
		folder, start = name[:start+len(entry)], start+len(entry)+1
	}
	return name
}

// ownName returns the table's name for an entry of a folder, or the given one if the entry leads to no mount point.
func (s surroundings) ownName(folder, entry string) string {
	if slices.ContainsFunc(s.ways[folder], func(w way) bool { return w.name == entry }) {
		return entry
	}
	spelling, mayBeShort := guarded.Spelling(entry), strings.Contains(entry, "~")
	for _, w := range s.ways[folder] {
		isAlike := w.spelling == spelling
		if (isAlike || mayBeShort) && areOneEntry(s.tree.Host(folder), w.name, entry, isAlike) {
			return w.name
		}
	}
	return entry
}

// areOneEntry reports whether two names in a folder of the host mean the same entry. FUSE may give each spelling an
// inode of its own, so names that are alike count as two only if the folder lists both.
func areOneEntry(folder, a, b string, areAlike bool) bool {
	first, errA := os.Lstat(path.Join(folder, a))
	second, errB := os.Lstat(path.Join(folder, b))
	if errA != nil || errB != nil || !areAlike && !os.SameFile(first, second) {
		return false
	}
	listed := namesIn(folder)
	return !slices.Contains(listed, a) || !slices.Contains(listed, b)
}
