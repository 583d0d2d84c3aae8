package lack

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// A Grant would supply a lack.
type Grant struct {
	Path      string // absolute, and perhaps through symlinks
	Write     bool
	IsProject bool
}

// Flag spells the grant for a command line.
func (g Grant) Flag() string {
	if g.Write {
		return "--write " + problem.ShellWord(g.Path)
	}
	return "--read " + problem.ShellWord(g.Path)
}

// hasPath reports whether the lack concerns something of the host's that could be granted.
func (l Lack) hasPath() bool { return l.Path != "" && l.Kind != OwnFiles && !l.isNetwork() }

// IsSensitive reports whether no grant may be suggested for the lack.
func (j *Judge) IsSensitive(l Lack) bool {
	switch {
	case l.Kind == supervisor.Hidden, l.Kind == supervisor.Protected:
		return true
	case !l.hasPath(), j.blind:
		return false
	default:
		return j.isSensitive(l.Path, l.isWrite())
	}
}

// Remedy returns a grant for the lack that is the project folder, or a path that the entry grants or the text names.
func (j *Judge) Remedy(l Lack, text Text) (Grant, bool) {
	var paths []string
	switch {
	case j.blind:
		isProject := j.InProject(l) && j.code != Image && !grant.Within(sandbox.Home(), j.project)
		return Grant{Path: j.project, IsProject: true}, isProject && isPlain(j.project)
	case l.Kind == NoBrowser:
		paths = []string{l.Path}
	case l.Kind == supervisor.Program:
		if text.hasPath(filepath.Base(l.Path)) {
			paths = []string{l.Path}
		}
	case l.Kind == supervisor.Socket:
		if j.names(text, l.Path) {
			paths = []string{l.Path}
		}
	case l.Kind == supervisor.Private:
		paths = []string{j.namedForWriting(l.Path, text)}
	case l.isWrite():
		paths = j.namedWrites(l.Path, text)
		if smallest, _ := j.RemedyForPerson(l); smallest.IsProject {
			paths = append(paths, j.project)
		}
	case j.InProject(l) && j.code != Image:
		paths = []string{j.project, j.namedAbove(l.Path, text)}
	default:
		paths = []string{j.namedAbove(l.Path, text), j.ownSettings(l.Path)}
		if g, ok := j.toSaveIn(l, paths[1]); ok && (paths[0] == "" || paths[0] == g.Path) {
			return g, true
		}
	}
	return j.firstSafe(l, paths...)
}

// RemedyForPerson returns the grant for any lack that has one. The server may have chosen its path.
func (j *Judge) RemedyForPerson(l Lack) (Grant, bool) {
	own, isOwn := j.toSaveIn(l, cmp.Or(j.ownSettings(l.Path), j.likelyOwnSettings(l.Path)))
	switch {
	case j.InProject(l):
		return j.firstSafe(l, j.project, l.Path)
	case isOwn:
		return own, true
	case l.isWrite():
		return j.firstSafe(l, j.smallestWrites(l.Path)...)
	}
	return j.firstSafe(l, l.Path)
}

// toSaveIn grants the server's own folder, which may be "", for writing. A server saves where it has read.
func (j *Judge) toSaveIn(l Lack, folder string) (Grant, bool) {
	if !l.isRead() || folder == "" || j.IsSensitive(l) {
		return Grant{}, false
	}
	return j.firstSafe(Lack{supervisor.Unwritable, l.Path}, folder)
}

func (j *Judge) firstSafe(l Lack, paths ...string) (Grant, bool) {
	if !l.hasPath() || j.IsSensitive(l) {
		return Grant{}, false
	}
	write := l.isWrite()
	for _, path := range paths {
		if path != "" && isPlain(path) && !j.isSensitive(path, write) {
			return Grant{Path: path, Write: write, IsProject: path == j.project}, true
		}
	}
	return Grant{}, false
}

// isPlain reports whether a path can be a part of a command in a note.
func isPlain(path string) bool {
	return problem.Escape(path) == path && !strings.Contains(path, "`") && !strings.Contains(path, "${")
}

// Names reports whether the text has the lack's very path.
func (j *Judge) Names(text Text, l Lack) bool {
	return l.Path != "" && !l.isNetwork() && j.names(text, l.Path)
}

// names reports whether the text has a path.
func (j *Judge) names(text Text, path string) bool {
	return slices.ContainsFunc(j.spellings(path), text.hasPath)
}

func (j *Judge) spellings(path string) []string {
	spellings := []string{path}
	if home := sandbox.Home(); home != "" && grant.Within(path, home) {
		spellings = append(spellings, "~"+strings.TrimPrefix(path, home))
	}
	if relative, err := filepath.Rel(j.working, path); err == nil && path != j.working {
		spellings = append(spellings, relative, "./"+relative)
	}
	return spellings
}

// namedAbove returns the path, or the nearest folder above it, that exists and that the text names. It may be "".
func (j *Judge) namedAbove(path string, text Text) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if j.names(text, path) && (j.guesses(path) || exists(path)) {
			return path
		}
	}
	return ""
}

// namedForWriting also takes the folder of a new file that the text names, since only what exists can be granted.
// It never takes the folder of an old one, or a server that is told to read a file could ask for all beside it.
func (j *Judge) namedForWriting(path string, text Text) string {
	if j.guesses(path) { // the grant would show whether the file is new
		return j.namedAbove(filepath.Dir(path), text)
	}
	folder := path
	if !exists(path) {
		folder = filepath.Dir(path)
	}
	isOld := func(name string) bool {
		_, err := localfs.Lstat(filepath.Join(folder, name))
		return err == nil
	}
	namesNew := func(spelling string) bool { return text.hasNewEntry(spelling, isOld) }
	if isFolder(folder) && slices.ContainsFunc(j.spellings(folder), namesNew) {
		return folder
	}
	return j.namedAbove(path, text)
}

// InArguments returns the first path in a call's arguments that the host may have and that the cage doesn't show.
// The supervisor doesn't see every way of looking for a file. A call that didn't fail can only have listed or walked a
// folder unseen, which takes a cage with a grant.
func (j *Judge) InArguments(arguments Text, failed bool) (Lack, bool) {
	for _, path := range arguments.absolutePaths() {
		l := Lack{supervisor.Missing, filepath.Clean(grant.Absolute(path, j.project))}
		isInEveryCage := slices.ContainsFunc(everyCageHas, func(own string) bool { return grant.Within(l.Path, own) })
		isAboveProject := grant.Within(filepath.Dir(j.project), l.Path)
		isTemporary := l.Path == "/tmp" || grant.Within(l.Path, "/tmp/mcpcage-"+strconv.Itoa(os.Geteuid()))
		if j.code == Image || isInEveryCage || isAboveProject || isTemporary || j.isOffLimits(l.Path) {
			continue
		}
		mayBeRoute := j.blind && folderAmong([]string{j.project, "~"}, l.Path) == ""
		matters := failed || (j.conceals(l.Path) || isFolder(l.Path)) && j.cage.HasGrants()
		if !j.blind && j.guesses(l.Path) {
			usual := slices.Concat(landmarks, dataFolders, []string{"~", filepath.Dir(j.project)})
			mayBeRoute = folderAmong(usual, l.Path) == ""
			matters = failed || grant.Within(l.Path, sandbox.Home()) && filepath.Ext(l.Path) == "" && j.cage.HasGrants()
		}
		if !mayBeRoute && matters && j.mayExist(l.Path) && !j.IsMet(l) {
			return l, true
		}
	}
	return Lack{}, false
}

var dataFolders = []string{"/data", "/tmp", "/var"}

var everyCageHas = slices.Concat(grant.SystemFolders, []string{"/etc"})
