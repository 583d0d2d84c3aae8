package approval

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// legacyHomes returns those of the folders that an earlier release kept for the owner's package. That release wrote
// no record, and named a home by a hash of the lockfile's path, the server's name and the package. The approvals
// tell which paths, names and local commands there have been.
func (m *Memory) legacyHomes(owner HomeOwner, unrecorded []string) (homes []Home) {
	if len(unrecorded) == 0 {
		return nil
	}
	servers := m.everApproved()
	own := lockedName{m.path, owner.Name}
	others := slices.SortedFunc(maps.Keys(servers), func(a, b lockedName) int {
		return cmp.Or(cmp.Compare(a.lock, b.lock), cmp.Compare(a.server, b.server))
	})
	for _, at := range append([]lockedName{own}, others...) {
		sum := sha256.Sum256([]byte(at.lock + "\n" + at.server + "\n" + owner.Package))
		dir := filepath.Join(m.homesDir(), fmt.Sprintf("%s-%x", at.server, sum[:8]))
		i := slices.Index(unrecorded, dir)
		if i < 0 {
			continue
		}
		unrecorded = slices.Delete(unrecorded, i, i+1)
		home := Home{project: projectOf(at.lock), Server: at.server, Program: owner.Program, Dir: dir}
		if owner.Package == "" {
			commands := commandsOf(home, servers)
			others := slices.DeleteFunc(slices.Clone(commands), owner.Runs)
			if len(others) > 0 && len(others) == len(commands) {
				continue
			}
			home.unsure = len(others) > 0
		}
		homes = append(homes, home)
	}
	return homes
}

// commandsOf returns the commands that may have written a home. A worktree can run what another had approved.
func commandsOf(home Home, servers map[lockedName][][]string) (commands [][]string) {
	for at, approved := range servers {
		if at.server == home.Server && home.is(projectOf(at.lock)) {
			commands = append(commands, approved...)
		}
	}
	return commands
}

// A lockedName is a server's name in the lockfile at a path.
type lockedName struct{ lock, server string }

// everApproved returns the commands that were approved for each server of any lockfile on this machine.
func (m *Memory) everApproved() map[lockedName][][]string {
	commands := map[lockedName][][]string{}
	files, _ := localfs.ReadDir(filepath.Dir(m.recordPath("")))
	for _, file := range files {
		var r record
		id, isRecord := strings.CutSuffix(file.Name(), ".json")
		if isRecord {
			_, _ = format.Read(m.recordPath(id), &r) // the lockfile that it belongs to reports a damaged one
		}
		for name, server := range r.Servers {
			at := lockedName{r.Lock, name}
			known := commands[at]
			for _, a := range server.Approved {
				known = append(known, a.Keys["command"])
			}
			commands[at] = known
		}
	}
	return commands
}
