package install

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// An Origin says whether a pinned package is the one that the public registry has under its name.
type Origin int

// The origins. A registry or an index that the user has for all packages is taken for a mirror of the public one,
// except for names that look like its owner's.
const (
	Public       Origin = iota
	Unpublished         // it comes from git or a URL, or inside a package that is not public
	PrivateScope        // the user's npm settings give its scope a registry
	PrivateIndex        // uv takes it from one of the user's further indexes
	// OwnName is for the user's default scope, and for what is named after the owner of their registry or index.
	OwnName
	// The last two rest on the project's word, which anyone who can change the project can give.
	// ProjectName is for a scope of the project's that the user's own registry or login may supply.
	ProjectName
	// ProjectScope is for a scope that the project takes from a registry that the user doesn't have.
	ProjectScope
)

// PublishedAs returns the name and version that a package may have in a registry. A dependency by URL has them if
// its address is a registry's tarball, since that is the same code by another way.
func PublishedAs(p lockfile.Package) (name, version string, isPublished bool) {
	if p.Path == "" { // a Python package, which an index supplies whatever address a lock gives it
		return p.Name, p.Version, p.Commit == ""
	}
	if u, err := url.Parse(p.URL); p.URL != "" && err == nil {
		folder, file, _ := strings.Cut(u.Path, "/-/")
		name = path.Base(folder)
		version, isNamed := strings.CutPrefix(strings.TrimSuffix(path.Base(file), ".tgz"), name+"-")
		if scope := path.Base(path.Dir(folder)); strings.HasPrefix(scope, "@") {
			name = scope + "/" + name
		}
		if isNamed && launcher.IsNpmName(name) && exactVersion(version) {
			return name, version, true
		}
	}
	return PublishedName(p), p.Version, p.URL == "" && p.Commit == ""
}

// OriginOptions say what the origins are for.
type OriginOptions struct {
	// Offline says that uv's cache must do.
	Offline bool
	// StaysHere says that no name will leave the machine, so one that only may be private counts as public.
	StaysHere bool
}

// Origins returns the origin of each package. It connects only to the user's Python indexes, if there are several.
func (in Installer) Origins(
	ctx context.Context, r launcher.Request, packages []lockfile.Package, o OriginOptions,
) ([]Origin, error) {
	origins, scopes := make([]Origin, len(packages)), map[string]Origin{}
	if r.Python {
		return origins, in.pythonOrigins(ctx, packages, origins, o)
	}
	settings := readScopeSettings(ctx, in.Cage.Root)
	for i, p := range packages {
		name, _, isPublished := PublishedAs(p)
		switch scope, _, isScoped := strings.Cut(name, "/"); {
		case !isPublished:
			origins[i] = Unpublished
		case isScoped:
			if _, isKnown := scopes[scope]; !isKnown {
				scopes[scope] = settings.origin(scope, o.StaysHere)
			}
			origins[i] = scopes[scope]
		case !o.StaysHere && isNamedAfter(name, settings.owners):
			origins[i] = OwnName
		}
	}
	inheritOrigins(packages, origins)
	return origins, nil
}

// scopeSettings hold all that tells of private scopes.
type scopeSettings struct {
	own          map[string]string // the user's npm settings
	registry     string            // theirs for all packages, or ""
	owners       []string          // of that
	project      []registryChoice
	projectScope string // of the name in its package.json
}

func readScopeSettings(ctx context.Context, root string) scopeSettings {
	s := scopeSettings{own: readNpmrc(npmGlobal(ctx, "globalconfig"))}
	maps.Copy(s.own, readNpmrc(Launch{}.userNpmrc()))
	maps.Copy(s.own, npmVariables(os.Environ()))
	s.registry = Launch{}.expand(s.own[generalKey])
	s.owners = ownersOf(s.registry)
	for _, program := range []string{"npx", "pnpm", "yarn", "bun"} {
		s.project = append(s.project, Launch{Command: []string{program}, Dir: root}.registryChoices()...)
	}
	if root != "" {
		s.projectScope, _, _ = strings.Cut(readManifest(root).Name, "/")
	}
	return s
}

// origin takes a scope for private even if its registry is the public one, which `npm login --scope` sets for a
// company's packages there.
func (s scopeSettings) origin(scope string, staysHere bool) Origin {
	key, name := scopeKey(scope), strings.TrimPrefix(scope, "@")
	isClaimed := func(c registryChoice) bool { return c.settings[key] != "" }
	isClaimedHere := func(c registryChoice) bool { return s.isKnownHost(Launch{}.expand(c.settings[key])) }
	switch {
	case s.own[key] != "":
		return PrivateScope
	case staysHere:
	case name == strings.TrimPrefix(s.own["scope"], "@") || isNamedAfter(name, s.owners):
		return OwnName
	case slices.ContainsFunc(s.project, isClaimedHere),
		scope == s.projectScope && (s.registry != "" || s.hasLogin("//")):
		return ProjectName
	}
	if slices.ContainsFunc(s.project, isClaimed) {
		return ProjectScope
	}
	return Public
}

// isKnownHost reports whether an address is on the host of the user's registry, or on one that they have a login for.
func (s scopeSettings) isKnownHost(address string) bool {
	host := hostIn(address)
	return host != "" && (host == hostIn(s.registry) || s.hasLogin("//"+host+"/"))
}

func (s scopeSettings) hasLogin(prefix string) bool {
	for key := range s.own {
		if strings.HasPrefix(key, prefix) && (strings.Contains(key, ":_") || strings.Contains(key, ":-")) {
			return true
		}
	}
	return false
}

func hostIn(address string) string {
	u, _ := url.Parse(address)
	return strings.ToLower(cmp.Or(u, &url.URL{}).Host)
}

// notOwners are the words of registries' addresses that name a product, a hosting company or a public mirror.
const notOwners = " api artifactory artifacts cache cdn cloud com corp dev download edu feed files gov index " +
	"internal local localhost mirror mirrors net nexus node npm org package packages pip pkg pkgs private proxy " +
	"pub public pypi python registry repo repos repository root simple test tools web www " +
	"aliyun amazonaws azure bytesafe cloudsmith codeartifact fury github gitlab google huaweicloud jfrog myget npmjs " +
	"npmmirror pytorch taobao tencent verdaccio visualstudio yarnpkg "

// ownersOf returns the words of a registry's address that may be its owner's name, such as acme in npm.acme.example,
// acme-123456789012.host.example or host.example/acme.
func ownersOf(address string) (owners []string) {
	u, err := url.Parse(strings.ToLower(address))
	if err != nil {
		return nil
	}
	words := strings.Split(u.Hostname(), ".")
	words[len(words)-1], _, _ = strings.Cut(strings.TrimPrefix(u.Path, "/"), "/") // in place of the top-level domain
	for _, word := range words {
		if name, isAccount := strings.CutSuffix(strings.TrimRight(word, "0123456789"), "-"); isAccount {
			word = name
		}
		if len(word) > 2 && strings.Trim(word, "0123456789") != "" && !strings.Contains(notOwners, " "+word+" ") {
			owners = append(owners, word)
		}
	}
	return owners
}

func isNamedAfter(name string, owners []string) bool {
	return slices.ContainsFunc(owners, func(owner string) bool { return strings.HasPrefix(name+"-", owner+"-") })
}

// inheritOrigins keeps what a private package bundles private. What a public one bundles has been published with it.
func inheritOrigins(packages []lockfile.Package, origins []Origin) {
	for i, p := range packages {
		if !p.Bundled || origins[i] != Public {
			continue
		}
		for k, outer := range packages {
			if origins[k] == Public || outer.Bundled || outer.Build != p.Build || !strings.HasPrefix(p.Path, outer.Path+"/") {
				continue
			}
			if origins[i] = Unpublished; origins[k] >= ProjectName {
				origins[i] = origins[k]
			}
		}
	}
}
