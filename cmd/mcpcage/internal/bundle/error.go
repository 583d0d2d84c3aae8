package bundle

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	pushAgain = "ask its publisher to push it again"
	altered   = "the registry, or something on the way to it, serves other bytes than were pushed; tell its publisher"
)

type failure struct {
	message     string
	hints       []string
	unreachable bool
}

func (f *failure) Error() string { return f.message }

func (f *failure) Hints() []string { return f.hints }

func refusal(message string, hints ...string) error { return &failure{message: message, hints: hints} }

func withHint(err error, hint string) error {
	if f, ok := errors.AsType[*failure](err); ok {
		f.hints = append(f.hints, hint)
	}
	return err
}

// Unreachable reports whether err says that the registry gave no answer, and not that it gave a wrong one.
func Unreachable(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.unreachable
}

func statusOf(err error) int {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode
	}
	return 0
}

// explain quotes no address of a request: that of a registry's storage may hold a token.
func explain(ctx context.Context, doing string, what fmt.Stringer, err error) error {
	if err == nil {
		return nil
	} else if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	host, _, _ := strings.Cut(what.String(), "/")
	f := &failure{}
	_, noAnswer := errors.AsType[net.Error](err)
	untrusted, _ := errors.AsType[*tls.CertificateVerificationError](err)
	switch status := statusOf(err); {
	case untrusted != nil: // first, since on loopback plain HTTP was tried too, and got a status
		f.message, f.unreachable = fmt.Sprintf("the registry's certificate is not trusted: %.300s", untrusted.Err), true
		f.hints = []string{"a company's CA goes in ~/.docker/certs.d/" + host + "/ca.crt"}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		f.message, f.hints = "the registry denies access", []string{"check the name, and sign in with `mcpcage login " + host + " --username NAME` or `docker login " + host + "`"}
	case status == http.StatusNotFound:
		f.message, f.hints = "the registry doesn't have it, or a part of it", []string{"check the repository and the tag"}
	case status != 0:
		f.message, f.unreachable = fmt.Sprintf("the registry answered HTTP %d", status), status >= 500 || status == http.StatusTooManyRequests
		if answer, _ := errors.AsType[*transport.Error](err); len(answer.Errors) > 0 {
			f.message += fmt.Sprintf(": %.50s %.200s", answer.Errors[0].Code, answer.Errors[0].Message)
		}
		f.hints = []string{"try again later, and check that the registry takes OCI artifacts"}
	case noAnswer || ctx.Err() != nil:
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err
		}
		f.message, f.unreachable = fmt.Sprintf("the registry can't be reached: %.300s", err), true
		f.hints = []string{"check its name and the network; a company's CA goes in Docker's certs.d/" + host + ", and plain HTTP needs insecure-registries in its daemon.json"}
	default:
		f.message, f.hints = fmt.Sprintf("%.400s", err), []string{"check the name, and Docker's config.json"}
		if hinted, ok := err.(interface{ Hints() []string }); ok {
			f.message, f.hints = err.Error(), slices.Clone(hinted.Hints())
		}
	}
	f.message = fmt.Sprintf("can't %s %s: %s", doing, what, f.message)
	return f
}
