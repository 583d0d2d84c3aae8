package install

import (
	"bytes"
	"maps"
	"net/mail"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// A Graph says which of a server's pinned packages need which. It names a package by its index among the pins.
type Graph struct {
	packages []lockfile.Package
	python   bool
	main     int      // or commandLine, if the pins lack it
	neededBy [][]need // for each package
	via      []int    // the package before each, on a shortest path from the command line
}

// A need is one package's wish for another.
type need struct {
	from int
	spec string
}

// These stand in the place of a package's index.
const (
	commandLine = -1
	unreached   = -2
)

// NewGraph joins the packages. Python's pins have no edges, so those come from the metadata in the folder where the
// packages are installed. If that is "", only the packages that r names have a known path.
func NewGraph(r launcher.Request, packages []lockfile.Package, installed string) *Graph {
	g := &Graph{packages: packages, python: r.Python, main: commandLine, neededBy: make([][]need, len(packages))}
	if main, err := MainPackage(r, packages); err == nil {
		g.main = slices.IndexFunc(packages, func(p lockfile.Package) bool {
			return lockfile.ComparePackages(p, main) == 0
		})
		g.neededBy[g.main] = []need{{commandLine, r.Spec}}
	}
	if r.Python {
		g.addPython(r, installed)
	} else {
		g.addNpm(r)
	}
	g.findPaths()
	return g
}

// PublishedName returns the name that a package has in its registry, which for an alias is not that of its folder.
func PublishedName(p lockfile.Package) string {
	if p.Name != "" || !strings.Contains(p.Path, modules) {
		return p.Name
	}
	return folderName(p)
}

func (g *Graph) addNpm(r launcher.Request) {
	for _, forBuild := range []bool{false, true} { // which are two trees
		t, indexOf := tree{}, map[string]int{}
		for i, p := range g.packages {
			if p.Build == forBuild && strings.HasPrefix(p.Path, modules) {
				t[p.Path], indexOf[p.Path] = p, i
			}
		}
		add := func(from int, found []lockfile.Package, spec string) {
			if alias, isAlias := strings.CutPrefix(spec, "npm:"); isAlias {
				_, spec = launcher.CutNpmSpec(alias)
			}
			for _, p := range found {
				g.neededBy[indexOf[p.Path]] = append(g.neededBy[indexOf[p.Path]], need{from, spec})
			}
		}
		for _, path := range slices.Sorted(maps.Keys(t)) {
			p := t[path]
			for _, wanted := range []map[string]string{p.Dependencies, p.OptionalDependencies, p.Peers} {
				for name, spec := range wanted {
					add(indexOf[path], t.resolve(p, []string{name}), spec)
				}
			}
		}
		for _, target := range r.With {
			if name, spec := launcher.CutNpmSpec(target); !forBuild {
				add(commandLine, t.top([]string{name}), spec)
			}
		}
	}
}

func (g *Graph) addPython(r launcher.Request, installed string) {
	named := map[string][]int{}
	for i, p := range g.packages {
		if !p.Build {
			named[p.Name] = append(named[p.Name], i)
		}
	}
	byExtra := make([][]need, len(g.packages))
	add := func(from int, line string) {
		name, spec, marker := cutRequirement(line)
		for _, i := range named[name] {
			switch {
			case i == from:
			case strings.Contains(marker, "extra"):
				byExtra[i] = append(byExtra[i], need{from, spec})
			default:
				g.neededBy[i] = append(g.neededBy[i], need{from, spec})
			}
		}
	}
	for _, line := range r.With {
		add(commandLine, line)
	}
	for _, metadata := range installedMetadata(installed) {
		for _, from := range named[normalName(metadata.Get("Name"))] {
			for _, line := range metadata["Requires-Dist"] {
				add(from, line)
			}
		}
	}
	// Most extras are not in use, so one counts only for a package that nothing else needs.
	for i, needs := range byExtra {
		if len(g.neededBy[i]) == 0 {
			g.neededBy[i] = needs
		}
	}
}

// cutRequirement reads a line such as `name[extra] (>=1,<2) ; marker`.
func cutRequirement(line string) (name, spec, marker string) {
	line, marker, _ = strings.Cut(line, ";")
	end := strings.IndexAny(line+" ", " [(<>=!~@")
	name, spec = normalName(line[:end]), line[end:]
	if _, afterExtras, hasExtras := strings.Cut(spec, "]"); hasExtras {
		spec = afterExtras
	}
	return name, strings.Trim(spec, " ()"), marker
}

func installedMetadata(dir string) (all []mail.Header) {
	if dir == "" {
		return nil
	}
	files, _ := localfs.Glob(filepath.Join(dir, "lib", "*", "site-packages", "*.dist-info", "METADATA"))
	for _, file := range files {
		if message, err := mail.ReadMessage(bytes.NewReader(readSettings(file))); err == nil {
			all = append(all, message.Header)
		}
	}
	return all
}

func (g *Graph) findPaths() {
	needs := map[int][]int{}
	for i, all := range g.neededBy {
		g.via = append(g.via, unreached)
		for _, n := range all {
			needs[n.from] = append(needs[n.from], i)
		}
	}
	for queue := []int{commandLine}; len(queue) > 0; queue = queue[1:] {
		for _, i := range needs[queue[0]] {
			if g.via[i] == unreached {
				g.via[i], queue = queue[0], append(queue, i)
			}
		}
	}
}

// Path returns the packages that lead from the server to one, each as NAME@VERSION. "..." stands for unknown steps.
func (g *Graph) Path(i int) (path []string) {
	label := func(i int) string { return PublishedName(g.packages[i]) + "@" + g.packages[i].Version }
	if g.via[i] == unreached {
		gap := "..."
		if g.packages[i].Build {
			gap = "(its build)"
		}
		if g.main != commandLine {
			path = append(path, label(g.main))
		}
		return append(path, gap, label(i))
	}
	for ; i != commandLine; i = g.via[i] {
		path = append(path, label(i))
	}
	slices.Reverse(path)
	return path
}

// NeededBy returns the other packages that need one. isDirect says that the command line names it, or that no known
// path leads to it.
func (g *Graph) NeededBy(i int) (others []int, isDirect bool) {
	for _, n := range g.neededBy[i] {
		if n.from != commandLine && n.from != i {
			others = append(others, n.from)
		}
	}
	return others, g.via[i] == commandLine || g.via[i] == unreached
}

// IsMain reports whether a package is the server's own.
func (g *Graph) IsMain(i int) bool { return i == g.main }

// CanMove reports whether all that need a package are known to accept another version of it.
func (g *Graph) CanMove(i int, version string) bool {
	refuses := func(n need) bool { return !rangeTakes(n.spec, version, g.python) }
	return g.via[i] != unreached && !g.packages[i].Bundled && !slices.ContainsFunc(g.neededBy[i], refuses)
}
