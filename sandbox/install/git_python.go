package install

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/mail"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// A pyproject is what pinning needs of a pyproject.toml.
type pyproject struct {
	Build struct {
		Requires []string
		Backend  string   `toml:"build-backend"`
		Path     []string `toml:"backend-path"`
	} `toml:"build-system"`
	Project struct {
		Name         string
		Dependencies []string
		Python       string `toml:"requires-python"`
	}
	Tool struct {
		Uv struct {
			Sources   map[string]any
			Workspace struct{ Members, Exclude []string }
		}
	}
}

func readPyproject(dir string) (p pyproject, err error) {
	data, err := readInside(dir, "pyproject.toml")
	if errors.Is(err, fs.ErrNotExist) {
		_, err = readInside(dir, "setup.py")
	}
	if err == nil {
		err = toml.Unmarshal(data, &p)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return p, problem.New("the repository has no pyproject.toml or setup.py").
			Hint("if the package is in a folder, add #subdirectory=FOLDER to the address")
	} else if err != nil {
		return p, problem.New("the repository's pyproject.toml can't be read: %v", err).Hint(cloneRemedy)
	}
	if p.Build.Backend == "" { // the defaults of PEP 517
		p.Build.Backend = "setuptools.build_meta:__legacy__"
		if p.Build.Requires == nil {
			p.Build.Requires = []string{"setuptools>=40.8.0"}
		}
	}
	return p, nil
}

// inheritSources adds those of the projects above a folder of the checkout top, as in a uv workspace.
func (p *pyproject) inheritSources(top, folder string) {
	for folder = filepath.Clean(folder); folder != "."; {
		folder = filepath.Dir(folder)
		var above pyproject
		data, _ := readInside(top, filepath.Join(folder, "pyproject.toml"))
		_ = toml.Unmarshal(data, &above) // uv couldn't take sources from it either
		if above.Tool.Uv.Sources != nil {
			maps.Copy(above.Tool.Uv.Sources, p.Tool.Uv.Sources)
			p.Tool.Uv.Sources = above.Tool.Uv.Sources
		}
	}
}

// isIndexRequirement allows a name, extras, versions and a marker, and so no address, path or option.
var isIndexRequirement = lazyregexp.Matcher(
	`^[A-Za-z0-9][\w.-]* *(\[[\w., -]*\])? *(\(? *[<>=!~][\w.*+!<>=~, -]*\)?)? *(;[\w .'"<>=!~()*,+-]*)?$`)

func checkRequirements(lines []string) error {
	for _, line := range lines {
		name := line[:strings.IndexAny(line+" ", " [(<>=!~;@")]
		if !isIndexRequirement(line) || launcher.IsArchive(name) {
			return problem.New("the dependency %.100q comes from git, a URL or a folder, so it can't be pinned by hash", name).
				Hint(cloneRemedy)
		}
	}
	return nil
}

// checkSources refuses to pin an index's package under a name that the project takes from elsewhere.
func (p pyproject) checkSources(packages []lockfile.Package) error {
	for name := range p.Tool.Uv.Sources {
		if slices.ContainsFunc(packages, func(pinned lockfile.Package) bool { return pinned.Name == normalName(name) }) {
			return problem.New("tool.uv.sources takes the dependency %q from elsewhere than your index, "+
				"so it can't be pinned", name).Hint(cloneRemedy)
		}
	}
	return nil
}

// resolveGitPython builds the package, since only its wheel says for certain what it depends on.
func (in Installer) resolveGitPython(ctx context.Context, work string, r launcher.Request) ([]lockfile.Package, error) {
	g, _, err := in.fetchSource(ctx, work, r.Git)
	if err != nil {
		return nil, err
	}
	members, err := readMembers(g, filepath.Join(work, sourceFolder))
	if err != nil {
		return nil, err
	}
	floor := numberIn(regexp.MustCompile(`(?:>=|~=|==) *3\.(\d+)`), members[0].Project.Python)
	p := newPythonResolver(work, r, floor)
	p.age, p.avoided = in.Age, in.Avoided
	pins, wheels, err := in.pinBuild(ctx, p, members)
	if err != nil {
		return nil, err
	}
	wanted, extras := slices.Clone(r.With), r.Extras
	var flags []string
	for _, wheel := range wheels {
		stub, err := wheel.writeStub(work)
		if err != nil {
			return nil, err
		}
		wanted, extras = append(wanted, wheel.name+extras+" @ "+stub), ""
		flags = append(flags, "--no-emit-package", wheel.name)
	}
	pins.run, err = p.resolveAll(ctx, wanted, flags...)
	pins.main = lockfile.Package{
		Name: wheels[0].name, Version: wheels[0].version, Commit: g.commit, Python: fmt.Sprint(">=3.", p.floor),
	}
	for _, m := range members {
		err = cmp.Or(err, m.checkSources(pins.run))
	}
	return pins.all(), err
}

// resolveAll pins what is wanted, if anything is, and raises the floor if it must.
func (p *pythonResolver) resolveAll(ctx context.Context, wanted []string, flags ...string) ([]lockfile.Package, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	return p.waitingOut(ctx, func() ([]lockfile.Package, error) { return p.compileAll(ctx, wanted, flags...) })
}

// pinBuild pins what the builds need. A backend can ask for more than pyproject.toml lists, and then all run again.
func (in Installer) pinBuild(
	ctx context.Context, p *pythonResolver, members []member,
) (pins gitPins, wheels []builtWheel, err error) {
	var wanted []string
	for _, m := range members {
		wanted = append(wanted, m.Build.Requires...)
	}
	for mayAsk := true; len(wheels) < len(members); mayAsk = false {
		if err := checkRequirements(wanted); err != nil {
			return pins, nil, err
		}
		pins.build, err = p.resolveAll(ctx, wanted)
		for _, m := range members {
			err = cmp.Or(err, m.checkSources(pins.build))
		}
		if err == nil { // the server's own packages are known only after the build
			err = in.vet(ctx, slices.DeleteFunc(pins.all(), func(p lockfile.Package) bool { return !p.Build }), "")
		}
		if err != nil {
			return pins, nil, err
		}
		py, err := in.findPython(ctx, p.r, p.floor)
		if err != nil {
			return pins, nil, err
		}
		wheels = nil
		for _, m := range members {
			wheel, more, err := in.buildWheel(ctx, p.dir, m.repository, py, pins.build, mayAsk)
			if err != nil {
				return pins, nil, err
			}
			if wanted = append(wanted, more...); len(more) == 0 {
				wheels = append(wheels, wheel)
			}
		}
	}
	return pins, wheels, nil
}

// This is a frontend as PEP 517 has it. If it may, it stops to name what else the backend needs.
const buildFrontend = `
import functools, importlib, json, os, sys
out, may_ask, backend, *path = sys.argv[1:]
sys.path[:0] = [os.path.abspath(folder) for folder in path]
module, _, inner = backend.partition(":")
backend = functools.reduce(getattr, filter(None, inner.split(".")), importlib.import_module(module))
more = may_ask == "true" and getattr(backend, "get_requires_for_build_wheel", list)()
if more:
    with open(out + "/more.json", "w") as f:
        json.dump(more, f)
else:
    backend.build_wheel(out)
`

// These give a version to the backends that would ask git for one.
var versionVariables = []string{
	"SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "POETRY_DYNAMIC_VERSIONING_BYPASS",
	"UV_DYNAMIC_VERSIONING_BYPASS",
}

// buildWheel returns the wheel, or if mayAsk is set, perhaps the further requirements of the build.
func (in Installer) buildWheel(
	ctx context.Context, work string, g repository, py python, tools []lockfile.Package, mayAsk bool,
) (wheel builtWheel, more []string, err error) {
	dir, err := os.MkdirTemp(work, "build")
	if err != nil {
		return wheel, nil, cache.Unwritable(err)
	}
	if err := in.installWheels(ctx, dir, work, launcher.Request{}, py, tools); err != nil {
		return wheel, nil, err
	}
	if err := makeEnvironment(dir, py); err != nil {
		return wheel, nil, cache.Unwritable(err)
	}
	source, err := g.checkout(ctx, filepath.Join(dir, sourceFolder))
	if err != nil {
		return wheel, nil, err
	}
	project, err := readPyproject(source)
	if err != nil {
		return wheel, nil, err
	}
	c := in.bareCage()
	c.PythonPackages, c.Command = dir, []string{"bin/python"}
	c.Exec = append([]string{
		grant.CageInstall + "/bin/python", "-I", "-c", buildFrontend,
		grant.CageInstall + "/" + builtFolder, fmt.Sprint(mayAsk), project.Build.Backend,
	}, project.Build.Path...)
	for _, name := range versionVariables {
		c.Env = append(c.Env, name+"=0.0.0+g"+g.commit[:12])
	}
	if err := in.runBuild(ctx, g, dir, c); err != nil {
		return wheel, nil, err
	}
	asked, _ := readInside(dir, builtFolder+"/more.json")
	if mayAsk && json.Unmarshal(asked, &more) == nil && len(more) > 0 {
		return wheel, more, nil
	}
	wheel, err = takeWheel(dir)
	return wheel, nil, err
}

// A builtWheel is what a build made, with what its metadata says.
type builtWheel struct {
	file          string
	data          []byte
	name, version string
	metadata      mail.Header
}

func takeWheel(dir string) (w builtWheel, err error) {
	w.file, w.data, err = takeBuilt(dir, ".whl")
	if err != nil {
		return w, err
	}
	invalid := problem.New("the build made no valid wheel").Hint(cloneRemedy)
	archive, err := zip.NewReader(bytes.NewReader(w.data), int64(len(w.data)))
	if err != nil || !wheelName(w.file) {
		return w, invalid
	}
	found, _ := fs.Glob(archive, "*.dist-info/METADATA")
	f, err := archive.Open(strings.Join(found, " "))
	if err != nil {
		return w, invalid
	}
	defer func() { _ = f.Close() }()
	message, err := mail.ReadMessage(io.LimitReader(f, 16<<20))
	if err != nil {
		return w, invalid
	}
	w.metadata = message.Header
	w.name, w.version = normalName(w.metadata.Get("Name")), w.metadata.Get("Version")
	if !launcher.IsPythonName(w.name) || !wheelVersion(w.version) {
		return w, invalid
	}
	return w, nil
}

// writeStub writes a wheel for every platform with nothing but the checked requirements, for uv to resolve.
// It returns its path from dir.
func (w builtWheel) writeStub(dir string) (string, error) {
	if err := checkRequirements(w.metadata["Requires-Dist"]); err != nil {
		return "", err
	}
	stem := strings.ReplaceAll(w.name, "-", "_") + "-" + w.version
	text := "Metadata-Version: 2.1\n"
	for _, key := range []string{"Name", "Version", "Requires-Python", "Provides-Extra", "Requires-Dist"} {
		for _, value := range w.metadata[key] {
			text += key + ": " + value + "\n"
		}
	}
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range map[string]string{"METADATA": text, "WHEEL": "Wheel-Version: 1.0\n", "RECORD": ""} {
		f, err := archive.Create(stem + ".dist-info/" + name)
		if err != nil {
			return "", err
		}
		_, _ = io.WriteString(f, content) // Close reports a failure
	}
	name := stem + "-py3-none-any.whl"
	err := cmp.Or(archive.Close(), os.WriteFile(filepath.Join(dir, name), data.Bytes(), 0o600))
	return "./" + name, cache.Unwritable(err)
}

// installBuiltWheel builds the pinned commit, and unpacks the wheels beside their dependencies in dir.
func (in Installer) installBuiltWheel(
	ctx context.Context, dir, work string, r launcher.Request, py python, pins gitPins,
) error {
	g, err := in.fetchCommit(ctx, work, r.Git, pins.main.Commit)
	if err != nil {
		return err
	}
	top := filepath.Join(work, sourceFolder)
	if _, err := g.checkout(ctx, top); err != nil {
		return err
	}
	members, err := readMembers(g, top)
	if err != nil {
		return err
	}
	var wheels []builtWheel
	for i, m := range members {
		wheel, _, err := in.buildWheel(ctx, work, m.repository, py, pins.build, false)
		if err != nil {
			return err
		}
		if i == 0 && wheel.name != pins.main.Name {
			return problem.New("the commit builds %s, and mcp.lock pins %s", wheel.name, pins.main.Name).Hint(updateRemedy)
		}
		wheels = append(wheels, wheel)
	}
	return in.unpackBuilt(ctx, dir, work, py, wheels)
}
