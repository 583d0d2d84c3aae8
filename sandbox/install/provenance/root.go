package provenance

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/theupdateframework/go-tuf/v2/metadata/fetcher"

	"github.com/mcpcage/mcpcage/lockfile/httpclient"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// RootVariable is the environment variable that names a trusted_root.json to use in place of Sigstore's own.
const RootVariable = "MCPCAGE_SIGSTORE_ROOT"

// A Verifier checks attestations against one trust root, which it loads when the first attestation needs it. It is safe
// for concurrent use.
type Verifier struct {
	file string // replaces the rest

	repository string // TUF's
	anchor     func() []byte
	cache      string
	patience   time.Duration // for the whole of an update

	mu      sync.Mutex
	trusted *root.TrustedRoot
	failure error
}

// NewVerifier returns a verifier that keeps Sigstore's trust root below mcpcage's cache folder.
func NewVerifier(cacheDir string) *Verifier {
	return &Verifier{
		file:       os.Getenv(RootVariable),
		repository: tuf.DefaultMirror,
		anchor:     tuf.DefaultRoot,
		cache:      Cache(cacheDir),
		patience:   5 * time.Second,
	}
}

// Cache returns the part of mcpcage's cache folder that holds the trust root.
func Cache(cacheDir string) string { return filepath.Join(cacheDir, "sigstore") }

// trustRoot remembers a failure too, so that a command waits for an unreachable repository only once.
func (v *Verifier) trustRoot(ctx context.Context) (*root.TrustedRoot, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.trusted != nil, v.failure != nil:
	case v.file != "":
		v.trusted, v.failure = readRoot(v.file)
	default:
		trusted, err := v.fetchRoot(ctx)
		if ctx.Err() != nil { // that says nothing of the repository
			return trusted, err
		}
		v.trusted, v.failure = trusted, err
	}
	return v.trusted, v.failure
}

func readRoot(file string) (*root.TrustedRoot, error) {
	data, err := localfs.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrNoRoot, RootVariable, err)
	}
	trusted, err := root.NewTrustedRootFromJSON(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %s names %s, which is not a valid trusted_root.json", ErrNoRoot, RootVariable, file)
	}
	return trusted, nil
}

// fetchRoot updates the cached trust root at most once a day. If that fails, the cached one serves until its signed
// metadata expires. TUF's signatures are checked on every read, so the cache needs no protection.
func (v *Verifier) fetchRoot(ctx context.Context) (*root.TrustedRoot, error) {
	ctx, cancel := context.WithTimeout(ctx, v.patience)
	defer cancel()
	downloads := fetcher.NewDefaultFetcher()
	downloads.SetHTTPClient(boundClient{ctx, httpclient.New(httpclient.Options{Redirects: httpclient.Downloads()})})
	options := tuf.Options{
		RepositoryBaseURL: v.repository,
		Root:              v.anchor(),
		Fetcher:           downloads,
		CachePath:         v.cache,
		CacheValidity:     1,
		DisableLocalCache: !isWritable(v.cache),
	}
	trusted, err := root.FetchTrustedRootWithOptions(&options)
	if err != nil {
		cancel() // the second try is for the cache alone
		trusted, err = root.FetchTrustedRootWithOptions(options.WithForceCache())
	}
	if err != nil {
		return nil, fmt.Errorf("%w: can't get it from %s; %s can name a copy", ErrNoRoot, v.repository, RootVariable)
	}
	return trusted, nil
}

func isWritable(dir string) bool {
	if os.MkdirAll(dir, 0o700) != nil {
		return false
	}
	probe, err := os.MkdirTemp(dir, "")
	return err == nil && os.Remove(probe) == nil
}

// A boundClient gives a context to the requests of TUF's fetcher, which takes none.
type boundClient struct {
	ctx    context.Context
	client *http.Client
}

func (b boundClient) Do(request *http.Request) (*http.Response, error) {
	return b.client.Do(request.WithContext(b.ctx))
}
