package pid1

import (
	"errors"
	"net"

	"github.com/mcpcage/mcpcage/sandbox/internal/tap"
)

// openNetwork starts the tap. follow takes each later plan, and watch must be called on the thread that starts the program.
func openNetwork(n Network, socket string, l *link) (follow func(tap.Plan) error, watch func(), err error) {
	var channel *net.UnixConn
	switch {
	case l.session == nil:
		channel, err = tap.Adopt[*net.UnixConn](inherited(7))
	case socket != "":
		channel, err = net.DialUnix("unixpacket", nil, &net.UnixAddr{Name: socket})
	}
	outlet := tap.OverSocket(channel)
	if channel == nil && l.session != nil {
		outlet, err = tap.OverStreams(l.session), nil
	}
	t, openErr := tap.Open(outlet, n.Plan)
	if !n.Required {
		openErr = nil
	}
	return t.Follow, t.Watch, errors.Join(err, openErr)
}
