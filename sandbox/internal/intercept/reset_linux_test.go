package intercept

import (
	"errors"
	"io"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMarkedConnectionIsResetOnlyOnPurpose(t *testing.T) {
	for _, sent := range []string{"", "x", "a request"} {
		for _, want := range []error{nil, unix.ECONNRESET} {
			program, far, err := socketPair()
			if err != nil {
				t.Fatal(err)
			}
			relay := &markedConn{Conn: far, socket: far.(*net.UnixConn)}
			raw, _ := relay.socket.SyscallConn()
			_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PEEK_OFF, 1) })
			_, _ = io.WriteString(program, "\x00"+sent)
			_ = program.CloseWrite()
			if got, err := io.ReadAll(relay); string(got) != sent || err != nil {
				t.Errorf("the relay read %q of %q: %v", got, sent, err)
			}
			_, _ = io.WriteString(relay, "an answer")
			if want != nil {
				_ = relay.SetLinger(0)
			}
			_ = relay.Close()
			if got, err := io.ReadAll(program); string(got) != "an answer" || !errors.Is(err, want) {
				t.Errorf("after %q, the program read %q and %v, want %v", sent, got, err, want)
			}
			_ = program.Close()
		}
	}
}
