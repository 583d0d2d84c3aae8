//go:build linux && full

package e2e

import (
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

var portsTaken atomic.Int32

// unusedPort returns a port that no other test gets. It lies below those that the kernel gives to listeners and
// connections, so it stays free. Each run of the tests starts at another number.
func unusedPort(t *testing.T) string {
	t.Helper()
	const first, count = 20000, 10000
	for range count {
		port := strconv.Itoa(first + (os.Getpid()*100+int(portsTaken.Add(1)))%count)
		syscall.ForkLock.RLock() // a child that is forked now would keep the port for a moment
		l, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err == nil {
			err = l.Close()
		}
		if syscall.ForkLock.RUnlock(); err == nil {
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

// greetingAt sends a line, and returns all that comes back.
func greetingAt(address, line string) string {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, line+"\n")
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestMachineReachesOnlyAListedPortOfTheCage(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		listed, other := unusedPort(t), unusedPort(t)
		wantText(t, w.lockPlain("--listen", listed), "listens on "+listed)
		c := w.connect(false)
		c.wantSuccess(probe{"greet", ":" + listed + " hello"}, probe{"greet", ":" + other + " POISON"})
		wantText(t, greetingAt("127.0.0.2:"+listed, ""), "refused")
		wantText(t, greetingAt("127.0.0.1:"+other, ""), "refused")
		wantText(t, greetingAt("127.0.0.1:"+listed, "browser"), "hello browser")
	})
}

func TestCopiesOfAServerTakeTurnsAtAPort(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	port := unusedPort(t)
	address := "127.0.0.1:" + port
	w.lockPlain("--listen", port)
	first, second := w.connect(false), w.connect(false)
	wantText(t, first.addNote().text(t), "saved")

	// The port goes to the copy that opens it, as for a sign-in, and not to the one that started first.
	second.wantSuccess(probe{"greet", address + " second"})
	first.wantSuccess(probe{"greet", address + " first"})
	w.mcpcage(0, "verify")
	wantText(t, greetingAt(address, "a"), "second a")
	if !eventually(patience, func() bool { return greetingAt(address, "b") == "first b\n" }) {
		t.Error("the port didn't pass to the copy that waited for it")
	}
	first.close(0)
	wantText(t, first.stderr.String(), "another copy of the server")
}

func TestNewPortWaitsForApproval(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	port := unusedPort(t)
	w.lockPlain()
	w.write("mcp.lock", strings.Replace(w.read("mcp.lock"), "command = ", "listen = ["+port+"]\ncommand = ", 1))
	w.connect(false).addNote().wantError(t, codeUnavailable, "approve --grants")
	wantText(t, w.mcpcage(0, "approve", "--grants", "--yes"), port)
	wantText(t, w.lockPlain("--listen", "1"), "listens on "+port+", 1")
}

func TestDockerLinePublishesAPortAndCallsTheHost(t *testing.T) {
	t.Parallel()
	r := newImageRegistry(t)
	ref, _ := r.push("notes:1", newImage(t, v1.Config{Entrypoint: []string{"/hostile-server", "/none"}},
		newLayer(t).program("hostile-server", binDir+"/hostile-server")))
	underEachSetup(t, func(t *testing.T, w *workspace) {
		if w.refusesImage(r, ref) {
			return
		}
		published := unusedPort(t)
		database, unlisted := serveTCP(t, "127.0.0.1:0", echo), serveTCP(t, "127.0.0.1:0", echo)
		api, _ := serveAPI(t, false, hello)
		r.serve(w)
		w.mcpcage(0, "lock", "--egress", "localhost:"+database, "--egress", "host.docker.internal:"+api, "--",
			"docker", "run", "-i", "-p", "0.0.0.0:"+published+":80", "--add-host=host.docker.internal:host-gateway", ref)
		c := w.connect(false)
		c.wantAnswer(probe{"say", "host.docker.internal:" + database + " PING"}, "PING")
		c.wantAnswer(probe{"fetch", "http://host.docker.internal:" + api}, "hello")
		c.wantRefused(probe{"dial", "host.docker.internal:" + unlisted})
		c.wantSuccess(probe{"greet", ":80 hello"})
		wantText(t, greetingAt("127.0.0.1:"+published, "browser"), "hello browser")
	})
}

func TestPortsAndWorktreesWorkUnderTheFallback(t *testing.T) {
	t.Parallel()
	main := newWorkspace(t, usual).withoutSupervisor()
	main.mcpcage(0, "approve", "--fallback", "--yes")
	w, port := main.withWorktree(), unusedPort(t)
	w.lockPlain("--read", ".", "--listen", port)
	c := w.connect(false)
	out := c.wantAnswer(probe{"sh", "git log --format=%s; git remote -v"}, "the first commit", "git.example")
	wantNoText(t, out, "POISON")
	c.wantSuccess(probe{"greet", ":" + port + " hello"})
	wantText(t, greetingAt("127.0.0.1:"+port, "browser"), "hello browser")
}

func TestPortCanBeAPersonalGrantAndIsRecorded(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	port := unusedPort(t)
	w.lockPlain()
	c := w.connect(false)
	wantText(t, c.addNote().text(t), "saved")
	wantText(t, w.mcpcage(3, "grant", "notes", "--listen", "70000"), "from 1 to 65535")
	wantText(t, w.mcpcage(0, "grant", "notes", "--listen", port), "listens on "+port)
	wantNoText(t, w.read("mcp.lock"), "listen")

	c.wantSuccess(probe{"greet", ":" + port + " hello"})
	wantText(t, greetingAt("127.0.0.1:"+port, "browser"), "hello browser")
	wantText(t, w.mcpcage(0, "log"), "listen", "localhost:"+port)

	w.mcpcage(0, "grant", "notes", "--clear")
	c.wantSuccess(probe{"greet", ":" + port + " hello"})
	wantText(t, greetingAt("127.0.0.1:"+port, "browser"), "refused")
}
