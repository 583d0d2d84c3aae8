package intercept

import (
	"net/netip"
	"os"
)

// Direct is the interceptor of a cage with no network namespace. It listens nowhere, since that would be on the host.
// The supervisor brings it each query and each connection.
type Direct struct{ *Interceptor }

// NewDirect takes the arguments of [Open].
func NewDirect(handler Handler, unanswered func(name string)) Direct {
	t := newInterceptor(handler)
	t.routed, t.unanswered = true, unanswered
	return Direct{t}
}

// Answer returns the answer to a DNS query, or nil.
func (d Direct) Answer(query []byte) []byte { return d.answer(query) }

// Connect returns what takes over a connection to an address, or nil if mcpcage refuses it.
func (d Direct) Connect(to netip.AddrPort) (take func(socket *os.File, isMarked bool)) {
	d.mu.Lock()
	name, isAlias := d.nameAt(to.Addr())
	d.mu.Unlock()
	if !isAlias {
		name = to.Addr().String()
	}
	if !d.accepts(name, to.Port()) {
		return nil
	}
	return func(socket *os.File, isMarked bool) {
		if conn, err := Adopt[Conn](socket); err == nil {
			d.handler(Request{Name: name, Port: to.Port(), Marked: isMarked}, conn)
		}
	}
}

// Reach says how to get to the program's own ports. dial returns nil if it fails.
func (d Direct) Reach(dial func(port uint16) *os.File, listens func(port uint16) bool) {
	d.listens = listens
	d.dial = func(port uint16) (Conn, error) {
		if socket := dial(port); socket != nil {
			return Adopt[Conn](socket)
		}
		return nil, os.ErrNotExist
	}
}
