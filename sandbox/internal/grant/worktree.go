package grant

import (
	"path/filepath"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// Checkouts returns the folders whose .git the grants show: the project's checkout first, then those that are granted
// themselves. It doesn't search inside a grant.
func (p *Policy) Checkouts(grants []Mount) (tops []string) {
	if len(grants) == 0 {
		return nil
	}
	candidates := []string{store.CheckoutOf(p.root)}
	for _, m := range grants {
		if filepath.Base(m.Source) == ".git" {
			candidates = append(candidates, filepath.Dir(m.Source))
		} else if m.IsDir && !m.Programs {
			candidates = append(candidates, m.Source)
		}
	}
	for _, top := range candidates {
		dotGit := filepath.Join(top, ".git")
		if top != "" && !slices.Contains(tops, top) && Shows(grants, dotGit) && store.Exists(dotGit) {
			tops = append(tops, top)
		}
	}
	return tops
}

// Shows reports whether a resolved path of the host lies in what one of the mounts shows.
func Shows(mounts []Mount, path string) bool {
	return slices.ContainsFunc(mounts, func(m Mount) bool { return m.Access != Hidden && Within(path, m.Source) })
}

// WithRepositories adds the repository of each linked worktree among the checkouts, so that the grants mean there what
// they mean in the main checkout.
func (p *Policy) WithRepositories(grants []Mount) []Mount {
	strict := *p
	strict.allowSensitive = false
	for _, top := range p.Checkouts(grants) {
		common, own := store.LinkedWorktree(top)
		// A folder that was unpacked or written below one named "worktrees" could name itself, and so its grandparent.
		if common == "" || Within(own, top) || Within(top, own) || !isRepository(common) {
			continue
		}
		m := Mount{Path: common, Source: common, IsDir: true, Git: guarded.ImpliedCommon}
		for i, g := range grants {
			if g.Source == filepath.Join(top, ".git") {
				m.Git, m.Access = guarded.NamedCommon, max(m.Access, g.Access)
				grants[i].Access = ReadOnly // or the server could point git at hooks of its own
			}
		}
		switch {
		case m.Access == Writable && p.Check(common, common, true) == nil:
			grants = append(grants, m, Mount{Path: own, Source: own, IsDir: true, Access: Writable, Git: guarded.NamedOwn})
		case m.Access == ReadOnly && !Shows(grants, common) && strict.Check(common, common, false) == nil:
			grants = append(grants, m)
		}
	}
	return grants
}

// usersFoldersIn returns the folders in a worktree's common git folder that are not git's, such as other worktrees.
func usersFoldersIn(common Mount) (folders []string) {
	byName := guarded.NewPolicy([]guarded.Grant{{Path: cagepath.Of(common.Path), Git: common.Git}}, nil)
	entries, _ := localfs.ReadDir(common.Path)
	for _, entry := range entries {
		path := filepath.Join(common.Path, entry.Name())
		if entry.IsDir() && byName.Judge(cagepath.Of(path), true).Rule&guarded.Secret != 0 {
			folders = append(folders, path)
		}
	}
	// One may also lie in a folder of git's, as after `git worktree add worktrees/fix` in a bare repository.
	linked, _ := localfs.ReadDir(filepath.Join(common.Path, "worktrees"))
	for _, entry := range linked {
		top := filepath.Dir(store.GitPointer(filepath.Join(common.Path, "worktrees", entry.Name(), "gitdir"), ""))
		if Within(filepath.Dir(top), common.Path) {
			folders = append(folders, top)
		}
	}
	return folders
}

func isRepository(dir string) bool {
	head, err := localfs.Stat(filepath.Join(dir, "HEAD"))
	return err == nil && head.Mode().IsRegular() && store.Exists(filepath.Join(dir, "objects"))
}
