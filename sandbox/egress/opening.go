package egress

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"regexp"
	"sync"
	"time"
)

type protocol int

const (
	unknown protocol = iota
	isTLS
	isHTTP
	brokenTLS
)

// An opening is the first that a program sends.
type opening struct {
	protocol
	serverName string
	read       []byte
}

var (
	requestLine  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\r\n]*[\w-]+ +\S+ +HTTP/1\.\d\r?\n`) })
	requestStart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\r\n]*(?:[A-Z-]{0,20}|[A-Z-]{3,20} (?:[/*h][^\n]*)?)$`)
	})
)

// readOpening waits for the first bytes. Unless patient, it waits only briefly for more of them, since another protocol may want an answer first.
func readOpening(conn net.Conn, patient bool) (o opening) {
	const maxLine, briefly = 64 << 10, 100 * time.Millisecond
	defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	for buffer := make([]byte, 4<<10); len(o.read) < maxLine; {
		n, err := conn.Read(buffer)
		if o.read = append(o.read, buffer[:n]...); err != nil {
			break
		}
		// Some servers put up with other records before the hello.
		switch mayBeTLS := o.read[0] >= 20 && o.read[0] <= 22; {
		case mayBeTLS && len(o.read) > 1 && o.read[1] == 3:
			_ = conn.SetReadDeadline(time.Now().Add(dialTimeout))
			return readHello(conn, o.read)
		case requestLine().Match(o.read):
			o.protocol = isHTTP
			return o
		case (!mayBeTLS || len(o.read) > 1) && !requestStart().Match(o.read):
			return o
		case !patient:
			_ = conn.SetReadDeadline(time.Now().Add(briefly))
		}
	}
	return o
}

// readHello has crypto/tls read as far as the name.
func readHello(conn net.Conn, start []byte) opening {
	o, rest := opening{protocol: brokenTLS}, &bytes.Buffer{}
	_ = tls.Server(mute{replay{conn, io.MultiReader(bytes.NewReader(start), io.TeeReader(conn, rest))}}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			o.protocol, o.serverName = isTLS, hello.ServerName
			return nil, errors.ErrUnsupported
		},
	}).Handshake()
	o.read = append(start, rest.Bytes()...) //nolint:gocritic // start is not used again
	return o
}

// A replay reads from elsewhere than its connection.
type replay struct {
	net.Conn
	from io.Reader
}

func (r replay) Read(b []byte) (int, error) { return r.from.Read(b) }

// A mute keeps an alert from the peer.
type mute struct{ net.Conn }

func (mute) Write(b []byte) (int, error) { return len(b), nil }
