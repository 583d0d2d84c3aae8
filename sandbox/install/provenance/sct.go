package provenance

import (
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"
	"golang.org/x/crypto/cryptobyte"
)

// An sct is a signed certificate timestamp: a certificate transparency log's promise to publish a certificate, so that
// an authority can't issue one unseen. RFC 6962, section 3.2, has its format.
type sct struct {
	logID                 []byte
	milliseconds          uint64
	extensions, signature cryptobyte.String
}

func isSCTList(extension pkix.Extension) bool {
	return extension.Id.Equal(asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2})
}

// checkSCT checks that leaf holds the promise of a trusted log.
func checkSCT(trusted *root.TrustedRoot, leaf, issuer *x509.Certificate) error {
	promises := embeddedSCTs(leaf)
	submitted, err := precertificate(leaf)
	if len(promises) == 0 || err != nil {
		return invalid("the signer's certificate is in no transparency log")
	}
	failure := errors.New("the signer's certificate is in a transparency log that the trust root doesn't list")
	for _, promise := range promises {
		log := trusted.CTLogs()[hex.EncodeToString(promise.logID)]
		if log == nil {
			continue
		}
		message, err := promise.signedBytes(submitted, issuer)
		if err == nil && isSigned(log.PublicKey, message, promise.signature) &&
			wasValid(log, time.UnixMilli(int64(promise.milliseconds))) {
			return nil
		}
		failure = invalid("the transparency log didn't sign the signer's certificate with a valid key")
	}
	return failure
}

// embeddedSCTs returns nil if the certificate's list is missing or damaged.
func embeddedSCTs(leaf *x509.Certificate) (all []sct) {
	i := slices.IndexFunc(leaf.Extensions, isSCTList)
	if i < 0 {
		return nil
	}
	var octets []byte
	if _, err := asn1.Unmarshal(leaf.Extensions[i].Value, &octets); err != nil {
		return nil
	}
	var list cryptobyte.String
	if outer := cryptobyte.String(octets); !outer.ReadUint16LengthPrefixed(&list) || !outer.Empty() {
		return nil
	}
	for !list.Empty() {
		var item cryptobyte.String
		var version uint8
		var s sct
		ok := list.ReadUint16LengthPrefixed(&item) &&
			item.ReadUint8(&version) && version == 0 &&
			item.ReadBytes(&s.logID, sha256.Size) &&
			item.ReadUint64(&s.milliseconds) &&
			item.ReadUint16LengthPrefixed(&s.extensions) &&
			item.Skip(2) && // the algorithms, which the log's key decides
			item.ReadUint16LengthPrefixed(&s.signature) && item.Empty()
		if !ok {
			return nil
		}
		all = append(all, s)
	}
	return all
}

// precertificate returns what the log saw: the signed part of leaf, without the list of SCTs.
func precertificate(leaf *x509.Certificate) ([]byte, error) {
	var fields []asn1.RawValue
	if _, err := asn1.Unmarshal(leaf.RawTBSCertificate, &fields); err != nil {
		return nil, err
	}
	extensions, err := asn1.Marshal(slices.DeleteFunc(slices.Clone(leaf.Extensions), isSCTList))
	if err != nil {
		return nil, err
	}
	fields[len(fields)-1] = asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: 3, IsCompound: true, Bytes: extensions}
	return asn1.Marshal(fields)
}

func (s sct) signedBytes(precertificate []byte, issuer *x509.Certificate) ([]byte, error) {
	issuerKey := sha256.Sum256(issuer.RawSubjectPublicKeyInfo)
	var b cryptobyte.Builder
	b.AddUint8(0) // v1
	b.AddUint8(0) // certificate_timestamp
	b.AddUint64(s.milliseconds)
	b.AddUint16(1) // precert_entry
	b.AddBytes(issuerKey[:])
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(precertificate) })
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(s.extensions) })
	return b.Bytes()
}
