package provenance

import (
	"context"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// An NPMRelease is one version of an npm package.
type NPMRelease struct {
	Name, Version string
	// Integrity is that of the pinned tarball, as in package-lock.json.
	Integrity string
	// Published is zero if the registry doesn't say.
	Published time.Time
}

// sha512 returns the part of the integrity that npm enforces, and its digest.
func (r NPMRelease) sha512() (hash string, digest []byte, err error) {
	isWeaker := func(hash string) bool { return !strings.HasPrefix(hash, "sha512-") }
	hashes := slices.DeleteFunc(strings.Fields(r.Integrity), isWeaker)
	// npm installs a tarball that matches any of several digests, so a proof of one would say too little.
	if len(hashes) != 1 {
		return "", nil, errNoSHA512
	}
	digest, err = base64.StdEncoding.DecodeString(strings.TrimPrefix(hashes[0], "sha512-"))
	if err != nil || len(digest) != sha512.Size {
		return "", nil, errNoSHA512
	}
	return hashes[0], digest, nil
}

// subject returns the release as npm names it in a statement.
func (r NPMRelease) subject() (subject, error) {
	_, digest, err := r.sha512()
	isNamed := func(purl string) bool {
		plain, err := url.PathUnescape(purl)
		return err == nil && withoutBuild(plain) == "pkg:npm/"+r.Name+"@"+withoutBuild(r.Version)
	}
	return subject{isNamed, "sha512", hex.EncodeToString(digest)}, err
}

// withoutBuild cuts off a version's "+BUILD", which is no part of what tells releases apart.
func withoutBuild(version string) string {
	version, _, _ = strings.Cut(version, "+")
	return version
}

var errNoSHA512 = errors.New("the release is not pinned by one SHA-512")

type npmSignature struct {
	KeyID string `json:"keyid"`
	Sig   []byte `json:"sig"`
}

type npmKey struct {
	KeyID   string    `json:"keyid"`
	Key     []byte    `json:"key"`
	Expires time.Time `json:"expires"`
}

// NPMSignature verifies that the registry signed a release. signatures is the array dist.signatures of the release,
// and keys is the registry's answer at /-/npm/v1/keys.
func NPMSignature(release NPMRelease, signatures, keys []byte) error {
	if len(signatures) == 0 {
		return ErrNone
	}
	list, err := decode[[]npmSignature](signatures)
	if err != nil {
		return err
	}
	if len(list) == 0 {
		return ErrNone
	}
	hash, _, err := release.sha512()
	if err != nil {
		return err
	}
	registry, err := decode[struct {
		Keys []npmKey `json:"keys"`
	}](keys)
	if err != nil {
		return err
	}
	if len(list) > maxItems {
		return errFormat
	}
	// A mirror or a shrinkwrap file may add a weaker hash to the one that was signed.
	var messages []string
	for _, version := range slices.Compact([]string{release.Version, withoutBuild(release.Version)}) {
		for _, integrity := range slices.Compact([]string{release.Integrity, hash}) {
			messages = append(messages, release.Name+"@"+version+":"+integrity)
		}
	}
	// One good signature is proof, whatever lies beside it.
	var failure error
	for _, signature := range list {
		err := signature.verify(messages, release.Published, registry.Keys)
		if err == nil {
			return nil
		} else if !errors.Is(failure, ErrInvalid) {
			failure = err
		}
	}
	return failure
}

func (s npmSignature) verify(messages []string, published time.Time, keys []npmKey) error {
	i := slices.IndexFunc(keys, func(key npmKey) bool { return key.KeyID == s.KeyID })
	if i < 0 {
		return errors.New("the registry doesn't list the key that signed the release")
	}
	key, err := x509.ParsePKIXPublicKey(keys[i].Key)
	if err != nil || !isP256(key) {
		return errFormat
	}
	if !slices.ContainsFunc(messages, func(message string) bool { return isSigned(key, []byte(message), s.Sig) }) {
		return invalid("the registry's signature is not for this release")
	}
	if published.IsZero() {
		published = time.Now()
	}
	// This is no sign of forgery, since some mirrors give the time at which they first fetched a release.
	if expires := keys[i].Expires; !expires.IsZero() && !published.Before(expires) {
		return errors.New("the registry's key has expired, and the release is not known to be older")
	}
	return nil
}

const (
	slsa   = "https://slsa.dev/provenance/"
	slsa02 = slsa + "v0.2"
	slsa1  = slsa + "v1"
)

type npmAttestation struct {
	PredicateType string         `json:"predicateType"`
	Bundle        jsontext.Value `json:"bundle"`
}

// NPM verifies a release's provenance, and returns who signed it. attestations is the registry's answer at the path of
// dist.attestations.url.
func (v *Verifier) NPM(ctx context.Context, release NPMRelease, attestations []byte) (Identity, error) {
	document, err := decode[struct {
		Attestations []npmAttestation `json:"attestations"`
	}](attestations)
	if err != nil {
		return Identity{}, err
	}
	want, err := release.subject()
	if err != nil {
		return Identity{}, err
	}
	// The registry adds an attestation of its own, which names no publisher.
	provenance := slices.DeleteFunc(document.Attestations, func(a npmAttestation) bool {
		return !strings.HasPrefix(a.PredicateType, slsa)
	})
	return agree(provenance, func(a npmAttestation) (Identity, error) {
		signed, err := readBundle(a.Bundle)
		if err != nil {
			return Identity{}, err
		}
		return v.verify(ctx, signed, want, slsa02, slsa1)
	})
}
