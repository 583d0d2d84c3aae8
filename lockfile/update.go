package lockfile

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

const maxWriterWait = 30 * time.Second

// Update opens the lockfile at path as a draft, calls change, and replaces the file
// in one step if any byte differs. Other writers wait meanwhile, so change
// should be quick. The file keeps its owner, mode, line ends and byte order mark, and
// a symbolic link stays one.
func Update(path string, change func(*Draft) error) (written bool, err error) {
	target, err := localfs.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	unwritable := func(err error) (bool, error) {
		return false, &Error{Path: path, Problem: "can't be written: " + reason(err),
			Hint: "check that the file's folder exists, is writable and has space; the file is unchanged"}
	}
	release, err := excludeWriters(target)
	if err != nil {
		return unwritable(err)
	}
	defer release()

	d, err := OpenDraft(path)
	if err != nil {
		return false, err
	}
	if err := change(d); err != nil {
		return false, err
	}
	data, err := d.encode()
	if err != nil {
		return false, err
	}
	if old, err := readLimited(target); err == nil && old == string(data) {
		return false, nil
	}
	if err := replaceFile(target, data); err != nil {
		return unwritable(err)
	}
	return true, nil
}

func (d *Draft) encode() ([]byte, error) {
	out := d.src.with(d.text())
	if _, err := out.decode(); err != nil {
		return nil, out.errorAt(0, "the changed file would be unreadable: "+err.Problem,
			"remove any `locked` key that stands outside a [locked.NAME] table; the file is unchanged")
	}
	if out.crlf {
		out.text = strings.ReplaceAll(out.text, "\n", "\r\n")
	}
	if out.bom {
		out.text = byteOrderMark + out.text
	}
	if len(out.text) > maxFileSize {
		return nil, out.errorAt(0, fmt.Sprintf("the file would be larger than %d MiB", maxFileSize>>20),
			"spread the servers over several lockfiles")
	}
	return []byte(out.text), nil
}

// excludeWriters locks the file's folder, since the file itself is about to be
// replaced and a second file would litter the repository.
func excludeWriters(path string) (release func(), err error) {
	dir, err := resolveFolder(path)
	if err != nil {
		return nil, err
	}
	guard := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" { // which can't lock a folder
		name := fmt.Sprintf("mcpcage-%x.lock", sha256.Sum256([]byte(strings.ToLower(dir))))
		guard = flock.New(filepath.Join(os.TempDir(), name))
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxWriterWait)
	defer cancel()
	if _, err := guard.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("another process has locked the file's folder")
	} else if err != nil {
		return nil, err
	}
	return func() { _ = guard.Unlock() }, nil
}

func replaceFile(path string, data []byte) error {
	dir, name := filepath.Split(path)
	staged := dir + "." + name + "." + rand.Text()
	err := store.Stage(staged, data, 0o666, func(f *os.File) error {
		old, err := localfs.Stat(path)
		if err != nil {
			return nil //nolint:nilerr // a new lockfile gets the umask's mode
		}
		_ = store.CopyOwner(f, old) // which only root can do for another's file
		return f.Chmod(old.Mode().Perm())
	})
	if err != nil {
		return err
	}
	defer os.Remove(staged)
	return store.Rename(staged, path)
}
