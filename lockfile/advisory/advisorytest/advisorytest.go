// Package advisorytest has an OSV service on loopback, and made-up records, for tests.
//
// It shares no code with package advisory. It orders versions as SemVer does, which suits plain Python versions too.
package advisorytest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/mod/semver"

	"github.com/mcpcage/mcpcage/lockfile/advisory"
)

// A Record is an OSV record about one package. With no versions at all, it affects every version.
type Record struct {
	ID                string
	Ecosystem         advisory.Ecosystem // npm unless set
	Name              string
	Introduced, Fixed string
	Versions          []string
	Severity          string // the database's label, such as HIGH
	Summary           string
	Aliases, CWEs     []string
	Modified          time.Time // the start of 2026 unless set
}

type object = map[string]any

func (r Record) modified() string {
	return cmp.Or(r.Modified, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)).UTC().Format(time.RFC3339Nano)
}

func (r Record) hasRange() bool { return r.Introduced != "" || r.Fixed != "" || len(r.Versions) == 0 }

// JSON returns the record as OSV has it.
func (r Record) JSON() []byte {
	affected := object{
		"package":  object{"ecosystem": cmp.Or(r.Ecosystem, advisory.NPM), "name": r.Name},
		"versions": r.Versions,
	}
	if r.hasRange() {
		events := []object{{"introduced": cmp.Or(r.Introduced, "0")}}
		if r.Fixed != "" {
			events = append(events, object{"fixed": r.Fixed})
		}
		affected["ranges"] = []object{{"type": "ECOSYSTEM", "events": events}}
	}
	data, _ := json.Marshal(object{ // it is plain data
		"id": r.ID, "modified": r.modified(), "summary": r.Summary, "aliases": r.Aliases,
		"affected": []object{affected}, "database_specific": object{"severity": r.Severity, "cwe_ids": r.CWEs},
	})
	return data
}

func (r Record) affects(p advisory.Package) bool {
	isFrom := func(version string) bool { return semver.Compare("v"+p.Version, "v"+version) >= 0 }
	isInRange := r.hasRange() && isFrom(r.Introduced) && (r.Fixed == "" || !isFrom(r.Fixed))
	return p.Ecosystem == cmp.Or(r.Ecosystem, advisory.NPM) && p.Name == r.Name &&
		(isInRange || slices.Contains(r.Versions, p.Version))
}

// WriteFolder writes records into a folder, which is then a local copy.
func WriteFolder(t testing.TB, dir string, records ...Record) {
	t.Helper()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, r := range records {
		if err := os.WriteFile(filepath.Join(dir, r.ID+".json"), r.JSON(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// A Service is an OSV API. It gives two advisories a page.
type Service struct {
	URL string

	mu      sync.Mutex
	records []Record
	asked   []advisory.Package
	fetched []string
}

const pageSize = 2

// New starts a service, which stops with the test.
func New(t testing.TB, records ...Record) *Service {
	s := &Service{}
	s.Add(records...)
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Add publishes records. Each replaces any other with its id.
func (s *Service) Add(records ...Record) {
	for _, r := range records {
		s.Remove(r.ID)
		s.mu.Lock()
		s.records = append(s.records, r)
		s.mu.Unlock()
	}
}

// Remove withdraws a record.
func (s *Service) Remove(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = slices.DeleteFunc(s.records, func(r Record) bool { return r.ID == id })
}

// Asked returns the packages that the service has been asked about, as often as it was.
func (s *Service) Asked() []advisory.Package {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

// Fetched returns the ids of the records that the service has given.
func (s *Service) Fetched() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.fetched)
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodPost && r.URL.Path == "/v1/querybatch" {
		s.queryBatch(w, r)
		return
	}
	for _, record := range s.records {
		if r.Method == http.MethodGet && r.URL.Path == "/v1/vulns/"+record.ID {
			s.fetched = append(s.fetched, record.ID)
			_, _ = w.Write(record.JSON())
			return
		}
	}
	http.NotFound(w, r)
}

func (s *Service) queryBatch(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Queries []struct {
			Package   advisory.Package
			Version   string
			PageToken string `json:"page_token"`
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Queries) > 1000 {
		http.Error(w, "invalid queries", http.StatusBadRequest)
		return
	}
	results := []object{}
	for _, q := range request.Queries {
		q.Package.Version = q.Version
		if q.PageToken == "" {
			s.asked = append(s.asked, q.Package)
		}
		var found []object
		for _, record := range s.records {
			if record.affects(q.Package) {
				found = append(found, object{"id": record.ID, "modified": record.modified()})
			}
		}
		result := object{}
		start, _ := strconv.Atoi(q.PageToken)
		if start < len(found) {
			result["vulns"] = found[start:min(start+pageSize, len(found))]
		}
		if start+pageSize < len(found) {
			result["next_page_token"] = strconv.Itoa(start + pageSize)
		}
		results = append(results, result)
	}
	_ = json.NewEncoder(w).Encode(object{"results": results})
}
