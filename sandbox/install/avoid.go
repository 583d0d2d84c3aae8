package install

import (
	_ "embed" // for npmAvoid
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
)

//go:embed avoid_npm.cjs
var npmAvoid string

// Avoided has the releases that resolving is to pass over, each as NAME@VERSION, which is how a [Graph] names them too.
// Where no other release fits, npm takes one all the same, and uv fails with [ErrUnavoidable].
type Avoided []string

// ErrUnavoidable says that every tree has an avoided release.
var ErrUnavoidable = errors.New("no tree does without the releases that were to be passed over")

func (a Avoided) npmScript() string {
	if len(a) == 0 {
		return ""
	}
	list, _ := json.Marshal(a)
	return fmt.Sprintf("%s\navoidReleases(%s);\n", npmAvoid, list)
}

// constraints are for uv.
func (a Avoided) constraints() (lines []string) {
	for _, release := range a {
		lines = append(lines, strings.Replace(release, "@", "!=", 1))
	}
	return lines
}

// dropFrom returns npm's packages without the avoided ones, and without those that lie in them.
func (a Avoided) dropFrom(packages []lockfile.Package) []lockfile.Package {
	var dropped []string
	return slices.DeleteFunc(slices.Clone(packages), func(p lockfile.Package) bool { // which are sorted by path
		if slices.Contains(a, registryName(p)+"@"+p.Version) {
			dropped = append(dropped, p.Path+"/")
		}
		return slices.ContainsFunc(dropped, func(folder string) bool { return strings.HasPrefix(p.Path+"/", folder) })
	})
}

// IsFixed reports whether exact versions lead all the way from the command line to a package, so that resolving the
// same line gives that release again.
func (g *Graph) IsFixed(i int) bool {
	isExact := func(n need) bool {
		spec := strings.TrimSpace(n.spec)
		if g.python {
			return n.from == g.via[i] && strings.Contains(spec, "==") && !strings.Contains(spec, "*")
		}
		return n.from == g.via[i] && exactVersion(strings.TrimLeft(spec, "=v"))
	}
	if g.via[i] == unreached || !g.packages[i].Bundled && !slices.ContainsFunc(g.neededBy[i], isExact) {
		return false
	}
	return g.via[i] == commandLine || g.IsFixed(g.via[i])
}
