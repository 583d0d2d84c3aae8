package install

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

// unpackBuilt adds the wheels to the environment in dir, and keeps uv from the paths that a package can name.
// uv parses the metadata of a wheel that it is given as a file, so it gets them by name. It also follows each
// .egg-link where it installs, so it gets an empty folder.
func (in Installer) unpackBuilt(ctx context.Context, dir, work string, py python, wheels []builtWheel) error {
	var pinned []string
	for _, w := range wheels {
		if err := os.WriteFile(filepath.Join(work, w.file), w.data, 0o600); err != nil {
			return cache.Unwritable(err)
		}
		parts := strings.Split(w.file, "-")
		pinned = append(pinned, fmt.Sprintf("%s==%s --hash=sha256:%x", parts[0], parts[1], sha256.Sum256(w.data)))
	}
	empty := filepath.Join(work, "unpacked")
	err := in.unpackWheels(ctx, empty, work, py, pinned,
		"--require-hashes", "--no-index", "--find-links", ".", "--offline", "--no-cache")
	if err != nil {
		return err
	}
	return cache.Unwritable(localfs.WalkDir(empty, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		to := filepath.Join(dir, strings.TrimPrefix(file, empty))
		if entry.IsDir() {
			return os.MkdirAll(to, 0o755)
		}
		return store.Rename(file, to)
	}))
}
