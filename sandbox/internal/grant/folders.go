package grant

import (
	"io/fs"
	"path/filepath"
	"runtime"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// folders resolves many paths as [ResolveExisting] does, but looks at each folder on their way only once, and at
// nothing below one that is missing. A proxy's start waits for a few hundred paths, which share a few folders.
type folders map[string]folder

type folder struct {
	resolved string
	exists   bool
}

// ends returns where an absolute path's last name lies, and where it leads. They differ if it is a link.
func (seen folders) ends(path string) (link, target string) {
	dir := filepath.Dir(path)
	parent, isClean := seen.at(dir), path == filepath.Clean(path)
	link = path
	if parent.resolved != dir || !isClean {
		link = filepath.Join(parent.resolved, filepath.Base(path))
	}
	if !isClean || parent.exists && isSymlink(path) {
		return link, ResolveExisting(path)
	}
	return link, link
}

// at takes a clean, absolute path.
func (seen folders) at(dir string) folder {
	if f, ok := seen[dir]; ok {
		return f
	}
	f, above := folder{exists: true}, filepath.Dir(dir)
	// On Windows, resolving also changes the spelling of a name that is no link.
	hasParent := above != dir && runtime.GOOS != "windows"
	if hasParent {
		f = seen.at(above)
		f.resolved = filepath.Join(f.resolved, filepath.Base(dir))
	}
	if f.exists {
		info, err := localfs.Lstat(dir)
		f.exists = err == nil
		if !hasParent || f.exists && info.Mode()&fs.ModeSymlink != 0 {
			f.resolved = ResolveExisting(dir)
		}
	}
	seen[dir] = f
	return f
}
