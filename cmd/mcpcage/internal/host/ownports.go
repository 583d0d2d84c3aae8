package host

import (
	"slices"
	"strconv"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// Many servers try their port before they listen on it, to see whether another copy runs. That connection lacks no
// grant, and a port can't be in both listen and egress.

// listensOn reports whether a host is a port of the cage that is in listen.
func (s *Server) listensOn(h lockfile.Host) bool {
	isIt := func(p lockfile.Port) bool { return p.Cage == h.Port }
	return h.IsLocalhost() && slices.ContainsFunc(s.Granted().Ports(), isIt)
}

// HasListenedOn reports whether a host is a port of the cage that the server has lately listened on, with no grant.
func (s *Server) HasListenedOn(h lockfile.Host) bool {
	if !h.IsLocalhost() {
		return false
	}
	saved, _ := lack.Load(s.machine.StateDir, s.lock.AbsPath(), s.name) // doctor reports a damaged file
	port := lack.Lack{Kind: supervisor.Listening, Path: strconv.Itoa(int(h.Port))}
	return slices.ContainsFunc(saved, func(l lack.Saved) bool { return l.Lack == port })
}

func (c *startLacks) withoutOwnPorts(failures EgressFailures) EgressFailures {
	c.linesMu.Lock()
	defer c.linesMu.Unlock()
	return slices.DeleteFunc(slices.Clone(failures), func(e egress.Event) bool {
		return e.Host.IsLocalhost() && slices.Contains(c.ports, strconv.Itoa(int(e.Host.Port)))
	})
}
