//go:build linux && full

package e2e

import (
	"net"
	"strconv"
	"testing"
)

func TestDoctorOffersTheKubeconfigAndNotKubectlsFallback(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	w.write(w.home+"/.kube/config", `{"current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": "https://cluster.example:6443"}}]}`)
	r.publishScripted(w, "mcp-server-kubernetes", "", `fs.existsSync(process.env.HOME + "/.kube/config") ?
		"signed in" : connect(8080).then(() => { throw new Error("no cluster") })`)
	w.mcpcage(0, "protect", "--fix", "--yes")
	c := w.connect(false)
	note := c.use("run", "")
	wantText(t, note, "mcpcage doctor notes --fix")
	wantNoText(t, note, "signed in", "cluster.example", "suggests no grant")
	wantNoText(t, w.onTerminal(0, "y", "doctor notes --fix --yes"), "granted on this machine")
	said := w.answering(0, "doctor notes --fix", "[y/N] ", "y")
	wantText(t, said, "SENSITIVE", "connect to cluster.example:6443")
	wantNoText(t, said, "localhost:8080")
	wantExactly(t, c.use("run", ""), "signed in")
	c.close(0)
}

func TestHostsAfterASignInAreOfferedBesideATriedHost(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	w.write(w.home+"/.pets-mcp/user.json", "ann")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	r.publishScripted(w, "pets-mcp", "",
		petsCode+`fs.existsSync(process.env.HOME + "/.pets-mcp/user.json"); connect(`+port+`)`)
	w.mcpcage(0, "protect", "--fix", "--yes")
	c := w.connect(false)
	c.use("run", "")
	c.close(0)
	said := w.answering(0, "doctor notes --fix", "[y/N] ", "y", "[y/N] ", "y", "[y/N] ", "y")
	wantText(t, said, "may connect to localhost:"+port, `only: "notes" may connect to api.pets.example`)
}
