package install

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// A scriptPlan says whose install scripts run, and holds all else that decides what they make.
type scriptPlan struct {
	Packages []lockfile.Package // each after those that it depends on
	Network  bool
	Node     string // tells one build of Node from another, and so its ABI
	prefix   string // where Node is installed
}

// WithScripts names the packages that have an install script and are needed on this machine.
func WithScripts(r launcher.Request, packages []lockfile.Package) []string {
	roots, _ := rootPackages(r, packages)
	var names []string
	for _, p := range thisPlatform().needed(roots, packages) {
		if p.InstallScript {
			names = append(names, folderName(p))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (in Installer) planScripts(here platform, roots, packages []lockfile.Package) (plan scriptPlan, err error) {
	if len(in.Scripts) == 0 {
		return plan, nil
	}
	for _, name := range in.Scripts {
		if !slices.ContainsFunc(packages, func(p lockfile.Package) bool { return p.Path != "" && folderName(p) == name }) {
			return plan, problem.New("install_scripts names %q, which is not among the server's packages", name).
				Hint("correct the name, or remove that entry")
		}
	}
	t := newTree(here.needed(roots, packages))
	seen := map[string]bool{}
	var visit func(list []lockfile.Package)
	visit = func(list []lockfile.Package) {
		for _, p := range list {
			if !seen[p.Path] {
				seen[p.Path] = true
				for _, names := range []map[string]string{p.Dependencies, p.OptionalDependencies, p.Peers} {
					visit(t.resolve(p, slices.Sorted(maps.Keys(names))))
				}
				if slices.Contains(in.Scripts, folderName(p)) {
					plan.Packages = append(plan.Packages, p)
				}
			}
		}
	}
	visit(roots)

	plan.Network = in.Cage.AllowNet || in.Cage.Uncaged
	if in.Cage.BaseImage != "" {
		record, err := cache.Of(in.Cage.BaseImage).Record()
		plan.Node, plan.prefix = record.Digest, "/usr/local"
		return plan, err
	}
	node, err := program.Resolve("node", in.Cage.Root)
	if err != nil {
		return plan, err
	}
	binary, err := localfs.EvalSymlinks(node.Path)
	plan.Node, plan.prefix = stamp(binary), filepath.Dir(filepath.Dir(binary))
	return plan, err
}

// stamp tells a program from the one that replaces it.
func stamp(path string) string {
	info, err := localfs.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().Unix())
}

type script struct {
	p           lockfile.Package
	event, line string
}

// readScripts runs before any script does, while the tree holds only what npm put there.
func readScripts(dir string, packages []lockfile.Package) (scripts []script, err error) {
	for _, p := range packages {
		var manifest struct {
			Scripts struct{ Preinstall, Install, Postinstall string }
		}
		if err := cache.ReadJSON(filepath.Join(dir, p.Path, "package.json"), &manifest); err != nil {
			return nil, fmt.Errorf("the scripts of %s can't be read: %w", folderName(p), err)
		}
		s := manifest.Scripts
		if store.Exists(filepath.Join(dir, p.Path, "binding.gyp")) && s.Preinstall+s.Install == "" {
			s.Install = "node-gyp rebuild" // as npm has it
		}
		scripts = append(scripts,
			script{p, "preinstall", s.Preinstall}, script{p, "install", s.Install},
			script{p, "postinstall", s.Postinstall})
	}
	return slices.DeleteFunc(scripts, func(s script) bool { return s.line == "" }), nil
}

func (in Installer) runScripts(ctx context.Context, dir string, plan scriptPlan) error {
	scripts, err := readScripts(dir, plan.Packages)
	if err != nil {
		return err
	}
	for _, s := range scripts {
		in.progress("running the %s script of %s", s.event, folderName(s.p))
		o, err := run(ctx, in.scriptCage(dir, plan, s))
		if err != nil {
			return fmt.Errorf("the %s script of %s needs a cage: %w", s.event, folderName(s.p), err)
		}
		if o.failure == nil {
			continue
		}
		e := problem.New("the %s script of %s failed in its cage (%v)", s.event, folderName(s.p), o.failure)
		e = quoteTelling(e, "the script", o)
		if !plan.Network {
			e = e.Hint("a script has the network only if its server has all of it; " +
				"if the script downloads something, add --allow-net, though what it gets is not pinned")
		}
		return e.Hint("if the script compiles an addon, install a C++ compiler, make, Python, " +
			"and the headers of the libraries that it uses")
	}
	return nil
}

// quoteTelling adds the first error and the last lines of a script's output, without the trailers of npm and node-gyp.
func quoteTelling(e *problem.Error, who string, o outcome) *problem.Error {
	lines := slices.DeleteFunc(strings.Split(o.stdout+o.stderr, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "gyp info") || strings.HasPrefix(line, "    at ") ||
			strings.HasPrefix(line, "gyp ERR!") && !strings.Contains(line, "Error:")
	})
	last := max(0, len(lines)-8)
	isError := func(line string) bool { return strings.Contains(strings.ToLower(line), "error:") }
	if i := slices.IndexFunc(lines[:last], isError); i >= 0 {
		e = e.Hint("%s said: %.300s", who, lines[i])
	}
	for _, line := range lines[last:] {
		e = e.Hint("%s said: %.300s", who, line)
	}
	return e
}

func (in Installer) scriptCage(dir string, plan scriptPlan, s script) sandbox.Config {
	var dirs []string
	for folder := s.p.Path; folder != "."; folder = path.Dir(folder) {
		dirs = append(dirs, path.Join(grant.CageInstall, folder, modules, ".bin"))
	}
	gyp := plan.prefix + "/lib/node_modules/npm/node_modules/"
	c := in.bareCage()
	c.AllowNet, c.NodePackages, c.Installing, c.WorkDir = plan.Network, dir, true, s.p.Path
	c.Command = []string{modules + ".bin/-"} // only its folder counts, for PATH
	c.Exec = []string{
		"sh", "-c", `PATH="$1:$PATH:$2"; exec sh -c "$0"`,
		s.line, strings.Join(dirs, ":"), gyp + "@npmcli/run-script/lib/node-gyp-bin",
	}
	c.Env = []string{
		"INIT_CWD=" + grant.CageInstall, "npm_lifecycle_event=" + s.event,
		"npm_package_name=" + folderName(s.p), "npm_package_version=" + s.p.Version,
		"npm_config_node_gyp=" + gyp + "node-gyp/bin/node-gyp.js",
		"npm_config_nodedir=" + plan.prefix, // or node-gyp would download Node's headers
	}
	// Conda's Node shares libuv, OpenSSL and zlib, so their headers lie beside its own, where no compiler looks.
	if headers := plan.prefix + "/include"; in.Cage.BaseImage == "" && plan.prefix != "/usr" &&
		plan.prefix != "/usr/local" && store.Exists(headers+"/uv.h") {
		c.Env = append(c.Env, "C_INCLUDE_PATH="+headers, "CPLUS_INCLUDE_PATH="+headers)
	}
	return c
}
