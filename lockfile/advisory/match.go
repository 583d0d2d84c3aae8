package advisory

import (
	"cmp"
	"slices"
	"strings"

	"deps.dev/util/semver"
)

// A verdict says whether a record affects a version. Of several entries or ranges, the highest verdict holds.
type verdict int

const (
	unaffected verdict = iota
	undecided          // a version that matters can't be read
	isAffected
)

// publicVersion drops npm's build metadata or Python's local label. torch 2.1.0+cpu has the faults of 2.1.0.
// It also drops the zeros before a release's numbers, which npm and uv ignore.
func publicVersion(version string) string {
	public, _, _ := strings.Cut(version, "+")
	rest := strings.TrimLeft(public, "0123456789.")
	numbers := strings.Split(strings.TrimSuffix(public, rest), ".")
	for i, n := range numbers {
		if len(n) > 1 {
			numbers[i] = cmp.Or(strings.TrimLeft(n, "0"), "0")
		}
	}
	return strings.Join(numbers, ".") + rest
}

// parse returns nil for what is not a version in the ecosystem.
func (e Ecosystem) parse(version string) *semver.Version {
	system := semver.NPM
	if e == PyPI {
		system, version = semver.PyPI, strings.ToLower(version)
	}
	v, err := system.Parse(publicVersion(version))
	if err != nil || v.IsWildcard() {
		return nil
	}
	return v
}

// Compare orders two versions as [cmp.Compare] does. ok is false if either is not a version in the ecosystem.
func Compare(e Ecosystem, a, b string) (order int, ok bool) {
	first, second := e.parse(a), e.parse(b)
	if first == nil || second == nil {
		return 0, false
	}
	return first.Compare(second), true
}

// parseBound reads a version in a range. Old releases have versions such as 2019-09-12 or 1.4-final, which no
// installer accepts today, so their leading numbers place them well enough.
func (e Ecosystem) parseBound(version string) *semver.Version {
	if v := e.parse(version); v != nil {
		return v
	}
	rest := strings.TrimLeft(version, "0123456789.")
	numbers := strings.TrimRight(strings.TrimSuffix(version, rest), ".")
	if len(version) == 40 && !strings.Contains(version, ".") {
		return nil // a commit
	}
	return e.parse(numbers)
}

// later returns the later of two versions, either of which may be empty.
func (e Ecosystem) later(a, b string) string {
	if order, _ := Compare(e, b, a); a == "" || order > 0 {
		return b
	}
	return a
}

// entriesFor returns what the record says about any version of p.
func (r *record) entriesFor(p Package) (entries []*affected) {
	name := p.Ecosystem.normalName(p.Name)
	for i := range r.Affected {
		a := &r.Affected[i]
		if a.Package.Ecosystem == p.Ecosystem && p.Ecosystem.normalName(a.Package.Name) == name {
			entries = append(entries, a)
		}
	}
	return entries
}

// affects follows the section "Evaluation" of the OSV schema.
func (r *record) affects(p Package) verdict {
	result := unaffected
	v := p.Ecosystem.parse(p.Version)
	isSame := func(listed string) bool {
		other := p.Ecosystem.parse(listed)
		return other != nil && other.Compare(v) == 0
	}
	for _, a := range r.entriesFor(p) {
		if slices.Contains(a.Versions, p.Version) || v != nil && slices.ContainsFunc(a.Versions, isSame) {
			return isAffected
		}
		for _, span := range a.Ranges {
			found := span.includes(p.Ecosystem, v)
			// The schema has the list of versions stand in for a range that a reader can't evaluate.
			if found != undecided || v == nil || len(a.Versions) == 0 {
				result = max(result, found)
			}
		}
	}
	return result
}

// A point is a version at which a range has events.
type point struct {
	version                         *semver.Version
	introduced, fixed, lastAffected bool
}

// A timeline is a range with its versions parsed and in order.
type timeline struct {
	fromStart bool // it is introduced at "0", which comes before even 0.0.0-alpha
	points    []point
	limits    []*semver.Version // none for no limit
}

func (r versionRange) isOfVersions() bool { return r.Type == "SEMVER" || r.Type == "ECOSYSTEM" }

// timeline returns false if one of the range's versions can't be read.
func (r versionRange) timeline(e Ecosystem) (t timeline, ok bool) {
	unlimited := false
	for _, ev := range r.Events {
		if ev.Introduced == "0" {
			t.fromStart, ev.Introduced = true, ""
		}
		if strings.Contains(ev.Limit, "*") {
			unlimited, ev.Limit = true, ""
		}
		// An event should have one key, but one with two has a clear meaning.
		for kind, text := range []string{ev.Introduced, ev.Fixed, ev.LastAffected, ev.Limit} {
			if text == "" {
				continue
			}
			v := e.parseBound(text)
			switch {
			case v == nil:
				return t, false
			case kind == 3:
				t.limits = append(t.limits, v)
			default:
				t.points = append(t.points, point{v, kind == 0, kind == 1, kind == 2})
			}
		}
	}
	if unlimited {
		t.limits = nil
	}
	t.points = joinPoints(t.points)
	return t, true
}

// joinPoints sorts points, and leaves one for each version.
func joinPoints(points []point) (joined []point) {
	slices.SortFunc(points, func(a, b point) int { return a.version.Compare(b.version) })
	for _, p := range points {
		if len(joined) == 0 || joined[len(joined)-1].version.Compare(p.version) != 0 {
			joined = append(joined, p)
		}
		last := &joined[len(joined)-1]
		last.introduced = last.introduced || p.introduced
		last.fixed = last.fixed || p.fixed
		last.lastAffected = last.lastAffected || p.lastAffected
	}
	return joined
}

// includes judges v, which is nil for a version that can't be read.
func (r versionRange) includes(e Ecosystem, v *semver.Version) verdict {
	if !r.isOfVersions() {
		return unaffected
	}
	t, ok := r.timeline(e)
	switch {
	case ok && t.fromStart && len(t.points)+len(t.limits) == 0:
		return isAffected
	case !ok || v == nil:
		return undecided
	case t.includes(v):
		return isAffected
	}
	return unaffected
}

func (t timeline) includes(v *semver.Version) bool {
	isAbove := func(limit *semver.Version) bool { return limit.Compare(v) > 0 }
	if len(t.limits) > 0 && !slices.ContainsFunc(t.limits, isAbove) {
		return false
	}
	inside := t.fromStart
	for _, p := range t.points {
		order := v.Compare(p.version)
		ends := p.fixed || p.lastAffected
		switch {
		case order < 0:
			return inside
		case order == 0 && p.lastAffected && !p.fixed:
			return inside || p.introduced
		case p.introduced != ends:
			// With both, one span ends where the next begins, or a span ends where it begins. Neither changes
			// anything for later versions.
			inside = p.introduced
		}
	}
	return inside
}

// fixFor returns the first version after p's that the record names as fixed and does not affect, or "".
func (r *record) fixFor(p Package) string {
	pinned := p.Ecosystem.parse(p.Version)
	if pinned == nil {
		return ""
	}
	var fixes []string
	for _, a := range r.entriesFor(p) {
		for _, span := range a.Ranges {
			for _, ev := range span.Events {
				v := p.Ecosystem.parse(ev.Fixed)
				if span.isOfVersions() && v != nil && v.Compare(pinned) > 0 && isPlain(ev.Fixed, "-_.+!") {
					fixes = append(fixes, ev.Fixed)
				}
			}
		}
	}
	slices.SortFunc(fixes, func(a, b string) int { return p.Ecosystem.parse(a).Compare(p.Ecosystem.parse(b)) })
	for _, p.Version = range fixes[:min(len(fixes), maxFixes)] {
		if r.affects(p) != isAffected {
			return p.Version
		}
	}
	return ""
}

// maxFixes bounds the work for a record with a great many ranges.
const maxFixes = 20
