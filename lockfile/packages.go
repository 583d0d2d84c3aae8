package lockfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/internal/jsontree"
	"github.com/mcpcage/mcpcage/lockfile/tomledit"
)

// A Package is one pinned package, with all that is needed to install it again.
// An npm package has a Path. A Python package has a Name and Hashes.
type Package struct {
	Path      string // its place in the tree, such as node_modules/zod
	Name      string // its real name, if Path is an alias
	Version   string
	Integrity string // empty only if Bundled

	Bundled       bool // it comes inside another package's archive
	Optional      bool
	InstallScript bool // it has one, which runs only if install_scripts names it

	OS, CPU, Libc []string
	Bin           map[string]string

	Dependencies         map[string]string
	OptionalDependencies map[string]string
	Peers                map[string]string
	OptionalPeers        []string

	Python string   // on the server's own package: the versions of Python that the pins are for
	Marker string   // where it is needed, as PEP 508 has it
	Hashes []string // of its files, for every platform

	// An empty field is left out of the JSON, which keys the cache, so what was installed without it stays in use.
	Commit string `json:",omitempty"` // on a server's own package from git, in place of a hash
	Build  bool   `json:",omitempty"` // it is only for building that package
	URL    string `json:",omitempty"` // of an npm package's tarball, if that is not in a registry
}

// A packageKey points at the field of a Package that a key holds. Exactly one pointer is set.
type packageKey struct {
	name  string
	text  *string
	flag  *bool
	list  *[]string
	table *map[string]string
}

func (p *Package) keys() []packageKey {
	return []packageKey{
		{name: "path", text: &p.Path},
		{name: "name", text: &p.Name},
		{name: "version", text: &p.Version},
		{name: "commit", text: &p.Commit},
		{name: "build", flag: &p.Build},
		{name: "url", text: &p.URL},
		{name: "integrity", text: &p.Integrity},
		{name: "bundled", flag: &p.Bundled},
		{name: "optional", flag: &p.Optional},
		{name: "install_script", flag: &p.InstallScript},
		{name: "os", list: &p.OS},
		{name: "cpu", list: &p.CPU},
		{name: "libc", list: &p.Libc},
		{name: "bin", table: &p.Bin},
		{name: "dependencies", table: &p.Dependencies},
		{name: "optional_dependencies", table: &p.OptionalDependencies},
		{name: "peers", table: &p.Peers},
		{name: "optional_peers", list: &p.OptionalPeers},
		{name: "python", text: &p.Python},
		{name: "marker", text: &p.Marker},
		{name: "hashes", list: &p.Hashes},
	}
}

// ComparePackages gives the order of packages in a lockfile. Those for building come last.
func ComparePackages(a, b Package) int {
	switch {
	case a.Build && !b.Build:
		return 1
	case b.Build && !a.Build:
		return -1
	}
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
}

func decodePackage(t *table) Package {
	var p Package
	for _, k := range p.keys() {
		switch {
		case k.text != nil:
			*k.text = t.text(k.name)
		case k.flag != nil:
			*k.flag = t.flag(k.name)
		case k.list != nil:
			*k.list = t.list(k.name)
		default:
			*k.table = t.textMap(k.name)
		}
	}
	t.close()
	return p
}

// tree returns the package's keys that have a value. It is both written and hashed.
func (p *Package) tree() *jsontree.Node {
	n := &jsontree.Node{Kind: jsontree.Object}
	for _, k := range p.keys() {
		switch {
		case k.text != nil:
			n.Add(k.name, optionalText(*k.text))
		case k.flag != nil && *k.flag:
			n.Add(k.name, &jsontree.Node{Kind: jsontree.Literal, Text: "true"})
		case k.list != nil && len(*k.list) > 0:
			n.Add(k.name, listTree(*k.list))
		case k.table != nil && len(*k.table) > 0:
			inner := &jsontree.Node{Kind: jsontree.Object}
			for _, key := range slices.Sorted(maps.Keys(*k.table)) {
				inner.Add(key, jsontree.Text((*k.table)[key]))
			}
			n.Add(k.name, inner)
		}
	}
	return n
}

func listTree(list []string) *jsontree.Node {
	n := &jsontree.Node{Kind: jsontree.Array}
	for _, s := range list {
		n.Values = append(n.Values, jsontree.Text(s))
	}
	return n
}

func inlineTOML(n *jsontree.Node) string {
	parts := make([]string, len(n.Values))
	for i, v := range n.Values {
		parts[i] = inlineTOML(v)
		if n.Kind == jsontree.Object {
			parts[i] = tomledit.Key(n.Keys[i]) + " = " + parts[i]
		}
	}
	switch n.Kind {
	case jsontree.Object:
		return "{ " + strings.Join(parts, ", ") + " }"
	case jsontree.Array:
		return "[" + strings.Join(parts, ", ") + "]"
	case jsontree.String:
		return tomledit.String(n.Text)
	default:
		return n.Text
	}
}
