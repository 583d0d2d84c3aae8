//go:build unix

package intercept

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"syscall"
)

// pair returns two sockets that are joined, of a type such as syscall.SOCK_STREAM.
func pair(kind int) (a, b *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, kind, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// Channel returns the two ends of a channel for [OverSocket].
func Channel() (ours *net.UnixConn, theirs *os.File, err error) {
	a, theirs, err := pair(syscall.SOCK_SEQPACKET)
	if err == nil {
		ours, err = Adopt[*net.UnixConn](a)
	}
	return ours, theirs, err
}

func socketPair() (a, b Conn, err error) {
	first, second, err := pair(syscall.SOCK_STREAM)
	if err != nil {
		return nil, nil, err
	}
	defer second.Close()
	a, err = Adopt[Conn](first)
	if err != nil {
		return nil, nil, err
	}
	b, err = Adopt[Conn](second)
	if err != nil {
		_ = a.Close()
	}
	return a, b, err
}

// Adopt turns a file into a connection, and closes the file.
func Adopt[C net.Conn](f *os.File) (C, error) {
	defer f.Close()
	conn, err := net.FileConn(f)
	typed, ok := conn.(C)
	if err == nil && !ok {
		err = errors.Join(errors.New("the socket is of the wrong kind"), conn.Close())
	}
	return typed, err
}

// OverSocket returns the handler that passes the very socket, so that its bytes never go through init.
func OverSocket(channel *net.UnixConn) Handler {
	return func(r Request, conn Conn) {
		defer func() { _ = conn.Close() }()
		request, _ := json.Marshal(r)
		if raw, err := conn.(syscall.Conn).SyscallConn(); err == nil {
			// If this fails, the program sees its connection end.
			_ = raw.Control(func(fd uintptr) { _, _, _ = channel.WriteMsgUnix(request, syscall.UnixRights(int(fd)), nil) })
		}
	}
}

// FromSocket is the other end of [OverSocket].
// It calls take in a new goroutine for each connection, until the channel ends.
func FromSocket(channel *net.UnixConn, take Handler) {
	defer func() { _ = channel.Close() }()
	for request, control := make([]byte, maxRequest), make([]byte, syscall.CmsgSpace(4)); ; {
		n, controlSize, _, _, err := channel.ReadMsgUnix(request, control)
		if err != nil || n == 0 {
			return
		}
		var fds []int
		if messages, _ := syscall.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
			fds, _ = syscall.ParseUnixRights(&messages[0])
		}
		for _, fd := range fds {
			var r Request
			conn, err := Adopt[Conn](os.NewFile(uintptr(fd), "socket"))
			if err == nil && json.Unmarshal(request[:n], &r) == nil {
				if socket, isUnix := conn.(*net.UnixConn); isUnix && r.Marked {
					conn = &markedConn{Conn: socket, socket: socket}
				}
				go take(r, conn)
			} else if err == nil {
				_ = conn.Close()
			}
		}
	}
}
