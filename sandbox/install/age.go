package install

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/render/problem"
)

// An AgeCheck has one server's resolving pass over young releases, and keeps what there is to say about that.
//
// npm and uv first pick as the user's own settings have it, so a stricter limit there still holds. Where their pick is
// young, an older release takes its place. Where none can, the young one is taken for the moment, and [AgeCheck.judge]
// decides whether it may stay. A nil AgeCheck allows any age.
type AgeCheck struct {
	min     lockfile.Age
	started time.Time
	pinned  []string // NAME@VERSION of each release that is pinned already, and so counts as old enough
	typed   []string // the names of the packages whose exact version the command has
	// isExact says that the command fixes some code, which may then have the young releases that it needs.
	isExact bool
	main    string // the name of the server's own package

	pinnedHashes []string // of the wheels that are pinned already

	judged       []pick
	gainedWheels []string // each "NAME VERSION" of which a wheel was passed over
}

// A pick is what became of one package whose newest fitting release was young, or had no time.
type pick struct {
	Name          string
	Newest, Taken datedVersion
	Deprecated    bool        // Taken is, and Newest is not
	Young         []time.Time // of all the package's young releases
	// Unsure says that the registry dates Newest but not the release before it, as mirrors do that date downloads.
	Unsure bool
}

type datedVersion struct {
	Version string
	Time    time.Time // zero if unknown
}

// siblingDelay is how long a monorepo may take to publish all packages of one release.
const siblingDelay = 10 * time.Minute

var isFixedRef = lazyregexp.Matcher(`^([0-9a-f]{7,64}|v?\d+\.\d+.*)$`)

// NewAgeCheck returns the check for resolving r, whose present pins it leaves alone. It returns nil for no minimum.
func NewAgeCheck(minimum lockfile.Age, r launcher.Request, pinned []lockfile.Package) *AgeCheck {
	if minimum == 0 {
		return nil
	}
	a := &AgeCheck{min: minimum, started: time.Now(), main: r.Name, pinned: []string{}, typed: []string{}}
	for _, p := range pinned {
		if isFromRegistry(p) && r.Python == (p.Path == "") {
			a.pinned = append(a.pinned, registryName(p)+"@"+p.Version)
			a.pinnedHashes = append(a.pinnedHashes, p.Hashes...)
		}
	}
	targets := append([]string{r.Name + "@" + r.Spec}, r.With...)
	if r.Python {
		a.main, targets[0] = normalName(r.Name), r.Name+r.Spec
	}
	for _, target := range targets {
		name, spec := launcher.CutNpmSpec(target)
		isExact := exactVersion(strings.TrimLeft(spec, "=v"))
		if r.Python {
			at := strings.IndexAny(target+" ", "[=<>!~; ")
			versions, _, _ := strings.Cut(target[at:], ";")
			name, isExact = normalName(target[:at]), strings.Contains(versions, "==") && !strings.Contains(versions, "*")
		}
		if isExact {
			a.typed = append(a.typed, name)
		}
	}
	a.isExact = len(a.typed) > 0 || isFixedRef(r.Git.Ref)
	return a
}

// Picked says that no person typed the server's exact version, so all of its tree must be old enough.
func (a *AgeCheck) Picked() {
	if a != nil {
		a.typed, a.isExact = slices.DeleteFunc(a.typed, func(name string) bool { return name == a.main }), false
	}
}

func isFromRegistry(p lockfile.Package) bool { return p.URL == "" && p.Commit == "" && !p.Bundled }

// registryName returns the name under which a registry or an index has the package.
func registryName(p lockfile.Package) string {
	if p.Name == "" && strings.Contains(p.Path, modules) {
		return folderName(p)
	}
	return p.Name
}

// waitsFor reports whether a release is too young to be picked.
func (a *AgeCheck) waitsFor(name string, v datedVersion) bool {
	return isYoung(v.Time, time.Duration(a.min)) && !a.isPinned(name, v.Version)
}

func (a *AgeCheck) isPinned(name, version string) bool {
	return slices.Contains(a.pinned, name+"@"+version)
}

// judge takes the picks that led to packages, and fails if a young release is among those without good reason.
func (a *AgeCheck) judge(picks []pick, packages []lockfile.Package) error {
	has := map[string]bool{}
	for _, p := range packages {
		has[registryName(p)+"@"+p.Version] = true
	}
	isStamped := slices.ContainsFunc(picks, a.showsStamping)
	isMain := func(p pick) bool { return p.Name == a.main }
	rank := func(p pick) string {
		if isMain(p) {
			return ""
		}
		return p.Name
	}
	slices.SortStableFunc(picks, func(p, q pick) int { return strings.Compare(rank(p), rank(q)) })
	for _, p := range picks {
		isKnown := func(q pick) bool { return q.Name == p.Name && q.Taken.Version == p.Taken.Version }
		if !has[p.Name+"@"+p.Taken.Version] || slices.ContainsFunc(a.judged, isKnown) {
			continue
		}
		// A package that has just come of age may have a sibling that was published moments after it.
		isAlmostOld := time.Since(p.Taken.Time) > time.Duration(a.min)-min(siblingDelay, time.Duration(a.min)/10)
		switch {
		case isMain(p) && p.Deprecated:
			return a.refuse(p.Name, p.Newest, "the older ones are deprecated")
		case !a.waitsFor(p.Name, p.Taken) || slices.Contains(a.typed, p.Name):
		case p.Unsure || isStamped:
			p.Unsure = true
		case isMain(p) || !a.isExact && !isAlmostOld:
			return a.refuse(p.Name, p.Taken, "no older release fits")
		}
		a.judged = append(a.judged, p)
	}
	return nil
}

// showsStamping reports whether a package's times are those at which a mirror first fetched it: either this very run
// made them, or several releases have the same. That matters only where no older release fits.
func (a *AgeCheck) showsStamping(p pick) bool {
	if !a.waitsFor(p.Name, p.Taken) {
		return false
	}
	isOwnDoing := !p.Taken.Time.Before(a.started.Truncate(time.Second)) && time.Until(p.Taken.Time) < 2*time.Second
	together := 0
	for _, when := range p.Young {
		if when.Sub(p.Taken.Time).Abs() <= time.Second {
			together++
		}
	}
	return isOwnDoing || together >= 3
}

func (a *AgeCheck) refuse(name string, v datedVersion, why string) error {
	ready := v.Time.Add(time.Duration(a.min))
	what := name
	if name != a.main {
		what = "the dependency " + name
	}
	e := problem.New("%s %s is %s, and %s; releases wait %s", what, v.Version, ageOf(v), why, a.min).
		Hint("it will be old enough in %s, at %s", lockfile.Roughly(time.Until(ready)+time.Minute),
			ready.Add(time.Minute).UTC().Format("2006-01-02 15:04 UTC"))
	if name == a.main {
		return e.Hint("to take it now, ask for exactly version %s, or run this command again with --min-age 0", v.Version)
	}
	return e.Hint("to take it now, ask for an exact version of the server, or run this command again with --min-age 0")
}

// Unchecked reports whether the age of some release couldn't be learnt.
func (a *AgeCheck) Unchecked() bool {
	return a != nil && slices.ContainsFunc(a.judged, a.isUnchecked)
}

func (a *AgeCheck) isUnchecked(p pick) bool {
	return p.Unsure || p.Taken.Time.IsZero() && !a.isPinned(p.Name, p.Taken.Version)
}

// Notes says what was passed over, and which young releases were taken.
func (a *AgeCheck) Notes() (notes []string) {
	if a == nil {
		return nil
	}
	var passed, needed []string
	for _, p := range a.judged {
		switch {
		case a.isUnchecked(p):
		case a.waitsFor(p.Name, p.Taken) && slices.Contains(a.typed, p.Name):
			notes = append(notes, fmt.Sprintf("%s %s is %s; it was taken because the command names that version",
				p.Name, p.Taken.Version, ageOf(p.Taken)))
		case a.waitsFor(p.Name, p.Taken):
			needed = append(needed, p.Name+" "+p.Taken.Version)
		case p.Taken.Version == p.Newest.Version:
		case p.Name == a.main:
			notes = append(notes, fmt.Sprintf("%s; releases wait %s, and --min-age 0 takes any", a.passedOver(p), a.min))
		case a.warning(p) != "" || !a.waitsFor(p.Name, p.Newest): // or it went back since its own dependency is young
			notes = append(notes, a.passedOver(p))
		default:
			passed = append(passed, p.Name+" "+p.Newest.Version)
		}
	}
	if len(needed) > 0 {
		notes = append(notes, fmt.Sprintf("took dependencies younger than %s, since no older release fits: %s",
			a.min, briefly(needed)))
	}
	if len(passed) > 0 {
		notes = append(notes, fmt.Sprintf("passed over dependencies younger than %s: %s", a.min, briefly(passed)))
	}
	if len(a.gainedWheels) > 0 {
		notes = append(notes, fmt.Sprintf("passed over wheels that were added in the last %s to %s",
			a.min, briefly(a.gainedWheels)))
	}
	return notes
}

func (a *AgeCheck) passedOver(p pick) string {
	why := "is " + ageOf(p.Newest)
	if !a.waitsFor(p.Name, p.Newest) {
		why = "needs a young release"
	}
	return fmt.Sprintf("passed over %s %s, which %s, for %s%s",
		p.Name, p.Newest.Version, why, p.Taken.Version, a.warning(p))
}

// warning says how the release that was taken differs from what a person expects of a short wait.
func (a *AgeCheck) warning(p pick) string {
	major := func(v datedVersion) string { return strings.Split(v.Version, ".")[0] }
	published := " from " + p.Taken.Time.UTC().Format(time.DateOnly)
	switch {
	case a.isPinned(p.Name, p.Taken.Version):
		return ""
	case p.Deprecated:
		return ", a DEPRECATED release" + published
	case major(p.Taken) != major(p.Newest) && len(major(p.Taken)) < len("2025"): // a year is no major version
		return ", an OLDER MAJOR VERSION" + published
	case p.Name == a.main && time.Since(p.Taken.Time) > 365*24*time.Hour:
		return ", a much older release" + published
	}
	return ""
}

func ageOf(v datedVersion) string {
	if time.Since(v.Time) < time.Minute {
		return "brand new"
	}
	return lockfile.Roughly(time.Since(v.Time)) + " old"
}

func briefly(names []string) string {
	const shown = 4
	names = slices.Compact(names)
	if len(names) <= shown+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
