package provenance

import (
	"bytes"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/sandbox/install/provenance/provenancetest"
)

var (
	tarball  = sha512.Sum512([]byte("tarball"))
	release  = NPMRelease{Name: "@acme/notes", Version: "1.2.3", Integrity: "sha512-" + toBase64(tarball[:])}
	workflow = provenancetest.GitHub("acme/notes", "release.yml")
	wheelSum = strings.Repeat("ab", 32)
)

const wheel = "acme_notes-1.2.3-py2.py3-none-any.whl"

func trusting(t testing.TB, trustedRoot []byte) *Verifier {
	t.Helper()
	file := filepath.Join(t.TempDir(), "trusted_root.json")
	if err := os.WriteFile(file, trustedRoot, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(RootVariable, file)
	return NewVerifier(t.TempDir())
}

func attest(s *provenancetest.Signer, who provenancetest.Publisher) []byte {
	return s.NPMAttestations(who, release.Name, release.Version, release.Integrity)
}

// asNPM returns a registry's answer with those bundles.
func asNPM(bundles ...[]byte) []byte {
	var items [][]byte
	for _, bundle := range bundles {
		items = append(items, fmt.Appendf(nil, `{"predicateType":%q,"bundle":%s}`, slsa1, bundle))
	}
	return fmt.Appendf(nil, `{"attestations":[%s]}`, bytes.Join(items, []byte(",")))
}

func statement() []byte {
	return provenancetest.Statement(slsa1, "pkg:npm/%40acme/notes@1.2.3", "sha512", fmt.Sprintf("%x", tarball))
}

// eachFormat runs a test with a signer for each version of a bundle and each kind of log entry.
func eachFormat(t *testing.T, test func(*testing.T, *provenancetest.Signer)) {
	for _, format := range []struct {
		version int
		kind    string
	}{{1, "intoto"}, {2, "intoto"}, {3, "dsse"}, {3, "hashedrekord"}} {
		t.Run(fmt.Sprint(format.kind, format.version), func(t *testing.T) {
			s := provenancetest.New()
			s.Version, s.Kind = format.version, format.kind
			test(t, s)
		})
	}
}

func outcome(err error) string {
	switch {
	case err == nil:
		return "verified"
	case errors.Is(err, ErrInvalid):
		return "invalid: " + err.Error()
	}
	return "not checked: " + err.Error()
}

// expect takes the start of an outcome, and then any part of it after a "*".
func expect(t *testing.T, what string, err error, want string) {
	t.Helper()
	start, part, _ := strings.Cut(want, "*")
	if got := outcome(err); !strings.HasPrefix(got, start) || !strings.Contains(got, part) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// edit returns the JSON with the value at a path of keys and indexes replaced.
func edit(t testing.TB, data []byte, path string, value any) []byte {
	t.Helper()
	var top any
	if err := json.Unmarshal(data, &top); err != nil {
		t.Fatal(err)
	}
	var set func(node any, steps []string) any
	set = func(node any, steps []string) any {
		if len(steps) == 0 {
			return value
		}
		if list, ok := node.([]any); ok {
			i := steps[0][0] - '0'
			list[i] = set(list[i], steps[1:])
		} else {
			node.(map[string]any)[steps[0]] = set(node.(map[string]any)[steps[0]], steps[1:])
		}
		return node
	}
	data, err := json.Marshal(set(top, strings.Split(path, ".")))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestProvenanceIsForOneRelease(t *testing.T) {
	eachFormat(t, func(t *testing.T, s *provenancetest.Signer) {
		v, document := trusting(t, s.TrustedRoot()), attest(s, workflow)
		got, err := v.NPM(t.Context(), release, document)
		want := Identity{
			Issuer: "https://token.actions.githubusercontent.com", Repository: "https://github.com/acme/notes",
			RepositoryID: workflow.RepositoryID, Workflow: ".github/workflows/release.yml",
		}
		if err != nil || got != want {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
		other := "sha512-" + toBase64(make([]byte, 64))
		for wanted, want := range map[NPMRelease]string{
			{Name: "@acme/other", Version: "1.2.3", Integrity: release.Integrity}:              "invalid*another release",
			{Name: release.Name, Version: "1.2.4", Integrity: release.Integrity}:               "invalid*another release",
			{Name: release.Name, Version: "1.2.3", Integrity: other}:                           "invalid*another digest",
			{Name: release.Name, Version: "1.2.3", Integrity: release.Integrity + " " + other}: "not checked*SHA-512",
			{Name: release.Name, Version: "1.2.3", Integrity: "sha1-AAAA"}:                     "not checked*SHA-512",
		} {
			_, err := v.NPM(t.Context(), wanted, document)
			expect(t, fmt.Sprint(wanted), err, want)
		}
		_, err = v.NPM(t.Context(), release, attest(s.Forger(), workflow))
		expect(t, "forged", err, "invalid*didn't sign")
		_, err = v.NPM(t.Context(), release, attest(provenancetest.New(), workflow))
		expect(t, "another Sigstore", err, "not checked*doesn't list")
	})
}

// Each row takes from the trust root one thing that a valid bundle relies on.
func TestEveryAuthorityIsNeeded(t *testing.T) {
	eachFormat(t, func(t *testing.T, s *provenancetest.Signer) {
		document := attest(s, workflow)
		for _, tt := range weakerRoots(t, s) {
			_, err := trusting(t, tt.root).NPM(t.Context(), release, document)
			expect(t, tt.path, err, tt.want)
		}
	})
}

type weakerRoot struct {
	path, want string
	root       []byte
}

func weakerRoots(t *testing.T, s *provenancetest.Signer) (all []weakerRoot) {
	var other struct {
		CertificateAuthorities, TimestampAuthorities any
		Ctlogs, Tlogs                                []struct{ PublicKey any }
	}
	if err := json.Unmarshal(provenancetest.New().TrustedRoot(), &other); err != nil {
		t.Fatal(err)
	}
	add := func(path string, value any, want string) {
		all = append(all, weakerRoot{path, want, edit(t, s.TrustedRoot(), path, value)})
	}
	before, after, log := s.Issued.Add(-time.Second), s.Logged.Add(time.Second), 0
	if s.Kind == "hashedrekord" {
		log = 1
		add("timestampAuthorities", other.TimestampAuthorities, "not checked*time of signing")
		add("timestampAuthorities.0.validFor.end", before, "not checked*time of signing")
	}
	key := fmt.Sprintf("tlogs.%d.publicKey", log)
	add(key, other.Tlogs[log].PublicKey, "invalid*didn't sign")
	add(key+".validFor.end", before, "invalid*key was not valid")
	add(key+".validFor.start", after, "invalid*key was not valid")
	add(key+".validFor.end", s.Logged, "verified")
	add("certificateAuthorities", other.CertificateAuthorities, "invalid*not Sigstore's")
	add("certificateAuthorities.0.validFor.end", before, "invalid*not valid at the time")
	add("ctlogs", nil, "not checked*doesn't list")
	add("ctlogs.0.publicKey", other.Ctlogs[0].PublicKey, "invalid*didn't sign the signer's certificate")
	add("ctlogs.0.publicKey.validFor.end", before, "invalid*valid key")
	add("ctlogs.0.publicKey.validFor.start", after, "invalid*valid key")
	return all
}

func TestSigningOutsideTheCertificatesLife(t *testing.T) {
	eachFormat(t, func(t *testing.T, s *provenancetest.Signer) {
		for _, delay := range []time.Duration{-time.Second, 10*time.Minute + time.Second} {
			s.Logged = s.Issued.Add(delay)
			_, err := trusting(t, s.TrustedRoot()).NPM(t.Context(), release, attest(s, workflow))
			expect(t, delay.String(), err, "invalid*not valid")
		}
	})
}

// loggedFields returns where an entry of each kind records the statement, the signature and the certificate.
func loggedFields(kind string) []string {
	const v2, signature = "spec.hashedRekordV002.", "spec.content.envelope.signatures.0."
	return map[string][]string{
		"dsse":         {"spec.payloadHash.value", "spec.signatures.0.signature", "spec.signatures.0.verifier"},
		"intoto":       {"spec.content.payloadHash.value", signature + "sig", signature + "publicKey"},
		"hashedrekord": {v2 + "data.digest", v2 + "signature.content", v2 + "signature.verifier.x509Certificate.rawBytes"},
	}[kind]
}

func TestLogEntryMustRecordThisSignature(t *testing.T) {
	eachFormat(t, func(t *testing.T, s *provenancetest.Signer) {
		for _, field := range append(loggedFields(s.Kind), "kind", "apiVersion") {
			s.EditBody = func(body []byte) []byte { return edit(t, body, field, strings.Repeat("0", 64)) }
			_, err := trusting(t, s.TrustedRoot()).NPM(t.Context(), release, attest(s, workflow))
			expect(t, field, err, "invalid*another signature")
		}
	})
}

func TestChangedBundles(t *testing.T) {
	s := provenancetest.New()
	v, bundle := trusting(t, s.TrustedRoot()), s.Bundle(workflow, statement())
	stamps := func(count, size int) any {
		stamp := map[string]any{"signedTimestamp": make([]byte, size)}
		return map[string]any{"rfc3161Timestamps": slices.Repeat([]any{stamp}, count)}
	}
	const entry = "verificationMaterial.tlogEntries.0."
	for _, tt := range []struct {
		path  string
		value any
		want  string
	}{
		{"dsseEnvelope.payload", append(statement(), ' '), "invalid*doesn't match the statement"},
		{"dsseEnvelope.payloadType", "text/plain", "not checked*format"},
		{"dsseEnvelope.signatures.0.keyid", "SHA256:x", "not checked*format"},
		{"dsseEnvelope.signatures", nil, "not checked*format"},
		{"mediaType", "application/vnd.dev.sigstore.bundle.v0.4+json", "not checked*format"},
		{"MediaType", "", "not checked*format"},
		{"verificationMaterial.certificate", nil, "not checked*format"},
		{"verificationMaterial.certificate.rawBytes", "AAAA", "invalid*damaged"},
		{"verificationMaterial.tlogEntries", nil, "not checked*one entry"},
		{"verificationMaterial.timestampVerificationData", stamps(1, 100), "verified"},
		{"verificationMaterial.timestampVerificationData", stamps(1, maxTimestampSize+1), "not checked*format"},
		{"verificationMaterial.timestampVerificationData", stamps(maxTimestamps+1, 100), "not checked*format"},
		{entry + "kindVersion.version", "9", "not checked*unknown kind"},
		{entry + "logIndex", 2, "verified"},
		{entry + "logIndex", "-2", "not checked*format"},
		{entry + "logIndex", "3", "invalid*didn't sign the entry"},
		{entry + "integratedTime", s.Logged.Unix() + 1, "invalid*didn't sign the entry"},
		{entry + "inclusionPromise", nil, "not checked*time of signing"},
		{entry + "inclusionProof", nil, "invalid*nothing shows"},
		{entry + "inclusionProof.logIndex", "1", "invalid*proof doesn't show"},
		{entry + "inclusionProof.hashes.0", make([]byte, 32), "invalid*proof doesn't show"},
		{entry + "inclusionProof.hashes.0", make([]byte, 31), "invalid*proof doesn't show"},
		{entry + "inclusionProof.treeSize", "4", "invalid*checkpoint"},
		{entry + "inclusionProof.rootHash", make([]byte, 32), "invalid*checkpoint"},
		{entry + "inclusionProof.checkpoint", nil, "not checked*no checkpoint"},
	} {
		_, err := v.NPM(t.Context(), release, asNPM(edit(t, bundle, tt.path, tt.value)))
		expect(t, fmt.Sprint(tt.path, " = ", tt.value), err, tt.want)
	}
}

func TestDocuments(t *testing.T) {
	s := provenancetest.New()
	v, good := trusting(t, s.TrustedRoot()), s.Bundle(workflow, statement())
	signed := func(old, replacement string) string {
		return string(asNPM(s.Bundle(workflow, bytes.Replace(statement(), []byte(old), []byte(replacement), 1))))
	}
	stranger := s.Bundle(provenancetest.GitLab("other/notes"), statement())
	rerun := workflow
	rerun.Commit = strings.Repeat("1", 40)
	for name, tt := range map[string]struct{ document, want string }{
		"a plain scope":   {signed("%40", "@"), "verified"},
		"with a build":    {signed("1.2.3", "1.2.3+c0ffee"), "verified"},
		"a prerelease":    {signed("1.2.3", "1.2.3-0"), "invalid*another release"},
		"two commits":     {string(asNPM(good, s.Bundle(rerun, statement()))), "verified"},
		"SLSA v0.2":       {signed(slsa1, slsa02), "verified"},
		"other predicate": {signed(slsa1, "https://spdx.dev/Document"), "not checked*unknown kind"},
		"repeated key":    {signed(`"subject"`, `"subject":[],"subject"`), "not checked*unknown kind"},
		"folded key":      {signed(`"subject"`, `"Subject"`), "not checked*unknown kind"},
		"two subjects":    {signed(`"subject":[`, `"subject":[{"name":"x"},`), "not checked*unknown kind"},
		"other algorithm": {signed(`"sha512"`, `"sha256"`), "invalid*another digest"},
		"not hex":         {signed(`"sha512"`, `"sha1":"x","sha512"`), "not checked*unknown kind"},
		"both cases":      {`{"Attestations":[],` + string(asNPM(good)[1:]), "not checked*format"},
		"a web page":      {"<html>", "not checked*format"},
		"too large":       {string(asNPM(good)) + strings.Repeat(" ", MaxDocument), "not checked*larger"},
		"no provenance":   {`{"attestations":[{"predicateType":"publish","bundle":{}}]}`, "not checked*offers none"},
		"one is forged":   {string(asNPM(good, s.Forger().Bundle(workflow, statement()))), "invalid"},
		"one is unknown":  {string(asNPM(good, []byte("{}"))), "verified"},
		"two publishers":  {string(asNPM(good, stranger)), "not checked*different publishers"},
	} {
		got, err := v.NPM(t.Context(), release, []byte(tt.document))
		expect(t, name, err, tt.want)
		if (err == nil) == (got == Identity{}) {
			t.Errorf("%s: got %+v with %v", name, got, err)
		}
	}
}

func TestIdentity(t *testing.T) {
	s := provenancetest.New()
	v := trusting(t, s.TrustedRoot())
	const files = "https://github.com/acme/notes/.github/workflows/"
	started := func(address, ref string) provenancetest.Publisher {
		who := workflow
		who.Workflow, who.Ref = address, ref
		return who
	}
	for who, want := range map[provenancetest.Publisher]string{
		provenancetest.GitLab("acme/sub/notes"):                          ".gitlab-ci.yml",
		started(files+"a.yml@refs/tags/@a/b@1", "refs/tags/@a/b@1"):      ".github/workflows/a.yml",
		started(files+"a.yml@b.yml@refs/heads/x", "refs/heads/x"):        ".github/workflows/a.yml@b.yml",
		started(files+"a.yml@refs/heads/x", "refs/pull/1/merge"):         ".github/workflows/a.yml",
		started(files+"a b\x1b%é.yml@0123abc", "refs/heads/x"):           ".github/workflows/a%20b%1B%25%C3%A9.yml",
		started("https://github.com/acme/notes2/a.yml@refs/heads/x", ""): "https://github.com/acme/notes2/a.yml",
		{Issuer: "https://accounts.example", Name: "ci@acme.example"}:    "ci@acme.example",
	} {
		got, err := v.NPM(t.Context(), release, attest(s, who))
		if err != nil || got.Workflow+got.Account != want || got.Repository != who.Repository || got.Issuer != who.Issuer {
			t.Errorf("got %+v, %v; want %s", got, err, want)
		}
	}
	for _, who := range []provenancetest.Publisher{started(strings.Repeat("x", 513), ""), {Name: "ci@acme.example"}} {
		_, err := v.NPM(t.Context(), release, attest(s, who))
		expect(t, "a long name, or no issuer", err, "not checked*no identity")
	}
}

func TestPyPI(t *testing.T) {
	s := provenancetest.New()
	v, good := trusting(t, s.TrustedRoot()), s.PyPIProvenance(workflow, wheel, wheelSum)
	const first = "attestation_bundles.0.attestations.0"
	for name, tt := range map[string]struct {
		file, digest string
		document     []byte
		want         string
	}{
		"as signed":        {wheel, wheelSum, good, "verified"},
		"another spelling": {"Acme.Notes-1.2.3-py3.py2-none-any.whl", wheelSum, good, "verified"},
		"another version":  {"acme_notes-1.2.4-py2.py3-none-any.whl", wheelSum, good, "invalid*another release"},
		"with zeros":       {"acme_notes-1.02.03-py2.py3-none-any.whl", wheelSum, good, "verified"},
		"a post-release":   {"acme_notes-1.2.3.post1-py2.py3-none-any.whl", wheelSum, good, "invalid*another release"},
		"a local version":  {"acme_notes-1.2.3+a-py2.py3-none-any.whl", wheelSum, good, "invalid*another release"},
		"another tag":      {"acme_notes-1.2.3-py3-none-any.whl", wheelSum, good, "invalid*another release"},
		"another digest":   {wheel, strings.Repeat("0", 64), good, "invalid*another digest"},
		"no digest":        {wheel, "", s.PyPIProvenance(workflow, wheel, ""), "not checked*SHA-256"},
		"forged":           {wheel, wheelSum, s.Forger().PyPIProvenance(workflow, wheel, wheelSum), "invalid"},
		"a later format":   {wheel, wheelSum, edit(t, good, "version", 2), "not checked*format"},
		"a later part":     {wheel, wheelSum, edit(t, good, first+".version", 2), "not checked*format"},
		"empty":            {wheel, wheelSum, edit(t, good, "attestation_bundles", nil), "not checked*offers none"},
	} {
		got, err := v.PyPI(t.Context(), tt.file, tt.digest, tt.document)
		expect(t, name, err, tt.want)
		if err == nil && got.Repository != workflow.Repository {
			t.Errorf("%s: the publisher is %+v", name, got)
		}
	}
}

func TestNPMSignature(t *testing.T) {
	s := provenancetest.New()
	by := func(s *provenancetest.Signer, version string) []byte {
		return s.NPMSignatures(release.Name, version, release.Integrity)
	}
	good, keys, expiry := by(s, release.Version), s.NPMKeys(), time.Date(2025, 1, 29, 0, 0, 0, 0, time.UTC)
	expired := edit(t, keys, "keys.0.expires", "2025-01-29T00:00:00.000Z")
	for name, tt := range map[string]struct {
		signatures, keys []byte
		published        time.Time
		want             string
	}{
		"signed":            {good, keys, time.Time{}, "verified"},
		"another version":   {by(s, "1.2.4"), keys, expiry, "invalid"},
		"forged":            {by(s.Forger(), release.Version), keys, expiry, "invalid"},
		"unknown key":       {by(provenancetest.New(), release.Version), keys, expiry, "not checked*doesn't list"},
		"before the expiry": {good, expired, expiry.Add(-time.Second), "verified"},
		"at the expiry":     {good, expired, expiry, "not checked*expired"},
		"no time":           {good, expired, time.Time{}, "not checked*expired"},
		"no signatures":     {nil, keys, expiry, "not checked*offers none"},
		"an empty list":     {[]byte("[]"), nil, expiry, "not checked*offers none"},
		"no keys":           {good, []byte("Not Found"), expiry, "not checked*format"},
		"a damaged key":     {good, edit(t, keys, "keys.0.key", "AAAA"), expiry, "not checked*format"},
	} {
		dated := release
		dated.Published = tt.published
		expect(t, name, NPMSignature(dated, tt.signatures, tt.keys), tt.want)
	}
	respelt := NPMRelease{Name: release.Name, Version: "1.2.3+c0ffee", Integrity: release.Integrity + " sha1-AAAA"}
	expect(t, "a build, and a second hash", NPMSignature(respelt, good, keys), "verified")
	both := func(a, b []byte) []byte { return []byte(strings.Replace(string(a)+string(b), "][", ",", 1)) }
	wrong, unknown := by(s, "1.2.4"), by(provenancetest.New(), release.Version)
	expect(t, "wrong, then good", NPMSignature(release, both(wrong, good), keys), "verified")
	expect(t, "wrong, then unknown", NPMSignature(release, both(wrong, unknown), keys), "invalid")
}
