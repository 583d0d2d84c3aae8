package install

import (
	"context"
	"fmt"
	"slices"
	"time"

	"deps.dev/util/semver"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// uv's flag --exclude-newer refuses every file that has no time, and replaces the user's own limit. So uv resolves
// as usual, and only if it has picked young releases does it resolve again, with constraints against them.

// A pythonWait searches for a tree of releases that are old enough.
type pythonWait struct {
	*pythonResolver
	resolve    func() ([]lockfile.Package, error)
	firstFloor int
	catalog    *Catalog

	best  []lockfile.Package        // the last tree that resolved
	times map[string]time.Time      // by NAME@VERSION; zero if the index gives none
	young map[string][]datedVersion // by name
	late  []string                  // see [AgeCheck.lateHashes]
	// needed has the packages that can't do without a young release, and undated those whose release before it has no
	// time. unsure has those whose young release is taken for that reason.
	needed, undated, unsure map[string]bool
}

// maxRounds ends the search where an index can't be listed, and each round finds only the next young release.
const maxRounds = 30

// waitingOut is [pythonResolver.raisingFloor] with young releases passed over.
func (p *pythonResolver) waitingOut(
	ctx context.Context, resolve func() ([]lockfile.Package, error),
) ([]lockfile.Package, error) {
	p.excluded = nil
	firstFloor := p.floor
	newest, err := p.raisingFloor(resolve)
	if err != nil || p.age == nil {
		return newest, err
	}
	catalog, release := SharedCatalog()
	defer release()
	w := pythonWait{
		pythonResolver: p, resolve: resolve, firstFloor: firstFloor, catalog: catalog, best: newest,
		times: map[string]time.Time{}, young: map[string][]datedVersion{},
		needed: map[string]bool{}, undated: map[string]bool{}, unsure: map[string]bool{},
	}
	if err := w.date(ctx, newest); err != nil {
		return nil, err
	}
	for range maxRounds {
		names := w.findYoung(ctx)
		if len(names) == 0 {
			break
		}
		if err := w.passOver(ctx, names); err != nil {
			return nil, err
		}
	}
	return p.age.withoutLate(w.best, w.late), p.age.judge(w.picks(newest), w.best)
}

func (w *pythonWait) dated(p lockfile.Package) datedVersion {
	return datedVersion{p.Version, w.times[p.Name+"@"+p.Version]}
}

// date asks uv when the packages' first wheels were uploaded.
func (w *pythonWait) date(ctx context.Context, packages []lockfile.Package) error {
	var unknown []lockfile.Package
	isNew := func(hash string) bool { return !slices.Contains(w.age.pinnedHashes, hash) }
	for _, p := range packages {
		key := p.Name + "@" + p.Version
		if _, isKnown := w.times[key]; !isKnown && slices.ContainsFunc(p.Hashes, isNew) {
			unknown, w.times[key] = append(unknown, p), time.Time{}
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	listed, o, err := listReleases(ctx, w.dir, w.floor, unknown)
	if o.says("'--format", "'pylock.toml'") { // an old uv can't tell
		return nil
	}
	for _, release := range listed {
		key := release.Name + "@" + release.Version
		for _, wheel := range release.Wheels {
			w.times[key] = earlier(w.times[key], believed(wheel.Time))
		}
		w.late = append(w.late, w.age.lateHashes(release.Wheels, w.times[key])...)
	}
	return err
}

// findYoung returns the packages of the best tree that may yet get an older release, and learns their young releases.
func (w *pythonWait) findYoung(ctx context.Context) (names []string) {
	for _, p := range w.best {
		if !w.age.waitsFor(p.Name, w.dated(p)) || w.needed[p.Name] || slices.Contains(w.age.typed, p.Name) {
			continue
		}
		if w.young[p.Name] == nil {
			listing, _ := w.catalog.Releases(ctx, launcher.Request{Name: p.Name, Python: true}) // it only saves rounds
			for _, r := range listing.Releases {
				if v := (datedVersion{r.Version, r.Time}); w.age.waitsFor(p.Name, v) {
					w.young[p.Name] = append(w.young[p.Name], v)
				} else if semver.PyPI.Compare(r.Version, p.Version) < 0 {
					w.undated[p.Name] = r.Time.IsZero()
				}
			}
		}
		if !slices.ContainsFunc(w.young[p.Name], func(v datedVersion) bool { return v.Version == p.Version }) {
			w.young[p.Name] = append(w.young[p.Name], w.dated(p))
		}
		names = append(names, p.Name)
	}
	if slices.Contains(names, w.age.main) { // another release of it has other dependencies
		return []string{w.age.main}
	}
	return slices.Compact(names)
}

// passOver rules out the young releases of all these packages at once, or else of as many as it can.
func (w *pythonWait) passOver(ctx context.Context, names []string) error {
	if ok, err := w.try(ctx, names, time.Time{}); ok || err != nil {
		return err
	}
	if len(names) > 1 {
		half := len(names) / 2
		if err := w.passOver(ctx, names[:half]); err != nil {
			return err
		}
		return w.passOver(ctx, names[half:])
	}
	w.needed[names[0]], w.unsure[names[0]] = true, w.unsure[names[0]] || w.undated[names[0]]
	for _, limit := range w.limits(names[0]) {
		if ok, err := w.try(ctx, names, limit); ok || err != nil {
			return err
		}
	}
	return nil
}

// limits returns the times up to which to allow a package's young releases, in turn: first what was published with a
// version that the user typed, or else what has waited longest. The last step, which allows all, is left out.
func (w *pythonWait) limits(name string) (limits []time.Time) {
	var typedAt time.Time
	for _, p := range w.best {
		if when := w.dated(p).Time; slices.Contains(w.age.typed, p.Name) && when.After(typedAt) {
			typedAt = when
		}
	}
	young := slices.SortedFunc(slices.Values(w.young[name]), func(a, b datedVersion) int { return a.Time.Compare(b.Time) })
	for _, v := range young {
		if len(limits) == 0 || v.Time.After(limits[len(limits)-1]) {
			limits = append(limits, slices.MaxFunc(
				[]time.Time{v.Time.Add(time.Minute), typedAt.Add(siblingDelay)}, time.Time.Compare))
		}
	}
	if w.unsure[name] {
		return nil
	}
	return limits[:min(len(limits)-1, maxRounds)]
}

// try resolves without the named packages' young releases that came after limit, and keeps the result if it will do.
func (w *pythonWait) try(ctx context.Context, names []string, limit time.Time) (ok bool, err error) {
	excluded, floor := w.excluded, w.floor
	defer func() {
		if !ok {
			w.excluded, w.floor = excluded, floor
		}
	}()
	for _, name := range names {
		for _, v := range w.young[name] {
			if v.Time.After(limit) {
				w.excluded = append(slices.Clip(w.excluded), fmt.Sprint(name, "!=", v.Version))
			}
		}
	}
	w.floor = w.firstFloor
	packages, err := w.raisingFloor(w.resolve)
	if err != nil && w.last.failure != nil && w.last.says("No solution found") {
		return false, nil
	}
	if err == nil {
		err = w.date(ctx, packages)
	}
	if err != nil {
		return false, err
	}
	before := highestVersions(w.best)
	for name, p := range highestVersions(packages) {
		was, existed := before[name]
		switch {
		case !existed || was.Version == p.Version || w.age.isPinned(name, p.Version):
		case isPythonPrerelease(p.Version) && !isPythonPrerelease(was.Version) && w.r.Prerelease == "":
			return false, nil
		case w.dated(p).Time.IsZero() && slices.Contains(names, name):
			w.unsure[name] = true
			return false, nil
		}
	}
	w.best = packages
	return true, nil
}

// highestVersions returns one package for each name, though a tree may have one for each platform.
func highestVersions(packages []lockfile.Package) map[string]lockfile.Package {
	highest := map[string]lockfile.Package{}
	for _, p := range packages {
		if other, ok := highest[p.Name]; !ok || semver.PyPI.Compare(p.Version, other.Version) > 0 {
			highest[p.Name] = p
		}
	}
	return highest
}

// picks compares the best tree with the one that uv picked first.
func (w *pythonWait) picks(newest []lockfile.Package) (picks []pick) {
	first, highest := highestVersions(newest), highestVersions(w.best)
	for _, p := range w.best {
		one := pick{Name: p.Name, Newest: w.dated(p), Taken: w.dated(p), Unsure: w.unsure[p.Name]}
		for _, v := range w.young[p.Name] {
			one.Young = append(one.Young, v.Time)
		}
		was, existed := first[p.Name]
		if existed && p.Version == highest[p.Name].Version && semver.PyPI.Compare(was.Version, p.Version) > 0 {
			one.Newest = w.dated(was)
		}
		picks = append(picks, one)
	}
	return picks
}
