package install

import (
	"context"
	_ "embed" // for npmWatch
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpcage/mcpcage/render/problem"
)

// A network that drops packets looks like a slow one, and left alone, npm and uv wait for minutes. So a download ends
// once nothing has arrived for a while, however long it takes in all.

// ErrSilence marks the error of a download for which nothing arrived.
var ErrSilence = errors.New("the registry doesn't answer")

// maxSilence is how long a download may go without a byte.
var maxSilence = 30 * time.Second

// metSilence says that the last registry failed to answer this process, so the network is likely down for all servers.
var metSilence atomic.Bool

// unreachable has the time at which each host, or uvIndex, last gave no answer at all. It goes by host, since a
// company's registry may be out of reach while the public one is not.
var unreachable sync.Map

const uvIndex = "uv's index"

// knownUnreachable lists the hosts that are not worth trying yet. A proxy lives on, and must try again.
func knownUnreachable() []string {
	const remembered = 30 * time.Second
	hosts := []string{}
	for host, when := range unreachable.Range {
		if time.Since(when.(time.Time)) < remembered {
			hosts = append(hosts, host.(string))
		}
	}
	return hosts
}

const networkRemedy = "check the network, and your proxy's and your registry's settings"

func stillUnreachable(who string) error {
	return problem.New("%s was unreachable a moment ago", who).Kind(ErrSilence).Hint(networkRemedy)
}

// patience is how long a registry may take over its first answer.
func patience() time.Duration {
	if metSilence.Load() {
		return min(maxSilence, 5*time.Second)
	}
	return maxSilence
}

func silence(who string) error {
	metSilence.Store(true)
	return problem.New("%s didn't answer, or stopped sending", who).Kind(ErrSilence).Hint(networkRemedy)
}

// untilSilence returns a context that ends unless answered is called in time. The caller must call answered at last.
func untilSilence(ctx context.Context, who string) (_ context.Context, answered func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(patience(), func() { cancel(silence(who)) })
	return ctx, func() { timer.Stop() }
}

// A progressWatch takes the output of a tool that reports its progress whenever data arrives.
type progressWatch struct {
	timer   *time.Timer
	stopped atomic.Bool
}

// watchProgress returns a context that ends if the tool falls silent before stop is called.
func watchProgress(ctx context.Context, who string) (context.Context, *progressWatch) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &progressWatch{timer: time.AfterFunc(patience(), func() { cancel(silence(who)) })}
}

func (w *progressWatch) Write(output []byte) (int, error) {
	if !w.stopped.Load() {
		w.timer.Reset(maxSilence)
	}
	return len(output), nil
}

func (w *progressWatch) stop() {
	w.stopped.Store(true)
	w.timer.Stop()
}

// A watchedTransport ends each download that falls silent. An upload has no answer until its end, so it is left alone.
type watchedTransport struct {
	http.RoundTripper
	who string
}

func (t watchedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		return t.RoundTripper.RoundTrip(r)
	}
	if slices.Contains(knownUnreachable(), r.URL.Host) {
		return nil, stillUnreachable(t.who)
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	timer := time.AfterFunc(patience(), func() { cancel(silence(t.who)) })
	defer timer.Stop()
	response, err := t.RoundTripper.RoundTrip(r.WithContext(ctx))
	if err != nil {
		if err = blameSilence(ctx, err); errors.Is(err, ErrSilence) {
			unreachable.Store(r.URL.Host, time.Now())
		}
		return nil, err
	}
	metSilence.Store(false)
	response.Body = watchedBody{response.Body, ctx, timer}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	ctx   context.Context
	timer *time.Timer
}

// Read counts only the time that it waits, since the caller may be busy with the disk.
func (b watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(maxSilence)
	defer b.timer.Stop()
	n, err := b.ReadCloser.Read(p)
	return n, blameSilence(b.ctx, err)
}

func blameSilence(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, ErrSilence) {
		return cause
	}
	return err
}

// npm logs a download only at its end, and its own timeout holds for each of hundreds of requests in turn.
//
//go:embed npm_watch.cjs
var npmWatch string

// npmWatch writes npmSilent before it ends npm, and npmUnreachable before the name of a host.
const npmSilent, npmUnreachable = "MCPCAGE_SILENT", "MCPCAGE_UNREACHABLE"

// watchingNpm returns the variable that has Node load npmWatch into npm, and then more code.
func watchingNpm(more string) (variable string, discard func(), err error) {
	f, err := os.CreateTemp("", "mcpcage-*.cjs")
	if err != nil {
		return "", nil, problem.New("can't write a temporary file: %v", err).Hint("set TMPDIR to a folder that you can write")
	}
	discard = func() { _ = os.Remove(f.Name()) }
	down, _ := json.Marshal(knownUnreachable())
	_, err = fmt.Fprintf(f, "%s\nwatch(%v, %v, %q, %q, %s);\n%s",
		npmWatch, patience().Seconds(), maxSilence.Seconds(), npmSilent, npmUnreachable, down, more)
	if err = errors.Join(err, f.Close()); err != nil {
		discard()
		return "", nil, fullDisk(os.TempDir(), "mcpcage")
	}
	path := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(f.Name())
	return "NODE_OPTIONS=" + os.Getenv("NODE_OPTIONS") + ` --require "` + path + `"`, discard, nil
}
