package advisory

import (
	"cmp"
	"slices"
	"strings"
	"testing"
)

// recordOf makes a record about the package "p" from words such as introduced=1.0 and version=1.2. "|" starts another
// range.
func recordOf(e Ecosystem, text string) *record {
	a := affected{Package: packageName{e, "p"}}
	for part := range strings.SplitSeq(text, "|") {
		span := versionRange{Type: "ECOSYSTEM"}
		for _, word := range strings.Fields(part) {
			key, value, _ := strings.Cut(word, "=")
			switch key {
			case "type":
				span.Type = value
			case "version":
				a.Versions = append(a.Versions, value)
			default:
				span.Events = append(span.Events, map[string]event{
					"introduced": {Introduced: value}, "fixed": {Fixed: value},
					"last": {LastAffected: value}, "limit": {Limit: value},
				}[key])
			}
		}
		if len(span.Events) > 0 {
			a.Ranges = append(a.Ranges, span)
		}
	}
	return &record{ID: "TEST-1", Affected: []affected{a}}
}

func TestRanges(t *testing.T) {
	for _, c := range []struct {
		ecosystem                Ecosystem
		record, in, out, unknown string // an affected version may have its fix after ">"
	}{
		{NPM, "type=SEMVER introduced=0", "0.0.0-0 0.0.0 99.0.0 not-a-version", "", ""},
		{NPM, "introduced=0 fixed=1.0.2", "0.0.0-alpha>1.0.2 1.0.2-rc.1>1.0.2", "1.0.2 1.0.2+build 1.0.10", "x.y"},
		{NPM, "introduced=1.0.0 fixed=1.0.2 introduced=3.0.0 fixed=3.2.5",
			"1.0.0>1.0.2 3.0.0>3.2.5 3.2.4>3.2.5", "1.0.0-rc.1 1.0.2 2.9.9 3.2.5 3.10.0", ""},
		{NPM, "introduced=2.0.0-beta.2 fixed=2.0.0-beta.11", "2.0.0-beta.10>2.0.0-beta.11", "2.0.0-beta 2.0.0", ""},
		{NPM, "introduced=1.0.0 last=2.1.214", "2.1.214 2.1.214+b", "2.1.215-0 0.9.0", ""},
		{NPM, "introduced=1.2.3 last=1.2.3", "1.2.3", "1.2.2 1.2.4", ""},
		{NPM, "introduced=1.0.0 last=2.0.0 introduced=2.0.0 last=3.0.0", "2.0.0 2.5.0", "3.0.1", ""},
		{NPM, "introduced=1.0.0 fixed=2.0.0 introduced=2.0.0 fixed=2.1.0", "1.0.0>2.1.0 2.0.0>2.1.0", "2.1.0", ""},
		{NPM, "introduced=2.0.0 fixed=2.0.0", "", "2.0.0 3.0.0", ""},
		{NPM, "introduced=0 fixed=1.5.0 | introduced=1.4.0 fixed=1.6.0", "1.0.0>1.6.0", "1.6.0", ""},
		{NPM, "introduced=0 fixed=1.5.0 | introduced=2.0.0", "1.0.0>1.5.0 2.0.0", "1.9.0", ""},
		{NPM, "introduced=1.0.0 limit=2.0.0 limit=1.5.0", "1.7.0", "2.0.0", ""},
		{NPM, "introduced=1.0.0 limit=2.0.0 limit=*", "3.0.0", "0.1.0", ""},
		{NPM, "introduced=1.2 fixed=2", "1.2.0>2", "1.1.9 2.0.0", ""},
		{NPM, "version=1.0.1 version=odd", "1.0.1 1.0.1+b odd", "1.0.0 1.0.1-rc.1", ""},
		{NPM, "type=GIT introduced=0 fixed=1234 version=1.0.0", "1.0.0", "1.0.1", ""},
		{NPM, "introduced=0 fixed=soon", "", "", "1.0.0"},
		{NPM, "introduced=0 fixed=1.0.0-$(id)", "0.9.0", "1.0.1", ""},
		{PyPI, "introduced=0 fixed=soon version=1.0", "1.0", "1.1", ""},
		{PyPI, "introduced=0 fixed=0123456789abcdef0123456789abcdef01234567", "", "", "1.0"},
		{PyPI, "introduced=0 fixed=1.4-final", "1.3", "1.5", ""},
		{PyPI, "version=1.0", "1 1.0.0 1.0.0.0 v1.0 0!1.0 1.0+cpu", "1.0.post1 1.0rc1 1!1.0", ""},
		{PyPI, "version=1.0rc1", "1.0-RC1 1.0c1 1.0.0.pre1", "1.0rc2", ""},
		{PyPI, "introduced=0 fixed=2.0", "0.dev0>2.0 2.0.dev1>2.0 2.0rc1>2.0", "2.0.0 2.0.post1 1!0.1 2.0+a", ""},
		{PyPI, "introduced=1!1.0 fixed=1!2.0", "1!1.5>1!2.0", "1.5 2024.1", ""},
		{PyPI, "introduced=1.0 last=2.1.0", "2.1+cpu", "2.1.post1 1.0a1", ""},
		{PyPI, "introduced=1.0 fixed=1.0.post2", "1.0-1>1.0.post2 1.0.post2.dev1>1.0.post2", "1.0.post10", ""},
		{PyPI, "type=SEMVER introduced=1.0.0 fixed=1.10.0", "1.9>1.10.0", "1.10", ""},
	} {
		forward, backward := recordOf(c.ecosystem, c.record), recordOf(c.ecosystem, c.record)
		for _, span := range backward.Affected[0].Ranges {
			slices.Reverse(span.Events)
		}
		for want, versions := range map[verdict]string{isAffected: c.in, unaffected: c.out, undecided: c.unknown} {
			for _, word := range strings.Fields(versions) {
				version, fix, _ := strings.Cut(word, ">")
				p := Package{c.ecosystem, "p", version}
				for _, r := range []*record{forward, backward} {
					if got := r.affects(p); got != want {
						t.Errorf("%s: %s has the verdict %d, want %d", c.record, version, got, want)
					} else if got == isAffected && r.fixFor(p) != fix {
						t.Errorf("%s: %s is fixed in %q, want %q", c.record, version, r.fixFor(p), fix)
					}
				}
			}
		}
	}
}

func TestOrderOfVersions(t *testing.T) {
	for ecosystem, text := range map[Ecosystem]string{
		NPM: "0.0.0-0 1.0.0-2 1.0.0-10 1.0.0-Z 1.0.0-a 1.0.0-a.1 1.0.0-a.b 1.0.0-b.2 1.0.0-b.11 1.0.0 1.2.0 1.10.0 " +
			"2025.7.1 20250701120000.0.0",
		PyPI: "1.dev0 1.0.dev456 1.0a1 1.0a2.dev456 1.0a12.dev456 1.0a12 1.0b1.dev456 1.0b2 1.0b2.post345.dev456 " +
			"1.0b2.post345 1.0rc1.dev456 1.0rc1 1.0 1.0.post0 1.0.post456.dev34 1.0.post456 1.0.0.0.1 1.0.15 " +
			"1.1.dev1 20250701120000 1!0.1",
	} {
		versions := strings.Fields(text)
		for i, a := range versions {
			for j, b := range versions {
				if order, ok := Compare(ecosystem, a, b); !ok || order != cmp.Compare(i, j) {
					t.Errorf("%s: %s against %s gives %d, %t", ecosystem, a, b, order, ok)
				}
			}
		}
	}
}

func TestSeverity(t *testing.T) {
	const worst = `"severity": [{"score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]`
	for text, want := range map[string]Severity{
		worst: Critical,
		`"severity": [{"score": "CVSS:3.0/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"}]`:                    High,
		`"severity": [{"score": "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:N/VI:N/VA:L/SC:N/SI:N/SA:N"}]`: Medium,
		`"severity": [{"score": "AV:L/AC:L/Au:N/C:P/I:N/A:N"}]`:                                      Low,
		`"severity": [{"score": "CVSS:3.1/AV:N"}, {"score": ""}]`:                                    Unknown,
		`"summary": "no score"`: Unknown,

		worst + `, "database_specific": {"severity": "MODERATE"}`:                    Medium,
		worst + `, "database_specific": {"severity": {"a": 1}, "cwe_ids": [{}]}`:     Critical,
		`"affected": [{"package": {"ecosystem": "npm", "name": "p"},` + worst + `}]`: Critical,
		`"affected": [{"package": {"ecosystem": "npm", "name": "q"},` + worst + `}]`: Unknown,
	} {
		r := &record{}
		if err := decodeJSON([]byte(`{"id": "TEST-1", `+text+`}`), r); err != nil {
			t.Fatal(err)
		}
		if got := merge(Package{NPM, "p", "1.0.0"}, []*record{r})[0]; got.Severity != want || got.Malware {
			t.Errorf("%s: got %+v, want %s", text, got, want)
		}
	}
	if _, err := ParseSeverity("severe"); err == nil {
		t.Error("severe is taken for a severity")
	}
}

func TestRecordsOfOneFaultAreMerged(t *testing.T) {
	got := merge(Package{PyPI, "p", "1"}, []*record{
		{ID: "PYSEC-1", Aliases: []string{"CVE-1", "; rm -rf", "--flag"}, Details: "Long\n\n" + strings.Repeat("é", 999)},
		{ID: "PYSEC-2", Aliases: []string{"CVE-2"}},
		{ID: "PYSEC-3"},
		{ID: "GHSA-1", Aliases: []string{"CVE-2", "CVE-1"}},
	})
	if len(got) != 2 || got[0].ID != "GHSA-1" || strings.Join(got[0].Aliases, " ") != "CVE-1 CVE-2 PYSEC-1 PYSEC-2" {
		t.Fatalf("got %+v", got)
	}
	if summary := got[0].Summary; !strings.HasPrefix(summary, "Long é") || len(summary) > maxSummaryBytes+3 {
		t.Errorf("the summary is %q", summary)
	}
}

// FuzzRecord checks that no record crashes a check, and that a fix is plain and later than the pin.
func FuzzRecord(f *testing.F) {
	f.Add("introduced=0 fixed=1.0.2 | introduced=2.0.0-a last=3 limit=* version=4", "1.0.0", "CVSS:4.0/AV:N")
	f.Fuzz(func(t *testing.T, text, version, vector string) {
		for _, e := range []Ecosystem{NPM, PyPI} {
			r, p := recordOf(e, text), Package{e, "p", version}
			r.Severity = []score{{vector}}
			r.affects(p)
			fix := merge(p, []*record{r})[0].Fixed
			if order, _ := Compare(e, fix, version); fix != "" && (order <= 0 || strings.ContainsAny(fix, " $;'\n")) {
				t.Errorf("%s is fixed in %q", version, fix)
			}
		}
	})
}
