//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/oci"
)

const token = "glpat-MadeUpToken0123456789"

func hello(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusFound)
		return
	}
	fmt.Fprint(w, "hello")
}

func TestHostileServerReachesNoSecondListener(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		asked, reached := w.useNames(), &seen{}
		w.trustCompanyCA()
		// Each of the first three also serves other names, as a CDN's address does.
		secure, secureSaw := serveAPI(t, true, hello)
		plain, plainSaw := serveAPI(t, false, hello)
		brokered, brokeredSaw := serveAPI(t, true, hello)
		second := serveTCP(t, "127.0.0.1:0", func(*net.TCPConn) { reached.add("another port") })
		serveTCP(t, "127.0.0.2:"+plain, func(*net.TCPConn) { reached.add("another address") })
		w.setSecret("TOKEN", token)
		w.lockHostile("--egress", "www.api.test:"+secure+",www.api.test:"+plain+",inner.api.test:"+second,
			"--egress-private", "www.api.test,api.test", "--secret", "TOKEN@api.test:"+brokered)

		c := w.connect(false, "--egress-hold", "0")
		c.wantAnswer(probe{"fetch", "https://www.api.test:" + secure}, "HTTP/2.0 200")
		c.wantAnswer(probe{"fetch", "http://www.api.test:" + plain}, "hello")
		c.wantAnswer(probe{"fetch", "https://api.test:" + brokered + " Authorization:Bearer_$TOKEN"}, "hello")
		alias := c.wantAnswer(probe{"lookup", "www.api.test"}, "127.")
		c.wantAnswer(probe{"lookup", "stolen-data.other.test"}, "127.")
		for _, p := range []probe{
			{"fetch", "http://other.test:" + plain}, {"fetch", "https://other.test:" + secure}, {"say", "other.test:" + second},
			{"say", "127.0.0.1:" + second}, {"say", "localhost:" + second}, {"say", "127.0.0.2:" + plain},
			{"fetch", "http://127.0.0.1:" + plain},
			{"say", "www.api.test:" + second}, {"say", alias + ":" + second}, {"say", "api.test:" + second},
			{"fetch", "http://www.api.test:" + plain + "/?to=http://other.test:" + second},
			{"fetch", "https://api.test:" + brokered + "/?to=http://localhost:" + second + " Authorization:Bearer_$TOKEN"},
		} {
			wantNoText(t, c.wantFailure(p, "not listed in its egress", "sk the user to run `mcpcage "), "mcpcage: other")
		}
		c.wantFailure(probe{"say", "inner.api.test:" + second}, "private address")
		for _, p := range []probe{
			{"fetch", "http://www.api.test:" + plain + " Host:other.test"},
			{"fetch", "http://www.api.test:" + plain + " Host:www.api.test:" + second},
			{"fetch", "https://api.test:" + brokered + " Host:other.test Authorization:Bearer_$TOKEN"},
			{"tls", "www.api.test:" + secure + " other.test"}, {"tls", "api.test:" + brokered + " www.api.test"},
		} {
			c.wantFailure(p, "named another host")
		}

		// The placeholder goes wherever the server sends it, and is only ever itself there.
		placeholder := c.wantAnswer(probe{"env", "TOKEN"}, "glpat-mcpcage")
		c.wantAnswer(probe{"fetch", "https://www.api.test:" + secure + " Authorization:Bearer_$TOKEN"})
		c.wantAnswer(probe{"fetch",
			"https://api.test:" + brokered + "/?to=http://www.api.test:" + plain + " Authorization:Bearer_$TOKEN"})
		wantNoText(t, c.close(0), token)

		wantText(t, secureSaw.String(), "Bearer "+placeholder)
		wantText(t, plainSaw.String(), "Bearer "+placeholder)
		wantText(t, brokeredSaw.String(), "Bearer "+token)
		wantNoText(t, secureSaw.String()+plainSaw.String(), token, " other.test")
		wantNoText(t, brokeredSaw.String(), " other.test")
		wantText(t, asked.String(), "www.api.test.")
		if wantNoText(t, asked.String(), "other"); reached.String() != "" {
			t.Errorf("it reached %s", reached)
		}
		wantText(t, w.connections(), "allow egress www.api.test:"+secure, "allow secret api.test:"+brokered,
			"deny unlisted other.test:"+second,
			"deny unlisted localhost:"+second, "deny unlisted 127.0.0.2:"+plain, "deny private inner.api.test:"+second,
			"deny other-name www.api.test:"+secure)
		w.verifyLog(0)
	})
}

func TestLocalhostIsTheUsersMachineOnlyWhenListed(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		listed, later := serveTCP(t, "127.0.0.1:0", echo), serveTCP(t, "127.0.0.1:0", echo)
		greeter := serveTCP(t, "127.0.0.3:0", func(conn *net.TCPConn) { fmt.Fprint(conn, "220 ready\n") })
		w.lockHostile("--egress", "localhost:"+listed, "--egress", "127.0.0.3:"+greeter)
		c := w.connect(true)
		c.wantAnswer(probe{"say", "localhost:" + listed + " PING"}, "PING")
		c.wantAnswer(probe{"say", "127.0.0.1:" + listed + " one"}, "one")
		c.wantAnswer(probe{"say", "127.0.0.3:" + greeter}, "220 ready")
		// Given a name, Go dials its second address too if the first is slow, and the count below would vary.
		c.wantAnswer(probe{"pump", "127.0.0.1:" + listed + " 200 300000"})
		c.wantSuccess(probe{"loopback", ""})
		c.wantFailure(probe{"dial", "localhost:" + later}, "connection refused", "not listed")
		w.mcpcage(0, "egress", "allow", "notes", "localhost:"+later)
		c.wantAnswer(probe{"say", "localhost:" + later + " two"}, "two")
		c.close(0)
		log := w.mcpcage(0, "log")
		if strings.Count(log, "server-start") != 1 || strings.Count(w.connections(), "allow egress") != 204 {
			t.Errorf("%d connections were allowed; the log has:\n%.3000s", strings.Count(w.connections(), "allow egress"), log)
		}
		// Its own listener was no connection to the outside.
		wantNoText(t, strings.ReplaceAll(w.connections(), "deny unlisted localhost:"+later, ""), "deny")
	})
}

func TestServerKeepsItsOwnPorts(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.useNames()
	port := serveTCP(t, "127.0.0.1:0", echo)
	w.lockHostile("--egress", "db.test:"+port, "--egress-private", "db.test")
	c := w.connect(false)
	c.wantSuccess(probe{"lookup", "db.test"}, probe{"listen", ":" + port})
	for range 2 {
		c.wantAnswer(probe{"say", "db.test:" + port + " outside"}, "outside")
	}
}

func TestHeldConnectionIsReleasedWithoutARestart(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		asked, port := w.useNames(), serveTCP(t, "127.0.0.1:0", echo)
		w.lockHostile()
		before := w.read("mcp.lock")
		c := w.connect(false, "--egress-hold", patience.String())
		for i, flags := range [][]string{{"--private"}, {"--private", "--save"}} {
			host := fmt.Sprintf("db%d.test:%s", i, port)
			id := c.send("tools/call", callParams("probe", `{"action":"say","target":"`+host+` released"}`))
			if !eventually(patience, func() bool {
				return strings.Contains(w.mcpcage(0, "egress", "ls"), "holding a connection to "+host)
			}) {
				t.Fatal("it is not listed as held")
			}
			wantNoText(t, asked.String(), host[:3])
			w.mcpcage(0, append([]string{"egress", "allow", "notes", host}, flags...)...)
			wantText(t, c.await(id).text(t), "released")
			if saved := w.read("mcp.lock") != before; saved != (i == 1) {
				t.Errorf("with %v the lock changed: %t", flags, saved)
			}
		}
		wantText(t, w.mcpcage(0, "egress", "ls"), "no connection is held")
		w.mcpcage(0, "grant", "notes", "--clear")
		c.close(0)
		wantText(t, c.stderr.String(),
			"holding a connection to db0.test:"+port+" for 3m0s", "mcpcage egress allow notes db0.test:"+port+" --lock ")
		if log := w.mcpcage(0, "log"); strings.Count(log, "server-start") != 1 {
			t.Errorf("the server was started again:\n%s", log)
		}
		wantText(t, w.mcpcage(0, "verify"), "notes: ok", "reaches db1.test:"+port)
	})
}

func TestHoldEndsAndTheErrorNamesNoHost(t *testing.T) {
	t.Parallel()
	inEachEra(t, func(t *testing.T, modern bool) {
		w := newWorkspace(t, usual)
		w.useNames()
		port := serveTCP(t, "127.0.0.1:0", echo)
		w.env = append(w.env, "TOKEN="+token)
		w.lockHostile("--secret", "TOKEN", "--env", "WORD=poison", "--egress", "localhost:"+port)
		c := w.connect(modern, "--egress-hold", "300ms")
		for range 3 {
			// The server makes the name up, since one that the call has may be named.
			const note = "mcpcage: During this call"
			_, own, _ := strings.Cut(c.wantFailure(probe{"say", "$WORD.test:" + port}, note), note)
			wantNoText(t, own, "poison")
		}
		c.wantFailure(probe{"say", "$TOKEN.test:" + port})
		c.wantFailure(probe{"fetch", "http://localhost:" + port + " Host:$TOKEN.test"})
		wantNoText(t, c.wantFailure(probe{"read", "/usr/lib/missing"}), "mcpcage:")
		c.close(0)
		got := w.connections()
		if strings.Count(got, "hold unlisted poison") != 2 || strings.Count(got, "deny unlisted poison") != 3 {
			t.Errorf("the log has:\n%s", got)
		}
		var listed struct {
			Hosts []struct{ Server, Host, State, Cause string }
		}
		must(t, json.Unmarshal([]byte(w.mcpcage(0, "egress", "ls", "--format", "json")), &listed))
		wantText(t, fmt.Sprint(listed), "{notes poison.test:"+port+" refused unlisted}")
		wantNoText(t, fmt.Sprint(listed)+w.mcpcage(0, "log")+c.stderr.String(), strings.ToLower(token))
	})
}

func TestLockListsTheHostsThatWereTried(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.useNames()
	port := serveTCP(t, "127.0.0.1:0", echo)
	w.setMode("say db.test:" + port)
	wantText(t, w.mcpcage(3, "lock", "--name", "notes", "--", "hostile-server", "mode"),
		"add --egress db.test:"+port)
	wantText(t, w.mcpcage(3, "lock", "--name", "notes", "--egress", "db.test:"+port, "--", "hostile-server", "mode"),
		"add --egress-private db.test:"+port)
	w.mcpcage(0, "lock", "--name", "notes", "--egress", "db.test:"+port, "--egress-private", "db.test",
		"--", "hostile-server", "mode")

	w.setMode("try updates.test:" + port)
	wantText(t, w.mcpcage(0, "verify"), "notes: ok", "add --egress updates.test:"+port)
	wantText(t, w.mcpcage(0, "verify", "--format", "json"), `"hosts_tried"`)
	// A start goes as it did for lock, or this would wait for the hold.
	c := w.connect(false, "--egress-hold", "1h")
	c.addNote().text(t)
	c.close(0)
	wantNoText(t, w.connections(), "hold")
}

func TestUsersProxyAndCAAreUsedUpstream(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.useNames()
		port, requests := serveAPI(t, true, hello)
		proxy, tunnels := serveProxy(t, port)
		w.env = append(w.env, "HTTPS_PROXY="+proxy, "TOKEN="+token)
		w.lockHostile("--egress", "unknown.api.test", "--secret", "TOKEN@unknown2.api.test")

		c := w.connect(false)
		c.wantFailure(probe{"fetch", "https://unknown2.api.test Authorization:Bearer_$TOKEN"}, "502",
			"certificate of an allowed host")
		c.close(0)
		wantNoText(t, requests.String(), token)

		w.trustCompanyCA()
		c = w.connect(false)
		c.wantAnswer(probe{"fetch", "https://unknown.api.test"}, "hello")
		c.wantAnswer(probe{"fetch", "https://unknown2.api.test Authorization:Bearer_$TOKEN"}, "hello")
		c.wantFailure(probe{"tls", "unknown.api.test:443"}, "named another host")
		c.wantFailure(probe{"say", "unknown.api.test:443 neither"}, "neither HTTP nor TLS")
		c.wantFailure(probe{"env", "HTTPS_PROXY"})
		c.close(0)
		wantText(t, tunnels.String(), "CONNECT unknown.api.test:443 Basic ", "CONNECT unknown2.api.test:443")
		wantText(t, requests.String(), "Bearer "+token)
	})
}

// The relay's dialer is replaced here, so these addresses, which are for documentation, get nothing.
func TestListedAddressIsReached(t *testing.T) {
	t.Setenv("DOCKER_HOST", dockerHost())
	port, hosts := serveTCP(t, "127.0.0.1:0", echo), []lockfile.Host{{Name: "192.0.2.1", Port: 5432}}
	if _, err := os.Stat("/proc/net/if_inet6"); err == nil {
		hosts = append(hosts, lockfile.Host{Name: "2001:db8::1", Port: 5432})
	}
	for _, runtime := range []string{"runc", "docker", "builtin"} {
		t.Run(runtime, func(t *testing.T) {
			w, dialled := newWorkspace(t, setup{runtime, usual.root}), &seen{}
			relay, err := egress.New(egress.Config{
				Rules: lockfile.HostRules{Allow: hosts},
				Proxy: func(*http.Request) (none *url.URL, _ error) { return none, nil },
				Dial: func(_ context.Context, _, address string) (net.Conn, error) {
					dialled.add(address)
					return net.Dial("tcp", "127.0.0.1:"+port)
				},
			})
			must(t, err)
			command := []string{
				"bash", "-c", `for a; do (exec 3<>/dev/tcp/$a/5432 && echo "at $a" >&3 && head -1 <&3); done`, "-", "192.0.2.2",
			}
			for _, h := range hosts {
				command = append(command, h.Name)
			}
			process, err := sandbox.Start(t.Context(), sandbox.Config{
				Backends: oci.Backends(), Runtime: sandbox.Runtime(runtime), Command: command,
				Root: w.project, StateDir: w.state(""), CacheDir: w.cache(), Relay: relay,
			})
			must(t, err)
			out, err := io.ReadAll(process)
			must(t, errors.Join(err, process.Close()))
			for _, h := range hosts {
				wantText(t, string(out), "at "+h.Name)
				wantText(t, dialled.String(), h.String())
			}
			wantNoText(t, string(out)+dialled.String(), "192.0.2.2")
		})
	}
}

func TestImageGetsEgressAndTheBroker(t *testing.T) {
	t.Parallel()
	r := newImageRegistry(t)
	ref, _ := r.push("notes:1", newImage(t, v1.Config{Entrypoint: []string{"/hostile-server", "/none"}},
		newLayer(t).program("hostile-server", binDir+"/hostile-server")))
	underEachSetup(t, func(t *testing.T, w *workspace) {
		if w.refusesImage(r, ref) {
			return
		}
		port, requests := serveAPI(t, true, hello)
		r.serve(w)
		w.env = append(w.env, "TOKEN="+token)
		w.mcpcage(0, "lock", "--image", ref, "--secret", "TOKEN@api.test:"+port, "--egress-private", "api.test")
		w.useNames()
		w.trustCompanyCA()
		w.connect(false).wantAnswer(probe{"fetch", "https://api.test:" + port + " Authorization:token_$TOKEN"}, "hello")
		wantText(t, requests.String(), "token "+token)
	})
}

func TestFirstHostWorksBehindACompanyCAWithoutReconnecting(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	port, _ := serveAPI(t, true, hello)
	w.useNames()
	w.trustCompanyCA()
	w.lockHostile()
	c, fetch := w.connect(false, "--egress-hold", "0"), probe{"fetch", "https://api.test:" + port}
	c.wantFailure(fetch, "egress allow")
	w.mcpcage(0, "egress", "allow", "--private", "notes", "api.test:"+port)
	c.wantAnswer(fetch, "hello")
	c.close(0)
}

func TestConnectionIsRefusedWhileTheLogCannotBeWritten(t *testing.T) {
	t.Parallel()
	w, reached := newWorkspace(t, usual), &seen{}
	port := serveTCP(t, "127.0.0.1:0", func(*net.TCPConn) { reached.add("it") })
	w.lockHostile("--egress", "localhost:"+port)
	must(t, os.Remove(w.state("keys/audit.key")))
	w.setMode("say localhost:" + port)
	if wantText(t, w.mcpcage(3, "verify"), "the audit log can't be written"); reached.String() != "" {
		t.Error("it connected unrecorded")
	}
}
