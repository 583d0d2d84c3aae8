package host

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// A Server is one server of a lock, on this machine. It never changes after [Machine.Resolve], so goroutines may share
// it. The methods that start with With return a changed copy.
type Server struct {
	machine Machine
	lock    *lockfile.File
	name    string
	config  lockfile.Server
	options Options
	entry   func() (*lockfile.Entry, error) // checked at first use, since that is slow for a large entry
	pins    *Pins                           // nil for those of the entry

	personal    lockfile.Grants
	personalErr error

	proxied    bool     // its hints are read in another folder
	restricted bool     // it is listed without approval, and gets nothing of the user's
	fetched    *fetched // shared by all copies, so that each redacts what any has read
}

// Options say how one command uses a server.
type Options struct {
	// Strict wants a person's approval even at first use.
	Strict bool
	// FromLine says that a run line gave the server's code and grants, which no change of the lock may then replace.
	FromLine bool
	// AsClient takes a stored secret to be used even if this process has a variable for it, as a client may not.
	AsClient bool
	// AllowFallback lets the server start without the supervisor. The machine doesn't remember that.
	AllowFallback bool
	// Pasted holds values for variables that the lock passes through, in place of this process's own.
	Pasted map[string]string
	// EnvFile and PolicyFiles are the proxy's flags, if given.
	EnvFile     map[string]string
	PolicyFiles []string
	// Progress may be nil.
	Progress Progress

	keys ModelKeys // see TakeModelKeys
}

// Progress is told what a server is waiting for. An empty step means that the server is done.
type Progress func(server, step string)

// Resolve returns a server as the lock has it, with this machine's personal grants. If those can't be read, or the
// entry is damaged, [Server.Entry] says so.
func (m Machine) Resolve(lock *lockfile.File, name string, o Options) (*Server, error) {
	config, err := lock.Server(name)
	if err != nil {
		return nil, err
	}
	s, _ := m.Propose(lock, name, config, o).ReadPersonal()
	s.pins = nil
	return s, nil
}

// Propose returns a server with keys that the lock may not have yet. It has no pins and no personal grants.
func (m Machine) Propose(lock *lockfile.File, name string, config lockfile.Server, o Options) *Server {
	return &Server{
		machine: m, lock: lock, name: name, config: config, options: o, pins: &Pins{},
		entry:   sync.OnceValues(func() (*lockfile.Entry, error) { return lock.Entry(name) }),
		fetched: &fetched{values: map[string][]string{}},
	}
}

// Servers resolves the named servers, or else all, sorted. progress may be nil.
func (m Machine) Servers(lock *lockfile.File, names []string, progress Progress) (servers []*Server, err error) {
	if len(names) == 0 {
		names = lock.Names()
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		s, err := m.Resolve(lock, name, Options{Progress: progress})
		if err != nil {
			return nil, err
		}
		servers = append(servers, s)
	}
	return servers, nil
}

// Machine returns the machine that the server runs on.
func (s *Server) Machine() Machine { return s.machine }

// Lock returns the version of mcp.lock that the server belongs to.
func (s *Server) Lock() *lockfile.File { return s.lock }

// Name returns the server's name in the lock.
func (s *Server) Name() string { return s.name }

// Config returns the server's keys, without personal grants.
func (s *Server) Config() lockfile.Server { return s.config }

// Personal returns the grants that this machine adds.
func (s *Server) Personal() lockfile.Grants { return s.personal }

// Entry returns the server's entry in the lock, or why the server can't be run from that.
func (s *Server) Entry() (*lockfile.Entry, error) {
	entry, err := s.entry()
	return entry, cmp.Or(err, s.personalErr)
}

// In resolves the server in another version of its lock, with the same options.
func (s *Server) In(lock *lockfile.File) (*Server, error) {
	next, err := s.machine.Resolve(lock, s.name, s.options)
	if err == nil {
		next.fetched, next.proxied = s.fetched, s.proxied
	}
	return next, err
}

// With returns a copy with other options. change may replace their maps and slices, but not write to them.
func (s Server) With(change func(*Options)) *Server {
	change(&s.options)
	return &s
}

// WithConfig returns a copy with other keys.
func (s Server) WithConfig(config lockfile.Server) *Server {
	s.config = config
	return &s
}

// WithPins returns a copy that runs other code.
func (s Server) WithPins(pins Pins) *Server {
	s.pins = &pins
	return &s
}

// WithPersonal returns a copy with other personal grants.
func (s Server) WithPersonal(grants lockfile.Grants) *Server {
	s.personal = grants
	return &s
}

// ReadPersonal returns a copy with the personal grants that its program has now, or after an error, with none.
func (s Server) ReadPersonal() (*Server, error) {
	s.personal, _, s.personalErr = s.Memory().Personal(s.name, s.config.Settings())
	return &s, s.personalErr
}

// Progress announces a slow step, or with "", that the server is done.
func (s *Server) Progress(step string) {
	if s.options.Progress != nil {
		s.options.Progress(s.name, step)
	}
}

// Command spells an mcpcage command for this server, to quote in a hint.
func (s *Server) Command(words string, afterName ...string) string {
	return s.LockCommand(strings.Join(append([]string{words, s.name}, afterName...), " "))
}

// LockCommand spells an mcpcage command for all of the server's lock, to quote in a hint.
func (s *Server) LockCommand(words string) string { return commandFor(s.lock, s.proxied, words) }

// commandFor names the lock unless the hint is read in the lock's folder, since another lock may have the same names.
func commandFor(lock *lockfile.File, readElsewhere bool, words string) string {
	if lock.Path() != "mcp.lock" || readElsewhere {
		words += " --lock " + problem.ShellWord(lock.AbsPath())
	}
	return "`mcpcage " + words + "`"
}

// Expand reads an argument or a variable's value as the lock means it: ${root} is
// the project folder, and "~" at the start, or after a flag's "=", is the home folder.
func Expand(text, root string) string {
	flag, value := launcher.CutFlag(text)
	if value == "~" || strings.HasPrefix(filepath.ToSlash(value), "~/") {
		value = sandbox.Home() + value[1:]
	}
	return lockfile.ExpandRoot(flag+value, root)
}

func expandAll(list []string, root string) (expanded []string) {
	for _, text := range list {
		expanded = append(expanded, Expand(text, root))
	}
	return expanded
}

// Check reports what would keep the server from starting, as far as that is quick to know.
func (s *Server) Check() error {
	if s.IsRemote() {
		return nil
	}
	code := s.Code()
	switch {
	case code.Err != nil:
		return s.named(code.Err)
	case len(s.config.InstallScripts) > 0 && (!code.IsPackage || code.Request.Python):
		return s.named(problem.New("install_scripts is only for a server from an npm package").Hint("remove that key"))
	}
	return s.named(sandbox.Check(s.Cage()))
}

// Describe fills in what a report says of the server's settings and code.
func (s *Server) Describe(r *render.Server) {
	code := s.Code()
	r.Name, r.Config, r.Age = s.name, s.config, code.Age
	r.Packages, r.ImageDigest, r.Provenance.Record = len(code.Packages), code.ImageDigest, code.Publisher
	if main, err := install.MainPackage(code.Request, code.Packages); code.IsPackage && err == nil {
		r.Package, r.Version, r.Commit = install.Named(code.Request, code.Packages).Name, main.Version, main.Commit
		r.Provenance.IsCurrent = code.Publisher.Covers(main)
	}
	r.Personal, r.Policy = s.personal, s.lock.Policy().For(s.name)
	r.Memory = cmp.Or(s.config.MemoryBytes(), sandbox.DefaultMemory)
	r.Pids = cmp.Or(s.config.Pids, sandbox.DefaultPids)
}

// named puts the server's name before an error, if there is one.
func (s *Server) named(err error) error {
	if err != nil {
		return fmt.Errorf("%q: %w", s.name, err)
	}
	return nil
}

// Granted returns the server's keys with this machine's personal grants added.
func (s *Server) Granted() lockfile.Server {
	c, p := s.config, s.personal
	c.Read = slices.Concat(ReadsBeside(c, p.Write, s.lock.Root()), p.Read)
	c.Write = slices.Concat(c.Write, p.Write)
	c.Env = append(withoutVariables(c.Env, p.Env), p.Env...)
	// A variable of the same name would hand over what the lock has brokered.
	c.Env = withoutVariables(c.Env, SecretNames(c))
	c.Egress = slices.Concat(c.Egress, p.Egress)
	c.EgressPrivate = slices.Concat(c.EgressPrivate, p.EgressPrivate)
	if c.AllowNet || p.AllowNet || c.Uncaged {
		c.Egress, c.EgressPrivate = nil, nil
	}
	c.Listen = lockfile.AddOnce(slices.Clone(c.Listen), p.Listen...)
	c.AllowNet = c.AllowNet || p.AllowNet
	c.AllowSensitiveMount = c.AllowSensitiveMount || p.AllowSensitiveMount
	return c
}

// ReadsBeside returns the reads of keys, except those that would keep the server's own data read-only now that its very
// folder is given for writing. A wider write may be meant for other files. A read inside a write of keys is meant to
// keep a path read-only, and stays.
func ReadsBeside(keys lockfile.Server, writes []string, root string) []string {
	if len(writes) == 0 || len(keys.MountAt) > 0 {
		return keys.Read
	}
	resolve := func(grant string) string { return sandbox.Resolve(Expand(grant, root), root) }
	return slices.DeleteFunc(slices.Clone(keys.Read), func(read string) bool {
		path := resolve(read)
		holdsIt := func(write string) bool {
			below, inside := store.Below(path, resolve(write))
			return inside && below != "."
		}
		isItsFolder := func(write string) bool { return resolve(write) == filepath.Dir(path) }
		return slices.ContainsFunc(writes, isItsFolder) && !slices.ContainsFunc(keys.Write, holdsIt) &&
			!sandbox.IsSecret(path) && recipes.IsOwnData(keys, path, resolve)
	})
}

// Findings returns those that after adds to before, which may be nil.
func (s *Server) Findings(before, after *lockfile.Definitions) []findings.Finding {
	scanner := findings.Scanner{Server: s.config, Root: s.lock.Root(), Others: map[string]string{}}
	code, redact := s.Code(), s.Variables().Redact
	for _, name := range s.lock.Names() {
		// After a run line is edited, the personal lock has the server's package under its old name too.
		config, _ := s.lock.Server(name)
		other, _, _ := launcher.Parse(config.Command)
		isFormerLine := s.lock.Path() == s.machine.PersonalLock() && code.IsPackage && code.Request.Name == other.Name
		if name == s.name || isFormerLine {
			continue
		}
		for _, tool := range s.lock.ToolNames(name) {
			scanner.Others[tool], scanner.Others[strings.ToLower(tool)] = name, name
		}
	}
	found := scanner.Added(before, after)
	for i := range found {
		f := &found[i]
		f.Name, f.Field, f.Match = redact(f.Name), redact(f.Field), redact(f.Match)
	}
	return found
}

// IsRemote reports whether the server is reached by its URL, and so has no code or cage here.
func (s *Server) IsRemote() bool { return s.config.URL != "" }
