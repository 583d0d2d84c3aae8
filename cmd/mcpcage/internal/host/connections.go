package host

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/httpclient"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/sandbox/egress"
)

// Rules returns where the server may connect, with this machine's personal grants.
func (s *Server) Rules() lockfile.HostRules { return s.Granted().HostRules() }

// connections follows what a server's relays do in one run of mcpcage.
type connections struct {
	server func() *Server
	write  func(audit.Record) error
	// tell gets each event before it takes effect, and whether the event is news. hold may be nil.
	tell func(e egress.Event, isNews bool)
	hold func(lockfile.Host) time.Time

	relay atomic.Pointer[egress.Relay] // the latest

	mu       sync.Mutex
	refusals *audit.Limiter
	told     map[egress.Event]time.Time
}

func newConnections(server func() *Server, write func(audit.Record) error) *connections {
	refusals := audit.NewLimiter("connections that failed", 500, write)
	return &connections{server: server, write: write, refusals: refusals, told: map[egress.Event]time.Time{}}
}

// ownConnections is for a command that runs without a proxy. end signs what was recorded.
func ownConnections(s *Server, tell func(egress.Event)) (_ *connections, end func()) {
	log := audit.Open(audit.Folder(s.machine.StateDir))
	c := newConnections(func() *Server { return s }, func(r audit.Record) error {
		r.Server, r.Lock = s.name, s.lock.AbsPath()
		return log.Append(r)
	})
	c.tell = func(e egress.Event, isNews bool) {
		if isNews {
			tell(e)
		}
	}
	return c, func() {
		c.close()
		_ = log.Close() // the next writer signs what this one couldn't
	}
}

func (c *connections) newRelay(s *Server, bound []egress.Secret) (*egress.Relay, error) {
	// A server with no host gets the user's CAs too, since it may be allowed one while it runs.
	relay, err := egress.New(egress.Config{
		Rules: s.Rules(), Secrets: bound, Certificates: httpclient.UserCertificates(), Record: c.record, Hold: c.hold,
		WillHold: func(h lockfile.Host) { // a server may answer as soon as it is connected
			c.tell(withoutSecrets(c.server(), egress.Event{Host: h, Verdict: egress.Held, Cause: egress.Unlisted}), false)
		},
	})
	c.relay.Store(relay)
	return relay, err
}

func (c *connections) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals.EndMinute()
}

// The rule of an event that stands for a connection which was refused because it couldn't be recorded.
const unrecorded egress.Cause = "unrecorded"

func (c *connections) record(e egress.Event) (err error) {
	s := c.server()
	e = withoutSecrets(s, e)
	skip, isNews := c.throttle(e)
	if !skip {
		host := net.JoinHostPort(cmp.Or(e.Host.Name, "[REDACTED:name]"), strconv.Itoa(int(e.Host.Port)))
		err = c.write(audit.Record{
			Event: audit.Connection, Host: host, Decision: string(e.Verdict), Rule: string(e.Cause), Reason: e.Detail,
		})
	}
	if err != nil && e.Verdict == egress.Allowed {
		e.Verdict, e.Cause, e.Detail = egress.Refused, unrecorded, ""
		_, isNews = c.throttle(e)
	}
	if isNews {
		_ = egress.NoteAttempt(s.machine.StateDir, s.lock.AbsPath(), s.name, e) // the log has it too
	}
	c.tell(e, isNews)
	return err
}

// withoutSecrets redacts the parts of an event that the server chose. It ignores case, which a secret loses in a host
// name or a header's name.
func withoutSecrets(s *Server, e egress.Event) egress.Event {
	values := s.Variables().secretTexts()
	holdsSecret := func(text string) bool {
		text = strings.ToLower(text)
		return slices.ContainsFunc(values, func(v string) bool { return strings.Contains(text, strings.ToLower(v)) })
	}
	if holdsSecret(e.Host.Name) && !slices.Contains(s.Rules().Allow, e.Host) {
		e.Host.Name = ""
	}
	if holdsSecret(e.Detail) {
		e.Detail, e.Entry = "[REDACTED:server-secret]", ""
	}
	if _, err := lockfile.ParseSecret(e.Entry); err != nil {
		e.Entry = ""
	}
	return e
}

// throttle reports whether an event exceeds the log's rate, and whether a person has yet to hear of it.
func (c *connections) throttle(e egress.Event) (skip, isNews bool) {
	const maxNewsAMinute = 50
	if e.Verdict == egress.Allowed {
		return false, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for old, when := range c.told {
		// A hold that follows a refusal is news, and so is its end.
		if time.Since(when) > time.Minute || old.Host == e.Host && old.Cause == e.Cause && old.Verdict != e.Verdict {
			delete(c.told, old)
		}
	}
	e.Detail, e.Entry = "", ""
	if _, told := c.told[e]; !told && len(c.told) < maxNewsAMinute {
		c.told[e], isNews = time.Now(), true
	}
	return c.refusals.Overflows(), isNews
}

// recordPort records that this machine's programs are about to reach a port of the cage.
func (c *connections) recordPort(port lockfile.Port) error {
	return c.write(audit.Record{
		Event: audit.Listen, Host: "localhost:" + strconv.Itoa(int(port.Machine)), Decision: "allow",
		Reason: "this machine's programs may reach port " + strconv.Itoa(int(port.Cage)) + " of the cage",
	})
}
