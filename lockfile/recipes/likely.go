package recipes

import (
	"encoding/json"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// A host whose name starts with one of these words gives out the tokens for another.
const signInWords = "login auth oauth oauth2 accounts id identity sso"

var (
	webAddress = lazyregexp.New(`https://((?:[a-z0-9-]+\.)+[a-z]{2,})(/[a-z0-9]*|["'` + "`])")
	apiPath    = lazyregexp.New(`^/(api|v[0-9]+|rest|graphql|oauth2?)$`)
)

// LikelyHosts returns the hosts that a server with no recipe is likely to need next, once it has the hosts that it
// tried. With none tried, those are the hosts for an earlier sign-in. installed holds its node_modules, or is "".
//
// A server stops at the first thing that it lacks, so its blocks don't show these. The package's author has a say in
// them, so only a person may be offered them.
func LikelyHosts(keys lockfile.Server, tried []string, installed string) (hosts []string) {
	r, isPackage, _ := launcher.Parse(keys.Command)
	if _, hasRecipe := For(keys); hasRecipe {
		return nil
	}
	title := setting{name: strings.NewReplacer("@", "", "/", "-").Replace(r.Name)}
	isRelated := func(host string) bool {
		if len(tried) == 0 {
			return isNamedFor(title, host)
		}
		return slices.ContainsFunc(tried, func(other string) bool { return siteOf(other) == siteOf(host) })
	}
	for _, service := range title.services() {
		if own := sharedHosts(service); len(tried) == 0 || slices.ContainsFunc(own, isRelated) {
			hosts = append(hosts, own...)
		}
	}
	if hosts == nil {
		for _, host := range tried {
			hosts = append(hosts, HostsAfter(host)...)
		}
	}
	if isPackage && installed != "" {
		const maxFromCode = 8
		inCode := hostsInCode(filepath.Join(installed, "node_modules"), r.Name, title, tried, isRelated)
		hosts = append(hosts, inCode[:min(len(inCode), maxFromCode)]...)
		if len(tried) == 0 || isRelated(googleTokens) {
			ofGoogle := googleHosts(filepath.Join(installed, "node_modules"), r.Name)
			hosts = append(hosts, ofGoogle[:min(len(ofGoogle), maxFromCode)]...)
		}
	}
	slices.Sort(hosts)
	return slices.DeleteFunc(slices.Compact(hosts), isIn(tried))
}

// HostsAfter returns the other hosts of the well-known services whose tokens a host gives out.
func HostsAfter(host string) (hosts []string) {
	if first, _, _ := strings.Cut(host, "."); !isOneOf(signInWords, first) {
		return nil
	}
	for service := range load().Services {
		if own := sharedHosts(service); slices.Contains(own, host) {
			hosts = append(hosts, own...)
		}
	}
	slices.Sort(hosts)
	return slices.DeleteFunc(slices.Compact(hosts), isIn([]string{host}))
}

// siteOf returns the last two labels of a name.
func siteOf(host string) string {
	labels := strings.Split(host, ".")
	return strings.Join(labels[max(0, len(labels)-2):], ".")
}

// tellingWords returns the words of a package's name that may stand for its service.
func tellingWords(title setting) []string {
	return slices.DeleteFunc(title.words(), func(word string) bool {
		return len(word) <= len("mcp") || isOneOf("server tools client node modelcontextprotocol", word)
	})
}

// isNamedFor reports whether a package's name has that of a host's site, or a word that the site's API is named for.
func isNamedFor(title setting, host string) bool {
	label, _, _ := strings.Cut(siteOf(host), ".")
	first, _, _ := strings.Cut(host, ".")
	owner, isAPI := cutAPI(label)
	words := tellingWords(title)
	return len(label) > len("mcp") && strings.Contains(title.squeezed(), strings.ReplaceAll(label, "-", "")) ||
		isAPI && (slices.Contains(words, owner) || slices.Contains(words, first))
}

// cutAPI takes the ending off a label such as googleapis.
func cutAPI(label string) (owner string, found bool) {
	return strings.CutSuffix(strings.TrimSuffix(label, "s"), "api")
}

// hostsInCode returns the related hosts that look like an API's, the likeliest first. It reads a package's own code,
// the parts of its libraries that are named like it, and for the hosts that give out tokens, its sign-in libraries.
func hostsInCode(modules, name string, title setting, tried []string, isRelated func(string) bool) (hosts []string) {
	collect := func(library string, isWanted func(file string) bool, takes func(host string) bool) {
		readCode(filepath.Join(modules, library), isWanted, func(code []byte) {
			for _, found := range webAddress().FindAllSubmatch(code, -1) {
				host := string(found[1])
				if !slices.Contains(hosts, host) && isAPI(host, found[2], title, tried) && takes(host) && !IsTelemetry(host) {
					hosts = append(hosts, host)
				}
			}
		})
	}
	all := func(string) bool { return true }
	collect(name, all, isRelated)

	libraries := librariesOf(modules, name)
	words := tellingWords(title)
	isNamedLikeIt := func(file string) bool {
		parts := strings.FieldsFunc(file[len(modules):], func(r rune) bool { return strings.ContainsRune(`/\@-_.`, r) })
		return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(words, part) })
	}
	signsIn := func(library string) bool { return strings.Contains(library, "auth") }
	for _, library := range libraries {
		if !signsIn(library) {
			collect(library, isNamedLikeIt, isRelated)
		}
	}
	givesTokens := func(host string) bool {
		first, _, _ := strings.Cut(host, ".")
		hasSameSite := func(other string) bool { return siteOf(other) == siteOf(host) }
		return isOneOf(signInWords, first) && (isRelated(host) || slices.ContainsFunc(hosts, hasSameSite))
	}
	for _, library := range libraries {
		if signsIn(library) {
			collect(library, all, givesTokens)
		}
	}
	return hosts
}

// librariesOf returns the packages that an installed one declares.
func librariesOf(modules, name string) []string {
	var manifest struct{ Dependencies map[string]string }
	data, _ := localfs.ReadFile(filepath.Join(modules, name, "package.json"))
	_ = json.Unmarshal(data, &manifest) // any other file names no library
	return slices.DeleteFunc(slices.Sorted(maps.Keys(manifest.Dependencies)), func(library string) bool {
		return !filepath.IsLocal(library)
	})
}

// isAPI reports whether an address looks like an API's, and not a page's. start is the first part of its path.
func isAPI(host string, start []byte, title setting, tried []string) bool {
	subdomain := setting{name: strings.TrimSuffix(host, siteOf(host))}
	label, _, _ := strings.Cut(siteOf(host), ".")
	_, isSiteOfAPIs := cutAPI(label)
	if isSiteOfAPIs && subdomain.mentions("www "+strings.Join(tellingWords(title), " ")) {
		return true
	}
	isBelow := func(other string) bool { return subdomain.name != "" && strings.HasSuffix(other, "."+host) }
	isLikely := subdomain.mentions("api "+signInWords) || apiPath().Match(start) || slices.ContainsFunc(tried, isBelow)
	return isLikely && !subdomain.mentions("docs developer developers help support")
}

// readCode visits the wanted files of an npm package's own code.
func readCode(folder string, isWanted func(file string) bool, visit func(code []byte)) {
	const maxBytes = 32 << 20
	left := int64(maxBytes)
	_ = localfs.WalkDir(folder, func(file string, e fs.DirEntry, err error) error { // which returns no error
		if err != nil || e.Name() == "node_modules" && e.IsDir() {
			return fs.SkipDir
		}
		if !e.Type().IsRegular() || !isOneOf(".js .mjs .cjs", filepath.Ext(file)) || !isWanted(file) {
			return nil
		}
		if info, err := e.Info(); err == nil && info.Size() <= left {
			left -= info.Size()
			code, _ := localfs.ReadFile(file)
			visit(code)
		}
		return nil
	})
}
