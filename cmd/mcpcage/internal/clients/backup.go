package clients

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/monitor/audit"
)

// A backup is the config itself, in its client's format, with every entry as it was before protect rewrote it. It is in
// one of two places, and every later release looks in both: FILE.mcpcage-backup, or backups/HASH-NAME in the state folder,
// where HASH is the first 16 hexadecimal digits of the SHA-256 of the file's resolved path.
func (p place) backupPaths(m host.Machine) (beside, apart string) {
	target := resolved(p.path)
	sum := sha256.Sum256([]byte(target))
	return p.path + ".mcpcage-backup", filepath.Join(m.StateDir, "backups", fmt.Sprintf("%x-%s", sum[:8], filepath.Base(target)))
}

// readBackup returns nil if there is none.
func (p place) readBackup(m host.Machine) (*file, error) {
	beside, apart := p.backupPaths(m)
	for _, path := range []string{apart, beside} {
		data, err := readRegular(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		backup := p.parse(data)
		if err = errors.Join(err, backup.problem); err != nil {
			return nil, fmt.Errorf("its backup %s can't be read: %w", path, err)
		}
		return backup, nil
	}
	return nil, nil //nolint:nilnil // as the comment says
}

func inRepository(path string) bool {
	for dir := resolved(filepath.Dir(path)); ; dir = filepath.Dir(dir) {
		if slices.ContainsFunc([]string{".git", ".hg", ".jj", ".svn"}, func(name string) bool { return exists(filepath.Join(dir, name)) }) {
			return true
		} else if dir == filepath.Dir(dir) {
			return false
		}
	}
}

// mayHoldSecret also looks outside the entries, since a client's settings can hold its own keys.
func (f *file) mayHoldSecret() bool {
	for _, e := range f.entries {
		if names, _ := e.clearText(); len(names) > 0 || slices.ContainsFunc(e.env, e.isPrivate) {
			return true
		}
	}
	return slices.ContainsFunc(strings.Split(f.doc.Text(), "\n"), func(line string) bool { return audit.SecretKind("", line) != "" })
}

// backUp keeps the file as it is, but for the entries that an earlier run rewrote. The backup stays out of a repository,
// or a project that may become one, if it holds a secret, and out of sight if a secret is leaving the file.
func (f *file) backUp(m host.Machine, secretsMove bool) (string, error) {
	beside, apart := f.backupPaths(m)
	earlier, err := f.readBackup(m)
	if err != nil {
		return "", err
	}
	original := f
	if earlier != nil {
		doc, _ := f.restored(earlier)
		original = f.parse(doc.Bytes())
	}
	path, other := beside, apart
	if secretsMove || exists(apart) || (f.project != "" || inRepository(f.path)) && original.mayHoldSecret() {
		path, other = apart, beside
	}
	if err := os.MkdirAll(filepath.Dir(apart), 0o700); err != nil {
		return "", err
	}
	fresh, err := writeBeside(path, original.data, nil, 0o600)
	if err == nil {
		err = os.Rename(fresh, path)
	}
	if err == nil {
		_ = os.Remove(other)
	}
	return path, err
}
