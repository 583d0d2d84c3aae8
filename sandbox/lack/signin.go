package lack

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// OwnSignIn returns what a server must write to use a secret file in the folder that is named for its package: that
// folder, and then the file and the secret files beside it, which the folder's grant would hide. The package's author
// chose its name, so only a person at a terminal may be offered these.
func (j *Judge) OwnSignIn(l Lack) []string {
	if paths := j.signInAt(l, filepath.Dir(l.Path)); slices.Index(paths, l.Path) > 0 {
		return paths
	}
	return nil
}

// SignInBeside is OwnSignIn for that folder itself, or an ordinary file in it. A server stops at the first file that it
// misses, such as its settings, so its blocks don't show that it needs its token next.
func (j *Judge) SignInBeside(l Lack) []string {
	switch {
	case j.IsSensitive(l):
		return nil
	case isFolder(l.Path):
		return j.signInAt(l, l.Path)
	}
	return j.signInAt(l, filepath.Dir(l.Path))
}

// signInAt returns the package's own folder and the secret files in dir, if dir lies in that folder and has any.
func (j *Judge) signInAt(l Lack, dir string) (paths []string) {
	if j.blind || l.Kind != supervisor.Missing && l.Kind != supervisor.Hidden {
		return nil
	}
	folder := cmp.Or(j.ownSettings(l.Path), j.likelyOwnSettings(l.Path))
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
	if paths == nil {
		return nil
	}
	return slices.Insert(paths, 0, folder)
}

// NamedKey returns where the lack's path leads, if that is a secret file which a variable or argument of the server's
// names, such as a service account's key. Only a person at a terminal may be offered it. A sensitive location is never
// returned, nor is a file of variables, since those can be given singly.
func (j *Judge) NamedKey(l Lack) (path string) {
	if j.blind || l.Kind != supervisor.Missing && l.Kind != supervisor.Hidden || l.IsEnvFile() {
		return ""
	}
	path = grant.ResolveExisting(l.Path)
	namesIt := func(setting string) bool {
		if _, value, isAssigned := strings.Cut(setting, "="); isAssigned {
			setting = value
		}
		return slices.Contains(j.spellings(l.Path), setting)
	}
	isRefused := func(name string) bool {
		return j.policy.Check(name, name, false) != nil || sandbox.IsProtected(name) || Lack{l.Kind, name}.IsEnvFile() ||
			j.IsWithheld != nil && j.IsWithheld(name)
	}
	if !slices.ContainsFunc(slices.Concat(j.cage.Command, j.cage.Env), namesIt) || !isRegular(path) ||
		!sandbox.IsSecret(path) || !isPlain(path) || isRefused(l.Path) || isRefused(path) {
		return ""
	}
	return path
}
