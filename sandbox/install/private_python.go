package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

// pythonOrigins marks the packages that are not public.
func (in Installer) pythonOrigins(
	ctx context.Context, packages []lockfile.Package, origins []Origin, o OriginOptions,
) (err error) {
	configured := slices.DeleteFunc(uvIndexes(uvSettingsFiles(), os.Getenv),
		func(i index) bool { return i.kind == explicitIndex })
	usual := usualIndex(configured)
	var indexes map[string]string
	if slices.ContainsFunc(configured, func(i index) bool { return !sameAddress(i.address, usual) }) {
		if indexes, err = in.findIndexes(ctx, packages, o.Offline); err != nil {
			return err
		}
	}
	owners := ownersOf(usual)
	for i, p := range packages {
		switch address, isFound := indexes[p.Name]; {
		case p.Commit != "":
			origins[i] = Unpublished
		case isFound && !sameAddress(address, usual):
			origins[i] = PrivateIndex
		case !o.StaysHere && isNamedAfter(p.Name, owners):
			origins[i] = OwnName
		}
	}
	return nil
}

// findIndexes asks uv which index has each package, since mcp.lock holds no address. A name that no index has is left
// out. That is the fate of malware, so it must not keep the rest, or itself, from being looked up.
func (in Installer) findIndexes(
	ctx context.Context, packages []lockfile.Package, offline bool,
) (map[string]string, error) {
	const maxRuns = 12
	dir, discard, err := cache.Scratch(ctx, in.Cage.CacheDir)
	if err != nil {
		return nil, err
	}
	defer discard()
	resolver := &pythonResolver{floor: usualFloor} // a build's packages don't say which Python they need
	open, found := map[string]string{}, map[string]string{}
	for _, p := range packages {
		resolver.floor = max(resolver.floor, oldestPython(p))
		if _, _, isPublished := PublishedAs(p); isPublished {
			if err := checkWheels([]lockfile.Package{p}); err != nil {
				return nil, err
			}
			// Of several versions the last will do, since uv takes them all from the first index that has the name.
			open[p.Name] = requirement(p)
		}
	}
	args := strings.Fields("compile requirements.txt --no-deps --universal --system --no-header --no-annotate " +
		"--emit-index-annotation")
	if offline {
		args = append(args, "--offline")
	}
	for runs := 0; len(open) > 0; runs++ {
		if runs == maxRuns {
			return nil, errors.New("uv couldn't tell which of your indexes has each package")
		}
		_, err = resolver.raisingFloor(func() (_ []lockfile.Package, err error) {
			resolver.last, err = uvPip(ctx, dir, "tell which of your indexes has each package",
				slices.Sorted(maps.Values(open)), append(args, "--python-version", fmt.Sprint("3.", resolver.floor))...)
			return nil, err
		})
		switch name := resolver.last.missingPackage(); {
		case err == nil:
			maps.Copy(found, annotatedIndexes(resolver.last.stdout))
			maps.DeleteFunc(open, func(name, _ string) bool { return found[name] != "" })
			for name := range open { // uv has left it out for its marker
				open[name] = name
			}
		case open[name] == "":
			return nil, err
		case open[name] == name:
			delete(open, name)
		default: // any other version tells its index too
			open[name] = name
		}
	}
	return found, nil
}

// missingPackage returns the package of which the indexes have told uv that they lack it, or its version, or "".
func (o outcome) missingPackage() string {
	text := strings.Join(strings.Fields(o.stderr), " ")
	found := regexp.MustCompile(`([\w.-]+)(?:\{[^}]*\})? was not found in the package registry|` +
		`there (?:is no version|are no versions) of ([\w.-]+)`).FindStringSubmatch(text)
	if found == nil || strings.Contains(text, "could not be queried") || strings.Contains(text, "403 Forbidden") {
		return ""
	}
	return found[1] + found[2]
}

// annotatedIndexes reads the address that uv has written below each pin.
func annotatedIndexes(pins string) map[string]string {
	indexes, name := map[string]string{}, ""
	for line := range strings.Lines(pins) {
		if address, isOrigin := strings.CutPrefix(strings.TrimSpace(line), "# from "); isOrigin {
			indexes[name] = address
		} else if pinned, _, isPin := strings.Cut(line, "=="); isPin {
			name = normalName(pinned)
			indexes[name] = "a folder" // as for find-links, unless an address follows
		}
	}
	return indexes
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
