package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// A mountedFile is a file or folder of the host as it was when a mount was made of it, or over it.
type mountedFile struct {
	path     string
	info     fs.FileInfo
	writable bool
}

// watchMounts notes the grants that have a mount of their own. Without the supervisor, that includes the mounts
// that hide or protect files.
func watchMounts(granted []grant.Mount, supervised bool) (mounted []mountedFile, release func()) {
	var held []*os.File
	for _, m := range granted {
		if m.Programs || m.Access == grant.Hidden && supervised {
			continue
		}
		info, err := localfs.Stat(m.Path) // a grant may be written as a symlink, which can be pointed elsewhere
		if err != nil {
			continue
		}
		os.SameFile(info, info) // Windows reads a file's identity only when it is first compared
		mounted = append(mounted, mountedFile{m.Path, info, m.Access == grant.Writable})
		// A mount keeps its source's number from passing to a new file, but not that of the file which it hides.
		if m.Access == grant.Hidden {
			if f, err := localfs.OpenFile(m.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
				held = append(held, f)
			}
		}
	}
	return mounted, func() { closeAll(held...) }
}

// Outdated reports whether the host has removed or replaced a mounted file or folder, as editors and git checkout do.
// Only a new cage shows the new one, a missing grant that has appeared, or a file that a link in its home displaced.
func (p *Process) Outdated() bool {
	return slices.ContainsFunc(p.mounted, mountedFile.isReplaced) ||
		slices.ContainsFunc(p.missing, missingGrant.hasAppeared) || p.homeChanged != nil && p.homeChanged()
}

// LosesWrites is [Process.Outdated] for the writable grants. What the server writes to a file that it has open there
// no longer reaches the user's file.
func (p *Process) LosesWrites() bool {
	return slices.ContainsFunc(p.mounted, func(m mountedFile) bool { return m.writable && m.isReplaced() })
}

func (m mountedFile) isReplaced() bool {
	now, err := localfs.Stat(m.path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(now, m.info)
}
