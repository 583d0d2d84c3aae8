//go:build !windows

package localfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

func examine(path string) entry {
	mounts, err := currentMounts()
	if err != nil {
		return entry{err: err}
	}
	return mounts.examine(path, lookAt)
}

func (t *mountTable) examine(path string, lookAt func(path string) entry) entry {
	if found, isUnmounted := t.unmounted(path); isUnmounted {
		return found
	}
	if t.isMac && strings.EqualFold(filepath.Dir(path), dataVolume) {
		// Some folders, such as home, are only here, and have a symlink at the top.
		if top := "/" + filepath.Base(path); lookAt(top).exists {
			return entry{target: top}
		}
	}
	return lookAt(path)
}

func lookAt(path string) entry {
	const maxName = 255
	info, err := os.Lstat(path)
	switch {
	case err == nil && info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		return entry{target: target, err: err}
	case err == nil:
		return entry{exists: true}
	// A server runs as the user too, so it gets no further.
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR),
		errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.EILSEQ),
		errors.Is(err, syscall.ENAMETOOLONG) && len(filepath.Base(path)) > maxName:
		return entry{}
	}
	return entry{err: err}
}

// isOpaque is true for a place that leads elsewhere for each process, and for macOS's ways to name a file by number or
// with flags.
func isOpaque(path string, goesOn bool) bool {
	folder, name := filepath.Split(path)
	inProc := strings.HasPrefix(folder, "/proc/")
	return inProc && (name == "cwd" || name == "root") ||
		goesOn && (inProc || folder == "/dev/fd/") && strings.HasSuffix(folder, "/fd/") ||
		goesOn && folder == "/" && slices.Contains([]string{".vol", ".nofollow", ".resolve"}, strings.ToLower(name))
}

func inOwnShare(string) (string, error) { return "", nil }
