package supervisor

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// A guarded file is opened as a copy in memory. cp refuses a file whose descriptor has another inode than its path,
// so fstat must give the original's. To stop fstat only for copies, they get descriptors that programs seldom reach.
const firstCopy, lastCopy = 960, 1023

// The name of a copy holds the original's device and inode.
const copyName = "copy of %d:%d:%d"

// content reads a regular file that is no larger than limit.
func (f *file) content(limit int64) ([]byte, error) {
	if !f.is(unix.S_IFREG) {
		return nil, unix.EACCES
	}
	reader, err := os.Open(f.procPath())
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	data := bytes.NewBuffer(make([]byte, 0, min(int64(f.stat.Size), limit)+bytes.MinRead))
	if n, err := data.ReadFrom(io.LimitReader(reader, limit+1)); err != nil || n > limit {
		return nil, unix.EACCES
	}
	return data.Bytes(), nil
}

// hides reports whether the server would read anything but the content of a file that has this rule.
func (f *file) hides(rule guarded.Rule) bool {
	if rule&guarded.Hides == 0 || !f.is(unix.S_IFREG) {
		return false
	}
	content, err := f.content(guarded.MaxView)
	return err != nil || !bytes.Equal(content, guarded.View(f.path, rule, content))
}

// openView hands over a copy even where nothing is hidden, since the host may add a secret while the file is open.
func (s *Supervisor) openView(c *call, f *file, v verdict, flags int) error {
	content, err := f.content(guarded.MaxView)
	if err != nil {
		return err
	}
	view := guarded.View(f.path, v.Rule, content)
	if !bytes.Equal(content, view) {
		if v.Rule&guarded.Draft != 0 { // nothing loads a draft unasked, and a stand-in could be copied over a real file
			return unix.EACCES
		}
		s.git.noteStandIn(view, len(content))
		if v.Rule&(guarded.GitConfig|guarded.GitLog) == 0 { // those lack only their credentials
			c.block = Block{Kind: Hidden, Name: v.host}
		}
	}
	return s.openCopy(c, f, view, flags)
}

// openCopy opens a file in memory that has the data, and the mode and times of the original.
func (s *Supervisor) openCopy(c *call, original *file, data []byte, flags int) error {
	stat := &original.stat
	name := fmt.Sprintf(copyName, stat.Dev_major, stat.Dev_minor, stat.Ino)
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return err
	}
	memory := os.NewFile(uintptr(fd), name)
	defer memory.Close()
	if _, err := memory.Write(data); err != nil {
		return err
	}
	// Without the seals, a write through /proc/self/fd would succeed, and be lost.
	const seals = unix.F_SEAL_WRITE | unix.F_SEAL_GROW | unix.F_SEAL_SHRINK
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals); err != nil {
		return err
	}
	modified := unix.Timespec{Sec: stat.Mtime.Sec, Nsec: int64(stat.Mtime.Nsec)}
	_ = unix.UtimesNanoAt(fd, "", []unix.Timespec{modified, modified}, unix.AT_EMPTY_PATH)
	_ = unix.Fchmod(fd, uint32(stat.Mode)&0o666|0o400)

	readOnly, err := s.reopenFile(&file{fd: fd}, flags&^(unix.O_DIRECT|unix.O_NOATIME))
	if err != nil {
		return err
	}
	return opened{fd: readOnly, flags: flags, at: c.freeCopyDescriptor()}
}

// freeCopyDescriptor returns 0 if the caller can't have one, or has so many files that it might take the same.
func (c *call) freeCopyDescriptor() int {
	isFree := func(fd int) bool { return unix.Lstat(c.startLink(fd), new(unix.Stat_t)) != nil }
	var limit unix.Rlimit
	err := unix.Prlimit(int(c.thread), unix.RLIMIT_NOFILE, nil, &limit)
	if err != nil || limit.Cur <= lastCopy || !isFree(firstCopy/2) {
		return 0
	}
	for fd := lastCopy; fd >= firstCopy; fd-- {
		if isFree(fd) {
			return fd
		}
	}
	return 0
}

// originalOf returns the identity of the file that the call's descriptor is a copy of. pathAddress may be 0.
func (c *call) originalOf(pathAddress uint64) (original identity, isCopy bool) {
	if text, _ := c.readString(pathAddress); text != "" {
		return original, false
	}
	name, _ := os.Readlink(c.startLink(c.int(0)))
	_, err := fmt.Sscanf(name, "/memfd:"+copyName, &original.device[0], &original.device[1], &original.inode)
	return original, err == nil
}

func (c *call) stat(pathAddress, resultAddress uint64) error {
	var stat unix.Stat_t
	original, isCopy := c.originalOf(pathAddress)
	if !isCopy || unix.Stat(c.startLink(c.int(0)), &stat) != nil {
		return errHarmless
	}
	stat.Dev, stat.Ino, stat.Nlink = unix.Mkdev(original.device[0], original.device[1]), original.inode, 1
	return writeMemory(c, resultAddress, &stat)
}

func (c *call) statx() error {
	var stat unix.Statx_t
	original, isCopy := c.originalOf(c.arguments[1])
	if !isCopy || unix.Statx(unix.AT_FDCWD, c.startLink(c.int(0)), 0, c.int(3), &stat) != nil {
		return errHarmless
	}
	stat.Dev_major, stat.Dev_minor, stat.Ino, stat.Nlink = original.device[0], original.device[1], original.inode, 1
	return writeMemory(c, c.arguments[4], &stat)
}

func writeMemory[T any](c *call, address uint64, value *T) error {
	return c.writeBytes(address, bytesOf(value))
}
