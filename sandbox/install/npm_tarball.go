package install

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/httpclient"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

// An npm package may depend on a tarball by its URL. A stranger chose that address, so mcpcage fetches it itself: with
// no credentials, and only over https from the public internet.

const maxTarball = 1 << 30

var (
	errNotPublic = errors.New("its host is not on the public internet")
	// A resolver reads a name that ends in a number as an address, and adds its own domain to a name with no dot.
	isDomainName = lazyregexp.Matcher(`^([a-z0-9_-]+\.)+[a-z][a-z0-9-]*$`)
)

// checkAddress says why a tarball may not come from an address, as far as its text tells.
func checkAddress(address string) error {
	u, err := url.Parse(address)
	if err != nil || strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }) {
		return errors.New("it is not a valid URL")
	}
	host := strings.ToLower(u.Hostname())
	isLocal := slices.Contains([]string{"localhost", "local", "internal"}, host[strings.LastIndex(host, ".")+1:])
	switch {
	case u.Scheme != "https":
		return errors.New("it is not https")
	case u.User != nil:
		return errors.New("it holds a login")
	case !isDomainName(host) || isLocal || egress.IsMetadata(host):
		return errors.New("its host is not a public domain name")
	}
	return nil
}

func errAddress(address string, why error) error {
	if u, err := url.Parse(address); err == nil && u.User != nil {
		u.User = nil
		address = u.String()
	}
	return problem.New("the dependency at %.200q can't be pinned: %v", address, why).
		Hint("a dependency by URL must be a tarball on a public https host; " + publishedRemedy)
}

func errDownload(address string, why error) error {
	if errors.Is(why, ErrSilence) {
		return why
	}
	return problem.New("couldn't download the dependency at %.200q: %.300q", address, why.Error()).
		Hint("check that this machine can reach that host, which gets none of your npm logins; " + fillRemedy)
}

// checkURL refuses a package by URL that is not pinned as strongly as a registry's, or that no package asks for.
func (t tree) checkURL(p lockfile.Package) error {
	if err := checkAddress(p.URL); err != nil {
		return errAddress(p.URL, err)
	}
	if p.Bundled || !strings.Contains(p.Integrity, "sha512-") {
		return errAddress(p.URL, errors.New("it has no SHA-512 hash"))
	}
	for _, from := range t {
		for _, specs := range []map[string]string{from.Dependencies, from.OptionalDependencies, from.Peers} {
			if from.Path != p.Path && specs[folderName(p)] == p.URL {
				return nil
			}
		}
	}
	return errAddress(p.URL, errors.New("no package asks for that address"))
}

// withoutURLs returns from's dependencies with the pinned version in place of each pinned URL, which npm would fetch.
func (t tree) withoutURLs(from lockfile.Package, specs map[string]string) map[string]string {
	specs = maps.Clone(specs)
	for name, spec := range specs {
		for _, p := range t.resolve(from, []string{name}) {
			if p.URL != "" && p.URL == spec {
				specs[name] = p.Version
			}
		}
	}
	return specs
}

// A publicTransport refuses every request, and so every redirect, that is not for a public https host.
type publicTransport struct {
	proxyFor        func(*url.URL) (*url.URL, error)
	direct, proxied *http.Transport
	resolve         func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// newPublicTransport uses the proxy and the CAs that the user has for npm.
func newPublicTransport(ctx context.Context) publicTransport {
	setting := func(key string) string { return ownRegistry(ctx, key) }
	proxies := httpproxy.FromEnvironment()
	for _, key := range []string{"proxy", "https-proxy"} {
		if value := setting(key); strings.Contains(value, "://") {
			proxies.HTTPSProxy = value
		}
	}
	proxies.NoProxy = cmp.Or(setting("noproxy"), proxies.NoProxy)
	ca, _ := localfs.ReadFile(Launch{}.path(setting("cafile")))

	t := publicTransport{
		proxyFor: proxies.ProxyFunc(), proxied: httpclient.NewTransport(), resolve: net.DefaultResolver.LookupNetIP,
	}
	t.proxied.TLSClientConfig = &tls.Config{RootCAs: httpclient.Roots(append(httpclient.UserCertificates(), ca...))}
	t.proxied.DisableCompression, t.proxied.DisableKeepAlives = true, true // the hash is of the bytes as they are sent
	t.proxied.Proxy = func(r *http.Request) (*url.URL, error) { return t.proxyFor(r.URL) }
	t.direct = t.proxied.Clone()
	t.direct.Proxy, t.direct.DialContext = nil, (&net.Dialer{Control: onlyPublic}).DialContext
	return t
}

// onlyPublic checks the very address that is dialled, so a name can't change its meaning after the check.
func onlyPublic(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !egress.IsPublic(to.Addr()) {
		return errNotPublic
	}
	return nil
}

func (t publicTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := checkAddress(r.URL.String()); err != nil {
		return nil, fmt.Errorf("it redirects to a refused address: %w", err)
	}
	if proxy, err := t.proxyFor(r.URL); err == nil && proxy == nil {
		return t.direct.RoundTrip(r)
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second) // behind a proxy, the resolver may never answer
	defer cancel()
	found, _ := t.resolve(ctx, "ip", r.URL.Hostname())
	if slices.ContainsFunc(found, func(a netip.Addr) bool { return !egress.IsPublic(a) }) {
		return nil, errNotPublic
	}
	return t.proxied.RoundTrip(r)
}

// openTarball starts the download of a dependency by URL.
func openTarball(ctx context.Context, address string) (io.ReadCloser, error) {
	if err := checkAddress(address); err != nil {
		return nil, errAddress(address, err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errAddress(address, err)
	}
	transport := watchedTransport{newPublicTransport(ctx), request.URL.Host + ", which has a dependency's tarball,"}
	answer, err := httpclient.New(httpclient.Options{Transport: transport, Redirects: httpclient.Downloads()}).Do(request)
	switch {
	case errors.Is(err, errNotPublic):
		return nil, errAddress(address, errNotPublic)
	case err != nil: // without the last address, which may be a signed one
		return nil, errDownload(address, cmp.Or(errors.Unwrap(err), err))
	case answer.StatusCode != http.StatusOK:
		_ = answer.Body.Close()
		return nil, errDownload(address, fmt.Errorf("the host answered %d", answer.StatusCode))
	}
	return http.MaxBytesReader(nil, answer.Body, maxTarball), nil
}

// fetchTarballs downloads into dir those of the packages that come from a URL, and checks their hashes.
func fetchTarballs(
	ctx context.Context, dir string, packages []lockfile.Package, wanted func(lockfile.Package) bool,
) (found []Archive, err error) {
	for _, p := range packages {
		isFetched := slices.ContainsFunc(found, func(a Archive) bool { return a.Name == archiveName(p) })
		if p.URL == "" || !wanted(p) || isFetched {
			continue
		}
		a, err := fetchTarball(ctx, dir, p)
		if err != nil {
			return nil, err
		}
		found = append(found, a)
	}
	return found, nil
}

func fetchTarball(ctx context.Context, dir string, p lockfile.Package) (Archive, error) {
	body, err := openTarball(ctx, p.URL)
	if err != nil {
		return Archive{}, err
	}
	defer func() { _ = body.Close() }()
	f, err := os.CreateTemp(dir, "*.tgz")
	if err != nil {
		return Archive{}, cache.Unwritable(err)
	}
	_, err = io.Copy(f, body)
	if err = errors.Join(err, f.Close()); err != nil {
		return Archive{}, errDownload(p.URL, err)
	}
	pins := pinnedHashes(p)
	sums, err := sumsOf(f.Name(), pins)
	if err == nil && !slices.ContainsFunc(sums, func(sum string) bool { return slices.Contains(pins, sum) }) {
		err = problem.New("refusing to install: the tarball at %.200q doesn't match its pinned hash", p.URL).
			Hint("other code is now served at that address; find out why before you lock again")
	}
	return Archive{archiveName(p), f.Name()}, err
}
