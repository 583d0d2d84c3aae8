package egress

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/httpclient"
)

const (
	// ProxyUser is the name that goes with a proxy's token.
	ProxyUser = "mcpcage"
	// silentHeader asks that a CONNECT get no answer, so that the program's own bytes can follow at once.
	// A refusal is then a reset, as it is in a cage with a network of its own.
	silentHeader = "Mcpcage-Silent"
)

var errRefused = errors.New("the host is not listed")

// A frontDoor is the relay as an HTTP proxy. It only learns where a connection is meant to go; [Relay.Serve] decides.
type frontDoor struct {
	relay       *Relay
	credentials string
	requests    *httputil.ReverseProxy
}

// ServeProxy makes the relay an HTTP proxy, for a cage whose connections can't be intercepted. Every program on the
// machine can reach the listener, so each request must have the token as its password. It returns when the listener
// is closed.
func (r *Relay) ServeProxy(listener net.Listener, token string) {
	transport := &http.Transport{
		DialContext: r.dialThrough, DialTLSContext: r.dialTLSThrough,
		DisableCompression: true, IdleConnTimeout: 30 * time.Second,
	}
	defer transport.CloseIdleConnections()
	server := &http.Server{ErrorLog: silent, ReadHeaderTimeout: dialTimeout, Handler: &frontDoor{
		relay: r, credentials: base64.StdEncoding.EncodeToString([]byte(ProxyUser + ":" + token)),
		requests: &httputil.ReverseProxy{
			Transport: transport, FlushInterval: -1, ErrorLog: silent,
			Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				if errors.Is(err, errRefused) {
					refuse(w)
				} else {
					http.Error(w, "mcpcage: the host was refused, or couldn't be reached", http.StatusBadGateway)
				}
			},
		},
	}}
	_ = server.Serve(listener) // which ends with the listener
	_ = server.Close()
}

// Brokers reports whether a secret is bound to a host that this entry of the rules covers, or that covers it.
func (r *Relay) Brokers(host lockfile.Host) bool {
	return slices.ContainsFunc(r.config.Secrets, func(s Secret) bool {
		return len(host.CoveredBy([]lockfile.Host{s.Host}))+len(s.Host.CoveredBy([]lockfile.Host{host})) > 0
	})
}

// RecordDirect records that the cage is about to be given a listed port without the relay.
func (r *Relay) RecordDirect(host lockfile.Host) error {
	return r.config.Record(Event{
		Host: host, Verdict: Allowed, Cause: Listed,
		Detail: "open until the server ends; a connection that bypasses the proxy gets no record of its own",
	})
}

func refuse(w http.ResponseWriter) {
	http.Error(w, "mcpcage: "+errRefused.Error(), http.StatusForbidden)
}

func (d *frontDoor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	scheme, given, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
	switch {
	case !strings.EqualFold(scheme, "Basic") || subtle.ConstantTimeCompare([]byte(given), []byte(d.credentials)) != 1:
		w.Header().Set("Proxy-Authenticate", `Basic realm="mcpcage"`)
		w.Header().Set("Connection", "close")
		http.Error(w, "mcpcage: this proxy is for one caged server", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		d.connect(w, r)
	case r.URL.Scheme == "http" || r.URL.Scheme == "https": // axios leaves TLS to its proxy
		w.Header()["Content-Type"] = nil // or one would be guessed
		d.requests.ServeHTTP(w, r)
	default:
		http.Error(w, "mcpcage: a request to a proxy must have a whole URL", http.StatusBadRequest)
	}
}

func (d *frontDoor) connect(w http.ResponseWriter, r *http.Request) {
	name, port, err := splitAddress(r.URL.Host)
	wantsAnswer := r.Header.Get(silentHeader) == ""
	if wantsAnswer && (err != nil || !d.relay.Accepts(name, port)) {
		refuse(w)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	if wantsAnswer {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // Serve notices a dead connection
	}
	if early, _ := buffered.Peek(buffered.Reader.Buffered()); len(early) > 0 {
		conn = &begun{conn, io.MultiReader(bytes.NewReader(bytes.Clone(early)), conn)}
	}
	d.relay.Serve(conn, name, port)
}

func splitAddress(address string) (name string, port uint16, err error) {
	name, digits, splitErr := net.SplitHostPort(address)
	number, err := strconv.ParseUint(digits, 10, 16)
	return name, uint16(number), cmp.Or(splitErr, err)
}

// dialThrough makes a connection as the cage would.
func (r *Relay) dialThrough(_ context.Context, _, address string) (net.Conn, error) {
	name, port, err := splitAddress(address)
	if err != nil || !r.Accepts(name, port) {
		return nil, errRefused
	}
	ours, theirs := net.Pipe()
	go r.Serve(theirs, name, port)
	return ours, nil
}

func (r *Relay) dialTLSThrough(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := r.dialThrough(ctx, network, address)
	if err != nil {
		return nil, err
	}
	name, _, _ := splitAddress(address)
	return tls.Client(conn, &tls.Config{ServerName: name, RootCAs: httpclient.Roots(r.Certificates())}), nil
}

// A begun is a connection whose first bytes have been read already.
type begun struct {
	net.Conn
	from io.Reader
}

func (b *begun) Read(p []byte) (int, error) { return b.from.Read(p) }

func (b *begun) CloseWrite() error {
	closeWrite(b.Conn)
	return nil
}
