package supervisor

import (
	"errors"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A reference is how a call names a file.
type reference struct {
	folder       int    // the descriptor that a relative path starts at
	address      uint64 // of the path, in the caller's memory
	isDescriptor bool   // there is no path, and folder is the file
	flags        int    // AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH
}

func (c *call) path(i int) reference {
	return reference{folder: unix.AT_FDCWD, address: c.arguments[i]}
}

func (c *call) pathAt(i int) reference { return reference{folder: c.int(i), address: c.arguments[i+1]} }

func (c *call) descriptor() reference { return reference{folder: c.int(0), isDescriptor: true} }

func (c *call) pathOrDescriptor() reference {
	if c.arguments[1] == 0 {
		return c.descriptor()
	}
	return c.pathAt(0)
}

func (r reference) with(flags int) reference {
	r.flags |= flags
	return r
}

// itself refers to a symlink, and not to its target.
func (r reference) itself() reference { return r.with(unix.AT_SYMLINK_NOFOLLOW) }

// A file is the result of a lookup. Its descriptor keeps it the same file, whatever happens to its name.
type file struct {
	fd          int    // opened with O_PATH, or -1 if there is no such file
	path        string // with no symlink before the last name; "" for a pipe or the like
	stat        unix.Statx_t
	wantsFolder bool // the caller's path ended in a slash
}

func (f *file) exists() bool { return f.fd >= 0 }

func (f *file) is(kind uint16) bool { return f.exists() && f.stat.Mode&unix.S_IFMT == kind }

func (f *file) isFolder() bool { return f.is(unix.S_IFDIR) }

func (f *file) isSame(other *file) bool {
	return f.exists() && other.exists() && f.identity() == other.identity()
}

func (f *file) number() string { return strconv.Itoa(f.fd) }

// procPath reaches the file itself in a call that takes no descriptor.
func (f *file) procPath() string { return "/proc/self/fd/" + f.number() }

func (f *file) readStat() error {
	const wanted = unix.STATX_BASIC_STATS | unix.STATX_BTIME | unix.STATX_MNT_ID
	return unix.Statx(f.fd, "", unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW, wanted, &f.stat)
}

// openExactly opens a path that has been judged. It fails with ELOOP if the path has a symlink to follow.
func openExactly(name string, flags int, mode uint32) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Mode: uint64(mode), Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(unix.AT_FDCWD, name, &how)
}

// at returns the file at a path with no symlink before its last name, whether or not it exists.
func (c *call) at(name string) (*file, error) {
	name = c.respell(name)
	fd, err := openExactly(c.tree.Host(name), unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err == nil {
		c.hold(fd)
	}
	if errors.Is(err, unix.ENOENT) || c.isHidden(name) {
		return &file{fd: -1, path: name}, nil
	} else if err != nil {
		return nil, err
	}
	f := &file{fd: fd, path: name}
	if err := f.readStat(); err != nil {
		return nil, err
	} else if f.isOfForeignProc() {
		return nil, unix.EACCES
	}
	return f, nil
}

// isOfForeignProc reports whether a file is in a second /proc, such as that of a chroot in a grant. Only the path tells
// the supervisor whose process a file is of, and the kernel lets it open its own memory, and more than a server could.
func (f *file) isOfForeignProc() bool {
	const procBlockSize = 1024 // which spares nearly all other files the system call
	if f.stat.Dev_major != 0 || f.stat.Blksize != procBlockSize || strings.HasPrefix(f.path+"/", "/proc/") {
		return false
	}
	var system unix.Statfs_t
	return unix.Fstatfs(f.fd, &system) != nil || system.Type == unix.PROC_SUPER_MAGIC
}

// find looks up a file as the kernel would for the caller. The file may not exist.
func (s *Supervisor) find(c *call, r reference) (*file, error) {
	text := ""
	if !r.isDescriptor {
		var err error
		text, err = c.readString(r.address)
		if err != nil {
			return nil, err
		}
	}
	if text != "" || !r.isDescriptor && r.flags&unix.AT_EMPTY_PATH == 0 {
		follow := r.flags&unix.AT_SYMLINK_NOFOLLOW == 0 || strings.HasSuffix(text, "/")
		return s.findPath(c, r.folder, text, follow)
	}
	f, err := s.findBehind(c, c.startLink(r.folder))
	if errors.Is(err, unix.ENOENT) {
		err = unix.EBADF
	}
	return f, err
}

// findExisting is find for a call that creates nothing.
func (s *Supervisor) findExisting(c *call, r reference) (*file, error) {
	f, err := s.find(c, r)
	if err == nil && !f.exists() {
		err = unix.ENOENT
	}
	return f, err
}

// findEntry is find for a call that adds or removes a name. It fails with ifDots for a path that ends in "." or "..".
func (s *Supervisor) findEntry(c *call, r reference, ifDots unix.Errno) (*file, error) {
	text, err := c.readString(r.address)
	if err != nil {
		return nil, err
	}
	if last := path.Base(text); text != "" && (last == "." || last == ".." || last == "/") {
		return nil, ifDots
	}
	return s.findPath(c, r.folder, text, false)
}

func (c *call) startLink(folder int) string {
	if folder == unix.AT_FDCWD {
		return c.proc("cwd")
	}
	return c.proc("fd/" + strconv.Itoa(folder))
}

// startFolder returns the path of the folder that a relative path starts at.
func (c *call) startFolder(folder int) (string, error) {
	name, err := os.Readlink(c.startLink(folder))
	if err != nil {
		return "", unix.EBADF
	} else if !path.IsAbs(name) {
		return "", unix.ENOTDIR
	}
	name, isShown := c.tree.cage(name)
	if !isShown {
		return "", unix.ENOENT
	}
	return name, nil
}

func (s *Supervisor) findPath(c *call, folder int, text string, follow bool) (*file, error) {
	if text == "" {
		return nil, unix.ENOENT
	}
	if text[0] != '/' {
		start, err := c.startFolder(folder)
		if err != nil {
			return nil, err
		}
		text = start + "/" + text
	}

	c.sought = [2]string{text, c.sought[0]}

	// Most paths have no symlink, and one system call finds them.
	var f *file
	err := error(unix.ELOOP)
	if !strings.Contains(text, "/..") {
		f, err = c.at(path.Clean(text))
	}
	if errors.Is(err, unix.ELOOP) || err == nil && follow && f.is(unix.S_IFLNK) {
		f, err = s.walk(c, text, follow)
	}
	if err != nil {
		return nil, err
	}
	c.sought[0] = f.path
	f.wantsFolder = strings.HasSuffix(text, "/") || strings.HasSuffix(text, "/.")
	if f.wantsFolder && follow && f.exists() && !f.isFolder() {
		return nil, unix.ENOTDIR
	}
	if isOwnProcess(f.path) && !isListedByPs(f.path) {
		return nil, unix.EACCES
	}
	return f, nil
}

// walk follows symlinks one by one, since those in /proc mean something else to this process than to the caller.
func (s *Supervisor) walk(c *call, text string, follow bool) (*file, error) {
	const maxLinks = 40
	reached, links := "/", 0
	for rest := text; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next, isLast := path.Join(reached, name), strings.Trim(rest, "/") == ""
		if name == "" || name == "." || name == ".." || isLast && !follow {
			reached = next
			continue
		}
		target, err := c.readLink(next)
		switch {
		case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT) && isLast:
			reached = next
			continue
		case err != nil:
			c.sought[0] = next + "/" + rest
			return nil, err
		case links == maxLinks:
			return nil, unix.ELOOP
		case isLast && processIn(next) != "" && (c.tree == nil || target != "/"):
			return s.findBehind(c, next)
		case path.IsAbs(target):
			reached = "/"
		}
		rest, links = target+"/"+rest, links+1
	}
	return c.at(reached)
}

func (c *call) readLink(name string) (string, error) {
	switch {
	case name == "/proc/self" || name == "/proc/thread-self":
		pid, err := c.process()
		if name == "/proc/self" {
			return strconv.Itoa(pid), err
		}
		return strconv.Itoa(pid) + "/task/" + strconv.Itoa(int(c.thread)), err
	case isOwnProcess(name) && strings.Count(name, "/") > 2 && !isListedByPs(name):
		return "", unix.EACCES
	}
	target, err := os.Readlink(c.tree.Host(c.respell(name)))
	if err == nil && c.tree != nil {
		target, err = c.readLinkExactly(name)
	}
	switch {
	case c.isHidden(name):
		return "", unix.ENOENT
	case err != nil || processIn(name) == "" || target == "/" || strings.HasPrefix(target, "/memfd:"):
		return target, err
	}
	target, isShown := c.tree.cage(target) // the kernel names a process's files as the host does
	if !isShown {
		return "", unix.EACCES
	}
	return target, nil
}

// readLinkExactly follows no symlink on the way. With no mounts, one that another cage has just put in a shared home
// could lead anywhere.
func (c *call) readLinkExactly(name string) (string, error) {
	f, err := c.at(name)
	if err != nil {
		return "", err
	} else if !f.is(unix.S_IFLNK) {
		return "", unix.ENOENT
	}
	var text [unix.PathMax]byte
	n, err := unix.Readlinkat(f.fd, "", text[:])
	return string(text[:max(n, 0)]), err
}

// findBehind returns the file behind a link such as /proc/PID/fd/3, with the name that it has now, or had last.
func (s *Supervisor) findBehind(c *call, link string) (*file, error) {
	fd, err := unix.Open(link, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	f := &file{fd: c.hold(fd)}
	if isOwnProcess(link) || c.isHidden(link) {
		return nil, unix.EACCES
	}
	if err := f.readStat(); err != nil {
		return nil, err
	}
	// The host may rename the file between the two steps of finding its name.
	for range 3 {
		if c.findName(f) {
			return f, nil
		}
	}
	return nil, unix.EACCES
}

// findName sets the file's path. It fails for a file that the host has moved out of the cage's sight.
func (c *call) findName(f *file) bool {
	name, err := os.Readlink(f.procPath())
	if err != nil || isOwnProcess(name) {
		return false
	}
	if !path.IsAbs(name) || strings.HasPrefix(name, "/memfd:") {
		return true
	}
	name, isShown := c.tree.cage(name)
	if !isShown {
		return false
	}
	name = c.respell(name)
	if there, err := c.at(name); err == nil && there.isSame(f) {
		f.path = name
		return true
	}
	name, isDeleted := strings.CutSuffix(name, " (deleted)")
	f.path = name
	if f.isOfForeignProc() {
		return false
	}
	if there, err := c.at(name); err == nil && there.isSame(f) { // a granted file, which its mount keeps in place
		return true
	}
	folder, err := c.at(path.Dir(name))
	return isDeleted && name != "/" && err == nil && folder.exists() && folder.stat.Mnt_id == f.stat.Mnt_id
}

// processIn returns the process that a path in /proc belongs to, or "".
func processIn(name string) string {
	rest, inProc := strings.CutPrefix(name, "/proc/")
	if !inProc || rest == "" || rest[0] < '0' || rest[0] > '9' {
		return ""
	}
	pid, _, _ := strings.Cut(rest, "/")
	return pid
}

// isOwnProcess reports whether a path in /proc belongs to one of the supervisor's threads. The kernel would let the
// supervisor open its own memory and descriptors.
func isOwnProcess(name string) bool {
	pid := processIn(name)
	return pid != "" && !errors.Is(unix.Access("/proc/self/task/"+pid, unix.F_OK), unix.ENOENT)
}

func isListedByPs(name string) bool {
	switch strings.TrimPrefix(name, "/proc/"+processIn(name)) {
	case "", "/stat", "/statm", "/status", "/cmdline", "/comm", "/cgroup", "/mountinfo":
		return true
	}
	return false
}
