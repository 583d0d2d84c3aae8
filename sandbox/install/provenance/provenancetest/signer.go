// Package provenancetest is a made-up Sigstore and npm registry for tests: a certificate authority, the logs, a
// timestamp authority and the registry's key. It shares no code with the verifier, and panics on any error.
package provenancetest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"
)

type object = map[string]any

// A Signer has keys of its own, so what one signs is unknown to the trust root of another.
type Signer struct {
	// Version is N for bundles of version 0.N.
	Version int
	// Kind is that of a bundle's log entry: "intoto" or "dsse" for Rekor v1, or "hashedrekord" for v2.
	Kind string
	// Issued is when certificates start their ten minutes, and Logged is when logs and timestamps see a signature.
	Issued, Logged time.Time
	// EditBody, if not nil, changes an entry before the log signs it.
	EditBody func(body []byte) []byte

	ca, stamper             authority
	ct, rekor, rekor2, keys logKey
}

// A logKey signs under an id.
type logKey struct {
	crypto.Signer
	id []byte
}

const (
	rekorHost  = "rekor.example"
	rekor2Host = "rekor2.example"
)

// New returns a signer whose bundles are like those of npm today.
func New() *Signer {
	now := time.Now().Truncate(time.Second)
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	return &Signer{
		Version: 3, Kind: "dsse", Issued: now.Add(-time.Hour), Logged: now.Add(-time.Hour + time.Minute),
		ca: newAuthority(), stamper: newAuthority().stamper(),
		ct: newLogKey(), rekor: newLogKey(), keys: newLogKey(),
		rekor2: logKey{private, hash(append([]byte(rekor2Host+"\n\x01"), public...))},
	}
}

// Forger returns a signer that names the logs and the registry key of s, but has none of their private keys.
func (s *Signer) Forger() *Signer {
	forger := New()
	forger.Version, forger.Kind = s.Version, s.Kind
	forger.ct.id, forger.rekor.id, forger.rekor2.id, forger.keys.id = s.ct.id, s.rekor.id, s.rekor2.id, s.keys.id
	return forger
}

// TrustedRoot returns a trusted_root.json, for MCPCAGE_SIGSTORE_ROOT to name.
func (s *Signer) TrustedRoot() []byte {
	validFor := object{"start": epoch()}
	log := func(host string, key logKey, details string) object {
		return object{
			"baseUrl": "https://" + host, "hashAlgorithm": "SHA2_256", "logId": object{"keyId": key.id},
			"publicKey": object{"rawBytes": publicDER(key), "keyDetails": details, "validFor": validFor},
		}
	}
	const p256 = "PKIX_ECDSA_P256_SHA_256"
	return toJSON(object{
		"mediaType":              "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
		"tlogs":                  []object{log(rekorHost, s.rekor, p256), log(rekor2Host, s.rekor2, "PKIX_ED25519")},
		"ctlogs":                 []object{log("ct.example", s.ct, p256)},
		"certificateAuthorities": []object{{"certChain": s.ca.list(), "validFor": validFor}},
		"timestampAuthorities":   []object{{"certChain": s.stamper.list(), "validFor": validFor}},
	})
}

// NPMKeys returns a registry's answer at /-/npm/v1/keys.
func (s *Signer) NPMKeys() []byte {
	const scheme = "ecdsa-sha2-nistp256"
	key := object{"expires": nil, "keyid": s.npmKeyID(), "keytype": scheme, "scheme": scheme, "key": publicDER(s.keys)}
	return toJSON(object{"keys": []object{key}})
}

func (s *Signer) npmKeyID() string {
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(s.keys.id)
}

// NPMSignatures returns the array dist.signatures of a release.
func (s *Signer) NPMSignatures(name, version, integrity string) []byte {
	return toJSON([]object{{"keyid": s.npmKeyID(), "sig": sign(s.keys, []byte(name+"@"+version+":"+integrity))}})
}

// NPMAttestations returns a registry's answer at dist.attestations.url. integrity is "sha512-" and a digest in base64.
func (s *Signer) NPMAttestations(who Publisher, name, version, integrity string) []byte {
	digest := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(integrity, "sha512-")))
	purl := "pkg:npm/" + strings.Replace(name, "@", "%40", 1) + "@" + version
	const slsa = "https://slsa.dev/provenance/v1"
	bundle := s.Bundle(who, Statement(slsa, purl, "sha512", hex.EncodeToString(digest)))
	return toJSON(object{"attestations": []object{{"predicateType": slsa, "bundle": json.RawMessage(bundle)}}})
}

// PyPIProvenance returns an index's provenance object (PEP 740) for the file with that SHA-256, in hex.
func (s *Signer) PyPIProvenance(who Publisher, filename, digest string) []byte {
	signed := s.sign(who, Statement("https://docs.pypi.org/attestations/publish/v1", filename, "sha256", digest))
	attestation := object{
		"version":               1,
		"verification_material": object{"certificate": signed.certificate, "transparency_entries": []object{s.log(signed)}},
		"envelope":              object{"statement": signed.statement, "signature": signed.signature},
	}
	publisher := object{"kind": "GitHub", "repository": "claimed/only", "workflow": "claimed.yml"}
	bundle := object{"publisher": publisher, "attestations": []object{attestation}}
	return toJSON(object{"version": 1, "attestation_bundles": []object{bundle}})
}

// Statement returns an in-toto statement about one file. Its predicate claims a repository that no certificate names.
func Statement(predicateType, name, algorithm, digest string) []byte {
	workflow := object{"repository": "https://github.com/claimed/only", "path": "claimed.yml"}
	return toJSON(object{
		"_type":         "https://in-toto.io/Statement/v1",
		"subject":       []object{{"name": name, "digest": object{algorithm: digest}}},
		"predicateType": predicateType,
		"predicate":     object{"buildDefinition": object{"externalParameters": object{"workflow": workflow}}},
	})
}

// epoch is when the made-up authorities and logs began.
func epoch() time.Time { return time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC) }

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func newLogKey() logKey {
	key := newKey()
	return logKey{key, hash(publicDER(key))}
}

func publicDER(key crypto.Signer) []byte { return must(x509.MarshalPKIXPublicKey(key.Public())) }

func sign(key crypto.Signer, message []byte) []byte {
	if _, ok := key.Public().(ed25519.PublicKey); ok {
		return must(key.Sign(rand.Reader, message, crypto.Hash(0)))
	}
	return must(key.Sign(rand.Reader, hash(message), crypto.SHA256))
}

func hash(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

// toJSON sorts keys and adds no space, which for this package's values is the canonical form that Rekor signs.
func toJSON(value any) []byte { return must(json.Marshal(value)) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
