package supervisor

import (
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// checkNewName returns why nothing may be created at, or moved to, a path.
func (s *Supervisor) checkNewName(v verdict) error {
	if s.git.isStandInObject(v) {
		return unix.EACCES
	}
	if err := v.checkChange(); err != nil {
		return err
	}
	if s.mounts.isReplaced(v.area) {
		return unix.ESTALE
	}
	return nil
}

// entry returns the open folder that holds a file, and the name there.
func (c *call) entry(f *file) (folder int, name string, err error) {
	folder, err = openExactly(c.tree.Host(path.Dir(f.path)), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return 0, "", err
	}
	name = path.Base(f.path)
	if f.wantsFolder {
		name += "/"
	}
	return c.hold(folder), name, nil
}

// A newEntry is a name that may be added to a folder.
type newEntry struct {
	verdict
	place  string // the folder's path, as this process finds it
	path   string
	folder int
	name   string
}

func (s *Supervisor) findNew(c *call, r reference, isFolder bool) (newEntry, error) {
	f, err := s.findEntry(c, r, unix.EEXIST)
	if err != nil {
		return newEntry{}, err
	}
	return s.checkNew(c, f, isFolder)
}

func (s *Supervisor) checkNew(c *call, f *file, isFolder bool) (e newEntry, err error) {
	if f.exists() {
		return e, unix.EEXIST
	}
	e.folder, e.name, err = c.entry(f)
	if err != nil {
		return e, err
	}
	e.place, e.path, e.verdict = c.tree.Host(path.Dir(f.path)), f.path, s.judge(f.path, isFolder)
	return e, s.checkNewName(e.verdict)
}

func (s *Supervisor) makeFolder(c *call, r reference, mode uint32) error {
	e, err := s.findNew(c, r, true)
	if err == nil {
		err = c.takeUmask()
	}
	if err != nil {
		return err
	}
	return unix.Mkdirat(e.folder, e.name, mode)
}

func (s *Supervisor) makeNode(c *call, r reference, mode uint32) error {
	e, err := s.findNew(c, r, false)
	if err == nil {
		err = c.takeUmask()
	}
	switch kind := mode & unix.S_IFMT; {
	case err != nil:
		return err
	case mode&setID != 0 || kind == unix.S_IFCHR || kind == unix.S_IFBLK:
		return unix.EPERM
	case e.Rule&guarded.Hides != 0:
		return unix.EACCES
	}
	return unix.Mknodat(e.folder, e.name, e.fileMode(mode), 0)
}

func (s *Supervisor) symlink(c *call, textAddress uint64, r reference) error {
	text, err := c.readString(textAddress)
	if err != nil {
		return err
	}
	e, err := s.findNew(c, r, false)
	if err == nil && e.host != "" {
		err = s.checkSymlink(e.host, text)
	} else if err == nil && e.isBesideCode() { // it could lead to code in the home
		err = unix.EPERM
	}
	if err != nil {
		return err
	}
	if err := unix.Symlinkat(text, e.folder, e.name); err != nil {
		return err
	}
	return e.confirmPlace()
}

// confirmPlace removes a new symlink again if its folder has moved since it was judged. The mutex doesn't hold back
// a second copy of the server, in another cage.
func (e newEntry) confirmPlace() error {
	if now, _ := os.Readlink((&file{fd: e.folder}).procPath()); e.host == "" || now == e.place {
		return nil
	}
	_ = unix.Unlinkat(e.folder, e.name, 0)
	return unix.EACCES
}

func (s *Supervisor) link(c *call, from, to reference, flags int) error {
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		from = from.itself()
	}
	f, err := s.findExisting(c, from.with(flags&unix.AT_EMPTY_PATH))
	if err != nil {
		return err
	}
	e, err := s.findNew(c, to, false)
	if err != nil {
		return err
	}
	// What can't be changed under its own name mustn't be under another. Programs copy the file instead.
	v := s.judgeFile(f)
	if v.area != e.area || v.host != "" && !v.Write {
		return unix.EXDEV
	}
	if v.Locked() || (v.Rule|e.Rule)&guarded.Hides != 0 {
		return unix.EACCES
	}
	if err := s.checkMovedLink(f, e.verdict); err != nil {
		return err
	}
	if err := s.awaitSave(c, f, v); err != nil {
		return err
	}
	s.noteChange(f, v)
	s.own.claim(f, e.path, e.verdict)
	err = unix.Linkat(unix.AT_FDCWD, f.procPath(), e.folder, e.name, unix.AT_SYMLINK_FOLLOW)
	if err == nil && f.is(unix.S_IFLNK) {
		return e.confirmPlace()
	}
	return err
}

// noteChange keeps later calls from waiting for a change that the cage has made itself.
func (s *Supervisor) noteChange(f *file, v verdict) {
	if v.host != "" && f.is(unix.S_IFREG) && (f.unsettledFor() == 0 || s.own.has(f)) {
		s.own.add(f)
	}
}

// checkRemoval returns why a file may not lose its name.
func (s *Supervisor) checkRemoval(f *file, v verdict) error {
	if err := s.checkChange(f, v); err != nil {
		return err
	}
	// A granted file may be replaced, which is how many programs save it.
	if v.host != "" && f.isFolder() && s.found.Holds(v.host) {
		return unix.EBUSY
	}
	return nil
}

func (s *Supervisor) remove(c *call, r reference, flags int) error {
	f, err := s.findEntry(c, r, unix.EINVAL)
	if err != nil {
		return err
	} else if !f.exists() {
		return unix.ENOENT
	}
	v := s.judgeFile(f)
	if err := s.checkRemoval(f, v); err != nil {
		return err
	}
	if c.tree.holdsMount(f.path) {
		return unix.EBUSY
	}
	// In the place of the host's new file, the server could put its own for the host to rename.
	if err := s.awaitSave(c, f, v); err != nil {
		return err
	}
	folder, name, err := c.entry(f)
	if err == nil {
		err = unix.Unlinkat(folder, name, flags)
	}
	if err == nil {
		s.own.forget(f)
	}
	return err
}
