package install

import (
	"cmp"
	"slices"
	"time"

	"deps.dev/util/semver"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// A Choice says where a pin can move. A release with no Version stands for none.
type Choice struct {
	Next  Release // the newest that the line allows and that is old enough, if it is above the pin
	Young Release // a newer one that the line allows, once it is old enough
	Held  Release // a newer one that is outside the line's range, or is a prerelease that its tag now means
}

func versionsOf(r launcher.Request) semver.System {
	if r.Python {
		return semver.PyPI
	}
	return semver.NPM
}

// IsSetback reports whether a change of version goes backwards, or from a release to a prerelease.
func IsSetback(r launcher.Request, from, to string) bool {
	return versionsOf(r).Compare(to, from) < 0 || isPrerelease(r, to) && !isPrerelease(r, from)
}

func isPrerelease(r launcher.Request, version string) bool {
	if r.Python {
		return isPythonPrerelease(version)
	}
	v, err := semver.NPM.Parse(version)
	return err == nil && v.IsPrerelease()
}

// Pinned returns the release that equals a version, however that is spelled.
func (l Listing) Pinned(r launcher.Request, version string) (Release, bool) {
	i := slices.IndexFunc(l.Releases, func(x Release) bool { return versionsOf(r).Compare(x.Version, version) == 0 })
	if i < 0 {
		return Release{Version: version}, false
	}
	return l.Releases[i], true
}

// Choose finds the release to move to from the pinned version. An exact version in r is no limit, but a range or a
// tag is. The choice is never a setback, and passes over what its publisher has withdrawn.
func (l Listing) Choose(r launcher.Request, pinned string, minAge time.Duration) (c Choice) {
	above := func(x Release, version string) Release {
		if x.Version == "" || versionsOf(r).Compare(x.Version, version) <= 0 {
			return Release{}
		}
		return x
	}
	newest := func(releases []Release, minAge time.Duration) Release {
		return above(highestOf(releases, minAge), pinned)
	}
	offered := l.offered(r, pinned)
	allowed := offered
	if r.Exact() == "" && r.Tag() == "" && r.Spec != "" {
		limit, err := versionsOf(r).ParseConstraint(r.Spec)
		isOutside := func(x Release) bool { return err != nil || !limit.Match(x.Version) }
		allowed = slices.DeleteFunc(slices.Clone(offered), isOutside)
	}
	c.Next = newest(allowed, max(minAge, l.OwnAge))
	reached := cmp.Or(c.Next.Version, pinned)
	c.Young = above(newest(allowed, 0), reached)
	c.Held = above(newest(offered, 0), cmp.Or(c.Young.Version, reached))
	if tagged, _ := l.Find(l.Tags[r.Tag()]); tagged.Prerelease && !isPrerelease(r, pinned) && r.Tag() != "latest" {
		c.Held = above(tagged, reached)
	}
	return c
}

// highestOf returns the last release that is old enough. As in resolving, a young prerelease falls back only on a
// release or on its own kind.
func highestOf(releases []Release, minAge time.Duration) Release {
	for _, x := range slices.Backward(releases) {
		switch top := releases[len(releases)-1]; {
		case x.Prerelease && channel(x.Version) != channel(top.Version), x.Withdrawn && !top.Withdrawn:
		case !isYoung(x.Time, minAge):
			return x
		}
	}
	return Release{}
}

// offered returns the releases that a user of the pinned version would want to hear of, the lowest first.
func (l Listing) offered(r launcher.Request, pinned string) []Release {
	compare := versionsOf(r).Compare
	own, _ := l.Pinned(r, pinned)
	// An npm publisher says with a tag which release is meant for use. A pin may have been taken from beyond it.
	top := l.Tags[cmp.Or(r.Tag(), "latest")]
	hasTop := r.Tag() != "" || top != "" && compare(pinned, top) <= 0
	releases := slices.DeleteFunc(slices.Clone(l.Releases), func(x Release) bool {
		isWithdrawn := x.Withdrawn && (r.Python || !own.Withdrawn) // an npm package may be deprecated as a whole
		isFollowed := isPrerelease(r, pinned) && (r.Python || x.Version == top || channel(x.Version) == channel(pinned))
		return isWithdrawn || x.Prerelease && !isFollowed || hasTop && compare(x.Version, top) > 0
	})
	// A pin leaves the prereleases as soon as it can, unless its tag says otherwise.
	isWayOut := func(x Release) bool { return !x.Prerelease && compare(x.Version, pinned) > 0 }
	if r.Tag() == "" && r.Prerelease == "" && slices.ContainsFunc(releases, isWayOut) {
		return slices.DeleteFunc(releases, func(x Release) bool { return x.Prerelease })
	}
	return releases
}
