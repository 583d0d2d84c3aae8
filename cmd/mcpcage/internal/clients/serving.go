package clients

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// A Use is an entry of a client's config that starts servers of a lock.
type Use struct {
	// Servers are the names that the entry asks for. There are none if it serves the whole lock.
	Servers []string
	entry   *entry
}

// A RunReader returns the servers of s's lock that a run line with no --id serves, when it is started in dir.
type RunReader func(s *host.Server, args []string, dir string) []string

// UsesOf finds the entries that start this server's lock, among the user's configs and those of the lock's project.
// A config that can't be read has none. Without readRun, run lines with no --id are left out.
func UsesOf(s *host.Server, readRun RunReader) (uses []Use) {
	m, search := s.Machine(), Search{Project: s.Lock().Root()}
	isPersonal := s.Lock().AbsPath() == resolved(m.PersonalLock())
	if isPersonal {
		search.Project = ""
	}
	places, _ := search.places(thisSystem())
	for _, at := range places {
		f := at.read()
		for _, e := range f.entries {
			if f.problem != nil || e.problem != nil || !e.namesMcpcage() {
				continue
			}
			switch l := e.line(); {
			case l.command == "run" && isPersonal && l.flags["--id"] != "":
				uses = append(uses, Use{[]string{l.flags["--id"]}, e})
			case l.command == "run" && isPersonal && readRun != nil:
				args := slices.Clone(e.args)
				for i := range args {
					args[i], _ = e.guess(args[i])
				}
				if names := readRun(s, args, e.workDir()); len(names) > 0 {
					uses = append(uses, Use{names, e})
				}
			case l.command == "proxy":
				servers, _ := e.proxied(m) // which names a server whose entry is damaged, too
				if len(servers) > 0 && servers[0].Lock().AbsPath() == s.Lock().AbsPath() {
					uses = append(uses, Use{strings.Fields(l.flags["--name"]), e})
				}
			}
		}
	}
	return uses
}

// String names the entry and its config.
func (u Use) String() string {
	return fmt.Sprintf("the entry %s in %s", u.entry.name, tildePath(u.entry.file.path))
}

// Obstacle says why [Use.Remove] is not for this entry, or returns "".
func (u Use) Obstacle() string {
	switch {
	case u.entry.file.supplier != nil:
		return "others maintain that file"
	case len(u.entry.path) == 0:
		return "it is the whole file, which you can delete"
	}
	return ""
}

// Remedy says what a person can do about an entry whose server is gone.
func (u Use) Remedy() string {
	if u.entry.isProxy() {
		return "take it out, or " + u.entry.unwrapRemedy()
	}
	return "take it out"
}

// Remove takes the entry out of its config, and leaves the rest of that file as it is.
func (u Use) Remove() error {
	return u.entry.file.update(func(f *file) ([]byte, error) {
		// In a list, its place changes when an earlier entry is removed.
		i := slices.IndexFunc(f.entries, func(e *entry) bool {
			return e.problem == nil && e.same(u.entry.launch) && e.folder == u.entry.folder &&
				(e.name == u.entry.name || f.client.listsServers && e.node.Equal(u.entry.node))
		})
		switch {
		case i < 0 && f.find(u.entry.path) == nil:
			return nil, nil
		case i < 0:
			return nil, errors.New("the entry was changed meanwhile")
		}
		doc := f.doc.Clone()
		err := doc.Remove(f.entries[i].path)
		return doc.Bytes(), err
	})
}

// WithEntries returns copies of a lock's servers that have the variables which their clients' entries give them.
// A value that only the client can work out is left out.
func WithEntries(servers []*host.Server) []*host.Server {
	servers = slices.Clone(servers)
	for i, given := range givenTo(servers, (*entry).addGiven) {
		servers[i] = servers[i].With(func(o *host.Options) { o.EnvFile = given })
	}
	return servers
}

// FillLacking is [WithEntries] for servers that mcpcage starts with no client. It fills only the variables and secrets
// that have no value here. They count as pasted, so that each is kept out of mcp.lock whatever its name is.
func FillLacking(servers []*host.Server) []*host.Server {
	servers = slices.Clone(servers)
	for i, given := range givenTo(servers, (*entry).addTrusted) {
		lacking := servers[i].Variables().Lacking()
		maps.DeleteFunc(given, func(name, _ string) bool { return !slices.Contains(lacking, name) })
		servers[i] = servers[i].With(func(o *host.Options) {
			maps.Copy(given, o.Pasted)
			o.Pasted = given
		})
	}
	return servers
}

// givenTo returns what add finds in the entries of each server, or nil if none takes a variable.
func givenTo(servers []*host.Server, add func(*entry, map[string]string, *host.Server)) (all []map[string]string) {
	takesVariables := func(s *host.Server) bool { return len(s.Granted().Env)+len(host.SecretNames(s.Config())) > 0 }
	if !slices.ContainsFunc(servers, takesVariables) {
		return nil
	}
	uses := UsesOf(servers[0], nil)
	for _, s := range servers {
		given := map[string]string{}
		for _, u := range uses {
			if !u.entry.disabled && (len(u.Servers) == 0 || slices.Contains(u.Servers, s.Name())) {
				add(u.entry, given, s)
			}
		}
		all = append(all, given)
	}
	return all
}

// addTrusted is addGiven for an entry that no client has accepted. An approval covers only a variable's name, and
// anyone may have changed a project's entry since. So that can't fill a variable from another or from a file outside
// the project, and gives only keys, since an address could send the user's own key elsewhere.
func (e *entry) addTrusted(given map[string]string, s *host.Server) {
	if e.file.isUsers {
		e.addGiven(given, s)
		return
	}
	values := map[string]string{}
	if path := e.line().flags["--env-file"]; path != "" {
		path = resolved(e.pathOf(path, e.workDir()))
		if _, inProject := store.Below(path, resolved(s.Lock().Root())); inProject {
			inFile, _ := host.ReadEnvFile(path, s) // a file that can't be read gives nothing
			maps.Copy(values, inFile)
		}
	}
	for _, v := range e.env {
		name, isForServer := strings.CutPrefix(v.name, host.EnvPrefix)
		if value, settled := e.fillKnown(v.value); isForServer && settled && value != "" {
			values[name] = value
		}
	}
	for name, value := range values {
		if sensitive.IsSecretName(name) || slices.Contains(host.SecretNames(s.Config()), name) {
			given[name] = value
		}
	}
}

// addGiven adds the variables that a proxy's entry gives one of its servers.
func (e *entry) addGiven(given map[string]string, s *host.Server) {
	if path := e.line().flags["--env-file"]; path != "" {
		values, _ := host.ReadEnvFile(e.pathOf(path, e.workDir()), s) // a file that can't be read gives nothing
		maps.Copy(given, values)
	}
	for _, v := range e.env {
		name, isForServer := strings.CutPrefix(v.name, host.EnvPrefix)
		if value, sure := e.guess(v.value); isForServer && sure && value != "" {
			given[name] = value
		}
	}
}
