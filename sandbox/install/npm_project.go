package install

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A LocalProgram is one on this machine that npx runs in place of a registry's package.
type LocalProgram struct {
	Path    string // "" if there is none
	Package string // the name of the package that it belongs to, if that is known
	// Published is true for what looks like an ordinary install of the package that was asked for.
	Published bool
}

// A manifest is a package.json.
type manifest struct {
	Name, Version                                       string
	Bin, Workspaces                                     json.RawMessage
	Dependencies, DevDependencies, OptionalDependencies map[string]string
	PeerDependencies, Scripts                           map[string]string
	PeerDependenciesMeta                                map[string]peerMeta
}

// readManifest returns the zero value if dir has none.
func readManifest(dir string) (m manifest) {
	_ = json.Unmarshal(readSettings(filepath.Join(dir, "package.json")), &m) // an odd field leaves the others read
	return m
}

// programs returns the package's scripts by their commands' names.
func (m manifest) programs() (byName map[string]string) {
	var only string
	if json.Unmarshal(m.Bin, &only) == nil && only != "" {
		return map[string]string{path.Base(m.Name): only}
	}
	_ = json.Unmarshal(m.Bin, &byName)
	return byName
}

// script picks a program as npx does: the one that was named, the only one, or the one with the package's name.
func (m manifest) script(bin string) string {
	programs := m.programs()
	script := programs[cmp.Or(bin, path.Base(m.Name))]
	scripts := slices.Compact(slices.Sorted(maps.Values(programs)))
	if bin == "" && len(scripts) == 1 {
		script = scripts[0]
	}
	if !filepath.IsLocal(script) {
		return ""
	}
	return path.Clean(script)
}

// FolderProgram returns the name of the package in dir, and the script there that `npx FOLDER` runs.
func FolderProgram(dir, bin string) (name, script string, err error) {
	m := readManifest(dir)
	if !json.Valid(readSettings(filepath.Join(dir, "package.json"))) {
		return "", "", problem.New("%q is no npm package: its package.json is missing or invalid", dir).
			Hint("correct the path, or lock the server as `node PATH/TO/server.js`")
	}
	script = m.script(bin)
	if script == "" {
		return "", "", problem.New("the package.json in %s has no program named %q in its bin", dir,
			cmp.Or(bin, path.Base(m.Name))).Hint("lock the server as `node PATH/TO/server.js`")
	}
	return m.Name, script, nil
}

// members returns the folders of a workspace root's packages.
func (m manifest) members(root string) (dirs []string) {
	var listed struct{ Packages []string }
	if json.Unmarshal(m.Workspaces, &listed.Packages) != nil {
		_ = json.Unmarshal(m.Workspaces, &listed)
	}
	for _, pattern := range listed.Packages {
		found, _ := localfs.Glob(filepath.Join(root, pattern))
		dirs = append(dirs, found...)
	}
	return dirs
}

// projects returns the nearest folder with a package.json or node_modules, and the workspace roots above it.
func (l Launch) projects() (dirs []string) {
	for _, dir := range l.folders() {
		isNearest := dirs == nil && (store.Exists(dir+"/package.json") || store.Exists(dir+"/"+modules))
		if isNearest || readManifest(dir).Workspaces != nil || store.Exists(dir+"/pnpm-workspace.yaml") {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// looksLocally is false for pnpm dlx and yarn dlx, which always ask the registry, and for a package from git.
func (l Launch) looksLocally() (launcher.Request, bool) {
	r, isPackage, _ := launcher.Parse(l.Command)
	return r, isPackage && !r.IsGit() && slices.Contains([]string{"npx", "npm", "bunx", "bun"}, l.launcher())
}

// isBare reports whether a package is named with no version.
func (l Launch) isBare(r launcher.Request, name, spec string) bool {
	return spec == "latest" && !l.asksForLatest(r, name)
}

// ProjectProgram returns what the line runs from the project, looking where npx does: in the project's own bin,
// in each node_modules/.bin above, and among the installed packages. It fails if the line means a program of the
// project's that it can't name for certain.
func (l Launch) ProjectProgram() (LocalProgram, error) {
	r, looks := l.looksLocally()
	if !looks {
		return LocalProgram{}, nil
	}
	if r.Bin == "" && l.isBare(r, r.Name, r.Spec) {
		for _, dir := range l.projects() {
			m := readManifest(dir)
			if m.script(r.Name) != "" {
				return LocalProgram{Path: filepath.Join(dir, m.script(r.Name)), Package: m.Name}, nil
			}
		}
		found := l.linkedProgram(r.Name, r.Name)
		if found.Path != "" {
			return found, nil
		}
	}
	var dirs []string
	targets := append([]string{r.String()}, r.With...)
	for _, target := range targets {
		dir, err := l.installedPackage(r, target)
		if err != nil {
			return LocalProgram{}, err
		}
		if dir != "" {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) == 0 {
		return LocalProgram{}, nil
	}
	for _, dir := range dirs {
		m := readManifest(dir)
		if m.script(r.Bin) != "" && len(dirs) == len(targets) {
			return l.describe(filepath.Join(dir, m.script(r.Bin)), m.Name, r.Name), nil
		}
	}
	return LocalProgram{}, problem.New("the line takes the project's own %s, which is not all that it runs", dirs[0]).
		Hint("lock the server as `node PATH/TO/server.js`; for the registry's package, add @latest to its name")
}

// linkedProgram follows the nearest node_modules/.bin/BIN to the script behind it.
func (l Launch) linkedProgram(bin, wanted string) LocalProgram {
	for _, dir := range l.folders() {
		link := filepath.Join(dir, modules, ".bin", bin)
		if !store.Exists(link) {
			continue
		}
		target, err := localfs.Readlink(link)
		if err == nil {
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(link), target)
			}
			return l.describe(target, ownerOf(target), wanted)
		}
		// pnpm, and npm on Windows, write a shell script in place of a link.
		plain, _ := localfs.Glob(filepath.Join(dir, modules, "[^.@]*"))
		scoped, _ := localfs.Glob(filepath.Join(dir, modules, "@*", "*"))
		shim := filepath.ToSlash(string(readSettings(link)))
		for _, owner := range slices.Concat(plain, scoped) {
			m := readManifest(owner)
			script := m.script(bin)
			if script != "" && strings.Contains(shim, filepath.Base(owner)+"/"+script) {
				return l.describe(filepath.Join(owner, script), m.Name, wanted)
			}
		}
		return LocalProgram{Path: link}
	}
	return LocalProgram{}
}

// ownerOf returns the name of the package that a file lies in, or "".
func ownerOf(file string) string {
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		name := readManifest(dir).Name
		if name != "" || filepath.Base(dir)+"/" == modules {
			return name
		}
	}
	return ""
}

// describe follows a link to a workspace's package. It keeps one into pnpm's store, whose paths hold versions.
func (l Launch) describe(script, owner, wanted string) LocalProgram {
	resolved, err := localfs.EvalSymlinks(script)
	if err == nil && !strings.Contains(filepath.ToSlash(resolved), "/"+modules) {
		return LocalProgram{Path: resolved, Package: owner}
	}
	return LocalProgram{Path: script, Package: owner, Published: owner == wanted && l.ownSource(wanted, false) == ""}
}

// installedPackage returns the project's folder for a package as the line names it, or "".
func (l Launch) installedPackage(r launcher.Request, target string) (string, error) {
	name, spec := launcher.CutNpmSpec(target)
	isBare := l.isBare(r, name, spec)
	if !isBare && distTag(spec) {
		return "", nil
	}
	for _, project := range l.projects() {
		for _, dir := range []string{filepath.Join(project, modules, name), project} {
			m := readManifest(dir)
			switch {
			case m.Name != name || dir == project && m.Bin == nil:
			case isBare || spec == "*" || m.Version == spec:
				return dir, nil
			case !exactVersion(spec):
				return "", problem.New("%s may mean the project's own %s, or the registry's", target, dir).
					Hint("leave out the range for the project's, or write %s@latest for the registry's", name)
			}
		}
	}
	source := l.ownSource(name, r.Bin == "")
	if isBare && source != "" {
		return "", problem.New("%s makes %s the project's own, and it is not installed", source, name).
			Hint("install the project's packages first; for the registry's package, write %s@latest", name)
	}
	return "", nil
}

var distTag = lazyregexp.Matcher(`^([A-UWYZa-uwyz]|[VXvx][A-Za-z])[\w.-]*$`)

// ownSource returns the file which says that a name is not the registry's package in this project, or "".
// With orProgram, it also counts as another package's program.
func (l Launch) ownSource(name string, orProgram bool) string {
	for _, dir := range l.projects() {
		m := readManifest(dir)
		spec := cmp.Or(m.Dependencies[name], m.DevDependencies[name], m.OptionalDependencies[name])
		if !launcher.IsNpmSpec(spec) && !strings.HasPrefix(spec, "catalog:") {
			return filepath.Join(dir, "package.json")
		}
		for _, member := range m.members(dir) {
			own := readManifest(member)
			if own.Name == name || orProgram && own.script(name) != "" {
				return filepath.Join(member, "package.json")
			}
		}
		if !orProgram {
			continue
		}
		var lock struct {
			Packages map[string]struct{ Bin map[string]string }
		}
		lockPath := filepath.Join(dir, "package-lock.json")
		_ = json.Unmarshal(readSettings(lockPath), &lock) // a project needn't have one
		for place, p := range lock.Packages {
			if p.Bin[name] != "" && place != modules+name && strings.Count(place, modules) < 2 {
				return lockPath
			}
		}
	}
	return ""
}

// CheckInstalling fails for a line that forbids npx to install, and so can't mean a package that isn't here.
func (l Launch) CheckInstalling() error {
	r, looks := l.looksLocally()
	if !looks {
		return nil
	}
	for _, word := range l.launcherWords(r) {
		if slices.Contains([]string{"--no", "--no-install", "--yes=false"}, word) {
			return problem.New("%s asks for an installed %s, and the project has none", word, r.Name).
				Hint("install the project's packages first; for the registry's package, write -y in place of %s", word)
		}
	}
	return nil
}

// CheckNoLocalProgram fails if npx would run, in place of the registry's package, a program that is no copy of it:
// one of the project's, or one that is installed globally. It asks npm where those are.
func (l Launch) CheckNoLocalProgram(ctx context.Context) error {
	r, looks := l.looksLocally()
	if !looks || !l.isBare(r, r.Name, r.Spec) {
		return nil
	}
	found, err := l.ProjectProgram()
	if err != nil {
		return err
	}
	if found.Path == "" && r.Bin == "" && strings.HasPrefix(l.launcher(), "np") {
		found = l.globalProgram(npmGlobal(ctx, "prefix"), r.Name)
	}
	if found.Path == "" || found.Published {
		return nil
	}
	return problem.New("npx %s runs %s here, and not the registry's package of that name", r.Name, found.Path).
		Hint("lock that program by its path, as in `mcpcage lock --name NAME -- node PATH`").
		Hint("for the registry's package, write %s@latest", r.Name)
}

func (l Launch) globalProgram(prefix, name string) LocalProgram {
	if prefix == "" {
		return LocalProgram{}
	}
	dir := filepath.Join(prefix, "lib", modules, name)
	for _, place := range []string{filepath.Join(prefix, "bin", name), filepath.Join(dir, readManifest(dir).script(""))} {
		resolved, err := localfs.EvalSymlinks(place)
		if err == nil {
			return l.describe(resolved, ownerOf(resolved), name)
		}
	}
	return LocalProgram{}
}
