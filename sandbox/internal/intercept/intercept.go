// Package intercept catches, inside a cage that has only loopback, the connections that are meant for elsewhere, and
// hands them to mcpcage.
//
// A stub resolver gives each name an alias on loopback, and init listens there, so a connection's
// local address tells its name. Nothing here is a barrier: the network namespace or the supervisor is,
// and mcpcage trusts nothing that an interceptor says.
package intercept

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// Resolver is the address of the stub.
const Resolver = "127.0.0.53"

// Beyond this, the name that was looked up longest ago loses its alias.
const maxAliases = 512

var aliasRange = netip.MustParsePrefix("127.77.0.0/16")

// Listeners say where to listen unasked.
type Listeners struct {
	Ports    []uint16         // on every alias, unless connections are routed
	Loopback []netip.AddrPort // that stand for the user's machine
}

// An Interceptor is init's side.
type Interceptor struct {
	handler    Handler
	unanswered func(name string)
	// These reach the program's own ports. They are nil unless the interceptor is a [Direct].
	dial    func(port uint16) (Conn, error)
	listens func(port uint16) bool

	mu        sync.Mutex
	ports     []uint16
	routed    bool
	aliases   []alias // the latest last
	last      netip.Addr
	listeners map[netip.AddrPort]net.Listener // by where their connections are meant to go
	instead   map[netip.AddrPort]bool         // the addresses of those that are elsewhere
}

type alias struct {
	name    string
	address netip.Addr
}

func newInterceptor(handler Handler) *Interceptor {
	return &Interceptor{
		handler: handler, unanswered: func(string) {}, last: aliasRange.Addr(),
		listeners: map[netip.AddrPort]net.Listener{}, instead: map[netip.AddrPort]bool{},
	}
}

// Open starts the resolver. The interceptor is of use even with an error.
//
// routed says that Route is asked about each connection. The interceptor then listens just where it must, leaves the
// listed ports to the program, and finds the ports and addresses that are not listed.
// unanswered is told of each query that gets no real answer, before the program has it. name is "" unless the query is
// for an address.
func Open(handler Handler, wanted Listeners, routed bool, unanswered func(name string)) (*Interceptor, error) {
	t := newInterceptor(handler)
	t.routed, t.unanswered = routed, unanswered
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(Resolver), 53)))
	if err == nil {
		go t.resolve(conn)
	}
	return t, errors.Join(err, t.Follow(wanted))
}

// Follow adds listeners.
func (t *Interceptor) Follow(wanted Listeners) (failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ports = wanted.Ports
	for _, a := range t.aliases {
		t.listenOn(a)
	}
	for _, at := range wanted.Loopback {
		if err := t.listen(at, at.Addr().String()); at.Addr().Is4() { // the kernel may have no IPv6
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

func (t *Interceptor) listenOn(a alias) {
	if t.routed {
		return
	}
	for _, port := range t.ports {
		_ = t.listen(netip.AddrPortFrom(a.address, port), a.name) // the program may have that port on every address
	}
}

// listen must be called with mu held.
func (t *Interceptor) listen(at netip.AddrPort, name string) error {
	return t.listenInstead(at, at, name)
}

// listenInstead takes at one address the connections that are meant for another.
func (t *Interceptor) listenInstead(meant, at netip.AddrPort, name string) error {
	if t.listeners[meant] != nil {
		return nil
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	if err != nil {
		return err
	}
	t.listeners[meant] = listener
	go acceptEach(listener, func(conn *net.TCPConn) { t.handler(Request{Name: name, Port: meant.Port()}, conn) })
	return nil
}

// aliasOf returns a name's address, with its listeners in place.
func (t *Interceptor) aliasOf(name string) netip.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.aliases, func(a alias) bool { return a.name == name }); i >= 0 {
		a := t.aliases[i]
		t.aliases = append(slices.Delete(t.aliases, i, i+1), a)
		return a.address
	}
	if len(t.aliases) == maxAliases {
		for at, listener := range t.listeners {
			if at.Addr() == t.aliases[0].address {
				_ = listener.Close()
				delete(t.listeners, at)
				delete(t.instead, netip.AddrPortFrom(at.Addr(), uint16(listener.Addr().(*net.TCPAddr).Port)))
			}
		}
		t.aliases = slices.Delete(t.aliases, 0, 1)
	}
	for taken := true; taken; _, taken = t.nameAt(t.last) {
		t.last = t.last.Next()
		if !aliasRange.Contains(t.last) {
			t.last = aliasRange.Addr().Next()
		}
	}
	a := alias{name, t.last}
	t.aliases = append(t.aliases, a)
	t.listenOn(a)
	return a.address
}

// nameAt must be called with mu held.
func (t *Interceptor) nameAt(address netip.Addr) (name string, ok bool) {
	i := slices.IndexFunc(t.aliases, func(a alias) bool { return a.address == address })
	if i < 0 {
		return "", false
	}
	return t.aliases[i].name, true
}

// accepts asks whether mcpcage would take a connection. If not, it has noted why by the time this returns.
func (t *Interceptor) accepts(name string, port uint16) bool {
	ours, theirs, err := socketPair()
	if err != nil {
		return false
	}
	defer func() { _ = ours.Close() }()
	t.handler(Request{Name: name, Port: port, CheckOnly: true}, theirs)
	_, err = io.ReadFull(ours, make([]byte, 1))
	return err == nil
}

// resolve answers every query itself, so none leaves the cage.
func (t *Interceptor) resolve(conn *net.UDPConn) {
	for buffer := make([]byte, 4<<10); ; {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		if answer := t.answer(buffer[:n]); answer != nil {
			_, _ = conn.WriteToUDPAddrPort(answer, from) // the program asks again
		}
	}
}

// isMissed reports whether a program wants a record for itself. Resolvers and gRPC ask for the others just in case.
func isMissed(record dnsmessage.Type, name string) bool {
	if record == dnsmessage.TypeSRV || record == dnsmessage.TypeTXT {
		return strings.HasPrefix(name, "_") && !strings.HasPrefix(name, "_grpc")
	}
	return record == dnsmessage.TypeMX || record == dnsmessage.TypeNS || record == dnsmessage.TypeSOA
}

// answer gives any name an IPv4 address, and no other record. It returns nil for what is no query.
func (t *Interceptor) answer(query []byte) []byte {
	const seconds = 60
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}}
	q, err := parser.Question()
	switch name := strings.ToLower(strings.TrimSuffix(q.Name.String(), ".")); {
	case err != nil:
		reply.RCode = dnsmessage.RCodeFormatError
	case q.Type == dnsmessage.TypeA && name != "":
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: seconds},
			Body:   &dnsmessage.AResource{A: t.aliasOf(name).As4()},
		}}
		t.unanswered(name)
	case isMissed(q.Type, name):
		t.unanswered("")
	}
	if err == nil {
		reply.Questions = []dnsmessage.Question{q}
	}
	packed, _ := reply.Pack()
	return packed
}
