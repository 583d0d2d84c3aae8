package provenance

import (
	"testing"

	"github.com/mcpcage/mcpcage/sandbox/install/provenance/provenancetest"
)

// No document may crash the verifier, or be verified as any publisher but the one that the authority certified.
func FuzzProvenance(f *testing.F) {
	s := provenancetest.New()
	v := trusting(f, s.TrustedRoot())
	for _, s.Kind = range []string{"intoto", "dsse", "hashedrekord"} {
		f.Add(attest(s, workflow))
		f.Add(attest(s.Forger(), provenancetest.GitLab("other/notes")))
	}
	f.Add(s.PyPIProvenance(workflow, wheel, wheelSum))
	f.Fuzz(func(t *testing.T, document []byte) {
		if got, err := v.NPM(t.Context(), release, document); err == nil && got.Repository != workflow.Repository {
			t.Errorf("npm: verified as %+v", got)
		}
		if got, err := v.PyPI(t.Context(), wheel, wheelSum, document); err == nil && got.Repository != workflow.Repository {
			t.Errorf("PyPI: verified as %+v", got)
		}
	})
}

// A timestamp is parsed before anything vouches for it, and base64 hides its structure from FuzzProvenance.
func FuzzTimestamp(f *testing.F) {
	s := provenancetest.New()
	s.Kind = "hashedrekord"
	signed := must(readBundle(s.Bundle(workflow, statement())))
	trusted := must(trusting(f, s.TrustedRoot()).trustRoot(f.Context()))
	f.Add(signed.timestamps[0])
	f.Fuzz(func(t *testing.T, stamp []byte) {
		for _, at := range stampedTimes(trusted, evidence{signature: signed.signature, timestamps: [][]byte{stamp}}) {
			if !at.Equal(s.Logged) {
				t.Errorf("verified as %v", at)
			}
		}
	})
}
