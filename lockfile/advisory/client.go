package advisory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/mcpcage/mcpcage/lockfile/httpclient"
	"github.com/mcpcage/mcpcage/render/problem"
)

// patience is how long a service may give no sign of life. The other waits are parts or multiples of it.
var patience = 4 * time.Second

const attempts = 3

// These errors, like the client's others, follow the words "the OSV service at HOST".
var (
	errNotOSV  = errors.New("gave an answer that is not OSV's")
	errWebPage = errors.New("answered with a web page, as a network does that wants a sign-in")
	errSilent  = errors.New("does not answer")
	errTooSlow = errors.New("takes too long to answer")
)

// A client speaks to one OSV API.
type client struct {
	base *url.URL
	http *http.Client
}

func newClient(address string) (*client, error) {
	base, err := serviceAddress(address)
	if err != nil {
		return nil, err
	}
	redirects := httpclient.Redirects{Max: 3, OnlyRepeats: true}
	return &client{base, httpclient.New(httpclient.Options{Redirects: redirects})}, nil
}

// serviceAddress returns what comes before /v1/. People also copy the address of an endpoint.
func serviceAddress(address string) (*url.URL, error) {
	base, err := url.Parse(cmp.Or(address, publicAPI))
	if err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http" {
		// The address may hold a password, so it is not shown.
		return nil, problem.New("%s is not an http or https address", Variable).Hint(hintValues)
	}
	for _, end := range []string{"/", "/querybatch", "/query", "/v1"} {
		base.Path = strings.TrimSuffix(base.Path, end)
	}
	return base, nil
}

const hintValues = "set it to the address of an OSV API, to a folder or zip file of OSV records, or to off"

// A statusError is an answer other than 200.
type statusError int

func (e statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("answered %d %s", int(e), http.StatusText(int(e))))
}

// call posts a request, or with none gets the path. It tries again if the service is busy.
func (c *client) call(ctx context.Context, path string, request, reply any) error {
	method, body := http.MethodGet, []byte(nil)
	if request != nil {
		var err error
		method = http.MethodPost
		if body, err = json.Marshal(request); err != nil {
			return fmt.Errorf("can't be asked: %w", err)
		}
	}
	data, err := c.send(ctx, method, path, body)
	for attempt := 1; attempt < attempts && isPassing(err); attempt++ {
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Duration(attempt) * patience / 16):
		}
		data, err = c.send(ctx, method, path, body)
	}
	switch {
	case err != nil:
		return err
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("<")):
		return errWebPage
	case decodeJSON(data, reply) != nil:
		return errNotOSV
	}
	return nil
}

func isPassing(err error) bool {
	status, _ := errors.AsType[statusError](err)
	return status == http.StatusTooManyRequests || status >= 500
}

func (c *client) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, unreachable(err)
	}
	request.Header.Set("User-Agent", "mcpcage")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode)
	}
	var data bytes.Buffer
	_, err = io.Copy(io.MultiWriter(&data, signsOf(ctx)), io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("broke off its answer: %w", err)
	case data.Len() > maxAnswerBytes:
		return nil, errors.New("gave an answer that is too large")
	}
	return data.Bytes(), nil
}

// unreachable leaves out the address that net/http puts in its errors, which may hold a token.
func unreachable(err error) error {
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	return fmt.Errorf("can't be reached: %s", problem.Shorten(err.Error(), maxSummaryBytes, "..."))
}

// signs takes the signs of life of a service. Anything that is written to it is one.
type signs chan struct{}

type signsKey struct{}

func signsOf(ctx context.Context) signs {
	s, _ := ctx.Value(signsKey{}).(signs)
	return s
}

func (s signs) note() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signs) Write(data []byte) (int, error) {
	s.note()
	return len(data), nil
}

// watch returns a context for requests, which ends once the service has been silent for too long. A fixed time limit
// would be either too long for a service that is down, or too short for one that is slow. If there is a probe, it is
// sent into each silence.
func watch(ctx context.Context, probe func(context.Context) error) (context.Context, func()) {
	ctx, stopClock := context.WithTimeoutCause(ctx, 15*patience, errTooSlow)
	ctx, cancel := context.WithCancelCause(ctx)
	heard := make(signs, 1)
	connected := sync.OnceFunc(heard.note)
	probeCtx := ctx // only a probe's whole answer counts
	ctx = context.WithValue(ctx, signsKey{}, heard)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected() }})
	var running sync.WaitGroup
	running.Go(func() {
		quiet, silent := time.NewTimer(patience/4), time.NewTimer(patience)
		for {
			select {
			case <-probeCtx.Done():
				return
			case <-heard:
				quiet.Reset(patience / 4)
				silent.Reset(patience)
			case <-silent.C:
				cancel(errSilent)
			case <-quiet.C:
				running.Go(func() {
					if probe != nil && probe(probeCtx) == nil {
						heard.note()
					}
				})
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		stopClock()
		running.Wait()
	}
}
