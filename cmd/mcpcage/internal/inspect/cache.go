package inspect

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
	"github.com/mcpcage/mcpcage/sandbox/install/provenance"
)

func installedDetail(c sandbox.Config) string {
	if len(host.CacheFolders(c)) == 0 {
		return "the server is a local command, with nothing to install"
	}
	return "the server's code is in the cache"
}

// FillCache installs the servers' pinned code, and replaces what is damaged.
func FillCache(ctx context.Context, servers []*host.Server) (*render.Checkup, error) {
	if len(servers) > 0 {
		servers[0].Machine().LookUpSoon(ctx, servers...)
	}
	return checkAll(ctx, servers, func(s *host.Server) (c checks) {
		if _, err := s.Entry(); err != nil {
			c.add("lock", "", err)
			return c
		}
		if s.IsRemote() {
			c.add("install", "the server is a remote server, with nothing to install", nil)
			return c
		}
		// Install scripts are the one part that runs a package's code.
		if len(s.Config().InstallScripts) > 0 && !c.add("approval", "the server may run its install scripts", s.Approved()) {
			return c
		}
		if s.Config().From != "" && !c.add("approval", "the server's packages may be "+
			"fetched from "+s.Config().From, s.Approved()) {
			return c
		}
		if s.Snapshot().FetchesFromGit() && !c.add("approval", "the server may be fetched from git", s.Approved()) {
			return c
		}
		s.Progress("checking")
		if !c.removeDamaged(ctx, s) {
			return c
		}
		cage, err := s.Code().Install(ctx)
		if refusal, isRefused := errors.AsType[*host.MalwareError](err); isRefused {
			c.add("malware", "", refusal)
			return c
		}
		if c.add("install", installedDetail(cage), err) && cmp.Or(cage.Image, cage.BaseImage) != "" {
			// The first start would otherwise wait for this. It needs no network, so a failure can be left to that.
			s.Progress("unpacking")
			cage.Read, cage.Write, cage.Home = nil, nil, ""
			_, _ = sandbox.Probe(ctx, cage)
		}
		return c
	})
}

// removeDamaged removes what has changed of a server's code, and reports whether it could. Copies go too, unpacked
// or in Docker, since they may have been made after the change.
func (c *checks) removeDamaged(ctx context.Context, s *host.Server) bool {
	items := s.Code().CacheItems(ctx)
	damaged := slices.DeleteFunc(slices.Clone(items), install.Item.Intact)
	if len(damaged) == 0 {
		return true
	}
	// Copies go first, so that none outlives the evidence if a removal fails.
	copies := slices.DeleteFunc(items, func(item install.Item) bool {
		return !item.IsCopy() || slices.Contains(damaged, item)
	})
	if s.Code().UsesImage() {
		err := install.Tidy(ctx, s.Machine().CacheDir)
		if err != nil {
			return c.add("repair", "", err)
		}
	}
	for _, item := range slices.Concat(copies, damaged) {
		err := item.Remove(ctx)
		if errors.Is(err, install.ErrInUse) {
			err = problem.New("%s is damaged, and %w", item.Label, err).
				Hint("close the clients that run that code, and try again")
		}
		if !c.add("repair", "removed the damaged "+item.Label, err) {
			return false
		}
	}
	return true
}

// CacheItems returns what the cache holds for the servers.
func CacheItems(ctx context.Context, servers []*host.Server) (items []install.Item, err error) {
	for _, s := range servers {
		if _, err := s.Entry(); err != nil {
			return nil, err
		}
		isListed := func(item install.Item) bool { return slices.Contains(items, item) }
		items = append(items, slices.DeleteFunc(s.Code().CacheItems(ctx), isListed)...)
	}
	return items, nil
}

// eachItem gives each item the status that do returns.
func eachItem(
	ctx context.Context, m host.Machine, items []install.Item, do func(install.Item) (render.Status, error),
) (*render.CacheReport, error) {
	report := &render.CacheReport{Cache: m.CacheDir, Items: make([]render.CacheItem, len(items))}
	failures := make([]error, len(items))
	host.InParallel(items, func(i int, item install.Item) {
		label := cmp.Or(item.Label, filepath.Dir(item.Dir))
		report.Items[i] = render.CacheItem{Kind: item.Kind, Label: label, Bytes: item.Size}
		failures[i] = ctx.Err()
		if failures[i] == nil {
			report.Items[i].Status, failures[i] = do(item)
		}
	})
	return report, cmp.Or(failures...)
}

// VerifyCache reads the items.
func VerifyCache(ctx context.Context, m host.Machine, items []install.Item) (*render.CacheReport, error) {
	report, err := eachItem(ctx, m, items, func(item install.Item) (render.Status, error) {
		if item.Outdated() {
			return render.Outdated, nil
		}
		if item.Intact() {
			return render.OK, nil
		}
		return render.Damaged, nil
	})
	if report.Has(render.Damaged) {
		report.Hints = []string{
			"something changed the damaged code after it was installed; " +
				"`mcpcage cache fill` replaces the code of the servers in mcp.lock, and `mcpcage cache clean` removes everything",
		}
	}
	return report, err
}

// CleanCache removes the items that no running server uses.
func CleanCache(ctx context.Context, m host.Machine, items []install.Item) (*render.CacheReport, error) {
	report, err := eachItem(ctx, m, items, func(item install.Item) (render.Status, error) {
		err := item.Remove(ctx)
		if errors.Is(err, install.ErrInUse) {
			return render.InUse, nil
		}
		return render.Removed, err
	})
	if report.Has(render.InUse) {
		report.Hints = []string{"what a running server uses was kept; close its client, and clean again"}
	}
	return report, cmp.Or(err, os.RemoveAll(m.ParsedLocks()), os.RemoveAll(provenance.Cache(m.CacheDir)),
		install.Tidy(ctx, m.CacheDir))
}
