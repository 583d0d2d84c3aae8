// Package store is how mcpcage keeps files: where they go, and how they are written, locked and versioned.
//
// Several processes share one state folder, and any of them can be killed. So a file is written beside its place and
// then renamed, which shows a reader either the old content or the new. A process that reads, changes and writes a
// file holds a [Lock] meanwhile. Each JSON file has a version, and one that can't be read is never taken for a missing
// one, since that would forget an approval or a pin.
package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

// Stage writes a new file that is about to take another's place, and syncs it to the disk. adjust, unless it is nil,
// may set its owner or mode before it has any content. After an error there is no such file.
func Stage(path string, data []byte, mode fs.FileMode, adjust func(*os.File) error) error {
	_ = os.Remove(path) // which a killed process may have left
	f, err := localfs.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if adjust != nil {
		err = adjust(f)
	}
	if err == nil {
		_, err = f.Write(data)
	}
	err = errors.Join(err, f.Sync(), f.Close())
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

// Write replaces a file that only its owner can read, and makes its folder if need be.
func Write(path string, data []byte) error { return place(path, randomName(path), data, Rename) }

// WriteLocked is Write for a process that holds the file's [Lock]. It always stages under one name,
// so a crash leaves no stray copy of a secret.
func WriteLocked(path string, data []byte) error { return place(path, path+".new", data, Rename) }

// Create is Write for a file that must not exist. Of two processes, one gets fs.ErrExist.
func Create(path string, data []byte) error { return place(path, randomName(path), data, os.Link) }

// Rename is os.Rename. Windows refuses that while another process has either file open, so there it waits a little.
func Rename(from, to string) error { return whileInUse(func() error { return os.Rename(from, to) }) }

func randomName(beside string) string {
	return filepath.Join(filepath.Dir(beside), ".new-"+rand.Text())
}

func place(path, staged string, data []byte, move func(from, to string) error) error {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = Stage(staged, data, 0o600, nil)
	}
	if err == nil {
		defer os.Remove(staged)
		err = move(staged, path)
	}
	return Unwritable(err)
}

// ErrState marks an error that says the state folder can't be read or written.
var ErrState = errors.New("the state folder can't be used")

// Unwritable explains an error of a file in the state folder. It returns nil for nil.
func Unwritable(err error) error {
	if err == nil {
		return nil
	}
	return problem.New("the state folder can't be written: %w", err).Kind(ErrState).
		Hint("make that folder writable, or set MCPCAGE_STATE_DIR to one that is")
}

// Lock waits until no other process holds the lock file at path, and makes the file if need be.
func Lock(ctx context.Context, path string) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, Unwritable(err)
	}
	guard := flock.New(path)
	if _, err := guard.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		_ = guard.Close()
		if ctx.Err() != nil {
			return nil, problem.New("gave up waiting for another process to release %s: %w", path, context.Cause(ctx))
		}
		return nil, Unwritable(err)
	}
	return func() { _ = guard.Close() }, nil
}

// A FolderLock marks a folder as being in use.
type FolderLock struct{ *flock.Flock }

// NewFolderLock returns a lock that is not held yet. Windows can't lock a folder, so there it is on a file beside that.
func NewFolderLock(dir string) FolderLock {
	if runtime.GOOS == "windows" {
		return FolderLock{flock.New(dir + ".lock")}
	}
	return FolderLock{flock.New(dir, flock.SetFlag(os.O_RDONLY))}
}

// Close releases the lock.
func (l FolderLock) Close() error {
	err := l.Flock.Close()
	if runtime.GOOS == "windows" {
		_ = os.Remove(l.Path()) // which fails while another process has it open
	}
	return err
}

// A Format is one version of a JSON file, which has it in the member "version".
type Format struct {
	Version int
	// Remedy says what a person can do about a damaged file, and what they lose by it.
	Remedy string
}

// Read decodes a file into v. It reports false only for a file that doesn't exist.
func (f Format) Read(path string, v any) (found bool, err error) {
	var data []byte
	err = whileInUse(func() (err error) {
		data, err = localfs.ReadFile(path)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, problem.New("the state folder can't be read: %w", err).Kind(ErrState).
			Hint("check that the folder and its files are yours, or set MCPCAGE_STATE_DIR to one that is")
	}
	var head struct{ Version int }
	if json.Unmarshal(data, &head) != nil || head.Version != f.Version || json.Unmarshal(data, v) != nil {
		return false, f.Damaged(path) // the decoder's own error could quote a secret
	}
	return true, nil
}

// Damaged returns the error for a file that is not in this format.
func (f Format) Damaged(path string) error {
	return problem.New("%s is damaged, or a newer mcpcage wrote it", path).Hint("upgrade mcpcage, or %s", f.Remedy)
}

// WriteJSON is [Write] for a value that carries its own version.
func WriteJSON(path string, v any) error { return Write(path, JSON(v)) }

// JSON returns a file's content for a value of plain data.
func JSON(v any) []byte {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		panic(err) // a type that can't be encoded is a bug
	}
	return append(data, '\n')
}

// Name returns a file name that stands for some plain data. Stored files have such names, so it can never change.
func Name(parts ...any) string {
	data, _ := json.Marshal(parts) // they are plain data
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}
