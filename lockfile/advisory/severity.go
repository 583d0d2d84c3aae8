package advisory

import (
	"fmt"
	"slices"
	"strings"

	cvss20 "github.com/pandatix/go-cvss/20"
	cvss30 "github.com/pandatix/go-cvss/30"
	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"
)

// A Severity says how bad an advisory is. A higher value is worse.
type Severity int

// The severities. Unknown is that of a record with neither a label nor a score, and says nothing about the harm.
const (
	Unknown Severity = iota
	Low
	Medium
	High
	Critical
)

var severityNames = [...]string{"unknown", "low", "medium", "high", "critical"}

func (s Severity) String() string { return severityNames[s] }

// MarshalText returns the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is [ParseSeverity].
func (s *Severity) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSeverity(string(text))
	return err
}

// ParseSeverity reads a severity's name, in any case. "moderate" is GitHub's and npm's word for Medium.
func ParseSeverity(text string) (Severity, error) {
	if strings.EqualFold(text, "moderate") {
		return Medium, nil
	}
	i := slices.Index(severityNames[:], strings.ToLower(text))
	if i < 0 {
		return Unknown, fmt.Errorf("%q is not a severity: use low, medium, high or critical", text)
	}
	return Severity(i), nil
}

// severity prefers the database's own label, which is what its pages and `npm audit` show, to the CVSS vectors.
func (r *record) severity(p Package) Severity {
	label, _ := r.Database.Severity.(string)
	if s, _ := ParseSeverity(label); s != Unknown {
		return s
	}
	scores := slices.Clone(r.Severity)
	for _, a := range r.entriesFor(p) {
		scores = append(scores, a.Severity...)
	}
	worst := Unknown
	for _, s := range scores {
		worst = max(worst, s.rating())
	}
	return worst
}

// rating gives a vector's base score the name that CVSS has for it.
func (s score) rating() Severity {
	value, err := baseScore(s.Score)
	switch {
	case err != nil:
		return Unknown
	case value >= 9:
		return Critical
	case value >= 7:
		return High
	case value >= 4:
		return Medium
	}
	return Low
}

func baseScore(vector string) (float64, error) {
	switch version, _, _ := strings.Cut(vector, "/"); version {
	case "CVSS:4.0":
		return scoreWith(vector, cvss40.ParseVector, (*cvss40.CVSS40).Score)
	case "CVSS:3.1":
		return scoreWith(vector, cvss31.ParseVector, (*cvss31.CVSS31).BaseScore)
	case "CVSS:3.0":
		return scoreWith(vector, cvss30.ParseVector, (*cvss30.CVSS30).BaseScore)
	}
	return scoreWith(vector, cvss20.ParseVector, (*cvss20.CVSS20).BaseScore)
}

func scoreWith[V any](vector string, parse func(string) (V, error), score func(V) float64) (float64, error) {
	parsed, err := parse(vector)
	if err != nil {
		return 0, err
	}
	return score(parsed), nil
}
