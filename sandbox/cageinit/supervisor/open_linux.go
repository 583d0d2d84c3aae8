package supervisor

import (
	"bytes"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

const (
	// The flags that say how a file is used once it is open. open ignores flags that it doesn't know, but openat2 fails.
	useFlags = unix.O_ACCMODE | unix.O_APPEND | unix.O_NONBLOCK | unix.O_SYNC | unix.O_DSYNC | unix.O_DIRECT |
		unix.O_NOATIME | unix.O_TRUNC
	setID = unix.S_ISUID | unix.S_ISGID
)

func (s *Supervisor) open(c *call, r reference, flags int, mode uint32) error {
	if flags&(unix.O_CREAT|unix.O_TMPFILE) == unix.O_DIRECTORY {
		return s.watchListing(c, r)
	}
	c.reads = !isChanging(flags) && flags&unix.O_CREAT == 0
	const mustBeNew = unix.O_CREAT | unix.O_EXCL
	if flags&unix.O_NOFOLLOW != 0 || flags&mustBeNew == mustBeNew {
		r = r.itself()
	}
	for {
		f, err := s.find(c, r)
		switch {
		case err != nil:
			return err
		case flags&unix.O_TMPFILE == unix.O_TMPFILE:
			return s.create(c, f, flags, mode)
		case f.exists() && flags&mustBeNew == mustBeNew:
			return unix.EEXIST
		case f.exists():
			return s.openExisting(c, f, flags)
		case flags&unix.O_CREAT == 0:
			return unix.ENOENT
		case f.wantsFolder:
			return unix.EISDIR
		}
		// If the host has created the file meanwhile, it must be judged as an existing one.
		if err := s.create(c, f, flags|unix.O_EXCL, mode); !errors.Is(err, unix.EEXIST) || flags&unix.O_EXCL != 0 {
			return err
		}
	}
}

// create makes a file, or with O_TMPFILE, a nameless one in the folder f.
func (s *Supervisor) create(c *call, f *file, flags int, mode uint32) error {
	v := s.judge(f.path, f.isFolder())
	if err := s.checkNewName(v); err != nil {
		return err
	}
	// The host could write a key to the file while the server has it open.
	if v.Rule&guarded.Hides != 0 {
		flags = flags&^unix.O_ACCMODE | unix.O_WRONLY
	}
	if mode&setID != 0 {
		return unix.EPERM
	}
	if err := c.takeUmask(); err != nil {
		return err
	}
	mode = v.fileMode(mode)
	fd, err := openExactly(c.tree.Host(f.path), flags&(useFlags|unix.O_CREAT|unix.O_EXCL|unix.O_TMPFILE), mode&0o1777)
	if err != nil {
		return err
	}
	if made := (&file{fd: fd}); v.host != "" && made.readStat() == nil {
		s.own.add(made)
		s.own.claim(made, f.path, v)
	}
	return opened{fd: fd, flags: flags}
}

func (s *Supervisor) openExisting(c *call, f *file, flags int) error {
	v := s.judgeFile(f)
	changes := isChanging(flags)
	if v.forbidsReadWrite() && flags&unix.O_TRUNC != 0 { // many programs ask to read too, and never do
		flags = flags&^unix.O_ACCMODE | unix.O_WRONLY
	}
	switch {
	case f.is(unix.S_IFLNK):
		return unix.ELOOP
	case f.isFolder() && (changes || flags&unix.O_CREAT != 0):
		return unix.EISDIR
	case v.area == nil && !changes && !f.isFolder(), c.tree != nil && f.isForeignDevice():
		return unix.EACCES
	case f.path == "/dev/tty":
		return s.openTerminal(c, flags)
	case changes && !v.inDevices():
		if v.Rule&guarded.Draft != 0 { // it may be another copy of the server that is saving
			if err := s.awaitSave(c, f, v); err != nil {
				return err
			}
		}
		if err := s.checkWrite(f, v, flags); err != nil {
			return err
		}
	case v.Rule&guarded.Hides != 0 && v.Rule&guarded.Precautions == 0 && !f.isFolder():
		return s.openView(c, f, v, flags)
	case v.host != "" && isGitIndex(v) && f.is(unix.S_IFREG):
		if outcome := s.openGitIndex(c, f, v, flags); outcome != nil {
			return outcome
		}
	}
	return s.openPermitted(c, f, v, flags)
}

// forbidsReadWrite is true for a file that the host may put a secret in. A draft that the cage may write is its own.
func (v verdict) forbidsReadWrite() bool { return v.Rule&guarded.Hides&^guarded.Draft != 0 }

func isChanging(flags int) bool {
	return flags&unix.O_ACCMODE != unix.O_RDONLY || flags&unix.O_TRUNC != 0
}

// openPermitted opens a file that its present name allows, unless it is about to get another.
func (s *Supervisor) openPermitted(c *call, f *file, v verdict, flags int) error {
	changes := isChanging(flags)
	if v.host != "" && !changes && c.waitedInVain(f) {
		f = c.waited
	} else if err := s.awaitSave(c, f, v); err != nil {
		return err
	}
	if f.is(unix.S_IFIFO) {
		return s.openPipe(c, f, flags)
	}
	// An open file stays readable under any later name.
	if !changes && (v.Rule&guarded.Precautions != 0 || s.draftRule(f, v) != 0) {
		return s.openView(c, f, v, flags)
	}
	outcome := s.reopen(f, flags)
	if f.path == "/dev/ptmx" {
		c.terminals.note(outcome)
	}
	if _, isOpen := errors.AsType[opened](outcome); isOpen && changes {
		s.own.claim(f, f.path, v)
	}
	return outcome
}

// checkWrite returns why the content of an existing file may not be changed.
func (s *Supervisor) checkWrite(f *file, v verdict, flags int) error {
	if v.Rule&guarded.GitLog != 0 && flags&unix.O_APPEND != 0 && flags&unix.O_ACCMODE == unix.O_WRONLY {
		v.Rule &^= guarded.GitLog
	}
	if err := s.checkChange(f, v); err != nil {
		return err
	}
	switch {
	case v.forbidsReadWrite() && flags&unix.O_ACCMODE != unix.O_WRONLY:
		return unix.EACCES
	case f.is(unix.S_IFREG) && f.stat.Mode&setID != 0: // a write through mmap would keep the bit
		return unix.EPERM
	}
	return nil
}

func (s *Supervisor) reopenFile(f *file, flags int) (int, error) {
	return unix.Openat(s.descriptors, f.number(), flags&useFlags|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
}

func (s *Supervisor) reopen(f *file, flags int) error {
	if s.tree != nil && f.path+"/" == terminalFolder { // F_NOTIFY on it would tell when the user types
		return unix.EACCES
	}
	fd, err := s.reopenFile(f, flags)
	if err != nil {
		return err
	}
	return opened{fd: fd, flags: flags}
}

// openTerminal opens the caller's controlling terminal.
func (s *Supervisor) openTerminal(c *call, flags int) error {
	// The line is "pid (name) state parent group session terminal ...", and the name may hold anything.
	stat, _ := c.readProc("stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 5 || string(fields[4]) == "0" {
		return unix.ENXIO
	}
	device, _ := strconv.ParseUint(string(fields[4]), 10, 32)
	terminal, err := c.at("/dev/pts/" + strconv.Itoa(int(unix.Minor(device))))
	if err != nil || !terminal.exists() {
		return unix.ENXIO
	}
	return s.reopen(terminal, flags)
}

func (s *Supervisor) truncate(c *call, r reference, size int64) error {
	f, err := s.findExisting(c, r)
	if err != nil {
		return err
	}
	v := s.judgeFile(f)
	if err := s.checkWrite(f, v, unix.O_WRONLY); err != nil {
		return err
	}
	if err := s.awaitSave(c, f, v); err != nil {
		return err
	}
	s.own.claim(f, f.path, v)
	return unix.Truncate(f.procPath(), size)
}
