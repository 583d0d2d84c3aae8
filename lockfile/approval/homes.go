package approval

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/djherbis/times"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// A Home is a server's kept home folder. Its record, homes/ID.json, lies beside the folder homes/ID, out of the
// server's reach. A folder is never moved, merged or removed: a home changes hands only through its record.
type Home struct {
	Version int `json:"version"`
	project
	Server  string    `json:"server"`
	Program string    `json:"program"`
	Since   time.Time `json:"since"`
	// Twins are the other servers of the same program that the lockfile had when this one last started.
	Twins []string `json:"twins,omitempty"`
	// Replaced says that a person chose another home for the server.
	Replaced bool `json:"replaced,omitempty"`

	Dir string `json:"-"`
	// unsure says that it has no record, and that another local command may have written it.
	unsure bool
}

// A project says where a lockfile is on this machine. It holds nothing that a clone or a copy shares with the original.
type project struct {
	Lock string `json:"lock"`
	// Repository is git's common folder, which worktrees share, and Place is the lockfile's path in a worktree.
	Repository string `json:"repository,omitempty"`
	Place      string `json:"place,omitempty"`
	// Created is when the repository's folder, or else the lockfile's, was made, in nanoseconds. It tells the project from
	// a later one at the same path. It is 0 if the file system keeps no such time.
	Created int64 `json:"created,omitempty"`
}

func projectOf(lockPath string) project {
	common, top := repositoryOf(filepath.Dir(lockPath))
	p := project{Lock: lockPath, Repository: common}
	if common != "" {
		p.Place, _ = filepath.Rel(top, lockPath) // top is one of its parents
	}
	p.Created = created(p.folder())
	return p
}

func (p project) folder() string { return cmp.Or(p.Repository, filepath.Dir(p.Lock)) }

func created(path string) int64 {
	all, err := times.Stat(path)
	if err != nil || !all.HasBirthTime() {
		return 0
	}
	return all.BirthTime().UnixNano()
}

// wasReplaced reports whether another project has come to lie at the recorded one's path.
func (p project) wasReplaced() bool {
	now := created(p.folder())
	return p.Created != 0 && now != 0 && now != p.Created
}

// is reports whether the recorded project is now. A folder that has since had `git init` still is.
func (p project) is(now project) bool {
	if p.Repository == "" {
		return p.Lock == now.Lock && !p.wasReplaced() && !now.isClone()
	}
	return p.Repository == now.Repository && p.Place == now.Place && !p.wasReplaced()
}

// isClone reports whether the repository began as a clone, which the first line of its reflog says.
func (p project) isClone() bool {
	if p.Repository == "" {
		return false
	}
	reflog, _ := localfs.ReadFile(filepath.Join(p.Repository, "logs", "HEAD"))
	first, _, _ := strings.Cut(string(reflog), "\n")
	return strings.Contains(first, "\tclone: ")
}

// mayHaveBecome reports whether the recorded project has left its place, so that now may be where it went.
func (p project) mayHaveBecome(now project) bool {
	if p.wasReplaced() {
		return true
	}
	switch p.Repository {
	case "":
		return store.IsMissing(p.Lock) || p.Lock == now.Lock
	case now.Repository:
		return store.IsMissing(strings.TrimSuffix(now.Lock, now.Place) + p.Place)
	default:
		return store.IsMissing(p.Repository)
	}
}

// A HomeOwner is a server of the lockfile that keeps a home.
type HomeOwner struct {
	Name string
	// Program names its code without the version. A home never passes to another program.
	Program string
	// Package is its package's or image's name, by which releases without records named a home.
	Package string
	// Runs reports whether a local command is the same Program, which those releases didn't put in the name.
	Runs func(command []string) bool
	// Twins are the other servers of the lockfile that have the same Program.
	Twins []string
}

// Homes are the kept homes of one program, as they relate to one server.
type Homes struct {
	// Own is the server's, or nil if it has none yet.
	Own *Home
	// Offered may have been the server's before its project moved or it was renamed, so a person must decide.
	// There are none if it has its own. The latest is first.
	Offered []Home
	// Others are the rest.
	Others []Home
}

func (m *Memory) homesDir() string { return store.Homes.In(m.stateDir) }

// Homes finds the server's home. It changes nothing.
func (m *Memory) Homes(owner HomeOwner) (Homes, error) {
	all, err := m.loadHomes(owner)
	if err != nil {
		return Homes{}, err
	}
	here := projectOf(m.path)
	var found Homes
	own := m.ownHome(all, owner, here)
	for i, home := range slices.Backward(all) {
		movedHere := home.Server == owner.Name && home.mayHaveBecome(here)
		inDoubt := m.mayBeRenamed(home, owner, here) || home.unsure && home.Server == owner.Name && home.is(here)
		switch {
		case i == own:
			found.Own = &home
		case !home.holdsData():
		case own < 0 && !home.Replaced && (movedHere || inDoubt):
			found.Offered = append(found.Offered, home)
		default:
			found.Others = append(found.Others, home)
		}
	}
	return found, nil
}

// ownHome returns the index of the owner's home, or -1.
func (m *Memory) ownHome(all []Home, owner HomeOwner, here project) int {
	shared := -1
	var unowned []int
	for i, home := range all {
		named := home.is(here) && home.Server == owner.Name
		switch {
		case home.unsure && named && home.Lock == here.Lock:
			return -1
		case home.Replaced || home.unsure:
		case named && home.Lock == here.Lock: // a worktree that already has one of its own keeps it
			return i
		case named && shared < 0:
			shared = i
		case m.mayBeRenamed(home, owner, here):
			unowned = append(unowned, i)
		}
	}
	if renamed := shared < 0 && len(unowned) == 1 && len(owner.Twins) == 0; renamed {
		return unowned[0]
	}
	return shared
}

// mayBeRenamed reports whether a home is this project's, under a name that the lockfile no longer has. A server that
// stood beside that one, such as a second account, is not it under a new name.
func (m *Memory) mayBeRenamed(home Home, owner HomeOwner, here project) bool {
	return home.is(here) && !slices.Contains(m.lock.Names(), home.Server) && !slices.Contains(home.Twins, owner.Name)
}

// holdsData includes what the server keeps beside its code.
func (h Home) holdsData() bool {
	return hasContent(h.Dir) || hasContent(filepath.Join(filepath.Dir(h.Dir), ".beside-code", filepath.Base(h.Dir)))
}

// hasContent reports whether a folder has a file with content. It follows no link.
func hasContent(dir string) (found bool) {
	_ = localfs.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			found = !errors.Is(err, fs.ErrNotExist) // what can't be read may be data
		} else if entry.Type().IsRegular() {
			info, err := entry.Info()
			found = err == nil && info.Size() > 0
		}
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// loadHomes returns the homes of the owner's program, the oldest first.
func (m *Memory) loadHomes(owner HomeOwner) ([]Home, error) {
	entries, err := localfs.ReadDir(m.homesDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, store.Unwritable(err)
	}
	var all []Home
	var unrecorded []string
	for _, entry := range entries {
		if !entry.IsDir() && entry.Type() != fs.ModeSymlink || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		home := Home{Dir: filepath.Join(m.homesDir(), entry.Name())}
		recorded, err := format.Read(home.Dir+".json", &home)
		switch {
		case err != nil && strings.HasPrefix(entry.Name(), owner.Name+"-"):
			return nil, err // starting with an empty home would hide the loss
		case err != nil:
		case !recorded:
			unrecorded = append(unrecorded, home.Dir)
		case home.Program == owner.Program:
			all = append(all, home)
		}
	}
	slices.SortStableFunc(all, func(a, b Home) int { return a.Since.Compare(b.Since) })
	return append(all, m.legacyHomes(owner, unrecorded)...), nil
}

// ClaimHome is like Homes, but makes the server a home unless it has one or some are offered. isNew says that it did.
func (m *Memory) ClaimHome(ctx context.Context, owner HomeOwner) (found Homes, isNew bool, err error) {
	found, err = m.Homes(owner)
	if err != nil || found.Own != nil && found.Own.isRecordedFor(owner, projectOf(m.path)) {
		return found, false, err
	}
	release, err := m.excludeFromHomes(ctx)
	if err != nil {
		return found, false, err
	}
	defer release()
	found, err = m.Homes(owner) // another process may have been quicker
	if err != nil || len(found.Offered) > 0 {
		return found, false, err
	}
	isNew = found.Own == nil
	if isNew {
		found.Own = m.newHome(owner)
	}
	return found, isNew, m.assignHome(found.Own, owner)
}

func (h Home) isRecordedFor(owner HomeOwner, here project) bool {
	return h.Version != 0 && h.Server == owner.Name && h.Repository == here.Repository &&
		h.Created == here.Created && slices.Equal(h.Twins, owner.Twins)
}

// ErrNotItsHome is ChooseHome's error for a folder that is no kept home of the server's program.
var ErrNotItsHome = errors.New("the folder is not a home that the same package, image or program has kept")

// ChooseHome gives the server the kept home at dir, or with "" a new one. It returns that home's folder, and
// the folder of the home that the server had before, if that holds data. No folder is changed.
func (m *Memory) ChooseHome(ctx context.Context, owner HomeOwner, dir string) (chosen, former string, err error) {
	release, err := m.excludeFromHomes(ctx)
	if err != nil {
		return "", "", err
	}
	defer release()
	found, err := m.Homes(owner)
	if err != nil {
		return "", "", err
	}
	if found.Own != nil && found.Own.Dir == dir {
		return dir, "", nil
	}
	home := m.newHome(owner)
	if dir != "" {
		candidates := slices.Concat(found.Offered, found.Others)
		i := slices.IndexFunc(candidates, func(h Home) bool { return h.Dir == dir })
		if i < 0 {
			return "", "", ErrNotItsHome
		}
		home = &candidates[i]
	}
	if old := found.Own; old != nil {
		if old.holdsData() {
			former = old.Dir
		}
		old.Version, old.Replaced = formatVersion, true
		err = store.WriteJSON(old.Dir+".json", old)
	}
	if err == nil {
		err = m.assignHome(home, owner)
	}
	return home.Dir, former, err
}

func (m *Memory) excludeFromHomes(ctx context.Context) (release func(), err error) {
	return store.Lock(ctx, filepath.Join(m.homesDir(), ".lock"))
}

func (m *Memory) newHome(owner HomeOwner) *Home {
	id := fmt.Sprintf("%s-%.12s", owner.Name, strings.ToLower(rand.Text()))
	return &Home{Dir: filepath.Join(m.homesDir(), id)}
}

// assignHome writes the record before it makes the folder, so that no reader sees a folder without one.
func (m *Memory) assignHome(home *Home, owner HomeOwner) error {
	here := projectOf(m.path)
	if home.is(here) && home.Server == owner.Name && !home.Replaced {
		here.Lock = home.Lock // it stays the first choice of the worktree that made it
	}
	if home.Since.IsZero() {
		home.Since = time.Now().UTC()
	}
	home.Version, home.project, home.Replaced = formatVersion, here, false
	home.Server, home.Program, home.Twins = owner.Name, owner.Program, owner.Twins
	if err := store.WriteJSON(home.Dir+".json", home); err != nil {
		return err
	}
	return store.Unwritable(os.MkdirAll(home.Dir, 0o700))
}
