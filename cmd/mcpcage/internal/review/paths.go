package review

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox"
)

// A speller respells the paths that a person typed, so that they mean the same
// from the project folder, in any checkout.
type speller struct {
	workDir, root, home string
	personal            bool // the paths belong to this machine, so none stays relative
}

func newSpeller(root string, personal bool) (speller, error) {
	wd, err := os.Getwd()
	if err == nil {
		wd, err = localfs.EvalSymlinks(wd)
	}
	return speller{wd, root, sandbox.Home(), personal}, err
}

// absolute returns the path that typed means in the working folder.
func (s speller) absolute(typed string) string { return s.from(s.workDir, typed) }

// stored returns the path that a grant or an argument in the lock means.
func (s speller) stored(text string) string { return s.from(s.root, text) }

// expandFrom returns the path that text names, taking dir for ${root} and for the start of a relative path.
// It follows no link.
func expandFrom(dir, text string) string {
	path := host.Expand(text, dir)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Clean(sandbox.Absolute(path, dir))
}

func (s speller) from(dir, typed string) string {
	path := host.Expand(typed, s.root)
	path = sandbox.Absolute(path, dir)
	// The system follows a link before "..", where cleaning the text wouldn't.
	// And the project folder may have been reached through a link.
	resolved, err := localfs.EvalSymlinks(path)
	_, typedInside := store.Below(filepath.Clean(path), s.root)
	_, inside := store.Below(resolved, s.root)
	if err == nil && (slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "..") || inside && !typedInside) {
		return resolved
	}
	return filepath.Clean(path)
}

// grant spells an absolute path for the lock. Outside the project folder, a
// path stays relative only if it was typed so.
func (s speller) grant(path string, typedRelative bool) string {
	if rel, inside := store.Below(path, s.root); inside || typedRelative && rel != "" && !s.personal {
		return rel
	}
	if rel, inside := store.Below(path, s.home); inside {
		return strings.TrimSuffix("~/"+rel, "/.")
	}
	return path
}

func (s speller) isRelative(typed string) bool {
	path := host.Expand(typed, s.root)
	return !filepath.IsAbs(path) && !strings.HasPrefix(filepath.ToSlash(path), "/")
}

// portable takes this machine's folders out of an argument or a variable's value.
func (s speller) portable(text string) string {
	flag, value := launcher.CutFlag(lockfile.ExpandRoot(text, s.root))
	// $PWD may lead to the project folder through a link, which the cage doesn't have.
	for dir := filepath.Clean(value); filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		below, isSpelledSo := strings.CutPrefix(filepath.ToSlash(value), filepath.ToSlash(dir))
		if resolved, _ := localfs.EvalSymlinks(dir); resolved == s.root && isSpelledSo {
			value = s.root + below
			break
		}
	}
	text = lockfile.CollapseRoot(flag+value, s.root)
	flag, value = launcher.CutFlag(text)
	for _, home := range []string{s.home, "~"} {
		if home != "" && strings.HasPrefix(filepath.ToSlash(value)+"/", filepath.ToSlash(home)+"/") {
			return flag + "~" + filepath.ToSlash(value[len(home):])
		}
	}
	return text
}

// argument spells an argument that is an existing path. The server runs in the project folder.
func (s speller) argument(typed string) string {
	path := s.absolute(typed)
	if !s.isRelative(typed) {
		if _, inside := store.Below(path, s.root); inside {
			typed = path
		}
		return s.portable(typed)
	}
	if s.personal {
		return s.portable(path)
	}
	if s.workDir == s.root {
		return filepath.ToSlash(typed)
	}
	rel := s.grant(path, true)
	if filepath.IsLocal(rel) && rel != "." {
		return "./" + rel
	}
	return rel
}
