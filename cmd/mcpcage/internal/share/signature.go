package share

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

const (
	signatureType = "application/vnd.mcpcage.signature.v1+json"
	maxSignature  = 4 << 10
)

// A statement is what a publisher signs. A statement without a tag serves a pull by digest.
type statement struct{ repository, tag, digest string }

// message starts with a line that no other use of a key has. No part can hold a line break.
func (s statement) message() []byte {
	return []byte("mcpcage bundle signature v1\n" + s.repository + "\n" + s.tag + "\n" + s.digest + "\n")
}

// place returns the tag of the signature's own manifest. It needs no referrers API, which many registries lack.
func (s statement) place() string {
	return fmt.Sprintf("%s.%.8x.mcpcage", strings.Replace(s.digest, ":", "-", 1), sha256.Sum256([]byte(s.tag)))
}

// A signature is the one layer of that manifest. It doesn't say what it is for: the reader must know.
type signature struct {
	Key       []byte `json:"key"`
	Signature []byte `json:"signature"`
}

func (s statement) sign(key Key) artifact {
	data, _ := json.Marshal(signature{key.public(), ed25519.Sign(key.private, s.message())}) // it is plain data
	return newArtifact(signatureType, inMemory(signatureType, data))
}

// verify returns the fingerprint of the key that signed.
func (s statement) verify(data []byte) (string, error) {
	var found signature
	wellFormed := json.Unmarshal(data, &found) == nil && len(found.Key) == ed25519.PublicKeySize
	if !wellFormed || !ed25519.Verify(found.Key, s.message(), found.Signature) {
		return "", refusal("the signature is not valid for this repository, tag and digest",
			"the artifact was altered, or copied from elsewhere; pull it under the name that the publisher pushed it to")
	}
	return fingerprint(found.Key), nil
}

func (r *repository) signer(ctx context.Context, s statement) (string, error) {
	data, err := r.manifest(ctx, s.place(), "")
	if statusOf(err) == http.StatusNotFound {
		return "", refusal("the artifact is not signed for this repository, tag and digest",
			"another tool altered, tagged or copied it; only `mcpcage push` signs")
	} else if err != nil {
		return "", err
	}
	var m manifest
	isSignature := json.Unmarshal(data, &m) == nil && m.ArtifactType == signatureType
	if !isSignature || len(m.Layers) != 1 || m.Layers[0].Size > maxSignature {
		return s.verify(nil)
	}
	data, err = r.read(ctx, m.Layers[0])
	if err != nil {
		return "", err
	}
	return s.verify(data)
}

const (
	keyVariable       = "MCPCAGE_SIGNING_KEY" // holds a publisher's key where there is no lasting state folder
	fingerprintPrefix = "SHA256:"
)

// A Key signs a publisher's artifacts. It is stored as PKCS #8 in PEM.
type Key struct {
	private ed25519.PrivateKey
	// Made is the path of a key that was made just now, or "".
	Made string
}

func (k Key) public() []byte { return k.private.Public().(ed25519.PublicKey) }

// Fingerprint names the key to those who pull.
func (k Key) Fingerprint() string { return fingerprint(k.public()) }

func fingerprint(public []byte) string {
	sum := sha256.Sum256(public)
	return fingerprintPrefix + base64.RawStdEncoding.EncodeToString(sum[:])
}

// CheckFingerprint refuses a fingerprint that no key could have.
func CheckFingerprint(text string) error {
	encoded, ok := strings.CutPrefix(text, fingerprintPrefix)
	if sum, err := base64.RawStdEncoding.DecodeString(encoded); !ok || err != nil || len(sum) != sha256.Size {
		return refusal("--key is not a key's fingerprint",
			"give all of it, as `mcpcage push` printed it for the publisher: SHA256: and 43 more characters")
	}
	return nil
}

// LoadKey reads the key in file, or else in keyVariable, or else in the state folder, where it makes a key if need be.
func LoadKey(stateDir, file string) (k Key, err error) {
	if text, isSet := os.LookupEnv(keyVariable); file == "" && isSet {
		k.private, err = parseKey(keyVariable, []byte(text))
		return k, err
	}
	if file == "" {
		file = store.Share.In(stateDir, "publisher.key")
		if store.IsMissing(file) {
			if err := makeKey(file); err != nil {
				return k, err
			}
			k.Made = file
		}
		_ = os.Chmod(file, 0o600) // as after a careless copy
	}
	f, err := localfs.Open(file)
	if err != nil { // without the path, which may be a key that was given in its place
		return k, refusal("the signing key can't be read: "+errors.Unwrap(err).Error(),
			"give --signing-key the path of a file, or put the key itself in "+keyVariable)
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 16<<10))
	k.private, err = parseKey(file, data)
	return k, err
}

func parseKey(where string, data []byte) (ed25519.PrivateKey, error) {
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if private, ok := parsed.(ed25519.PrivateKey); ok {
			return private, nil
		}
	}
	return nil, refusal(where+" holds no Ed25519 private key in PEM",
		"restore the key; `openssl genpkey -algorithm ed25519` makes a new key, which pullers must accept with --key")
}

// makeKey links the file into place, so that of two first pushes one key wins.
func makeKey(path string) error {
	_, private, _ := ed25519.GenerateKey(nil)      // the system's random source never fails
	der, _ := x509.MarshalPKCS8PrivateKey(private) // it knows this type of key
	err := store.Create(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
