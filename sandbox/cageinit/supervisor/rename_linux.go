package supervisor

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

func (s *Supervisor) rename(c *call, from, to reference, flags int) error {
	if flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return unix.EINVAL
	}
	source, err := s.findEntry(c, from, unix.EBUSY)
	if err != nil {
		return err
	}
	target, err := s.findEntry(c, to, unix.EBUSY)
	switch {
	case err != nil:
		return err
	case !source.exists():
		return unix.ENOENT
	case target.exists() && flags&unix.RENAME_NOREPLACE != 0:
		return unix.EEXIST
	}
	exchanges := flags&unix.RENAME_EXCHANGE != 0
	if err := s.checkRename(c, source, target, exchanges); err != nil {
		return err
	}
	if err := c.tree.checkMounts(source, target); err != nil {
		return err
	}

	fromFolder, fromName, err := c.entry(source)
	if err != nil {
		return err
	}
	toFolder, toName, err := c.entry(target)
	if err != nil {
		return err
	}
	if v := s.judge(target.path, false); v.host != "" && isGitIndex(v) {
		if err := s.git.restoreIndex(source, v.host); err != nil {
			return err
		}
	}
	if rule := s.sharedRule(source, target.path); rule != 0 {
		if err := s.replaceWithCopy(source, rule, fromFolder, fromName); err != nil {
			return err
		}
	}
	if err := unix.Renameat2(fromFolder, fromName, toFolder, toName, uint(flags)); err != nil {
		return err
	}
	if path.Dir(source.path) != path.Dir(target.path) {
		err := s.confirmMove(s.judge(target.path, false).host)
		if err == nil && exchanges {
			err = s.confirmMove(s.judge(source.path, false).host)
		}
		if err != nil {
			_ = unix.Renameat2(toFolder, toName, fromFolder, fromName, uint(flags))
			return err
		}
	}
	if exchanges {
		s.own.claim(target, source.path, s.judge(source.path, false))
	} else if !source.isSame(target) {
		s.own.forget(target)
		s.own.release(source)
	}
	s.own.claim(source, target.path, s.judge(target.path, false))
	return nil
}

// sharedRule returns the reasons for which the host may put a secret in a file once it has a new path.
func (s *Supervisor) sharedRule(f *file, newPath string) guarded.Rule {
	return s.judge(newPath, f.isFolder()).Rule & guarded.Shared
}

func (s *Supervisor) checkRename(c *call, source, target *file, exchanges bool) error {
	switch err := s.checkMove(c, source, target.path); {
	case err != nil || !target.exists():
		return err
	case !exchanges:
		return s.checkReplacing(c, target)
	case s.sharedRule(source, target.path)|s.sharedRule(target, source.path) != 0:
		return unix.EXDEV
	}
	return s.checkMove(c, target, source.path)
}

// replaceWithCopy gives a file with a [Supervisor.sharedRule] a new inode. The server may have the old one open, or
// under a second name, and would read a secret that the user writes there later.
func (s *Supervisor) replaceWithCopy(f *file, rule guarded.Rule, folder int, name string) error {
	content, err := f.content(guarded.MaxView)
	if err != nil || !bytes.Equal(content, guarded.View(name, rule, content)) { // it couldn't read that back
		return unix.EACCES
	}
	temporary := ".mcpcage-" + rand.Text() + ".key" // which no other cage can open
	fd, err := unix.Openat(folder, temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	copied := os.NewFile(uintptr(fd), temporary)
	_, err = copied.Write(content)
	if errors.Join(err, copied.Chmod(fs.FileMode(f.stat.Mode).Perm()), copied.Sync(), copied.Close()) != nil {
		err = unix.EIO
	} else {
		err = unix.Renameat(folder, temporary, folder, name)
	}
	if err != nil {
		_ = unix.Unlinkat(folder, temporary, 0)
	}
	return err
}

func (s *Supervisor) checkReplacing(c *call, f *file) error {
	v := s.judgeFile(f)
	if err := s.checkRemoval(f, v); err != nil {
		return err
	}
	return s.awaitSave(c, f, v)
}

// checkMove returns why a file or folder may not get a new path.
func (s *Supervisor) checkMove(c *call, f *file, newPath string) error {
	from, to := s.judgeFile(f), s.judge(newPath, f.isFolder())
	if err := s.checkRemoval(f, from); err != nil {
		return err
	}
	if err := s.checkNewName(to); err != nil {
		return err
	}
	if from.host == "" || to.host == "" {
		if from.host != to.host {
			return unix.EXDEV
		}
		return nil
	}

	// Other rules hold below the new name. Told that it is another disk, a program copies file by file.
	changesRules := from.Programs != to.Programs || from.Rule&guarded.Repository != to.Rule&guarded.Repository ||
		!to.Programs && (guarded.GuardsEntries(from.host) || guarded.GuardsEntries(to.host))
	switch {
	case changesRules, to.Rule&guarded.Shared != 0 && !f.is(unix.S_IFREG):
		return unix.EXDEV
	case f.isFolder() && s.found.Holds(to.host):
		return unix.EBUSY
	case f.isFolder():
		return s.checkMovedFolder(c, from.host, to.host)
	case !to.ByName && s.found.Holds(to.host):
		return unix.EBUSY
	}
	if err := s.checkMovedLink(f, to); err != nil {
		return err
	}
	if err := s.awaitSave(c, f, from); err != nil {
		return err
	}
	s.noteChange(f, from)
	return nil
}

// checkMovedFolder refuses to move a folder that holds a guarded file, or a symlink that would lead somewhere new.
func (s *Supervisor) checkMovedFolder(c *call, from, to string) error {
	return s.eachBelow(from, func(name string, entry fs.DirEntry) error {
		if s.isGuarded(c, name, entry) || s.found.Judge(to+name[len(from):], entry.IsDir()).Locked() {
			return unix.EACCES
		}
		if err := s.checkLeadsInward(name, entry); err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		return s.checkLinkInFolder(name, from, to)
	})
}

// isGuarded reports whether a file of the host keeps the folders above it where they are, and open. If the server
// could move or close one, it could make the user's save of a secret fail, and read the copy that is left behind.
func (s *Supervisor) isGuarded(c *call, host string, entry fs.DirEntry) bool {
	v := s.found.Judge(host, entry.IsDir())
	return v.Locked() || v.Rule&guarded.Hides != 0 && s.isHidden(c, host)
}
