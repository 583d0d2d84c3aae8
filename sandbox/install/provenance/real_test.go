//go:build sigstore

package provenance

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sigstore/sigstore-go/pkg/root"
)

// fromSigstoreGo reads a file of that module.
func fromSigstoreGo(name string) []byte {
	dir := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/sigstore/sigstore-go").Output())
	return must(os.ReadFile(filepath.Join(string(bytes.TrimSpace(dir)), name)))
}

func publicRoot() []byte { return fromSigstoreGo("examples/trusted-root-public-good.json") }

// assets returns the folder test/assets of another project's checkout.
func assets(t *testing.T, project string) string {
	checkouts := os.Getenv("MCPCAGE_TEST_SIGSTORE")
	if checkouts == "" {
		t.Skip("MCPCAGE_TEST_SIGSTORE names no folder with a checkout of " + project)
	}
	return filepath.Join(checkouts, project, "test", "assets")
}

func TestRealNPMProvenance(t *testing.T) {
	for _, tt := range []struct{ file, version, digest string }{
		{
			"examples/bundle-provenance.json", "1.3.0",
			"76176ffa33808b54602c7c35de5c6e9a4deb96066dba6533f50ac234f4f1f4c6" +
				"b3527515dc17c06fbe2860030f410eee69ea20079bd3a2c6f3dcf3b329b10751",
		},
		{
			"pkg/testing/data/bundles/sigstore.js@2.0.0-provenance.sigstore.json", "2.0.0",
			"46d4e2f74c4877316640000a6fdf8a8b59f1e0847667973e9859f774dd31b8f1" +
				"e0937813b777fb66a2ac67d50540fe34640966eee9fc2ccca387082b4c85cd3c",
		},
	} {
		t.Run(tt.version, func(t *testing.T) {
			v, bundle := trusting(t, publicRoot()), fromSigstoreGo(tt.file)
			sigstore := NPMRelease{Name: "sigstore", Version: tt.version}
			sigstore.Integrity = "sha512-" + toBase64(must(hex.DecodeString(tt.digest)))
			got, err := v.NPM(t.Context(), sigstore, asNPM(bundle))
			want := Identity{
				Issuer: "https://token.actions.githubusercontent.com", Repository: "https://github.com/sigstore/sigstore-js",
				RepositoryID: "495574555", Workflow: ".github/workflows/release.yml",
			}
			if err != nil || got != want {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
			renamed, replaced := sigstore, sigstore
			renamed.Name, replaced.Integrity = "sigstor", release.Integrity
			_, err = v.NPM(t.Context(), renamed, asNPM(bundle))
			expect(t, "another name", err, "invalid*another release")
			_, err = v.NPM(t.Context(), replaced, asNPM(bundle))
			expect(t, "another digest", err, "invalid*another digest")
			newComparison(t, publicRoot(), must(sigstore.subject())).mutate(bundle)
		})
	}
}

func TestRealPyPIAttestations(t *testing.T) {
	dir := assets(t, "pypi-attestations")
	staging := must(os.ReadFile(assets(t, "sigstore-conformance") + "/bundle-verify/rekor2-happy-path/trusted_root.json"))
	const (
		source = "pypi_attestations-0.0.19.tar.gz"
		github = "https://github.com/trailofbits/pypi-attestations .github/workflows/release.yml"
	)
	for _, tt := range []struct {
		file, suffix string
		root         []byte
		want         string
	}{
		{source, ".provenance", publicRoot(), github},
		{source, ".slsa.attestation", publicRoot(), github},
		{"gitlab_oidc_project-0.0.3.tar.gz", ".publish.attestation", publicRoot(),
			"https://gitlab.com/facutuesca/gitlab-oidc-project .gitlab-ci.yml"},
		{"rfc8785-0.1.2-py3-none-any.whl", ".publish.attestation", staging, " "}, // signed by a person
	} {
		v, document := trusting(t, tt.root), must(os.ReadFile(filepath.Join(dir, tt.file+tt.suffix)))
		if tt.suffix != ".provenance" {
			document = fmt.Appendf(nil, `{"version":1,"attestation_bundles":[{"attestations":[%s]}]}`, document)
		}
		digest := fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(filepath.Join(dir, tt.file)))))
		got, err := v.PyPI(t.Context(), tt.file, digest, document)
		if err != nil || got.Repository+" "+got.Workflow != tt.want || (got.Account == "") == (got.Repository == "") {
			t.Errorf("%s: got %+v, %v", tt.file+tt.suffix, got, err)
		}
		_, err = v.PyPI(t.Context(), "x"+tt.file, digest, document)
		expect(t, "another name", err, "invalid*another release")
		_, err = v.PyPI(t.Context(), tt.file, wheelSum, document)
		expect(t, "another digest", err, "invalid*another digest")
	}
}

// Vectors with an envelope go through all steps. Of the others, those about one step go through that step.
func TestConformance(t *testing.T) {
	dir := filepath.Join(assets(t, "sigstore-conformance"), "bundle-verify")
	for _, path := range must(filepath.Glob(dir + "/*/bundle.sigstore.json")) {
		name, data := filepath.Base(filepath.Dir(path)), must(os.ReadFile(path))
		read := func(file string, otherwise []byte) []byte {
			if data, err := os.ReadFile(filepath.Join(dir, name, file)); err == nil {
				return data
			}
			return otherwise
		}
		trustedRoot, isValid := read("trusted_root.json", publicRoot()), !strings.HasSuffix(name, "_fail")
		var step func(*testing.T) error
		switch {
		case bytes.Contains(data, []byte("dsseEnvelope")):
			step = func(t *testing.T) error {
				digest := fmt.Sprintf("%x", sha256.Sum256(read("artifact", read("../a.txt", nil))))
				c := newComparison(t, trustedRoot, subject{func(string) bool { return true }, "sha256", digest})
				if isValid {
					c.mutate(data)
				}
				return c.ours(data)
			}
		case strings.Contains(name, "checkpoint"), strings.Contains(name, "inclusion-proof-corrupted"):
			step = func(*testing.T) error {
				b, trusted := readAny(data, trustedRoot)
				entry := b.Material.Entries[0]
				return entry.checkProof(trusted.RekorLogs()[hex.EncodeToString(entry.Log.ID)])
			}
		case strings.Contains(name, "-sct-"), strings.Contains(name, "-ct-"):
			step = func(*testing.T) error {
				b, trusted := readAny(data, trustedRoot)
				leaf := must(x509.ParseCertificate(b.certificates()[0].DER))
				return checkSCT(trusted, leaf, must(issuerAt(trusted, leaf, leaf.NotBefore)))
			}
		default:
			continue
		}
		t.Run(name, func(t *testing.T) {
			err := step(t)
			t.Log(outcome(err))
			if (err == nil) != isValid {
				t.Fail()
			}
		})
	}
}

// readAny reads a bundle whatever it signs.
func readAny(data, trustedRoot []byte) (b bundle, trusted *root.TrustedRoot) {
	must(0, json.Unmarshal(data, &b))
	return b, must(root.NewTrustedRootFromJSON(trustedRoot))
}
