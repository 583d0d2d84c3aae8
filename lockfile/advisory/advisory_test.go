package advisory_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/lockfile/advisory/advisorytest"
)

type record = advisorytest.Record

func npm(name, version string) advisory.Package {
	return advisory.Package{Ecosystem: advisory.NPM, Name: name, Version: version}
}

func python(name, version string) advisory.Package {
	return advisory.Package{Ecosystem: advisory.PyPI, Name: name, Version: version}
}

// outcome tells in a line what a check says about a package.
func outcome(r *advisory.Result, p advisory.Package) string {
	var parts []string
	for _, a := range r.Found[p] {
		text := strings.Join(append([]string{a.ID}, a.Aliases...), "=") + " " + a.Severity.String()
		if a.Malware {
			text += " malware"
		}
		if a.Fixed != "" {
			text += " fixed in " + a.Fixed
		}
		if a.Incomplete {
			text += " incomplete"
		}
		parts = append(parts, text)
	}
	if !r.Checked(p) {
		parts = append(parts, "not checked")
	}
	return strings.Join(parts, "; ")
}

// expect checks packages, and compares the outcomes and a part of the error.
func expect(t *testing.T, s advisory.Source, wantErr string, want map[advisory.Package]string) *advisory.Result {
	t.Helper()
	var packages []advisory.Package
	for p := range want {
		packages = append(packages, p, p)
	}
	result, err := s.Check(t.Context(), packages)
	if (err == nil) != (wantErr == "") || !strings.Contains(fmt.Sprint(err), wantErr) {
		t.Errorf("the error is %q, want %q", err, wantErr)
	}
	for p, text := range want {
		if got := outcome(result, p); got != text {
			t.Errorf("%v: got %q, want %q", p, got, text)
		}
	}
	return result
}

func TestServiceAndCopyAgree(t *testing.T) {
	records := []record{
		{ID: "GHSA-a", Name: "parser", Fixed: "1.2.0", Severity: "MODERATE"},
		{ID: "GHSA-b", Name: "parser", Fixed: "1.1.0", Severity: "HIGH"},
		{ID: "GHSA-c", Name: "parser", Introduced: "1.0.0"},
		{ID: "MAL-2026-1", Name: "@scope/thief", Versions: []string{"2.0.1"}},
		{ID: "GHSA-d", Name: "typo", CWEs: []string{"CWE-506"}},
		{ID: "GHSA-e", Name: "twin", Aliases: []string{"MAL-2026-2"}},
		{ID: "PYSEC-1", Ecosystem: advisory.PyPI, Name: "web-kit", Fixed: "3.1", Aliases: []string{"CVE-1"}},
		{ID: "GHSA-f", Ecosystem: advisory.PyPI, Name: "web-kit", Fixed: "3.0.2", Aliases: []string{"CVE-1"},
			Severity: "LOW"},
	}
	dir := t.TempDir()
	advisorytest.WriteFolder(t, dir, records...)
	for _, location := range []string{dir, advisorytest.New(t, records...).URL} {
		expect(t, advisory.Source{Location: location, CacheDir: t.TempDir()}, "", map[advisory.Package]string{
			npm("parser", "1.0.0"):         "GHSA-b high fixed in 1.1.0; GHSA-a medium fixed in 1.2.0; GHSA-c unknown",
			npm("parser", "1.2.0"):         "GHSA-c unknown",
			npm("@scope/thief", "2.0.1"):   "MAL-2026-1 critical malware",
			npm("@scope/thief", "2.0.0"):   "",
			npm("typo", "0.0.1"):           "GHSA-d critical malware",
			npm("twin", "1.0.0"):           "GHSA-e=MAL-2026-2 critical malware",
			npm("web-kit", "3.0.0"):        "",
			python("Web_Kit", "3.0.0+cpu"): "GHSA-f=CVE-1=PYSEC-1 low fixed in 3.1",
		})
	}
}

func TestAgeOfACopy(t *testing.T) {
	result := &advisory.Result{}
	now := time.Date(2026, 2, 1, 12, 0, 0, 0, time.UTC)
	if age := result.Age(now); age != "" {
		t.Errorf("a service has the age %q", age)
	}
	for days, want := range map[int]string{
		1: "less than two days old", 31: "31 days old (its newest record is from 2026-01-01)",
	} {
		result.Updated = now.AddDate(0, 0, -days)
		if age := result.Age(now); !strings.Contains(age, want) {
			t.Errorf("got %q, want %q", age, want)
		}
	}
}

func TestOffChecksNothing(t *testing.T) {
	source := advisory.Source{Location: "OFF"}
	result, err := source.Check(t.Context(), []advisory.Package{npm("a", "1.0.0")})
	if !errors.Is(err, advisory.ErrOff) || result.Checked(npm("a", "1.0.0")) || source.IsLocal() {
		t.Errorf("got %+v, %v", result, err)
	}
}
