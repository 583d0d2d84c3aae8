package sandbox

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// HasGrants reports whether any file or folder is granted.
func (c Config) HasGrants() bool { return len(c.Read)+len(c.Write) > 0 }

// A missingGrant is a granted path that this machine lacks. The cage does without it until it appears.
type missingGrant struct {
	name     string // as in Config
	path     string // absolute, with its symlinks
	writable bool
}

func (m missingGrant) hasAppeared() bool {
	_, err := localfs.Stat(m.path)
	return err == nil
}

// MissingGrants returns the granted paths that didn't exist when the cage was built.
func (p *Process) MissingGrants() (paths []string) {
	for _, m := range p.missing {
		paths = append(paths, grant.ResolveExisting(m.path))
	}
	return paths
}

// resolveGrants checks the grants, and returns the mounts of those that exist.
func resolveGrants(c Config, policy *grant.Policy) (mounts []grant.Mount, missing []missingGrant, err error) {
	for i, name := range slices.Concat(c.Read, c.Write) {
		writable := i >= len(c.Read)
		m, err := policy.Resolve(name, writable)
		if errors.Is(err, grant.ErrMissing) {
			missing = append(missing, missingGrant{name, grant.Absolute(name, c.Root), writable})
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		mounts = append(mounts, m...)
		if alias := m[0]; c.RootAlias != "" && grant.Within(alias.Path, c.Root) {
			alias.Path = c.RootAlias + alias.Path[len(c.Root):]
			mounts = append(mounts, alias)
		}
	}
	return mounts, missing, nil
}

// guardMissing returns the missing grants that a write grant would let the server create: those for reading, which it
// must not, and those for writing, which it must not turn into symlinks. Only the supervisor can prevent that. Without
// it, the caller's check of where each grant leads finds such a symlink before the next start.
func guardMissing(missing []missingGrant, granted []grant.Mount) (keep []string, writable []guarded.Grant) {
	for _, m := range missing {
		path := grant.ResolveExisting(m.path)
		isWritable := slices.ContainsFunc(granted, func(g grant.Mount) bool {
			return g.Access == grant.Writable && grant.Within(path, g.Source)
		})
		switch {
		case isWritable && m.writable:
			writable = append(writable, guarded.Grant{Path: cagepath.Of(path), Write: true})
		case isWritable:
			keep = append(keep, path)
		}
	}
	return keep, writable
}

// reserveMissing keeps the program from making a missing grant in the cage's /tmp, where its files would be lost.
func (p *Plan) reserveMissing(points []MountPoint, supervised bool) {
	for _, m := range p.missing {
		paths := []string{grant.ResolveExisting(m.path)}
		for _, point := range points {
			if point.Grant == m.name {
				paths = append(paths, filepath.Clean(point.Path))
			}
		}
		for _, path := range paths {
			switch parent := filepath.Dir(path); {
			case !grant.Within(parent, "/tmp") || p.Shows(path):
			case supervised:
				p.reserved = append(p.reserved, path)
			case parent == "/tmp":
				p.Mounts = append(p.Mounts, grant.Mount{Path: path, Access: grant.Hidden, IsDir: true})
			default: // in a read-only folder, the path stays missing
				p.Mounts = append(p.Mounts, grant.Mount{Path: parent, Access: grant.Hidden, IsDir: true})
			}
		}
	}
}
