package egress

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
)

// A connection is one of the cage's.
type connection struct {
	*Relay
	cage   net.Conn // nil for a call of Relay.Accepts
	host   lockfile.Host
	ctx    context.Context
	cancel context.CancelFunc

	secrets    []Secret // those that are bound to the host
	addresses  []netip.Addr
	unresolved error // why there are none; a proxy may still know the name
}

func (c *connection) abort() {
	c.cancel()
	if c.cage != nil {
		reset(c.cage)
	}
}

// reset ends a connection so that its peer sees a failure, and not an end.
func reset(conn net.Conn) {
	if tcp, ok := conn.(interface{ SetLinger(seconds int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

// note records what holds whether or not it can be written down.
// Once a connection is aborted, its failures are not news.
func (c *connection) note(v Verdict, cause Cause, detail string) {
	if v != Failed || c.ctx.Err() == nil {
		_ = c.config.Record(Event{Host: c.host, Verdict: v, Cause: cause, Detail: detail})
	}
}

// holdUntil holds no address: programs try those to learn where they run, and would take a held connection for a made
// one. The same goes for a metadata service's name.
func (c *connection) holdUntil() time.Time {
	if c.config.Hold == nil || c.host.Name == "" || c.host.IsAddress() || IsMetadata(c.host.Name) {
		return time.Time{}
	}
	return c.config.Hold(c.host)
}

// admit waits, if it may, until the host is listed.
func (c *connection) admit() (lockfile.HostRules, bool) {
	rules, changed := c.Rules()
	if rules.Allows(c.host) {
		return rules, true
	}
	until := c.holdUntil()
	if time.Now().Before(until) {
		_ = c.config.Record(Event{Host: c.host, Verdict: Held, Cause: Unlisted, Until: until})
	}
	held, cancel := context.WithDeadline(c.ctx, until)
	defer cancel()
	for held.Err() == nil {
		select {
		case <-changed:
			rules, changed = c.Rules()
			if rules.Allows(c.host) {
				return rules, true
			}
		case <-held.Done():
		}
	}
	c.note(Refused, Unlisted, "")
	return rules, false
}

// serve reports whether the connection ended in good order.
func (c *connection) serve() bool {
	rules, ok := c.admit()
	if !ok || c.pace.Wait(c.ctx) != nil {
		return false
	}
	allowed := Event{Host: c.host, Verdict: Allowed, Cause: Listed}
	for _, s := range c.config.Secrets {
		if len(c.host.CoveredBy([]lockfile.Host{s.Host})) > 0 {
			c.secrets, rules.Allow = append(c.secrets, s), []lockfile.Host{s.Host}
			allowed.Cause, allowed.Detail = Brokered, strings.TrimPrefix(allowed.Detail+", "+s.Name, ", ")
		}
	}
	if refused := c.resolve(rules); refused.IsValid() {
		e := Event{Host: c.host, Verdict: Refused, Cause: Private, Target: OwnNetwork}
		e.Detail = "the name resolves to " + refused.String()
		if isMetadataAddress(refused) {
			e.Target = MetadataService
		}
		_ = c.config.Record(e)
		return false
	}
	return c.config.Record(allowed) == nil && c.carry()
}

// resolve sets the addresses that may be dialled. If the name has some and none may, it returns the most telling.
func (c *connection) resolve(rules lockfile.HostRules) (refused netip.Addr) {
	if c.host.IsAddress() {
		for _, h := range c.host.CoveredBy(rules.Allow) {
			c.addresses = append(c.addresses, netip.MustParseAddr(h.Name))
		}
		return refused
	}
	limit := dialTimeout
	if c.hasProxy() { // behind one, the resolver may never answer
		limit = 2 * time.Second
	}
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	var found []netip.Addr
	found, c.unresolved = c.config.Resolve(ctx, c.host.Name)
	mayBePrivate := len(c.host.CoveredBy(rules.Private)) > 0
	c.addresses = slices.DeleteFunc(slices.Clone(found), func(a netip.Addr) bool { return !mayBePrivate && !isPublic(a) })
	if len(found) > 0 && len(c.addresses) == 0 {
		refused = found[max(0, slices.IndexFunc(found, isMetadataAddress))].Unmap()
	}
	return refused
}

// isCalled reports whether a handshake or a request may give this name.
// At an address, it may give any that is listed with that port.
func (c *connection) isCalled(name string) bool {
	other := destination(name, c.host.Port)
	rules, _ := c.Rules()
	return other == c.host || c.host.IsAddress() && len(c.secrets) == 0 && rules.Allows(other)
}
