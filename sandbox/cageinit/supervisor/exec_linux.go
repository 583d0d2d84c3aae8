package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// The kernel would look for a program, and for a script's interpreter, on the host. In a cage with a [Tree], the
// supervisor finds both. Landlock decides what may run, so nothing here has to hold against a hostile caller.

// A command is what an exec comes to.
type command struct {
	program *file
	// prefix takes the place of the first argument, for a script: its interpreter, and then its own path.
	prefix []string
	// isPlain says that the kernel would find the same interpreters.
	isPlain bool
}

// findCommand follows the "#!" lines of a file that the caller calls name.
func (s *Supervisor) findCommand(c *call, f *file, name string) (command, error) {
	const maxScripts = 5
	found := command{isPlain: true}
	for range maxScripts {
		if !f.is(unix.S_IFREG) || unix.Access(f.procPath(), unix.X_OK) != nil {
			return found, unix.EACCES
		}
		line := s.interpreterLine(f)
		if line == nil {
			found.program = f
			return found, nil
		}
		if found.prefix == nil {
			found.prefix = []string{name}
		}
		found.prefix = append(line, found.prefix...)
		var err error
		f, err = s.findPath(c, unix.AT_FDCWD, line[0], true)
		if err != nil {
			return found, err
		} else if !f.exists() {
			return found, unix.ENOENT
		}
		found.isPlain = found.isPlain && c.kernelFinds(unix.AT_FDCWD, line[0], true, f)
	}
	return found, unix.ELOOP
}

// interpreterLine returns a script's interpreter and its one argument, if any. It is nil for any other file.
func (s *Supervisor) interpreterLine(f *file) []string {
	start := make([]byte, 256)
	fd, err := s.reopenFile(f, unix.O_RDONLY)
	if err != nil {
		return nil
	}
	n, _ := unix.Read(fd, start)
	_ = unix.Close(fd)
	line, isScript := bytes.CutPrefix(start[:max(n, 0)], []byte("#!"))
	if end := bytes.IndexAny(line, "\n\x00"); end >= 0 {
		line = line[:end]
	}
	text := strings.Trim(string(line), " \t")
	if !isScript || text == "" || s.judgeFile(f).Rule&guarded.Hides != 0 {
		return nil
	}
	if end := strings.IndexAny(text, " \t"); end >= 0 {
		return []string{text[:end], strings.TrimLeft(text[end:], " \t")}
	}
	return []string{text}
}

// execute takes the index of the call's list of arguments, which follows its path.
func (s *Supervisor) execute(c *call, r reference, index int) error {
	if s.redirects.has(c, r) {
		return errHarmless
	}
	if s.watcher.Watch != nil && index == 1 {
		_ = s.watchExec(c)
	}
	defer func() { c.sought = [2]string{} }()
	name, _ := c.readString(r.address)
	f, err := s.findExisting(c, r)
	if err != nil {
		return err
	}
	if r.folder != unix.AT_FDCWD && !path.IsAbs(name) {
		name = path.Join(fmt.Sprint("/dev/fd/", r.folder), name)
	}
	found, err := s.findCommand(c, f, name)
	switch {
	case err != nil:
		return err
	case found.isPlain && c.kernelFindsBy(r, f):
		if found.prefix == nil && index == 1 {
			s.markPreloading(c, f)
		}
		return errHarmless
	}
	var rest []uint64
	if found.prefix != nil {
		rest, err = c.readPointers(c.arguments[index])
		if err != nil {
			return err
		}
	}
	host := c.tree.Host(found.program.path)
	return s.redirect(c, redirection{isExec: true, pathIndex: index - 1, path: host, prefix: found.prefix, rest: rest})
}

// readPointers returns a list of arguments without its first, and without the null pointer that ends it.
func (c *call) readPointers(address uint64) ([]uint64, error) {
	const pointerSize, maxArguments = 8, 1 << 18
	var list []uint64
	for page := make([]byte, 4096); address != 0; {
		n, err := c.readMemory(address+uint64(len(list)*pointerSize), page)
		if err != nil || n < pointerSize {
			return nil, unix.EFAULT
		}
		for word := range slices.Chunk(page[:n-n%pointerSize], pointerSize) {
			pointer := binary.NativeEndian.Uint64(word)
			if pointer == 0 {
				return list[min(1, len(list)):], nil
			}
			list = append(list, pointer)
		}
		if len(list) > maxArguments {
			return nil, unix.E2BIG
		}
	}
	return nil, nil
}

// A Start is how init starts the first program of a cage with a Tree. Its paths are the host's.
type Start struct {
	Dir, Program string
	Args         []string
}

// Locate finds a program as a shell in the cage would, in the folder dir and with the folders of search as its PATH.
func (t Tree) Locate(dir string, args []string, search string) (Start, error) {
	s := &Supervisor{policy: &policy{tree: t}}
	var err error
	s.descriptors, err = unix.Open("/proc/self/fd", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return Start{}, err
	}
	c := s.ownCall()
	c.hold(s.descriptors)
	defer c.closeFiles()
	find := func(name string) (*file, error) {
		if !path.IsAbs(name) {
			name = dir + "/" + name
		}
		f, err := s.findPath(c, unix.AT_FDCWD, name, true)
		if err == nil && !f.exists() {
			err = unix.ENOENT
		}
		return f, err
	}
	folder, err := find(".")
	if errors.Is(err, unix.EACCES) {
		return Start{}, fmt.Errorf("the working folder %s can't be entered; run mcpcage as that folder's owner", dir)
	} else if err != nil {
		return Start{}, &os.PathError{Op: "chdir", Path: dir, Err: err}
	}

	name := args[0]
	if !strings.Contains(name, "/") {
		folders := filepath.SplitList(search)
		i := slices.IndexFunc(folders, func(folder string) bool {
			f, err := find(path.Join(folder, name))
			return err == nil && f.is(unix.S_IFREG) && unix.Access(f.procPath(), unix.X_OK) == nil
		})
		if i < 0 {
			return Start{}, fmt.Errorf("there is no %q on the cage's PATH", name)
		}
		name = path.Join(folders[i], name)
	}
	f, err := find(name)
	var found command
	if err == nil {
		found, err = s.findCommand(c, f, name)
	}
	if err != nil {
		return Start{}, &os.PathError{Op: "fork/exec", Path: name, Err: err}
	}
	if found.prefix != nil {
		args = append(found.prefix, args[1:]...)
	}
	return Start{t.Host(folder.path), t.Host(found.program.path), args}, nil
}
