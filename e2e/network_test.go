//go:build linux

package e2e

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// A seen keeps what reached a listener.
type seen struct {
	mu    sync.Mutex
	lines []string
}

func (s *seen) add(parts ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, fmt.Sprintln(parts...))
}

func (s *seen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.lines, "")
}

var resolvers atomic.Int32

var containersResolver sync.Mutex

// useNames gives mcpcage, in a mount namespace of its own, a resolver on loopback that answers 127.0.0.1
// for every name but those that start with "unknown". It returns the names that were asked for.
func (w *workspace) useNames() *seen {
	w.t.Helper()
	needFull(w.t)
	if os.Geteuid() != 0 {
		missing(w.t, "the tests are not running as root")
	}
	address := net.IPv4(127, 53, byte(os.Getpid()), byte(resolvers.Add(1)))
	if landlockPlace == "docker" { // which has no mount namespaces, and a resolv.conf with this address
		containersResolver.Lock()
		w.t.Cleanup(containersResolver.Unlock)
		address = net.IPv4(127, 53, 0, 1)
	}
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: address, Port: 53})
	must(w.t, err)
	w.t.Cleanup(func() { _ = conn.Close() })
	asked := &seen{}
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(buffer)
			var m dnsmessage.Message
			if err != nil || m.Unpack(buffer[:n]) != nil {
				return
			}
			q := m.Questions[0]
			asked.add(q.Name)
			if m.Response, m.RecursionAvailable, m.Additionals = true, true, nil; strings.HasPrefix(q.Name.String(), "unknown") {
				m.RCode = dnsmessage.RCodeNameError
			} else if q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
				}}
			}
			packed, _ := m.Pack()
			_, _ = conn.WriteTo(packed, from)
		}
	}()
	if landlockPlace == "docker" {
		return asked
	}
	settings := filepath.Join(w.dir, "resolv.conf")
	w.write(settings, fmt.Sprintf("nameserver %s\nsearch .\n", address))
	w.wrapper = []string{
		needProgram(w.t, "unshare"), "--mount", "sh", "-c", `mount --bind "$0" /etc/resolv.conf && exec "$@"`, settings,
	}
	if c := w.credential(); c != nil {
		w.wrapper = append(w.wrapper, needProgram(w.t, "setpriv"), fmt.Sprint("--reuid=", c.Uid),
			fmt.Sprint("--regid=", c.Gid), "--clear-groups")
	}
	return asked
}

// serveTCP starts a listener on loopback, and returns its port.
func serveTCP(t testing.TB, address string, serve func(*net.TCPConn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				serve(conn.(*net.TCPConn))
			}()
		}
	}()
	return portOf(listener)
}

func portOf(l net.Listener) string { return fmt.Sprint(l.Addr().(*net.TCPAddr).Port) }

func echo(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) }

// relayTo is a plain Go TCP relay.
func relayTo(address string, conn *net.TCPConn) {
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = upstream.Close() }()
	go func() {
		_, _ = io.Copy(upstream, conn)
		_ = upstream.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(conn, upstream)
}

// serveProxy starts a company's proxy that takes every tunnel to one port on loopback.
func serveProxy(t *testing.T, port string) (url string, tunnels *seen) {
	t.Helper()
	tunnels = &seen{}
	return "http://me:made-up@127.0.0.1:" + serveTCP(t, "127.0.0.1:0", func(conn *net.TCPConn) {
		if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			tunnels.add(r.Method, r.Host, r.Header.Get("Proxy-Authorization"))
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			relayTo("127.0.0.1:"+port, conn)
		}
	}), tunnels
}

// serveAPI starts an HTTP server, with TLS if secure. It returns the port, and each request's host, address and
// headers.
func serveAPI(t *testing.T, secure bool, handler http.HandlerFunc) (port string, requests *seen) {
	t.Helper()
	requests = &seen{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.add(r.Proto, r.Host, r.URL, r.Header)
		handler(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if ca, err := loopbackCA(); secure {
		must(t, err)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.server}, NextProtos: []string{"h2", "http/1.1"}}
		server.EnableHTTP2 = true
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return portOf(server.Listener), requests
}

// trustCompanyCA names the made-up CA in mcpcage's environment, as a user behind one has it.
func (w *workspace) trustCompanyCA() {
	w.t.Helper()
	ca, err := loopbackCA()
	must(w.t, err)
	w.write(filepath.Join(w.home, "ca.pem"), ca.pem)
	w.env = append(w.env, "NODE_EXTRA_CA_CERTS="+filepath.Join(w.home, "ca.pem"))
}

func (w *workspace) setSecret(name, value string) string {
	w.t.Helper()
	cmd := w.command("mcpcage", "secrets", "set", name)
	cmd.Stdin = strings.NewReader(value + "\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

// connections spells the log's records of them.
func (w *workspace) connections() string {
	w.t.Helper()
	var all strings.Builder
	for _, r := range w.records() {
		if r.Event == "connection" {
			fmt.Fprintln(&all, r.Decision, r.Rule, r.Host)
		}
	}
	return all.String()
}

func (c *client) wantFailure(p probe, words ...string) string {
	c.t.Helper()
	outcome, ok := c.try(p)
	if ok {
		c.t.Errorf("%v succeeded: %s", p, outcome)
	}
	wantText(c.t, outcome, words...)
	return outcome
}

func (c *client) wantAnswer(p probe, words ...string) string {
	c.t.Helper()
	outcome, ok := c.try(p)
	if !ok {
		c.t.Errorf("%v failed: %s", p, outcome)
	}
	wantText(c.t, outcome, words...)
	return outcome
}
