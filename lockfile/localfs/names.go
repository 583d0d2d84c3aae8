package localfs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

var errOpaque = errors.New("only the system knows where it leads")

// An entry is what a look at one name has found.
type entry struct {
	exists bool
	target string // what the name stands for, if it is a link or another alias
	err    error
}

type resolver struct {
	examine func(file string) entry
	seen    map[string]entry
}

// NewResolver returns a function that lists the names of the file at an absolute path: one for each link or other alias
// on the way, and last the file's own. The file need not exist. Paths are spelled as in a cage. The function fails if
// it can't tell where the path leads, and with context.DeadlineExceeded if a file system doesn't answer. It mounts
// nothing. It remembers what it has seen, so use it for one decision only.
func NewResolver() func(path string) ([]string, error) {
	p := &patience{left: 3 * time.Second}
	return resolver{seen: map[string]entry{}, examine: func(file string) entry {
		if isOnOwnDisk(file) {
			return examine(file)
		}
		return p.wait(file, examine)
	}}.names
}

func (r resolver) names(path string) ([]string, error) {
	names, err := r.follow(cagepath.Host(path))
	// The host of a share may be this machine, under a name or an address that only the network knows.
	for _, name := range names {
		local, shareErr := inOwnShare(name)
		if local != "" {
			var more []string
			more, shareErr = r.follow(local)
			names = slices.Concat(more, names)
		}
		err = errors.Join(err, shareErr)
	}
	for i, name := range names {
		names[i] = cagepath.Of(name)
	}
	return names, err
}

func (r resolver) follow(path string) (names []string, err error) {
	const maxLinks = 64
	for range maxLinks {
		var name string
		name, path, err = r.pastFirstAlias(path)
		names = append(names, name)
		if path == "" || err != nil {
			return names, err
		}
	}
	return nil, errLinks
}

// pastFirstAlias returns the path cleaned, and if it passes an alias, the path that results from that.
// Unlike [filepath.EvalSymlinks], it follows a link to a missing file, which a write would create.
func (r resolver) pastFirstAlias(path string) (clean, next string, _ error) {
	const separator, maxLooks = string(filepath.Separator), 4096
	clean, path = filepath.Clean(path), filepath.FromSlash(path)
	if !filepath.IsAbs(path) {
		return clean, "", nil
	}
	volume := filepath.VolumeName(path)
	at, missing, looks := volume+separator, 0, 0 // missing counts the names below at that don't exist
	parts := strings.Split(separator+path[len(volume):], separator)
	for i, name := range parts {
		switch {
		case i > 0 && name == "" || name == ".": // the first look is at the drive
			continue
		case name == ".." && missing > 0:
			missing--
			continue
		case name == "..":
			at = filepath.Dir(at)
			continue
		case missing > 0 || name != "" && !filepath.IsLocal(name): // as a device is not, such as COM1
			missing++
			continue
		}
		file := strings.TrimSuffix(at, separator) + separator + name
		looks++
		if looks > maxLooks || isOpaque(file, i+1 < len(parts)) {
			return clean, "", errOpaque
		}
		found, seen := r.seen[file]
		if !seen {
			found = r.examine(file)
			r.seen[file] = found
		}
		switch {
		case found.err != nil:
			return clean, "", found.err
		case found.target != "":
			return clean, strings.Join(append([]string{fromFolder(at, found.target)}, parts[i+1:]...), separator), nil
		case found.exists:
			at = file
		case name == "":
			return clean, "", nil
		default:
			missing++
		}
	}
	return clean, "", nil
}

// fromFolder makes a link's target absolute. It must not be cleaned, since a name before ".." may be a link too.
func fromFolder(folder, target string) string {
	switch {
	case filepath.IsAbs(target):
		return target
	case os.IsPathSeparator(target[0]):
		return filepath.VolumeName(folder) + target
	}
	return folder + string(filepath.Separator) + target
}
