package install

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// An Item is one thing in the cache.
type Item struct {
	cache.Entry // which has Intact and Remove

	Kind  string // "npm", "python", "image", "unpacked" or "interpreter"
	Label string // empty if its record can't be read
	Dir   string // as in a sandbox.Config
	Size  int64  // in bytes
}

// ErrInUse is the error of an Item's Remove for what a running server uses.
var ErrInUse = cache.ErrInUse

// Items lists all that the cache holds. Given folders that an [Installer]
// returned, it lists only those and what was made from them.
func Items(cacheDir string, dirs ...string) []Item {
	wanted := slices.Clone(dirs)
	for _, dir := range dirs {
		if record, err := cache.Of(dir).Record(); err == nil {
			wanted = append(wanted, cache.At(cacheDir, cache.Unpacked, record.Digest).Files())
		}
	}
	var items []Item
	for _, entry := range cache.List(cacheDir) {
		if len(dirs) == 0 || slices.Contains(wanted, entry.Files()) {
			record, _ := entry.Record()
			items = append(items, Item{entry, entry.Kind(), record.Label, entry.Files(), record.Size})
		}
	}
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(a.Label, b.Label) })
	return items
}

// Outdated reports whether the item is in a layout that has no record, which nothing uses any more.
func (i Item) Outdated() bool {
	_, err := localfs.Stat(filepath.Join(filepath.Dir(i.Dir), modules))
	return err == nil
}

// IsCopy reports whether the item was made from another.
func (i Item) IsCopy() bool { return i.Kind == cache.Unpacked }

// Tidy removes what killed installs left, and Docker's copies of the cache's
// images. Docker keeps one that a container uses.
func Tidy(ctx context.Context, cacheDir string) error {
	if _, err := localfs.Stat(cacheDir); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	_, discard, err := cache.Scratch(ctx, cacheDir)
	if err != nil {
		return err
	}
	discard()
	tags, _ := localfs.ReadDir(filepath.Join(cacheDir, cache.DockerTags))
	engine, _ := program.FindEngine()
	for _, tag := range tags {
		_, err := engine.Ask(ctx, "image", "rm", cache.DockerRepository+":"+tag.Name())
		if err == nil || strings.Contains(err.Error(), "No such image") || strings.Contains(err.Error(), "image not known") {
			_ = os.Remove(filepath.Join(cacheDir, cache.DockerTags, tag.Name()))
		}
	}
	return nil
}
