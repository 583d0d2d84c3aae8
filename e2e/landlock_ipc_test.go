//go:build linux && full

package e2e

import "testing"

// Each of these passes a descriptor with sendmsg, which the supervisor sees.
func TestLandlockLetsProcessesPassDescriptors(t *testing.T) {
	t.Parallel()
	needProgram(t, "/usr/bin/python3")
	needProgram(t, "/usr/bin/node")
	w := newLandlockWorkspace(t)
	w.write("work/pool.py", `import multiprocessing
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        context = multiprocessing.get_context(method)
        near, far = context.Pipe()
        with context.Pool(1) as pool:
            pool.apply(type(far).send, (far, method))
            print(near.recv())`)
	w.write("work/fork.js", `const net = require("net")
		if (process.send) process.once("message", (text, socket) => socket.end(text, () => process.exit()))
		else {
			const child = require("child_process").fork(__filename)
			const server = net.createServer(socket => child.send("from the child", socket)).listen(0, "127.0.0.1", () =>
				net.connect(server.address().port, "127.0.0.1").on("data", text => { console.log(""+text); process.exit() }))
		}`)
	w.lockHostile("--read", "work")
	out := w.mcpcage(0, "exec", "notes", "--", "sh", "-ec", "/usr/bin/python3 work/pool.py; /usr/bin/node work/fork.js")
	wantExactly(t, out, "fork\nspawn\nforkserver\nfrom the child\n")
}
