package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/internal/glob"
)

// A file has more names than its text shows: through a link, and on Windows through a drive, a share or a short name.
// Either the call or the rule may use such a name, so both are looked up, at each call.

// A Resolver lists the names of the file at an absolute path, with the file's own last. The file need not exist.
// It fails if it can't tell where the path leads, and with context.DeadlineExceeded if that takes too long.
type Resolver func(path string) ([]string, error)

// cageHome is a caged server's ~, which shows the grants in the user's home.
const cageHome = "/mcpcage/home"

// isContent is true for a long name that no file can have. It would be costly to match.
func isContent(name string) bool {
	return len(name) > maxPath && (!cagepath.Differs || strings.ContainsAny(name, "\"<>|\n"))
}

// mayNameFiles is false for the patterns of plain words, numbers and URLs, and for one that matches everything.
func mayNameFiles(written []string) bool {
	return slices.ContainsFunc(written, func(pattern string) bool {
		return strings.ContainsAny(pattern, "/.*?[~$") && strings.Trim(pattern, "*0123456789.") != "" &&
			!strings.Contains(strings.ReplaceAll(pattern, "file://", ""), "://")
	})
}

// A lead is a path that a server may take from a value.
type lead struct {
	url        string // the start of the file URL that had the path, if any
	base, path string // base is empty if the path is absolute
}

func (p Places) leads(texts []string, resolve Resolver) (leads []lead) {
	seen := map[lead]bool{}
	add := func(url, name string) {
		if p.Home != "" && strings.HasPrefix(name+"/", "~/") {
			name = p.Home + name[1:]
		}
		bases := []string{""}
		if !path.IsAbs(name) {
			bases = p.folders()
		}
		if p.leadsNowhere(name, bases, resolve) {
			return
		}
		// The system follows a link before the ".." after it, but many servers clean a path first.
		ways := []string{name, clean(name)}
		if short := ways[1]; !isContent(short) { // some take an accent in either of its encodings
			ways = append(ways, norm.NFC.String(short), norm.NFD.String(short))
		}
		for _, base := range bases {
			for _, spelling := range ways {
				if l := (lead{url, base, spelling}); !seen[l] {
					seen[l], leads = true, append(leads, l)
				}
			}
		}
	}
	for _, text := range texts {
		add("", text)
		if u, _ := splitURL(text); u.scheme == "file" {
			for _, u := range append(readURL(text), u) {
				add("file://"+u.host, cagepath.FromURL(u.path))
			}
		}
	}
	return leads
}

// clean keeps the start of a network path.
func clean(name string) string {
	if cagepath.Differs && cagepath.ShareOf(name) != "" && strings.HasPrefix(name, "//") {
		return "/" + path.Clean(name)
	}
	return path.Clean(name)
}

// follow returns the names of a lead's file, and the name that it would have with no link below its base.
func (l lead) follow(resolve Resolver) (names []string, plain string, err error) {
	full := l.path
	if l.base != "" {
		if names, err = resolve(l.base); err != nil {
			return nil, "", err
		}
		full = strings.TrimSuffix(names[len(names)-1], "/") + "/" + l.path
	}
	names, err = resolve(full)
	return names, clean(full), err
}

// namedPlaces returns what each pattern spells out before its first wildcard: a folder, or the file itself.
func (p Places) namedPlaces(written []string) (places []string) {
	var add func(start, pattern string)
	add = func(start, pattern string) {
		for i := 0; i < len(pattern); i++ {
			switch c := pattern[i]; {
			case c == '\\' && i+1 < len(pattern):
				i++
			case c == '{' && len(places) < 256 && glob.Alternatives(pattern[i:])[0] != pattern[i:]:
				for _, choice := range glob.Alternatives(pattern[i:]) {
					add(start, choice)
				}
				return
			case strings.IndexByte("*?[{", c) >= 0:
				places = append(places, path.Dir(start+"x"))
				return
			}
			start += pattern[i : i+1]
		}
		places = append(places, path.Clean(start))
	}
	for _, pattern := range written {
		for _, variant := range p.variants(pattern) {
			if u, isURL := splitURL(variant); !isURL {
				add("", variant)
			} else if u.scheme == "file" {
				add("", strings.TrimPrefix(variant[len("file:"):], "//"+u.host))
			}
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// asNamed returns a file's name once for each of the places that it lies in, spelled with that place.
// A place that is relative starts at base.
func asNamed(name string, places []string, base string, ignoreCase bool, resolve Resolver) (spellings []string) {
	for _, place := range places {
		full := place
		if !path.IsAbs(place) {
			full = clean(base + "/" + place)
		} else if cagepath.Differs && !cagepath.IsMapped(place) {
			full = "/" + place // the pattern of a network path was cleaned
		}
		others, _ := resolve(full) // a call that passes a place with an error fails by itself
		for _, other := range others {
			other = strings.TrimSuffix(other, "/")
			below := name
			for range strings.Count(other, "/") + 1 {
				_, below, _ = strings.Cut(below, "/")
			}
			folder := strings.TrimSuffix(name[:len(name)-len(below)], "/")
			if folder == other || ignoreCase && fold(folder) == fold(other) {
				spellings = append(spellings, path.Join(place, below))
			}
		}
	}
	return spellings
}

// anyName is anyReading for each name of a value's file.
// A path that can't be followed may be any file.
func (p Places) anyName(written []string, resolve Resolver) func(value string) bool {
	r := p.restriction(written)
	fits, places := p.readAgainst(r), append(p.namedPlaces(written), ".")
	return func(value string) bool {
		if fits(value) {
			return true
		}
		leads := p.leads(p.withWindowsReadings(p.spellings(value)), resolve)
		for _, l := range leads {
			if strings.HasPrefix(l.path+"/", cageHome+"/") && p.Home != "" {
				leads = append(leads, lead{url: l.url, path: p.Home + l.path[len(cageHome):]})
			}
		}
		return slices.ContainsFunc(leads, func(l lead) bool {
			names, plain, err := l.follow(resolve)
			return err != nil || slices.ContainsFunc(names, func(name string) bool {
				if name == plain && isContent(name) {
					return false
				}
				others := asNamed(name, places, p.Root, true, resolve)
				return slices.ContainsFunc(append(others, name), func(other string) bool {
					if !path.IsAbs(other) {
						other = path.Join(p.Root, other)
					}
					if l.base != "" && name == plain { // the value may be just a word
						return r.fitsPlace(fold(other))
					}
					return other != value && fits(other) || l.url != "" && r.fits(fold(l.url+other))
				})
			})
		})
	}
}

// fitsPlace tries only the patterns that are paths.
func (r restriction) fitsPlace(name string) bool {
	inRoot, isInRoot := strings.CutPrefix(name, r.root+"/")
	return r.fitsPath(name) || isInRoot && r.fitsInRoot(inRoot)
}

// everyName is everyReading, and that no link takes a value out of what the rule allows.
func (p Places) everyName(written []string, resolve Resolver) func(value string) bool {
	covers, places := p.everyReading(written), p.namedPlaces(written)
	return func(value string) bool {
		if !covers(value) {
			return false
		}
		texts := spellings(value)
		if cagepath.Differs {
			for i, text := range texts {
				texts[i] = strings.ReplaceAll(cagepath.Argument(text), `\`, "/")
				texts = append(texts, plainNames(texts[i]))
			}
		}
		return !slices.ContainsFunc(p.leads(texts, resolve), func(l lead) bool {
			names, plain, err := l.follow(resolve)
			if err != nil {
				return true
			}
			final := names[len(names)-1]
			if final == plain || cagepath.Differs && strings.EqualFold(final, plain) {
				return false
			}
			others := append(asNamed(final, places, cmp.Or(l.base, p.Root), cagepath.Differs, resolve), final)
			return !slices.ContainsFunc(others, func(other string) bool { return covers(other) || covers(l.url+other) })
		})
	}
}
