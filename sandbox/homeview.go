package sandbox

import (
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// Cages with different grants can run in one home at once, as from two worktrees. So a link in the home only leads to
// the same name in a view: a read-only folder of links that each cage has for itself. There, the name leads to the
// cage's grant, or if only another cage has that, to the server's own file which the link has displaced.
const (
	cageView      = grant.CageFolder + "/view"
	cageDisplaced = grant.CageFolder + "/displaced"
)

// runningLinks returns the grants of the cages that run in a home, and removes the views of those that have ended.
// A cage holds a lock on its view.
func runningLinks(home *os.Root) homeLinks {
	links := homeLinks{}
	views, _ := localfs.ReadDir(besideHome(home, "views"))
	for _, entry := range views {
		view := filepath.Join(besideHome(home, "views"), entry.Name())
		guard := viewLock(view)
		if hasEnded, _ := guard.TryLock(); hasEnded {
			_ = os.RemoveAll(view)
		}
		_ = guard.Close()
		_ = localfs.WalkDir(view, func(link string, _ fs.DirEntry, _ error) error {
			if target, err := localfs.Readlink(link); err == nil && !grant.Within(target, cageDisplaced) {
				links[strings.TrimPrefix(link, view+"/")] = target
			}
			return nil
		})
	}
	return links
}

func viewLock(view string) *flock.Flock { return flock.New(view, flock.SetFlag(os.O_RDONLY)) }

// throughView returns the links that a home needs for all of these grants.
func throughView(own, others homeLinks) homeLinks {
	links := homeLinks{}
	for _, granted := range []homeLinks{own, others} {
		for name := range granted {
			links[name] = path.Join(cageView, name)
		}
	}
	maps.DeleteFunc(links, func(name, _ string) bool { return links.hasLinkAbove(name) })
	return links
}

// addView gives the cage its view of the shared links, which the home has by now.
func (p *Plan) addView(home *os.Root, own, others, shared homeLinks) error {
	record := besideHome(home, "links")
	p.homeChanged = func() bool { return !maps.Equal(recordedLinks(record), shared) }
	if len(shared) == 0 {
		return nil
	}
	links, err := p.showDisplaced(home, own, others, shared)
	if err = errors.Join(err, os.MkdirAll(besideHome(home, "views"), 0o700)); err != nil {
		return err
	}
	view, err := os.MkdirTemp(besideHome(home, "views"), "")
	if err != nil {
		return err
	}
	guard := viewLock(view)
	p.releases = append(p.releases, func() { _ = guard.Close() })
	err = guard.Lock()
	for name, target := range links {
		link := filepath.Join(view, name)
		if !links.hasLinkAbove(name) {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(target, link))
		}
	}
	p.add(cageView, view)
	return err
}

// showDisplaced returns the cage's own links, and one to the server's own file for each that only other cages need.
func (p *Plan) showDisplaced(home *os.Root, own, others, shared homeLinks) (homeLinks, error) {
	links := homeLinks{}
	maps.Copy(links, own)
	for name := range shared {
		isCode, holdsCode := placeOfCode(name, true) // nothing checks what lies displaced
		if isCode || holdsCode || own[name] != "" {
			continue
		}
		if own.hasLinkBelow(name) {
			if displaced, err := localfs.OpenRoot(displacedIn(home)); err == nil { // or else nothing is displaced
				links.addBeside(displaced.FS(), name, url.PathEscape(name))
				_ = displaced.Close()
			}
			continue
		}
		links[name] = path.Join(cageDisplaced, url.PathEscape(name))
		p.reserved = append(p.reserved, path.Join(grant.CageHome, name))
		// No folder can be made through a link that dangles.
		if info, err := localfs.Stat(others[name]); err == nil && info.IsDir() {
			place := filepath.Join(displacedIn(home), url.PathEscape(name))
			if _, err := localfs.Lstat(place); err != nil {
				_ = os.MkdirAll(place, 0o700) // a failure comes up again below
			}
		}
	}
	if len(links) == len(own) {
		return links, nil
	}
	return links, errors.Join(os.MkdirAll(displacedIn(home), 0o700), p.addWritable(cageDisplaced, displacedIn(home)))
}

func (links homeLinks) hasLinkBelow(dir string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(links)), func(name string) bool { return grant.Within(name, dir) })
}

// addBeside links the server's own entries of a folder that lies displaced at place, and that also holds a grant.
func (links homeLinks) addBeside(displaced fs.FS, dir, place string) {
	if info, err := fs.Lstat(displaced, place); err != nil || !info.IsDir() { // opening a FIFO would block
		return
	}
	entries, _ := fs.ReadDir(displaced, place)
	for _, entry := range entries {
		switch name, inner := path.Join(dir, entry.Name()), path.Join(place, entry.Name()); {
		case links[name] != "":
		case links.hasLinkBelow(name):
			links.addBeside(displaced, name, inner)
		default:
			links[name] = path.Join(cageDisplaced, inner)
		}
	}
}
