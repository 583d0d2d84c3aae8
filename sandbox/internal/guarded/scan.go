package guarded

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// A Scanner finds the files that are guarded because a guarded name leads to them: the targets of symlinks, the
// folder that a .git file names, and the hooks and includes of a git config. It also finds bare repositories.
type Scanner struct {
	Grants []Grant
	Paths  map[string]Rule // what is known to be guarded already
	// Locate returns where this process finds a path of the host, or "" if it can't. If nil, it runs on the host.
	Locate func(name string) string
	// Enter reports whether to look in a folder. If nil, the scanner looks in all.
	Enter func(folder string) bool

	folders map[string]*listing
}

// A listing is what the scanner keeps of a folder until that changes.
type listing struct {
	changed      time.Time
	folders      []string // paths, as are the links
	links        []string
	hasGitFile   bool
	isRepository bool
}

// Findings are the result of a scan.
type Findings struct {
	*Policy
	// Worktrees holds the working folder of each git folder that a .git file names.
	Worktrees map[string]string
}

// Paths returns what is guarded whatever its name.
func (f Findings) Paths() map[string]Rule { return f.paths }

// Scan looks at the grants as they are now. It reads only the folders that have changed since the last scan.
func (s *Scanner) Scan() Findings {
	before := s.folders
	s.folders = make(map[string]*listing, len(before))
	var leads []string
	var visit func(folder string)
	visit = func(folder string) {
		l := s.list(folder, before[folder])
		if l == nil || s.folders[folder] != nil {
			return
		}
		s.folders[folder] = l
		if len(l.links) > 0 || l.hasGitFile || l.isRepository {
			leads = append(leads, folder)
		}
		for _, inner := range l.folders {
			if s.Enter == nil || s.Enter(inner) {
				visit(inner)
			}
		}
	}
	for _, g := range s.Grants {
		if !g.Programs && !g.Temporary && !HoldsPrograms(g.Path) {
			visit(g.Path)
		}
	}

	// A folder that turns out to be guarded may hold further links.
	found := Findings{NewPolicy(s.Grants, s.Paths), map[string]string{}}
	for {
		paths := map[string]Rule{}
		maps.Copy(paths, found.paths)
		worktrees := len(found.Worktrees)
		for _, folder := range leads {
			s.followLeads(folder, found, paths)
		}
		if maps.Equal(paths, found.paths) && len(found.Worktrees) == worktrees {
			return found
		}
		found.Policy = NewPolicy(s.Grants, paths)
	}
}

// GitConfigs returns the settings of each repository that the last scan found.
func (s *Scanner) GitConfigs() (files []string) {
	for _, folder := range slices.Sorted(maps.Keys(s.folders)) {
		for _, name := range []string{folder + "/config", folder + "/config.worktree"} {
			isGits := s.folders[folder].isRepository || path.Base(path.Dir(folder)) == "worktrees"
			if !isGits {
				break
			}
			if info, err := localfs.Lstat(s.locate(name)); err == nil && info.Mode().IsRegular() {
				files = append(files, name)
			}
		}
	}
	return files
}

func (s *Scanner) locate(name string) string {
	switch {
	case s.Locate != nil:
		return s.Locate(name)
	case cagepath.Differs && !cagepath.IsMapped(name):
		return ""
	}
	return cagepath.Host(name)
}

// list returns nil for what is no folder. Of a folder that can't be read now, it returns what was known.
func (s *Scanner) list(folder string, known *listing) *listing {
	at := s.locate(folder)
	changed, isFolder := folderChanged(at)
	if !isFolder {
		return nil
	}
	if known != nil && known.changed.Equal(changed) {
		return known
	}
	f, err := openFolder(at)
	if err != nil {
		return known
	}
	defer f.Close()
	entries, _ := f.ReadDir(-1)

	l := &listing{}
	const clockTick = 20 * time.Millisecond // a second change within it may get the same time
	if time.Since(changed) > clockTick {
		l.changed = changed
	}
	var hasHead, hasObjects bool
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.Type() == fs.ModeSymlink:
			l.links = append(l.links, path.Join(folder, name))
		case entry.IsDir():
			hasObjects = hasObjects || name == "objects"
			if !HoldsPrograms(name) {
				l.folders = append(l.folders, path.Join(folder, name))
			}
		default:
			hasHead = hasHead || name == "HEAD"
			l.hasGitFile = l.hasGitFile || name == ".git"
		}
	}
	l.isRepository = hasHead && hasObjects || path.Base(folder) == ".git"
	if l.isRepository {
		l.folders = slices.DeleteFunc(l.folders, func(inner string) bool {
			return slices.Contains([]string{"objects", "refs", "logs", "lfs", "rr-cache"}, path.Base(inner))
		})
	}
	return l
}

// followLeads adds to paths what one folder leads to.
func (s *Scanner) followLeads(folder string, found Findings, paths map[string]Rule) {
	guard := func(from, name string, rule Rule) string {
		if cagepath.IsMapped(folder) { // git for Windows wrote the name
			name = cagepath.FromWindows(name)
		}
		if !path.IsAbs(name) {
			name = from + "/" + name
		}
		target, links := s.Follow(name)
		for _, link := range links {
			paths[link] |= Pinned
		}
		if rule != 0 {
			paths[target] |= rule
		}
		return target
	}
	l := s.folders[folder]
	for _, link := range l.links {
		rule := found.Judge(link, false).Rule &^ Pinned
		if rule == 0 && !GuardsEntries(link) {
			continue
		}
		target, _ := s.Follow(link)
		if info, err := localfs.Lstat(s.locate(target)); err == nil && info.IsDir() {
			rule = found.Judge(link, true).Rule &^ Pinned
		} else if path.Base(link) != ".git" {
			rule &^= Repository
		}
		if rule != 0 {
			guard("", link, rule)
		}
		for _, p := range names().inFolder[fold(path.Base(link))] {
			guard(link, p.prefix, p.rule)
		}
	}
	if l.hasGitFile {
		if target, ok := strings.CutPrefix(s.read(folder+"/.git"), "gitdir:"); ok {
			paths[folder+"/.git"] |= Runs
			found.Worktrees[guard(folder, strings.TrimSpace(target), Runs|Repository)] = folder
		}
	}
	if !l.isRepository {
		return
	}
	worktree, known := found.Worktrees[folder]
	if path.Base(folder) == ".git" {
		worktree = path.Dir(folder)
	} else {
		paths[folder] |= Runs | Repository
		if !known {
			worktree = folder
		}
	}
	for _, match := range gitPaths().FindAllStringSubmatch(s.read(folder+"/config"), -1) {
		if name := strings.Trim(match[2], `" `); strings.EqualFold(match[1], "path") {
			guard(folder, name, Runs|GitConfig)
		} else if name != "true" && name != "false" {
			guard(worktree, name, Runs)
			for own, linked := range found.Worktrees { // a relative path starts at each worktree's top
				if path.Dir(own) == folder+"/worktrees" {
					guard(linked, name, Runs)
				}
			}
		}
	}
}

var gitPaths = lazyregexp.New(`(?im)^\s*(hookspath|fsmonitor|path)\s*=\s*([^~\s][^#;\r\n]*)`)

// read returns a small file's text, or "".
func (s *Scanner) read(name string) string {
	at := s.locate(name)
	if info, err := localfs.Stat(at); err != nil || !info.Mode().IsRegular() || info.Size() > MaxView {
		return ""
	}
	text, _ := localfs.ReadFile(at)
	return string(text)
}

// Follow returns where a path of the host leads, whether or not that exists, and the symlinks on the way.
func (s *Scanner) Follow(name string) (target string, links []string) {
	const maxLinks = 40
	target = "/"
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(target, part)
		text, err := localfs.Readlink(s.locate(next))
		if err != nil || len(links) == maxLinks {
			target = next
			continue
		}
		text = cagepath.Of(text)
		links, rest = append(links, next), text+"/"+rest
		if path.IsAbs(text) {
			target = "/"
		}
	}
	return target, links
}
