package clients

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// This file keeps a project's entry working in other checkouts, and says what of this checkout its server will lack.

// lockHasPortably reports whether a variable of a project's entry spells out this machine's project or home folder,
// where mcp.lock has the same value for any machine. The entry's value would win, also in a teammate's clone.
func (e *entry) lockHasPortably(keys lockfile.Server, v variable) bool {
	name, isForServer := strings.CutPrefix(v.name, host.EnvPrefix)
	return isForServer && e.file.project != "" && slices.ContainsFunc(keys.Env, func(entry string) bool {
		value, isSet := strings.CutPrefix(entry, name+"=")
		if !isSet || !namesOwnFolder(value) || e.literal(v.value) != v.value || value == v.value {
			return false
		}
		isSameIn := func(dir string) bool { return filepath.ToSlash(host.Expand(value, dir)) == filepath.ToSlash(v.value) }
		return (isSameIn(e.file.project) || isSameIn(resolved(e.file.project))) && !e.envFileSets(name)
	})
}

// envFileSets reports whether the entry's file of variables has one, which would then win over mcp.lock.
func (e *entry) envFileSets(name string) bool {
	in, _ := e.inner()
	path := cmp.Or(e.envFile, in.EnvFile.Path)
	if e.isProxy() {
		path = e.line().flags["--env-file"]
	}
	values, _ := host.ReadEnvFile(e.pathOf(path, e.workDir())) // a file that can't be read sets nothing
	_, isSet := values[name]
	return isSet
}

// namesOwnFolder reports whether a value in mcp.lock has the project folder or the home folder.
func namesOwnFolder(value string) bool {
	return strings.Contains(value, "${root}") || strings.HasPrefix(value+"/", "~/")
}

// hasOwnPaths reports whether a proxy's entry has a variable that is better left to mcp.lock.
func (r *row) hasOwnPaths() bool {
	return len(r.servers) == 1 && r.entry.isProxy() &&
		slices.ContainsFunc(r.entry.env, func(v variable) bool { return r.entry.lockHasPortably(r.servers[0].Config(), v) })
}

// dropOwnPaths takes this machine's folders out of the new entry, and warns of those that must stay.
func (s *step) dropOwnPaths() {
	keys := s.Report.Config
	if !s.row.bare {
		keys = s.row.servers[0].Config()
	}
	s.to.env = slices.DeleteFunc(s.to.env, func(v variable) bool { return s.lockHasPortably(keys, v) })
	for _, v := range s.to.env {
		if s.file.project != "" && strings.Contains(filepath.ToSlash(v.value)+"/", filepath.ToSlash(s.file.project)+"/") {
			s.warn("%s keeps this checkout's path in the entry, which is wrong in another; write it from the project folder",
				v.name)
		}
	}
}

// warnOfEnvFiles says which files of variables the server's own script will find hidden.
func (s *step) warnOfEnvFiles() {
	keys, root := s.Report.Config, resolved(cmp.Or(s.file.project, s.workDir()))
	if keys.Image != "" || keys.URL != "" || s.workDir() == "" || s.proxysEnvFile() != "" {
		return
	}
	words := s.words()
	for i := range words {
		words[i], _ = s.guess(words[i])
	}
	for _, path := range (launcher.Call{Dir: resolved(s.workDir()), Words: words}).EnvFiles() {
		isGrant := func(grant string) bool { return sandbox.Resolve(host.Expand(grant, root), root) == resolved(path) }
		isHidden := sandbox.IsSecret(resolved(path)) && !slices.ContainsFunc(slices.Concat(keys.Read, keys.Write), isGrant)
		name, inProject := store.Below(resolved(path), root)
		if !inProject || !isHidden {
			continue
		}
		s.warn("the server's script seems to load %s, which its cage hides, so it would run WITHOUT THOSE VARIABLES; "+
			"to show it that file, run %s", name, lockLine(s.lock, s.Name, "--read "+problem.ShellWord(path)))
	}
}
