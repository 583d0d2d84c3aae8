package install

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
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

func forged(what, name, version string, reason error) error {
	return problem.New("the %s of %s %s is NOT VALID (%v), so nothing was installed or run",
		what, name, version, reason).
		Hint("the package was altered after it was published, or the registry serves a forgery; tell whoever runs it").
		Hint("no flag accepts this; keep the pins that you have, or ask for another version")
}

// Attribution verifies the provenance of pin, which is r's own package. attested is a version that is known to have had
// provenance, or "". It fails only for a forgery, or if ctx ends.
func (c *Catalog) Attribution(
	ctx context.Context, v *provenance.Verifier, r launcher.Request, pin lockfile.Package, attested string,
) (Attribution, error) {
	if _, isBare := barePackages.Load(signedText(pin)); isBare && attested == "" {
		return Attribution{Reason: notOffered}, nil // which spares a start of npm
	}
	listing, err := c.Releases(ctx, r)
	if err != nil {
		return Attribution{Evidence: Unreadable, Reason: "the registry didn't list the package's releases"}, ctx.Err()
	}
	release, _ := listing.Find(pin.Version)
	files := attestedFiles(r, release, pin)
	switch {
	case slices.ContainsFunc(files, func(f attestedFile) bool { return f.address != "" }):
		return c.verifyFiles(ctx, v, r, pin, release, files)
	case !c.offersProvenance(ctx, r, listing, release, attested):
		if isSigned(release) || listing.KnowsProvenance {
			return Attribution{Reason: "the registry has no provenance for the package"}, nil
		}
		return Attribution{Reason: notOffered}, nil
	case len(files) == 0:
		return Attribution{Evidence: Unreadable, Reason: "the registry doesn't list the pinned files"}, nil
	}
	return Attribution{Evidence: Absent, Reason: noProvenance}, nil
}

const (
	notOffered   = "the registry offers no provenance"
	noProvenance = "the release has no provenance"
)

// offersProvenance tells a release that lacks provenance from a registry that drops it.
func (c *Catalog) offersProvenance(
	ctx context.Context, r launcher.Request, listing Listing, release Release, attested string,
) bool {
	if slices.ContainsFunc(listing.Releases, listsProvenance) {
		return true
	}
	if _, isListed := listing.Find(attested); isListed || attested == "" {
		return false
	}
	// Whoever can publish can also delete the releases that had provenance. Then only the registry's kind is left.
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

// attestedFiles returns every pinned wheel, since a wheel for one platform can be added to a release at any time.
// Source is never built, so it doesn't count.
func attestedFiles(r launcher.Request, release Release, pin lockfile.Package) (files []attestedFile) {
	if !r.Python && release.Version != "" {
		return []attestedFile{{address: distOf(release).Attestations.URL}}
	}
	for _, f := range release.Files {
		if strings.HasSuffix(f.Name, ".whl") && slices.Contains(pin.Hashes, "sha256:"+f.SHA256) {
			files = append(files, attestedFile{f.Name, f.SHA256, f.Provenance})
		}
	}
	return files
}

// verifyFiles goes by the worst that any file shows.
func (c *Catalog) verifyFiles(
	ctx context.Context, v *provenance.Verifier, r launcher.Request, pin lockfile.Package, release Release,
	files []attestedFile,
) (Attribution, error) {
	const atOnce = 8
	identities, failures := make([]provenance.Identity, len(files)), make([]error, len(files))
	var all sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	for i, f := range files {
		turns <- struct{}{}
		all.Go(func() {
			defer func() { <-turns }()
			npm := provenance.NPMRelease{Name: r.Name, Version: pin.Version, Integrity: pin.Integrity, Published: release.Time}
			identities[i], failures[i] = c.verifyFile(ctx, v, r, npm, f)
		})
	}
	all.Wait()

	find := func(target error) int {
		return slices.IndexFunc(failures, func(err error) bool { return errors.Is(err, target) })
	}
	failed := slices.IndexFunc(failures, func(err error) bool { return err != nil })
	publisher := publisherOf(identities[0], pin.Version)
	isOther := func(id provenance.Identity) bool { return !publisherOf(id, pin.Version).Continues(publisher) }
	switch i := find(provenance.ErrInvalid); {
	case i >= 0:
		return Attribution{}, forged("provenance", r.Name, pin.Version, failures[i])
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
	case err != nil: // which may name the user's registry
		return provenance.Identity{}, errors.New("the registry lists provenance, but didn't serve it")
	case r.Python:
		return v.PyPI(ctx, f.name, f.sha256, document)
	}
	return v.NPM(ctx, npm, document)
}

// publisherOf hashes an account's name, which can be a person's address.
func publisherOf(id provenance.Identity, version string) lockfile.Publisher {
	p := lockfile.Publisher{
		Repository: id.Repository, RepositoryID: id.RepositoryID, Workflow: id.Workflow, Issuer: id.Issuer, Version: version,
	}
	if id.Repository == "" {
		p.Account = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(id.Account)))
	}
	return p
}
