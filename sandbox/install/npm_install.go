package install

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

func (in Installer) resolveNpm(ctx context.Context, dir string, r launcher.Request) ([]lockfile.Package, error) {
	wanted := map[string]string{r.Name: r.Spec}
	for _, target := range r.With {
		name, spec := launcher.CutNpmSpec(target)
		wanted[name] = spec
	}
	return in.resolveProject(ctx, dir, r, npmPackage{Dependencies: wanted}, nil)
}

// resolveProject pins a project's dependencies. It keeps those of the preferred packages that fit.
func (in Installer) resolveProject(
	ctx context.Context, work string, r launcher.Request, project npmPackage, preferred []lockfile.Package,
) ([]lockfile.Package, error) {
	dir, err := os.MkdirTemp(work, "")
	if err != nil {
		return nil, cache.Unwritable(err)
	}
	if err := writeProject(dir, project, in.Avoided.dropFrom(preferred), nil); err != nil {
		return nil, err
	}
	command := []string{"install", "--package-lock-only", "--prefer-online"}
	script := in.Avoided.npmScript() + in.Age.npmScript()
	if err := npmWith(ctx, script, dir, "resolve "+r.String(), command...); err != nil {
		return nil, err
	}
	packages, err := readNpmLock(filepath.Join(dir, "package-lock.json"), true)
	if err == nil {
		err = in.Age.judgeNpm(dir, packages)
	}
	if err != nil {
		return nil, err
	}
	return packages, checkSignatures(ctx, dir, packages)
}

func (in Installer) ensureNpm(ctx context.Context, r launcher.Request, packages []lockfile.Package) (string, error) {
	roots, err := rootPackages(r, packages)
	if err != nil {
		return "", err
	}
	pins, err := splitPins(r, packages)
	if err != nil {
		return "", err
	}
	here, err := in.platform()
	if err != nil {
		return "", err
	}
	scripts, err := in.planScripts(here, roots, packages)
	if err != nil {
		return "", err
	}
	entry := cache.At(in.Cage.CacheDir, cache.Npm, roots, packages, here.flags(), scripts)
	if r.IsGit() { // or a pin could claim what was built from a repository that it doesn't name
		entry = cache.At(in.Cage.CacheDir, cache.Npm, r.Git, packages, here.flags(), scripts)
	} else if !entry.Filled() {
		if err := checkPinned(packages); err != nil {
			return "", err
		}
	}
	return in.fill(ctx, entry, r.Name+"@"+roots[0].Version, installing(packages), func(dir, work string) error {
		if r.IsGit() {
			err = in.installBuiltPackage(ctx, dir, work, r, here, pins)
		} else {
			err = in.installPublished(ctx, dir, work, r, here, roots, packages)
		}
		if err == nil {
			err = in.vet(ctx, packages, dir)
		}
		if err != nil {
			return err
		}
		return in.runScripts(ctx, dir, scripts)
	})
}

func (in Installer) installPublished(
	ctx context.Context, dir, work string, r launcher.Request, here platform, roots, packages []lockfile.Package,
) (err error) {
	flags := []string{"--prefer-offline"}
	var tarballs []Archive
	if in.Source != nil {
		tarballs, err = in.download(ctx, work, r, packages, false)
		if err != nil {
			return err
		}
		flags = []string{"--offline", "--cache", filepath.Join(work, "cache")}
	} else if tarballs, err = fetchTarballs(ctx, work, packages, mayRunHere); err != nil {
		return err
	}
	if err := writeProject(dir, dependingOn(roots), packages, tarballs); err != nil {
		return err
	}
	return in.installProject(ctx, dir, here, roots, packages, flags...)
}

func dependingOn(roots []lockfile.Package) npmPackage {
	project := npmPackage{Dependencies: map[string]string{}}
	for _, p := range roots {
		project.Dependencies[folderName(p)] = p.Version
	}
	return project
}

// installProject installs what writeProject has locked dir to, and checks the result.
func (in Installer) installProject(
	ctx context.Context, dir string, here platform, roots, packages []lockfile.Package, flags ...string,
) error {
	if in.Cage.BaseImage != "" {
		flags = append(flags, here.flags()...)
	}
	if err := npm(ctx, dir, "install the pinned packages", append([]string{"ci"}, flags...)...); err != nil {
		return err
	}
	return checkInstalled(dir, here, roots, packages)
}

// checkInstalled compares npm's record of what it did with what it was told to do.
func checkInstalled(dir string, here platform, roots, pinned []lockfile.Package) error {
	installed, err := readNpmLock(filepath.Join(dir, modules, ".package-lock.json"), false)
	if err != nil {
		return err
	}
	same := func(a lockfile.Package) func(lockfile.Package) bool {
		return func(b lockfile.Package) bool {
			return a.Path == b.Path && a.Version == b.Version && (a.Integrity == b.Integrity || a.Bundled && b.Bundled)
		}
	}
	for _, p := range installed {
		if !p.Bundled && !slices.ContainsFunc(pinned, same(p)) {
			return problem.New("refusing to install: npm added %s@%s, which is not what mcp.lock pins",
				folderName(p), p.Version).Hint(updateRemedy)
		}
	}
	// npm skips an optional package that it can't download, or whose hash is wrong, without a word.
	for _, p := range here.needed(roots, pinned) {
		if !p.Bundled && !slices.ContainsFunc(installed, same(p)) {
			return problem.New("refusing to install: npm left out the pinned %s@%s", folderName(p), p.Version).
				Hint("the package's download failed, or its content doesn't match its pinned hash; " +
					"try again, and if it fails again, find out why before you lock again")
		}
	}
	return nil
}

// NeedsNewerNode returns the versions that r's package asks for and the one
// that its cage has, if that one's major version is too old. c is from [Installer.Prepare].
func NeedsNewerNode(ctx context.Context, r launcher.Request, c sandbox.Config) (wanted, have string) {
	c.Read, c.Write, c.Env, c.Home, c.AllowNet = nil, nil, nil, "", false
	const script = `JSON.stringify([JSON.parse(fs.readFileSync(process.env.PATH.split(":")[0] + "/../" + ` +
		`process.argv[1] + "/package.json")).engines.node, process.version])`
	c.Exec = []string{"node", "-p", script, r.Name}
	var said [2]string
	o, err := run(ctx, c)
	if err != nil || json.Unmarshal([]byte(o.stdout), &said) != nil || !launcher.IsNpmSpec(said[0]) {
		return "", ""
	}
	major := regexp.MustCompile(`^[\s>=^~v]*(\d+)`)
	isOldEnough := func(part string) bool { return numberIn(major, part) <= numberIn(major, said[1]) }
	if slices.ContainsFunc(strings.Split(said[0], "||"), isOldEnough) {
		return "", ""
	}
	return said[0], said[1]
}
