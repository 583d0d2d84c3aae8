package clients

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/clients/internal/document"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// Claude Code keeps its history in its config.
const maxFile = 256 << 20

// A place is where a client keeps a config.
type place struct {
	client *client
	path   string
	// project is the folder whose mcp.lock gets its servers, or "" for the personal lock.
	project string
	// isAbove says that the folder lies above the open project, and outside its checkout.
	isAbove bool
	// isUsers says that it is one of the user's or the machine's own configs, which no project can supply.
	isUsers bool
	// supplier is nil for a config that the user maintains.
	supplier *supplier
}

// A file is a config as it was read.
type file struct {
	place
	data    []byte
	doc     *document.Document
	entries []*entry
	problem error
}

func readRegular(path string) ([]byte, error) {
	if info, err := localfs.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fmt.Errorf("the path is not a regular file, or is larger than %d MiB", maxFile>>20)
	}
	f, err := localfs.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFile))
}

func (p place) read() *file {
	data, err := readRegular(p.path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return &file{place: p, problem: err}
	}
	return p.parse(data)
}

func (p place) parse(data []byte) *file {
	f := &file{place: p, data: data}
	f.doc, f.problem = document.Parse(data, p.path)
	if f.problem != nil {
		return f
	}
	if f.doc.Root.Kind != document.Table {
		f.problem = &document.Error{Line: f.doc.Root.Line, Problem: "the file is not a table"}
	}
	if p.client == &anyClient {
		f.client = f.guessClient()
	}
	f.findEntries()
	if p.isUsers && cagepath.Differs {
		for _, e := range f.entries {
			localfs.Trust(append(e.filledIn(), e.folder)...)
		}
	}
	return f
}

func (f *file) find(path document.Path) *entry {
	for _, e := range f.entries {
		if slices.Equal(e.path, path) {
			return e
		}
	}
	return nil
}

var errChanged = errors.New("the client keeps changing the file; close the client, and try again")

// update gives change the file as it is now, and writes what that returns unless it is nil. If the client writes
// meanwhile, it starts over.
func (p place) update(change func(*file) ([]byte, error)) error {
	for range 5 {
		f := p.read()
		if f.problem != nil {
			return f.problem
		}
		data, err := change(f)
		if err != nil || data == nil || bytes.Equal(data, f.data) {
			return err
		}
		if err := replace(p.path, f.data, data); !errors.Is(err, errChanged) {
			return err
		}
	}
	return errChanged
}

// replace puts data where a path leads, in one step, with the same mode and owner, if that still holds old.
func replace(path string, old, data []byte) error {
	target, err := localfs.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := localfs.Stat(target)
	if err != nil {
		return err
	}
	if info.Mode().Perm()&0o200 == 0 {
		return errors.New("the file is read-only")
	}
	fresh, err := writeBeside(target, data, info)
	if err != nil {
		return err
	}
	defer os.Remove(fresh)
	holdsOld := func(path string) bool {
		now, err := readRegular(path)
		return err == nil && bytes.Equal(now, old)
	}
	switch {
	case !holdsOld(target):
		return errChanged
	case !exchange(fresh, target):
		return store.Rename(fresh, target)
	case !holdsOld(fresh): // it changed in the instant between
		exchange(fresh, target)
		return errChanged
	}
	return nil
}

// writeBeside makes the file that is to take target's place. Its name is always the same, so a file that a crash
// leaves is replaced.
func writeBeside(target string, data []byte, like fs.FileInfo) (path string, err error) {
	path = filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+freshSuffix)
	err = store.Stage(path, data, 0o600, func(f *os.File) error {
		if like == nil {
			return nil
		}
		// With another group, the file's mode would let others read it.
		return errors.Join(store.CopyOwner(f, like), f.Chmod(like.Mode().Perm()))
	})
	return path, err
}
