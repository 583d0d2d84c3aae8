// Package egress relays a cage's TCP connections to the hosts that are listed, and to no others.
//
// Only a listed name is resolved, and the address that was checked is the one that is dialled. A
// connection that starts as TLS must name its host in the handshake, and one that starts as HTTP in each request.
//
// For a host that has a [Secret], the relay is a broker: the cage gets a placeholder and a CA made
// for this run, and the relay ends TLS, fills the real value in, and makes its own connection.
package egress

import (
	"context"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/httpclient"
)

const (
	maxOpen = 1024
	// Each connection costs a record, so a flood of them is slowed.
	burst, perSecond = 2000, 100
)

// Config describes a relay. All of it may be left out.
type Config struct {
	Rules   lockfile.HostRules
	Secrets []Secret // each also allows its host

	// Record is told of each event before it takes effect. If it fails, the connection is not made.
	Record func(Event) error
	// Hold returns until when a connection to an unlisted name waits for [Relay.SetRules].
	// It may be asked several times for one.
	Hold func(lockfile.Host) time.Time
	// WillHold, if not nil, is told of such a connection before the program has it. Record is told only afterwards.
	WillHold func(lockfile.Host)

	// Certificates are CAs in PEM, which the broker and the cage trust besides the system's.
	Certificates []byte
	// These default to the system's resolver, a plain dialer, and http.ProxyFromEnvironment.
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	Proxy   func(*http.Request) (*url.URL, error)
}

// A Relay serves one cage. It is safe for concurrent use.
type Relay struct {
	config    Config
	authority *authority // nil without secrets
	roots     func() *x509.CertPool
	pace      *rate.Limiter
	working   sync.WaitGroup

	mu      sync.Mutex
	rules   lockfile.HostRules
	changed chan struct{} // closed when the rules are replaced
	open    map[*connection]bool
	closed  bool
}

// New returns a relay. It holds nothing until it is used.
func New(c Config) (*Relay, error) {
	if c.Record == nil {
		c.Record = func(Event) error { return nil }
	}
	if c.Resolve == nil {
		c.Resolve = func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	if c.Dial == nil {
		c.Dial = new(net.Dialer).DialContext
	}
	if c.Proxy == nil {
		c.Proxy = http.ProxyFromEnvironment
	}
	r := &Relay{config: c, changed: make(chan struct{}), open: map[*connection]bool{}}
	r.pace = rate.NewLimiter(perSecond, burst)
	r.roots = sync.OnceValue(func() *x509.CertPool { return httpclient.Roots(c.Certificates) })
	r.SetRules(c.Rules)
	var err error
	if len(c.Secrets) > 0 {
		r.authority, err = newAuthority(c.Secrets)
	}
	return r, err
}

// SetRules releases the held connections that are now allowed, and ends the open ones that no longer are.
func (r *Relay) SetRules(rules lockfile.HostRules) {
	for _, s := range r.config.Secrets {
		rules.Allow = append(slices.Clip(rules.Allow), s.Host)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.open {
		lostPrivate := len(c.host.CoveredBy(r.rules.Private)) > 0 && len(c.host.CoveredBy(rules.Private)) == 0
		if r.rules.Allows(c.host) && (!rules.Allows(c.host) || lostPrivate) {
			c.abort()
		}
	}
	close(r.changed)
	r.rules, r.changed = rules, make(chan struct{})
}

// Rules returns those in force, with the secrets' hosts, and a channel that is closed when they change or
// the relay is closed.
func (r *Relay) Rules() (lockfile.HostRules, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rules, r.changed
}

// Certificates returns the CAs, in PEM, that the cage must trust besides the system's.
func (r *Relay) Certificates() []byte {
	if r.authority == nil {
		return r.config.Certificates
	}
	return slices.Concat(r.authority.pem, r.config.Certificates)
}

// Accepts reports whether Serve would relay or hold a connection. If not, it records the refusal.
func (r *Relay) Accepts(name string, port uint16) bool {
	c := r.begin(nil, destination(name, port))
	if c == nil {
		return false
	}
	defer r.end(c)
	if rules, _ := r.Rules(); rules.Allows(c.host) {
		return true
	}
	if time.Now().Before(c.holdUntil()) {
		if r.config.WillHold != nil {
			r.config.WillHold(c.host)
		}
		return true
	}
	c.note(Refused, Unlisted, "")
	return false
}

// Serve relays a connection that was meant for this name or address, and returns when it has ended.
func (r *Relay) Serve(conn net.Conn, name string, port uint16) {
	c := r.begin(conn, destination(name, port))
	if c == nil {
		reset(conn)
		return
	}
	defer r.end(c)
	if c.serve() {
		_ = conn.Close()
	} else {
		reset(conn)
	}
}

// Close ends all connections, and waits until nothing more will be recorded.
func (r *Relay) Close() {
	r.mu.Lock()
	r.closed = true
	for c := range r.open {
		c.abort()
	}
	r.mu.Unlock()
	r.SetRules(lockfile.HostRules{})
	r.working.Wait()
}

// begin returns nil if the relay takes no more.
func (r *Relay) begin(conn net.Conn, host lockfile.Host) *connection {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return nil
	}
	c := &connection{Relay: r, cage: conn, host: host}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	full := len(r.open) >= maxOpen
	r.working.Add(1)
	r.open[c] = true
	r.mu.Unlock()
	if full {
		c.note(Refused, Limit, "")
		r.end(c)
		return nil
	}
	return c
}

func (r *Relay) end(c *connection) {
	c.cancel()
	r.mu.Lock()
	delete(r.open, c)
	r.mu.Unlock()
	r.working.Done()
}
