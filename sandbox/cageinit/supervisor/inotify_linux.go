package supervisor

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Landlock lets a program watch any folder, and so learn the names in it. In a cage with a [Tree], the supervisor
// therefore adds each watch itself. It may be unable to copy the caller's descriptor, so it makes that too, and keeps
// a copy.
type inotifyCopies []*inotifyCopy

type inotifyCopy struct {
	fd      int
	creator int // the process
	// The process and the descriptor of the last watch. Asking the kernel takes as long as there are watches.
	user, number int
}

func (all *inotifyCopies) create(c *call, flags int) error {
	if flags&^(unix.IN_CLOEXEC|unix.IN_NONBLOCK) != 0 {
		return unix.EINVAL
	}
	pid, err := c.process()
	if err != nil {
		return err
	}
	all.dropClosed()
	fd, err := unix.InotifyInit1(flags | unix.IN_CLOEXEC)
	if err != nil {
		return err
	}
	kept, err := (&file{fd: c.hold(fd)}).keep()
	if err != nil {
		return err
	}
	c.held = c.held[:len(c.held)-1]
	*all = append(*all, &inotifyCopy{fd: kept.fd, creator: pid})
	return opened{fd: fd, flags: flags}
}

// dropClosed frees the instances that their programs have closed. A user may have only a few.
func (all *inotifyCopies) dropClosed() {
	*all = slices.DeleteFunc(*all, func(k *inotifyCopy) bool {
		isOpen := k.isOpenIn(k.creator) || k.isOpenIn(k.user)
		if k.number = -1; !isOpen { // the number may be about to name another
			_ = unix.Close(k.fd)
		}
		return !isOpen
	})
}

func (k *inotifyCopy) isOpenIn(pid int) bool {
	process := &call{notice: notice{thread: uint32(pid)}}
	entries, _ := os.ReadDir(process.proc("fd"))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		fd, _ := strconv.Atoi(entry.Name())
		kind, _ := os.Readlink(process.startLink(fd))
		return kind == "anon_inode:inotify" && k.isBehind(process, fd)
	})
}

// isBehind reports whether the caller's descriptor is this instance: it then shares a flag that inotify ignores.
func (k *inotifyCopy) isBehind(c *call, fd int) bool {
	flags, err := unix.FcntlInt(uintptr(k.fd), unix.F_GETFL, 0)
	if err != nil {
		return false
	}
	_, _ = unix.FcntlInt(uintptr(k.fd), unix.F_SETFL, flags|unix.O_APPEND)
	info, _ := c.readProc("fdinfo/" + strconv.Itoa(fd))
	theirs := int(statusField(info, "flags", 8))
	if theirs&unix.O_APPEND != 0 { // the caller may have changed the others meanwhile
		flags = theirs
	}
	_, _ = unix.FcntlInt(uintptr(k.fd), unix.F_SETFL, flags&^unix.O_APPEND)
	return theirs&unix.O_APPEND != 0
}

func (all inotifyCopies) find(c *call, fd int) (*inotifyCopy, error) {
	pid, err := c.process()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(k *inotifyCopy) bool { return k.user == pid && k.number == fd })
	if i < 0 {
		i = slices.IndexFunc(all, func(k *inotifyCopy) bool { return k.isBehind(c, fd) })
	}
	if i < 0 {
		return nil, unix.EBADF
	}
	all[i].user, all[i].number = pid, fd
	return all[i], nil
}

func (s *Supervisor) addWatch(c *call) error {
	instance, err := s.inotify.find(c, c.int(0))
	if err != nil {
		return err
	}
	r, mask := c.path(1), uint32(c.arguments[2])
	if mask&unix.IN_DONT_FOLLOW != 0 {
		r = r.itself()
	}
	f, err := s.look(c, r)
	switch {
	case err != nil:
		return err
	case f.path+"/" == terminalFolder, f.is(unix.S_IFCHR): // these are the host's, and would tell when the user types
		return unix.EACCES
	}
	watch, err := unix.InotifyAddWatch(instance.fd, f.procPath(), mask&^unix.IN_DONT_FOLLOW)
	if err != nil {
		return err
	}
	return returned(watch)
}
