package clients

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/clients/internal/document"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// A Search says which configs to take. All of it may be left out.
type Search struct {
	Configs []string // in place of the known ones
	Clients []string
	Project string
}

func plain(text string) string {
	return strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(text))
}

func (s Search) clients() (chosen []*client, err error) {
	for _, name := range s.Clients {
		isNamed := func(c *client) bool { return plain(name) == plain(c.id) || plain(name) == plain(c.name) }
		i := slices.IndexFunc(catalog, isNamed)
		if i < 0 {
			return nil, problem.New("there is no client named %q", name).
				Hint("use one of %s, or name its file with --config", strings.Join(IDs(), ", "))
		}
		chosen = append(chosen, catalog[i])
	}
	if chosen == nil {
		return catalog, nil
	}
	return chosen, nil
}

// resolved returns where a path leads, as far as that is known.
func resolved(path string) string {
	path, _ = filepath.Abs(path)
	return sandbox.Resolve(path, "/")
}

// leadsTo reports whether the path of one of the places resolves to target.
func leadsTo(places []place, target string) bool {
	return slices.ContainsFunc(places, func(p place) bool { return resolved(p.path) == target })
}

// glob returns the paths below dir that match the patterns. A pattern without a wildcard is returned even if no such
// file exists.
func glob(dir string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		names := []string{pattern}
		if strings.Contains(pattern, "*") {
			names, _ = fs.Glob(localfs.DirFS(dir), pattern) // the patterns are valid
		}
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// expand returns the paths that one of a client's user or managed paths stands for.
func expand(pattern string, folders map[string]string) []string {
	name, rest, _ := strings.Cut(pattern, "/")
	if folders[name] == "" {
		return nil
	}
	folder, _ := filepath.Abs(folders[name])
	return glob(folder, rest)
}

// isConfig reports whether the place has a file that may start servers. Few agents' files do, and many of the others
// have front matter that only their client can parse.
func (p place) isConfig() bool {
	if _, err := localfs.Lstat(p.path); err != nil || filepath.Ext(p.path) != ".md" {
		return err == nil || errors.Is(err, localfs.ErrShare) // which a client would read all the same
	}
	data, _ := readRegular(p.path)
	front := document.FrontMatter(strings.TrimPrefix(string(data), "\uFEFF"))
	return slices.ContainsFunc(agentKeys, func(key string) bool { return strings.Contains(front, key) })
}

func projectPlaces(dir string, clients []*client) []place {
	return placesIn(dir, clients, func(string) bool { return false })
}

// placesIn returns a project's places, but for the patterns that are skipped.
func placesIn(dir string, clients []*client, skips func(pattern string) bool) (places []place) {
	for _, c := range clients {
		for _, path := range glob(dir, slices.DeleteFunc(slices.Clone(c.project), skips)...) {
			places = append(places, place{client: c, path: path, project: dir})
		}
	}
	return places
}

// placesAbove returns the configs above a project that a client in it may read: any in its checkout, and beyond that
// those of the clients that look so far.
func placesAbove(project, home string, clients []*client) (places []place) {
	checkout := store.CheckoutOf(project)
	_, homeIsInCheckout := store.Below(home, checkout) // as with a repository of dotfiles, which is no project
	for _, dir := range atAndAbove(project)[1:] {
		_, holdsHome := store.Below(home, dir)
		_, inCheckout := store.Below(dir, checkout)
		for _, p := range projectPlaces(dir, clients) {
			isRead := inCheckout && !holdsHome || p.client.looksUp == toRoot ||
				p.client.looksUp == toCheckout && (inCheckout || checkout == "")
			if !isRead {
				continue
			}
			p.isAbove = !inCheckout || homeIsInCheckout
			if store.MayBePlanted(p.path, project) {
				p.supplier = stranger()
			} else if holdsHome && !store.Exists(filepath.Join(dir, lockName)) {
				p.project = "" // an mcp.lock here would count for every folder that has none
			}
			places = append(places, p)
		}
	}
	return places
}

func userPlaces(s system, clients []*client) (places []place) {
	folders := s.folders()
	for _, c := range clients {
		for i, pattern := range slices.Concat(c.user, c.managed) {
			for _, path := range expand(pattern, folders) {
				localfs.TrustTarget(path)
				p := place{client: c, path: path, isUsers: true}
				if i >= len(c.user) {
					p.supplier = administrator()
				}
				places = append(places, p)
			}
		}
	}
	return places
}

func addOnPlaces(on system, project string, clients []*client) []place {
	search := addOnSearch{folders: on.folders(), project: project}
	for _, c := range clients {
		if c.addOns != nil {
			search.client = c
			c.addOns(&search)
		}
	}
	return search.places
}

// projectOf returns the nearest folder, at or above dir and below home, that is a repository or has mcp.lock or a
// client's config. Otherwise it is dir.
func projectOf(dir, home string) string {
	for at := dir; at != home && at != filepath.Dir(at); at = filepath.Dir(at) {
		info, err := localfs.Stat(at)
		if err != nil || at != dir && info.Mode()&os.ModeSticky != 0 { // anyone can put a file in a folder like /tmp
			break
		}
		hasConfig := slices.ContainsFunc(projectPlaces(at, catalog), place.isConfig)
		if hasConfig || store.Exists(filepath.Join(at, ".git")) || store.Exists(filepath.Join(at, lockName)) {
			return at
		}
	}
	return dir
}

// existing keeps each file once. A user's config stays a user's, even if the home folder is the project.
func existing(places, users []place) (kept []place) {
	seen := map[string]bool{}
	for _, p := range places {
		if !p.isConfig() {
			continue
		}
		target := resolved(p.path)
		if isUsers := p.project != "" && leadsTo(users, target); !seen[target] && !isUsers {
			seen[target], kept = true, append(kept, p)
		}
	}
	return kept
}

func (s Search) places(on system) ([]place, error) {
	clients, err := s.clients()
	if err != nil {
		return nil, err
	}
	project := resolved(cmp.Or(s.Project, "."))
	if info, err := localfs.Stat(project); err != nil || !info.IsDir() {
		return nil, problem.New("there is no folder %s", project).
			Hint("give --project the folder that holds the project's configs")
	} else if s.Project == "" {
		project = projectOf(project, resolved(on.home))
	}
	users := userPlaces(on, catalog)
	if len(s.Configs) == 0 {
		return existing(slices.Concat(
			userPlaces(on, clients), addOnPlaces(on, project, clients),
			projectPlaces(project, clients), placesAbove(project, resolved(on.home), clients),
		), users), nil
	}

	var places []place
	for _, path := range s.Configs {
		path, _ = filepath.Abs(path)
		if !store.Exists(path) {
			return nil, problem.New("there is no file %s", path).Hint("check the path that --config was given")
		}
		p := recognise(path, users)
		if len(s.Clients) > 0 {
			p.client = clients[0]
		}
		if p.project == "" && s.Project != "" && !leadsTo(users, resolved(path)) {
			p.project = project
		}
		places = append(places, p)
	}
	return existing(places, nil), nil
}

// recognise tells a config's client and project by its path.
func recognise(path string, users []place) place {
	for _, p := range users {
		if resolved(p.path) == resolved(path) {
			return place{client: p.client, path: path, isUsers: true}
		}
	}
	dirs := atAndAbove(path)
	for _, c := range catalog {
		for _, pattern := range c.project {
			dir := dirs[min(strings.Count(pattern, "/")+1, len(dirs)-1)]
			if slices.Contains(glob(dir, pattern), path) {
				return place{client: c, path: path, project: resolved(dir)}
			}
		}
	}
	return place{client: &anyClient, path: path}
}
