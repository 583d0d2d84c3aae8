// Package advisory finds out which pinned packages are known to be vulnerable or malicious.
//
// The facts come from OSV (https://ossf.github.io/osv-schema), through its API or from a downloaded copy of its
// records. A package with no advisory is clean only if it was checked, so a [Result] says both.
//
// Every text in a record is a stranger's. Ids and versions are validated, so they may be part of a command. A summary
// is only shortened, and must be escaped where it is shown.
package advisory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/store"
)

// An Ecosystem is a family of packages, by OSV's name for it.
type Ecosystem string

// The ecosystems whose packages mcpcage pins.
const (
	NPM  Ecosystem = "npm"
	PyPI Ecosystem = "PyPI"
)

// A Package is one version of a package. A Python package's name need not be normalised.
type Package struct {
	Ecosystem Ecosystem
	Name      string
	Version   string
}

// IsSame reports whether an installer takes two spellings for one release, as it does 1.0.0, 01.0.0 and 1.0.0+x.
func (p Package) IsSame(other Package) bool {
	if e := p.Ecosystem; e != other.Ecosystem || e.normalName(p.Name) != e.normalName(other.Name) {
		return false
	}
	order, ok := Compare(p.Ecosystem, p.Version, other.Version)
	return p.Version == other.Version || ok && order == 0
}

// An Advisory is one fault of a package. Several databases may each have a record of it.
type Advisory struct {
	ID       string   `json:"id"`
	Aliases  []string `json:"aliases,omitempty"` // its other ids, sorted
	Summary  string   `json:"summary,omitempty"`
	Severity Severity `json:"severity"` // Critical for malware
	Malware  bool     `json:"malware"`
	Fixed    string   `json:"fixed,omitempty"` // the first later version that is known to fix it
	// Incomplete says that the service named the advisory, but did not give its record. So it may be worse than it
	// seems here.
	Incomplete bool `json:"incomplete,omitzero"`
}

// A Result is what a check found.
type Result struct {
	// Found has the packages that have advisories, each with the worst first.
	Found map[Package][]Advisory
	// Source is the service's host, or "a local copy". It holds no secret and no path.
	Source string
	// Updated is the time of a local copy's newest record, in the ecosystem where that is oldest. It is zero for a
	// service.
	Updated time.Time
	// Notes say what weakens the check, such as a copy that has no records of malware.
	Notes []string

	checked map[Package]bool
}

// Checked reports whether Found has all that the source knows about p.
func (r *Result) Checked(p Package) bool { return r.checked[p] }

// Age says how old a local copy is, or returns "" for a service.
func (r *Result) Age(now time.Time) string {
	if r.Updated.IsZero() {
		return ""
	}
	age := "is less than two days old"
	if days := now.Sub(r.Updated) / (24 * time.Hour); days >= 2 {
		age = fmt.Sprintf("is %d days old", days)
	}
	return fmt.Sprintf("the local copy of OSV %s (its newest record is from %s)", age, r.Updated.Format(time.DateOnly))
}

// Variable is the environment variable that names the source.
const Variable = "MCPCAGE_OSV"

const publicAPI = "https://api.osv.dev"

// ErrOff is the error of a check that the user has turned off.
var ErrOff = errors.New(Variable + " is off")

// A Source is where advisories come from.
type Source struct {
	// Location is the address of an OSV API, the path of a copy, "off", or empty for the public API.
	Location string
	// CacheDir is mcpcage's cache folder. If it is empty or can't be written, checks are only slower.
	CacheDir string
}

// IsOff reports whether the user has turned checks off.
func (s Source) IsOff() bool { return strings.EqualFold(s.Location, "off") }

// IsLocal reports whether the source is a copy on this machine, so that a check sends no name anywhere.
func (s Source) IsLocal() bool {
	return s.Location != "" && !s.IsOff() && !strings.Contains(s.Location, "://")
}

// Key returns a file name that stands for the source, whatever the working folder or the password.
func (s Source) Key() string {
	if s.IsLocal() {
		root, _ := filepath.Abs(s.Location) // a check fails without a working folder
		return store.Name(root)
	}
	base, err := serviceAddress(s.Location)
	if err != nil {
		return store.Name(s.Location)
	}
	return store.Name(base.Host, base.Path)
}

// CacheFolder returns the part of mcpcage's cache that this package keeps. It can be removed at any time.
func CacheFolder(cacheDir string) string { return filepath.Join(cacheDir, "osv") }

// Check looks up the packages. The error says why some or all of them were not checked, in words that can follow
// "not checked: ". The result is never nil, and what it has found holds despite an error.
func (s Source) Check(ctx context.Context, packages []Package) (*Result, error) {
	result := &Result{Found: map[Package][]Advisory{}, checked: map[Package]bool{}}
	if s.IsOff() {
		return result, ErrOff
	}
	packages = slices.Compact(slices.SortedFunc(slices.Values(packages), comparePackages))
	if s.IsLocal() {
		return result, s.checkCopy(ctx, packages, result)
	}
	return result, s.checkService(ctx, packages, result)
}

func comparePackages(a, b Package) int {
	return cmp.Or(cmp.Compare(a.Ecosystem, b.Ecosystem), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
}

// add notes the records that affect p.
func (r *Result) add(p Package, records []*record) {
	if len(records) > 0 {
		r.Found[p] = merge(p, records)
	}
}

// normalName returns a package's name in the form that its registry compares, which for Python is that of PEP 503.
func (e Ecosystem) normalName(name string) string {
	if e != PyPI {
		return name
	}
	isSeparator := func(r rune) bool { return r == '-' || r == '_' || r == '.' }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), isSeparator), "-")
}
