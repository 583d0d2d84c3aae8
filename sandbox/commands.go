package sandbox

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// cageCommands has a symlink to each granted program, because a script finds its own files only from its real path.
// Init makes the links, in the one writable folder that no grant can replace.
const cageCommands = "/dev/shm/.bin"

// commands are the programs in a cage's grants that the server may run by name.
type commands struct {
	links       map[string]string // by their paths in the cage
	first, last []string          // the folders for PATH, before and after the system's
	mounts      []grant.Mount     // the programs' interpreters and installations
	userBase    string            // PYTHONUSERBASE, if a program has packages there
}

// findCommands looks only at what is read-only, so that the server can't choose what is mounted or what runs.
// included has the paths of the programs that come with the server's interpreter, by their names.
func findCommands(c Config, policy *grant.Policy, granted []grant.Mount, included map[string]string) (found commands) {
	found.links = map[string]string{}
	if c.image() != "" || len(c.Read)+len(included) == 0 {
		return found
	}
	for name, path := range included {
		found.links[filepath.Join(cageCommands, name)] = path
	}
	isWritable := func(path string) bool {
		return slices.ContainsFunc(granted, func(m grant.Mount) bool {
			return m.Access == grant.Writable && grant.Within(path, m.Path)
		})
	}
	folders := program.SearchPath()
	for _, name := range c.Read {
		spelled := filepath.Clean(grant.Absolute(name, c.Root))
		path := grant.ResolveExisting(spelled)
		// The project's files need no approval, so they must not lead to further mounts, or replace a system's program.
		inProject := grant.Within(spelled, c.Root) || grant.Within(path, c.Root)
		switch {
		case isWritable(spelled) || isWritable(path) || !grant.Shows(granted, path):
		case filepath.Base(path) == "bin":
			folders = append(folders, path)
		case !program.IsProgram(path):
			if !inProject {
				folders = append(folders, filepath.Join(path, "bin"))
			}
		case inProject && filepath.Base(filepath.Dir(path)) == "bin":
			found.last = append(found.last, filepath.Dir(path))
		case !inProject:
			found.add(spelled, c.Root, policy, granted)
		}
	}
	if len(found.links) > 0 {
		found.first = slices.Insert(found.first, 0, cageCommands)
	}
	for _, dir := range folders {
		isShown := slices.ContainsFunc(granted, func(m grant.Mount) bool { return grant.Within(dir, m.Path) })
		if !isShown || isWritable(dir) {
			continue
		}
		if info, err := localfs.Stat(dir); err == nil && info.IsDir() {
			found.last = append(found.last, dir)
		}
	}
	return found
}

// add links a program, and shows what it needs to run. If a part can't be shown, the calls that need it fail.
func (found *commands) add(path, root string, policy *grant.Policy, granted []grant.Mount) {
	prog, err := program.ResolveGranted(path, root)
	if err != nil {
		prog = &program.Program{Path: grant.ResolveExisting(path)}
	}
	names := []string{filepath.Base(path)}
	if prog.Path == path { // a personal grant is stored with its links resolved
		names = append(names, program.Names(path, root)...)
	}
	for _, name := range names {
		found.links[filepath.Join(cageCommands, name)] = prog.Path
	}
	found.userBase = cmp.Or(found.userBase, prog.UserBase)
	for _, need := range prog.Needs {
		if grant.Shows(granted, grant.ResolveExisting(need)) {
			continue
		}
		mounts, _ := policy.ResolveProgram(need)
		found.mounts = append(found.mounts, mounts...)
	}
	for _, dir := range prog.Dirs {
		if !slices.Contains(grant.SystemFolders, dir) {
			found.first = append(found.first, dir)
		}
	}
}

// addUserBase lets Python find the user's packages that the cage shows, unless the server could add to them.
func addUserBase(base string, granted []grant.Mount, env map[string]string) {
	lib := grant.ResolveExisting(filepath.Join(base, "lib"))
	isWritable := slices.ContainsFunc(granted, func(m grant.Mount) bool {
		return m.Access == grant.Writable && (grant.Within(lib, m.Source) || grant.Within(m.Source, lib))
	})
	if base != "" && !isWritable {
		env["PYTHONUSERBASE"] = base
	}
}

// around returns a value for PATH that has the commands too.
func (found commands) around(path string) string {
	return strings.Join(slices.Concat(found.first, []string{path}, found.last), ":")
}
