package proxy

import (
	"io/fs"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A watch notices that one of its files has changed.
type watch struct {
	mu              sync.Mutex
	paths           []string
	seen            []fs.FileInfo
	checked, loaded time.Time
}

// start notes the files as they are.
func (w *watch) start(paths []string) {
	w.paths = paths
	w.changed()
}

// changed must be called with mu held.
func (w *watch) changed() bool {
	// Often enough that a call which follows `approve` sees it, and seldom enough that a stream of calls doesn't pay.
	const interval = time.Millisecond
	if time.Since(w.checked) < interval {
		return false
	}
	before := w.seen
	w.seen, w.checked = make([]fs.FileInfo, len(w.paths)), time.Now()
	for i, path := range w.paths {
		w.seen[i], _ = localfs.Stat(path)
	}
	return !slices.EqualFunc(before, w.seen, Unchanged)
}

// Unchanged reports whether two results of os.Stat, nil for a missing file, show the same contents.
func Unchanged(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// ReloadSoon has the next Reload ask the source, whether or not its files look changed.
func (p *Proxy) ReloadSoon() {
	p.watch.mu.Lock()
	defer p.watch.mu.Unlock()
	p.watch.seen, p.watch.checked = nil, time.Time{}
}

// Reload serves the source's next version if its files have changed. One that is broken or not approved,
// as in the middle of a rebase, leaves the last good version in use.
func (p *Proxy) Reload() {
	p.reloadPolicies()
	p.watch.mu.Lock()
	defer p.watch.mu.Unlock()
	// What was wrong may lie elsewhere, as a granted folder does that git hasn't written yet.
	const retryInterval = 2 * time.Second
	isRetry := p.lastRejection != "" && time.Since(p.watch.loaded) >= retryInterval
	if !p.watch.changed() && !isRetry {
		return
	}
	p.watch.loaded = time.Now()
	next, rejected := p.source.Reload(isRetry)
	p.logRejection(rejected)
	p.serve(next)
}

// logRejection logs each reason once, however often the reload is retried.
func (p *Proxy) logRejection(r *Rejection) {
	if r == nil {
		p.lastRejection = ""
		return
	}
	text := problem.Describe(r.Err).Text()
	if text == p.lastRejection {
		return
	}
	p.lastRejection = text
	if r.LockChanged {
		p.log.Printf("mcp.lock has changed but can't be used, so the last good version stays in use")
	}
	p.log.Problem(r.Err)
}

// serve makes a version the current one, and tells the monitor if it differs from the last.
func (p *Proxy) serve(next *Version) {
	old := p.Version()
	regranted, restart := next.Compare(old.Server)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.version.Store(next)
	lifted := p.quarantined && next.QuarantineLifted()
	sameRefusal := old.Refusal == next.Refusal && old.Advice == next.Advice
	if !lifted && !regranted && sameRefusal && reflect.DeepEqual(old.Entry, next.Entry) {
		return
	}
	p.begin(next)
	p.apply(monitor.LockChanged{Entry: next.Entry, Waiting: next.Refusal, Advice: next.Advice, Restart: restart})
	if p.isConnected() { // it is the same program, or it would have been stopped
		p.link.conn.Follow()
	}
}

// begin logs what a person should know of a version, and starts the outcome afresh.
func (p *Proxy) begin(v *Version) {
	p.outcome, p.quarantined = Served, false
	if v.Refusal != "" {
		if !v.Removed {
			p.outcome = NotStarted
		}
		p.log.Problem(v.Err)
		return
	}
	for _, note := range v.Notes() {
		p.log.Printf("%s", note)
	}
	p.log.shadowed(v.Entry.Policy)
}
