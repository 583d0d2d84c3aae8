package grant

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// A Cover is how a cage shows its grants.
type Cover struct {
	// Mounts are sorted so that a folder comes before what is mounted in it.
	Mounts []Mount
	// Grants and Paths are what the supervisor needs to judge the files in them. They are spelled as in a cage.
	Grants []guarded.Grant
	Paths  map[string]guarded.Rule
}

// A view is the set of mounts being built, by their resolved paths.
type view struct {
	named  map[string]Mount // the grants themselves
	mounts map[string]Mount
	paths  map[string]guarded.Rule
}

// Cover returns the mounts of the grants, and what must be guarded in them. The paths in keep can't be changed, and
// those in hide can't be read. If the cage has no supervisor, further mounts guard the files that exist now.
func (p *Policy) Cover(grants []Mount, keep, hide []string, supervised bool) (Cover, error) {
	v := view{named: map[string]Mount{}, paths: map[string]guarded.Rule{}}
	var aliases []Mount
	for _, m := range grants {
		if m.Path != m.Source {
			aliases = append(aliases, m)
		} else if old, ok := v.named[m.Path]; !ok || old.Access < m.Access {
			v.named[m.Path] = m
		}
	}
	v.mounts = maps.Clone(v.named)

	var c Cover
	for _, path := range slices.Sorted(maps.Keys(v.named)) {
		m := v.named[path]
		c.Grants = append(c.Grants, guarded.Grant{
			Path: cagepath.Of(path), Write: m.Access == Writable, Programs: m.Programs, Git: m.Git,
		})
		if _, err := localfs.Stat(path + "/."); m.IsDir && err != nil {
			return c, problem.New("a granted folder can't be opened: %v", err).Hint("check its permissions")
		} else if m.IsDir {
			v.guardPlaces(p, m)
		}
		if m.Git == guarded.ImpliedCommon || m.Git == guarded.NamedCommon {
			hide = slices.Concat(hide, usersFoldersIn(m))
		}
	}
	for _, path := range keep {
		v.guard(path, guarded.Runs)
	}
	for _, path := range hide {
		v.guard(path, guarded.Secret)
	}
	v.paths = p.leadsInto(c.Grants, v.paths)
	c.Paths = v.paths
	if supervised {
		v.dropInnerMounts()
	} else if err := v.hideProc(); err != nil {
		return c, err
	} else {
		v.mountOverGuarded(c.Grants)
	}
	c.Mounts = v.withAliases(aliases)
	return c, nil
}

// guardPlaces guards the sensitive places in a granted folder. The grant has passed Check, so its flag is set, and
// that opens only what is named.
func (v *view) guardPlaces(policy *Policy, grant Mount) {
	for _, p := range slices.Concat(policy.places(), placesByName(grant.Path)) {
		switch {
		case p.relation(grant.Path, grant.Access == Writable) != contains || p.danger == homeDir:
		case p.danger == runnable || p.danger == system:
			v.guard(p.path, guarded.Runs)
		default:
			v.guard(p.path, guarded.Secret)
		}
	}
}

// guard also mounts over a secret folder, to hide the names in it.
func (v *view) guard(path string, rule guarded.Rule) {
	target, links := new(guarded.Scanner).Follow(cagepath.Of(path))
	for _, link := range links {
		v.paths[link] |= guarded.Pinned
	}
	v.paths[target] |= rule
	target = cagepath.Host(target)
	if info, err := localfs.Stat(target); rule == guarded.Secret && err == nil && info.IsDir() {
		v.hide(target)
	}
}

// leadsInto adds what the project's own guarded files lead to. The cage can't see a .env or a git hook above a
// grant, though it may be a symlink into that grant.
func (p *Policy) leadsInto(grants []guarded.Grant, paths map[string]guarded.Rule) map[string]guarded.Rule {
	checkout := cmp.Or(store.CheckoutOf(p.root), p.root)
	top := cagepath.Of(checkout)
	isAboveGrant := func(folder string) bool {
		return slices.ContainsFunc(grants, func(g guarded.Grant) bool {
			return !g.Programs && g.Path != folder && Within(g.Path, folder)
		})
	}
	if !isAboveGrant(top) {
		return paths
	}
	project := []guarded.Grant{{Path: top}}
	if common, _ := store.LinkedWorktree(checkout); common != "" {
		project = append(project, guarded.Grant{Path: cagepath.Of(common), Git: guarded.ImpliedCommon})
	}
	byName := guarded.NewPolicy(project, nil)
	scanner := guarded.Scanner{Grants: project, Paths: paths, Enter: func(folder string) bool {
		return isAboveGrant(folder) || filepath.Base(folder) == "hooks" ||
			isAboveGrant(path.Dir(folder)) && byName.Judge(folder, true).Locked()
	}}
	return scanner.Scan().Paths()
}

// dropInnerMounts leaves to the supervisor each grant that another shows already. A mount would stay on the old file
// when the host replaces it, and would keep the server from replacing it.
func (v *view) dropInnerMounts() {
	for _, path := range slices.Sorted(maps.Keys(v.named)) {
		outer, shown := v.above(filepath.Dir(path))
		if shown && !outer.Programs && (outer.Access == Writable || outer.Access == v.named[path].Access) {
			delete(v.mounts, path)
		}
	}
}

// above returns the mount that decides how path appears.
func (v *view) above(path string) (Mount, bool) {
	for ; ; path = filepath.Dir(path) {
		if m, ok := v.mounts[path]; ok || path == filepath.Dir(path) {
			return m, ok
		}
	}
}

func (v *view) protect(path string) { v.overlay(path, ReadOnly) }

func (v *view) hide(path string) { v.overlay(path, Hidden) }

// overlay only ever takes access away, and never from a path that is granted by name.
func (v *view) overlay(path string, access Access) {
	path, err := localfs.EvalSymlinks(path)
	if err != nil {
		return // what doesn't exist can't be mounted over
	}
	_, named := v.named[path]
	above, shown := v.above(path)
	if named || !shown || above.Access == Hidden || access == ReadOnly && above.Access != Writable {
		return
	}
	if info, err := localfs.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		v.mounts[path] = Mount{Path: path, Source: path, Access: access, IsDir: err == nil && info.IsDir()}
	}
}

// withAliases repeats, at each alias, all that is mounted at and below its source.
func (v *view) withAliases(aliases []Mount) []Mount {
	resolved := slices.Collect(maps.Values(v.mounts))
	slices.SortFunc(aliases, ByPath)
	for _, alias := range aliases {
		alias.Path = v.firstUnshown(alias.Path)
		if alias.Path == "" {
			continue
		}
		for _, m := range resolved {
			if Within(m.Path, alias.Source) {
				m.Path = alias.Path + strings.TrimPrefix(m.Path, alias.Source)
				v.mounts[m.Path] = m
			}
		}
	}
	return slices.SortedFunc(maps.Values(v.mounts), ByPath)
}

// firstUnshown follows path through the links that the cage shows, and returns
// where it leaves what is mounted. It returns "" if it never does.
func (v *view) firstUnshown(path string) string {
	const maxLinks = 40
	for range maxLinks {
		mount, shown := v.above(path)
		if !shown {
			return path
		}
		next := ""
		for link := path; link != mount.Path; link = filepath.Dir(link) { // the link nearest the top decides
			if target, err := localfs.Readlink(link); err == nil {
				if !filepath.IsAbs(target) {
					target = filepath.Join(filepath.Dir(link), target)
				}
				next = filepath.Join(target, strings.TrimPrefix(path, link))
			}
		}
		path = next
		if path == "" {
			break
		}
	}
	return ""
}
