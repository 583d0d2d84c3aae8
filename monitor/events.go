package monitor

import (
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
)

// An Event is something that happened to the proxy.
type Event interface{ event() }

// FromClient is a line from the client. Step may change Line, and doesn't keep it.
type FromClient struct {
	Line     []byte
	Oversize bool // Line is only an excerpt, as a mcp.Reader gives it
	// Client is nil where a monitor has only one client.
	Client *Client
	// Tag, if not nil, comes back in each [ToClient] that belongs to this line.
	Tag any
}

// A Client is one of several that share a monitor. Its pointer identifies it, from its first line until [ClientLeft].
type Client struct {
	// Owner is the same for the clients that may answer each other's questions, as those with one credential.
	Owner string
	// Taint replaces [Ops].Taint, unless it is nil.
	Taint Taint
	// Tag comes back in each [ToClient] that has no line's tag to carry.
	Tag any
}

// ClientLeft cancels a client's calls and subscriptions.
type ClientLeft struct{ Client *Client }

// FromServer is a line from the server's current process. Step may change
// Line, and doesn't keep it.
type FromServer struct {
	Line     []byte
	Oversize bool // Line is only an excerpt, as a mcp.Reader gives it
}

// ServerStarted answers [StartServer]: the process is ready to be written to.
type ServerStarted struct {
	// UserLocale says that the process's time zone, language, working folder or git name is not as it was when locked.
	// See [Monitor.NeedsReferenceLocale].
	UserLocale bool
	// TemporaryFolder is the process's TMPDIR, if that is this run's own.
	TemporaryFolder string
	// CagePaths is for [lockfile.Definitions.WithCagePaths].
	CagePaths map[string]string
}

// ServerFailed says that the server couldn't start, exited or stopped reading.
type ServerFailed struct {
	// Reason is shown to the client, so it must hold none of the server's text.
	Reason string
	// Waits says that the server didn't start, for want of an approval or a granted file. That counts as no failure.
	Waits bool
}

// ServerOutdated says that the process must get no further call.
// The next call starts another process, which counts as no restart.
type ServerOutdated struct {
	// Reason is shown to the client, as for [ServerFailed].
	Reason string
	// AtOnce stops the process now, and so fails its open calls.
	AtOnce bool
}

// RequestLost says that a request to a remote server will get no answer.
type RequestLost struct {
	ID int64 // 0 if the loss concerns no request
	// Reason is shown to the client, as for [ServerFailed]. Detail is only logged.
	Reason, Detail string
	// Untaken says that the server certainly didn't act on it.
	Untaken bool
	// Expired says that the server has ended the session. An untaken call is sent again, once, in a new one.
	Expired bool
	// Final says that a handshake would fare no better in another revision of the protocol.
	Final bool
}

// ServerReconnected says that a connection to a remote server broke, so that a change may have gone unannounced.
type ServerReconnected struct{}

// LockChanged replaces the server's entry. That lifts a quarantine, and the client is told which lists changed.
type LockChanged struct {
	Entry *lockfile.Entry
	// Waiting and Advice are as in [Config].
	Waiting, Advice string
	// Restart says that the server's cage has changed in a way that Entry doesn't show.
	Restart bool
}

// PoliciesChanged replaces [Config].Policies.
type PoliciesChanged struct{ Policies []lockfile.Policy }

// Tick says that time has passed. Timeouts are as exact as ticks are frequent.
type Tick struct{ Elapsed time.Duration }

// Closing says that the proxy is ending. Every open request is answered.
type Closing struct{}

func (FromClient) event()        {}
func (ClientLeft) event()        {}
func (RequestLost) event()       {}
func (ServerReconnected) event() {}
func (FromServer) event()        {}
func (ServerStarted) event()     {}
func (ServerFailed) event()      {}
func (ServerOutdated) event()    {}
func (LockChanged) event()       {}
func (PoliciesChanged) event()   {}
func (Tick) event()              {}
func (Closing) event()           {}

// An Action is something that the proxy must do.
type Action interface{ action() }

// ToClient is a line to write to the client. It ends in a newline.
type ToClient struct {
	Line []byte
	// Tag is that of the [FromClient] which it belongs to, or else that of its [Client].
	Tag any
	// Last says that nothing more comes for that request. If a tagged request was cancelled, Line is nil.
	Last bool
	// OwnQuestion says that the input which a result requires is a form of mcpcage's, and none of the server's.
	OwnQuestion bool
	// Code is that of an error, or -32602 for the result that refuses a tool's arguments.
	Code int64
	// Refused is the ground, if it is the monitor's own refusal.
	Refused Rule
}

// ToServer is a line to write to the server. It ends in a newline.
type ToServer struct{ Line []byte }

// StartServer asks for a new process. [ServerStarted] or [ServerFailed] must follow.
type StartServer struct{}

// StopServer asks to end the process. No more events may come from it.
type StopServer struct{}

// A Decision is what the monitor made of a message or of the server. It comes
// before the actions that carry it out. Its strings may hold a client's or a
// server's text, unescaped, but never an argument's value or a result.
type Decision struct {
	Verdict Verdict
	Rule    Rule
	// Request numbers the client's requests from 1, and joins a call's decisions. It is 0 for anything else.
	Request    int64
	FromServer bool // it is about a message from the server
	Method     string
	Name       string // the tool, prompt or resource URI
	Reason     string
	// MayHaveActed says that a call which is denied has failed at the server, and so may have had its effect.
	MayHaveActed bool
	Changes      []lockfile.Change     // from a comparison
	Live         *lockfile.Definitions // what the server listed, if Changes has drift
}

func (ToClient) action()    {}
func (ToServer) action()    {}
func (StartServer) action() {}
func (StopServer) action()  {}
func (Decision) action()    {}

// A Verdict is the outcome of a [Decision].
type Verdict string

// The verdicts.
const (
	Allow      Verdict = "allow"      // answered from mcp.lock, or passed on
	Deny       Verdict = "deny"       // answered with a refusal
	Ask        Verdict = "ask"        // held until the user says yes
	Drop       Verdict = "drop"       // neither passed on nor answered
	Quarantine Verdict = "quarantine" // the server has drifted, and is stopped
	GiveUp     Verdict = "give-up"    // the server has failed, and is stopped; a later call may start it again
)

// A Rule is the ground of a [Decision].
type Rule string

// The rules.
const (
	RuleLock        Rule = "lock"         // mcp.lock has it, or answers it
	RuleAnswer      Rule = "answer"       // a result for an open call
	RuleError       Rule = "error"        // the server's error for an open call
	RuleProgress    Rule = "progress"     // progress of an open call
	RuleAllowed     Rule = "allowed"      // the entry's allow key lets it pass
	RuleComparison  Rule = "comparison"   // live definitions against locked ones
	RuleUnknownItem Rule = "unknown-item" // mcp.lock doesn't have it
	RuleArguments   Rule = "arguments"
	RuleNotAllowed  Rule = "not-allowed" // a method or feature that is denied by default
	RuleMalformed   Rule = "malformed"
	RuleUnrequested Rule = "unrequested" // an answer or progress for no open call
	RuleQuarantined Rule = "quarantined"
	RuleUnavailable Rule = "unavailable"
	RuleLimit       Rule = "limit"
	RuleReload      Rule = "reload"     // mcp.lock changed
	RuleUnapproved  Rule = "unapproved" // see Config.Waiting
	RuleCancelled   Rule = "cancelled"
	RulePolicy      Rule = "policy"
	RuleTaint       Rule = "taint"
	RuleApproved    Rule = "approved"   // the user said yes to this call
	RuleUnrecorded  Rule = "unrecorded" // see Ops.Record
)
