// Package provenance verifies who published a release: npm's registry signature, npm's provenance, and PyPI's
// attestations (PEP 740). The caller fetches the documents. This package asks only for Sigstore's trust root.
//
// Each check has three outcomes. A nil error means verified. [ErrInvalid] means that the evidence contradicts itself
// or the release. Any other error says why the check could not be made. A forger can choose that third outcome, by
// naming a log or a format that nobody knows, so it must never count as proof of a publisher. No error holds text from
// a document.
//
// sigstore-go supplies the trust root, and checks certificate chains and timestamps against it. Its pkg/verify,
// pkg/bundle and pkg/tlog are not used: they link gRPC and go-openapi, whose initialisation adds 4 ms to every start
// of the proxy. So the remaining steps of Sigstore's client specification are written here, for the one kind of bundle
// that registries serve: a DSSE envelope, a Fulcio certificate and one Rekor entry. A test with the tag "sigstore"
// compares them with pkg/verify, and fails if they accept anything that it rejects.
package provenance

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
)

// MaxDocument is the size in bytes of the largest document that is read.
const MaxDocument = 2 << 20

// maxItems bounds each list in a document whose items cost a check of a signature.
const maxItems = 16

var (
	// ErrInvalid marks evidence that is forged, damaged, or about another release.
	ErrInvalid = errors.New("invalid")
	// ErrNone says that a document holds nothing to verify.
	ErrNone = errors.New("the registry offers none")
	// ErrNoRoot says that the trust root can't be had. It is the one failure that no document can bring about.
	ErrNoRoot = errors.New("no Sigstore trust root")

	errFormat = errors.New("the registry's answer has an unknown format")
)

// invalid is an [ErrInvalid] with its reason.
type invalid string

func (reason invalid) Error() string { return string(reason) }
func (invalid) Is(target error) bool { return target == ErrInvalid }

// decode reads JSON into a T. It refuses a key that appears twice, also in another case, since other verifiers could
// read the other value. A key in the wrong case alone is an unknown key.
func decode[T any](data []byte, options ...json.Options) (T, error) {
	var value, folded T
	if len(data) > MaxDocument {
		return value, fmt.Errorf("the registry's answer is larger than %d MiB", MaxDocument>>20)
	}
	if json.Unmarshal(data, &folded, json.MatchCaseInsensitiveNames(true)) != nil ||
		json.Unmarshal(data, &value, options...) != nil {
		return value, errFormat
	}
	return value, nil
}

// decodeExact is [decode] for a format in which an unknown key could change the meaning.
func decodeExact[T any](data []byte) (T, error) {
	return decode[T](data, json.RejectUnknownMembers(true))
}

// agree verifies all of a release's attestations, and returns their signer. One that is invalid spoils the rest. One
// that can't be checked doesn't, since whoever added it could as well have left it out.
func agree[T any](attestations []T, verify func(T) (Identity, error)) (Identity, error) {
	if len(attestations) > maxItems {
		return Identity{}, errFormat
	}
	signers := map[Identity]bool{}
	var signer Identity
	unchecked := ErrNone
	for _, attestation := range attestations {
		identity, err := verify(attestation)
		switch {
		case errors.Is(err, ErrInvalid):
			return Identity{}, err
		case err != nil:
			unchecked = err
		default:
			signer, signers[identity] = identity, true
		}
	}
	switch len(signers) {
	case 0:
		return Identity{}, unchecked
	case 1:
		return signer, nil
	}
	return Identity{}, errors.New("the attestations name different publishers")
}
