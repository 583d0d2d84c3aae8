package provenance

import (
	"crypto/x509"
	"strconv"
	"strings"
)

const inToto = "application/vnd.in-toto+json"

// A bundle has one timestamp of about 1 KiB. Its format can nest, and the time to read it grows faster than its size.
const (
	maxTimestamps    = 4
	maxTimestampSize = 8 << 10
)

// evidence is a signed statement with all that vouches for it. None of it is verified yet.
type evidence struct {
	statement, signature, certificate []byte

	entries    []logEntry
	timestamps [][]byte
	// promiseOnly is set for a bundle of version 0.1, which needs the log's promise. Later ones need its proof.
	promiseOnly bool
}

// A bundle is the part of Sigstore's format (sigstore_bundle.proto, as JSON) that holds a statement signed with a
// certificate.
type bundle struct {
	MediaType string `json:"mediaType"`
	Material  struct {
		Certificate *rawCertificate `json:"certificate"`
		Chain       *struct {
			Certificates []rawCertificate `json:"certificates"`
		} `json:"x509CertificateChain"`
		Entries []logEntry `json:"tlogEntries"`
		Time    struct {
			Timestamps []struct {
				Signed []byte `json:"signedTimestamp"`
			} `json:"rfc3161Timestamps"`
		} `json:"timestampVerificationData"`
	} `json:"verificationMaterial"`
	Envelope struct {
		Payload     []byte `json:"payload"`
		PayloadType string `json:"payloadType"`
		Signatures  []struct {
			Sig   []byte `json:"sig"`
			KeyID string `json:"keyid"`
		} `json:"signatures"`
	} `json:"dsseEnvelope"`
}

type rawCertificate struct {
	DER []byte `json:"rawBytes"`
}

// A number is an int64 that is not negative. Protobuf's JSON writes it with or without quotes.
type number int64

func (n *number) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	if text == "null" && len(data) == len(text) {
		return nil
	}
	value, err := strconv.ParseUint(text, 10, 63)
	if err != nil || strconv.FormatUint(value, 10) != text {
		return errFormat
	}
	*n = number(value)
	return nil
}

func readBundle(data []byte) (evidence, error) {
	b, err := decodeExact[bundle](data)
	if err != nil {
		return evidence{}, err
	}
	version, certificates := b.version(), b.certificates()
	stamps := b.Material.Time.Timestamps
	switch {
	case version == 0, version == 3 && b.Material.Chain != nil,
		len(certificates) == 0, len(certificates) > maxItems, len(stamps) > maxTimestamps,
		b.Envelope.PayloadType != inToto, len(b.Envelope.Signatures) != 1,
		b.Envelope.Signatures[0].KeyID != "": // to npm, that names a key of the registry in place of the certificate
		return evidence{}, errFormat
	}
	// Only the trust root supplies issuers, so the rest of a chain is not used.
	for _, issuer := range certificates[1:] {
		if _, err := x509.ParseCertificate(issuer.DER); err != nil {
			return evidence{}, errFormat
		}
	}
	signed := evidence{
		statement:   b.Envelope.Payload,
		signature:   b.Envelope.Signatures[0].Sig,
		certificate: certificates[0].DER,
		entries:     b.Material.Entries,
		promiseOnly: version == 1,
	}
	for _, stamp := range stamps {
		if len(stamp.Signed) == 0 || len(stamp.Signed) > maxTimestampSize {
			return evidence{}, errFormat
		}
		signed.timestamps = append(signed.timestamps, stamp.Signed)
	}
	return signed, nil
}

// version returns N for the bundle's version 0.N, or 0 for an unknown one.
func (b bundle) version() int {
	const base = "application/vnd.dev.sigstore.bundle"
	switch b.MediaType {
	case base + "+json;version=0.1":
		return 1
	case base + "+json;version=0.2":
		return 2
	case base + "+json;version=0.3", base + ".v0.3+json":
		return 3
	}
	return 0
}

// certificates returns the signer's certificate and any that follow it, or nil if both forms are used.
func (b bundle) certificates() []rawCertificate {
	switch one, chain := b.Material.Certificate, b.Material.Chain; {
	case one != nil && chain == nil:
		return []rawCertificate{*one}
	case one == nil && chain != nil:
		return chain.Certificates
	}
	return nil
}
