package sandbox

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/rootfs"
)

// useImage makes an image the root, and adds its variables to env.
func (p *Plan) useImage(c Config, policy *grant.Policy, granted []grant.Mount, env map[string]string) error {
	im, err := rootfs.Open(c.image())
	if err != nil {
		return err
	}
	p.image = im
	env["PATH"] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	for _, entry := range im.Env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	if c.Image != "" {
		p.launch.Dir = path.Join("/", cagepath.Of(cmp.Or(c.WorkDir, im.WorkDir)))
		if len(c.Exec) == 0 {
			p.launch.Args = imageCommand(c, im)
		}
		if len(p.launch.Args) == 0 {
			return problem.New("the image names no program to run").Hint("give the program's command after --")
		}
	}
	p.InitDir, err = im.Resolve(cagepath.Of(p.launch.Dir))
	if err != nil {
		return err
	}
	// Older versions of runc can be led out of the container by a working folder in /proc.
	if isReserved(p.InitDir) {
		return problem.New("the working folder can't be %s, which is the cage's own", p.InitDir).
			Hint("choose another folder with --workdir")
	}
	places, err := grantPlaces(c, policy, granted)
	if err != nil {
		return err
	}
	granted, err = placeInImage(c, im, places, granted)
	if err != nil {
		return err
	}
	if err := p.addGrants(granted); err != nil {
		return err
	}
	if c.Image == "" {
		p.hideBelow([]string{"/tmp"}, granted, c.Root)
	}
	p.launch.Readable = []string{"/"}
	p.addInitLibraries()
	return nil
}

func isReserved(path string) bool {
	return slices.ContainsFunc(rootfs.Reserved, func(own string) bool { return grant.Within(path, own) })
}

// imageCommand joins an entry point and its arguments as docker run does, but doesn't name the entry point twice.
func imageCommand(c Config, im *rootfs.Image) []string {
	entrypoint, args := im.Entrypoint, im.Cmd
	if len(c.Entrypoint) > 0 {
		entrypoint, args = c.Entrypoint, nil
	}
	if len(c.Command) > 0 {
		args = c.Command
	}
	if len(c.Command) >= len(entrypoint) && slices.Equal(c.Command[:len(entrypoint)], entrypoint) {
		return args
	}
	return slices.Concat(entrypoint, args)
}

// placeInImage repeats at each grant's place in the image all that is mounted at and below the grant.
func placeInImage(c Config, im *rootfs.Image, places []place, granted []grant.Mount) ([]grant.Mount, error) {
	placed := map[string]grant.Mount{}
	for i, place := range places {
		if slices.ContainsFunc(places[:i], place.shownBy) {
			continue
		}
		at, err := im.Resolve(place.Path)
		if err != nil {
			return nil, err
		}
		if at == "/" || isReserved(at) {
			return nil, problem.New("a grant can't appear at %s: in this image that is %s, which is the cage's own",
				place.Path, at).
				Hint("give the grant another path with mount_at")
		}
		overlaps := func(other string) bool { return grant.Within(at, other) || grant.Within(other, at) }
		if slices.ContainsFunc(slices.Collect(maps.Keys(placed)), overlaps) {
			if place.optional {
				continue
			}
			return nil, problem.New("two grants would overlap at %s in the cage", at).Hint("give each its own path in mount_at")
		}
		for _, m := range granted {
			if m.Path == m.Source && grant.Within(m.Path, place.Source) {
				m.Path = at + cagepath.Of(strings.TrimPrefix(m.Path, place.Source))
				placed[m.Path] = m
			}
		}
	}
	// What is put in the image's home is meant for "~". A kept home could hold links that misplace it.
	mounts := slices.Collect(maps.Values(placed))
	home, err := im.Resolve(im.Home)
	isInHome := func(point MountPoint) bool { return grant.Within(path.Clean(point.Path), im.Home) }
	if err == nil && home != "/" && c.Home == "" && slices.ContainsFunc(c.MountAt, isInHome) {
		for _, m := range placed {
			if grant.Within(m.Path, home) {
				m.Path = grant.CageHome + strings.TrimPrefix(m.Path, home)
				mounts = append(mounts, m)
			}
		}
	}
	return mounts, nil
}

// A place is where a grant is to appear.
type place struct {
	Path, Source string
	alias        bool // Path leads to Source through links on the host
	optional     bool // no entry names it, so it gives way to a grant that is mounted above it
}

func (p place) shownBy(outer place) bool {
	below := filepath.FromSlash(strings.TrimPrefix(p.Path, outer.Path))
	return grant.Within(p.Path, outer.Path) && (p.alias || p.Source == outer.Source+below)
}

// grantPlaces returns the places, a folder before what lies in it.
func grantPlaces(c Config, policy *grant.Policy, granted []grant.Mount) ([]place, error) {
	var places []place
	for _, m := range granted {
		if m.Git != 0 && m.Path == m.Source { // a worktree's .git names it by this path
			places = append(places, place{Path: m.Path, Source: m.Source, optional: true})
		}
	}
	for _, name := range slices.Concat(c.Read, c.Write) {
		mounts, err := policy.Resolve(name, false)
		if errors.Is(err, grant.ErrMissing) {
			continue
		}
		if err != nil {
			return nil, err
		}
		before := len(places)
		for _, point := range c.MountAt {
			if point.Grant == name {
				places = append(places, place{Path: filepath.Clean(point.Path), Source: mounts[0].Source})
			}
		}
		if len(places) == before {
			for _, m := range mounts {
				places = append(places, place{Path: m.Path, Source: m.Source, alias: m.Path != m.Source})
			}
		}
	}
	for i := range places {
		places[i].Path = cagepath.Of(places[i].Path)
	}
	slices.SortFunc(places, func(a, b place) int { return strings.Compare(a.Path, b.Path) })
	return places, nil
}
