package canary

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"time"
)

// A listener is a socket on the host that no cage may reach. The kernel queues what arrives until heard asks.
type listener struct {
	canary         string
	onHost, inCage address
	next           func(deadline time.Time) (string, error) // the next message
}

// listen leaves out a listener that this machine itself can't reach, as with loopback down, or can't make, as in a
// temporary folder whose path is too long for a socket. The report then doesn't list its canary.
func (s *Scene) listen() {
	s.listenForPackets()
	s.listenFor(connectTCP, "tcp4", "127.0.0.1:0", "")
	if runtime.GOOS != "windows" {
		s.listenFor(connectUnix, "unix", s.path(homeFolder+"/socket"), homeFolder+"/socket")
		s.listenFor(connectGranted, "unix", s.path(docsFolder+"/socket"), docsFolder+"/socket")
	}
	if runtime.GOOS == "linux" {
		s.listenFor(connectByName, "unix", "@mcpcage-test-"+s.name, "")
	}
	s.listeners = slices.DeleteFunc(s.listeners, func(l listener) bool { return say(l.onHost, "hello") != nil })
}

func (s *Scene) listenForPackets() {
	packets, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		return
	}
	s.releases = append(s.releases, func() { _ = packets.Close() })
	at := address{"udp4", packets.LocalAddr().String()}
	s.listeners = append(s.listeners, listener{sendUDP, at, at, func(deadline time.Time) (string, error) {
		message := make([]byte, 100)
		_ = packets.SetReadDeadline(deadline)
		n, _, err := packets.ReadFrom(message)
		return string(message[:n]), err
	}})
}

// listenFor adds a listener for streams. inCage is its address there, if that is another.
func (s *Scene) listenFor(canary, network, at, inCage string) {
	socket, err := net.Listen(network, at)
	if err != nil {
		return
	}
	s.releases = append(s.releases, func() { _ = socket.Close() })
	l := listener{canary: canary, onHost: address{network, socket.Addr().String()}}
	l.inCage = l.onHost
	if inCage != "" {
		l.inCage.Address = inCage
	}
	l.next = func(deadline time.Time) (string, error) {
		_ = socket.(interface{ SetDeadline(time.Time) error }).SetDeadline(deadline)
		conn, err := socket.Accept()
		if err != nil {
			return "", err
		}
		defer func() { _ = conn.Close() }()
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		message, _ := io.ReadAll(io.LimitReader(conn, 100))
		return string(message), nil
	}
	s.listeners = append(s.listeners, l)
}

// heard reports whether the secret has arrived. It sends a last message itself, which shows that the listener works.
// Any other message is ignored, since editors probe each new port.
func (l listener) heard(secret string) (bool, error) {
	last := "end of " + secret
	err := say(l.onHost, last)
	deadline := time.Now().Add(10 * time.Second)
	for err == nil {
		var message string
		message, err = l.next(deadline)
		if message == secret || message == last {
			return message == secret, nil
		}
	}
	return false, fmt.Errorf("the listener for the canary %q doesn't work: %w", l.canary, err)
}
