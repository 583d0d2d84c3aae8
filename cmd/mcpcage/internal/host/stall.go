package host

import (
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/egress"
)

// A stallWatch tells a server that waits for a refused connection from one that is only slow. A refusal alone is no
// sign, since many servers look for updates and go on. A slow server reads no request until it is ready, and soon gives
// up on the host. A stalled one has taken the request, or keeps trying, and does no work.
type stallWatch struct {
	mu        sync.Mutex
	refusals  []time.Time // at least a second apart
	signIn    time.Time   // when the server was refused an earlier sign-in, if it was
	processes map[io.WriteCloser]*watchedProcess
}

type watchedProcess struct {
	hasTakenRequest func() bool
	processorTime   func() time.Duration

	lastUnready, lastBusy time.Time
	used                  time.Duration // at the last check
}

// watchStalls follows the refusals that a grant could lift.
func watchStalls(c *connections) *stallWatch {
	w, tell := &stallWatch{processes: map[io.WriteCloser]*watchedProcess{}}, c.tell
	c.tell = func(e egress.Event, isNews bool) {
		if cause := causeOf(e); e.Host.Name != "" && (cause == egress.Unlisted || cause == egress.Private) {
			w.refused(time.Now())
		}
		tell(e, isNews)
	}
	return w
}

func (w *stallWatch) refused(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.refusals); n == 0 || now.Sub(w.refusals[n-1]) >= time.Second {
		w.refusals = append(w.refusals, now)
	}
}

// refusedSignIn notes that the server may now wait for a person to sign in. Many read no request until then.
func (w *stallWatch) refusedSignIn(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.signIn = now
}

func (w *stallWatch) add(process *sandbox.Process, log *serverLog) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.processes[process] = &watchedProcess{processorTime: process.ProcessorTime, hasTakenRequest: func() bool {
		if unread, known := process.UnreadInput(); known {
			return unread == 0
		}
		// Docker takes all input at once, so go by whether the server's last words are about the network.
		return diagnosis{said: strings.ToLower(strings.Join(log.tail(), "\n"))}.has(networkSymptom.words...)
	}}
}

// check is upstream.Options.Stalled.
func (w *stallWatch) check(process io.WriteCloser, asked, now time.Time, patience time.Duration) bool {
	const manyTries, busy = 5, 100 * time.Millisecond // of each second
	w.mu.Lock()
	defer w.mu.Unlock()
	first := slices.IndexFunc(w.refusals, asked.Before)
	if first < 0 && w.signIn.IsZero() {
		return false
	}
	p := w.processes[process]
	if !p.hasTakenRequest() {
		p.lastUnready = now
	}
	used := p.processorTime()
	if used-p.used >= busy {
		p.lastBusy = now
	}
	p.used = used
	if now.Sub(p.lastBusy) < patience/2 {
		return false
	}
	if !w.signIn.IsZero() && min(now.Sub(w.signIn), now.Sub(asked)) >= patience {
		return true
	}
	if first < 0 {
		return false
	}
	tries := w.refusals[first:]
	keepsTrying := len(tries) >= manyTries && tries[len(tries)-1].Sub(tries[0]) >= patience*5/4
	return keepsTrying || min(now.Sub(tries[0]), now.Sub(p.lastUnready)) >= patience
}
