package egress

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// carry learns from the first bytes how to relay the rest. It reports whether the connection ended in good order.
func (c *connection) carry() bool {
	isWeb := c.host.Port == 80 || c.host.Port == defaultPort
	o, t, ok := c.awaitOpening(isWeb)
	if !ok {
		return false
	}
	brokered, viaProxy := o.protocol == isTLS && len(c.secrets) > 0, o.protocol == isTLS && c.proxyFor("https") != nil
	cause, detail := c.objection(o, isWeb)
	if t != nil && (cause != "" || o.protocol == isHTTP || brokered || viaProxy) {
		t.abandon()
		t = nil
	}
	switch {
	case isWeb && len(o.read) == 0:
		return true
	case cause != "":
		c.note(Refused, cause, detail)
		return false
	case o.protocol == isHTTP || brokered:
		return c.serveHTTP(o)
	case t == nil:
		upstream, err := c.dial(c.ctx, viaProxy)
		if err != nil {
			c.note(Failed, Unreachable, err.Error())
			return false
		}
		t = c.tunnelTo(upstream)
	}
	return t.send(o.read)
}

// awaitOpening connects meanwhile if the program stays silent, since in protocols such as MySQL's the host speaks first.
func (c *connection) awaitOpening(isWeb bool) (o opening, t *tunnel, ok bool) {
	if isWeb {
		return readOpening(c.cage, true), nil, true
	}
	opened, silence := make(chan opening, 1), 20*time.Millisecond
	if c.hasProxy() || len(c.secrets) > 0 { // it is most likely TLS, which would not take that connection
		silence = time.Second
	}
	go func() { opened <- readOpening(c.cage, false) }()
	select {
	case o = <-opened:
		return o, nil, true
	case <-time.After(silence):
	}
	if upstream, err := c.dial(c.ctx, false); err == nil {
		t = c.tunnelTo(upstream)
	} else if !c.hasProxy() {
		c.note(Failed, Unreachable, err.Error())
		return o, nil, false
	}
	return <-opened, t, true
}

// objection returns why a connection that opens so is refused, or "".
func (c *connection) objection(o opening, isWeb bool) (_ Cause, detail string) {
	switch {
	case o.protocol == brokenTLS:
		return Protocol, "its TLS handshake can't be read"
	case o.protocol == unknown && isWeb:
		return Protocol, "it is neither HTTP nor TLS"
	case o.protocol != isTLS:
	case o.serverName == "" && isWeb && !c.host.isAddress(): // drivers of databases often give none
		return OtherName, "its TLS handshake names no host"
	case o.serverName != "" && !c.isCalled(o.serverName):
		return OtherName, "its TLS handshake names " + quoteName(o.serverName)
	}
	return "", ""
}

func quoteName(name string) string {
	if h := destination(name, 0); h.Name != "" {
		return h.Name
	}
	return "something that is no host"
}

// A tunnel passes on what the host sends from the start, and what the program sends once that has been checked.
type tunnel struct {
	*connection
	upstream  net.Conn
	received  chan bool
	abandoned atomic.Bool
}

func (c *connection) tunnelTo(upstream net.Conn) *tunnel {
	t := &tunnel{connection: c, upstream: upstream, received: make(chan bool, 1)}
	context.AfterFunc(c.ctx, func() { _ = upstream.Close() })
	go func() { t.received <- t.pass(c.cage, upstream) }()
	return t
}

// pass copies in the kernel where it can, and passes on the end.
func (t *tunnel) pass(to, from net.Conn) (ok bool) {
	_, err := io.Copy(to, from)
	half, canHalfClose := to.(interface{ CloseWrite() error })
	switch {
	case t.abandoned.Load():
	case err != nil:
		reset(t.upstream)
		t.abort()
	case canHalfClose:
		_ = half.CloseWrite() // the other way may go on
	default:
		_ = to.Close()
	}
	return err == nil
}

func (t *tunnel) abandon() {
	t.abandoned.Store(true)
	_ = t.upstream.Close()
	<-t.received
}

func (t *tunnel) send(first []byte) bool {
	if len(first) > 0 {
		_, _ = t.upstream.Write(first) // a failure shows in one of the copies
	}
	sent := t.pass(t.upstream, t.cage)
	return <-t.received && sent
}
