package grant

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/internal/problem"
)

// How many levels of folders below a writable grant are searched for things to protect.
const searchDepth = 4

var (
	repositoryNames = []string{".git", ".hg", ".svn", ".jj", ".bzr"}
	// What tells a client, an editor, git or a shell which commands to run.
	settingsNames = []string{
		"mcp.lock", ".mcp.json", ".vscode", ".cursor", ".claude", ".gemini", ".codex", ".devin", ".zed", ".idea",
		".husky", ".githooks", ".envrc",
	}
	settingsFiles = []string{"mcp.json", "mcp_config.json", "settings.json", "settings.local.json", "tasks.json", "config.toml"}
	// What stays read-only in a .git that is granted by name.
	gitCommands = []string{"hooks", "config", "config.worktree", "commondir", "modules", "worktrees"}
)

// A view is the set of mounts being built, by their resolved paths.
type view struct {
	policy *Policy
	named  map[string]Mount // the grants themselves
	mounts map[string]Mount
}

// Cover returns the grants together with the mounts that hide or protect things
// inside them, sorted so that a folder comes before what is mounted in it.
// The paths in keep are made read-only wherever they lie.
func (p *Policy) Cover(grants []Mount, keep []string) ([]Mount, error) {
	v := view{policy: p, named: map[string]Mount{}}
	var aliases []Mount
	for _, m := range grants {
		if m.Path != m.Source {
			aliases = append(aliases, m)
		} else if old, ok := v.named[m.Path]; !ok || old.Access < m.Access {
			v.named[m.Path] = m
		}
	}
	v.mounts = maps.Clone(v.named)

	for _, path := range slices.Sorted(maps.Keys(v.named)) {
		if m := v.named[path]; m.IsDir {
			if err := v.coverFolder(m); err != nil {
				return nil, err
			}
		}
	}
	for _, path := range keep {
		v.protect(path)
	}
	v.pinParents()
	return v.withAliases(aliases), nil
}

func (v *view) coverFolder(grant Mount) error {
	entries, err := os.ReadDir(grant.Path)
	if err != nil {
		return problem.New("a granted folder can't be listed: %v", err).Hint("check its permissions")
	}
	for _, entry := range entries {
		path := filepath.Join(grant.Path, entry.Name())
		if info, err := os.Stat(path); isEnvFile(entry.Name()) && err == nil && !info.IsDir() {
			v.hide(path)
		}
	}
	// Check let these through, so the flag is set. It opens only what is named.
	for _, p := range slices.Concat(v.policy.places(), placesByName(grant.Path, false)) {
		switch {
		case p.relation(grant.Path, grant.Access == Writable) != "contains" || p.danger == homeDir:
		case p.danger == runnable || p.danger == system:
			v.protect(p.path)
		default:
			v.hide(p.path)
		}
	}
	if grant.Access != Writable {
		return nil
	}
	if strings.EqualFold(filepath.Base(grant.Path), ".git") {
		_ = os.Mkdir(filepath.Join(grant.Path, "hooks"), 0o777) // so that there is something to cover
		for _, name := range gitCommands {
			v.protect(filepath.Join(grant.Path, name))
		}
		return nil
	}
	v.search(grant.Path, searchDepth)
	return nil
}

func isEnvFile(name string) bool {
	name = strings.ToLower(name)
	isSample := slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(name))
	return name == ".env" || name == ".envrc" || strings.HasPrefix(name, ".env.") && !isSample
}

func (v *view) search(dir string, depth int) {
	entries, err := os.ReadDir(dir)
	if err != nil || !canEnter(dir) {
		v.protect(dir) // or the server could open it up again and find no cover inside
		return
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case hasFold(repositoryNames, name) || hasFold(settingsNames, name):
			v.protect(path)
			if entry.Type().IsRegular() && strings.EqualFold(name, ".git") {
				v.protectGitDir(path)
			}
		case entry.IsDir() && depth > 0 && name != "node_modules":
			v.search(path, depth-1)
		}
	}
}

// protectGitDir follows a .git file, which a worktree or a submodule has in place of the folder.
func (v *view) protectGitDir(file string) {
	const maxLine = 4 << 10
	if info, err := os.Stat(file); err != nil || info.Size() > maxLine {
		return
	}
	data, _ := os.ReadFile(file)
	if target, ok := strings.CutPrefix(strings.TrimSpace(string(data)), "gitdir: "); ok {
		v.protect(Absolute(target, filepath.Dir(file)))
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
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return // what doesn't exist can't be mounted over
	}
	_, named := v.named[path]
	above, shown := v.above(path)
	if named || !shown || above.Access == Hidden || access == ReadOnly && above.Access != Writable {
		return
	}
	if info, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		v.mounts[path] = Mount{path, path, access, err == nil && info.IsDir()}
	}
}

// pinParents mounts the folders between a writable mount and each mount inside
// it onto themselves. A mount point can't be renamed, so the server can't move
// a protected folder aside and put its own in the place.
func (v *view) pinParents() {
	for _, path := range slices.Sorted(maps.Keys(v.mounts)) {
		if above, ok := v.above(filepath.Dir(path)); ok && above.Access == Writable {
			for dir := filepath.Dir(path); dir != above.Path; dir = filepath.Dir(dir) {
				v.mounts[dir] = Mount{dir, dir, Writable, true}
			}
		}
	}
}

// withAliases repeats, at each alias, all that is mounted at and below its source.
func (v *view) withAliases(aliases []Mount) []Mount {
	resolved := slices.Collect(maps.Values(v.mounts))
	slices.SortFunc(aliases, ByPath)
	for _, alias := range aliases {
		if alias.Path = v.firstUnshown(alias.Path); alias.Path == "" {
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
			if target, err := os.Readlink(link); err == nil {
				if !filepath.IsAbs(target) {
					target = filepath.Join(filepath.Dir(link), target)
				}
				next = filepath.Join(target, strings.TrimPrefix(path, link))
			}
		}
		if path = next; path == "" {
			break
		}
	}
	return ""
}

// ByPath orders mounts so that a folder comes before what is mounted in it.
func ByPath(a, b Mount) int { return strings.Compare(a.Path, b.Path) }
