package seatbelt

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/egress"
)

var (
	//go:embed preload.cjs
	nodePreload string
	//go:embed sitecustomize.py
	pythonPreload string
)

const loopback = "127.0.0.1"

// A network is a cage's way to its relay. Seatbelt can name no host but this machine, so all goes through loopback.
type network struct {
	relay     *egress.Relay // nil if the cage has none
	listeners []net.Listener
	// direct holds the listed ports of this machine, which a driver reaches without the relay.
	direct []lockfile.Host
}

// ports returns those that the program may connect to.
func (n *network) ports() (ports []uint16) {
	for _, l := range n.listeners {
		ports = append(ports, portOf(l))
	}
	for _, host := range n.direct {
		ports = append(ports, host.Port)
	}
	return ports
}

func portOf(l net.Listener) uint16 { return uint16(l.Addr().(*net.TCPAddr).Port) }

func (n *network) listen() (net.Listener, error) {
	l, err := net.Listen("tcp4", loopback+":0")
	if err == nil {
		n.listeners = append(n.listeners, l)
	}
	return l, err
}

func (n *network) close() {
	for _, l := range n.listeners {
		_ = l.Close()
	}
	if n.relay != nil {
		n.relay.Close()
	}
}

// open starts the relay's proxy, and points the program at it. It keeps its files in the folder own.
func (n *network) open(l *cageinit.Launch, own string) error {
	if n.relay == nil {
		return addPreloads(l, own, 0, "")
	}
	listener, err := n.listen()
	if err != nil {
		return err
	}
	token := rand.Text()
	go n.relay.ServeProxy(listener, token)
	rules, _ := n.relay.Rules()
	if err := n.serveDrivers(l, rules); err != nil {
		return err
	}
	proxy := url.URL{Scheme: "http", User: url.UserPassword(egress.ProxyUser, token), Host: listener.Addr().String()}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		setVariable(l, name, proxy.String())
	}
	setVariable(l, "NO_PROXY", "")
	setVariable(l, "no_proxy", "")
	credentials := base64.StdEncoding.EncodeToString([]byte(proxy.User.String()))
	return addPreloads(l, own, portOf(listener), credentials)
}

// addPreloads has Node and Python load a file first. Many of their clients ignore HTTPS_PROXY, as all drivers do.
// The files hold the token, so that they also work in a child that is given fewer variables.
func addPreloads(l *cageinit.Launch, own string, port uint16, credentials string) error {
	dir := filepath.Join(own, "preload")
	write := func(name, text string) error {
		text = strings.Replace(text, "= RELAY", fmt.Sprintf("= [%d, %q]", port, credentials), 1)
		return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)
	}
	err := errors.Join(os.Mkdir(dir, 0o700), write("sitecustomize.py", pythonPreload))
	setVariable(l, "PYTHONPATH", strings.TrimSuffix(dir+":"+variable(l, "PYTHONPATH"), ":"))
	if port == 0 {
		return err
	}
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Join(dir, "relay.cjs"))
	setVariable(l, "NODE_OPTIONS", strings.TrimSpace(`--require "`+quoted+`" `+variable(l, "NODE_OPTIONS")))
	return errors.Join(err, write("relay.cjs", nodePreload))
}

// serveDrivers is for database drivers in compiled code, which know no proxy and load no preload. A port of this
// machine is opened to them as it is. Another host gets a port that forwards to the relay, and the program's settings
// name that in the host's place. Such a port can ask for no token, so a host with a secret never gets one.
func (n *network) serveDrivers(l *cageinit.Launch, rules lockfile.HostRules) error {
	isNode := len(l.Args) > 0 && runsOnNode(l.Args[0]) // whose drivers keep the host's name, and so its certificate
	for _, host := range rules.Allow {
		isWeb := host.Port == 80 || host.Port == lockfile.DefaultPort
		trial := cageinit.Launch{Args: slices.Clone(l.Args), Env: slices.Clone(l.Env)}
		switch {
		case n.relay.Brokers(host):
		case host.IsLocalhost():
			if err := n.relay.RecordDirect(host); err != nil {
				return err
			}
			n.direct = append(n.direct, host)
		case !isWeb && !isNode && redirect(&trial, host, 1):
			listener, err := n.listen()
			if err != nil {
				return err
			}
			go n.forward(listener, host)
			redirect(l, host, portOf(listener))
		}
	}
	return nil
}

func (n *network) forward(listener net.Listener, to lockfile.Host) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go n.relay.Serve(conn, to.Name, to.Port)
	}
}

// awaitWithdrawal returns once the rules no longer have one of the direct ports, or the relay is closed.
func (n *network) awaitWithdrawal() {
	for {
		rules, changed := n.relay.Rules()
		if slices.ContainsFunc(n.direct, func(host lockfile.Host) bool { return !rules.Allows(host) }) {
			return
		}
		<-changed
	}
}

// redirect puts a port of this machine where the program's settings name a host: in a database's URL, or in a pair of
// variables such as PGHOST and PGPORT. It reports whether they name the host.
func redirect(l *cageinit.Launch, host lockfile.Host, port uint16) (found bool) {
	listed, forwarded := strconv.Itoa(int(host.Port)), strconv.Itoa(int(port))
	for _, texts := range [][]string{l.Args, l.Env} {
		for i, text := range texts {
			start, end := authorityIn(text)
			if address := text[start:end]; strings.EqualFold(address, net.JoinHostPort(host.Name, listed)) ||
				strings.EqualFold(address, host.Name) {
				texts[i], found = text[:start]+loopback+":"+forwarded+text[end:], true
			}
		}
	}
	for _, entry := range slices.Clone(l.Env) {
		name, value, _ := strings.Cut(entry, "=")
		prefix, isHost := strings.CutSuffix(name, "HOST")
		if given := variable(l, prefix+"PORT"); isHost && strings.EqualFold(value, host.Name) &&
			(given == "" || given == listed) {
			setVariable(l, name, loopback)
			setVariable(l, prefix+"PORT", forwarded)
			found = true
		}
	}
	return found
}

// authorityIn finds the host and port of a URL that ends a text, unless a proxy can be used for it.
func authorityIn(text string) (start, end int) {
	scheme, rest, isURL := strings.Cut(text, "://")
	scheme = strings.TrimSuffix(strings.ToLower(scheme), "s")
	if !isURL || strings.HasSuffix(scheme, "http") || strings.HasSuffix(scheme, "ws") {
		return 0, 0
	}
	start = len(text) - len(rest)
	end = start + strings.IndexAny(rest+"/", "/?#;")
	return start + strings.LastIndexByte(text[start:end], '@') + 1, end
}

func runsOnNode(path string) bool {
	line, _, _ := bytes.Cut(head(path), []byte("\n"))
	return filepath.Base(path) == "node" || bytes.HasPrefix(line, []byte("#!")) && bytes.Contains(line, []byte("node"))
}

// checkTrust refuses a program that could check no certificate. On macOS, Go leaves that to a service of the system,
// which fetches any address that a certificate names, and so is a way out of the cage.
func checkTrust(path string, rules lockfile.HostRules) error {
	const machO, goMark = "\xcf\xfa\xed\xfe", "\xff Go build ID: "
	usesTLS := slices.ContainsFunc(rules.Allow, func(h lockfile.Host) bool { return h.Port == lockfile.DefaultPort })
	if start := head(path); usesTLS && bytes.HasPrefix(start, []byte(machO)) && bytes.Contains(start, []byte(goMark)) {
		return problem.New("under Seatbelt, a program written in Go can't check the certificates of its listed hosts").
			Hint("run the server's image under Docker, or give the server the whole network with --allow-net")
	}
	return nil
}

func head(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 64<<10))
	return start
}

func variable(l *cageinit.Launch, name string) string {
	for _, entry := range l.Env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// setVariable removes the variable if the value is empty.
func setVariable(l *cageinit.Launch, name, value string) {
	l.Env = slices.DeleteFunc(l.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	if value != "" {
		l.Env = append(l.Env, name+"="+value)
	}
}
