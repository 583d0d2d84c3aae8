package program

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// Many of a user's tools share a folder such as ~/.local/lib, where they may keep their data too. This file finds the
// part that one program needs.

// ResolveGranted is like Resolve for a program that the server may run. Its Path has no links.
func ResolveGranted(path, root string) (*Program, error) {
	path = BehindShim(path, root)
	p, err := Resolve(path, root)
	if err != nil {
		return nil, err
	}
	p.Path = grant.ResolveExisting(path)
	environment := filepath.Dir(filepath.Dir(p.Path))
	isEnvironment := len(existing(environment, "pyvenv.cfg")) > 0
	if isEnvironment { // a #! line can't name a Python whose path is long or has a space
		p.add(filepath.Join(environment, "bin", "python"))
	}
	own := append(nodePackages(p.Path), p.Path)
	for _, need := range p.Needs {
		switch prefix := filepath.Dir(need); {
		case slices.Contains(p.userPackages, need), filepath.Base(need) == "pyvenv.cfg":
			own = append(own, need)
		case slices.Contains(installationParts, filepath.Base(need)) && isSharedPrefix(prefix):
		// The programs beside it are not granted. A script among them, or one that its #! line names, may hold a token.
		case need == filepath.Dir(path) && !isEnvironment, IsOutsideScript(need, root):
		default:
			own = append(append(own, need), standardLibrary(need)...)
		}
	}
	p.Needs = own
	return p, nil
}

// BehindShim returns the program that a version manager's shim stands for, or else path. The project's files choose
// the version, so only a program among the manager's own counts.
func BehindShim(path, root string) string {
	_, home := managerOf(path)
	target, err := behindShim(path, root)
	if err != nil || home == "" || !grant.Within(grant.ResolveExisting(target), grant.ResolveExisting(home)) {
		return path
	}
	return target
}

// Names returns what the user calls a program by, where that is a link to its resolved path.
func Names(path, root string) (names []string) {
	folders := SearchPath()
	if prefix, _, isGlobal := strings.Cut(path, "/lib/node_modules/"); isGlobal {
		folders = append(folders, filepath.Join(prefix, "bin"))
	}
	program, _ := localfs.Stat(path)
	for _, dir := range folders {
		manager, _ := managerOf(filepath.Join(dir, "shim"))
		if manager != "" || !filepath.IsAbs(dir) || grant.Within(dir, root) || slices.Contains(grant.SystemFolders, dir) {
			continue
		}
		entries, _ := localfs.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() != os.ModeSymlink {
				continue
			}
			if info, err := localfs.Stat(filepath.Join(dir, entry.Name())); err == nil && os.SameFile(info, program) {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

// isSharedPrefix is true for ~/.local, for npm's global prefix, and for a Node whose lib holds only global packages.
func isSharedPrefix(prefix string) bool {
	entries, _ := localfs.ReadDir(filepath.Join(prefix, "lib"))
	return len(entries) == 1 && entries[0].Name() == "node_modules" || isUserPrefix(prefix)
}

func isUserPrefix(prefix string) bool {
	return grant.ResolveExisting(prefix) == grant.ResolveExisting(grant.Absolute("~/.local", "/"))
}

// LeaveOutOtherTools narrows what a server's own command needs of ~/.local, which looks like one installation once npm,
// Node, Python or Ruby is installed there. It returns the programs that come with such a Node, by their names.
func (p *Program) LeaveOutOtherTools() (commands map[string]string) {
	commands = map[string]string{}
	prefix := ""
	p.Needs = slices.DeleteFunc(p.Needs, func(need string) bool {
		name := filepath.Base(need)
		isShared := name != "pyvenv.cfg" && slices.Contains(installationParts, name) && isUserPrefix(filepath.Dir(need))
		if isShared {
			prefix = filepath.Dir(need)
		}
		return isShared
	})
	if prefix == "" {
		return commands
	}
	bin := filepath.Join(prefix, "bin")
	if filepath.Dir(p.Path) == bin { // the cage no longer shows it as a link
		p.Path = grant.ResolveExisting(p.Path)
	}
	for _, need := range slices.Clone(p.Needs) {
		switch name := filepath.Base(need); {
		case filepath.Dir(need) != bin:
		case name == "node":
			for _, link := range existing(prefix, "bin/npm", "bin/npx") {
				target := grant.ResolveExisting(link)
				commands[filepath.Base(link)], p.Needs = target, append(p.Needs, nodePackages(target)...)
			}
		case name == "ruby" || strings.HasPrefix(name, "python3."):
			libraries, _ := localfs.Glob(filepath.Join(prefix, "lib", "lib"+name+".so*"))
			p.Needs = slices.Concat(p.Needs, libraries, existing(prefix, "lib/"+name))
		default:
			p.Needs = append(p.Needs, nodePackages(grant.ResolveExisting(need))...)
		}
	}
	return commands
}

// standardLibrary returns that of a Python or a Ruby which is installed in a shared prefix.
func standardLibrary(interpreter string) (parts []string) {
	name, lib := filepath.Base(interpreter), filepath.Join(interpreter, "..", "..", "lib")
	if name != "ruby" && !strings.HasPrefix(name, "python3.") || !isSharedPrefix(filepath.Dir(lib)) {
		return nil
	}
	for _, pattern := range []string{"lib" + name + ".so*", filepath.Join(name, "*")} {
		found, _ := localfs.Glob(filepath.Join(lib, pattern))
		for _, path := range found {
			if filepath.Base(path) != "site-packages" {
				parts = append(parts, existing(lib, strings.TrimPrefix(path, lib))...)
			}
		}
	}
	return parts
}

// nodePackages returns the folder of the npm package that holds a file, and those of its dependencies that yarn and
// bun put beside it.
func nodePackages(file string) []string {
	const modules = "/node_modules/"
	above, below, isInstalled := strings.Cut(file, modules)
	parts := strings.SplitN(below, "/", 3)
	name := parts[0]
	if strings.HasPrefix(name, "@") && len(parts) > 1 {
		name += "/" + parts[1]
	}
	if !isInstalled || strings.HasPrefix(name, ".") {
		return nil
	}
	folders := existing(above+modules, name)
	if filepath.Base(above) == "lib" { // npm keeps a global package's dependencies inside it
		return folders
	}
	visited := slices.Clone(folders)
	for i := 0; i < len(visited); i++ {
		var manifest struct{ Dependencies, OptionalDependencies, PeerDependencies map[string]string }
		data, _ := localfs.ReadFile(filepath.Join(visited[i], "package.json"))
		_ = json.Unmarshal(data, &manifest) // Node reports a file that is invalid
		for _, list := range []map[string]string{
			manifest.Dependencies, manifest.OptionalDependencies, manifest.PeerDependencies,
		} {
			for name := range list {
				inner, beside := existing(visited[i]+modules, name), existing(above+modules, name)
				if found := slices.Concat(inner, beside); len(found) > 0 && !slices.Contains(visited, found[0]) {
					visited = append(visited, found[0])
					if len(inner) == 0 {
						folders = append(folders, found[0])
					}
				}
			}
		}
	}
	return folders
}

var (
	pythonImport = lazyregexp.New(`(?m)^\s*(?:from\s+(\w+)|import\s+([\w., ]+))`)
	// The groups are the name, its extras, and the extra that asks for it.
	pythonRequirement = lazyregexp.New(
		`(?m)^Requires-Dist: *([\w.-]+) *(?:\[(.*?)\])?(?:.*extra *== *['"]([\w.-]+))?`)
)

// addUserPackages shows what `pip install --user` has installed of a script's imports, and of their dependencies.
func (p *Program) addUserPackages(script, interpreter string) {
	inEnvironment := len(existing(filepath.Dir(filepath.Dir(interpreter)), "pyvenv.cfg")) > 0
	if !strings.HasPrefix(filepath.Base(interpreter), "python") || inEnvironment {
		return
	}
	base := cmp.Or(os.Getenv("PYTHONUSERBASE"), grant.Absolute("~/.local", "/"))
	folders, _ := localfs.Glob(filepath.Join(base, "lib", "python3*", "site-packages"))
	source, _ := localfs.ReadFile(script)
	for _, dir := range folders {
		site := readSite(dir)
		for _, match := range pythonImport().FindAllStringSubmatch(string(source), -1) {
			for module := range strings.SplitSeq(match[1]+match[2], ",") {
				module = strings.TrimSpace(module) + " "
				site.addModule(module[:strings.IndexAny(module, ". ")])
			}
		}
		slices.Sort(site.entries)
		p.userPackages = append(p.userPackages, existing(dir, slices.Compact(site.entries)...)...)
	}
	if len(p.userPackages) > 0 {
		p.Needs, p.UserBase = append(p.Needs, p.userPackages...), base
	}
}

// A site is a site-packages folder, with the entries that are needed so far.
type site struct {
	dir      string
	metadata map[string]string // each .dist-info folder, by its project's name
	visited  map[[2]string]bool
	entries  []string
}

func readSite(dir string) *site {
	s := &site{dir: dir, metadata: map[string]string{}, visited: map[[2]string]bool{}}
	entries, _ := localfs.ReadDir(dir)
	for _, entry := range entries {
		if name, _, _ := strings.Cut(entry.Name(), "-"); strings.HasSuffix(entry.Name(), ".dist-info") {
			s.metadata[projectName(name)] = entry.Name()
		}
	}
	return s
}

func projectName(name string) string {
	return strings.ToLower(strings.NewReplacer("-", "_", ".", "_").Replace(strings.TrimSpace(name)))
}

// topEntries returns the files and folders of the site that a project has installed.
func (s *site) topEntries(project string) (entries []string) {
	record, _ := localfs.ReadFile(filepath.Join(s.dir, s.metadata[project], "RECORD"))
	for line := range strings.Lines(string(record)) {
		top := line[:strings.IndexAny(line+",", "/,")]
		if top != ".." && top != "__pycache__" && !slices.Contains(entries, top) {
			entries = append(entries, top)
		}
	}
	return entries
}

// The user chose a script's own extras, and nothing records which.
const everyExtra = "*"

func (s *site) addModule(module string) {
	hasIt := func(project string) bool {
		return slices.ContainsFunc(s.topEntries(project), func(entry string) bool {
			return strings.HasPrefix(entry+".", module+".")
		})
	}
	switch name := projectName(module); {
	case s.metadata[name] != "" && hasIt(name):
		s.addProject(name, everyExtra)
	case len(existing(s.dir, module, module+".py")) > 0: // which spares reading every record for the standard library
		for project := range s.metadata {
			if hasIt(project) {
				s.addProject(project, everyExtra)
			}
		}
	}
}

func (s *site) addProject(project, extra string) {
	if s.metadata[project] == "" || s.visited[[2]string{project, extra}] {
		return
	}
	s.visited[[2]string{project, extra}] = true
	s.entries = append(s.entries, s.topEntries(project)...)
	metadata, _ := localfs.ReadFile(filepath.Join(s.dir, s.metadata[project], "METADATA"))
	for _, match := range pythonRequirement().FindAllStringSubmatch(string(metadata), -1) {
		if match[3] == "" || projectName(match[3]) == extra || extra == everyExtra {
			for wanted := range strings.SplitSeq(match[2], ",") {
				s.addProject(projectName(match[1]), projectName(wanted))
			}
		}
	}
}
