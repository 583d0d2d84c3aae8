// Package approval is what one machine remembers about a lock: the grants that
// were approved, the grants that a person added, and the drift and hosts that await a decision.
//
// Each is a JSON file in the state folder with a version, which every later
// release reads. docs/approvals.md gives the rules.
package approval

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const formatVersion = 1

func hashOf(parts ...any) string {
	data, _ := json.Marshal(parts) // they are plain data
	return fmt.Sprintf("%x", sha256.Sum256(data))[:32]
}

// A stateError is a file of the state folder that can't be used.
type stateError struct {
	error
	remedy string
}

func (e stateError) Hints() []string { return []string{e.remedy} }

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return stateError{fmt.Errorf("the state folder can't be written: %w", err), "make that folder writable, or set MCPCAGE_STATE_DIR to one that is"}
}

// read reports false for a file that isn't there. One that can't be read is never taken for that.
func read(path string, v any) (found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, unwritable(err)
	}
	var head struct{ Version int }
	if json.Unmarshal(data, &head) != nil || head.Version != formatVersion || json.Unmarshal(data, v) != nil {
		return false, stateError{fmt.Errorf("%s is damaged, or a newer mcpcage wrote it", path), "upgrade mcpcage, or delete that file to forget what it holds"}
	}
	return true, nil
}

func write(path string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return replace(path, append(data, '\n'))
}

// replace writes a file that only its owner can read, in one step.
func replace(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return unwritable(err)
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return unwritable(err)
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return unwritable(err)
	}
	return unwritable(os.Rename(f.Name(), path))
}

// Exclude waits until no other process holds the lock file at path.
func Exclude(ctx context.Context, path string) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, unwritable(err)
	}
	guard := flock.New(path)
	if _, err := guard.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		_ = guard.Close()
		return nil, errors.Join(ctx.Err(), unwritable(err))
	}
	return func() { _ = guard.Close() }, nil
}
