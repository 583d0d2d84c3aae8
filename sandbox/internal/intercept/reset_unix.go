//go:build unix

package intercept

import (
	"cmp"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
)

// A markedConn is a Unix socket that can be reset, as a TCP one can. The kernel resets the peer of one that is closed
// with unread data, so this one stays a byte behind with its reading. See [Request.Marked] for the first such byte.
type markedConn struct {
	Conn
	socket *net.UnixConn

	mu sync.Mutex
	// isSettled says that the socket is about to be closed, and that its data must stay as it is.
	isSettled bool
}

func (c *markedConn) Read(b []byte) (n int, err error) {
	raw, err := c.socket.SyscallConn()
	if err != nil || len(b) == 0 {
		return 0, err
	}
	waitErr := raw.Read(func(fd uintptr) (isDone bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if err = net.ErrClosed; !c.isSettled {
			n, err = readBehind(int(fd), b)
		}
		return !errors.Is(err, syscall.EAGAIN)
	})
	return n, cmp.Or(waitErr, err)
}

// readBehind peeks at the new bytes. It then removes as many, which are the old one and all of them but the last.
func readBehind(fd int, b []byte) (int, error) {
	n, _, err := syscall.Recvfrom(fd, b, syscall.MSG_PEEK)
	if err != nil || n == 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	last := b[n-1]
	for rest := b[:n]; len(rest) > 0; {
		removed, _ := syscall.Read(fd, rest)
		if removed <= 0 {
			return 0, io.ErrUnexpectedEOF
		}
		rest = rest[removed:]
	}
	copy(b, b[1:n])
	b[n-1] = last
	return n, nil
}

// ReadFrom lets the kernel do the copying.
func (c *markedConn) ReadFrom(r io.Reader) (int64, error) { return io.Copy(c.socket, r) }

// SetLinger makes Close a reset, as it does with 0 for TCP.
func (c *markedConn) SetLinger(int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isSettled = true
	return nil
}

func (c *markedConn) Close() error {
	c.mu.Lock()
	if raw, err := c.socket.SyscallConn(); err == nil && !c.isSettled {
		_ = raw.Control(func(fd uintptr) {
			_ = syscall.Shutdown(int(fd), syscall.SHUT_RD) // so that no later byte takes its place
			_, _ = syscall.Read(int(fd), make([]byte, 1))
		})
	}
	c.isSettled = true
	c.mu.Unlock()
	return c.socket.Close()
}
