package provenance

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"

	"deps.dev/util/semver"
	"github.com/go-json-experiment/json/jsontext"
)

const pypiPublish = "https://docs.pypi.org/attestations/publish/v1"

// A pypiAttestation is PEP 740's form of a bundle.
type pypiAttestation struct {
	Version  int `json:"version"`
	Material struct {
		Certificate []byte         `json:"certificate"`
		Entries     jsontext.Value `json:"transparency_entries"`
	} `json:"verification_material"`
	Envelope struct {
		Statement []byte `json:"statement"`
		Signature []byte `json:"signature"`
	} `json:"envelope"`
}

// PyPI verifies the attestations of the file with that name and SHA-256, in hex, and returns who signed them. document
// is the index's provenance object for the file. What the index itself says there about the publisher is not read.
func (v *Verifier) PyPI(ctx context.Context, filename, digest string, document []byte) (Identity, error) {
	provenance, err := decode[struct {
		Version int `json:"version"`
		Bundles []struct {
			Attestations []pypiAttestation `json:"attestations"`
		} `json:"attestation_bundles"`
	}](document)
	switch {
	case err != nil:
		return Identity{}, err
	case provenance.Version != 1:
		return Identity{}, errFormat
	case len(digest) != 2*sha256.Size:
		return Identity{}, errors.New("the file is not pinned by a SHA-256")
	}
	var attestations []pypiAttestation
	for _, bundle := range provenance.Bundles {
		attestations = append(attestations, bundle.Attestations...)
	}
	isNamed := func(name string) bool { return normalWheel(name) == normalWheel(filename) }
	return agree(attestations, func(a pypiAttestation) (Identity, error) {
		entries, err := decodeExact[[]logEntry](a.Material.Entries)
		if err != nil || a.Version != 1 {
			return Identity{}, errFormat
		}
		signed := evidence{
			statement:   a.Envelope.Statement,
			signature:   a.Envelope.Signature,
			certificate: a.Material.Certificate,
			entries:     entries,
		}
		return v.verify(ctx, signed, subject{isNamed, "sha256", digest}, pypiPublish, slsa1)
	})
}

// normalWheel returns one spelling for all names of a wheel. Some signers normalise the project's name and version
// and sort the tags, and the index keeps the name that was uploaded.
func normalWheel(filename string) string {
	stem, isWheel := strings.CutSuffix(filename, ".whl")
	parts := strings.Split(strings.ToLower(stem), "-")
	if !isWheel || len(parts) < 5 {
		return filename
	}
	parts[0] = strings.Join(strings.FieldsFunc(parts[0], func(r rune) bool { return r == '_' || r == '.' }), "_")
	if version, err := semver.PyPI.Parse(parts[1]); err == nil {
		parts[1] = version.Canon(true)
	}
	for i := len(parts) - 3; i < len(parts); i++ {
		parts[i] = strings.Join(slices.Sorted(strings.SplitSeq(parts[i], ".")), ".")
	}
	return strings.Join(parts, "-") + ".whl"
}
