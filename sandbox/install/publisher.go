package install

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install/provenance"
)

// An Evidence says how much a registry has shown of who published a release.
type Evidence int

// The kinds of evidence.
const (
	// NotOffered means that the registry shows no provenance for any release of the package, as most mirrors don't.
	NotOffered Evidence = iota
	// Absent means that the registry does offer provenance, and has none for this release.
	Absent
	// Unreadable means that provenance may be there, but couldn't be fetched or checked. A forger can always bring that
	// about, so it must never count for more than Absent.
	Unreadable
	// Verified means that all files that can be installed were built by one publisher.
	Verified
)

// An Attribution is what a registry shows of who published a pinned release.
type Attribution struct {
	Evidence  Evidence
	Publisher lockfile.Publisher // if Verified
	Reason    string             // otherwise; it follows "not checked: ", and has no address of the user's
	// Listed says that the registry lists provenance for the release, whether or not it could be read.
	Listed bool
}

func forged(what, name, version string, reason error) *problem.Error {
	return problem.New("the %s of %s %s is NOT VALID (%v), so nothing was installed or run",
		what, name, version, reason).
		Hint("the package was altered after it was published, or the registry serves a forgery; tell whoever runs it").
		Hint("no flag accepts this; keep the pins that you have, or ask for another version")
}

// Attribution verifies the provenance of pin, which is r's own package. attested is a release that is known to have had
// provenance, with its hashes if they are known, or zero. It fails only for a forgery, or if ctx ends.
func (c *Catalog) Attribution(
	ctx context.Context, v *provenance.Verifier, r launcher.Request, pin, attested lockfile.Package,
) (Attribution, error) {
	if _, isBare := barePackages.Load(signedText(pin)); isBare && attested.Version == "" {
		return Attribution{Reason: notOffered}, nil // which spares a start of npm
	}
	listing, err := c.Releases(ctx, r)
	if err != nil {
		return Attribution{Evidence: Unreadable, Reason: "the registry didn't list the package's releases"}, ctx.Err()
	}
	release, _ := listing.Find(pin.Version)
	files, isWhole := attestedFiles(r, listing, pin)
	earlier, _ := attestedFiles(r, listing, attested)
	const unlisted = "the registry doesn't list all the pinned files"
	switch {
	case slices.ContainsFunc(files, func(f attestedFile) bool { return f.address != "" }):
		found, err := c.verifyFiles(ctx, v, r, pin, files)
		if found.Reason == errNotServed.Error() && c.dropsDocuments(ctx, r, earlier) {
			found.Evidence = NotOffered
		} else if found.Evidence == Verified && !isWhole {
			found = Attribution{Evidence: Unreadable, Reason: unlisted, Listed: true}
		}
		return found, err
	case slices.ContainsFunc(listing.Releases, listsProvenance):
	// Whoever can publish can also delete the files that had provenance. Then only the registry's kind is left.
	case attested.Version != "" && len(earlier) == 0 && c.knowsProvenance(ctx, r, listing, release):
	case isSigned(release) || listing.KnowsProvenance:
		return Attribution{Reason: "the registry has no provenance for the package"}, nil
	default:
		return Attribution{Reason: notOffered}, nil
	}
	if len(files) == 0 {
		return Attribution{Evidence: Unreadable, Reason: unlisted}, nil
	}
	return Attribution{Evidence: Absent, Reason: noProvenance}, nil
}

const (
	notOffered   = "the registry offers no provenance"
	noProvenance = "the release has no provenance"
)

// errNotServed stands for the registry's own error, which may have its address.
var errNotServed = errors.New("the registry lists provenance, but didn't serve it")

// dropsDocuments knows a mirror that passes on the addresses of provenance and doesn't serve them. It asks for that of
// a release that had some, since no publisher can make that one go missing while it is listed.
func (c *Catalog) dropsDocuments(ctx context.Context, r launcher.Request, attested []attestedFile) bool {
	if len(attested) == 0 || attested[0].address == "" {
		return false
	}
	_, err := c.Get(ctx, r, attested[0].address)
	return errors.Is(err, ErrNotListed)
}

// knowsProvenance reports whether the registry is of a kind that would list provenance.
func (c *Catalog) knowsProvenance(ctx context.Context, r launcher.Request, listing Listing, release Release) bool {
	if r.Python || !isSigned(release) {
		return listing.KnowsProvenance
	}
	_, err := c.Get(ctx, r, npmKeysPath)
	return !errors.Is(err, ErrNotListed)
}

// npmDist is the part of a release's "dist" that says who published it.
type npmDist struct {
	Signatures   []json.RawMessage `json:"signatures"`
	Attestations struct {
		URL string `json:"url"`
	} `json:"attestations"`
}

func distOf(release Release) (dist npmDist) {
	_ = json.Unmarshal(release.Dist, &dist) // a member of another shape offers nothing
	return dist
}

func isSigned(release Release) bool { return len(distOf(release).Signatures) > 0 }

func listsProvenance(release Release) bool {
	return distOf(release).Attestations.URL != "" ||
		slices.ContainsFunc(release.Files, func(f ReleaseFile) bool { return f.Provenance != "" })
}

// An attestedFile is a file that the pins let a machine install, with the address of its provenance, if it has any.
type attestedFile struct{ name, sha256, address string }

// attestedFiles returns every pinned wheel, since a wheel for one platform can be added to a release at any time, also
// under another spelling of its version. Source is never built, so it doesn't count. isWhole says that the listing
// accounts for every hash of the pin.
func attestedFiles(r launcher.Request, listing Listing, pin lockfile.Package) (files []attestedFile, isWhole bool) {
	unseen := slices.Clone(pin.Hashes)
	for _, release := range listing.Releases {
		if !r.Python && release.Version == pin.Version {
			return []attestedFile{{address: distOf(release).Attestations.URL}}, true
		}
		for _, f := range release.Files {
			hash := "sha256:" + f.SHA256
			isPinned := slices.Contains(pin.Hashes, hash) || pin.Hashes == nil && release.Version == pin.Version
			if isPinned && strings.HasSuffix(f.Name, ".whl") {
				files = append(files, attestedFile{f.Name, f.SHA256, f.Provenance})
			}
			unseen = slices.DeleteFunc(unseen, func(pinned string) bool { return pinned == hash })
		}
	}
	return files, len(unseen) == 0
}

// verifyFiles goes by the worst that any file shows.
func (c *Catalog) verifyFiles(
	ctx context.Context, v *provenance.Verifier, r launcher.Request, pin lockfile.Package, files []attestedFile,
) (Attribution, error) {
	const atOnce = 8
	identities, failures := make([]provenance.Identity, len(files)), make([]error, len(files))
	var all sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	for i, f := range files {
		turns <- struct{}{}
		all.Go(func() {
			defer func() { <-turns }()
			npm := provenance.NPMRelease{Name: r.Name, Version: pin.Version, Integrity: pin.Integrity}
			identities[i], failures[i] = c.verifyFile(ctx, v, r, npm, f)
		})
	}
	all.Wait()

	find := func(target error) int {
		return slices.IndexFunc(failures, func(err error) bool { return errors.Is(err, target) })
	}
	failed := slices.IndexFunc(failures, func(err error) bool { return err != nil })
	publisher := publisherOf(identities[0]).For(pin)
	isOther := func(id provenance.Identity) bool { return !publisherOf(id).Continues(publisher) }
	switch i := find(provenance.ErrInvalid); {
	case i >= 0:
		err := forged("provenance", r.Name, pin.Version, failures[i])
		if os.Getenv(provenance.RootVariable) != "" {
			err = err.Hint("or the copy that %s names is older than Sigstore's keys; renew it", provenance.RootVariable)
		}
		return Attribution{}, err
	case find(provenance.ErrNone) >= 0 && len(files) > 1:
		return Attribution{Evidence: Absent, Reason: "a wheel of the release has no provenance"}, ctx.Err()
	case find(provenance.ErrNone) >= 0:
		return Attribution{Evidence: Absent, Reason: noProvenance}, ctx.Err()
	case failed >= 0:
		return Attribution{Evidence: Unreadable, Reason: failures[failed].Error(), Listed: true}, ctx.Err()
	case slices.ContainsFunc(identities, isOther):
		return Attribution{Evidence: Unreadable, Reason: "the release's wheels have different publishers", Listed: true}, nil
	}
	return Attribution{Evidence: Verified, Publisher: publisher, Listed: true}, nil
}

func (c *Catalog) verifyFile(
	ctx context.Context, v *provenance.Verifier, r launcher.Request, npm provenance.NPMRelease, f attestedFile,
) (provenance.Identity, error) {
	if f.address == "" {
		return provenance.Identity{}, provenance.ErrNone
	}
	document, err := c.Get(ctx, r, f.address)
	switch {
	case err != nil:
		return provenance.Identity{}, errNotServed
	case r.Python:
		return v.PyPI(ctx, f.name, f.sha256, document)
	}
	return v.NPM(ctx, npm, document)
}

// publisherOf hashes an account's name, which can be a person's address.
func publisherOf(id provenance.Identity) lockfile.Publisher {
	p := lockfile.Publisher{
		Repository: id.Repository, RepositoryID: id.RepositoryID, Workflow: id.Workflow, Issuer: id.Issuer,
	}
	if id.Repository == "" {
		p.Account = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(id.Account)))
	}
	return p
}

// IsEarlier reports whether a is a lower version of r's package than b.
func IsEarlier(r launcher.Request, a, b string) bool { return versionsOf(r).Compare(a, b) < 0 }
