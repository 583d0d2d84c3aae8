//go:build linux && full

package e2e

import (
	"net"
	"testing"
)

// bridge passes each message on to a port, and answers nothing if that fails.
const bridge = `process.stdin.on("data", () => require("net").connect(process.argv[2], "localhost")
  .on("error", error => console.error(error.message)))`

func TestLockEndsForAServerThatWaitsOnARefusal(t *testing.T) {
	t.Parallel()
	port := serveTCP(t, "127.0.0.1:0", func(*net.TCPConn) {})
	w := newWorkspace(t, usual)
	w.write("bridge.js", bridge)
	said := w.mcpcage(3, "lock", "--name", "bridge", "--timeout", "12s", "--",
		needProgram(t, "/usr/bin/node"), "bridge.js", port)
	wantText(t, said, "seems to wait for a connection that was refused", "add --egress localhost:"+port)
}
