package install

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/internal/problem"
)

// A Package is one pinned npm package. It has the fields of lockfile.Package,
// so that one converts to the other.
type Package struct {
	Path      string
	Name      string
	Version   string
	Integrity string

	Bundled       bool
	Optional      bool
	InstallScript bool

	OS, CPU, Libc []string
	Bin           map[string]string

	Dependencies         map[string]string
	OptionalDependencies map[string]string
	Peers                map[string]string
	OptionalPeers        []string
}

const modules = "node_modules/"

var (
	exactVersion = pattern(`^\d+\.\d+\.\d+([-+][\w.+-]+)?$`)
	hashes       = pattern(`^sha(1|256|384|512)-[A-Za-z0-9+/]{27,}=*( sha(1|256|384|512)-[A-Za-z0-9+/]{27,}=*)*$`)
)

// folder returns the name that the package is installed under.
func (p Package) folder() string { return p.Path[strings.LastIndex(p.Path, modules)+len(modules):] }

// Main returns the package that r names.
func (r Request) Main(packages []Package) (Package, error) {
	i := slices.IndexFunc(packages, func(p Package) bool { return p.Path == modules+r.Name && p.Name == "" && !p.Bundled })
	if i < 0 || exactVersion(r.Spec) && packages[i].Version != r.Spec {
		return Package{}, problem.New("the pinned packages don't include %s@%s", r.Name, r.Spec).
			Hint("run `mcpcage lock --update` for this server, and review the result")
	}
	return packages[i], nil
}

// Command returns what to run in the installed folder. It picks the program as npx does.
func (r Request) Command(packages []Package) ([]string, error) {
	main, err := r.Main(packages)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(main.Bin))
	bin := r.Bin
	if bin == "" {
		bin = path.Base(r.Name)
		if targets := slices.Sorted(maps.Values(main.Bin)); main.Bin[bin] == "" && len(slices.Compact(targets)) == 1 {
			bin = names[0]
		}
	}
	switch {
	case len(names) == 0:
		return nil, problem.New("the package %s has no program to run", r.Name).Hint("check its name against the server's README")
	case main.Bin[bin] == "" || !packageName(bin) || strings.Contains(bin, "/"):
		return nil, problem.New("the package %s has no program named %q; it has %s", r.Name, bin, strings.Join(names, ", ")).
			Hint("choose one with `npx -y --package %s PROGRAM`", r.Name)
	}
	return slices.Concat([]string{modules + ".bin/" + bin}, r.Args), nil
}

// checkPinned refuses a tree that doesn't fix every byte. npm installs a
// package with no integrity field without complaint, so check here.
func checkPinned(packages []Package) error {
	paths := map[string]bool{}
	for _, p := range packages {
		paths[p.Path] = true
	}
	for _, p := range packages {
		folders := strings.Split("/"+p.Path, "/"+modules)
		isTreePath := len(folders) > 1 && folders[0] == "" && !slices.ContainsFunc(folders[1:], func(f string) bool { return !packageName(f) })
		if !isTreePath || p.Name != "" && !packageName(p.Name) || !exactVersion(p.Version) {
			return problem.New("%q at version %q is not a package in a registry, so it can't be pinned by hash", p.Path, p.Version).
				Hint("use a version of the server whose dependencies are all published")
		}
		// A bundled package is covered by the hash of the package that it lies in.
		parent := strings.TrimSuffix(p.Path, "/"+modules+p.folder())
		if covered := p.Bundled && parent != p.Path && paths[parent]; !covered && !hashes(p.Integrity) {
			return problem.New("the package %s@%s has no hash, so it can't be pinned", p.folder(), p.Version).
				Hint("use a registry that publishes hashes, then run `mcpcage lock --update` for this server")
		}
	}
	return nil
}
