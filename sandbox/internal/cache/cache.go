// Package cache keeps what is installed, pulled or unpacked.
//
// An entry is a folder KIND/KEY that holds "files" and "record.json". It is made
// in a scratch folder and renamed into place, so it exists whole or not at all.
// The record has a digest of the files, and whoever uses them holds a shared lock on it.
package cache

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

// The kinds of entry.
const (
	Npm         = "npm"
	Python      = "python"
	Interpreter = "interpreter"
	Image       = "image"
	Unpacked    = "unpacked"
)

// Docker keeps its own copy of an image, under a tag that has a file in the cache's folder DockerTags.
const (
	DockerRepository = "mcpcage-image"
	DockerTags       = "docker"
)

const (
	recordVersion = 1
	recordName    = "record.json"
)

// A Record describes an entry.
type Record struct {
	Version int    `json:"version"`
	Label   string `json:"label"`
	Digest  string `json:"digest"`
	Size    int64  `json:"size"`
}

// An Entry is a place in the cache, which may be empty.
type Entry struct{ dir string }

// At returns the entry of that kind for all that decides its content.
func At(cacheDir, kind string, identity ...any) Entry {
	data, err := json.Marshal(append(identity, recordVersion))
	if err != nil {
		panic(err) // an identity is plain data
	}
	return Entry{filepath.Join(cacheDir, kind, fmt.Sprintf("%x", sha256.Sum256(data)))}
}

// Of returns the entry whose files are in that folder.
func Of(files string) Entry { return Entry{filepath.Dir(files)} }

// List returns every entry.
func List(cacheDir string) []Entry {
	var entries []Entry
	for _, kind := range []string{Npm, Python, Interpreter, Image, Unpacked} {
		names, _ := os.ReadDir(filepath.Join(cacheDir, kind))
		for _, name := range names {
			if name.IsDir() {
				entries = append(entries, Entry{filepath.Join(cacheDir, kind, name.Name())})
			}
		}
	}
	return entries
}

// Files returns the folder with the entry's content.
func (e Entry) Files() string { return filepath.Join(e.dir, "files") }

// Kind returns the entry's kind.
func (e Entry) Kind() string { return filepath.Base(filepath.Dir(e.dir)) }

func (e Entry) cacheDir() string { return filepath.Dir(filepath.Dir(e.dir)) }

// Record reads the entry's record.
func (e Entry) Record() (r Record, err error) {
	err = ReadJSON(filepath.Join(e.dir, recordName), &r)
	return r, err
}

// Filled reports whether the entry exists.
func (e Entry) Filled() bool {
	_, recordErr := e.Record()
	_, filesErr := os.Stat(e.Files())
	return recordErr == nil && filesErr == nil
}

// Fill has fill write the entry's files into an empty folder, unless the entry exists. fill may keep other
// files in scratch meanwhile. Of several processes, one does the work while the others wait.
func (e Entry) Fill(ctx context.Context, label string, fill func(files, scratch string) error) error {
	if e.Filled() {
		return nil
	}
	release, err := Exclude(ctx, e.dir+".lock")
	if err != nil {
		return err
	}
	defer release()
	if e.Filled() {
		return nil
	}
	scratch, discard, err := Scratch(ctx, e.cacheDir())
	if err != nil {
		return err
	}
	defer discard()

	partial := Entry{filepath.Join(scratch, "entry")}
	if err := os.MkdirAll(partial.Files(), 0o755); err != nil {
		return Unwritable(err)
	}
	if err := fill(partial.Files(), scratch); err != nil {
		return err
	}
	r := Record{Version: recordVersion, Label: label}
	r.Digest, r.Size, err = digest(partial.Files())
	if err != nil {
		return fmt.Errorf("reading what was installed: %w", err)
	}
	if err := WriteJSON(filepath.Join(partial.dir, recordName), r); err != nil {
		return err
	}
	if !e.Filled() {
		_ = os.Rename(e.dir, filepath.Join(scratch, "broken")) // what is left of an entry that someone deleted in part
	}
	if err := store.Rename(partial.dir, e.dir); err != nil && !e.Filled() {
		return Unwritable(err)
	}
	return nil
}

// Exclude waits until no other process holds the lock file at path, which lies in the cache.
func Exclude(ctx context.Context, path string) (release func(), err error) {
	release, err = store.Lock(ctx, path)
	if cause, inFile := errors.AsType[*fs.PathError](err); inFile {
		return nil, Unwritable(cause)
	}
	return release, err
}

// Intact reads the files, and reports whether they are as they were when the entry was filled.
func (e Entry) Intact() bool {
	r, recordErr := e.Record()
	now, _, err := digest(e.Files())
	return recordErr == nil && err == nil && now == r.Digest
}

func (e Entry) userLock() *flock.Flock {
	return flock.New(filepath.Join(e.dir, recordName), flock.SetFlag(os.O_RDONLY))
}

// Hold keeps Remove away from the entries whose files are in these folders. It skips "", and a folder of no entry.
func Hold(folders ...string) (release func()) {
	var guards []*flock.Flock
	for _, files := range folders {
		if files != "" {
			guard := Of(files).userLock()
			_ = guard.RLock()
			guards = append(guards, guard)
		}
	}
	return func() {
		for _, guard := range guards {
			guard.Close()
		}
	}
}

// ErrInUse means that a running server holds the entry.
var ErrInUse = errors.New("a running server uses it")

// Remove deletes the entry.
func (e Entry) Remove(ctx context.Context) error {
	scratch, discard, err := Scratch(ctx, e.cacheDir())
	if err != nil {
		return err
	}
	defer discard()
	guard := e.userLock()
	free, err := guard.TryLock()
	_ = guard.Close()
	if !free && err == nil {
		return ErrInUse
	}
	_ = os.Remove(e.dir + ".lock") // it only spares work: two that fill at once do no harm
	if err := store.Rename(e.dir, filepath.Join(scratch, "entry")); err != nil && !errors.Is(err, os.ErrNotExist) {
		return Unwritable(err)
	}
	return nil
}

// Unwritable explains a failure to write in the cache. It returns nil for nil.
func Unwritable(err error) error {
	if err == nil {
		return nil
	}
	return problem.New("the cache can't be written: %v", err).
		Hint("make that folder writable and check its free space, or set MCPCAGE_CACHE_DIR to another")
}

// ReadJSON decodes a file. Unlike the state folder's files, the cache's need no version: an entry's key has it.
func ReadJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

// WriteJSON writes a file of an entry that is being filled.
func WriteJSON(path string, v any) error {
	data, err := json.Marshal(v)
	return Unwritable(errors.Join(err, os.WriteFile(path, data, 0o644)))
}

// digest covers every name, type, link target, content and executable bit below dir. It follows no link.
func digest(dir string) (sum string, size int64, err error) {
	tree, buffer := sha256.New(), make([]byte, 256<<10)
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var content string
		var n int64
		switch {
		case err != nil:
		case entry.Type() == fs.ModeSymlink:
			content, err = os.Readlink(path)
		case entry.Type().IsRegular():
			content, n, err = digestFile(path, buffer)
		}
		if err == nil {
			_, err = fmt.Fprintf(tree, "%q %v %q\n", strings.TrimPrefix(path, dir), entry.Type(), content)
		}
		size += n
		return err
	})
	return fmt.Sprintf("sha256:%x", tree.Sum(nil)), size, err
}

func digestFile(path string, buffer []byte) (string, int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", 0, err
	}
	hash := sha256.New()
	n, err := io.CopyBuffer(hash, struct{ io.Reader }{f}, buffer) // a bare file would bring a new buffer each time
	return fmt.Sprintf("%x %t", hash.Sum(nil), info.Mode()&0o100 != 0), n, err
}
