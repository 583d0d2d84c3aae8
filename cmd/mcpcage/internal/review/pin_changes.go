package review

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

func treeName(p lockfile.Package) string {
	return cmp.Or(strings.TrimPrefix(p.Path, "node_modules/"), p.Name)
}

// byName tells apart the versions of a Python package that are pinned for different platforms.
func byName(packages []lockfile.Package) map[string]lockfile.Package {
	named := map[string]lockfile.Package{}
	for _, p := range packages {
		name := treeName(p)
		if p.Build {
			name += " (for the build)"
		}
		if _, taken := named[name]; taken {
			name += " (" + p.Marker + ")"
		}
		if _, taken := named[name]; taken {
			name += " " + p.Version
		}
		named[name] = p
	}
	return named
}

// compareImage puts in the report the digest that the image had, if it has moved.
func (j *job) compareImage(previous string) {
	if now := j.server.Code().ImageDigest; now != previous && now != "" {
		j.report.EarlierImage = previous
	}
}

// comparePackages puts in the report how the server's packages differ from earlier ones.
func (j *job) comparePackages(previous []lockfile.Package) {
	j.report.Pins = nil
	if len(previous) == 0 {
		return
	}
	code := j.server.Code()
	main, _ := install.MainPackage(code.Request, code.Packages)
	old, now := byName(previous), byName(code.Packages)
	for _, name := range slices.Sorted(maps.Keys(now)) {
		p := now[name]
		c := comparePackage(old[name], p)
		if delete(old, name); c.Op == "" {
			continue
		}
		c.Name, c.Main, c.Script = name, name == treeName(main), j.newScript(previous, p)
		j.report.Pins = append(j.report.Pins, c)
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		j.report.Pins = append(j.report.Pins, render.PinChange{Name: name, Op: render.PinRemoved, Old: old[name].Version})
	}
}

// comparePackage leaves Op empty if the code is the same. was is zero for a new package.
func comparePackage(was, p lockfile.Package) render.PinChange {
	c := render.PinChange{Old: was.Version, New: p.Version}
	isNewHash := func(hash string) bool { return !slices.Contains(was.Hashes, hash) }
	switch {
	case p.URL != was.URL, p.URL != "" && p.Version != was.Version:
		c.Op, c.Detail = render.PinURL, p.URL
	case was.Version == "":
		if c.Op = render.PinAdded; p.Path != "" && p.Name != folderName(p) {
			c.Detail = p.Name
		}
	case was.Name != p.Name:
		c.Op, c.Detail = render.PinPackage, cmp.Or(p.Name, folderName(p))
	case was.Commit != p.Commit:
		c.Op, c.Detail = render.PinCommit, cmp.Or(was.Commit, "none")+" -> "+cmp.Or(p.Commit, "none")
	case was.Version != p.Version:
		c.Op = render.PinMoved
	case was.Integrity != p.Integrity || slices.ContainsFunc(p.Hashes, isNewHash):
		c.Op = render.PinHash
	case !maps.EqualFunc(was.Bin, p.Bin, func(a, b string) bool { return path.Clean(a) == path.Clean(b) }):
		c.Op = render.PinProgram
	}
	return c
}

func folderName(p lockfile.Package) string {
	folders := strings.Split(p.Path, "node_modules/")
	return folders[len(folders)-1]
}

// newScript goes by the package's name, since npm may move the same package to another place in the tree.
func (j *job) newScript(previous []lockfile.Package, p lockfile.Package) render.ScriptUse {
	if !p.InstallScript {
		return ""
	}
	runs := slices.Contains(j.server.Config().InstallScripts, folderName(p))
	isKnown := slices.ContainsFunc(previous, func(was lockfile.Package) bool {
		isSameCode := was.Integrity == p.Integrity && was.Version == p.Version && was.Commit == p.Commit
		return was.InstallScript && was.Name == p.Name && (!runs || isSameCode) && folderName(was) == folderName(p)
	})
	switch {
	case isKnown:
		return ""
	case runs:
		return render.ScriptRuns
	}
	return render.ScriptSkipped
}
