package intercept

import (
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// inbound is init's side of the ports that the machine may reach.
type inbound struct {
	*Interceptor
	mux *yamux.Config

	publishing sync.Mutex
	// justBound has the published ports, and whether the program has bound each since the last look.
	justBound map[uint16]bool
}

// OpenPorts returns what must be told of each TCP port that the program binds. That returns once the machine can
// connect, if the port is listed. Where connections are not routed, nobody will tell, so the ports stay open.
func (t *Interceptor) OpenPorts(listed []uint16, mux *yamux.Config) (bound func(port uint16)) {
	in := &inbound{Interceptor: t, mux: mux, justBound: map[uint16]bool{}}
	if !t.routed {
		for _, port := range listed {
			in.publish(port)
		}
	}
	return func(port uint16) {
		if slices.Contains(listed, port) {
			in.publish(port)
		}
	}
}

func (in *inbound) publish(port uint16) {
	in.publishing.Lock()
	defer in.publishing.Unlock()
	if _, isPublished := in.justBound[port]; isPublished {
		in.justBound[port] = true
		return
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return
	}
	in.handler(Request{Port: port, Inbound: true}, theirs)
	var session *yamux.Session
	if _, err = io.ReadFull(ours, make([]byte, 1)); err == nil {
		session, err = yamux.Server(ours, in.mux)
	}
	if err != nil {
		_ = ours.Close()
		return
	}
	in.justBound[port] = true
	go in.deliver(session, port)
	if in.routed {
		go in.withdrawWhenClosed(session, port)
	}
}

// deliver connects each of the session's streams to the program.
func (in *inbound) deliver(session *yamux.Session, port uint16) {
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		go func() {
			if conn, err := in.dialProgram(port); err == nil {
				bridge(stream, conn)
				return
			}
			_ = stream.Close()
			_, _ = io.Copy(io.Discard, stream)
		}()
	}
}

func (in *inbound) dialProgram(port uint16) (conn Conn, err error) {
	if in.dial != nil {
		return in.dial(port)
	}
	for _, address := range loopback(port) {
		if conn, err = net.DialTCP("tcp", nil, address); err == nil {
			break
		}
	}
	return conn, err
}

func (in *inbound) programListens(port uint16) bool {
	if in.listens != nil {
		return in.listens(port)
	}
	return programListens(loopback(port)[0].AddrPort())
}

// withdrawWhenClosed polls, because the supervisor doesn't see a socket being closed.
func (in *inbound) withdrawWhenClosed(session *yamux.Session, port uint16) {
	const interval = 500 * time.Millisecond
	for inUse := true; inUse; {
		time.Sleep(interval)
		in.publishing.Lock()
		inUse = in.justBound[port] || session.NumStreams() > 0 || in.programListens(port)
		in.justBound[port] = false
		if !inUse {
			delete(in.justBound, port)
			_ = session.Close()
		}
		in.publishing.Unlock()
	}
}
