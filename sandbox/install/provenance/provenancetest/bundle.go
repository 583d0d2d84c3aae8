package provenancetest

import (
	"crypto"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"slices"
	"strconv"

	"github.com/digitorus/timestamp"
)

const inToto = "application/vnd.in-toto+json"

type envelope struct{ statement, encoded, signature, certificate []byte }

func (s *Signer) sign(who Publisher, statement []byte) envelope {
	key := newKey()
	encoded := fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(inToto), inToto, len(statement), statement)
	return envelope{statement, encoded, sign(key, encoded), s.certify(who, key)}
}

// Bundle returns a Sigstore bundle in which who signs the statement.
func (s *Signer) Bundle(who Publisher, statement []byte) []byte {
	signed := s.sign(who, statement)
	material := object{"tlogEntries": []object{s.log(signed)}}
	mediaType := "application/vnd.dev.sigstore.bundle.v0.3+json"
	if leaf := (object{"rawBytes": signed.certificate}); s.Version == 3 {
		material["certificate"] = leaf
	} else {
		mediaType = "application/vnd.dev.sigstore.bundle+json;version=0." + strconv.Itoa(s.Version)
		material["x509CertificateChain"] = object{"certificates": []object{leaf}}
	}
	if s.Kind == "hashedrekord" {
		stamp := timestamp.Timestamp{
			HashAlgorithm: crypto.SHA256, HashedMessage: hash(signed.signature),
			Time: s.Logged, Policy: asn1.ObjectIdentifier{2, 999},
		}
		response := must(stamp.CreateResponseWithOpts(s.stamper.chain[0], s.stamper.key, crypto.SHA256))
		material["timestampVerificationData"] = object{"rfc3161Timestamps": []object{{"signedTimestamp": response}}}
	}
	return toJSON(object{
		"mediaType":            mediaType,
		"verificationMaterial": material,
		"dsseEnvelope": object{
			"payload": statement, "payloadType": inToto, "signatures": []object{{"sig": signed.signature, "keyid": ""}},
		},
	})
}

// log returns the entry of a signature, as the last of three in the log's tree.
func (s *Signer) log(signed envelope) object {
	version, body := s.body(signed)
	key, host, origin := s.rekor, rekorHost, rekorHost+" - 1"
	entry := object{"logIndex": "2", "kindVersion": object{"kind": s.Kind, "version": version}, "canonicalizedBody": body}
	if s.Kind == "hashedrekord" {
		key, host, origin = s.rekor2, rekor2Host, rekor2Host
	} else {
		promise := object{"body": body, "integratedTime": s.Logged.Unix(), "logID": hex.EncodeToString(key.id), "logIndex": 2}
		entry["integratedTime"] = strconv.FormatInt(s.Logged.Unix(), 10)
		entry["inclusionPromise"] = object{"signedEntryTimestamp": sign(key, toJSON(promise))}
	}
	entry["logId"] = object{"keyId": key.id}
	if s.Version > 1 {
		earlier := hash([]byte("the first two entries"))
		root := hash(slices.Concat([]byte{1}, earlier, hash(slices.Concat([]byte{0}, body))))
		text := fmt.Sprintf("%s\n3\n%s\n", origin, toBase64(root))
		note := fmt.Sprintf("%s\n— %s %s\n", text, host, toBase64(slices.Concat(key.id[:4], sign(key, []byte(text)))))
		entry["inclusionProof"] = object{
			"logIndex": "2", "treeSize": "3", "rootHash": root, "hashes": [][]byte{earlier},
			"checkpoint": object{"envelope": note},
		}
	}
	return entry
}

func (s *Signer) body(signed envelope) (version string, body []byte) {
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed.certificate})
	digest := func(data []byte) object {
		return object{"algorithm": "sha256", "value": hex.EncodeToString(hash(data))}
	}
	var spec object
	switch version = "0.0.2"; s.Kind {
	case "dsse":
		version = "0.0.1"
		signatures := []object{{"signature": signed.signature, "verifier": certificate}}
		spec = object{
			"envelopeHash": digest(signed.encoded), "payloadHash": digest(signed.statement), "signatures": signatures,
		}
	case "intoto":
		signatures := []object{{"sig": []byte(toBase64(signed.signature)), "publicKey": certificate}}
		spec = object{"content": object{
			"envelope": object{"payloadType": inToto, "signatures": signatures},
			"hash":     digest(signed.encoded), "payloadHash": digest(signed.statement),
		}}
	default:
		verifier := object{"keyDetails": "PKIX_ECDSA_P256_SHA_256", "x509Certificate": object{"rawBytes": signed.certificate}}
		spec = object{"hashedRekordV002": object{
			"data":      object{"algorithm": "SHA2_256", "digest": hash(signed.encoded)},
			"signature": object{"content": signed.signature, "verifier": verifier},
		}}
	}
	body = toJSON(object{"apiVersion": version, "kind": s.Kind, "spec": spec})
	if s.EditBody != nil {
		body = s.EditBody(body)
	}
	return version, body
}

func toBase64(data []byte) string { return base64.StdEncoding.EncodeToString(data) }
