package intercept

import (
	"encoding/json"
	"io"
	"net"

	"github.com/hashicorp/yamux"
)

const maxRequest = 2 << 10

// A Request says where a connection is meant to go.
type Request struct {
	Name string // or an address
	Port uint16
	// CheckOnly says that the connection is only for the answer, which is one byte if a real one would be taken.
	CheckOnly bool
	// Inbound says that the program has opened the port itself, and that the connection is for [Publish].
	Inbound bool `json:",omitempty"`
	// Marked says that the connection is a Unix socket which starts with a byte that is not the program's, and that
	// a peek skips.
	Marked bool `json:",omitempty"`
}

// A Conn is a socket.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// A Handler takes a connection over.
type Handler func(Request, Conn)

// OverStreams returns the handler for a cage on another kernel, where each connection's bytes take a stream.
func OverStreams(session *yamux.Session) Handler {
	return func(r Request, conn Conn) {
		go func() {
			stream, err := session.OpenStream()
			if err != nil {
				_ = conn.Close()
				return
			}
			_ = json.NewEncoder(stream).Encode(r) // bridge notices a dead stream
			bridge(stream, conn)
		}()
	}
}

// FromStreams is the other end of [OverStreams].
// It calls take in a new goroutine for each connection, until the session ends.
func FromStreams(session *yamux.Session, take Handler) {
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		go func() {
			ours, theirs, err := socketPair()
			if err != nil {
				_ = stream.Close()
				return
			}
			if r, ok := readRequest(stream); ok {
				go take(r, theirs)
			} else {
				_ = theirs.Close()
			}
			bridge(stream, ours)
		}()
	}
}

// readRequest reads no further than the request's line.
func readRequest(from io.Reader) (r Request, ok bool) {
	line := make([]byte, maxRequest)
	for n := range line {
		if _, err := io.ReadFull(from, line[n:n+1]); err != nil {
			break
		}
		if line[n] == '\n' {
			return r, json.Unmarshal(line[:n], &r) == nil
		}
	}
	return r, false
}

// bridge copies both ways until both have ended.
// A stream's Close ends only the writing, so what can't be delivered is read all the same.
func bridge(stream *yamux.Stream, conn Conn) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(stream, conn)
		_ = stream.Close()
	}()
	if _, err := io.Copy(conn, stream); err != nil {
		_, _ = io.Copy(io.Discard, stream)
	}
	_ = conn.CloseWrite()
	<-sent
	_ = conn.Close()
}
