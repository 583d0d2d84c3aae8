package review

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// hasSameLinks reports whether each tracked file that is a link now was that link at the base. `git diff` would run
// the repository's filters to tell.
func (b base) hasSameLinks(ctx context.Context, lock *lockfile.File) bool {
	tree, err := git(ctx, lock, "ls-tree", "-r", "-z", b.commit)
	if err != nil {
		return false
	}
	tracked, err := git(ctx, lock, "ls-files", "-z")
	if err != nil {
		return false
	}
	before := map[string]string{} // the mode, the kind and the hash, by name
	for name := range strings.SplitSeq(tracked, "\x00") {
		before[name] = ""
	}
	for entry := range strings.SplitSeq(tree, "\x00") {
		object, name, _ := strings.Cut(entry, "\t")
		before[name] = object
	}
	delete(before, "")
	top := store.CheckoutOf(lock.Root())
	for name, object := range before {
		target, err := localfs.Readlink(filepath.Join(top, name))
		if err != nil {
			continue
		}
		blob := fmt.Appendf(nil, "blob %d\x00%s", len(target), filepath.ToSlash(target))
		const link = "120000 blob %x"
		if object != fmt.Sprintf(link, sha1.Sum(blob)) && object != fmt.Sprintf(link, sha256.Sum256(blob)) {
			return false
		}
	}
	return true
}
