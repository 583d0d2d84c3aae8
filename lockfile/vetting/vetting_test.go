package vetting

import (
	"bytes"
	"context"
	"os"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/lockfile/advisory/advisorytest"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

var (
	bad     = advisory.Package{Ecosystem: advisory.NPM, Name: "made-up", Version: "1.0.0"}
	good    = advisory.Package{Ecosystem: advisory.NPM, Name: "other", Version: "1.0.0"}
	malware = advisorytest.Record{ID: "MAL-2027-1", Name: "made-up"}
)

func start(t *testing.T, c *Checker, s Selection) func() error {
	return c.Start(t.Context(), func(context.Context) Selection { return s })
}

func TestFrozenSampleIsRead(t *testing.T) {
	learnt, err := Load("testdata")
	sample, _ := os.ReadFile("testdata/malware.json")
	if found := learnt.About(bad); err != nil || len(found) != 1 || !found[0].Malware || learnt.About(good) != nil {
		t.Errorf("got %v, %v", found, err)
	}
	if !bytes.Equal(store.JSON(learnt), sample) {
		t.Errorf("it would be written as:\n%s", store.JSON(learnt))
	}
}

func TestAnotherSpellingOfAVersionIsTheSameMalware(t *testing.T) {
	learnt, _ := Load("testdata")
	osv := advisorytest.New(t, malware)
	for _, version := range []string{"01.00.0", "1.0.0+x"} {
		respelt := advisory.Package{Ecosystem: bad.Ecosystem, Name: bad.Name, Version: version}
		_, err := advisory.Source{Location: osv.URL}.Check(t.Context(), []advisory.Package{respelt})
		if asked := osv.Asked(); err != nil || asked[len(asked)-1] != bad || learnt.About(respelt) == nil {
			t.Errorf("%s: asked about %v (%v), and knows %v", version, asked, err, learnt.About(respelt))
		}
	}
}

func TestEachPackageIsAskedAboutOnce(t *testing.T) {
	osv := advisorytest.New(t, malware)
	c := &Checker{Source: advisory.Source{Location: osv.URL}, StateDir: t.TempDir()}
	start(t, c, Selection{Public: []advisory.Package{bad, good}})
	err := start(t, c, Selection{Public: []advisory.Package{bad}})()
	if v, ok := c.Verdict(bad); err != nil || !ok || v.Err != nil || len(v.Advisories) != 1 || len(osv.Asked()) != 2 {
		t.Errorf("got %v, %t, %v, after asking about %v", v, ok, err, osv.Asked())
	}
}

func TestOnlyItsSourceTakesMalwareBack(t *testing.T) {
	state, osv, copied := t.TempDir(), advisorytest.New(t, malware), t.TempDir()
	public := Selection{Public: []advisory.Package{bad}}
	step := func(what, location string, fromClient bool, s Selection, isKnown bool) {
		t.Helper()
		c := &Checker{Source: advisory.Source{Location: location}, StateDir: state, FromClient: fromClient}
		_ = start(t, c, s)()
		if learnt, err := Load(state); err != nil || (learnt.About(bad) != nil) != isKnown {
			t.Errorf("after %s: got %v, %v", what, learnt, err)
		}
	}
	step("the source of a client's line", osv.URL, true, public, false)
	step("a look-up", osv.URL, false, public, true)
	osv.Remove(malware.ID)
	step("off", "off", false, public, true)
	step("another source", advisorytest.New(t).URL, false, public, true)
	step("a look-up of others", osv.URL, false, Selection{Public: []advisory.Package{good}}, true)
	step("a client's line", osv.URL, true, Selection{public.Public, public.Public}, true)
	step("its withdrawal", osv.URL, false, public, false)

	recent, unrelated := malware, advisorytest.Record{ID: "MAL-2027-2", Name: "unrelated"}
	recent.Modified = time.Now().Add(-time.Hour)
	advisorytest.WriteFolder(t, copied, recent, unrelated)
	step("a copy", copied, false, public, true)
	if err := os.Remove(copied + "/MAL-2027-1.json"); err != nil {
		t.Fatal(err)
	}
	step("an older copy", copied, false, public, true)
	step("its scope became private", osv.URL, false, Selection{Private: public.Public}, false)
}

func TestDamagedFileIsNotAnEmptyOne(t *testing.T) {
	state := t.TempDir()
	if err := store.Write(store.Malware.In(state), []byte(`{"version": 2}`)); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(state); err == nil {
		t.Error("it was read")
	}
}
