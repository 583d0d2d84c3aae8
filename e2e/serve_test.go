//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An endpoint is a running `mcpcage serve`.
type endpoint struct {
	URL, Token string
	t          testing.TB
	cmd        *exec.Cmd
	stderr     bytes.Buffer
	via        *http.Transport
}

func (w *workspace) serve(flags ...string) *endpoint {
	w.t.Helper()
	e := &endpoint{t: w.t, via: &http.Transport{MaxIdleConnsPerHost: 1000}}
	e.cmd = w.command("mcpcage", append([]string{"serve", "--listen", "127.0.0.1:0", "--format", "json"}, flags...)...)
	out, err := e.cmd.StdoutPipe()
	must(w.t, err)
	e.cmd.Stderr = &e.stderr
	must(w.t, e.cmd.Start())
	w.t.Cleanup(e.stop)
	if err := json.NewDecoder(out).Decode(e); e.URL == "" {
		w.t.Fatalf("serve didn't start: %v", err)
	}
	return e
}

func (e *endpoint) stop() {
	if e.cmd.ProcessState == nil {
		e.via.CloseIdleConnections()
		_ = e.cmd.Process.Signal(syscall.SIGTERM)
		e.wait()
	}
}

func (e *endpoint) wait() {
	if err := e.cmd.Wait(); err != nil {
		e.t.Errorf("serve ended with %v\n%.3000s", err, &e.stderr)
	}
	wantNoText(e.t, e.stderr.String(), "DATA RACE", "panic")
}

func (e *endpoint) transport(token string) mcp.Transport {
	return &mcp.StreamableClientTransport{
		Endpoint:   e.URL,
		HTTPClient: &http.Client{Transport: bearer{cmp.Or(token, e.Token), e.via}},
	}
}

// post returns "STATUS BODY" and the session. Each header is "Name: value", and replaces the usual one.
func (e *endpoint) post(path, body string, headers ...string) (answer, session string) {
	method := http.MethodPost
	if own, rest, ok := strings.Cut(path, " "); ok {
		method, path = own, rest
	}
	r, _ := http.NewRequestWithContext(e.t.Context(), method, strings.TrimSuffix(e.URL, "/mcp")+path,
		strings.NewReader(body))
	for _, h := range append([]string{"Authorization: Bearer " + e.Token, "Content-Type: application/json"}, headers...) {
		name, value, _ := strings.Cut(h, ": ")
		if r.Header.Set(name, value); name == "Host" {
			r.Host = value
		}
	}
	got, err := e.via.RoundTrip(r)
	if err != nil {
		return err.Error(), ""
	}
	defer got.Body.Close() //nolint:errcheck // it was only read
	text, _ := io.ReadAll(got.Body)
	return fmt.Sprint(got.StatusCode, " ", string(text)), got.Header.Get("Mcp-Session-Id")
}

func (e *endpoint) want(want, path, body string, headers ...string) {
	e.t.Helper()
	status, words, _ := strings.Cut(want, " ")
	if got, _ := e.post(path, body, headers...); !strings.HasPrefix(got, status+" ") || !strings.Contains(got, words) {
		e.t.Errorf("%s with %.80s and %q: got %.300s, want %s", path, body, headers, got, want)
	}
}

const (
	initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize",` +
		`"params":{"protocolVersion":"2025-11-25","capabilities":{}}}`
	ping     = `{"jsonrpc":"2.0","id":2,"method":"ping"}`
	echoPath = "/servers/sdk/tools/echo"
)

func TestServeTurnsStrangersAway(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockSDK("sdk")
	e := w.serve("--max-body", "1KiB", "--allow-origin", "https://app.test", "--allow-host", "mcp.test")
	for _, path := range []string{"/mcp", echoPath} {
		body := map[string]string{"/mcp": initialize}[path]
		e.want("200", path, body)
		e.want("200", path, body, "Origin: https://app.test", "Host: mcp.test")
		e.want("401 bearer token", path, body, "Authorization: ")
		e.want("401", path, body, "Authorization: Bearer "+e.Token[1:])
		e.want("403 Host", path, body, "Host: evil.test")
		for _, origin := range []string{"https://evil.test", "null", "http://localhost:1"} {
			e.want("403 Origin", path, body, "Origin: "+origin)
		}
		e.want("413", path, strings.Repeat(" ", 1025))
	}
	e.want(`200 "ok"`, "GET /healthz", "", "Authorization: ")
	e.want("415", "/mcp", initialize, "Content-Type: text/plain")
	e.want("400 -32700", "/mcp", "{")
	e.want("400 batches", "/mcp", "["+ping+"]")
	e.want("400 Mcp-Session-Id", "/mcp", ping)
	e.want("404", "/mcp", ping, "Mcp-Session-Id: guess")
	e.stop()

	if again := w.serve(); again.Token != e.Token || len(e.Token) < 26 {
		t.Errorf("the token was %q, and is now %q", e.Token, again.Token)
	}
	wantNoText(t, e.stderr.String()+w.mcpcage(0, "log", "--json"), e.Token)
	wantText(t, w.mcpcage(3, "serve", "--no-auth", "--listen", ":0"), "only for loopback")
	wantText(t, w.mcpcage(3, "serve", "--token-env", "UNSET"), "holds no token")
}

func TestToolsCanBeCalledWithCurl(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	w.lockSDK("sdk")
	w.write("rules.yaml", "version: 1\nmode: enforce\nrules:\n  - {id: no, match: {tool: touch}, action: deny}\n")
	w.setMode("pull description")
	e := w.serve("--policy", "rules.yaml")
	e.want(`200 "text":"sdk: a"`, echoPath, `{"text":"a"}`, "Content-Type: application/x-www-form-urlencoded")
	e.want(`400 "isError":true`, echoPath, `{"other":1}`)
	e.want(`400 {"error":{"code":-32602,"message":"mcpcage refused`, echoPath, `{"other":1}`)
	e.want("400 one JSON object", echoPath, `{},"name":"touch"`)
	e.want("403 -31002", "/servers/sdk/tools/touch", "")
	e.want("404 no such tool", "/servers/sdk/tools/add_note", "")
	e.want("404", "/servers/none/tools/echo", "")
	e.want("405", "GET "+echoPath, "")
	e.want("409 quarantined", "/servers/notes/tools/echo", "")
}

func TestClientsSeeOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"modern", "legacy"} {
		w := newWorkspace(t, usual)
		w.lockSDK("sdk", "--era", era, "--allow", allFeatures)
		e := w.serve()
		var users []*user
		var calls sync.WaitGroup
		for i := range 8 {
			users = append(users, connectUser(t, fmt.Sprint("user", i), i%2 == 0, e.transport("")))
		}
		for _, u := range users {
			calls.Go(func() {
				for range 10 {
					wantText(t, u.try("echo", u.name, logged())+u.try("ask", u.name), "sdk: "+u.name, `"word":"`+u.name)
				}
			})
		}
		calls.Wait()
		for _, u := range users {
			u.wantToHear(`"message":"[sdk] `+u.name+`","requestedSchema"`, `"progressToken":"p"`)
			wantNoText(t, strings.ReplaceAll(u.all(), u.name, ""), "user")
		}
	}
}

func TestTaintAndSessionsAreKeptByToken(t *testing.T) {
	t.Parallel()
	const ann, bob = "Authorization: Bearer made-up-token-of-ann", "Authorization: Bearer made-up-token-of-bob"
	w := newWorkspace(t, usual)
	w.env = append(w.env, "ANN=made-up-token-of-ann", "BOB=made-up-token-of-bob")
	w.lockSDK("sdk", "--source", "echo")
	w.lockHostile("--sink", "add_note", "--env", "ANN")
	const sink = "/servers/notes/tools/add_note"
	e := w.serve("--token-env", "ANN", "--token-env", "BOB")
	e.want("200", sink, `{"text":"a"}`, ann)
	e.want("200", echoPath, "", ann)
	e.want("403 untrusted text", sink, `{"text":"a"}`, ann)
	e.want("200", sink, `{"text":"a"}`, bob)
	_, session := e.post("/mcp", initialize, ann)
	e.want("200", "/mcp", ping, ann, "Mcp-Session-Id: "+session)
	e.want("404", "/mcp", ping, bob, "Mcp-Session-Id: "+session)
	e.stop()
	wantText(t, e.stderr.String(), "passes on ANN, which the client didn't set")

	w.capResources()
	e = w.serve("--token-env", "ANN,BOB", "--idle-timeout", "100ms")
	e.via.DisableKeepAlives = true // the timeout closes connections too, perhaps just as a request is sent
	e.want("403", sink, `{"text":"a"}`, ann)
	wantText(t, w.mcpcage(0, "taint", "list")+fmt.Sprint(w.records()), "serve-ANN-", "serve-BOB-")
	_, session = e.post("/mcp", initialize, ann)
	if !eventually(patience/10, func() bool {
		time.Sleep(300 * time.Millisecond)
		got, _ := e.post("/mcp", ping, ann, "Mcp-Session-Id: "+session)
		return strings.HasPrefix(got, "404")
	}) {
		t.Error("an idle session is kept")
	}
}

func TestServeDrainsOnSIGTERM(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockSDK("sdk")
	e := w.serve("--drain-timeout", "4s")
	var calls sync.WaitGroup
	calls.Go(func() { e.want("200 waited", "/servers/sdk/tools/wait", `{"text":"2s"}`) })
	calls.Go(func() { e.want("503 shutting down", "/servers/sdk/tools/wait", `{"text":"1h"}`) })
	eventually(patience, func() bool { return strings.Count(w.mcpcage(0, "log", "--json"), `"tool":"wait"`) >= 2 })
	must(t, e.cmd.Process.Signal(syscall.SIGTERM))
	eventually(patience/10, func() bool { got, _ := e.post("GET /healthz", ""); return strings.Contains(got, "draining") })
	e.want("503 didn't take", echoPath, "")
	calls.Wait()
	e.wait()
	w.verifyLog(0)
}

func TestServeOverTLSWithFewConnections(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockSDK("sdk")
	ca, err := loopbackCA()
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(ca.server.PrivateKey)
	must(t, err)
	w.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.server.Certificate[0]})))
	w.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	w.capResources()
	e := w.serve("--tls-cert", "cert.pem", "--tls-key", "key.pem", "--max-connections", "1")
	e.via.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	e.via.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(ca.pem))

	hog, err := net.Dial("tcp", strings.TrimSuffix(strings.TrimPrefix(e.URL, "https://"), "/mcp"))
	must(t, err)
	served := make(chan struct{})
	go func() {
		defer close(served)
		e.want("200", echoPath, "", "Host: api.test")
	}()
	select {
	case <-served:
		t.Error("a second connection was served")
	case <-time.After(500 * time.Millisecond):
	}
	must(t, hog.Close())
	<-served
}
