package install

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// An old release can gain a wheel that uv prefers to its first ones, and so get new code with no new version.

// uploadTime is how long the wheels that are published together may take to arrive.
const uploadTime = time.Hour

// lateHashes returns the hashes of the young wheels that were added to a release, where an earlier wheel does as well.
// One for a new platform is kept: nothing can take its place, and a mirror may date each file by its first download.
func (a *AgeCheck) lateHashes(wheels []listedWheel, first time.Time) (hashes []string) {
	isLate := func(w listedWheel) bool {
		isAdded := w.Time.Sub(first) > uploadTime && !slices.Contains(a.pinnedHashes, "sha256:"+w.Hashes.SHA256)
		return isAdded && isYoung(believed(w.Time), time.Duration(a.min))
	}
	for _, w := range wheels {
		if isLate(w) && slices.ContainsFunc(wheels, func(old listedWheel) bool { return !isLate(old) && old.rivals(w) }) {
			hashes = append(hashes, "sha256:"+w.Hashes.SHA256)
		}
	}
	return hashes
}

// withoutLate takes those hashes out of the pins. uv then installs the best wheel among the rest.
func (a *AgeCheck) withoutLate(packages []lockfile.Package, late []string) []lockfile.Package {
	for i, p := range packages {
		kept := slices.DeleteFunc(slices.Clone(p.Hashes), func(hash string) bool { return slices.Contains(late, hash) })
		if len(kept) > 0 && len(kept) < len(p.Hashes) {
			packages[i].Hashes, a.gainedWheels = kept, append(a.gainedWheels, p.Name+" "+p.Version)
		}
	}
	return packages
}

var systemVersion = lazyregexp.New(`(linux|macosx)[\d_]*`)

// rivals reports whether the wheel suits some Python, system and processor that the other is made for.
func (w listedWheel) rivals(other listedWheel) bool {
	abis, platforms := w.tags()
	otherAbis, otherPlatforms := other.tags()
	return slices.ContainsFunc(abis, func(abi string) bool {
		return abi == "none" || abi == "abi3" || slices.Contains(otherAbis, abi)
	}) && slices.ContainsFunc(platforms, func(platform string) bool {
		return platform == "any" || slices.Contains(otherPlatforms, platform)
	})
}

// tags returns the wheel's ABIs, and its platforms without the system's version.
func (w listedWheel) tags() (abis, platforms []string) {
	address, _ := url.Parse(w.URL)
	name := cmp.Or(w.Name, path.Base(cmp.Or(address, &url.URL{}).Path))
	parts := strings.Split("-"+strings.ToLower(strings.TrimSuffix(name, ".whl")), "-")
	platform := systemVersion().ReplaceAllString(parts[len(parts)-1], "$1")
	platform = strings.ReplaceAll(platform, "universal2", "arm64.macosxx86_64")
	return strings.Split(parts[len(parts)-2], "."), strings.Split(platform, ".")
}
