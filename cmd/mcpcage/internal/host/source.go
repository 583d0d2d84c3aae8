package host

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/monitor/proxy"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A Group is the proxies of some servers of one lock, which is read once for all of them.
type Group struct {
	*proxy.Group
	servers      []*Server   // as they were at the start
	startedStale func() bool // the lock changed before the proxies began to watch it

	mu       sync.Mutex
	lock     *lockfile.File
	lockInfo fs.FileInfo
}

// Start readies a proxy for each server. It needs at least one server.
func Start(ctx context.Context, servers []*Server, o proxy.Options) (*Group, error) {
	first := servers[0]
	g := &Group{servers: servers}
	g.startedStale = sync.OnceValue(func() bool { return !isCurrent(first.lock) })
	var sources []proxy.Source
	for _, s := range servers {
		proxied := *s
		proxied.proxied = true
		sources = append(sources, &source{group: g, first: &proxied})
	}
	o.StateDir, o.Timeout = first.machine.StateDir, first.machine.Timeout
	o.PolicyFiles, o.PersonalPolicy, o.Renderer = first.options.PolicyFiles, PersonalPolicy(), renderer{}
	var err error
	g.Group, err = proxy.Start(ctx, sources, o)
	return g, err
}

type renderer struct{}

func (renderer) Title(c lockfile.Change) string         { return render.Title(c) }
func (renderer) ShadowWarning(p lockfile.Policy) string { return render.ShadowWarning(p) }
func (renderer) Findings(result []byte) []string        { return findings.InResult(result) }

// Agent returns an agent as the lock has it now, with the flags that the servers were given.
func (g *Group) Agent(name string) (*Agent, error) {
	lock, err := g.loadLock()
	if err != nil {
		return nil, err
	}
	first := g.servers[0]
	a, err := first.machine.Propose(lock, first.name, first.config, first.options).Agent(name)
	_, hasKey := a.keys[a.Config.Provider]
	if err == nil && !hasKey {
		err = problem.New("the agent %q has been given another provider since this endpoint started", name).
			Hint("start `mcpcage serve` again")
	}
	return a, err
}

// loadLock also checks that no server is handed a model's key.
func (g *Group) loadLock() (*lockfile.File, error) {
	lock, err := g.readLock()
	keys := g.servers[0].options.keys
	if err != nil || len(keys) == 0 {
		return lock, err
	}
	var servers []*Server
	for _, s := range g.servers {
		if now, err := s.In(lock); err == nil {
			servers = append(servers, now)
		}
	}
	return lock, keys.check(servers)
}

func (g *Group) readLock() (*lockfile.File, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	first := g.servers[0]
	info, _ := localfs.Stat(first.lock.Path())
	if len(g.servers) > 1 && g.lock != nil && proxy.Unchanged(info, g.lockInfo) {
		return g.lock, nil
	}
	lock, err := first.machine.LoadToServe(first.lock.Path())
	g.lock, g.lockInfo = lock, info
	return lock, err
}

// isCurrent reports whether the lock's file still holds its text.
func isCurrent(lock *lockfile.File) bool {
	f, err := localfs.Open(lock.Path())
	if err != nil {
		return false
	}
	defer f.Close()
	for rest, buffer := lock.Text(), make([]byte, 32<<10); ; {
		n, err := f.Read(buffer)
		if err != nil || n > len(rest) || string(buffer[:n]) != rest[:n] {
			return errors.Is(err, io.EOF) && rest == ""
		}
		rest = rest[n:]
	}
}

// A source is the [proxy.Source] of one server.
type source struct {
	group       *Group
	first       *Server
	proxy       *proxy.Proxy
	connections *connections
	earlyHosts  earlyHosts
	hasAnswered atomic.Bool  // the current process has answered a call
	cage        atomic.Value // as the log last described it
}

func (src *source) current() *serving { return src.proxy.Version().Server.(*serving) }

func (src *source) Files() []string {
	m := src.first.machine
	return append(src.first.Memory().Files(src.first.name), m.Store().Path(), store.Malware.In(m.StateDir))
}

func (src *source) Open(p *proxy.Proxy) *proxy.Version {
	src.proxy = p
	src.connections = newConnections(func() *Server { return src.current().Server }, p.Record)
	src.connections.tell, src.connections.hold = src.reportEgress, src.holdUntil
	s, _ := src.first.ReadPersonal() // again, since the file may have changed before the proxy began to watch it
	v, err := src.load(s)
	if err != nil {
		v = src.unservable(s, err)
	}
	v.Places = Places(s.lock)
	v.Places.Grants = slices.Concat(s.personal.Read, s.personal.Write)
	if src.group.startedStale() {
		p.ReloadSoon()
	}
	return v
}

func (src *source) Close() { src.connections.close() }

func (src *source) Reload(isRetry bool) (*proxy.Version, *proxy.Rejection) {
	old := src.current()
	_, err := localfs.Stat(old.lock.Path())
	isGone := isRetry && errors.Is(err, fs.ErrNotExist) // editors and git take it away for a moment
	lock, err := src.group.loadLock()
	if isGone || lock != nil && !slices.Contains(lock.Names(), old.name) {
		return old.removed(), nil
	}
	var next *proxy.Version
	if err == nil {
		next, err = src.loadAgain(old, lock)
	}
	if err == nil {
		return next, nil
	}

	// Personal grants that were taken away go all the same.
	kept, version := *old, *src.proxy.Version()
	kept.Server, _ = old.ReadPersonal()
	version.Server = &kept
	wait, waits := errors.AsType[*WaitError](err)
	rejection := &proxy.Rejection{Err: err, LockChanged: !waits || !wait.OnlyForTheStore()}
	return cmp.Or(kept.refusingMalware(), &version), rejection
}

// loadAgain loads a server from a newer lock, with the flags that it was first given.
func (src *source) loadAgain(old *serving, lock *lockfile.File) (*proxy.Version, error) {
	s, err := old.In(lock)
	if err != nil {
		return nil, err
	}
	next, err := src.load(s)
	switch {
	case err != nil:
		return nil, err
	case old.options.FromLine && !reflect.DeepEqual(old.config.LineKeys().Settings(), s.config.LineKeys().Settings()):
		return nil, problem.New("another line has taken the id %q", old.name).
			Hint("give each line its own --id, or none")
	case next.Waits && src.proxy.Version().Refusal == "":
		return nil, next.Err
	}
	return next, nil
}
