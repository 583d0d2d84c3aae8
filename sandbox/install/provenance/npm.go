package provenance

import (
	"context"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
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

// subject returns the release as npm names it in a statement.
func (r NPMRelease) subject() (subject, error) {
	var digests []string
	for hash := range strings.FieldsSeq(r.Integrity) {
		if encoded, ok := strings.CutPrefix(hash, "sha512-"); ok {
			digests = append(digests, encoded)
		}
	}
	// npm installs a tarball that matches any of several digests, so a proof of one would say too little.
	if len(digests) != 1 {
		return subject{}, errNoSHA512
	}
	digest, err := base64.StdEncoding.DecodeString(digests[0])
	if err != nil || len(digest) != sha512.Size {
		return subject{}, errNoSHA512
	}
	purl := "pkg:npm/" + strings.Replace(r.Name, "@", "%40", 1) + "@" + r.Version
	isNamed := func(name string) bool { return name == purl }
	return subject{isNamed, "sha512", hex.EncodeToString(digest)}, nil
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
	if _, err := release.subject(); err != nil {
		return err
	}
	registry, err := decode[struct {
		Keys []npmKey `json:"keys"`
	}](keys)
	if err != nil {
		return err
	}
	_, err = agree(list, func(signature npmSignature) (Identity, error) {
		return Identity{}, signature.verify(release, registry.Keys)
	})
	return err
}

func (s npmSignature) verify(release NPMRelease, keys []npmKey) error {
	i := slices.IndexFunc(keys, func(key npmKey) bool { return key.KeyID == s.KeyID })
	if i < 0 {
		return errors.New("the registry doesn't list the key that signed the release")
	}
	key, err := x509.ParsePKIXPublicKey(keys[i].Key)
	if err != nil || !isP256(key) {
		return errFormat
	}
	if !isSigned(key, []byte(release.Name+"@"+release.Version+":"+release.Integrity), s.Sig) {
		return invalid("the registry's signature is not for this release")
	}
	published := release.Published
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
