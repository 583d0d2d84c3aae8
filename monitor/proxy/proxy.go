// Package proxy runs a monitor. The monitor is a state machine with no I/O and no clock; a [Proxy] feeds it lines
// and ticks, and carries out what it decides: it starts and stops the server, passes lines on, and writes each
// decision to the audit log.
//
//	clients --Send--> Proxy (one monitor) --Conn--> server
//	        <--Sink--      ^ Version
//	                     Source
//
// A proxy knows nothing of cages or approvals. Its [Source] hands it a new [Version] of the server whenever a watched
// file changes, and the version's [Dialer] reaches the server. [Fixed] and [Stream] make a source of any function
// that returns a pipe.
//
// The proxies of one process form a [Group], which shares the audit log, standard output and standard error.
// Clients come in through [Proxy.Send] and [Proxy.Leave], and get their lines through a [Sink].
package proxy

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/monitor/mcp"
	"github.com/mcpcage/mcpcage/monitor/pending"
	"github.com/mcpcage/mcpcage/monitor/taint"
)

const (
	tickInterval = 250 * time.Millisecond
	// Under Options.Shared, a server that keeps failing stays down for this long.
	retryAfter = 30 * time.Second
	// While more than this waits for a slow client, the server isn't read.
	maxClientBacklog = mcp.MaxMessage
)

// An Outcome is how a proxy's server fared after its last start.
type Outcome int

// The outcomes, from best to worst.
const (
	Served     Outcome = iota
	Stopped            // it drifted, died or stopped answering
	NotStarted         // it couldn't be installed or caged, or waits for approval
)

// A Proxy carries out a monitor's actions. Whichever goroutine has an event steps the monitor itself,
// under the mutex. Nothing blocks there but the audit log, for a bounded time.
type Proxy struct {
	Builtin bool // see [Group.AddBuiltin]

	group    *Group
	source   Source
	version  atomic.Pointer[Version]
	log      *Log
	recorder *recorder
	running  sync.WaitGroup // the proxy's goroutines
	calls    atomic.Int64   // numbers the requests of Call

	watch         watch
	lastRejection string // as it was logged; guarded by the watch's mutex

	policyWatch watch
	policies    []lockfile.Policy // from the watched files; guarded by their watch's mutex

	mu          sync.Mutex
	monitor     *monitor.Monitor
	link        *link           // the server's current process, if any
	lastEnded   <-chan struct{} // closed when the last process has ended
	outcome     Outcome
	holds       holds
	quarantined bool // and what the server listed has been saved
}

func (p *Proxy) start() {
	g, v := p.group, p.Version()
	session := taint.Open(g.StateDir, g.Session)
	loggedSession := v.Redactor().Text(session.ID)
	p.log = newLog(p)
	p.recorder = newRecorder(p, loggedSession)

	config := monitor.Config{
		Waiting:     v.Refusal,
		Advice:      v.Advice,
		LockPath:    v.LockPath,
		Timeout:     g.Timeout,
		CallTimeout: g.CallTimeout,
		Prefixed:    g.Prefixed,
		Recheck:     g.Recheck,
		Policies:    p.policies,
		Places:      v.Places,
		Builtin:     p.Builtin,
	}
	config.AwaitsLateItems = true
	if p.Builtin {
		config.CallTimeout = math.MaxInt64
	}
	if g.Shared {
		config.RetryAfter = retryAfter
	}
	mark := &sessionTaint{session, loggedSession, p.Record, p.log.Printf}
	p.monitor = monitor.New(v.Entry, config, ops{p, mark})
	p.begin(v)
	p.log.shadowed(p.policies...)
	p.running.Go(p.keepTime)
}

// ops is the proxy's side of [monitor.Ops].
type ops struct {
	proxy *Proxy
	taint monitor.Taint
}

func (o ops) Record(r monitor.Record) error { return o.proxy.recorder.decision(r) }
func (o ops) Taint() monitor.Taint          { return o.taint }
func (o ops) Roots() []monitor.Root         { return o.proxy.Version().Roots() }
func (ops) Resolver() policy.Resolver       { return localfs.NewResolver() }
func (o ops) Now() time.Time                { return time.Now() }
func (o ops) MissingSecrets() []string      { return o.proxy.Version().MissingSecrets() }

func (o ops) HighFindings(locked, live *lockfile.Definitions) int {
	return o.proxy.Version().HighFindings(locked, live)
}

func (o ops) AskOnTerminal(q monitor.CallQuestion) (name string, allowed bool) {
	v := o.proxy.Version()
	call := pending.Call{
		Lock: v.LockPath, Digest: v.Digest, Server: v.Entry.Name,
		Owner: q.Owner, Kind: string(q.Kind), Name: q.Name, Arguments: string(q.Arguments), Why: q.Why,
	}
	name, allowed, err := call.Ask(o.proxy.group.StateDir)
	if err != nil {
		o.proxy.log.Problem(err)
	}
	return name, allowed
}

func (o ops) Question() *monitor.GrantQuestion {
	if !o.proxy.group.AskClient {
		return nil
	}
	return o.proxy.Version().Question()
}

func (p *Proxy) keepTime() {
	for ticks := time.Tick(tickInterval); ; {
		select {
		case <-p.group.closing:
			return
		case <-ticks:
			p.Reload()
			p.tick()
		}
	}
}

func (p *Proxy) close() Outcome {
	p.recorder.scanner.close()
	p.running.Wait()
	p.source.Close()
	pending.Prune(p.group.StateDir)
	p.mu.Lock() // a client may still be writing
	defer p.mu.Unlock()
	p.recorder.close()
	return p.outcome
}

// Version returns what is served now.
func (p *Proxy) Version() *Version { return p.version.Load() }

// Entry returns the current version's entry. Another version of mcp.lock gives another pointer.
func (p *Proxy) Entry() *lockfile.Entry { return p.Version().Entry }

// Prefix returns what clients put before the names of the server's tools and prompts.
func (p *Proxy) Prefix() string {
	if !p.group.Prefixed {
		return ""
	}
	return p.Entry().Server.Prefix
}

// Log returns the proxy's standard error.
func (p *Proxy) Log() *Log { return p.log }

// Record writes to the audit log what is no decision of the monitor, under this proxy's name.
func (p *Proxy) Record(r audit.Record) error { return p.recorder.append(r) }

// Send gives the monitor a client's line. An answer that needs no server has been delivered when it returns.
func (p *Proxy) Send(line monitor.FromClient) {
	p.Reload()
	p.step(nil, line)
	collectAfter(line.Line)
}

// Call sends a client's request and waits for its answer. If ctx ends first, the answer has no Line, and the request
// stays open until the client leaves.
func (p *Proxy) Call(ctx context.Context, c *monitor.Client, method string, params mcp.Object) monitor.ToClient {
	answer := make(chan monitor.ToClient, 1)
	to := SinkFunc(func(a monitor.ToClient) {
		if a.Last && len(answer) == 0 {
			answer <- a
		}
	})
	if ctx.Err() == nil {
		p.Send(monitor.FromClient{Line: mcp.Request(mcp.Int(p.calls.Add(1)), method, params), Client: c, Tag: to})
	}
	select {
	case <-ctx.Done():
		return monitor.ToClient{}
	case a := <-answer:
		return a
	}
}

// Leave cancels what a client has open.
func (p *Proxy) Leave(c *monitor.Client) { p.step(nil, monitor.ClientLeft{Client: c}) }

// OpenCalls returns the number of requests that wait for the server.
func (p *Proxy) OpenCalls() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.monitor.OpenCalls()
}

// tick counts a fixed interval, so that a machine's sleep isn't held against the server.
func (p *Proxy) tick() {
	if p.group.Out != nil {
		if queued, _ := p.group.Out.Backlog(); queued > maxClientBacklog {
			return // the server isn't being read, so its silence isn't its fault
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isConnected() && p.link.stalls(p.group.Timeout, p.monitor.MayBeBusy) {
		p.apply(stoppedReading)
	}
	p.apply(monitor.Tick{Elapsed: tickInterval})
}

func (p *Proxy) isConnected() bool { return p.link != nil && p.link.conn != nil }

// step applies an event, unless it comes from a link that has been stopped.
func (p *Proxy) step(from *link, ev monitor.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if from != nil && from != p.link {
		return
	}
	p.group.busy.Store(true)
	if from == nil && p.isConnected() && p.link.conn.Outdated() {
		p.apply(monitor.ServerOutdated{Reason: "a file or folder that its cage mounts was replaced"})
	}
	if from != nil && p.monitor.HasForwardedCalls() && from.conn.LosesWrites() {
		const reason = "a file or folder that it may write was replaced during the call, so its changes there may be lost"
		p.apply(monitor.ServerOutdated{Reason: reason, AtOnce: true}) // in place of the server's word that all went well
		return
	}
	p.apply(ev)
	if p.isConnected() && p.link.overflows() {
		p.apply(stoppedReading)
	}
}

// apply steps the monitor and carries out its actions. The caller holds the mutex.
func (p *Proxy) apply(ev monitor.Event) {
	actions := p.monitor.Step(ev)
	alone := p.monitor.OpenCalls() <= 1 // or else more lines will follow, which can share a write
	for _, action := range actions {
		switch a := action.(type) {
		case monitor.Decision:
			p.decided(a)
			if from, ok := ev.(monitor.FromServer); ok && a.Verdict == monitor.Drop && a.Rule == monitor.RuleMalformed {
				p.log.stray(from.Line)
			}
		case monitor.ToClient:
			if to, hasSink := a.Tag.(Sink); hasSink {
				to.Deliver(a)
			} else if p.group.Out != nil && a.Line != nil {
				send(p.group.Out, a.Line, alone)
			}
		case monitor.ToServer:
			send(p.link.out, a.Line, alone)
		case monitor.StoreApproval:
			p.running.Go(func() { p.storeApproval(a.Question) })
		case monitor.StartServer:
			p.link = p.startLink()
		case monitor.StopServer:
			p.link.stop()
			p.link = nil
		}
	}
	if p.link != nil && p.link.conn == nil && p.monitor.OpenCalls() > 0 {
		p.link.endTurn()
	}
}

func send(out *mcp.Writer, line []byte, alone bool) {
	if alone {
		out.SendNow(line)
	} else {
		out.Send(line)
	}
}

func (p *Proxy) decided(d monitor.Decision) {
	p.log.decision(d)
	if d.Live != nil { // before the refusal, which sends the user to `diff`
		err := p.Version().SaveQuarantine(d.Live)
		if err != nil {
			p.log.Problem(err)
		} else {
			p.quarantined = d.Verdict == monitor.Quarantine
		}
	}
	switch {
	case d.Verdict == monitor.Quarantine || d.Verdict == monitor.GiveUp:
		p.outcome = max(p.outcome, Stopped)
	case d.Rule == monitor.RuleComparison:
		p.outcome = Served
		p.link.compared = true
		p.link.endTurn()
	case d.Verdict == monitor.Allow && d.Name != "" && !d.FromServer:
		p.holds.lastCall = time.Now()
	}
}

// storeApproval stores a yes, reloads, and lets the monitor go on with the calls that waited for it.
func (p *Proxy) storeApproval(q *monitor.GrantQuestion) {
	err := q.Store()
	if err != nil {
		p.log.Problem(err)
	}
	p.ReloadSoon()
	p.Reload()
	p.step(nil, monitor.ApprovalStored{})
}
