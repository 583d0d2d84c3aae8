package host

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/approval"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/taint"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/monitor/wire"
	"github.com/mcpcage/mcpcage/sandbox/egress"
)

const (
	tickInterval = 250 * time.Millisecond
	// After the client's input ends, open calls get this long: a script may still be reading.
	drainTimeout = 2500 * time.Millisecond
	flushTimeout = time.Second
	// While more than this waits for a slow client, the server isn't read.
	maxClientBacklog = wire.MaxMessage
	// The client itself is read for longer, or the end of its input would go unseen.
	maxOwnBacklog = 4 * wire.MaxMessage
)

// An Outcome is how a proxy's server fared after its last start.
type Outcome int

// The outcomes, from best to worst.
const (
	Served     Outcome = iota
	Stopped            // it drifted, died or stopped answering
	NotStarted         // it couldn't be installed or caged, or waits for approval
)

// A Client is the other side of a proxy.
type Client struct {
	In       io.Reader
	Out, Log io.Writer
}

// A proxy carries out a monitor's actions. Whichever goroutine has an event
// steps the monitor itself, under the mutex. Nothing blocks there but the audit log, for a bounded time.
type proxy struct {
	ctx         context.Context // ends every link, even while the mutex is held
	serving     atomic.Pointer[serving]
	timeout     time.Duration
	client      *wire.Writer
	log         *proxyLog
	links       sync.WaitGroup
	recorder    *recorder
	policies    policyFiles
	connections *connections

	watch       watch
	lastProblem string // of a lock that wasn't taken up; guarded by the watch's mutex

	mu          sync.Mutex
	monitor     *monitor.Monitor
	link        *link           // the server's current process, if any
	lastGone    <-chan struct{} // closed when the last process has ended
	outcome     Outcome
	holds       holds
	quarantined bool // and what it listed has been saved
}

// Proxy serves the locked definitions to a client and passes on its calls, until
// the client's input ends or ctx does. When it returns, the server is gone.
func (s *Server) Proxy(ctx context.Context, c Client, callTimeout, holdFor time.Duration) (Outcome, error) {
	p := &proxy{ctx: ctx, timeout: s.Timeout, holds: holds{length: holdFor, hosts: map[egress.Host]hold{}}}
	p.watch.start(s)
	first, err := s.serving()
	if err != nil {
		return NotStarted, err
	}
	policies, err := p.policies.start(s.PolicyFiles)
	if err != nil {
		return NotStarted, err
	}
	p.serving.Store(first)
	p.client, p.log = wire.NewWriter(c.Out), newProxyLog(&p.serving, c.Log)
	p.monitor = monitor.New(monitor.Config{
		Entry: first.entry, Waiting: first.wait.refusal(), Timeout: s.Timeout, CallTimeout: callTimeout, LockPath: s.lockPath(),
	})
	p.monitor.CountFindings(func(locked, live *lockfile.Definitions) int { return p.serving.Load().highFindings(locked, live) })
	session := taint.Open(s.StateDir, s.Session)
	p.recorder = newRecorder(&p.serving, p.log, session)
	p.connections = newConnections(func() *Server { return p.serving.Load().Server }, p.recorder.append)
	p.connections.tell, p.connections.hold = p.connection, p.holdUntil
	places := Places(s.Lock)
	places.Grants = slices.Concat(s.Personal.Read, s.Personal.Write)
	p.monitor.Oversee(monitor.Oversight{Record: p.recorder.decision, Taint: p.recorder, Places: places, Policies: policies})
	p.begin(first)
	p.log.shadowed(policies...)
	inputEnded := make(chan struct{})
	go func() {
		defer close(inputEnded)
		p.pump(c.In, nil)
	}()
	p.run(ctx, inputEnded)

	p.step(nil, monitor.Closing{})
	p.client.Close()
	p.recorder.endScans()
	p.links.Wait()
	p.connections.close()
	p.mu.Lock() // the client may still be writing
	p.recorder.close()
	p.mu.Unlock()
	flush(ctx, p.client)
	flush(ctx, p.log.out)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.outcome, nil
}

func (p *proxy) run(ctx context.Context, inputEnded <-chan struct{}) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	var drained, poll <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.client.Done():
			return
		case <-drained:
			return
		case <-inputEnded:
			inputEnded, drained, poll = nil, time.After(drainTimeout), time.Tick(5*time.Millisecond)
		case <-poll:
		case <-ticker.C:
			p.reload()
			p.tick()
		}
		if inputEnded == nil && p.openCalls() == 0 {
			return
		}
	}
}

// flush closes w and waits for its queue to be written, as long as its reader keeps taking it.
func flush(ctx context.Context, w *wire.Writer) {
	w.Close()
	for {
		_, before := w.Backlog()
		select {
		case <-w.Done():
			return
		case <-time.After(flushTimeout):
		}
		if _, after := w.Backlog(); after == before || ctx.Err() != nil {
			return
		}
	}
}

func (p *proxy) openCalls() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.monitor.OpenCalls()
}

// tick counts a fixed interval, so that a machine's sleep isn't held against the server.
func (p *proxy) tick() {
	if queued, _ := p.client.Backlog(); queued > maxClientBacklog {
		return // the server isn't being read, so its silence isn't its fault
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link != nil && p.link.wedged(tickInterval, p.timeout) {
		p.apply(monitor.ServerFailed{Reason: wedgedReason})
	}
	p.apply(monitor.Tick{Elapsed: tickInterval})
}

// pump steps the monitor with each line from the client, or from a link's server.
func (p *proxy) pump(r io.Reader, from *link) {
	limit := maxClientBacklog
	if from == nil {
		limit = maxOwnBacklog
	}
	for lines := wire.NewReader(r); ; {
		p.client.Wait(limit)
		line, err := lines.Next()
		switch oversize := errors.Is(err, wire.ErrOversize); {
		case err != nil && !oversize:
			return
		case from == nil:
			p.reload()
			p.step(nil, monitor.FromClient{Line: line, Oversize: oversize})
		default:
			p.step(from, monitor.FromServer{Line: line, Oversize: oversize})
		}
	}
}

// step applies an event, unless it comes from a link that has been stopped.
func (p *proxy) step(from *link, ev monitor.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if from != nil && from != p.link {
		return
	}
	if from == nil && p.link != nil && p.link.process != nil && p.link.process.Uncovered() {
		p.apply(monitor.ServerOutdated{Reason: "a file that its cage hides or protects was replaced"})
	}
	p.apply(ev)
	if p.link != nil && p.link.overflowing() {
		p.apply(monitor.ServerFailed{Reason: wedgedReason})
	}
}

func (p *proxy) apply(ev monitor.Event) {
	for _, action := range p.monitor.Step(ev) {
		switch a := action.(type) {
		case monitor.Decision:
			p.decided(a)
		case monitor.ToClient:
			p.client.Send(a.Line)
		case monitor.ToServer:
			p.link.out.Send(a.Line)
		case monitor.StartServer:
			p.link = p.startLink()
		case monitor.StopServer:
			p.link.stop()
			p.link = nil
		}
	}
}

func (p *proxy) decided(d monitor.Decision) {
	p.log.decision(d)
	if d.Live != nil { // before the refusal, which sends the user to `diff`
		if err := p.serving.Load().SaveDrift(approval.Quarantined, d.Live); err != nil {
			p.log.problem(err)
		} else {
			p.quarantined = d.Verdict == monitor.Quarantine
		}
	}
	switch {
	case d.Verdict == monitor.Quarantine || d.Verdict == monitor.GiveUp:
		p.outcome = max(p.outcome, Stopped)
	case d.Rule == monitor.RuleComparison:
		p.outcome, p.link.compared = Served, true
	case d.Verdict == monitor.Allow && d.Name != "" && !d.FromServer:
		p.holds.lastCall = time.Now()
	}
}
