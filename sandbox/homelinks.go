package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// A grant in the user's home, or one that mount_at places in an image's, is meant for "~" too. The cage's home shows it
// by a link, since a mount there could be misplaced by a link that the server left.

// homeLinks holds the path in the cage of each such grant, by its name in the home.
type homeLinks map[string]string

func (p *Plan) imageHomeLinks(points []MountPoint) homeLinks {
	links := homeLinks{}
	if p.image == nil || p.image.Home == "/" {
		return links
	}
	for _, point := range points {
		target := path.Clean(point.Path)
		name, inside := store.Below(target, p.image.Home)
		isMissing := slices.ContainsFunc(p.missing, func(m missingGrant) bool { return m.name == point.Grant })
		if inside && !isMissing {
			links[name] = target
		}
	}
	return links
}

// userHomeLinks leaves out the project's own files. Its worktrees share a home, and each would want other links.
func (p *Plan) userHomeLinks(c Config) homeLinks {
	links := homeLinks{}
	if len(c.Read)+len(c.Write) == 0 || Home() == "" {
		return links
	}
	home, resolvedHome := Home(), grant.ResolveExisting(Home())
	for _, granted := range slices.Concat(c.Read, c.Write) {
		spelled := filepath.Clean(grant.Absolute(granted, c.Root))
		name, inside := store.Below(spelled, home)
		if !inside {
			name, inside = store.Below(spelled, resolvedHome)
		}
		if !inside || grant.Within(spelled, c.Root) && !grant.Within(resolvedHome, c.Root) {
			continue
		}
		target, err := localfs.EvalSymlinks(grant.Absolute(granted, c.Root))
		if err != nil || !p.Shows(cagepath.Of(target)) {
			continue
		}
		links.add(name, target, slices.ContainsFunc(p.granted, func(m grant.Mount) bool {
			return m.Access == grant.Writable && (grant.Within(target, m.Source) || grant.Within(m.Source, target))
		}))
	}
	maps.DeleteFunc(links, func(name, _ string) bool { return links.hasLinkAbove(name) })
	return links
}

// add links a grant unless an interpreter would load code from it. A folder that holds such a place is linked entry
// by entry. Of the home itself, the hidden entries stay the server's own.
func (links homeLinks) add(name, target string, writable bool) {
	isCode, holdsCode := placeOfCode(name, writable)
	switch {
	case isCode:
	case holdsCode || name == ".":
		if info, err := localfs.Lstat(target); err != nil || !info.IsDir() { // a symlink may lead out of the grant
			return
		}
		entries, _ := localfs.ReadDir(target)
		for _, entry := range entries {
			if name != "." || entry.Name()[0] != '.' {
				links.add(path.Join(name, entry.Name()), filepath.Join(target, entry.Name()), writable)
			}
		}
	default:
		links[name] = cagepath.Of(target)
	}
}

// placeOfCode says whether a name in the home is or lies in a place that code is loaded from, or lies above one.
// Settings that the server can't change name only programs that the user has chosen.
func placeOfCode(name string, writable bool) (isCode, holdsCode bool) {
	patterns := slices.Concat(coveredCode, loadedCode)
	if writable {
		patterns = slices.AppendSeq(patterns, maps.Keys(settingsWithCode))
	}
	names := strings.Split(strings.ToLower(name), "/")
	for _, pattern := range patterns {
		parts := strings.Split(strings.ToLower(strings.TrimSuffix(pattern, "/")), "/")
		shared := min(len(parts), len(names))
		if matched, _ := path.Match(path.Join(parts[:shared]...), path.Join(names[:shared]...)); matched {
			isCode, holdsCode = isCode || shared == len(parts), true
		}
	}
	return isCode, holdsCode
}

// A linkRecord lists the links that were last made in a home, so that they can go when their grants do.
type linkRecord struct {
	Version int       `json:"version"`
	Links   homeLinks `json:"links"`
}

// lockLinks keeps two starts from moving the same entries. A home that never had a link needs no lock.
func lockLinks(home *os.Root, links homeLinks) (release func(), err error) {
	record := besideHome(home, "links")
	if len(links) == 0 && !store.Exists(record) {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return store.Lock(ctx, filepath.Join(filepath.Dir(record), ".lock"))
}

func recordedLinks(file string) homeLinks {
	var record linkRecord
	if data, err := localfs.ReadFile(file); err == nil {
		_ = json.Unmarshal(data, &record) // without it, an old link only dangles
	}
	return record.Links
}

// unlinkEarlier removes the links of earlier grants, puts back what they had displaced, and records the present ones.
func unlinkEarlier(home *os.Root, links homeLinks) error {
	earlier := recordedLinks(besideHome(home, "links"))
	if maps.Equal(links, earlier) {
		return nil
	}
	for name, target := range earlier {
		if now, _ := home.Readlink(name); now != target || links[name] == target {
			continue
		}
		_ = home.Remove(name)
		for dir := path.Dir(name); dir != "." && isFolder(home, dir); dir = path.Dir(dir) {
			_ = home.Remove(dir) // only an empty one goes
		}
	}
	displaced, _ := localfs.ReadDir(displacedIn(home))
	for _, entry := range displaced {
		name, _ := url.PathUnescape(entry.Name())
		if _, err := home.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			_ = moveIn(home, filepath.Join(displacedIn(home), entry.Name()), name) // or else it stays there
		}
	}
	return store.WriteJSON(besideHome(home, "links"), linkRecord{Version: 1, Links: links})
}

// linkGrants makes the links. What the server has in their way, such as the empty settings that a program writes when
// it finds none, waits beside the home until the grant is gone.
func linkGrants(home *os.Root, links homeLinks, log io.Writer) error {
	for _, name := range slices.Sorted(maps.Keys(links)) {
		if now, _ := home.Readlink(name); now == links[name] {
			continue
		}
		if obstacle := obstacleTo(home, name); obstacle != "" {
			place, err := displace(home, obstacle)
			if err != nil {
				return fmt.Errorf("%s: %w", obstacle, err)
			}
			fmt.Fprintf(log, "mcpcage moved %q from the home to %q, to show the grant %q there\n", obstacle, place, "~/"+name)
		}
		if err := errors.Join(home.MkdirAll(path.Dir(name), 0o700), home.Symlink(links[name], name)); err != nil {
			return err
		}
	}
	return nil
}

func (links homeLinks) hasLinkAbove(name string) bool {
	dir := path.Dir(name)
	return dir != "." && (links[dir] != "" || links.hasLinkAbove(dir))
}

func isFolder(home *os.Root, name string) bool {
	info, err := home.Lstat(name)
	return err == nil && info.IsDir()
}

// obstacleTo returns what lies at name, or in the place of one of its folders, or "".
func obstacleTo(home *os.Root, name string) string {
	at := "."
	for part := range strings.SplitSeq(name, "/") {
		at = path.Join(at, part)
		info, err := home.Lstat(at)
		if err != nil {
			return ""
		}
		if !info.IsDir() {
			break
		}
	}
	return at
}

func displacedIn(home *os.Root) string {
	return filepath.Join(besideHome(home, "set-aside"), "displaced")
}

// displace moves an entry to where unlinkEarlier finds it, and returns its new path. It overwrites nothing there.
func displace(home *os.Root, name string) (string, error) {
	place := filepath.Join(displacedIn(home), url.PathEscape(name))
	if _, err := localfs.Lstat(place); !errors.Is(err, fs.ErrNotExist) {
		return moveOut(home, name)
	}
	if err := os.MkdirAll(displacedIn(home), 0o700); err != nil {
		return "", err
	}
	return place, renameOut(home, name, place)
}

func moveIn(home *os.Root, from, name string) error {
	if err := home.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	return renameIn(home, from, name)
}
