package supervisor

import (
	"encoding/binary"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// findToChange returns a file whose mode, owner, times or attributes the caller may change. The kernel would allow
// that through a descriptor that is only open for reading.
func (s *Supervisor) findToChange(c *call, r reference) (*file, verdict, error) {
	f, err := s.findExisting(c, r)
	if err != nil {
		return nil, verdict{}, err
	}
	v := s.judgeFile(f)
	if strings.HasPrefix(f.path, "/dev/pts/") {
		return f, v, nil
	}
	if err := s.checkChange(f, v); err != nil {
		return nil, v, err
	}
	s.noteChange(f, v)
	if v.Rule&guarded.Draft == 0 && s.draftRule(f, v) != 0 {
		s.old.keep(f)
	}
	return f, v, nil
}

func (s *Supervisor) chmod(c *call, r reference, mode uint32) error {
	f, v, err := s.findToChange(c, r)
	switch {
	case err != nil:
		return err
	case f.is(unix.S_IFLNK):
		return unix.EOPNOTSUPP
	case mode&setID != 0 && !f.isFolder():
		return unix.EPERM
	case mode&0o700 != 0o700 && s.mustStayOpen(c, f, v):
		return unix.EPERM
	case !f.isFolder():
		mode = v.fileMode(mode)
	}
	return unix.Chmod(f.procPath(), mode&0o7777)
}

// mustStayOpen reports whether a folder holds a guarded file, which the user must be able to save, and a scan to find.
func (s *Supervisor) mustStayOpen(c *call, f *file, v verdict) bool {
	if v.host == "" || !f.isFolder() {
		return false
	}
	err := s.eachBelow(v.host, func(name string, entry fs.DirEntry) error {
		if s.isGuarded(c, name, entry) {
			return unix.EACCES
		}
		return nil
	})
	return err != nil || s.found.Holds(v.host)
}

func (s *Supervisor) chown(c *call, r reference, user, group int) error {
	f, _, err := s.findToChange(c, r)
	if err != nil {
		return err
	}
	return unix.Fchownat(f.fd, "", user, group, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW)
}

// A timeUnit is the fraction of a second in which a call gives times, in nanoseconds. It is 0 if there is none.
type timeUnit int64

const (
	seconds      timeUnit = 0
	nanoseconds  timeUnit = 1
	microseconds timeUnit = 1000
)

func (s *Supervisor) setTimes(c *call, r reference, address uint64, unit timeUnit) error {
	var times []unix.Timespec // nil means now
	if address != 0 {
		size := 16
		if unit == seconds {
			size = 8
		}
		data, err := c.readBytes(address, 2*size)
		if err != nil {
			return err
		}
		for _, field := range [][]byte{data[:size], data[size:]} {
			times = append(times, unix.Timespec{
				Sec:  int64(binary.NativeEndian.Uint64(field)),
				Nsec: int64(binary.NativeEndian.Uint64(field[size-8:])) * int64(unit),
			})
		}
	}
	f, _, err := s.findToChange(c, r)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, f.procPath(), times, 0)
}

func (s *Supervisor) setAttribute(c *call, r reference) error {
	const maxSize = 64 << 10
	if c.arguments[3] > maxSize {
		return unix.E2BIG
	}
	name, err := c.readString(c.arguments[1])
	if err != nil {
		return err
	}
	value, err := c.readBytes(c.arguments[2], int(c.arguments[3]))
	if err != nil {
		return err
	}
	f, v, err := s.findToChange(c, r)
	if err != nil {
		return err
	}
	if name == "system.posix_acl_access" && (v.isBesideCode() || s.mustStayOpen(c, f, v)) { // it sets the mode too
		return unix.EPERM
	}
	return unix.Setxattr(f.procPath(), name, value, c.int(4))
}

func (s *Supervisor) removeAttribute(c *call, r reference) error {
	name, err := c.readString(c.arguments[1])
	if err != nil {
		return err
	}
	f, _, err := s.findToChange(c, r)
	if err != nil {
		return err
	}
	return unix.Removexattr(f.procPath(), name)
}
