package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// addHome gives the cage its home folder, and adds to env the variables that go with it.
func (p *Plan) addHome(c Config, env map[string]string) error {
	env["HOME"] = grant.CageHome
	hasOtherHome := slices.ContainsFunc(c.Env, func(entry string) bool {
		return strings.HasPrefix(entry, "HOME=") && entry != "HOME="+grant.CageHome
	})
	if !hasOtherHome {
		own := maps.Clone(env) // an image may have its own user site, which is read-only
		maps.Copy(env, awayFromHome)
		maps.Copy(env, own)
	}
	links := p.imageHomeLinks(c.MountAt)
	switch granted, isWhole := links["."]; {
	case c.Home == "" && len(links) > 0: // placeInImage has mounted them
		return nil
	case isWhole:
		env["HOME"], links = granted, nil
	case len(links) == 0 && !hasOtherHome:
		links = p.userHomeLinks(c)
	}
	if cagepath.Differs && c.Home != "" { // where only an administrator can make a symlink
		for _, name := range slices.Sorted(maps.Keys(links)) {
			fmt.Fprintf(c.Stderr, "mcpcage shows the grant %q only at %q; with state = false, it is under the server's ~ too\n",
				"~/"+name, links[name])
		}
		links = nil
	}
	for name, target := range links {
		// Or a program that saves by renaming would replace the link, and the user would never see its file.
		p.reserved = append(p.reserved, path.Join(grant.CageHome, name))
		if c.Home == "" {
			p.launch.Links[path.Join(grant.CageHome, name)] = target
		}
	}
	if c.Home == "" {
		return nil
	}
	if err := errors.Join(os.MkdirAll(c.Home, 0o700), p.addWritable(grant.CageHome, c.Home)); err != nil {
		return store.Unwritable(err)
	}
	if err := p.prepareHome(c, links); err != nil {
		return problem.New("the server's home can't be made safe to use: %v", err).
			Hint("repair or delete that file in %s, or have the home discarded with --no-state", c.Home)
	}
	return nil
}

// prepareHome works in a folder that the server has written, and that another copy of it may be writing now.
// So every step goes through an os.Root, which no link can lead out of.
func (p *Plan) prepareHome(c Config, own homeLinks) error {
	if err := os.Chmod(c.Home, 0o700); err != nil {
		return err
	}
	home, err := localfs.OpenRoot(c.Home)
	if err != nil {
		return err
	}
	defer func() { _ = home.Close() }()
	release, err := lockLinks(home, own)
	if err != nil {
		return err
	}
	defer release()
	others := runningLinks(home)
	links := throughView(own, others)
	if c.inPlace() { // which has no view of its own
		for name := range links {
			links[name] = cmp.Or(own[name], others[name])
		}
	}
	if err := unlinkEarlier(home, links); err != nil {
		return err
	}
	if err := setCodeAside(home, links, c.Stderr); err != nil {
		return err
	}
	if err := linkGrants(home, links, c.Stderr); err != nil {
		return err
	}
	covers, err := coverCode(home, links)
	p.Mounts = append(p.Mounts, covers...)
	return errors.Join(err, p.addView(home, own, others, links))
}
