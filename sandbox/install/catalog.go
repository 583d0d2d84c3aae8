package install

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A Catalog asks the user's own npm registry or Python index about packages, with the user's logins and never with a
// project's settings. It is safe for concurrent use, and asks about each package once.
type Catalog struct {
	ctx    context.Context // of the look-ups, which callers share
	cancel context.CancelFunc
	npm    npmClient
	asked  sync.Map // a func() (Listing, error) for each listingKey
}

type listingKey struct {
	name   string
	python bool
}

// ErrNotListed marks the answer that there is no such package or path.
var ErrNotListed = errors.New("the registry doesn't have it")

// maxListing bounds a package's page, and maxDocument what [Catalog.Get] returns.
const maxListing, maxDocument = 256 << 20, 8 << 20

// NewCatalog returns a catalog that works until ctx ends or it is closed. It starts nothing before the first question.
func NewCatalog(ctx context.Context) *Catalog {
	c := &Catalog{}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

// Close ends the look-ups that are under way, and npm.
func (c *Catalog) Close() {
	c.cancel()
	c.npm.running.Wait()
}

// A Listing is what a registry says about a package. Names of tags and files, and reasons, are a stranger's text.
type Listing struct {
	Releases []Release         // the lowest version first
	Tags     map[string]string // npm's
	// OwnAge is how old a release must be for the user's own npm or uv settings, if those make no exceptions.
	OwnAge time.Duration
	// KnowsProvenance says that a Python index's page is of a version that names each file's provenance, if it has any.
	KnowsProvenance bool

	index index // that has the Python package
}

// A Release is one version of a package.
type Release struct {
	Version    string
	Time       time.Time // zero if the registry gives none that can be believed
	Prerelease bool
	Withdrawn  bool   // deprecated or yanked
	Reason     string // for that

	Dist  json.RawMessage // npm's, with the hash, signatures and attestations
	Files []ReleaseFile   // Python's
}

// A ReleaseFile is a wheel or a source archive. Provenance is an address for [Catalog.Get], or empty.
type ReleaseFile struct{ Name, SHA256, Provenance string }

// Releases returns the listing of the package that r names, whichever version r asks for.
func (c *Catalog) Releases(ctx context.Context, r launcher.Request) (Listing, error) {
	list, isValid := c.listNpm, launcher.IsNpmName(r.Name)
	if r.Python {
		list, isValid, r.Name = c.listPython, launcher.IsPythonName(r.Name), normalName(r.Name)
	}
	if !isValid {
		return Listing{}, problem.New("%.100q is not the name of a package", r.Name).Kind(ErrNotListed)
	}
	ask, _ := c.asked.LoadOrStore(listingKey{r.Name, r.Python}, sync.OnceValues(func() (Listing, error) {
		return list(r.Name)
	}))
	var listing Listing
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		listing, err = ask.(func() (Listing, error))()
	}()
	select {
	case <-done:
		return listing, err
	case <-ctx.Done():
		return Listing{}, context.Cause(ctx)
	}
}

// Get returns a document from the registry or index that has r's package. Of an address on another host, only the
// path that such documents have is used, so a listing can't send a request elsewhere.
func (c *Catalog) Get(ctx context.Context, r launcher.Request, address string) ([]byte, error) {
	if r.Python {
		return c.getPython(ctx, r, address)
	}
	path, ok := pathFrom(address, "/-/")
	if !ok || !launcher.IsNpmName(r.Name) {
		return nil, errForeignAddress()
	}
	answer, err := c.npm.ask(ctx, c.ctx, npmQuestion{Name: r.Name, Path: path, Limit: maxDocument})
	return answer.Body, err
}

// pathFrom returns an address from the marker on, if that is a plain path.
func pathFrom(address, marker string) (string, bool) {
	_, rest, found := strings.Cut(address, marker)
	parts := strings.Split(strings.ReplaceAll(strings.ToLower(rest), "%2e", "."), "/")
	isPlain := !strings.ContainsAny(rest, "\\?#\t\r\n ") && !slices.Contains(parts, "..")
	return marker + rest, found && isPlain
}

func errForeignAddress() error {
	return problem.New("the registry names a document that is not among its own").Kind(ErrNotListed)
}

// Find returns the release with that version.
func (l Listing) Find(version string) (Release, bool) {
	i := slices.IndexFunc(l.Releases, func(r Release) bool { return r.Version == version })
	if i < 0 {
		return Release{}, false
	}
	return l.Releases[i], true
}

// channel returns the word that follows a version's numbers, as "beta" in 2.0.0-beta.3.
func channel(version string) string {
	isLetter := func(r rune) bool { return r >= 'a' && r <= 'z' }
	version, _, _ = strings.Cut(strings.ToLower(version), "+")
	words := strings.FieldsFunc(version, func(r rune) bool { return !isLetter(r) })
	return append(words, "")[0]
}

// maxClockError is how far ahead of this machine's clock a registry's time may be. Such a release is new.
const maxClockError = 24 * time.Hour

// releaseTime reads a registry's time, and returns zero for one that is missing or can't be true.
func releaseTime(text string) time.Time {
	when, _ := time.Parse(time.RFC3339, text)
	return believed(when)
}

func believed(when time.Time) time.Time {
	if time.Until(when) > maxClockError || when.Year() < 2000 {
		return time.Time{}
	}
	return when
}

func isYoung(published time.Time, minAge time.Duration) bool {
	return minAge > 0 && !published.IsZero() && time.Since(published) < minAge
}

// earlier returns the first of two times, of which one may be unknown.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
