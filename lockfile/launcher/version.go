package launcher

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

var (
	exactNpm    = lazyregexp.New(`^=?v?(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)$`)
	exactPython = lazyregexp.New(`^===?v?(\d[\w.+!-]*)$`)
	isNpmTag    = lazyregexp.Matcher(`^([a-uwyzA-WYZ]|[vxX][A-Za-z_-])[\w.-]*$`)
)

// Exact returns the one version that the line asks for. It returns "" for a range, a tag, or no version.
func (r Request) Exact() string {
	pattern := exactNpm
	if r.Python {
		pattern = exactPython
	}
	if found := pattern().FindStringSubmatch(r.Spec); found != nil {
		return found[1]
	}
	return ""
}

// Tag returns the npm tag that the line follows, which is "latest" if it names no version. Otherwise it returns "".
func (r Request) Tag() string {
	if r.Python || !isNpmTag(r.Spec) {
		return ""
	}
	return r.Spec
}

// At returns the request for exactly that version.
func (r Request) At(version string) Request {
	r.Spec = version
	if r.Python {
		r.Spec = "==" + version
	}
	return r
}

// WithVersion returns a command with another exact version of its package, and every other byte as it was.
// It reports false if the command has no exact version, or the new one isn't valid there.
func WithVersion(command []string, version string) ([]string, bool) {
	want, isPackage, _ := Parse(command)
	old := want.Exact()
	if !isPackage || old == "" {
		return nil, false
	}
	want.Spec = strings.TrimSuffix(want.Spec, old) + version
	// The same digits may stand in a name, an argument or another package, so the parser says which are meant.
	for i, word := range command {
		for at := range len(word) {
			rest, isThere := strings.CutPrefix(word[at:], old)
			if !isThere {
				continue
			}
			changed := slices.Clone(command)
			changed[i] = word[:at] + version + rest
			if got, _, _ := Parse(changed); reflect.DeepEqual(got, want) && got.Exact() == version {
				return changed, true
			}
		}
	}
	return nil, false
}

// OnlyVersionDiffers reports whether two commands run the same package with the same arguments.
func OnlyVersionDiffers(before, after []string) bool {
	a, wasPackage, _ := Parse(before)
	b, isPackage, _ := Parse(after)
	a.Spec = b.Spec
	// A package such as tsx or mcp-remote runs whatever its arguments name.
	return wasPackage && isPackage && a.SameCode(b) && a.Bin == b.Bin && slices.Equal(a.Args, b.Args)
}

// ImageTag returns the tag in an image's name, or "".
func ImageTag(image string) string {
	named, _, _ := strings.Cut(image, "@")
	return strings.TrimPrefix(named[len(Repository(image)):], ":")
}

// A versionTag is a tag of an image or of a git repository, such as v1.2-alpine.
type versionTag struct {
	prefix, suffix string
	numbers        []string
}

var (
	versionTagParts = lazyregexp.New(`^((?:[A-Za-z]+[-_])*v?)(\d+(?:\.\d+)*)([-_][\w.-]+)?$`)
	// A lone number is a major version or a date. Any other may be a commit's hash that has no letter.
	isLoneVersion = lazyregexp.Matcher(`^(\d{1,4}|20\d\d[01]\d[0-3]\d)$`)
)

func parseVersionTag(tag string) (versionTag, bool) {
	found := versionTagParts().FindStringSubmatch(tag)
	if found == nil {
		return versionTag{}, false
	}
	numbers := strings.Split(found[2], ".")
	return versionTag{found[1], found[3], numbers}, len(numbers) > 1 || isLoneVersion(numbers[0])
}

// IsVersionTag reports whether [NewestTag] can compare a tag with others.
func IsVersionTag(tag string) bool {
	_, ok := parseVersionTag(tag)
	return ok
}

// NewestTag returns the highest version among the tags that have the form of current, or else current itself.
// The form is the text around the numbers, and their count: 1.2-slim leads to 2.0-slim, never to 2.0 or 2.0.1-slim.
func NewestTag(current string, tags []string) string {
	form, ok := parseVersionTag(current)
	if !ok {
		return current
	}
	newest, highest := current, form.numbers
	for _, tag := range tags {
		other, ok := parseVersionTag(tag)
		sameForm := ok && other.prefix == form.prefix && other.suffix == form.suffix &&
			len(other.numbers) == len(form.numbers) &&
			len(other.numbers[0]) <= len(form.numbers[0])+1 // a date or a build's number doesn't follow version 2
		if sameForm && slices.CompareFunc(other.numbers, highest, compareDigits) > 0 {
			newest, highest = tag, other.numbers
		}
	}
	return newest
}

func compareDigits(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
