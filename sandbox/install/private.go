package install

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

// An Origin says whether a pinned package is the one that the public registry has under its name.
type Origin int

// The origins. A registry or an index that the user has for all packages is taken for a mirror of the public one,
// since nothing tells its own packages apart.
const (
	Public       Origin = iota
	Unpublished         // it comes from git or a URL, or inside a package that is not public
	PrivateScope        // the user's npm settings give its scope a registry
	PrivateIndex        // uv takes it from one of the user's further indexes
	// ProjectScope is for a scope that only the project's settings give a registry. Anyone who can change the project
	// can claim that.
	ProjectScope
)

// IsPublished reports whether a package's pin may be for a release in a registry.
func IsPublished(p lockfile.Package) bool { return p.URL == "" && p.Commit == "" }

// Origins returns the origin of each package. It connects only to the user's Python indexes, if there are several.
// With offline, uv's cache must do for those.
func (in Installer) Origins(
	ctx context.Context, r launcher.Request, packages []lockfile.Package, offline bool,
) ([]Origin, error) {
	origins := make([]Origin, len(packages))
	for i, p := range packages {
		if !IsPublished(p) {
			origins[i] = Unpublished
		}
	}
	if r.Python {
		return origins, in.findIndexes(ctx, packages, origins, offline)
	}
	project := Launch{Command: []string{"npx"}, Dir: in.Cage.Root}.registryChoices()
	scopes := map[string]Origin{}
	for i, p := range packages {
		scope, _, isScoped := strings.Cut(PublishedName(p), "/")
		if !isScoped || origins[i] != Public {
			continue
		}
		if _, isKnown := scopes[scope]; !isKnown {
			scopes[scope] = scopeOrigin(ctx, scope, project)
		}
		origins[i] = scopes[scope]
	}
	inheritOrigins(packages, origins)
	return origins, nil
}

// scopeOrigin takes a scope for private even if its registry is the public one, which `npm login --scope` sets for a
// company's packages there.
func scopeOrigin(ctx context.Context, scope string, project []registryChoice) Origin {
	switch key := scopeKey(scope); {
	case ownRegistry(ctx, key) != "":
		return PrivateScope
	case slices.ContainsFunc(project, func(c registryChoice) bool { return c.settings[key] != "" }):
		return ProjectScope
	}
	return Public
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
			if origins[i] = Unpublished; origins[k] == ProjectScope {
				origins[i] = ProjectScope
			}
		}
	}
}

// findIndexes asks uv which index has each package, since mcp.lock holds no address.
func (in Installer) findIndexes(
	ctx context.Context, packages []lockfile.Package, origins []Origin, offline bool,
) error {
	configured := slices.DeleteFunc(uvIndexes(uvSettingsFiles(), os.Getenv),
		func(i index) bool { return i.kind == explicitIndex })
	usual := usualIndex(configured)
	if !slices.ContainsFunc(configured, func(i index) bool { return !sameAddress(i.address, usual) }) {
		return nil
	}
	dir, discard, err := cache.Scratch(ctx, in.Cage.CacheDir)
	if err != nil {
		return err
	}
	defer discard()
	var names []string
	floor := usualFloor
	for _, p := range packages {
		floor = max(floor, oldestPython(p))
		if IsPublished(p) {
			// Of several versions the last will do, since uv takes them all from the first index that has the name.
			names = slices.DeleteFunc(names, func(line string) bool { return strings.HasPrefix(line, p.Name+"==") })
			if err := checkWheels([]lockfile.Package{p}); err != nil {
				return err
			}
			names = append(names, requirement(p))
		}
	}
	args := strings.Fields("compile requirements.txt --no-deps --universal --system --no-header --no-annotate " +
		"--emit-index-annotation")
	if offline {
		args = append(args, "--offline")
	}
	resolver := &pythonResolver{floor: floor} // a build's packages don't say which Python they need
	_, err = resolver.raisingFloor(func() (_ []lockfile.Package, err error) {
		resolver.last, err = uvPip(ctx, dir, "tell which of your indexes has each package", names,
			append(args, "--python-version", fmt.Sprint("3.", resolver.floor))...)
		return nil, err
	})
	if err != nil {
		return err
	}
	isUsual, name := map[string]bool{}, ""
	for line := range strings.Lines(resolver.last.stdout) {
		if address, isOrigin := strings.CutPrefix(strings.TrimSpace(line), "# from "); isOrigin {
			isUsual[name] = sameAddress(address, usual)
		} else if pinned, _, isPin := strings.Cut(line, "=="); isPin {
			name = normalName(pinned)
		}
	}
	for i, p := range packages {
		if origins[i] == Public && !isUsual[p.Name] {
			origins[i] = PrivateIndex
		}
	}
	return nil
}

// usualIndex returns the index that has the public packages: the public one if the user's settings name it beside
// others, or else their default.
func usualIndex(configured []index) string {
	usual := publicIndex
	for _, i := range configured {
		if sameAddress(i.address, publicIndex) {
			return publicIndex
		} else if i.kind == defaultIndex {
			usual = i.address
		}
	}
	return usual
}
