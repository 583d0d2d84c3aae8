package policy

import (
	"encoding/hex"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/internal/glob"
)

// A restriction holds the patterns of a rule that denies or asks. All but fitsExactly take folded text.
type restriction struct {
	// Any word can be a relative path, so only a pattern that is a path sees where it would lead.
	fits, fitsPath, fitsInRoot func(string) bool
	fitsExactly                func(string) bool // folded, [!a-z] would match less
	root, home                 string
	patterns, bases            []string
	isOfFiles                  bool
}

func (p Places) restriction(written []string) restriction {
	var patterns, absolute, relative, withSets []string
	for _, pattern := range written {
		patterns = append(patterns, p.variants(pattern)...)
	}
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "/") {
			absolute = append(absolute, pattern)
		} else if strings.Contains(pattern, "/") {
			relative = append(relative, pattern)
		}
		if strings.Contains(pattern, "[") {
			withSets = append(withSets, pattern)
		}
	}
	compile := func(pattern string) func(string) bool {
		if cagepath.Differs {
			return withShortNames(fold(pattern), glob.Compile(fold(pattern), false))
		}
		return glob.Compile(fold(pattern), false)
	}
	isOfFiles := slices.ContainsFunc(slices.Concat(absolute, relative), func(pattern string) bool {
		return !strings.Contains(strings.TrimPrefix(pattern, "file://"), "://")
	})
	return restriction{
		fits: anyOf(patterns, compile), fitsPath: anyOf(absolute, compile), fitsInRoot: anyOf(relative, compile),
		fitsExactly: anyOf(withSets, func(pattern string) func(string) bool { return glob.Compile(pattern, false) }),
		root:        fold(p.Root), home: fold(p.Home), bases: p.bases(), patterns: patterns, isOfFiles: isOfFiles,
	}
}

// anyReading returns the test of a rule that restricts. It ignores case, and * matches across slashes.
func (p Places) anyReading(written []string) func(value string) bool {
	return p.readAgainst(p.restriction(written))
}

func (p Places) readAgainst(r restriction) func(value string) bool {
	isOtherContent := p.otherContent(r.patterns)
	return func(value string) bool {
		return slices.ContainsFunc(p.withWindowsReadings(p.spellings(value)), func(text string) bool {
			if isOtherContent(text) {
				return false
			}
			folded := fold(text)
			return r.fitsExactly(text) || r.fits(folded) || r.fitsAsPath(folded) ||
				slices.ContainsFunc(readURL(folded), r.fitsAsURL) || r.isOfFiles && mayBeAnyFile(folded)
		})
	}
}

func (r restriction) fitsAsPath(name string) bool {
	if r.home != "" && (name == "~" || strings.HasPrefix(name, "~/")) {
		name = r.home + name[1:]
	}
	name = path.Clean(name)
	// Enough ".." lead to the top from wherever the server starts.
	if r.fits(name) || strings.HasPrefix(name, "../") && r.fitsPath(path.Join("/", name)) {
		return true
	}
	bases := r.bases
	if path.IsAbs(name) {
		bases = bases[:1]
	}
	return slices.ContainsFunc(bases, func(base string) bool {
		full := name
		if !path.IsAbs(name) {
			full = path.Join(base, name)
		}
		inRoot, isInRoot := strings.CutPrefix(full, r.root+"/")
		if cagepath.Differs && !isInRoot {
			inRoot, isInRoot = cutShortFolder(full, r.root)
		}
		return r.fitsPath(full) ||
			isInRoot && r.root != "" && inRoot != name && (r.fitsInRoot(inRoot) || base == r.root && r.fits(inRoot))
	})
}

func (r restriction) fitsAsURL(u url) bool {
	u.path = fold(u.path) // which was decoded since
	file := cagepath.FromURL(u.path)
	if u.scheme == "file" && (r.fits("file://"+file) || r.fitsAsPath(file) || r.fitsAsPath("/"+u.host+u.path)) {
		return true
	}
	anyPort, _ := cutPort(u.host)
	query, _, _ := strings.Cut(u.rest, "#")
	return r.fits(u.String()) || slices.ContainsFunc(slices.Compact([]string{u.host, anyPort}), func(host string) bool {
		bare := u.scheme + "://" + host + strings.TrimSuffix(u.path, "/")
		return slices.ContainsFunc([]string{bare, bare + "/", bare + query, bare + "/" + query}, r.fits)
	})
}

// everyReading returns the test of a rule that allows. In a pattern with a slash, only ** matches across one.
func (p Places) everyReading(written []string) func(value string) bool {
	return anyOf(written, func(whole string) func(string) bool {
		isPath := strings.Contains(whole, "/") || strings.HasPrefix(whole, "~") || strings.Contains(whole, "${root}")
		return anyOf(glob.Alternatives(whole), func(pattern string) func(string) bool {
			expanded := p.expand(pattern)
			fits := anyOf(slices.Compact([]string{expanded, plainURL(expanded)}), func(spelling string) func(string) bool {
				return glob.Compile(endingInSlash(spelling, "{,/}"), isPath)
			})
			return permission{expanded, fits, isPath, strings.HasPrefix(pattern, "./")}.covers
		})
	})
}

// A permission is one pattern of a rule that allows.
type permission struct {
	pattern         string
	fits            func(string) bool
	isPath, isLocal bool // the latter was written with ./
}

func (p permission) covers(value string) bool {
	if !cagepath.Differs {
		return p.coversText(value)
	}
	if cagepath.IsMapped(strings.TrimPrefix(p.pattern, "file://")) {
		value = cagepath.Argument(value)
	}
	return p.coversText(value) && p.coversLongNames(value) &&
		(!cagepath.IsMapped(value) || p.coversText(plainNames(value)))
}

func (p permission) coversText(value string) bool {
	if value == p.pattern || !p.isPath && !p.fits(value) {
		return p.fits(value)
	}
	return !slices.ContainsFunc(spellings(value), func(text string) bool {
		climbs := slices.Contains(strings.Split(text, "/"), "..")
		if !p.isPath {
			return climbs && !p.fits(path.Clean(text))
		}
		if urls := readURL(text); urls != nil {
			return p.isLocal || slices.ContainsFunc(urls, p.misfits)
		}
		if strings.HasPrefix(text, "~") && (climbs || p.isLocal) || (path.IsAbs(text) || namesDrive(text)) && p.isLocal {
			return true
		}
		// "**" would match a leading "..", which leads anywhere.
		text = path.Clean(text)
		return !p.fits(text) || strings.HasPrefix(text+"/", "../") && !strings.HasPrefix(p.pattern, "../")
	})
}

// misfits also keeps a query or a fragment from supplying the end that the pattern wants of the path, and a port that
// of the host.
func (p permission) misfits(u url) bool {
	short := u
	short.rest, _, _ = strings.Cut(u.rest, "#")
	if !strings.Contains(p.pattern, "?") {
		short.rest = ""
	}
	_, port := cutPort(u.host)
	isOdd := defaultPorts[u.scheme] != "" && (strings.ContainsAny(u.host, "#?/") || strings.Trim(port, "0123456789") != "")
	return isOdd || !p.fits(u.String()) || !strings.Contains(p.pattern, "#") && !p.fits(short.String())
}

func fold(text string) string {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return strings.ToLower(strings.ToUpper(norm.NFC.String(text)))
		}
	}
	return strings.ToLower(text)
}

func dropBreaks(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "\t", ""), "\r", ""), "\n", "")
}

// spellings returns the value, and what it becomes to a server that decodes, trims or cuts it.
func spellings(value string) []string {
	all := []string{value}
	for _, respell := range []func(string) string{
		unescape, unescape, unescape,
		func(text string) string {
			text, _, _ = strings.Cut(text, "\x00")
			return text
		},
		func(text string) string { // as URL parsers do
			return dropBreaks(strings.TrimSpace(strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })))
		},
		func(text string) string { return strings.ReplaceAll(text, `\`, "/") },
	} {
		for _, text := range all {
			if other := respell(text); !slices.Contains(all, other) {
				all = append(all, other)
			}
		}
	}
	return all
}

// unescape decodes each %XX, and leaves any other percent sign.
func unescape(text string) string { return unescapeWith(text, func(b string) string { return b }) }

func unescapeWith(text string, spell func(decoded string) string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for {
		before, after, found := strings.Cut(text, "%")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		if decoded, err := hex.DecodeString(after[:min(2, len(after))]); err == nil && len(decoded) == 1 {
			out.WriteString(spell(string(decoded)))
			text = after[2:]
		} else {
			out.WriteByte('%')
			text = after
		}
	}
}

// expand fills in ${root} and a leading home folder, and drops what a cleaned path never has.
func (p Places) expand(pattern string) string {
	pattern = strings.ReplaceAll(strings.TrimPrefix(pattern, "./"), "${root}", glob.Quote(p.Root))
	for _, home := range []string{"~", "$HOME", "${HOME}", "${home}"} {
		if p.Home != "" && strings.HasPrefix(pattern+"/", home+"/") {
			pattern = glob.Quote(p.Home) + pattern[len(home):]
		}
	}
	pattern = patternInCage(pattern)
	if plain := pattern[:strings.IndexAny(pattern+"*", "*?[{")]; strings.HasPrefix(plain, "/") {
		folder := plain[:strings.LastIndexByte(plain, '/')+1]
		pattern = strings.TrimSuffix(path.Clean(folder), "/") + "/" + pattern[len(folder):]
	}
	return pattern
}

// endingInSlash puts ending in place of a pattern's last slash, if it ends in one.
func endingInSlash(pattern, ending string) string {
	if len(pattern) > 1 && strings.HasSuffix(pattern, "/") && !strings.HasSuffix(pattern, `\/`) {
		return pattern[:len(pattern)-1] + ending
	}
	return pattern
}

// plainURL spells a pattern for URLs as they are read: its host in ASCII, with no default port, and its path decoded.
func plainURL(pattern string) string {
	scheme, rest, isURL := strings.Cut(pattern, "://")
	if !isURL {
		return pattern
	}
	end := strings.IndexByte(rest+"/", '/')
	host := strings.TrimSuffix(rest[:end], ":"+defaultPorts[strings.ToLower(scheme)])
	return scheme + "://" + inASCII(host) + unescapeWith(rest[end:], glob.Quote)
}

// variants returns a restricting pattern as it is written, and as the values that it means are read.
func (p Places) variants(written string) (all []string) {
	for _, pattern := range glob.Alternatives(written) {
		pattern = p.expand(pattern)
		plain := plainURL(pattern)
		if (strings.HasPrefix(pattern, "../") || pattern == "") && written != "" && p.Root != "" { // the latter was "./"
			plain = p.expand("${root}/" + pattern)
		}
		all = append(all, endingInSlash(pattern, "/**"), endingInSlash(plain, "/**"))
	}
	return slices.Compact(all)
}

// bases returns the folders, folded.
func (p Places) bases() []string {
	bases := p.folders()
	for i, base := range bases {
		bases[i] = fold(base)
	}
	return bases
}

// folders returns those that a server may read a relative path from.
func (p Places) folders() []string {
	bases := []string{p.Root}
	for _, grant := range p.Grants {
		grant = cagepath.Of(strings.ReplaceAll(grant, "${root}", p.Root))
		if strings.HasPrefix(grant+"/", "~/") {
			grant = p.Home + grant[1:]
		} else if !path.IsAbs(grant) {
			grant = path.Join(p.Root, grant)
		}
		if !slices.Contains(bases, grant) {
			bases = append(bases, grant)
		}
	}
	return bases
}
