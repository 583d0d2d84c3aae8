// Package capture is the client's side of a connection to a server: the
// handshake in either era, and reading its definitions. It does no I/O, so lock,
// verify and the monitor all drive the same code and show a server the same client.
package capture

import (
	"errors"
	"fmt"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/rpc"
)

// An Error is a failed capture.
type Error struct {
	Method  string
	Problem string // holds no server text
	Detail  string // the server's own words, if any
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return e.Problem
	}
	return e.Problem + ": " + e.Detail
}

// A Session speaks to one server process.
type Session struct {
	mode   lockfile.ResourceMode
	locked *lockfile.Definitions // what is expected, or nil

	lastID   int64
	lastPing int64
	outbox   [][]byte
	pending  request

	modern    bool // the era being tried, or in use
	retried   bool // this is a second process
	refusal   *Error
	connected bool
	head      lockfile.Definitions // all but the items

	listing
	result *lockfile.Definitions
	err    *Error
}

// A request is the one that the session waits for. Its id is 0 if there is none.
type request struct {
	id     int64
	method string
}

// New starts a session. With locked definitions it opens in their era, and
// otherwise in the modern one. If the server refuses, it tries the other.
func New(mode lockfile.ResourceMode, locked *lockfile.Definitions) *Session {
	s := &Session{mode: mode, locked: locked, modern: locked == nil || locked.Protocol == rpc.Modern}
	s.open()
	return s
}

// Retry returns a session for a new process if this one may have failed only
// because of its server/discover, and otherwise nil. Some older servers exit or
// fall silent at any request before initialize.
func (s *Session) Retry() *Session {
	if s.connected || s.retried || s.locked != nil && s.locked.Protocol != rpc.Modern {
		return nil
	}
	next := &Session{mode: s.mode, locked: s.locked, retried: true}
	next.open()
	return next
}

// Probing reports whether the session waits on a server of unknown era that may never answer.
func (s *Session) Probing() bool { return s.locked == nil && !s.retried && !s.connected }

// Waiting returns the method whose answer is awaited, or "".
func (s *Session) Waiting() string { return s.pending.method }

// Outbox returns the lines to send to the server, once.
func (s *Session) Outbox() [][]byte {
	lines := s.outbox
	s.outbox = nil
	return lines
}

// Result returns, once, the definitions when a listing ends. It returns two
// nils while there is nothing new.
func (s *Session) Result() (*lockfile.Definitions, *Error) {
	result := s.result
	s.result = nil
	return result, s.err
}

// Issued reports whether the session gave out this id.
func (s *Session) Issued(id int64) bool { return id >= 1 && id <= s.lastID }

// Send queues a request in the server's era and returns its id, which is also
// its progress token if progress is true.
func (s *Session) Send(method string, params rpc.Object, progress bool) int64 {
	s.lastID++
	var meta rpc.Object
	if progress {
		meta = meta.With(rpc.MetaProgressToken, rpc.Int(s.lastID))
	}
	if s.modern {
		meta = append(meta, modernMeta...)
	}
	if meta != nil {
		params = params.With("_meta", meta.Value())
	}
	if params == nil {
		params = rpc.Object{}
	}
	s.outbox = append(s.outbox, rpc.Request(s.lastID, method, params))
	return s.lastID
}

// Ping sends a request that any live server of this era answers.
func (s *Session) Ping() {
	method := "ping"
	if s.modern {
		method = discover
	}
	s.lastPing = s.Send(method, nil, false)
}

func (s *Session) await(method string, params rpc.Object) {
	s.pending = request{s.Send(method, params, false), method}
}

// Receive takes a message from the server and reports whether it was the
// session's. Every request is: a ping is answered and the rest are refused.
func (s *Session) Receive(m *rpc.Message) bool {
	switch {
	case m.Method == "ping" && m.ID != nil:
		s.outbox = append(s.outbox, rpc.Response(m.ID, nil))
	case m.Method != "" && m.ID != nil:
		s.outbox = append(s.outbox, rpc.Failure(m.ID, rpc.Error{Code: rpc.CodeMethodNotFound, Message: "mcpcage allows no requests to the client"}))
	case m.Method != "":
		return s.noticeChange(m.Method)
	case !s.awaits(m.ID):
		id, _ := m.ID.Int()
		return id != 0 && id == s.lastPing
	default:
		method := s.pending.method
		s.pending = request{}
		if s.connected {
			s.page(m)
		} else {
			s.handshake(method, m)
		}
	}
	return true
}

func (s *Session) awaits(id rpc.Value) bool {
	n, ok := id.Int()
	return ok && n == s.pending.id && n != 0
}

// Refused takes a line that was refused or cut short, and reports whether it
// was the awaited answer, which fails the capture.
func (s *Session) Refused(line []byte, why error, oversize bool) bool {
	w := rpc.Salvage(line, oversize)
	if s.pending.id == 0 || !w.Answer || !s.awaits(w.ID) && (w.ID != nil || !oversize) {
		return false
	}
	s.fail(s.pending.method, "its answer was refused: "+why.Error(), nil)
	return true
}

func (s *Session) fail(method, problem string, detail error) {
	s.pending = request{}
	s.err = &Error{Method: method, Problem: method + " failed: " + problem}
	if detail != nil {
		s.err.Detail = detail.Error()
	}
}

func (s *Session) failWith(method string, e *rpc.Error) {
	s.fail(method, fmt.Sprintf("error %d", e.Code), errors.New(e.Message))
}
