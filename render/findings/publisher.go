package findings

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
)

// The rules about who published a server's own package. They read no definition, and can't be suppressed: a person
// answers them once, when the pin moves.
const (
	rulePublisherChanged     = "publisher-changed"
	ruleProvenanceLost       = "provenance-lost"
	rulePublisherUnconfirmed = "publisher-unconfirmed"
)

// IsAboutPublisher reports whether a finding is of one of those rules.
func IsAboutPublisher(f Finding) bool {
	return f.Rule == rulePublisherChanged || f.Rule == ruleProvenanceLost || f.Rule == rulePublisherUnconfirmed
}

// A Release is a version of a server's own package, with the publisher that was recorded before it was pinned.
// Earlier has only its version if that one's provenance couldn't be read.
type Release struct {
	Name    string
	Pin     lockfile.Package
	Earlier lockfile.Publisher
}

// From is the finding that the release comes from another publisher.
func (r Release) From(now lockfile.Publisher) Finding {
	was, is := r.Earlier.String(), now.String()
	switch {
	case now.Repository != r.Earlier.Repository && now.RepositoryID != "" && now.Issuer == r.Earlier.Issuer &&
		now.RepositoryID == r.Earlier.RepositoryID:
		is += ", which is that repository, renamed or transferred"
	case was != is:
	case now.Issuer != r.Earlier.Issuer:
		was, is = was+" by way of "+r.Earlier.Issuer, is+" by way of "+now.Issuer
	default:
		is = fmt.Sprintf("another repository of that name, with the id %q in place of %q",
			now.RepositoryID, r.Earlier.RepositoryID)
	}
	return r.finding(rulePublisherChanged,
		fmt.Sprintf("%s came from %s, but %s comes from %s", r.Earlier.Version, was, now.Version, is))
}

// Lost is the finding that the release has no provenance, as the reason says.
func (r Release) Lost(reason string) Finding {
	return r.finding(ruleProvenanceLost, r.earlier()+", but nothing says who built "+r.Pin.Version+": "+reason)
}

// Unconfirmed is the finding that the release's provenance couldn't be checked, for a reason.
func (r Release) Unconfirmed(reason string) Finding {
	return r.finding(rulePublisherUnconfirmed, r.earlier()+", but "+r.Pin.Version+" was not checked: "+reason)
}

func (r Release) earlier() string {
	if r.Earlier.Repository+r.Earlier.Account == "" {
		return r.Earlier.Version + " had provenance"
	}
	return r.Earlier.Version + " came from " + r.Earlier.String()
}

// finding puts the hashes in the key, so that a yes to it holds for these bytes only.
func (r Release) finding(rule, match string) Finding {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", r.Name, r.Pin.Integrity, r.Pin.Hashes, match))
	return Finding{
		Rule: rule, Severity: High, Kind: lockfile.OwnPackage, Name: r.Name, Match: match, Why: Why(rule),
		Key: rule + "/" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:26]),
	}
}
