package lack

import (
	"path/filepath"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// OwnSignIn returns what a server must write to use a secret file in the folder that is named for its package: that
// folder, and then the file and the secret files beside it, which the folder's grant would hide. The package's author
// chose its name, so only a person at a terminal may be offered these.
func (j *Judge) OwnSignIn(l Lack) (paths []string) {
	if j.blind || l.Kind != supervisor.Missing && l.Kind != supervisor.Hidden {
		return nil
	}
	folder, dir := j.ownSettings(l.Path), filepath.Dir(l.Path)
	if folder == "" || !grant.Within(dir, folder) || j.isSensitive(folder, true) || j.isSensitive(dir, true) {
		return nil
	}
	// A symlink could lead to the sign-in of another program.
	below, _ := filepath.Rel(filepath.Dir(folder), dir)
	if grant.ResolveExisting(dir) != filepath.Join(grant.ResolveExisting(filepath.Dir(folder)), below) {
		return nil
	}
	entries, _ := localfs.ReadDir(dir) // a folder that can't be read offers nothing
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Type().IsRegular() && sandbox.IsSecret(path) && !sandbox.IsProtected(path) && isPlain(path) &&
			j.policy.Check(path, path, true) == nil {
			paths = append(paths, path)
		}
	}
	if !slices.Contains(paths, l.Path) {
		return nil
	}
	return slices.Insert(paths, 0, folder)
}
