package provenance

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	"github.com/mcpcage/mcpcage/sandbox/install/provenance/provenancetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tufFiles returns a TUF repository with one key, which offers trustedRoot until it expires.
func tufFiles(trustedRoot []byte, expires time.Time) map[string][]byte {
	_, key, err := ed25519.GenerateKey(nil)
	must(0, err)
	signer := must(signature.LoadSigner(key, crypto.Hash(0)))
	signed := func(document interface {
		Sign(signature.Signer) (*metadata.Signature, error)
		ToBytes(bool) ([]byte, error)
	}) []byte {
		must(document.Sign(signer))
		return must(document.ToBytes(false))
	}
	const name = "trusted_root.json"
	later := time.Now().AddDate(1, 0, 0)
	top, targets := metadata.Root(later), metadata.Targets(later)
	for _, role := range metadata.TOP_LEVEL_ROLE_NAMES {
		must(0, top.Signed.AddKey(must(metadata.KeyFromPublicKey(key.Public())), role))
	}
	targets.Signed.Targets[name] = must(metadata.TargetFile().FromBytes(name, trustedRoot, "sha256"))
	return map[string][]byte{
		"/1.root.json": signed(top), "/1.targets.json": signed(targets),
		"/1.snapshot.json": signed(metadata.Snapshot(later)), "/timestamp.json": signed(metadata.Timestamp(expires)),
		targetPath(trustedRoot): trustedRoot,
	}
}

func targetPath(content []byte) string {
	return fmt.Sprintf("/targets/%x.trusted_root.json", sha256.Sum256(content))
}

// A repository serves TUF's files on loopback.
type repository struct {
	*httptest.Server
	anchor       []byte
	requests     atomic.Int64
	down, silent atomic.Bool
}

func serveTUF(t *testing.T, files map[string][]byte) *repository {
	t.Setenv(RootVariable, "")
	r := &repository{anchor: files["/1.root.json"]}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		switch data, ok := files[request.URL.Path]; {
		case r.silent.Load():
			<-request.Context().Done()
		case r.down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case !ok:
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = w.Write(data)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *repository) verifier(cacheDir string) *Verifier {
	v := NewVerifier(cacheDir)
	v.repository, v.anchor, v.patience = r.URL, func() []byte { return r.anchor }, time.Minute
	return v
}

func TestTrustRootFromTUF(t *testing.T) {
	s, cache := provenancetest.New(), t.TempDir()
	r, document := serveTUF(t, tufFiles(s.TrustedRoot(), time.Now().AddDate(0, 0, 7))), attest(s, workflow)
	check := func(what string, v *Verifier, document []byte, want string, asks bool) {
		t.Helper()
		_, err := v.NPM(t.Context(), release, document)
		expect(t, what, err, want)
		if n := r.requests.Swap(0); n > 0 != asks {
			t.Errorf("%s: %d requests", what, n)
		}
	}
	check("nothing to verify", r.verifier(cache), asNPM(), "not checked*offers none", false)
	other := s.NPMAttestations(workflow, "other", "1.0.0", release.Integrity)
	check("another package", r.verifier(cache), other, "invalid", false)
	check("first use", r.verifier(cache), document, "verified", true)
	check("the same day", r.verifier(cache), document, "verified", false)

	for _, target := range must(filepath.Glob(filepath.Join(cache, "sigstore", "*", "targets", "*"))) {
		must(0, os.WriteFile(target, provenancetest.New().TrustedRoot(), 0o600))
	}
	check("a changed cache", r.verifier(cache), document, "verified", true)

	blocked := filepath.Join(cache, "file")
	must(0, os.WriteFile(blocked, nil, 0o600))
	check("no place for a cache", r.verifier(blocked), document, "verified", true)

	r.down.Store(true)
	for _, lastUpdate := range must(filepath.Glob(filepath.Join(cache, "sigstore", "*.json"))) {
		must(0, os.Remove(lastUpdate))
	}
	check("an update is due, and fails", r.verifier(cache), document, "verified", true)
	v := r.verifier(t.TempDir())
	check("nothing is cached", v, document, "not checked: no Sigstore trust root*"+RootVariable, true)
	check("the next server", v, document, "not checked: no Sigstore trust root", false)
}

func TestNoTrustRoot(t *testing.T) {
	s, week := provenancetest.New(), time.Now().AddDate(0, 0, 7)
	good := tufFiles(s.TrustedRoot(), week)
	for name, verifier := range map[string]func() *Verifier{
		"expired metadata": func() *Verifier {
			return serveTUF(t, tufFiles(s.TrustedRoot(), time.Now().Add(-time.Hour))).verifier(t.TempDir())
		},
		"another key": func() *Verifier {
			r := serveTUF(t, tufFiles(s.TrustedRoot(), week))
			r.anchor = good["/1.root.json"]
			return r.verifier(t.TempDir())
		},
		"a replaced target": func() *Verifier {
			honest := provenancetest.New().TrustedRoot()
			files := tufFiles(honest, week)
			files[targetPath(honest)] = s.TrustedRoot()
			return serveTUF(t, files).verifier(t.TempDir())
		},
		"no answer": func() *Verifier {
			r := serveTUF(t, good)
			r.silent.Store(true)
			v := r.verifier(t.TempDir())
			v.patience = 20 * time.Millisecond
			return v
		},
		"a damaged file": func() *Verifier { return trusting(t, []byte("{}")) },
		"a missing file": func() *Verifier {
			r := serveTUF(t, good)
			t.Setenv(RootVariable, filepath.Join(t.TempDir(), "missing"))
			return r.verifier(t.TempDir())
		},
	} {
		if _, err := verifier().NPM(t.Context(), release, attest(s, workflow)); !errors.Is(err, ErrNoRoot) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOneCallersCancellingSparesTheOthers(t *testing.T) {
	s := provenancetest.New()
	v := serveTUF(t, tufFiles(s.TrustedRoot(), time.Now().AddDate(0, 0, 7))).verifier(t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := v.NPM(ctx, release, attest(s, workflow))
	expect(t, "cancelled", err, "not checked")
	_, err = v.NPM(t.Context(), release, attest(s, workflow))
	expect(t, "afterwards", err, "verified")
}
