package approval

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// needsYes reports whether the server gets something of the user's besides the project's ordinary files:
// a variable, a secret, the network, a path elsewhere, or no cage. Even at a lockfile's first use it then waits.
func (s Snapshot) needsYes() bool {
	for name, entries := range s.Keys {
		needs := func(entry string) bool { return s.entryNeedsYes(keyNamed(name), entry) }
		if slices.ContainsFunc(entries, needs) {
			return true
		}
	}
	return s.RunsOutsideScript() || s.FetchesFromGit()
}

// FetchesFromGit reports whether the server's code comes from a git repository, which is fetched as the user. The
// lockfile chooses the host that is offered their credentials, and the private repository that those open.
func (s Snapshot) FetchesFromGit() bool {
	r, _, _ := launcher.Parse(s.command())
	return r.IsGit() && !s.has("image")
}

// command returns the command with ${root} filled in, which can complete an address.
func (s Snapshot) command() (words []string) {
	for _, word := range s.Keys["command"] {
		words = append(words, lockfile.ExpandRoot(word, s.root))
	}
	return words
}

func (s Snapshot) entryNeedsYes(key lockfile.Key, entry string) bool {
	switch key.Widens {
	case lockfile.ByPath:
		return !isProjectPath(s.cage, s.root, entry)
	case lockfile.ByVariable:
		// NAME=value is the lockfile's own text. A ${NAME} is filled only from an entry of env or secrets.
		return !strings.Contains(entry, "=")
	}
	return !key.Is(lockfile.Unasked)
}

// RunsOutsideScript reports whether the server's command is a script of the user's own, outside the project.
func (s Snapshot) RunsOutsideScript() bool {
	command := s.Keys["command"]
	_, isPackage, _ := launcher.Parse(command)
	if len(command) == 0 || isPackage || s.has("image") || s.has("base_image") {
		return false
	}
	return s.cage == nil || s.cage.IsOutsideScript(lockfile.ExpandRoot(command[0], s.root), s.root)
}

// grantsNothing reports whether the server is caged with no way to reach anything.
func (s Snapshot) grantsNothing() bool {
	return !s.needsYes() && !s.has("read") && !s.has("write") && !s.has("allow")
}

// InProject reports whether a grant leads to an ordinary file or folder of the project.
func (m *Memory) InProject(grant string) bool {
	return isProjectPath(m.cage, m.lock.Root(), m.Resolve(grant))
}

// isProjectPath takes a resolved path, absolute or from root.
func isProjectPath(cage Cage, root, path string) bool {
	if !filepath.IsAbs(path) {
		path = filepath.Join(root, path)
	}
	rel, inside := store.Below(path, root)
	inGit := slices.Contains(strings.Split(strings.ToLower(rel), "/"), ".git")
	return inside && !inGit && !opensByName(cage, path)
}

// opensByName reports whether a grant of this very path gives more than a grant of its folder does:
// a secret file, or a socket or pipe, which leads out of the cage. A socket may not be there yet.
func opensByName(cage Cage, path string) bool {
	if cage == nil || cage.IsSecret(path) || slices.Contains([]string{".sock", ".socket"}, filepath.Ext(path)) {
		return true
	}
	info, err := localfs.Lstat(path)
	return err == nil && info.Mode()&(fs.ModeSocket|fs.ModeNamedPipe|fs.ModeDevice) != 0
}

// WithOverride returns the snapshot of a server whose client replaces one of the lockfile's NAME=value entries.
// The value is then the user's, so first use doesn't cover it.
func (s Snapshot) WithOverride(overridden bool) Snapshot {
	s.overridden = overridden
	return s
}
