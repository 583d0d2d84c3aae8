package review

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// pin sets the server's packages, and reports whether they were resolved afresh.
func (j *job) pin(ctx context.Context, draft *lockfile.Draft, previous lockfile.Capture, update bool) (fresh bool, err error) {
	s := &j.server
	_, isNpx, _ := install.Parse(s.Config.Command)
	conflicted := slices.Contains(draft.Damaged, s.Name)
	pinsLost := previous.Command == nil && (conflicted || previous.Definitions != nil)
	if isNpx && !update && (conflicted || pinsLost) {
		if j.recoverPins(ctx, pinsLost) {
			return false, nil
		}
		if pinsLost {
			j.note("its pinned packages were damaged too, so they were resolved afresh; review them")
		}
	}
	if s.Packages = previous.Packages; !update && samePackage(previous.Command, s.Config.Command) {
		return false, nil
	}
	if err := s.Pin(ctx); err != nil {
		return false, err
	}
	j.notePins(previous.Packages)
	return true, nil
}

// samePackage reports whether pins made for one command hold for another. A change of arguments alone moves no code.
func samePackage(before, after []string) bool {
	a, aIsNpx, _ := install.Parse(before)
	b, bIsNpx, _ := install.Parse(after)
	return aIsNpx && bIsNpx && a.Name == b.Name && a.Spec == b.Spec || slices.Equal(before, after)
}

// recoverPins asks git for packages that were reviewed. The file itself often
// can't say: git merges the two lists line by line, into one that neither side had.
func (j *job) recoverPins(ctx context.Context, orLastCommit bool) bool {
	versions := [][2]string{{":2", "your side of the merge"}, {":3", "the other side of the merge"}}
	if orLastCommit {
		versions = append(versions, [2]string{"HEAD", "the last commit"})
	}
	for _, version := range versions {
		if old, err := j.fromGit(ctx, version[0]); err == nil && samePackage(old.Command, j.server.Config.Command) {
			j.server.Packages = old.Packages
			j.note("took its pinned packages from " + version[1])
			return true
		}
	}
	return false
}

func (j *job) fromGit(ctx context.Context, revision string) (lockfile.Capture, error) {
	lock := j.server.Lock
	text, err := exec.CommandContext(ctx, "git", "-C", lock.Root(), "cat-file", "blob", revision+":./"+filepath.Base(lock.Path())).Output()
	if err != nil {
		return lockfile.Capture{}, err
	}
	dir, err := os.MkdirTemp("", "mcpcage-")
	if err != nil {
		return lockfile.Capture{}, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "mcp.lock")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return lockfile.Capture{}, err
	}
	old, err := lockfile.OpenDraft(path)
	if err != nil {
		return lockfile.Capture{}, err
	}
	return old.Previous(j.server.Name), nil
}

func (j *job) notePins(previous []lockfile.Package) {
	if len(previous) == 0 {
		return
	}
	old := map[string]lockfile.Package{}
	for _, p := range previous {
		old[p.Path] = p
	}
	for _, p := range j.server.Packages {
		name := strings.TrimPrefix(p.Path, "node_modules/")
		switch was, ok := old[p.Path]; {
		case !ok:
			j.note(fmt.Sprintf("package %s %s added", name, p.Version))
		case was.Version != p.Version:
			j.note(fmt.Sprintf("package %s %s -> %s", name, was.Version, p.Version))
		case was.Integrity != p.Integrity:
			j.note(fmt.Sprintf("package %s %s has ANOTHER HASH under the same version; find out why before you commit", name, p.Version))
		}
		delete(old, p.Path)
	}
	for _, path := range slices.Sorted(maps.Keys(old)) {
		j.note(fmt.Sprintf("package %s %s removed", strings.TrimPrefix(path, "node_modules/"), old[path].Version))
	}
}
