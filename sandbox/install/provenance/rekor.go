package provenance

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A logEntry is Rekor's record of a signature (sigstore_rekor.proto, as JSON).
type logEntry struct {
	Index number `json:"logIndex"`
	Log   struct {
		ID []byte `json:"keyId"`
	} `json:"logId"`
	Kind struct {
		Name    string `json:"kind"`
		Version string `json:"version"`
	} `json:"kindVersion"`
	Time    number `json:"integratedTime"`
	Promise *struct {
		Signature []byte `json:"signedEntryTimestamp"`
	} `json:"inclusionPromise"`
	Proof *struct {
		Index      number   `json:"logIndex"`
		Root       []byte   `json:"rootHash"`
		Size       number   `json:"treeSize"`
		Hashes     [][]byte `json:"hashes"`
		Checkpoint struct {
			Note string `json:"envelope"`
		} `json:"checkpoint"`
	} `json:"inclusionProof"`
	Body []byte `json:"canonicalizedBody"`
}

// The kinds of entry that can record an envelope. The first two are Rekor v1's, and the last is v2's.
const (
	kindInToto = "intoto 0.0.2"
	kindDSSE   = "dsse 0.0.1"
	kindHashed = "hashedrekord 0.0.2"
)

func (l logEntry) kind() string { return l.Kind.Name + " " + l.Kind.Version }

// checkLog checks that a trusted log records the signature. It returns the times at which the signature is proved to
// have existed, of which there is at least one.
func checkLog(trusted *root.TrustedRoot, e evidence, leaf *x509.Certificate) ([]time.Time, error) {
	if len(e.entries) != 1 {
		return nil, errors.New("the attestation doesn't have exactly one entry in a transparency log")
	}
	entry := e.entries[0]
	if err := entry.checkBody(e); err != nil {
		return nil, err
	}
	log := trusted.RekorLogs()[hex.EncodeToString(entry.Log.ID)]
	if log == nil {
		return nil, errors.New("the attestation is in a transparency log that the trust root doesn't list")
	}
	if e.promiseOnly && entry.Promise == nil || !e.promiseOnly && entry.Proof == nil {
		return nil, invalid("nothing shows that the transparency log has the entry")
	}
	if entry.Proof != nil {
		if err := entry.checkProof(log); err != nil {
			return nil, err
		}
	}
	times, logged := stampedTimes(trusted, e), time.Unix(int64(entry.Time), 0)
	if entry.Promise != nil { // only the promise covers the entry's time
		if !entry.isPromised(log) {
			return nil, invalid("the transparency log didn't sign the entry")
		}
		times = append(times, logged)
	}
	switch {
	case entry.Time != 0 && (logged.Before(leaf.NotBefore) || logged.After(leaf.NotAfter)):
		return nil, invalid("the signer's certificate was not valid when the entry was logged")
	case len(times) == 0:
		return nil, errors.New("no authority in the trust root vouches for the time of signing")
	case slices.ContainsFunc(times, func(at time.Time) bool { return !wasValid(log, at) }):
		return nil, invalid("the transparency log's key was not valid at the time of signing")
	}
	return times, nil
}

// isPromised reports whether the entry has the signed entry timestamp of a Rekor v1 log, which covers this JSON.
func (l logEntry) isPromised(log *root.TransparencyLog) bool {
	promise := fmt.Appendf(nil, `{"body":"%s","integratedTime":%d,"logID":"%x","logIndex":%d}`,
		toBase64(l.Body), l.Time, l.Log.ID, l.Index)
	return l.kind() != kindHashed && isSigned(log.PublicKey, promise, l.Promise.Signature)
}

// checkBody checks that the entry records this statement, signature and certificate.
func (l logEntry) checkBody(e evidence) error {
	var matches bool
	switch l.kind() {
	case kindInToto, kindDSSE:
		body, err := decode[bodyV1](l.Body)
		matches = err == nil && body.Kind+" "+body.Version == l.kind() && body.records(e)
	case kindHashed:
		digest := sha256.Sum256(e.signedBytes())
		matches = string(l.Body) == fmt.Sprintf(bodyV2, toBase64(digest[:]), toBase64(e.signature), toBase64(e.certificate))
	default:
		return errors.New("the transparency log's entry is of an unknown kind")
	}
	if !matches {
		return invalid("the transparency log's entry is for another signature")
	}
	return nil
}

// bodyV2 is the canonical JSON of an entry in Rekor v2, which its specification has a verifier rebuild.
const bodyV2 = `{"apiVersion":"0.0.2","kind":"hashedrekord","spec":{"hashedRekordV002":{` +
	`"data":{"algorithm":"SHA2_256","digest":"%s"},"signature":{"content":"%s",` +
	`"verifier":{"keyDetails":"PKIX_ECDSA_P256_SHA_256","x509Certificate":{"rawBytes":"%s"}}}}}}`

// bodyV1 has the fields of both kinds of entry in Rekor v1.
type bodyV1 struct {
	Kind    string `json:"kind"`
	Version string `json:"apiVersion"`
	Spec    struct {
		PayloadHash loggedHash `json:"payloadHash"`
		Signatures  []struct {
			Signature []byte `json:"signature"`
			PEM       []byte `json:"verifier"`
		} `json:"signatures"`
		InToto struct {
			PayloadHash loggedHash `json:"payloadHash"`
			Envelope    struct {
				Signatures []struct {
					Base64 []byte `json:"sig"` // encoded twice
					PEM    []byte `json:"publicKey"`
				} `json:"signatures"`
			} `json:"envelope"`
		} `json:"content"`
	} `json:"spec"`
}

type loggedHash struct {
	Algorithm string `json:"algorithm"`
	Value     string `json:"value"`
}

func (b bodyV1) records(e evidence) bool {
	hash := loggedHash{"sha256", fmt.Sprintf("%x", sha256.Sum256(e.statement))}
	isSigner := func(text []byte) bool {
		block, _ := pem.Decode(text)
		return block != nil && bytes.Equal(block.Bytes, e.certificate)
	}
	if b.Kind == "dsse" {
		all := b.Spec.Signatures
		return b.Spec.PayloadHash == hash && len(all) == 1 &&
			bytes.Equal(all[0].Signature, e.signature) && isSigner(all[0].PEM)
	}
	all := b.Spec.InToto.Envelope.Signatures
	return b.Spec.InToto.PayloadHash == hash && len(all) == 1 &&
		string(all[0].Base64) == toBase64(e.signature) && isSigner(all[0].PEM)
}

// checkProof checks that the entry is in a Merkle tree whose root the log has signed.
func (l logEntry) checkProof(log *root.TransparencyLog) error {
	proof := l.Proof
	if proof.Checkpoint.Note == "" {
		return errors.New("the transparency log's proof has no checkpoint")
	}
	tree, ok := l.signedTree(log)
	if !ok || !strings.HasPrefix(tree, fmt.Sprintf("%d\n%s\n", proof.Size, toBase64(proof.Root))) {
		return invalid("the transparency log didn't sign the proof's checkpoint")
	}
	const broken = invalid("the proof doesn't show that the transparency log has the entry")
	var hashes []tlog.Hash
	for _, hash := range append([][]byte{proof.Root}, proof.Hashes...) {
		if len(hash) != tlog.HashSize {
			return broken
		}
		hashes = append(hashes, tlog.Hash(hash))
	}
	// In Rekor v1 the two indexes differ, since the entry's own counts the log's earlier trees too.
	if l.kind() == kindHashed && l.Index != proof.Index ||
		tlog.CheckRecord(hashes[1:], int64(proof.Size), hashes[0], int64(proof.Index), tlog.RecordHash(l.Body)) != nil {
		return broken
	}
	return nil
}

// signedTree returns the lines of the checkpoint that follow its origin, if the log signed it. A checkpoint is a signed
// note (c2sp.org/tlog-checkpoint) with the origin, the tree's size and its root hash.
func (l logEntry) signedTree(log *root.TransparencyLog) (string, bool) {
	text := l.Proof.Checkpoint.Note
	origin, _, _ := strings.Cut(text, "\n")
	name, _, hasTreeID := strings.Cut(origin, " - ")
	if l.kind() == kindHashed {
		address, err := url.Parse(log.BaseURL)
		if err != nil || origin != address.Hostname() {
			return "", false
		}
	} else if !hasTreeID || strings.Count(text, "\n— ") != 1 { // only Rekor v2 has witnesses, who sign too
		return "", false
	}
	if len(log.ID) < 4 {
		return "", false
	}
	signed, err := note.Open([]byte(text), note.VerifierList(noteKey{name, log}))
	if err != nil {
		return "", false
	}
	return strings.CutPrefix(signed.Text, origin+"\n")
}

// A noteKey is a log's key as a [note.Verifier].
type noteKey struct {
	name string
	log  *root.TransparencyLog
}

func (k noteKey) Name() string                 { return k.name }
func (k noteKey) KeyHash() uint32              { return binary.BigEndian.Uint32(k.log.ID) }
func (k noteKey) Verify(text, sig []byte) bool { return isSigned(k.log.PublicKey, text, sig) }

func toBase64(data []byte) string { return base64.StdEncoding.EncodeToString(data) }
