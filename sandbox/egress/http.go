package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"time"
)

var silent = log.New(io.Discard, "", 0)

// An exchange serves the requests of one connection that is plain HTTP, or TLS to the broker.
type exchange struct {
	*connection
	scheme    string
	transport *http.Transport
	// HTTP/2's handlers may outlast their connection, and nothing may be recorded after that.
	handling sync.RWMutex
	ended    bool
}

func (c *connection) serveHTTP(o opening) bool {
	var conn net.Conn = endsWith{replay{c.cage, io.MultiReader(bytes.NewReader(o.read), c.cage)}, c.cancel}
	e := &exchange{connection: c, scheme: "http", transport: &http.Transport{
		DisableCompression: len(c.secrets) == 0, ForceAttemptHTTP2: true, TLSHandshakeTimeout: dialTimeout, IdleConnTimeout: 90 * time.Second,
	}}
	e.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return c.dial(ctx, e.scheme == "https" && c.proxyFor("https") != nil)
	}
	if o.protocol == isTLS {
		secure := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{c.authority.leaves[c.host.Name]}, NextProtos: []string{"h2", "http/1.1"}})
		if err := secure.HandshakeContext(c.ctx); err != nil {
			_ = c.config.Record(Event{Host: c.host, Verdict: Failed, Cause: Distrust, Detail: err.Error()})
			return false
		}
		conn, e.scheme, e.transport.TLSClientConfig = secure, "https", &tls.Config{ServerName: c.secrets[0].Host.Name, RootCAs: c.roots()}
	} else if u := c.proxyFor("http"); u != nil {
		e.transport.Proxy, e.transport.DialContext, e.transport.TLSClientConfig = http.ProxyURL(u), c.config.Dial, &tls.Config{RootCAs: c.roots()}
	}

	server := &http.Server{Handler: e, ErrorLog: silent, DisableGeneralOptionsHandler: true, BaseContext: func(net.Listener) context.Context { return c.ctx }}
	_ = server.Serve(&single{conn: conn, addr: conn.LocalAddr(), done: c.ctx.Done()}) // which ends with the connection
	e.handling.Lock()
	defer e.handling.Unlock()
	e.ended = true
	e.transport.CloseIdleConnections()
	return true
}

func (e *exchange) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.handling.RLock()
	defer e.handling.RUnlock()
	if e.ended {
		return
	}
	asked := url.URL{Host: r.Host}
	if port := asked.Port(); !e.isCalled(asked.Hostname()) || port != "" && port != strconv.Itoa(int(e.host.Port)) || r.Method == http.MethodConnect || r.URL.Opaque != "" {
		e.note(Refused, OtherName, "a request names "+quoteName(asked.Hostname())+", or another port")
		http.Error(w, "mcpcage: this request names another host than its connection, and was refused", http.StatusForbidden)
		return
	}
	masks := masksOf(e.secrets)
	w.Header()["Content-Type"] = nil // or one would be guessed
	_ = http.NewResponseController(w).EnableFullDuplex()
	(&httputil.ReverseProxy{
		Transport: e.transport, FlushInterval: -1, ErrorLog: silent,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.User, p.Out.URL.RawQuery = e.scheme, e.hostPort(), nil, p.In.URL.RawQuery
			if len(e.secrets) > 0 {
				p.Out.Header.Del("Accept-Encoding") // the transport then asks for what it can undo
				masks = append(masks, e.fill(p.Out)...)
			}
		},
		ModifyResponse: func(answer *http.Response) error {
			masks.cover(answer)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			cause, text := Unreachable, "mcpcage: the host couldn't be reached"
			if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
				cause, text = Certificate, "mcpcage: the host's certificate is not trusted"
			}
			if r.Context().Err() == nil {
				e.note(Failed, cause, masks.text(err.Error()))
			}
			http.Error(w, text, http.StatusBadGateway)
		},
	}).ServeHTTP(w, r)
}

// fill puts in the secrets, and returns the masks of the new spellings that they took.
func (e *exchange) fill(r *http.Request) (made masks) {
	withheld := ""
	if r.Method == http.MethodTrace { // which asks for an echo
		withheld = "a TRACE request"
	} else if e.scheme != "https" && !e.host.isLoopback() {
		withheld = "plain HTTP"
	}
	filled := map[string]bool{}
	for _, s := range e.secrets {
		if withheld == "" {
			ok, spelled := s.fill(r)
			filled[s.Name], made = filled[s.Name] || ok, append(made, spelled...)
		}
	}
	for _, s := range e.secrets {
		if place := s.placeIn(r); place != "" && !filled[s.Name] {
			if filled[s.Name] = true; withheld != "" {
				place = withheld
			}
			e.note(Failed, Misplaced, "the placeholder of "+s.Name+" was sent in "+place)
		}
	}
	return made
}

// endsWith tells when the HTTP server is done with a connection.
type endsWith struct {
	net.Conn
	closed func()
}

func (c endsWith) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// A single is a listener of one connection.
type single struct {
	conn net.Conn
	addr net.Addr
	done <-chan struct{}
}

func (s *single) Accept() (conn net.Conn, err error) {
	if conn, s.conn = s.conn, nil; conn != nil {
		return conn, nil
	}
	<-s.done
	return nil, net.ErrClosed
}

func (s *single) Close() error { return nil }

func (s *single) Addr() net.Addr { return s.addr }
