// Package monitor is the reference monitor between an MCP client and one locked
// server. It is a state machine with no I/O and no clock: an [Event] goes in
// and [Action]s come out.
//
// The client gets definitions only from mcp.lock. The server gets a call only
// if it names a locked item, its arguments pass the locked schema, and the
// server's live definitions have been compared with mcp.lock. Either side may
// speak any supported revision of the protocol. Nothing else passes in either direction
// but what the entry's allow key names. Several clients can share a monitor; see [Client].
// Policy, taint and the audit record come last; see [Ops].
//
// "Modern" means revision 2026-07-28 of the protocol, which has no handshake and in which a server asks for input
// in a result. "Legacy" means the earlier revisions. Those are the two eras.
package monitor

import (
	"cmp"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/monitor/internal/capture"
	"github.com/mcpcage/mcpcage/render/problem"
)

// Error codes of the monitor's own refusals.
const (
	CodeQuarantined = -31001
	CodeDenied      = -31002
	CodeUnavailable = -31003
)

// Defaults for a [Config].
const (
	DefaultTimeout     = 2 * time.Minute
	DefaultCallTimeout = 10 * time.Minute
	DefaultRecheck     = 5 * time.Minute
)

// Config holds the settings of a Monitor that are not in mcp.lock.
type Config struct {
	// LockPath goes into the commands that refusals suggest. It may be empty.
	LockPath string
	// Timeout is how long the server may take to list its definitions. The
	// user has as long to answer a question.
	Timeout time.Duration
	// CallTimeout is how long one call may go without an answer or progress.
	CallTimeout time.Duration
	// Waiting, if not empty, keeps the server from starting, and is the sentence that refuses each call.
	// Advice follows it for the client, and stays out of the audit log.
	Waiting, Advice string

	// Policies hold in addition to the entry's own. See also [PoliciesChanged].
	Policies []lockfile.Policy
	Places   policy.Places

	// Prefixed has clients see the server's tools and prompts under its prefix.
	Prefixed bool
	// Recheck is how often a remote server is compared again.
	Recheck time.Duration
	// RetryAfter, if not zero, is how long a server that keeps failing stays down. Otherwise that is for good.
	RetryAfter time.Duration
	// AwaitsLateItems gives a new process a few seconds to list the locked items that it lacks. Calls wait meanwhile.
	AwaitsLateItems bool
	// Builtin says that the server is part of mcpcage, and has no entry in mcp.lock. Each call tells it the client's
	// Owner, in the parameter [OwnerParam], and its progress messages reach the client.
	Builtin bool
}

// OwnerParam can't be forged, since the params of a forwarded call are rebuilt from known keys.
const OwnerParam = "mcpcage/owner"

type state int

const (
	idle      state = iota // not started, or to be started again
	starting               // StartServer is out
	comparing              // calls wait
	ready
	stopped // until mcp.lock changes; calls get Monitor.refusal
)

// A Monitor guards one server. It is not safe for concurrent use.
type Monitor struct {
	entry    *lockfile.Entry
	config   Config
	ops      Ops
	catalog  *catalog
	policies *policy.Set
	actions  []Action

	state   state
	session *capture.Session
	refusal refusal
	closed  bool
	changes []lockfile.Change // as of the last comparison

	resources changedResources

	now      time.Duration // the sum of all ticks
	failures int

	downFor    time.Duration // the time since it was stopped
	backingOff bool          // it is stopped for Config.RetryAfter

	requests int64
	calls    calls
	peers    map[*Client]*peer
	prompts  []*prompt
	inputs   []*input
	locale   localeCheck
	grants   grantRequests
	offers   []*offer // all that were made

	process
	idleRelists int // since a call was last forwarded
}

// A process holds what is known of one run of the server, or of one session with a remote one.
type process struct {
	outdated        string // why it must be replaced, if it must
	temporaryFolder string // its own
	cagePaths       map[string]string
	startedAt       time.Time
	upFor           time.Duration // the time that it has been ready

	comparingFor, silentFor    time.Duration
	pinged                     bool
	compared                   bool // at least once
	sinceCompared, settlingFor time.Duration
	expired                    bool
	expiredFor                 time.Duration

	late lateItems

	blocks []block // that happened outside any call

	caller         *peer // the first
	otherCallers   bool
	cancelledCalls []cancelledCall
	logLevel       level            // the lowest that a legacy server was told
	watching       map[string]int64 // by URI, the request that subscribed to it
	sentToURL      map[string]*peer // by id, who was sent to a server's URL
}

// New returns a monitor whose server is not started yet. No monitor runs without an audit log, so ops is required.
func New(e *lockfile.Entry, c Config, ops Ops) *Monitor {
	if ops == nil {
		panic("monitor: New needs Ops")
	}
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	c.CallTimeout = cmp.Or(c.CallTimeout, DefaultCallTimeout)
	c.Recheck = cmp.Or(c.Recheck, DefaultRecheck)
	m := &Monitor{
		entry:   e,
		config:  c,
		ops:     ops,
		catalog: newCatalog(e, c.Prefixed),
		calls:   calls{all: map[*call]bool{}, byServerID: map[int64]*call{}, byState: map[string]*call{}},
		peers:   map[*Client]*peer{},
	}
	m.compilePolicies()
	if c.Waiting != "" {
		m.wait(c.Waiting, c.Advice)
	}
	return m
}

// Step applies one event and returns what must happen next, in order.
// A decision always comes before the actions that carry it out.
func (m *Monitor) Step(ev Event) []Action {
	switch ev := ev.(type) {
	case FromClient:
		m.fromClient(ev)
	case ClientLeft:
		m.leave(ev.Client)
	case RequestLost:
		m.lost(ev)
	case ServerReconnected:
		m.reconnected()
	case FromServer:
		if m.running() {
			m.fromServer(ev)
		}
	case ServerStarted:
		if m.state == starting {
			m.locale.userLocale, m.temporaryFolder = ev.UserLocale, ev.TemporaryFolder
			m.startedAt, m.cagePaths = m.ops.Now(), ev.CagePaths
			m.state, m.comparingFor = comparing, 0
			m.advance()
		}
	case ServerFailed:
		failures := m.failures
		if ev.Waits {
			m.failures-- // which giveUp adds again
		}
		m.serverFailed(ev.Reason, "")
		if ev.Waits {
			m.failures = failures
		}
	case ServerOutdated:
		m.outdated = ev.Reason
		if ev.AtOnce {
			m.stopIfOutdated()
		}
	case LockChanged:
		m.lockChanged(ev)
	case PoliciesChanged:
		m.policiesChanged(ev.Policies)
	case Blocked:
		m.noteBlock(ev)
	case ApprovalStored:
		m.grants.storing--
	case Tick:
		m.tick(ev.Elapsed)
	case Closing:
		m.close()
	}
	m.releaseHeld()
	m.releaseAnswers()
	m.renewSession()
	m.release()
	actions := m.actions
	m.actions = nil
	return actions
}

// HasForwardedCalls reports whether the server is working on a call.
func (m *Monitor) HasForwardedCalls() bool { return len(m.calls.byServerID) > 0 }

// OpenCalls returns the number of requests that wait for the server.
func (m *Monitor) OpenCalls() (n int) {
	for _, p := range m.peers {
		n += len(p.calls)
	}
	return n
}

func (m *Monitor) since(moment time.Duration) time.Duration { return m.now - moment }

func (m *Monitor) running() bool { return m.state == comparing || m.state == ready }

func (m *Monitor) allows(f lockfile.Feature) bool { return m.entry.Server.Allows(f) }

// command spells an mcpcage command for this project, for a person to run.
func (m *Monitor) command(words ...string) string {
	if m.config.LockPath != "" {
		words = append(words, "--lock", m.config.LockPath)
	}
	for i, word := range words {
		words[i] = problem.ShellWord(word)
	}
	return "`mcpcage " + strings.Join(words, " ") + "`"
}

func (m *Monitor) name() string { return m.entry.Name }

// brief shortens a name that a client or the server chose.
func brief(name string) string { return problem.Shorten(name, 200, "...") }
