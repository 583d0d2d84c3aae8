// Package upstream talks to a server: it captures one for lock and verify, and carries a remote one's
// messages over HTTP.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/capture"
	"github.com/mcpcage/mcpcage/monitor/mcp"
	"github.com/mcpcage/mcpcage/render/problem"
)

const (
	// How long a server of unknown era has to answer server/discover before it
	// is tried with initialize.
	probeTimeout       = 5 * time.Second
	remoteProbeTimeout = 20 * time.Second // since a hosted one may have to be woken
	maxBacklog         = 2 * mcp.MaxMessage
	maxStray           = 5
	maxStrayBytes      = 64 << 10
)

// Options says how to capture a server.
type Options struct {
	// Start starts the server. It is called again if the server's era calls for
	// a new process, perhaps while the last still runs. Closing the connection must end the server and any Read.
	Start func(context.Context) (io.ReadWriteCloser, error)
	// Decided, if not nil, is told which of the started processes the outcome is from.
	Decided func(io.ReadWriteCloser)
	// Remote, if not nil, takes the place of Start.
	Remote    *Endpoint
	Resources lockfile.ResourceMode
	// Allow is the entry's key, and Roots are the granted folders as the server sees them.
	Allow, Roots []string
	Era          lockfile.Era
	// Locked is what the server is expected to be, or nil to detect its era.
	Locked *lockfile.Definitions
	// Timeout bounds the time from a process's start to its last list.
	Timeout time.Duration
	// Stalled, if not nil, is asked each second whether a process has waited out the patience for a refused connection,
	// since it was sent its latest request. The capture then ends with [ErrTimeout].
	Stalled func(process io.WriteCloser, asked, now time.Time, patience time.Duration) bool
}

// Causes that an [*Error] can wrap.
var (
	ErrClosed  = errors.New("it exited")
	ErrTimeout = errors.New("it ran out of time")
	ErrStalled = errors.New("it waits for a refused connection") // comes with ErrTimeout
)

// An Error is a server's failure to give its definitions. Its text may quote the server.
type Error struct {
	Method string // the request that failed
	Err    error
	// Stray has the last lines of the server's output that were no messages.
	Stray []string
}

func (e *Error) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Quoted returns the part of the text that is the server's own, or "".
func (e *Error) Quoted() string {
	if failed, ok := errors.AsType[*capture.Error](e.Err); ok {
		return failed.Detail
	}
	return ""
}

// Capture starts a server, reads its definitions and ends it.
func Capture(ctx context.Context, o Options) (*lockfile.Definitions, error) {
	session := capture.New(o.view(), o.Locked)
	if o.Remote == nil {
		return o.captureLocal(ctx, session)
	}
	probing := session.Probing()
	defs, err := o.captureRemote(ctx, session)
	if next := session.Retry(); probing && errors.Is(err, ErrTimeout) && ctx.Err() == nil && next != nil {
		return o.captureRemote(ctx, next)
	}
	return defs, err
}

func (o Options) view() capture.View {
	view := capture.View{Resources: o.Resources, Allow: o.Allow, Era: o.Era}
	for _, root := range o.Roots {
		view.Roots = append(view.Roots, capture.Root{Outside: root, Inside: root})
	}
	return view
}

func (o Options) captureRemote(ctx context.Context, session *capture.Session) (*lockfile.Definitions, error) {
	remote := Connect(ctx, *o.Remote)
	return o.converse(ctx, session, remote, remote.Next, nil)
}

// lateItems is the wait for a server to list all that is expected of it.
type lateItems struct {
	deadline time.Time
	short    *lockfile.Definitions // the latest listing
}

// relist reports whether it has begun another listing, after a pause, because this one is short and there is time.
func (l *lateItems) relist(ctx context.Context, session *capture.Session, listed *lockfile.Definitions) bool {
	const pause = 250 * time.Millisecond
	if listed == nil || !session.IsShort(listed) {
		return false
	}
	if l.short == nil {
		l.deadline = time.Now().Add(capture.Grace)
	}
	l.short = listed
	if !time.Now().Before(l.deadline) {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		session.Relist()
		return true
	}
}

// outcome prefers a short listing to a later failure, which would hide the drift.
func (l *lateItems) outcome(ctx context.Context, defs *lockfile.Definitions, err error) (*lockfile.Definitions, error) {
	if err != nil && l.short != nil && ctx.Err() == nil {
		return l.short, nil
	}
	return defs, err
}

// converse drives the session over a connection, whose lines next returns. If a server of unknown era leaves the
// handshake unanswered, a process's silence is told to onSilence, while a remote server has run out of time.
func (o Options) converse(
	ctx context.Context, session *capture.Session, conn io.WriteCloser, next func() ([]byte, error), onSilence func(),
) (defs *lockfile.Definitions, err error) {
	var late lateItems
	defer func(outer context.Context) { defs, err = late.outcome(outer, defs, err) }(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	hangUp := sync.OnceFunc(func() { _ = conn.Close() })
	context.AfterFunc(ctx, hangUp)
	defer hangUp()
	expire, patience := func() { cancel(ErrTimeout) }, probeTimeout
	if o.Remote != nil {
		onSilence, patience = expire, remoteProbeTimeout
	}
	handshakeTimer, totalTimer := time.AfterFunc(patience, onSilence), time.AfterFunc(o.Timeout, expire)
	defer handshakeTimer.Stop()
	defer totalTimer.Stop()

	var stray []string
	stopWatching := func() {}
	out := mcp.NewWriter(conn)
	defer out.Close()
	for {
		if !session.Probing() {
			handshakeTimer.Stop()
		}
		lines := session.Outbox()
		if len(lines) > 0 && o.Stalled != nil && o.Locked == nil { // a server that was locked is known to get there
			stopWatching()
			stopWatching = o.watch(ctx, conn, session.Waiting(), func() { cancel(ErrStalled) })
		}
		for _, line := range lines {
			out.Send(line)
		}
		if defs, err := session.Result(); err != nil {
			return nil, &Error{err.Method, err, stray}
		} else if late.relist(ctx, session, defs) {
			continue
		} else if defs != nil {
			return defs, nil
		}
		method := session.Waiting()
		if queued, _ := out.Backlog(); queued > maxBacklog {
			return nil, &Error{method, errors.New("the server sends requests and doesn't read the answers"), stray}
		}

		line, err := next()
		lost, isLost := errors.AsType[*LostError](err)
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, ErrStalled):
			stalled := problem.New("it seems to wait for a connection that was refused: no answer to %s", method)
			return nil, &Error{method, stalled.Kind(errors.Join(ErrTimeout, ErrStalled)), stray}
		case errors.Is(cause, ErrTimeout):
			late := fmt.Errorf("%w: no answer to %s within %s", ErrTimeout, method, o.Timeout)
			return nil, &Error{method, late, stray}
		case cause != nil:
			return nil, cause
		case errors.Is(err, ErrReconnected):
		case isLost && lost.ID == 0:
			return nil, &Error{method, lost, stray}
		case isLost:
			if session.Lost(lost.ID, lost.Reason, lost.Detail, lost.Final) {
				if _, err := session.Result(); err != nil {
					return nil, &Error{err.Method, problem.New("%w", err).Kind(lost), stray}
				}
			}
		case errors.Is(err, mcp.ErrOversize):
			session.Refused(line, err, true)
		case err != nil:
			return nil, &Error{method, fmt.Errorf("%w before answering %s", ErrClosed, method), stray}
		default:
			if m, err := mcp.ParseServer(line); err == nil {
				session.Receive(m)
			} else if !session.Refused(line, err, false) {
				stray = append(stray[max(0, len(stray)+1-maxStray):], string(line[:min(len(line), maxStrayBytes)]))
			}
		}
	}
}
