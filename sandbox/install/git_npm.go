package install

import (
	"cmp"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// readSourceManifest reads the package.json of a repository.
func readSourceManifest(dir string) (m manifest, err error) {
	data, err := readInside(dir, "package.json")
	if err != nil || json.Unmarshal(data, &m) != nil || !launcher.IsNpmName(m.Name) || !exactVersion(m.Version) {
		return m, problem.New("the repository has no valid package.json with a name and a version").Hint(cloneRemedy)
	}
	return m, nil
}

func (m manifest) hasScript(events ...string) bool {
	return slices.ContainsFunc(events, func(event string) bool { return m.Scripts[event] != "" })
}

// project returns a project that depends on what the package needs to run, or to be built.
func (m manifest) project(toBuild bool) (npmPackage, error) {
	p := npmPackage{Dependencies: map[string]string{}, OptionalDependencies: m.OptionalDependencies}
	for name, spec := range m.PeerDependencies {
		if !m.PeerDependenciesMeta[name].Optional {
			p.Dependencies[name] = spec
		}
	}
	if toBuild {
		maps.Copy(p.Dependencies, m.DevDependencies)
	}
	maps.Copy(p.Dependencies, m.Dependencies)
	maps.DeleteFunc(p.Dependencies, func(name, _ string) bool { return p.OptionalDependencies[name] != "" })
	for _, list := range []map[string]string{p.Dependencies, p.OptionalDependencies} {
		for name, spec := range list {
			target := name
			if alias, isAlias := strings.CutPrefix(spec, "npm:"); isAlias {
				target, spec = launcher.CutNpmSpec(alias)
			}
			isNamed := launcher.IsNpmName(name) && launcher.IsNpmName(target)
			if !isNamed || !launcher.IsNpmSpec(spec) || launcher.IsArchive(spec) {
				return p, problem.New("the dependency %.100q comes from git, a URL or a folder, so it can't be pinned by hash",
					name).Hint(cloneRemedy)
			}
		}
	}
	return p, nil
}

// resolveGitNpm pins the server's tree as npx would install it, and the build's as the repository has locked it.
func (in Installer) resolveGitNpm(ctx context.Context, work string, r launcher.Request) ([]lockfile.Package, error) {
	g, source, err := in.fetchSource(ctx, work, r.Git)
	if err != nil {
		return nil, err
	}
	m, err := readSourceManifest(source)
	if err != nil {
		return nil, err
	}
	project, err := m.project(false)
	if err != nil {
		return nil, err
	}
	pins := gitPins{main: lockfile.Package{
		Path: modules + m.Name, Version: m.Version, Commit: g.commit, Bin: map[string]string{},
		Dependencies: project.Dependencies, OptionalDependencies: project.OptionalDependencies,
		InstallScript: m.hasScript("preinstall", "install", "postinstall"),
	}}
	for name, script := range m.programs() {
		pins.main.Bin[path.Base(name)] = path.Clean("/" + script)[1:]
	}
	pins.run, err = in.resolveProject(ctx, work, r, project, nil)
	if err != nil {
		return nil, err
	}
	if _, isTaken := newTree(pins.run)[pins.main.Path]; isTaken {
		return nil, problem.New("%s depends on the registry's package of the same name", m.Name).Hint(cloneRemedy)
	}
	if m.hasScript("prepare", "prepack", "postinstall") {
		project, err = m.project(true)
		if err == nil {
			pins.build, err = in.resolveProject(ctx, work, r, project, in.Age.withoutYoung(ctx, g, ownLock(source)))
		}
	}
	return pins.all(), cmp.Or(err, m.checkOwnPackages(source, pins))
}

// checkOwnPackages refuses to pin the registry's package under a name that the repository has in a workspace, or takes
// from a registry of its own for the build.
func (m manifest) checkOwnPackages(source string, pins gitPins) error {
	isMember := map[string]bool{}
	for _, dir := range m.members(source) {
		isMember[readManifest(dir).Name] = true
	}
	settings, hashes := readNpmrc(filepath.Join(source, ".npmrc")), newTree(ownLock(source))
	for _, p := range pins.build {
		name := folderName(p)
		scope, _, _ := strings.Cut(name, "/")
		isVouchedFor := p.Integrity != "" && hashes[p.Path].Integrity == p.Integrity
		if !isVouchedFor && (isMember[name] && p.Path == modules+name || settings[scope+":registry"] != "") {
			return problem.New("the repository takes %q from its own workspace or registry, so it can't be pinned",
				name).Hint(cloneRemedy)
		}
	}
	return nil
}

// ownLock returns the packages in a repository's package-lock.json, if they are all ordinary ones. Their addresses
// are left out, so they come from the user's registry.
func ownLock(dir string) []lockfile.Package {
	var lock npmLock
	data, _ := readInside(dir, "package-lock.json")
	if json.Unmarshal(data, &lock) != nil {
		return nil
	}
	for path, n := range lock.Packages {
		if strings.HasPrefix(n.Resolved, "http") && strings.Contains(n.Resolved, "/-/") {
			n.Resolved = ""
			lock.Packages[path] = n
		}
	}
	packages, err := lock.pinned(true)
	if err != nil || slices.ContainsFunc(packages, func(p lockfile.Package) bool { return p.URL != "" }) {
		return nil
	}
	return packages
}

// installBuiltPackage builds the pinned commit, and installs the result with its dependencies in dir.
func (in Installer) installBuiltPackage(
	ctx context.Context, dir, work string, r launcher.Request, here platform, pins gitPins,
) error {
	data, err := in.buildPackage(ctx, filepath.Join(work, "build"), r, here, pins)
	if err != nil {
		return err
	}
	main, sum := pins.main, sha512.Sum512(data)
	main.Integrity = "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
	tarball, packages := Archive{archiveName(main), filepath.Join(work, "built.tgz")}, append(slices.Clip(pins.run), main)
	if err := cmp.Or(checkPinned(packages), cache.Unwritable(os.WriteFile(tarball.Path, data, 0o600))); err != nil {
		return err
	}
	tarballs, err := fetchTarballs(ctx, work, pins.run, mayRunHere)
	if err != nil {
		return err
	}
	roots := []lockfile.Package{main}
	if err := writeProject(dir, dependingOn(roots), packages, append(tarballs, tarball)); err != nil {
		return err
	}
	return in.installProject(ctx, dir, here, roots, packages, "--prefer-offline")
}

// As npm does for a dependency from git, this runs the scripts that may build it, and packs it. A postinstall
// script may as well download something, which only --install-scripts allows.
const npmBuild = `npm run postinstall --if-present; exec npm pack --pack-destination "$0"`

func (in Installer) buildPackage(
	ctx context.Context, dir string, r launcher.Request, here platform, pins gitPins,
) ([]byte, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, cache.Unwritable(err)
	}
	g, err := in.fetchCommit(ctx, filepath.Dir(dir), r.Git, pins.main.Commit)
	if err != nil {
		return nil, err
	}
	source, err := g.checkout(ctx, filepath.Join(dir, sourceFolder))
	if err != nil {
		return nil, err
	}
	m, err := readSourceManifest(source)
	if err != nil {
		return nil, err
	}
	if m.Name != folderName(pins.main) || m.Version != pins.main.Version {
		return nil, problem.New("the commit has %s@%s, and mcp.lock pins %s", m.Name, m.Version, archiveName(pins.main)).
			Hint(updateRemedy)
	}
	if len(pins.build) > 0 {
		if err := in.installTools(ctx, dir, source, here, m, pins.build); err != nil {
			return nil, err
		}
	}
	if err := in.vet(ctx, pins.all(), ""); err != nil {
		return nil, err
	}
	c := in.bareCage()
	c.NodePackages, c.Command = dir, []string{modules + ".bin/-"} // only its folder counts, for PATH
	c.Exec = []string{"sh", "-c", npmBuild, grant.CageInstall + "/" + builtFolder}
	c.Env = []string{"npm_config_offline=true", "npm_config_update_notifier=false", "npm_config_loglevel=error"}
	if err := in.runBuild(ctx, g, dir, c); err != nil {
		return nil, err
	}
	_, data, err := takeBuilt(dir, ".tgz")
	return data, err
}

// installTools has npm work in dir, away from the repository's settings, and then moves the tree into the source.
func (in Installer) installTools(
	ctx context.Context, dir, source string, here platform, m manifest, tools []lockfile.Package,
) error {
	project, err := m.project(true)
	if err = cmp.Or(err, checkPinned(tools)); err != nil {
		return err
	}
	tarballs, err := fetchTarballs(ctx, filepath.Dir(dir), tools, mayRunHere)
	if err != nil {
		return err
	}
	if err := writeProject(dir, project, tools, tarballs); err != nil {
		return err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(project.Dependencies)), maps.Keys(project.OptionalDependencies))
	roots := newTree(tools).top(names)
	if err := in.installProject(ctx, dir, here, roots, tools, "--prefer-offline"); err != nil {
		return err
	}
	target := filepath.Join(source, "node_modules")
	cache.RemoveTree(target)
	return cache.Unwritable(os.Rename(filepath.Join(dir, "node_modules"), target))
}
