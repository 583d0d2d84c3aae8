// Package httpclient makes every HTTP client that mcpcage uses for requests of its own.
//
// A client goes through the user's proxy and trusts the user's CAs, so that what works behind a company's gateway for
// one command works for all. A redirect can carry a request and its credentials to a place that nobody reviewed, so a
// client follows none unless its [Redirects] say so.
package httpclient

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// Options describe a client. The zero value has no time limit and follows no redirect.
type Options struct {
	// Transport replaces [SharedTransport]. It should wrap that, or one from [NewTransport].
	Transport http.RoundTripper
	// Timeout bounds a request, with its redirects and the reading of its answer.
	Timeout   time.Duration
	Redirects Redirects
}

// New returns a client.
func New(o Options) *http.Client {
	if o.Transport == nil {
		o.Transport = SharedTransport()
	}
	return &http.Client{Transport: o.Transport, Timeout: o.Timeout, CheckRedirect: o.Redirects.check}
}

// SharedTransport returns the transport whose connections all clients share by default.
var SharedTransport = sync.OnceValue(func() http.RoundTripper { return NewTransport() })

// NewTransport returns a transport with the user's proxy and CAs, for a caller that must change its settings.
func NewTransport() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConnsPerHost = 64
	t.IdleConnTimeout = 30 * time.Second
	t.MaxResponseHeaderBytes = 256 << 10
	if own := UserCertificates(); len(own) > 0 {
		t.TLSClientConfig = &tls.Config{RootCAs: Roots(own)}
	}
	return t
}

// Redirects say which redirects a client follows.
type Redirects struct {
	Max int // in a row
	// OnlyGet follows those of a GET alone. A request with a body may hold a credential there.
	OnlyGet bool
	// OnlyHTTPS follows those that lead to an https address.
	OnlyHTTPS bool
	// OnlyRepeats follows those that repeat the request, with its method, at the same origin.
	OnlyRepeats bool
	// Fail makes a redirect that is not followed an error. Otherwise the caller gets the redirect as the answer.
	Fail bool
	// Check, if not nil, is asked about each address that the rest allows. Its error fails the request.
	Check func(address string) error
}

// Downloads returns the rule for content that is checked by its hash, and may lie anywhere. It is net/http's default.
func Downloads() Redirects { return Redirects{Max: 9, Fail: true} }

func (r Redirects) check(next *http.Request, via []*http.Request) error {
	err := r.refusal(next, via)
	switch {
	case err != nil && r.Fail:
		return err
	case err != nil:
		return http.ErrUseLastResponse
	}
	next.Header.Del("Referer") // the address before may hold a secret
	if r.Check != nil {
		return r.Check(next.URL.String())
	}
	return nil
}

func (r Redirects) refusal(next *http.Request, via []*http.Request) error {
	first := via[0]
	switch {
	case r.OnlyHTTPS && next.URL.Scheme != "https":
		return errors.New("the server redirects to an address that is not https")
	case len(via) > r.Max:
		return errors.New("the server redirects too often")
	case r.OnlyGet && first.Method != http.MethodGet:
		return errors.New("the server redirects a request that is not a GET")
	case r.OnlyRepeats && (next.Method != first.Method || !SameOrigin(next.URL, first.URL)):
		return errors.New("the server redirects to another origin or method")
	}
	return nil
}

// SameOrigin reports whether next has the scheme, host and port of first, and names no user.
func SameOrigin(next, first *url.URL) bool {
	sameHost := strings.EqualFold(next.Hostname(), first.Hostname())
	return next.Scheme == first.Scheme && sameHost && Port(next) == Port(first) && next.User == nil
}

// Port returns the port of an http or https address, also where the address leaves it out.
func Port(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

// UserCertificates returns, as PEM, the CAs that this process's variables name for Node, Python, OpenSSL and curl.
// It takes nothing else from those files, which may also hold a key.
func UserCertificates() (all []byte) {
	seen := map[string]bool{}
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
		data, _ := localfs.ReadFile(os.Getenv(name)) // Node, too, goes on without a file that is missing
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				all = append(all, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
			}
		}
	}
	return all
}

// Roots returns a new pool with the system's CAs and those in certificates, which is PEM.
func Roots(certificates []byte) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(certificates)
	return pool
}
