package policy

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile/internal/glob"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// Windows gives a file a second, short name, such as DOCUME~1 for Documents. Only the disk knows which long name that
// stands for, and it can change before the server looks. So a rule takes it for each name that it could come from.

var (
	shortName = lazyregexp.New(`^([^ ./\\*?\[\]{}:]{0,6})~([0-9]{1,7})(?:\.([^ ./\\*?\[\]{}:]{1,3}))?$`)
	// Where names collide, or have too few plain letters, a hash takes the place of all but the first two.
	hashAtEnd = lazyregexp.New(`[0-9a-f]{4}$`)
)

func isShort(name string) bool { return strings.Contains(name, "~") && shortName().MatchString(name) }

// longNames returns the regular expression of what a folded name may stand for.
func longNames(name string) string {
	if !isShort(name) {
		return regexp.QuoteMeta(name)
	}
	parts := shortName().FindStringSubmatch(name)
	stem, number, extension := parts[1], parts[2], parts[3]
	start := hashAtEnd().ReplaceAllString(stem, "")
	withDots, withoutDots := spelledOut(start, ""), spelledOut(start, ".")
	if isCut := start != stem || len(stem)+len(number) >= 7; isCut {
		withDots, withoutDots = withDots+`[^/]*`, withoutDots+`[^/.]*`
	}
	long := withDots + `\.` + spelledOut(extension, ".") + `[^/.]*`
	if extension == "" { // the long name has none either, or one with no plain letter
		long = `[. ]*` + withoutDots + `|` + withDots + `\.` + spelledOut("", ".")
	}
	return `(?:` + regexp.QuoteMeta(name) + `|` + long + `)`
}

// spelledOut returns the expression of the texts that shorten to a part of a short name, and have none of the
// characters in without. Shortening drops or replaces all but plain letters and digits, and may respell other letters.
func spelledOut(part, without string) string {
	dropped := `[^/a-z0-9` + without + `]*`
	expr := dropped
	for _, r := range part {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			expr += `[` + string(r) + `\x{80}-\x{10FFFF}]` + dropped
		}
	}
	return expr
}

// withShortNames extends the test of a folded pattern to short names, in the text and in the pattern itself.
func withShortNames(pattern string, fits func(string) bool) func(string) bool {
	const maxPath = 4 << 10
	inPattern := strings.Contains(pattern, "/") && hasShort(pattern)
	expr := sync.OnceValue(func() string { return expressionOf(pattern, inPattern) })
	return func(text string) bool {
		switch {
		case fits(text):
			return true
		case !inPattern && !hasShort(text) || strings.ContainsAny(text, "\"<>|\n"): // no file has such a name
			return false
		case len(text) > maxPath:
			return true
		}
		names := strings.Split(strings.ToValidUTF8(text, "\uFFFD"), "/")
		for i, name := range names {
			names[i] = longNames(name)
		}
		return glob.Overlap(expr(), strings.Join(names, "/"))
	}
}

func hasShort(path string) bool {
	return strings.Contains(path, "~") && slices.ContainsFunc(strings.Split(path, "/"), isShort)
}

func expressionOf(pattern string, hasShortNames bool) string {
	const standIn = "\uE000" // for private use
	var long []string
	names := strings.Split(pattern, "/")
	for i, name := range names {
		if hasShortNames && isShort(name) {
			names[i], long = standIn, append(long, longNames(name))
		}
	}
	expr, err := glob.Expression(strings.Join(names, "/"))
	if err != nil {
		return regexp.QuoteMeta(pattern)
	}
	for _, choices := range long {
		expr = strings.Replace(expr, standIn, choices, 1)
	}
	return expr
}

// cutShortFolder is [strings.CutPrefix] for a folded path that may spell the folder with short names.
func cutShortFolder(path, folder string) (below string, isBelow bool) {
	below = path
	for name := range strings.SplitSeq(folder, "/") {
		first, rest, goesOn := strings.Cut(below, "/")
		if !goesOn || first != name && (!isShort(first) || !glob.Overlap(longNames(first), longNames(name))) {
			return path, false
		}
		below = rest
	}
	return below, true
}

// coversLongNames reports whether a value passes whatever its short names stand for, also once it is decoded.
func (p permission) coversLongNames(value string) bool {
	return !slices.ContainsFunc(spellings(value), func(text string) bool {
		hidden := withUnknownNames(text, p.pattern)
		return hidden != text && !p.coversText(hidden)
	})
}

// withUnknownNames hides each short name that a pattern doesn't have itself. Only * and ** then match it, since a rule
// that allows *.htm must not pass REPORT~1.HTM, which may be report.html.
func withUnknownNames(value, pattern string) string {
	names := strings.Split(strings.ReplaceAll(value, `\`, "/"), "/")
	if !slices.ContainsFunc(names, isShort) || !strings.ContainsAny(value, `./\`) { // as in git's HEAD~1
		return value
	}
	for i, name := range names {
		if isShort(name) && !slices.Contains(strings.Split(pattern, "/"), name) {
			names[i] = ".\uE000"
		}
	}
	return strings.Join(names, "/")
}
