package supervisor

import (
	"errors"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// With real mounts, the kernel answers the calls that only look at a file. With a [Tree], it would look on the host.

// treeCalls take the place of other handlers in a cage with a Tree.
var treeCalls = map[string]handler{
	"open":   func(s *Supervisor, c *call) error { return s.openInTree(c, c.path(0), 1) },
	"openat": func(s *Supervisor, c *call) error { return s.openInTree(c, c.pathAt(0), 2) },

	"stat":       func(s *Supervisor, c *call) error { return s.statPath(c, c.path(0), c.arguments[1]) },
	"lstat":      func(s *Supervisor, c *call) error { return s.statPath(c, c.path(0).itself(), c.arguments[1]) },
	"newfstatat": (*Supervisor).statPathAt,
	"fstatat":    (*Supervisor).statPathAt,
	"statx":      (*Supervisor).statxPath,
	"statfs":     (*Supervisor).statFileSystem,

	"access":    func(s *Supervisor, c *call) error { return s.access(c, c.path(0), c.mode(1)) },
	"faccessat": func(s *Supervisor, c *call) error { return s.access(c, c.pathAt(0), c.mode(2)) },
	"faccessat2": func(s *Supervisor, c *call) error {
		return s.access(c, c.pathAt(0).with(c.int(3)), c.mode(2))
	},
	"readlink":   func(s *Supervisor, c *call) error { return s.readSymlink(c, c.path(0), 1) },
	"readlinkat": func(s *Supervisor, c *call) error { return s.readSymlink(c, c.pathAt(0), 2) },
	"getxattr":   func(s *Supervisor, c *call) error { return s.getAttribute(c, c.path(0)) },
	"lgetxattr":  func(s *Supervisor, c *call) error { return s.getAttribute(c, c.path(0).itself()) },
	"listxattr":  func(s *Supervisor, c *call) error { return s.listAttributes(c, c.path(0)) },
	"llistxattr": func(s *Supervisor, c *call) error { return s.listAttributes(c, c.path(0).itself()) },

	"getcwd":   (*Supervisor).workingFolder,
	"chdir":    (*Supervisor).changeFolder,
	"execve":   func(s *Supervisor, c *call) error { return s.execute(c, c.path(0), 1) },
	"execveat": func(s *Supervisor, c *call) error { return s.execute(c, c.pathAt(0).with(c.int(4)), 2) },

	"inotify_init":      func(s *Supervisor, c *call) error { return s.inotify.create(c, 0) },
	"inotify_init1":     func(s *Supervisor, c *call) error { return s.inotify.create(c, c.int(0)) },
	"inotify_add_watch": (*Supervisor).addWatch,

	// These fail once the supervisor is gone, so no process can stay ahead of the signal that is sent to its group.
	"setsid":  func(*Supervisor, *call) error { return errHarmless },
	"setpgid": func(*Supervisor, *call) error { return errHarmless },
}

// filterTree adds the rules of a cage with a Tree, which must come before the others. It returns their handlers.
func filterTree(add func(name string, body ...bpf.Instruction)) map[string]handler {
	addPreloading(add)
	// The C library's fstat is a stat of the empty path, and too common to stop.
	statAt := func(flags uint32) instructions {
		return slices.Concat(instructions{argument(flags), when(bpf.JumpBitsNotSet, unix.AT_EMPTY_PATH), notify,
			argument(0), when(bpf.JumpBitsSet, 1<<31), notify}, ifOfCopy())
	}
	add("newfstatat", statAt(3)...)
	add("fstatat", statAt(3)...)
	add("statx", statAt(2)...)
	add("rt_sigaction", ifOfRestartedSignal(notify)...)
	add("name_to_handle_at", fail(unix.ENOSYS))
	add("ioctl", onlyAllowedIoctls()...)

	stopped := map[string]handler{"rt_sigaction": (*Supervisor).restartAfterHandler}
	for name, h := range treeCalls {
		add(name, notify)
		stopped[name] = h
	}
	return stopped
}

// look finds a file that the call leaves as it is, and notes a block if the cage lacks the file.
func (s *Supervisor) look(c *call, r reference) (*file, error) {
	f, err := s.findExisting(c, r)
	c.sought = [2]string{} // noteOutcome is for the calls that open or change a file
	if errors.Is(err, unix.ENOENT) && s.watcher.Watch != nil {
		s.noteLookup(c, s.watchedPath(c, r))
	}
	return f, err
}

// lacks reports whether the cage has no file at a path.
func (s *Supervisor) lacks(name string) bool {
	if s.tree == nil {
		return errors.Is(unix.Access(name, unix.F_OK), unix.ENOENT)
	}
	c := s.ownCall()
	defer c.closeFiles()
	f, err := s.findPath(c, unix.AT_FDCWD, name, true)
	return errors.Is(err, unix.ENOENT) || err == nil && !f.exists()
}

// ownCall is for a lookup of an absolute path that no program waits for.
func (s *Supervisor) ownCall() *call {
	return &call{notice: notice{thread: uint32(os.Getpid())}, surroundings: s.surroundings()}
}

func (s *Supervisor) surroundings() surroundings {
	return surroundings{s.tree, s.ways, s.terminals, s.sharedNetwork}
}

// openInTree takes the index of the call's flags.
func (s *Supervisor) openInTree(c *call, r reference, index int) error {
	flags := c.int(index)
	isListing := flags&(unix.O_CREAT|unix.O_TMPFILE) == unix.O_DIRECTORY
	if flags&unix.O_PATH == 0 && !isListing {
		return s.openOrDiscard(c, r, flags, c.mode(index+1))
	}
	if flags&unix.O_PATH != 0 && s.redirects.has(c, r) {
		return errHarmless
	}
	if flags&unix.O_NOFOLLOW != 0 {
		r = r.itself()
	}
	f, err := s.findExisting(c, r)
	c.sought = [2]string{}
	if flags&unix.O_PATH == 0 && s.watcher.Watch != nil && (err != nil || s.mayLack(f.path)) {
		_ = s.watchListing(c, r)
	}
	switch {
	case err != nil:
		return err
	case flags&unix.O_PATH != 0: // the kernel passes on no such descriptor
		return s.leaveToKernel(c, r, f, index-1)
	case !f.isFolder():
		return unix.ENOTDIR
	case isChanging(flags):
		return unix.EISDIR
	}
	return s.reopen(f, flags)
}

func (s *Supervisor) statPath(c *call, r reference, address uint64) error {
	f, err := s.look(c, r)
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(f.fd, &stat); err != nil {
		return err
	}
	return s.put(c, address, bytesOf(&stat))
}

// isOfDescriptor reports whether a stat that has these flags was stopped only because it may be of a copy.
func (c *call) isOfDescriptor(flags int) bool { return flags&unix.AT_EMPTY_PATH != 0 && c.int(0) >= 0 }

func (s *Supervisor) statPathAt(c *call) error {
	if c.isOfDescriptor(c.int(3)) {
		return c.stat(c.arguments[1], c.arguments[2])
	}
	return s.statPath(c, c.pathAt(0).with(c.int(3)), c.arguments[2])
}

func (s *Supervisor) statxPath(c *call) error {
	if c.isOfDescriptor(c.int(2)) {
		return c.statx()
	}
	f, err := s.look(c, c.pathAt(0).with(c.int(2)))
	if err != nil {
		return err
	}
	return s.put(c, c.arguments[4], bytesOf(&f.stat)) // its mask says what it holds
}

func (s *Supervisor) statFileSystem(c *call) error {
	f, err := s.look(c, c.path(0))
	if err != nil {
		return err
	}
	var stat unix.Statfs_t
	if err := unix.Fstatfs(f.fd, &stat); err != nil {
		return err
	}
	if s.isReadOnly(f) {
		stat.Flags |= unix.ST_RDONLY
	}
	return s.put(c, c.arguments[1], bytesOf(&stat))
}

// isReadOnly reports whether the file's mount would be.
func (s *Supervisor) isReadOnly(f *file) bool {
	a := s.areaOf(f.path)
	return f.path != "" && (a == nil || !a.Writable && a.Path != "/proc")
}

func (s *Supervisor) access(c *call, r reference, mode uint32) error {
	f, err := s.look(c, r)
	if err != nil {
		return err
	}
	err = unix.Faccessat(s.descriptors, f.number(), mode, 0)
	if err == nil && mode&unix.W_OK != 0 && (f.isFolder() || f.is(unix.S_IFREG)) && s.isReadOnly(f) {
		s.noteUnwritable(c, f.path)
		return unix.EROFS
	}
	return err
}

// readSymlink takes the index of the call's buffer, which its size follows.
func (s *Supervisor) readSymlink(c *call, r reference, index int) error {
	size := c.int(index + 1)
	if size <= 0 {
		return unix.EINVAL
	}
	if r.folder != unix.AT_FDCWD {
		r = r.with(unix.AT_EMPTY_PATH)
	}
	f, err := s.findExisting(c, r.itself())
	c.sought = [2]string{}
	switch {
	case err != nil:
		return err
	case !f.is(unix.S_IFLNK):
		return unix.EINVAL
	}
	target, err := c.readLink(f.path)
	if err != nil {
		return err
	}
	return s.returnBytes(c, c.arguments[index], []byte(target[:min(size, len(target))]))
}

// returnBytes ends a call that fills a buffer and returns the length.
func (s *Supervisor) returnBytes(c *call, address uint64, data []byte) error {
	if err := s.put(c, address, data); err != nil {
		return err
	}
	return returned(len(data))
}

func (s *Supervisor) getAttribute(c *call, r reference) error {
	name, err := c.readString(c.arguments[1])
	if err != nil {
		return err
	}
	get := func(path string, into []byte) (int, error) { return unix.Getxattr(path, name, into) }
	return s.readAttributes(c, r, 2, get)
}

func (s *Supervisor) listAttributes(c *call, r reference) error {
	return s.readAttributes(c, r, 1, unix.Listxattr)
}

// readAttributes takes the index of the call's buffer, which its size follows.
func (s *Supervisor) readAttributes(c *call, r reference, index int, read func(string, []byte) (int, error)) error {
	const maxSize = 64 << 10
	f, err := s.look(c, r)
	if err != nil {
		return err
	}
	data := make([]byte, min(c.arguments[index+1], maxSize))
	n, err := read(f.procPath(), data)
	switch {
	case err != nil:
		return err
	case len(data) == 0: // the caller asks for the size
		return returned(n)
	}
	return s.returnBytes(c, c.arguments[index], data[:n])
}

func (s *Supervisor) workingFolder(c *call) error {
	name, err := c.startFolder(unix.AT_FDCWD)
	var stat unix.Stat_t
	switch {
	case err != nil, unix.Stat(c.proc("cwd"), &stat) != nil, stat.Nlink == 0 && s.lacks(name):
		return unix.ENOENT
	case uint64(len(name)) >= c.arguments[1]:
		return unix.ERANGE
	}
	return s.returnBytes(c, c.arguments[0], append([]byte(name), 0))
}

func (s *Supervisor) changeFolder(c *call) error {
	r := c.path(0)
	if s.redirects.has(c, r) {
		return errHarmless
	}
	f, err := s.look(c, r)
	if err != nil {
		return err
	}
	return s.leaveToKernel(c, r, f, 0)
}

// checkMounts returns what the kernel would say of a new name for a file, if the tree's mounts were real.
func (t Tree) checkMounts(from, to *file) error {
	switch {
	case t == nil:
		return nil
	case t.holdsMount(from.path), t.holdsMount(to.path):
		return unix.EBUSY
	case t.MountOf(from.path) != t.MountOf(to.path):
		return unix.EXDEV
	}
	return nil
}

// isForeignDevice reports whether a file is one that a mount with nodev wouldn't open.
func (f *file) isForeignDevice() bool {
	return (f.is(unix.S_IFCHR) || f.is(unix.S_IFBLK)) && !guarded.Within(f.path, "/dev")
}

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
