package advisory

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpcage/mcpcage/render/problem"
)

const (
	maxRecordBytes  = 16 << 20
	maxSummaryBytes = 200
	maxAliases      = 50
)

// A record is the part of an OSV record that mcpcage uses. PyPA's database keeps its records as YAML.
type record struct {
	ID        string     `json:"id"`
	Modified  string     `json:"modified"`
	Withdrawn string     `json:"withdrawn,omitempty"`
	Aliases   []string   `json:"aliases,omitempty"`
	Summary   string     `json:"summary,omitempty"`
	Details   string     `json:"details,omitempty"`
	Severity  []score    `json:"severity,omitempty"`
	Affected  []affected `json:"affected"`
	// Each database decides what these hold, so another type than GitHub's is no error.
	Database struct {
		Severity any `json:"severity,omitempty"`
		CWEs     any `json:"cwe_ids,omitempty" yaml:"cwe_ids"`
	} `json:"database_specific" yaml:"database_specific"`

	incomplete bool // the service did not give the current record
}

type score struct {
	Score string `json:"score"`
}

type packageName struct {
	Ecosystem Ecosystem `json:"ecosystem"`
	Name      string    `json:"name"`
}

// An affected entry says which versions of one package have the fault.
type affected struct {
	Package  packageName    `json:"package"`
	Severity []score        `json:"severity,omitempty"`
	Ranges   []versionRange `json:"ranges,omitempty"`
	Versions []string       `json:"versions,omitempty"`
}

type versionRange struct {
	Type   string  `json:"type"`
	Events []event `json:"events"`
}

type event struct {
	Introduced   string `json:"introduced,omitempty"`
	Fixed        string `json:"fixed,omitempty"`
	LastAffected string `json:"last_affected,omitempty" yaml:"last_affected"`
	Limit        string `json:"limit,omitempty"`
}

// decodeJSON accepts the broken characters and repeated keys that other readers of OSV do.
func decodeJSON(data []byte, into any) error {
	return json.Unmarshal(data, into, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// parseTime returns the zero time for what is not a time.
func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t
}

func (r *record) isWithdrawn() bool {
	since := parseTime(r.Withdrawn)
	return !since.IsZero() && since.Before(time.Now())
}

// isPlain reports whether an id or a version is short, and has only letters, digits and, after one of those, marks.
func isPlain(text, marks string) bool {
	isOther := func(r rune) bool {
		isAlphanumeric := r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
		return !isAlphanumeric && !strings.ContainsRune(marks, r)
	}
	return text != "" && len(text) <= 128 && !strings.Contains(marks, text[:1]) && !strings.ContainsFunc(text, isOther)
}

func isID(text string) bool { return isPlain(text, "-_.:") }

func isMalwareID(id string) bool { return strings.HasPrefix(id, "MAL-") }

// ids returns the record's id and its valid aliases.
func (r *record) ids() []string {
	ids := []string{r.ID}
	for _, alias := range r.Aliases {
		if isID(alias) && len(ids) <= maxAliases {
			ids = append(ids, alias)
		}
	}
	return ids
}

// isMalware also knows GitHub's advisories of malware, whose weakness is "embedded malicious code".
func (r *record) isMalware() bool {
	weaknesses, _ := r.Database.CWEs.([]any)
	isMalicious := func(weakness any) bool { return weakness == "CWE-506" }
	return isMalwareID(r.ID) || slices.ContainsFunc(r.Aliases, isMalwareID) ||
		slices.ContainsFunc(weaknesses, isMalicious)
}

// oneLine returns the start of a text, with single spaces.
func oneLine(text string) string {
	text = problem.Shorten(text, 10*maxSummaryBytes, "")
	return problem.Shorten(strings.Join(strings.Fields(text), " "), maxSummaryBytes, "...")
}

// merge turns the records that affect p into advisories. Records that share an id or an alias are of one fault.
func merge(p Package, records []*record) []Advisory {
	var groups []*[]*record
	groupOf := map[string]*[]*record{}
	for _, r := range records {
		group := &[]*record{r}
		for _, id := range r.ids() {
			if other := groupOf[id]; other != nil {
				*group, *other = append(*group, *other...), nil
			}
		}
		for _, member := range *group {
			for _, id := range member.ids() {
				groupOf[id] = group
			}
		}
		groups = append(groups, group)
	}
	var advisories []Advisory
	for _, group := range groups {
		if len(*group) > 0 {
			advisories = append(advisories, describe(p, *group))
		}
	}
	slices.SortFunc(advisories, func(a, b Advisory) int {
		return cmp.Or(trueFirst(a.Malware, b.Malware), cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.ID, b.ID))
	})
	return advisories
}

// describe joins the records of one fault. Where they disagree, it takes the worst severity and the latest fix.
func describe(p Package, records []*record) Advisory {
	slices.SortFunc(records, func(a, b *record) int {
		return cmp.Or(
			trueFirst(isMalwareID(a.ID), isMalwareID(b.ID)),
			trueFirst(strings.HasPrefix(a.ID, "GHSA-"), strings.HasPrefix(b.ID, "GHSA-")),
			cmp.Compare(a.ID, b.ID))
	})
	a := Advisory{ID: records[0].ID}
	details := ""
	for _, r := range records {
		a.Aliases = append(a.Aliases, r.ids()...)
		a.Summary = cmp.Or(a.Summary, oneLine(r.Summary))
		details = cmp.Or(details, r.Details)
		a.Severity = max(a.Severity, r.severity(p))
		a.Malware = a.Malware || r.isMalware()
		a.Incomplete = a.Incomplete || r.incomplete
		a.Fixed = p.Ecosystem.later(a.Fixed, r.fixFor(p))
	}
	a.Summary = cmp.Or(a.Summary, oneLine(details))
	a.Aliases = slices.DeleteFunc(a.Aliases, func(id string) bool { return id == a.ID })
	a.Aliases = slices.Compact(slices.Sorted(slices.Values(a.Aliases)))
	if a.Malware {
		a.Severity = Critical
	}
	return a
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
