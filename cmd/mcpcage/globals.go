package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/monitor/proxy"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

const lockName = "mcp.lock"

// runtimes are what --runtime takes.
var runtimes = []string{
	string(sandbox.Auto), string(sandbox.Runc), string(sandbox.Docker), string(sandbox.Builtin), string(sandbox.Landlock),
	string(sandbox.Seatbelt),
}

// Globals are the flags of every command, and what every command gets to work with.
type Globals struct {
	LockPath string        `name:"lock" placeholder:"FILE" help:"The lockfile. Default: the nearest mcp.lock at or above the working folder."`
	Runtime  string        `placeholder:"NAME" help:"The cage's runtime: runc, docker, builtin, landlock, seatbelt, or auto for the first that works. Default: MCPCAGE_RUNTIME, or auto."`
	Timeout  time.Duration `default:"${timeout}" help:"Timeout for a server to start and list its definitions, and for you to answer a question."`

	machine host.Machine
	printer
	// orPersonal lets the personal lock stand in for a missing mcp.lock, even with no server named.
	// A check in CI mustn't pass that way.
	orPersonal bool
	// toServe lets mcp.lock be read through the cache.
	toServe bool
}

func defaults() kong.Vars {
	return kong.Vars{
		"timeout":      monitor.DefaultTimeout.String(),
		"call_timeout": monitor.DefaultCallTimeout.String(),
		"recheck":      monitor.DefaultRecheck.String(),
		"egress_hold":  proxy.DefaultHold.String(),
		"version":      versionLine(),
	}
}

func (g *Globals) findMachine() (err error) {
	runtime := cmp.Or(g.Runtime, os.Getenv("MCPCAGE_RUNTIME"))
	if runtime != "" && !slices.Contains(runtimes, runtime) {
		return problem.New("there is no runtime named %q", runtime).
			Hint("set --runtime or MCPCAGE_RUNTIME to auto, runc, docker, builtin, landlock or seatbelt")
	}
	if g.Timeout <= 0 {
		return problem.New("--timeout must be above zero").Hint("give a duration such as 30s or 5m")
	}
	g.machine, err = host.NewMachine(sandbox.Runtime(runtime), g.Timeout)
	return err
}

// findLock returns the path of mcp.lock. If none is found, that is where a new file would go.
func (g *Globals) findLock() (path string, found bool, err error) {
	if g.LockPath != "" {
		// A client's config isn't read by a shell, so "~" arrives as it is.
		path = host.Expand(g.LockPath, "${root}")
		localfs.TrustTarget(filepath.Dir(path)) // the file itself may be a project's link
		return path, true, nil
	}
	wd, err := os.Getwd()
	if err != nil {
		return "", false, err
	}
	for dir := wd; ; dir = filepath.Dir(dir) {
		path = filepath.Join(dir, lockName)
		switch _, err := localfs.Lstat(path); {
		case err == nil && dir == wd:
			return lockName, true, nil
		case err == nil && store.MayBePlanted(path, wd):
			return "", false, store.Planted(path)
		case err == nil:
			return path, true, nil
		case dir == filepath.Dir(dir):
			return lockName, false, nil
		}
	}
}

// findLockOf is findLock, but takes the personal lock where there is no other, or where only that has the named server.
func (g *Globals) findLockOf(names []string) (path string, found bool, err error) {
	path, found, err = g.findLock()
	personal := g.machine.PersonalLock()
	_, missing := localfs.Stat(personal)
	projectOnly := len(names) == 0 && (found || !g.orPersonal)
	if err != nil || missing != nil || g.LockPath != "" || projectOnly {
		return path, found, err
	}
	has := func(path string) (bool, error) {
		lock, err := g.load(path)
		return err == nil && slices.Contains(allNames(lock), names[0]), err
	}
	if len(names) > 0 {
		inProject, unreadable := has(path)
		if inPersonal, _ := has(personal); inProject || found && unreadable != nil || !inPersonal {
			return path, found, nil //nolint:nilerr // loading it again reports that
		}
	}
	return personal, true, nil
}

// openIfAny returns the lockfile of the named servers, or nil if there is none.
func (g *Globals) openIfAny(names ...string) (*lockfile.File, error) {
	path, found, err := g.findLockOf(names)
	if err != nil || !found {
		return nil, err
	}
	return g.load(path)
}

// open is openIfAny for a lockfile that must exist.
func (g *Globals) open(names ...string) (*lockfile.File, error) {
	lock, err := g.openIfAny(names...)
	if lock == nil && err == nil {
		return nil, noLock()
	}
	return lock, err
}

func (g *Globals) load(path string) (*lockfile.File, error) {
	if g.toServe {
		return g.machine.LoadToServe(path)
	}
	return lockfile.Load(path)
}

// openServers returns the named servers, or else all.
func (g *Globals) openServers(names []string, progress host.Progress) ([]*host.Server, error) {
	lock, err := g.open(names...)
	if err != nil {
		return nil, err
	}
	return g.machine.Servers(lock, names, progress)
}

// openSome is openServers for a command that needs at least one server.
func (g *Globals) openSome(names []string, progress host.Progress) ([]*host.Server, error) {
	lock, err := g.open(names...)
	if err != nil {
		return nil, err
	}
	return g.someOf(lock, names, progress)
}

func (g *Globals) someOf(lock *lockfile.File, names []string, progress host.Progress) ([]*host.Server, error) {
	if len(names)+len(lock.Names()) == 0 {
		return nil, host.NoServers(lock.Path())
	}
	return g.machine.Servers(lock, names, progress)
}

func allNames(lock *lockfile.File) []string { return append(lock.Names(), lock.AgentNames()...) }

// openBoth is openSome for a command that takes agents too. An agent's servers come with it.
func (g *Globals) openBoth(names []string, progress host.Progress) (_ []*host.Server, agents []string, err error) {
	lock, err := g.open(names...)
	if err != nil {
		return nil, nil, err
	}
	var ofServers []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.Contains(lock.AgentNames(), name) {
			ofServers = append(ofServers, name)
		} else if a, err := lock.Agent(name); err != nil {
			return nil, nil, err
		} else {
			agents, ofServers = append(agents, name), append(ofServers, a.Servers...)
		}
	}
	if len(names) == 0 {
		agents = lock.AgentNames()
	}
	servers, err := g.someOf(lock, ofServers, progress)
	return servers, agents, err
}

// openOne returns one server. Its name can be left out if mcp.lock has no other server.
func (g *Globals) openOne(name string, progress host.Progress) (*host.Server, error) {
	servers, err := g.openSome(strings.Fields(name), progress)
	if err != nil {
		return nil, err
	}
	if lock := servers[0].Lock(); len(servers) > 1 {
		return nil, problem.New("%s has %d servers", lock.Path(), len(lock.Names())).
			Hint("name just one of %s", strings.Join(lock.Names(), ", "))
	}
	return servers[0], nil
}

func noLock() error {
	return problem.New("there is no %s in this folder or above it", lockName).
		Hint("make it with `mcpcage lock --name NAME -- COMMAND...`").
		Hint("or name a lockfile with --lock FILE; a client's config needs its absolute path")
}
