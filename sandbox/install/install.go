package install

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpcage/mcpcage/sandbox/internal/problem"
)

// Resolve asks the registry what r means today, and returns the whole tree, with
// the optional packages of every platform, sorted by path.
func Resolve(ctx context.Context, cacheDir string, r Request) ([]Package, error) {
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return nil, cacheError(err)
	}
	dir, err := os.MkdirTemp(cacheDir, "resolve-")
	if err != nil {
		return nil, cacheError(err)
	}
	defer os.RemoveAll(dir)
	if err := writeProject(dir, r.Name, r.Spec, nil); err != nil {
		return nil, cacheError(err)
	}
	if err := npm(ctx, dir, "resolve "+r.Name+"@"+r.Spec, "install", "--package-lock-only", "--prefer-online"); err != nil {
		return nil, err
	}
	return readNpmLock(filepath.Join(dir, "package-lock.json"), true)
}

// Ensure returns the folder in the cache that holds exactly these packages. If
// there is none yet it calls installing, which may be nil, and fills one.
// Several processes may do so at once, and a killed one leaves no half-filled folder in use.
func Ensure(ctx context.Context, cacheDir string, r Request, packages []Package, installing func()) (string, error) {
	main, err := r.Main(packages)
	if err != nil {
		return "", err
	}
	listing, err := json.Marshal(packages)
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(fmt.Appendf(listing, " %s %v", r.Name, thisPlatform()))
	dir := filepath.Join(cacheDir, "npm", fmt.Sprintf("%x", key))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}

	if err := checkPinned(packages); err != nil {
		return "", err
	}
	if installing != nil {
		installing()
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", cacheError(err)
	}
	guard := flock.New(dir + ".lock")
	if _, err := guard.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return "", cacheError(err)
	}
	defer guard.Close()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	return dir, fill(ctx, dir, main, packages)
}

func fill(ctx context.Context, dir string, main Package, packages []Package) error {
	// Each try has its own folder: the npm of a killed one may write on for a moment.
	abandoned, _ := filepath.Glob(dir + ".partial-*")
	for _, path := range abandoned {
		_ = os.RemoveAll(path)
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir)+".partial-")
	if err != nil {
		return cacheError(err)
	}
	defer os.RemoveAll(partial)
	if err := writeProject(partial, main.folder(), main.Version, packages); err != nil {
		return cacheError(err)
	}
	if err := npm(ctx, partial, "install the pinned packages", "ci", "--prefer-offline"); err != nil {
		return err
	}
	if err := checkInstalled(partial, main, packages); err != nil {
		return err
	}
	if err := os.Rename(partial, dir); err != nil {
		return cacheError(err)
	}
	return nil
}

// checkInstalled compares npm's record of what it did with what it was told to do.
func checkInstalled(dir string, main Package, pinned []Package) error {
	installed, err := readNpmLock(filepath.Join(dir, modules, ".package-lock.json"), false)
	if err != nil {
		return err
	}
	same := func(a Package) func(Package) bool {
		return func(b Package) bool {
			return a.Path == b.Path && a.Version == b.Version && (a.Integrity == b.Integrity || a.Bundled && b.Bundled)
		}
	}
	for _, p := range installed {
		if !p.Bundled && !slices.ContainsFunc(pinned, same(p)) {
			return problem.New("refusing to install: npm added %s@%s, which is not what the lock pins", p.folder(), p.Version).
				Hint("run `mcpcage lock --update` for this server, and review the result")
		}
	}
	// npm skips an optional package that it can't download, or whose hash is wrong, without a word.
	for _, p := range thisPlatform().needed(main, pinned) {
		if !p.Bundled && !slices.ContainsFunc(installed, same(p)) {
			return problem.New("refusing to install: npm left out the pinned %s@%s", p.folder(), p.Version).
				Hint("its download failed, or its content doesn't match its pinned hash; try again, and if it fails again, find out why before you lock again")
		}
	}
	return nil
}

func cacheError(err error) error {
	return problem.New("the cache can't be written: %v", err).Hint("make that folder writable, or set MCPCAGE_CACHE_DIR to one that is")
}
