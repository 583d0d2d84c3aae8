package supervisor

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// Some servers keep a log beside their code, and stop if they can't. The code must stay as it was pinned, so the log is
// discarded: its file is /dev/null, and its folder is never really made. A log that the server reads is its data, so
// that is refused and reported like any other write.

type logUse struct{ isDiscarded, isRead bool }

// refusedAmongCode returns the name of the file that a call couldn't write among the installed packages, or "".
func (s *Supervisor) refusedAmongCode(c *call, outcome error) string {
	if !errors.Is(outcome, unix.EROFS) && !errors.Is(outcome, unix.ENOENT) {
		return ""
	}
	name := path.Clean(c.sought[0])
	if a := s.areaOf(name); a == nil || a.Writable || !guarded.Within(name, "/mcpcage/install") {
		return ""
	}
	return path.Base(name)
}

func (s *Supervisor) openOrDiscard(c *call, r reference, flags int, mode uint32) error {
	outcome := s.open(c, r, flags, mode)
	onlyWrites := flags&(unix.O_ACCMODE|unix.O_CREAT|unix.O_DIRECTORY) == unix.O_WRONLY|unix.O_CREAT
	if path.Ext(s.refusedAmongCode(c, outcome)) != ".log" {
		return outcome
	}
	const maxLogs = 1000
	name := path.Clean(c.sought[0])
	use := s.watcher.logs[name]
	use.isRead = use.isRead || flags&unix.O_ACCMODE != unix.O_WRONLY
	use.isDiscarded = use.isDiscarded || onlyWrites && !use.isRead
	if len(s.watcher.logs) < maxLogs {
		s.watcher.logs[name] = use
	}
	switch {
	case use.isRead && use.isDiscarded: // "no such file" would pass for an empty log
		return unix.EROFS
	case use.isRead || !onlyWrites:
		return outcome
	}
	fd, err := openExactly("/dev/null", unix.O_WRONLY, 0)
	if err != nil {
		return outcome
	}
	return opened{fd: fd, flags: flags}
}

func (s *Supervisor) makeFolderOrDiscard(c *call, r reference, mode uint32) error {
	outcome := s.makeFolder(c, r, mode)
	if name := s.refusedAmongCode(c, outcome); name == "logs" || name == "log" {
		return nil
	}
	return outcome
}
