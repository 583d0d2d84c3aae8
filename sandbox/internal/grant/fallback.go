package grant

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// mountOverGuarded does with mounts as much of the supervisor's job as they can: it covers the files that exist now.
func (v *view) mountOverGuarded(grants []guarded.Grant) {
	scanner := guarded.Scanner{Grants: grants, Paths: v.paths}
	policy := scanner.Scan()
	for _, g := range grants {
		if g.Programs {
			continue
		}
		g.Path = cagepath.Host(g.Path)
		if g.Write && (filepath.Base(g.Path) == ".git" || g.Git == guarded.NamedCommon) {
			_ = os.Mkdir(filepath.Join(g.Path, "hooks"), 0o777) // so that there is something to cover
		}
		_ = localfs.WalkDir(g.Path, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				v.protect(path) // or the server could open it up again, and find no cover inside
				return fs.SkipDir
			}
			return v.coverEntry(path, entry, policy.Judge(cagepath.Of(path), entry.IsDir()))
		})
	}
	for name, rule := range policy.Paths() {
		path := cagepath.Host(name)
		if info, err := localfs.Lstat(path); err == nil && rule != guarded.Pinned {
			_ = v.coverEntry(path, fs.FileInfoToDirEntry(info), policy.Judge(name, info.IsDir()))
		}
	}
	v.pinParents()
}

// coverEntry returns fs.SkipDir for a folder that needs no closer look.
func (v *view) coverEntry(path string, entry fs.DirEntry, verdict guarded.Verdict) error {
	switch {
	case verdict.ByName || entry.Type() == fs.ModeSymlink:
	case entry.Type() == fs.ModeSocket:
		v.hide(path)
	case entry.IsDir() && (verdict.Rule&guarded.Secret != 0 || v.mounts[path].Access == Hidden):
		v.hide(path)
		return fs.SkipDir
	case entry.IsDir():
		if verdict.Locked() || !canEnter(path) {
			v.protect(path)
		}
		if guarded.HoldsPrograms(entry.Name()) || verdict.Rule&guarded.Repository != 0 && entry.Name() == "objects" {
			return fs.SkipDir
		}
	case verdict.Rule&guarded.Hides&^guarded.Sample != 0:
		v.coverSecret(path, verdict.Rule)
	case verdict.Locked():
		v.protect(path)
	}
	return nil
}

func (v *view) coverSecret(path string, rule guarded.Rule) {
	var content []byte
	info, err := localfs.Lstat(path)
	if err == nil && info.Mode().IsRegular() && info.Size() <= guarded.MaxView {
		content, _ = localfs.ReadFile(path)
	}
	view := guarded.View(cagepath.Of(path), rule, content)
	if len(content) > 0 && bytes.Equal(view, content) {
		if rule&guarded.GitLog == 0 {
			v.protect(path)
		}
		return
	}
	v.hide(path)
	if m := v.mounts[path]; m.Access == Hidden {
		m.Text = string(view)
		v.mounts[path] = m
	}
}

// pinParents mounts the folders between a writable mount and each mount inside
// it onto themselves. A mount point can't be renamed, so the server can't move
// a protected folder aside and put its own in the place.
func (v *view) pinParents() {
	for _, path := range slices.Sorted(maps.Keys(v.mounts)) {
		if above, ok := v.above(filepath.Dir(path)); ok && above.Access == Writable {
			for dir := filepath.Dir(path); dir != above.Path; dir = filepath.Dir(dir) {
				v.mounts[dir] = Mount{Path: dir, Source: dir, Access: Writable, IsDir: true}
			}
		}
	}
}
