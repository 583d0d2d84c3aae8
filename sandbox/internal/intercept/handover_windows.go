package intercept

import (
	"errors"
	"net"
	"os"
	"time"
)

// Channel fails, since Windows can't pass a socket to a cage.
func Channel() (ours *net.UnixConn, theirs *os.File, err error) {
	return nil, nil, errors.ErrUnsupported
}

// FromSocket has nothing to take, for the same reason.
func FromSocket(channel *net.UnixConn, _ Handler) { _ = channel.Close() }

// socketPair joins two connections in memory. A pair on loopback would be open to other programs for a moment.
func socketPair() (a, b Conn, err error) {
	fromB, toA := net.Pipe()
	fromA, toB := net.Pipe()
	return pipeEnd{fromB, toB}, pipeEnd{fromA, toA}, nil
}

// A pipeEnd has a pipe for each direction, so that one can end before the other.
type pipeEnd struct {
	net.Conn // for reading
	out      net.Conn
}

func (p pipeEnd) Write(b []byte) (int, error) { return p.out.Write(b) }

func (p pipeEnd) CloseWrite() error { return p.out.Close() }

func (p pipeEnd) Close() error { return errors.Join(p.Conn.Close(), p.out.Close()) }

func (p pipeEnd) SetWriteDeadline(t time.Time) error { return p.out.SetWriteDeadline(t) }

func (p pipeEnd) SetDeadline(t time.Time) error {
	return errors.Join(p.SetReadDeadline(t), p.SetWriteDeadline(t))
}
