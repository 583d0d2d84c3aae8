package egress

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

const withToken = "Proxy-Authorization: Basic bWNwY2FnZTp0b2tlbg==\r\n" // mcpcage:token

// asProxy returns the address of the rig's relay as a proxy whose token is "token".
func (r *rig) asProxy() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	r.t.Cleanup(func() { _ = listener.Close() })
	go r.ServeProxy(listener, "token")
	return listener.Addr().String()
}

// askProxy sends text, and returns all that comes back.
func askProxy(t *testing.T, address, text string) string {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, text)
	if strings.HasPrefix(text, "CONNECT") {
		closeWrite(conn)
	}
	got, _ := io.ReadAll(conn)
	return string(got)
}

func TestProxyTakesOnlyItsTokenAndListedHosts(t *testing.T) {
	r := newRig(t, echoServer(t), Config{Rules: allow(at("db.example", 5432))})
	proxy := r.asProxy()
	const listed, unlisted = "CONNECT db.example:5432 HTTP/1.1\r\n", "CONNECT other.example:5432 HTTP/1.1\r\n"
	allowed := []string{"resolve db.example", "allow egress db.example:5432", "dial " + public + ":5432"}
	refused := []string{"deny unlisted other.example:5432"}
	for _, c := range []struct {
		request, start string
		events         []string
	}{
		{listed + "\r\n", "HTTP/1.1 407", nil},
		{listed + "Proxy-Authorization: Basic bWNwY2FnZTo=\r\n\r\n", "HTTP/1.1 407", nil},
		{"GET http://db.example:5432/ HTTP/1.0\r\n\r\n", "HTTP/1.0 407", nil},
		{"GET / HTTP/1.0\r\n" + withToken + "\r\n", "HTTP/1.0 400", nil},
		{"CONNECT db.example HTTP/1.1\r\n" + withToken + "\r\n", "HTTP/1.1 403", nil},
		{unlisted + withToken + "\r\n", "HTTP/1.1 403", refused},
		{"GET http://other.example:5432/ HTTP/1.0\r\n" + withToken + "\r\n", "HTTP/1.0 403", refused},
		{unlisted + withToken + silentHeader + ": 1\r\n\r\n\x00", "", refused},
		{listed + withToken + "\r\n\x00ping", "HTTP/1.1 200 OK\r\n\r\n\x00ping", allowed},
		{listed + withToken + silentHeader + ": 1\r\n\r\n\x00ping", "\x00ping", allowed},
	} {
		if got := askProxy(t, proxy, c.request); !strings.HasPrefix(got, c.start) || c.start == "" && got != "" {
			t.Errorf("%q got %q", c.request, got)
		}
		r.want(c.events...)
	}
}

func TestProxyBrokersAndKeepsItsTokenFromTheHost(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer "+value, " ", r.Header.Get("Authorization"),
			r.Header.Get("Proxy-Authorization"), ".")
	}))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	r := newRig(t, server.Listener.Addr(), Config{Secrets: []Secret{secret}, Certificates: ca})
	proxy, roots := r.asProxy(), x509.NewCertPool()
	roots.AppendCertsFromPEM(r.authority.pem)
	want := "true Bearer " + secret.Placeholder() + "."

	body, err := io.ReadAll(send(t, &http.Client{Transport: &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", User: url.UserPassword(ProxyUser, "token"), Host: proxy}),
		TLSClientConfig: &tls.Config{RootCAs: roots},
	}}, http.MethodGet, nil).Body)
	if string(body) != want {
		t.Errorf("through a tunnel, got %q, %v", body, err)
	}
	request := "GET https://example.com/ HTTP/1.0\r\nAuthorization: Bearer " + secret.Placeholder() + "\r\n"
	if got := askProxy(t, proxy, request+withToken+"\r\n"); !strings.HasSuffix(got, want) {
		t.Errorf("with TLS left to the proxy, got %q", got)
	}
	if !r.Brokers(secret.Host) || r.Brokers(at("example.com", 5432)) {
		t.Error("Brokers doesn't go by the secret's host")
	}
}
