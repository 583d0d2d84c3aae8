package sandbox

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/intercept"
)

// rootsVariables replace a program's CAs, so their file has the system's too. Node's variable adds to them.
var rootsVariables = []string{
	"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS",
	"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "DENO_CERT",
}

// addRelay gives the cage a resolver, and the CAs that its hosts need.
func (p *Plan) addRelay(relay *egress.Relay, listen []lockfile.Port) (env []string) {
	rules, _ := relay.Rules()
	p.launch.Network = &cageinit.Network{Listeners: listenersFor(rules), Required: len(rules.Allow) > 0}
	for _, port := range listen {
		p.launch.Network.Inbound = append(p.launch.Network.Inbound, port.Cage)
	}
	p.Certificates = relay.Certificates()
	if len(p.Certificates) == 0 {
		return nil
	}
	p.launch.Readable = append(p.launch.Readable, grant.CageCertificates)
	for _, name := range rootsVariables {
		env = append(env, name+"="+grant.CageCertificates+"/all.pem")
	}
	return append(env, "NODE_EXTRA_CA_CERTS="+grant.CageCertificates+"/extra.pem")
}

func listenersFor(rules lockfile.HostRules) intercept.Listeners {
	listeners := intercept.Listeners{Ports: []uint16{80, 443}}
	for _, h := range rules.Allow {
		switch address, err := netip.ParseAddr(h.Name); {
		case h.IsLocalhost():
			listeners.Loopback = append(listeners.Loopback,
				netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), h.Port),
				netip.AddrPortFrom(netip.IPv6Loopback(), h.Port))
		case address.IsLoopback():
			listeners.Loopback = append(listeners.Loopback, netip.AddrPortFrom(address, h.Port))
		case err != nil && !slices.Contains(listeners.Ports, h.Port):
			listeners.Ports = append(listeners.Ports, h.Port)
		}
	}
	return listeners
}

// relay passes the cage's connections to the relay, on whichever way init takes.
func (p *Process) relay(c Config) {
	to := c.Relay
	take := func(r intercept.Request, conn intercept.Conn) {
		if r.Inbound {
			p.publish(conn, r.Port, c)
			return
		}
		if !r.CheckOnly {
			to.Serve(conn, r.Name, r.Port)
			return
		}
		if to.Accepts(r.Name, r.Port) {
			_, _ = conn.Write([]byte{1}) // or else init takes it for a no
		}
		_ = conn.Close()
	}
	if p.session != nil {
		go intercept.FromStreams(p.session, take)
	}
	if channel := p.channel; channel != nil {
		go intercept.FromSocket(channel, take)
	}
	if listener := p.command.Listener; listener != nil {
		go func() {
			// Init connects before the program exists, and nobody can after it.
			channel, err := listener.AcceptUnix()
			_ = listener.Close()
			if err == nil {
				intercept.FromSocket(channel, take)
			}
		}()
	}
}

// publish lets this machine reach a port that the program has opened, if that port is listed.
func (p *Process) publish(toInit intercept.Conn, cagePort uint16, c Config) {
	listen := c.Listen
	i := slices.IndexFunc(listen, func(port lockfile.Port) bool { return port.Cage == cagePort })
	if i < 0 {
		_ = toInit.Close()
		return
	}
	if err := c.BeforeListen(listen[i]); err != nil {
		fmt.Fprintf(p.stderr, "mcpcage can't give the server port %d of this machine: %v\n", listen[i].Machine, err)
		_ = toInit.Close()
		return
	}
	intercept.Publish(toInit, listen[i].Machine, cageinit.MuxConfig(), func(err error) {
		fmt.Fprintf(p.stderr, "mcpcage can't give the server port %d of this machine (%v); "+
			"if another program or another copy of the server has that port, the server gets it once it is free\n",
			listen[i].Machine, err)
	})
}

// followRules tells init where to listen, until the program ends.
func (p *Process) followRules(relay *egress.Relay) {
	for {
		rules, changed := relay.Rules()
		if p.order(cageinit.Order{Listeners: new(listenersFor(rules))}) != nil {
			return
		}
		select {
		case <-changed:
		case <-p.ended:
			return
		}
	}
}
