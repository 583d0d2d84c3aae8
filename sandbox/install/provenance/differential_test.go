//go:build sigstore

package provenance

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	sigstorebundle "github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/mcpcage/mcpcage/sandbox/install/provenance/provenancetest"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the mutations")
	flips = flag.Int("flips", 40, "how many random changes each field gets")
)

// A comparison gives bundles about one file to both verifiers.
type comparison struct {
	t       *testing.T
	v       *Verifier
	trusted *root.TrustedRoot
	file    subject

	tried, accepted, stricter int
}

func newComparison(t *testing.T, trustedRoot []byte, file subject) *comparison {
	trusted := must(root.NewTrustedRootFromJSON(trustedRoot))
	return &comparison{t: t, v: trusting(t, trustedRoot), trusted: trusted, file: file}
}

func (c *comparison) ours(data []byte) error {
	signed, err := readBundle(data)
	if err == nil {
		_, err = c.v.verify(c.t.Context(), signed, c.file, slsa02, slsa1, pypiPublish)
	}
	return err
}

func (c *comparison) theirs(data []byte) (err error) {
	defer func() {
		if crash := recover(); crash != nil {
			err = fmt.Errorf("panic: %v", crash)
		}
	}()
	var b sigstorebundle.Bundle
	if err := b.UnmarshalJSON(data); err != nil {
		return err
	}
	verifier := must(verify.NewVerifier(c.trusted,
		verify.WithSignedCertificateTimestamps(1), verify.WithTransparencyLog(1), verify.WithObserverTimestamps(1)))
	artifact := verify.WithArtifactDigest(c.file.algorithm, must(hex.DecodeString(c.file.digest)))
	_, err = verifier.Verify(&b, verify.NewPolicy(artifact, verify.WithoutIdentitiesUnsafe()))
	return err
}

func (c *comparison) try(what string, data []byte) {
	c.t.Helper()
	c.tried++
	switch ours, theirs := c.ours(data), c.theirs(data); {
	case ours == nil && theirs != nil:
		c.t.Errorf("%s (-seed %d): accepted, but sigstore-go says: %v", what, *seed, theirs)
	case ours == nil:
		c.accepted++
	case theirs == nil:
		c.stricter++
	}
}

// mutate requires that both accept a bundle, and then tries changes to each of its parts.
func (c *comparison) mutate(valid []byte) {
	if ours, theirs := c.ours(valid), c.theirs(valid); ours != nil || theirs != nil {
		c.t.Fatalf("a valid bundle: %v; sigstore-go: %v", ours, theirs)
	}
	var top any
	must(0, json.Unmarshal(valid, &top))
	mutations(rand.New(rand.NewPCG(*seed, 0)), "", top, func(what string, changed any) {
		c.try(what, must(json.Marshal(changed)))
	})
	c.t.Logf("%d mutations: both accept %d, only sigstore-go %d", c.tried, c.accepted, c.stricter)
}

// mutations yields copies of a JSON value, each with one change at or below it.
func mutations(r *rand.Rand, path string, value any, yield func(what string, changed any)) {
	for _, other := range []any{nil, "", "0", "AAAA", 0, -1, 1.5, true, []any{}, []any{nil}, map[string]any{}} {
		yield(fmt.Sprintf("%s = %#v", path, other), other)
	}
	switch value := value.(type) {
	case map[string]any:
		with := func(drop, key string, item any) map[string]any {
			changed := maps.Clone(value)
			delete(changed, drop)
			if key != "" {
				changed[key] = item
			}
			return changed
		}
		for _, key := range []string{"unknown", "publicKey", "certificate", "inclusionPromise", "messageSignature"} {
			yield(path+" gains "+key, with("", key, map[string]any{}))
		}
		yield(path+" gains a time", with("", "integratedTime", "1"))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			yield(path+" loses "+key, with(key, "", nil))
			yield(path+" renames "+key, with(key, strings.ToUpper(key), value[key]))
			yield(path+" repeats "+key, with("", strings.ToUpper(key), value[key]))
			mutations(r, path+"."+key, value[key], func(what string, item any) { yield(what, with("", key, item)) })
		}
	case []any:
		for i, item := range value {
			with := func(items ...any) []any { return slices.Concat(value[:i], items, value[i+1:]) }
			at := path + "." + strconv.Itoa(i)
			yield(at+" is dropped", with())
			yield(at+" is repeated", with(item, item))
			yield(at+" is followed by null", with(item, nil))
			mutations(r, at, item, func(what string, item any) { yield(what, with(item)) })
		}
	case string:
		for i, text := range changedTexts(r, value) {
			yield(fmt.Sprintf("%s, change %d", path, i), text)
		}
	}
}

func changedTexts(r *rand.Rand, text string) []string {
	const types = "application/vnd.dev.sigstore.bundle+json;version=0."
	all := []string{
		text + "\n", " " + text, "+" + text, "0" + text, text + text, strings.ToUpper(text), strings.TrimRight(text, "="),
		types + "1", types + "2", types + "3", types + "4", "dsse", "intoto", "hashedrekord", "0.0.1", "0.0.2",
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		for _, other := range []int64{n - 1, n + 1, -n, n + 3600, n * 2, 1<<63 - 1} {
			all = append(all, strconv.FormatInt(other, 10))
		}
	}
	if lines := strings.SplitAfter(text, "\n"); len(lines) > 1 { // a checkpoint
		for i, line := range lines {
			for _, instead := range []string{"", line + line, line + strings.ToLower(line), line + "— witness AAAAAAAA\n"} {
				all = append(all, strings.Join(slices.Concat(lines[:i], []string{instead}, lines[i+1:]), ""))
			}
		}
	}
	data, encode := []byte(text), func(data []byte) string { return string(data) }
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		data, encode = decoded, toBase64
	}
	for i := 0; i < *flips && len(data) > 0; i++ {
		changed, at := bytes.Clone(data), r.IntN(len(data))
		switch r.IntN(8) {
		case 0:
			changed = changed[:at]
		case 1:
			changed = slices.Insert(changed, at+1, byte(r.Uint32()))
		default:
			changed[at] ^= 1 << r.IntN(8)
		}
		all = append(all, encode(changed))
	}
	return all
}

func TestAgainstSigstoreGo(t *testing.T) {
	file := must(release.subject())
	eachFormat(t, func(t *testing.T, s *provenancetest.Signer) {
		valid := s.Bundle(workflow, statement())
		c := newComparison(t, s.TrustedRoot(), file)
		c.mutate(valid)

		for _, weaker := range weakerRoots(t, s) {
			newComparison(t, weaker.root, file).try("root: "+weaker.path, valid)
		}
		c.try("forged", s.Forger().Bundle(workflow, statement()))

		// A change to what is signed breaks the signature first, so these are signed after the change.
		var parsed any
		must(0, json.Unmarshal(statement(), &parsed))
		mutations(rand.New(rand.NewPCG(*seed, 1)), "statement", parsed, func(what string, changed any) {
			c.try(what, s.Bundle(workflow, must(json.Marshal(changed))))
		})
		for _, field := range append(loggedFields(s.Kind), "kind", "apiVersion") {
			s.EditBody = func(body []byte) []byte { return edit(t, body, field, strings.Repeat("0", 64)) }
			c.try("body: "+field, s.Bundle(workflow, statement()))
		}
		s.EditBody = nil
		for _, delay := range []time.Duration{-time.Second, 0, 10 * time.Minute, 10*time.Minute + time.Second} {
			s.Logged = s.Issued.Add(delay)
			c.try("logged after "+delay.String(), s.Bundle(workflow, statement()))
		}
		t.Logf("%d in all", c.tried)
	})
}
