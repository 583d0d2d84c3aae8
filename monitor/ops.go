package monitor

import (
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/monitor/internal/capture"
)

// Ops is all that a monitor needs of the world while it decides. The methods run during [Monitor.Step],
// before any of that step's actions, and must not call the monitor.
type Ops interface {
	// Record writes a decision down. If that fails, the call or the result is not passed on.
	Record(Record) error
	// Taint returns the mark of the clients that have none of their own. Their other monitors share it.
	Taint() Taint
	// Roots returns the granted folders, of which a server may learn if mcp.lock allows roots.
	Roots() []Root
	// Resolver returns what tells a policy rule where the paths of one call lead.
	Resolver() policy.Resolver
	// Question returns what to ask the user about a server that waits for approval, or nil to refuse the call.
	Question() *GrantQuestion
	// AskOnTerminal is for a call that needs a yes which its client can't ask for. It uses up a yes that a person has
	// given to this very call. Without one, it returns what `mcpcage approve` takes to give one, or "".
	AskOnTerminal(CallQuestion) (name string, allowed bool)
	// MissingSecrets names the server's secrets that have no value here.
	MissingSecrets() []string
	// HighFindings counts the strong signs of hidden instructions that live adds. It is negative if it can't say.
	HighFindings(locked, live *lockfile.Definitions) int
	// Now returns the time, to recognise it in a server's definitions. Timeouts go by [Tick].
	Now() time.Time
}

// A CallQuestion is a call that needs a yes, and the reason.
type CallQuestion struct {
	Owner     string // see [Client]
	Kind      lockfile.Kind
	Name      string
	Arguments []byte // the same for every order of their keys, and with no needless escapes
	Why       string
}

// A Root is a granted folder, as absolute paths outside the cage and inside.
type Root = capture.Root

// Taint is the mark that a client has been given untrusted text.
type Taint interface {
	// Mark stores it, with words that name the source for a person.
	Mark(source string) error
	// Source returns those words, or "" if there is no mark. A mark that can't be read counts as set.
	Source() string
}
