package audit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A Folder is mcpcage's state folder, which holds the log and its keys.
type Folder string

// Log returns the folder of the log's files.
func (f Folder) Log() string { return filepath.Join(string(f), "audit") }

// Checkpoint returns the file of the latest checkpoint.
func (f Folder) Checkpoint() string { return filepath.Join(string(f), "audit.checkpoint") }

// PrivateKey returns the file of the signing key.
func (f Folder) PrivateKey() string { return filepath.Join(string(f), "keys", "audit.key") }

// PublicKey returns the file of the key that verifies.
func (f Folder) PublicKey() string { return filepath.Join(string(f), "keys", "audit.pub") }

// appendLock also holds the day of the current file, so that no writer has to list the folder.
func (f Folder) appendLock() string { return filepath.Join(string(f), "audit.lock") }

func (f Folder) signLock() string { return filepath.Join(string(f), "keys", "audit.lock") }

const extension = ".jsonl"

func (f Folder) file(day string) string { return filepath.Join(f.Log(), day+extension) }

func isDay(text string) bool {
	_, err := time.Parse(time.DateOnly, text)
	return err == nil
}

// daysIn lists the days that have a file, in order.
func daysIn(dir string) (days []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if day, ok := strings.CutSuffix(entry.Name(), extension); ok && isDay(day) {
			days = append(days, day)
		}
	}
	return days, err
}

// replace writes a file that only its owner can read, in one step. The caller holds the signing lock.
func replace(path string, data []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func syncFolder(dir string) {
	if f, err := os.Open(dir); err == nil {
		_ = f.Sync() // not every system can
		_ = f.Close()
	}
}

func openLock(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
}

// A lock's holder may be a process that was suspended. After one such wait, each call would otherwise be held as long again.
const patience, patienceAfterFailure = 10 * time.Second, 50 * time.Millisecond

func lock(f *os.File, patience time.Duration) error {
	for waited, pause := time.Duration(0), 20*time.Microsecond; waited < patience; waited, pause = waited+pause, min(2*pause, time.Millisecond) {
		if got, err := tryLock(f); got || err != nil {
			return err
		}
		time.Sleep(pause)
	}
	return errors.New("another process has held " + f.Name() + " for too long")
}
