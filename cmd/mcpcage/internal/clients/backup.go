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
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

const (
	backupSuffix = ".mcpcage-backup"
	freshSuffix  = ".mcpcage-new" // see writeBeside
)

// A backup is the config itself, in its client's format, with every entry as it was before protect rewrote it. It is
// in one of two places, and every later release looks in both: FILE.mcpcage-backup, or backups/HASH-NAME in the state
// folder, where HASH is the first 16 hexadecimal digits of the SHA-256 of the file's resolved path.
func (p place) backupPaths(m host.Machine) (beside, apart string) {
	target := resolved(p.path)
	sum := sha256.Sum256([]byte(target))
	return p.path + backupSuffix, store.Backups.In(m.StateDir, fmt.Sprintf("%x-%s", sum[:8], filepath.Base(target)))
}

// receipt is an empty file, backups/made/SHA-256, that says this machine wrote a backup. A backup that came with a
// project has none.
func receipt(m host.Machine, backup []byte) string {
	return store.Backups.In(m.StateDir, "made", fmt.Sprintf("%x", sha256.Sum256(backup)))
}

func (p place) isShared() bool { return p.project != "" || inRepository(p.path) }

// trusts reports whether a backup beside the config is this machine's own.
func (p place) trusts(m host.Machine, backup []byte) bool {
	return !p.isShared() || store.Exists(receipt(m, backup))
}

// readBackup returns nil if the config has no backup.
func (p place) readBackup(m host.Machine) (*file, error) {
	beside, apart := p.backupPaths(m)
	for _, path := range []string{apart, beside} {
		data, err := readRegular(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && path == beside && !p.trusts(m, data) {
			continue
		}
		backup := p.parse(data)
		err = errors.Join(err, backup.problem)
		if err != nil {
			return nil, fmt.Errorf("the backup %s can't be read: %w", path, err)
		}
		return backup, nil
	}
	return nil, nil //nolint:nilnil // as the comment says
}

func inRepository(path string) bool {
	return slices.ContainsFunc(atAndAbove(resolved(filepath.Dir(path))), func(dir string) bool {
		return slices.ContainsFunc(glob(dir, ".git", ".hg", ".jj", ".svn"), store.Exists)
	})
}

// mayHoldSecret is true if any value would stay out of mcp.lock. It also looks outside the entries, since a client's
// settings can hold its own keys.
func (f *file) mayHoldSecret() bool {
	for _, e := range f.entries {
		names, _ := e.clearText()
		if e.problem != nil || len(names) > 0 || slices.ContainsFunc(e.env, e.isPrivate) {
			return true
		}
		if e.isProxy() || e.command == "" && !e.remote {
			continue
		}
		a, err := e.adopt(adoptOptions{unasked: true})
		if err != nil || slices.ContainsFunc(a.variables, e.isPrivate) {
			return true
		}
	}
	isSecret := func(line string) bool { return sensitive.IsSecret("", line) }
	return slices.ContainsFunc(strings.Split(f.doc.Text(), "\n"), isSecret)
}

// backUp keeps the file as it is, but for the entries that an earlier run rewrote. The backup stays out of a
// repository, or a project that may become one, if it holds a secret, and out of sight if a secret is leaving the
// file.
func (f *file) backUp(m host.Machine, secretsMove bool) (string, error) {
	beside, apart := f.backupPaths(m)
	earlier, err := f.readBackup(m)
	if err != nil {
		return "", err
	}
	original := f
	if earlier != nil {
		doc, _ := f.restored(m, earlier)
		original = f.parse(doc.Bytes())
	}
	path, other := beside, apart
	if secretsMove || store.Exists(apart) || f.isShared() && original.mayHoldSecret() {
		path, other = apart, beside
	}
	err = writeBackup(m, path, original.data)
	if err == nil {
		_ = os.Remove(other)
	}
	return path, err
}

// writeBackup replaces a backup in one step. A backup beside its config gets its receipt first.
func writeBackup(m host.Machine, path string, data []byte) error {
	made := receipt(m, data)
	err := os.MkdirAll(filepath.Dir(made), 0o700)
	if err == nil && strings.HasSuffix(path, backupSuffix) {
		err = os.WriteFile(made, nil, 0o600)
	}
	if err != nil {
		return err
	}
	fresh, err := writeBeside(path, data, nil)
	if err != nil {
		return err
	}
	return store.Rename(fresh, path)
}
