//go:build osv

package advisory

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// An oracle reads the cases, and writes for each its ids, or null for what it can't read. It pairs each
// start of a range with the ends after it, where the matcher walks through sorted events.
const (
	npmOracle = `
const semver = require(process.argv[1]), options = {includePrerelease: true, loose: true}
const full = v => semver.valid(v, options) || semver.coerce(v).version
const has = (a, v) => (a.versions || []).some(x => semver.eq(full(x), v)) || (a.ranges || []).some(r =>
  r.type != 'GIT' && r.events.filter(e => e.introduced).some(({introduced}) => {
    const start = introduced == '0' ? '0.0.0-0' : full(introduced)
    const ends = r.events.map(e => e.fixed && semver.gt(full(e.fixed), start) ? '<' + full(e.fixed) :
      e.last_affected && semver.gte(full(e.last_affected), start) ? '<=' + full(e.last_affected) : '')
    return semver.satisfies(v, ['>=' + start, ...ends].join(' '), options)
  }))
console.log(JSON.stringify(JSON.parse(require('fs').readFileSync(0)).map(c => c.Versions.map(v =>
  semver.valid(v) && Object.keys(c.Entries).filter(id => c.Entries[id].some(a => has(a, v)))))))
`
	pythonOracle = `
import functools, json, sys
from pip._vendor.packaging.version import InvalidVersion, Version

@functools.cache
def parse(text):
    try:
        return Version(Version(text).public)
    except InvalidVersion:
        return None

def events(r):
    all = [item for e in r["events"] for item in e.items()] if r["type"] != "GIT" else []
    return [(k, parse("0.dev0" if (k, x) == ("introduced", "0") else x)) for k, x in all]

def is_readable(r):
    return all(x is not None for _, x in events(r))

def can_judge(a):
    return a.get("versions") or all(map(is_readable, a.get("ranges", [])))

def has(a, v):
    if "listed" not in a:
        a["listed"] = set(map(parse, a.get("versions", [])))
        a["events"] = [events(r) for r in a.get("ranges", []) if is_readable(r)]
    if v in a["listed"]:
        return True
    for r in a["events"]:
        for start in [x for k, x in r if k == "introduced" and x <= v]:
            if not any(k == "fixed" and start < x <= v or k == "last_affected" and start <= x < v for k, x in r):
                return True
    return False

def judge(c):
    if all(can_judge(a) for entries in c["Entries"].values() for a in entries):
        return [v and [id for id, entries in c["Entries"].items() if any(has(a, v) for a in entries)]
            for v in map(parse, c["Versions"])]

json.dump([judge(c) for c in json.load(sys.stdin)], sys.stdout)
`
)

// A realCase is one package, with every version that any record names for it.
type realCase struct {
	Versions []string
	Entries  map[string][]*affected // by the record's id

	name string
}

func realRecords(t *testing.T) map[string]*record {
	files, err := listCopy(t.Context(), os.Getenv("MCPCAGE_TEST_OSV"))
	defer files.close()
	if err != nil {
		t.Fatalf("MCPCAGE_TEST_OSV must name a copy of real records: %v", err)
	}
	records := map[string]*record{}
	for _, f := range files.all {
		if r := (&record{}); f.isNamedLikeRecord() {
			if err := new(reader).decode(f, r); err != nil {
				t.Fatal(err)
			}
			if other := records[r.ID]; other == nil || parseTime(r.Modified).After(parseTime(other.Modified)) {
				records[r.ID] = r
			}
		}
	}
	maps.DeleteFunc(records, func(_ string, r *record) bool { return r.isWithdrawn() })
	return records
}

func realCases(e Ecosystem, records map[string]*record) []*realCase {
	cases := map[string]*realCase{}
	for id, r := range records {
		for _, a := range r.Affected {
			if a.Package.Ecosystem != e {
				continue
			}
			name := e.normalName(a.Package.Name)
			c := cmp.Or(cases[name], &realCase{name: name, Entries: map[string][]*affected{}})
			cases[name], c.Entries[id] = c, append(c.Entries[id], &a)
			versions := slices.Concat(a.Versions, []string{"0.0.0", "999.0.0"})
			for _, span := range a.Ranges {
				for _, ev := range span.Events {
					// With its neighbours: prereleases, and a later version.
					if v := ev.Introduced + ev.Fixed + ev.LastAffected; span.isOfVersions() {
						versions = append(versions, v, v+"-0", v+"-rc.1", v+".dev1", v+"1")
					}
				}
			}
			c.Versions = slices.Compact(slices.Sorted(slices.Values(append(c.Versions, versions...))))
		}
	}
	return slices.Collect(maps.Values(cases))
}

func askOracle(t *testing.T, oracle *exec.Cmd, cases []*realCase) (ids [][][]string) {
	input, _ := json.Marshal(cases)
	oracle.Stdin, oracle.Stderr = bytes.NewReader(input), os.Stderr
	output, err := oracle.Output()
	if err != nil || json.Unmarshal(output, &ids) != nil {
		t.Fatalf("the oracle failed: %v", err)
	}
	return ids
}

// TestRealRecords compares a check of the copy with npm's semver, and with pip's packaging.
func TestRealRecords(t *testing.T) {
	records := realRecords(t)
	root, err := exec.Command("npm", "root", "--global").Output()
	if err != nil {
		t.Fatal(err)
	}
	semver := filepath.Join(strings.TrimSpace(string(root)), "npm", "node_modules", "semver")
	source := Source{Location: os.Getenv("MCPCAGE_TEST_OSV"), CacheDir: t.TempDir()}
	for e, oracle := range map[Ecosystem]*exec.Cmd{
		NPM:  exec.Command("node", "-e", npmOracle, semver),
		PyPI: exec.Command(cmp.Or(os.Getenv("MCPCAGE_TEST_PYTHON"), "python3"), "-c", pythonOracle),
	} {
		cases := realCases(e, records)
		want, pairs, matches, used := map[Package][]string{}, 0, 0, map[string]bool{}
		for i, ofVersions := range askOracle(t, oracle, cases) {
			if ofVersions == nil {
				t.Logf("the oracle can't read the ranges of %s", cases[i].name)
				continue
			}
			for j, ids := range ofVersions {
				if ids != nil {
					want[Package{e, cases[i].name, cases[i].Versions[j]}] = ids
					pairs, matches = pairs+len(cases[i].Entries), matches+len(ids)
				}
			}
			for id := range cases[i].Entries {
				used[id] = true
			}
		}
		result, err := source.Check(t.Context(), slices.Collect(maps.Keys(want)))
		if err != nil || matches == 0 {
			t.Errorf("%s: %d matches, %v", e, matches, err)
		}
		for p, ids := range want {
			compareWithOracle(t, records, p, result.Found[p], ids)
		}
		t.Logf("%s: %d records, %d versions, %d pairs of which %d match", e, len(used), len(want), pairs, matches)
	}
}

func compareWithOracle(t *testing.T, records map[string]*record, p Package, found []Advisory, ids []string) {
	got, want := map[string]bool{}, map[string]bool{}
	for _, a := range found {
		for _, id := range append(a.Aliases, a.ID) {
			got[id] = true
		}
	}
	for _, id := range ids {
		for _, id := range records[id].ids() {
			want[id] = true
		}
	}
	var extra, missing []string
	for id := range got {
		if !want[id] {
			extra = append(extra, id)
		}
	}
	for id := range want {
		if !got[id] {
			missing = append(missing, id)
		}
	}
	if len(extra)+len(missing) > 0 {
		t.Errorf("%v: %v are extra, and %v are missing", p, extra, missing)
	}
}

// TestRealListsOfVersions uses the list that OSV's own code has made from the ranges of each Python record.
func TestRealListsOfVersions(t *testing.T) {
	listed, outside := 0, map[string][]string{}
	for id, r := range realRecords(t) {
		for _, a := range r.Affected {
			if a.Package.Ecosystem != PyPI || !slices.ContainsFunc(a.Ranges, versionRange.isOfVersions) {
				continue
			}
			onlyRanges := &record{Affected: []affected{{Package: a.Package, Ranges: a.Ranges}}}
			for _, v := range a.Versions {
				if PyPI.parse(v) == nil {
					continue
				}
				listed++
				if onlyRanges.affects(Package{PyPI, a.Package.Name, v}) != isAffected {
					outside[id] = append(outside[id], v)
				}
			}
		}
	}
	count := 0
	for id, versions := range outside {
		count += len(versions)
		t.Logf("%s lists %d versions outside its ranges, such as %s", id, len(versions), versions[0])
	}
	t.Logf("%d of %d listed versions are in their record's ranges", listed-count, listed)
	// People edit a range and leave the list, so a few records contradict themselves.
	if count*100 >= listed {
		t.Error("that is not even 99%")
	}
}
