package install

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/rootfs"
)

const modules = "node_modules/"

var (
	exactVersion = lazyregexp.Matcher(`^\d+\.\d+\.\d+([-+][\w.+-]+)?$`)
	hashes       = lazyregexp.Matcher(
		`^sha(1|256|384|512)-[A-Za-z0-9+/]{27,}=*( sha(1|256|384|512)-[A-Za-z0-9+/]{27,}=*)*$`)
)

// folderName returns the name that the package is installed under.
func folderName(p lockfile.Package) string {
	return p.Path[strings.LastIndex(p.Path, modules)+len(modules):]
}

func installing(packages []lockfile.Package) string {
	return fmt.Sprintf("installing %d packages", len(packages))
}

// MainPackage returns the package that r names.
func MainPackage(r launcher.Request, packages []lockfile.Package) (lockfile.Package, error) {
	i := slices.IndexFunc(packages, func(p lockfile.Package) bool {
		if r.IsGit() {
			return p.Commit != "" && (p.Path == "" && r.Python || strings.HasPrefix(p.Path, modules) && !r.Python)
		}
		if r.Python {
			return p.Path == "" && p.Name == normalName(r.Name) && p.Python != ""
		}
		isPublished := p.Name == "" && p.URL == "" && !p.Bundled
		return p.Path == modules+r.Name && isPublished && (!exactVersion(r.Spec) || p.Version == r.Spec)
	})
	if i < 0 {
		return lockfile.Package{}, problem.New("the pinned packages don't include %s", r).Hint(updateRemedy)
	}
	return packages[i], nil
}

// Named returns r with its package's name, which a line for a package from git doesn't give.
func Named(r launcher.Request, packages []lockfile.Package) launcher.Request {
	main, err := MainPackage(r, packages)
	switch {
	case !r.IsGit() || err != nil:
	case r.Python:
		r.Name = main.Name
	default:
		r.Name = folderName(main)
	}
	return r
}

// SamePackage reports whether two lines name one package of a registry, in whatever versions.
func SamePackage(a, b launcher.Request) bool {
	if a.Name == "" || a.IsGit() || b.IsGit() || a.Python != b.Python {
		return false
	}
	return a.Name == b.Name || a.Python && normalName(a.Name) == normalName(b.Name)
}

// rootPackages returns the npm packages that r names, its own first.
func rootPackages(r launcher.Request, packages []lockfile.Package) ([]lockfile.Package, error) {
	if r.IsGit() {
		main, err := MainPackage(r, packages)
		return []lockfile.Package{main}, err
	}
	var roots []lockfile.Package
	for _, target := range append([]string{r.String()}, r.With...) {
		name, spec := launcher.CutNpmSpec(target)
		p, err := MainPackage(launcher.Request{Name: name, Spec: spec}, packages)
		if err != nil {
			return nil, err
		}
		roots = append(roots, p)
	}
	return roots, nil
}

// installedCommand returns what to run in the installed folder. It picks the program as the launcher does.
func installedCommand(r launcher.Request, packages []lockfile.Package) ([]string, error) {
	if r.Python {
		_, err := MainPackage(r, packages)
		return slices.Concat([]string{"bin/" + cmp.Or(r.Bin, r.Name)}, r.Args), err
	}
	roots, err := rootPackages(r, packages)
	if err != nil {
		return nil, err
	}
	programs := map[string]string{}
	for _, p := range roots {
		maps.Copy(programs, p.Bin)
	}
	names := slices.Sorted(maps.Keys(programs))
	bin := r.Bin
	if bin == "" {
		bin = path.Base(r.Name)
		if targets := slices.Sorted(maps.Values(programs)); programs[bin] == "" && len(slices.Compact(targets)) == 1 {
			bin = names[0]
		}
	}
	if programs[bin] == "" || !launcher.IsNpmName(bin) || strings.Contains(bin, "/") {
		return nil, noProgram(r, bin, names, "npx -y --package")
	}
	return slices.Concat([]string{modules + ".bin/" + bin}, r.Args), nil
}

func noProgram(r launcher.Request, bin string, names []string, spelling string) error {
	if len(names) == 0 {
		return problem.New("the package %s has no program to run", r.Name).Hint("check its name against the server's README")
	}
	return problem.New("the package %s has no program named %q; it has %s", r.Name, bin, strings.Join(names, ", ")).
		Hint("choose the program with `%s %s PROGRAM`", spelling, r.Name)
}

// checkPinned refuses a tree that doesn't fix every byte. npm installs a
// package with no integrity field without complaint, so check here.
func checkPinned(packages []lockfile.Package) error {
	t := newTree(packages)
	for _, p := range packages {
		folders := strings.Split("/"+p.Path, "/"+modules)
		isInvalid := func(f string) bool { return !launcher.IsNpmName(f) }
		isTreePath := len(folders) > 1 && folders[0] == "" && !slices.ContainsFunc(folders[1:], isInvalid)
		if !isTreePath || p.Name != "" && !launcher.IsNpmName(p.Name) || !exactVersion(p.Version) {
			return problem.New("%q at version %q is not a package in a registry, so it can't be pinned by hash",
				p.Path, p.Version).Hint(publishedRemedy)
		}
		// A bundled package is covered by the hash of the package that it lies in.
		parent := strings.TrimSuffix(p.Path, "/"+modules+folderName(p))
		_, hasParent := t[parent]
		isCovered := p.Bundled && parent != p.Path && hasParent
		if !isCovered && !hashes(p.Integrity) {
			return problem.New("the package %s@%s has no hash, so it can't be pinned", folderName(p), p.Version).
				Hint("use a registry that publishes hashes, then run `mcpcage lock --update` for this server")
		}
		if p.URL != "" {
			if err := t.checkURL(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// A platform is a machine in npm's words.
type platform struct {
	os, cpu string
	libc    string // empty if unknown
}

func thisPlatform() platform {
	p := platform{
		os:  cmp.Or(map[string]string{"windows": "win32"}[runtime.GOOS], runtime.GOOS),
		cpu: cmp.Or(map[string]string{"amd64": "x64", "386": "ia32", "ppc64le": "ppc64"}[runtime.GOARCH], runtime.GOARCH),
	}
	glibc, _ := localfs.Glob("/lib*/ld-linux*")
	musl, _ := localfs.Glob("/lib/ld-musl-*")
	if len(glibc) > 0 && len(musl) == 0 {
		p.libc = "glibc"
	} else if len(musl) > 0 && len(glibc) == 0 {
		p.libc = "musl"
	}
	return p
}

// platform returns the platform that the packages will run on.
func (in Installer) platform() (platform, error) {
	here := thisPlatform()
	if in.Cage.BaseImage == "" {
		return here, nil
	}
	im, err := rootfs.Open(in.Cage.BaseImage)
	if err != nil {
		return here, err
	}
	return platform{"linux", here.cpu, cmp.Or(im.Libc, "glibc")}, nil
}

// flags tell npm 10 or newer to install for the platform.
func (here platform) flags() []string {
	return []string{"--os=" + here.os, "--cpu=" + here.cpu, "--libc=" + here.libc}
}

// admits reads a list such as ["linux", "darwin"] or ["!win32"].
func admits(list []string, value string) bool {
	if len(list) == 0 || slices.Equal(list, []string{"any"}) {
		return true
	}
	onlyExclusions := !slices.ContainsFunc(list, func(entry string) bool { return !strings.HasPrefix(entry, "!") })
	return value != "" && !slices.Contains(list, "!"+value) && (onlyExclusions || slices.Contains(list, value))
}

// A tree holds packages by their paths, without those that only a build needs.
type tree map[string]lockfile.Package

func newTree(packages []lockfile.Package) tree {
	t := tree{}
	for _, p := range packages {
		if !p.Build {
			t[p.Path] = p
		}
	}
	return t
}

// top finds the packages that the project itself gets for these names.
func (t tree) top(names []string) []lockfile.Package {
	return t.resolve(lockfile.Package{Path: modules + "."}, names)
}

// resolve finds the packages that from gets for these names, as Node would.
func (t tree) resolve(from lockfile.Package, names []string) []lockfile.Package {
	var found []lockfile.Package
	for _, name := range names {
		for dir := from.Path + "/"; ; dir = dir[:strings.LastIndex(dir, modules)] {
			p, ok := t[dir+modules+name]
			if ok {
				found = append(found, p)
			}
			if ok || dir == "" {
				break
			}
		}
	}
	return found
}

// required returns the packages that p can't do without.
func (t tree) required(p lockfile.Package) []lockfile.Package {
	names := slices.AppendSeq(slices.Collect(maps.Keys(p.Dependencies)), maps.Keys(p.Peers))
	return t.resolve(p, slices.DeleteFunc(names, func(name string) bool {
		_, optional := p.OptionalDependencies[name]
		return optional || slices.Contains(p.OptionalPeers, name)
	}))
}

// needed returns the packages that an install on this platform must hold, in
// their order. An optional one is left out if it, or anything it requires, is for another platform.
func (here platform) needed(roots, packages []lockfile.Package) []lockfile.Package {
	t, unfit := newTree(packages), map[string]bool{}
	for grew := true; grew; {
		grew = false
		for _, p := range packages {
			fits := admits(p.OS, here.os) && admits(p.CPU, here.cpu) && admits(p.Libc, here.libc)
			isUnfit := func(q lockfile.Package) bool { return unfit[q.Path] }
			if p.Optional && !p.Build && !unfit[p.Path] && (!fits || slices.ContainsFunc(t.required(p), isUnfit)) {
				unfit[p.Path], grew = true, true
			}
		}
	}

	reached := map[string]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !reached[p.Path] && !unfit[p.Path] {
			reached[p.Path] = true
			queue = append(append(queue, t.required(p)...), t.resolve(p, slices.Collect(maps.Keys(p.OptionalDependencies)))...)
		}
	}
	return slices.DeleteFunc(slices.Clone(packages), func(p lockfile.Package) bool { return p.Build || !reached[p.Path] })
}
