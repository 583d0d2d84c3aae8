package recipes

import (
	"io/fs"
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
			label, _, _ := strings.Cut(siteOf(host), ".")
			return len(label) > len("mcp") && strings.Contains(title.squeezed(), strings.ReplaceAll(label, "-", ""))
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
		inCode := apiHostsIn(filepath.Join(installed, "node_modules", r.Name))
		inCode = slices.DeleteFunc(inCode, func(host string) bool { return !isRelated(host) || IsTelemetry(host) })
		hosts = append(hosts, inCode[:min(len(inCode), maxFromCode)]...)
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

// apiHostsIn returns the hosts of those addresses in a package's own code that look like an API's, and not a page's.
func apiHostsIn(folder string) (hosts []string) {
	readCode(folder, func(code []byte) {
		for _, found := range webAddress().FindAllSubmatch(code, -1) {
			host := string(found[1])
			subdomain := setting{name: strings.TrimSuffix(host, siteOf(host))}
			isAPI := subdomain.mentions("api "+signInWords) || apiPath().Match(found[2])
			if isAPI && !subdomain.mentions("docs developer developers help support") && !slices.Contains(hosts, host) {
				hosts = append(hosts, host)
			}
		}
	})
	return hosts
}

// readCode visits each file of an npm package's own code.
func readCode(folder string, visit func(code []byte)) {
	const maxBytes = 32 << 20
	left := int64(maxBytes)
	_ = localfs.WalkDir(folder, func(file string, e fs.DirEntry, err error) error { // which returns no error
		if err != nil || e.Name() == "node_modules" && e.IsDir() {
			return fs.SkipDir
		}
		info, err := e.Info()
		if err != nil || !info.Mode().IsRegular() || !isOneOf(".js .mjs .cjs", filepath.Ext(file)) || info.Size() > left {
			return nil //nolint:nilerr // such a file is left out
		}
		left -= info.Size()
		code, _ := localfs.ReadFile(file)
		visit(code)
		return nil
	})
}
