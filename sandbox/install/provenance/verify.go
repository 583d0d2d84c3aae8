package provenance

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/sigstore/sigstore-go/pkg/root"
)

// A subject is the file that a statement must be about.
type subject struct {
	isNamed           func(string) bool
	algorithm, digest string
}

// verify follows section 4 of Sigstore's client specification. The steps that need no trust root come first, so that a
// machine without one still notices a statement that was changed, or is about another file.
func (v *Verifier) verify(ctx context.Context, e evidence, want subject, predicates ...string) (Identity, error) {
	leaf, err := x509.ParseCertificate(e.certificate)
	switch {
	case err != nil:
		return Identity{}, invalid("the signer's certificate is damaged")
	case !isP256(leaf.PublicKey), len(leaf.UnhandledCriticalExtensions) > 0:
		return Identity{}, errors.New("the signer's certificate is of an unknown kind")
	case !isSigned(leaf.PublicKey, e.signedBytes(), e.signature):
		return Identity{}, invalid("the signature doesn't match the statement")
	}
	if err := checkStatement(e.statement, want, predicates); err != nil {
		return Identity{}, err
	}
	trusted, err := v.trustRoot(ctx)
	if err != nil {
		return Identity{}, err
	}
	times, err := checkLog(trusted, e, leaf)
	if err != nil {
		return Identity{}, err
	}
	var issuer *x509.Certificate
	for _, signedAt := range times {
		issuer, err = issuerAt(trusted, leaf, signedAt)
		if err != nil {
			return Identity{}, err
		}
	}
	if err := checkSCT(trusted, leaf, issuer); err != nil {
		return Identity{}, err
	}
	return identityOf(leaf)
}

// signedBytes returns what DSSE signs: its pre-authentication encoding of the statement.
func (e evidence) signedBytes() []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(inToto), inToto, len(e.statement), e.statement)
}

// checkStatement checks that an in-toto statement is of one of those kinds, and about the wanted file alone.
func checkStatement(data []byte, want subject, predicates []string) error {
	statement, err := decodeExact[struct {
		Type     string `json:"_type"`
		Subjects []struct {
			Name   string               `json:"name"`
			Digest map[string]hexDigest `json:"digest"`
		} `json:"subject"`
		PredicateType string                    `json:"predicateType"`
		Predicate     map[string]jsontext.Value `json:"predicate"` // the signer's own claims, which prove nothing
	}](data)
	const base = "https://in-toto.io/Statement/"
	switch {
	case err != nil, statement.Type != base+"v0.1" && statement.Type != base+"v1",
		!slices.Contains(predicates, statement.PredicateType),
		len(statement.Subjects) != 1, len(statement.Subjects[0].Digest) > maxItems:
		return errors.New("the signed statement is of an unknown kind")
	case !want.isNamed(statement.Subjects[0].Name):
		return invalid("the statement is about another release")
	case !strings.EqualFold(string(statement.Subjects[0].Digest[want.algorithm]), want.digest):
		return invalid("the statement is about a file with another digest")
	}
	return nil
}

type hexDigest string

func (d *hexDigest) UnmarshalJSON(data []byte) error {
	text, isQuoted := strings.CutPrefix(string(data), `"`)
	text = strings.TrimSuffix(text, `"`)
	if _, err := hex.DecodeString(text); err != nil || !isQuoted {
		return errFormat
	}
	*d = hexDigest(text)
	return nil
}

// stampedTimes returns the times at which the trust root's timestamp authorities saw the signature.
func stampedTimes(trusted *root.TrustedRoot, e evidence) (times []time.Time) {
	for _, stamp := range e.timestamps {
		for _, authority := range trusted.TimestampingAuthorities() {
			if verified, err := authority.Verify(stamp, e.signature); err == nil {
				times = append(times, verified.Time)
			}
		}
	}
	return times
}

// issuerAt returns the issuer of leaf, if its whole chain was valid at that time.
func issuerAt(trusted *root.TrustedRoot, leaf *x509.Certificate, at time.Time) (*x509.Certificate, error) {
	for _, authority := range trusted.FulcioCertificateAuthorities() {
		if chains, err := authority.Verify(leaf, at); err == nil && len(chains[0]) > 1 {
			return chains[0][1], nil
		}
	}
	return nil, invalid("the signer's certificate is not Sigstore's, or was not valid at the time of signing")
}

// wasValid reports whether a log's key was in use at that time.
func wasValid(log *root.TransparencyLog, at time.Time) bool {
	return !at.Before(log.ValidityPeriodStart) && (log.ValidityPeriodEnd.IsZero() || !at.After(log.ValidityPeriodEnd))
}

func isP256(key crypto.PublicKey) bool {
	ec, ok := key.(*ecdsa.PublicKey)
	return ok && ec.Curve == elliptic.P256()
}

// isSigned reports whether key made that signature of message. ECDSA and RSA keys sign its SHA-256.
func isSigned(key crypto.PublicKey, message, signature []byte) bool {
	digest := sha256.Sum256(message)
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return ecdsa.VerifyASN1(key, digest[:], signature)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) == nil
	case ed25519.PublicKey:
		return ed25519.Verify(key, message, signature)
	}
	return false
}
