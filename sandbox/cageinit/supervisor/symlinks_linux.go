package supervisor

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// A symlink that a server leaves in a grant will be followed by programs that have no cage. So it must lead to a
// granted file that is not guarded, and go on doing so whatever the server moves or links later. All paths in this
// file are the host's.

func (s *Supervisor) checkSymlink(link, text string) error {
	if !risesOnlyAtStart(text) {
		return unix.EACCES
	}
	if !path.IsAbs(text) {
		text = path.Dir(link) + "/" + text
	}
	target, hops := s.scanner.Follow(text)
	info, err := os.Lstat(s.locate(target))
	isFolder := err == nil && info.IsDir()

	from := s.found.Judge(link, false)
	for _, step := range append(hops, target) {
		to := s.found.Judge(step, step == target && isFolder)
		if !to.Granted || to.Rule&^(guarded.Repository|guarded.Sample) != 0 {
			return unix.EACCES
		}
		// Below these, other names are guarded than below the link.
		if !from.Programs && (to.Programs || guarded.GuardsEntries(step)) {
			return unix.EACCES
		}
	}
	if !from.Programs && guarded.GuardsEntries(link) || from.Rule&guarded.Hides != 0 || s.found.Holds(link) {
		return unix.EACCES
	}
	// npm links a workspace into node_modules, though it may hold a virtual environment. No other link can lead there.
	if isFolder && !from.Programs {
		return s.eachBelow(target, s.checkLeadsInward)
	}
	return nil
}

// risesOnlyAtStart is false for "a/../b", which would mean something else once a was a symlink.
func risesOnlyAtStart(text string) bool {
	named := false
	for part := range strings.SplitSeq(text, "/") {
		if part == ".." && named {
			return false
		}
		named = named || part != ".." && part != "." && part != ""
	}
	return true
}

// eachBelow checks a folder and all that is in it.
func (s *Supervisor) eachBelow(folder string, check func(name string, entry fs.DirEntry) error) error {
	top := s.locate(folder)
	return filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return unix.EACCES
		}
		return check(folder+name[len(top):], entry)
	})
}

// checkLeadsInward refuses a symlink of the user's that leads out of the grants. If its folder got another path, a
// dangling symlink of the server's could lead through it.
func (s *Supervisor) checkLeadsInward(name string, entry fs.DirEntry) error {
	if entry.Type() != fs.ModeSymlink {
		return nil
	}
	if target, _ := s.scanner.Follow(name); !s.found.Judge(target, false).Granted {
		return unix.EACCES
	}
	return nil
}

// checkLinkInFolder judges a symlink that lies below a folder, for the path that this folder is to have.
func (s *Supervisor) checkLinkInFolder(link, folder, newFolder string) error {
	text, err := os.Readlink(s.locate(link))
	if err != nil {
		return err
	}
	// These lead to the same file wherever the folder is.
	below := link[len(folder):]
	if path.IsAbs(text) || below != "" && risesOnlyAtStart(text) && filepath.IsLocal(path.Dir(below[1:])+"/"+text) {
		return nil
	}
	return s.checkSymlink(newFolder+below, text)
}

// checkMovedLink judges a file that is to get another name, if it is a symlink.
func (s *Supervisor) checkMovedLink(f *file, to verdict) error {
	if to.host == "" || !f.is(unix.S_IFLNK) {
		return nil
	}
	text := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(f.fd, "", text)
	if err != nil {
		return err
	}
	return s.checkSymlink(to.host, string(text[:n]))
}

// confirmMove looks again at the symlinks in what has just been moved. The mutex doesn't hold back a second copy of
// the server, in another cage, which could have added one after the check.
func (s *Supervisor) confirmMove(moved string) error {
	if moved == "" {
		return nil
	}
	return s.eachBelow(moved, func(name string, entry fs.DirEntry) error {
		if entry.Type() != fs.ModeSymlink {
			return nil
		}
		return s.checkLinkInFolder(name, moved, moved)
	})
}
