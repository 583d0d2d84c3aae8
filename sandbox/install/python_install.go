package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/rootfs"
)

func (in Installer) ensurePython(ctx context.Context, r launcher.Request, packages []lockfile.Package) (string, error) {
	main, err := MainPackage(r, packages)
	if err != nil {
		return "", err
	}
	if runtime.GOOS == "windows" && in.Cage.BaseImage == "" {
		return "", problem.New("on Windows, mcpcage installs a Python package only for a cage").
			Hint("let the server run caged, which needs Docker Desktop; or run mcpcage inside WSL2")
	}
	pins, err := splitPins(r, packages)
	if err = cmp.Or(err, checkWheels(pins.run), checkWheels(pins.build)); err != nil {
		return "", err
	}
	py, err := in.findPython(ctx, r, oldestPython(main))
	if err != nil {
		return "", err
	}
	py.Stamp = "" // an update of the same Python keeps its packages
	entry := cache.At(in.Cage.CacheDir, cache.Python, packages, py, in.Cage.BaseImage != "")
	if r.IsGit() { // or a pin could claim what was built from a repository that it doesn't name
		entry = cache.At(in.Cage.CacheDir, cache.Python, r.Git, packages, py, in.Cage.BaseImage != "")
	}
	return in.fill(ctx, entry, main.Name+"=="+main.Version, installing(packages), func(dir, work string) error {
		if err := in.installWheels(ctx, dir, work, r, py, pins.run); err != nil {
			return err
		}
		if err := in.vet(ctx, packages, dir); err != nil {
			return err
		}
		if r.IsGit() {
			if err := in.installBuiltWheel(ctx, dir, work, r, py, pins); err != nil {
				return err
			}
		}
		if err := makeEnvironment(dir, py); err != nil {
			return cache.Unwritable(err)
		}
		in.compileBytecode(ctx, dir, py)
		return context.Cause(ctx)
	})
}

// installWheels only unpacks. No interpreter runs inside the folder, where a .pth file would be code.
func (in Installer) installWheels(
	ctx context.Context, dir, work string, r launcher.Request, py python, packages []lockfile.Package,
) error {
	// Some systems keep compiled packages in lib64.
	err := errors.Join(os.Mkdir(filepath.Join(dir, "lib"), 0o755), rootfs.Symlink("lib", filepath.Join(dir, "lib64")))
	if err != nil {
		return cache.Unwritable(err)
	}
	if len(packages) == 0 {
		return nil
	}
	flags := []string{"--require-hashes"}
	if in.Source != nil {
		wheels, err := in.download(ctx, work, r, packages, false)
		if err != nil {
			return err
		}
		err = os.Mkdir(filepath.Join(work, "wheels"), 0o700)
		for _, wheel := range wheels { // uv goes by their names
			err = cmp.Or(err, os.Rename(wheel.Path, filepath.Join(work, "wheels", wheel.Name)))
		}
		if err != nil {
			return cache.Unwritable(err)
		}
		flags = append(flags, "--no-index", "--find-links", "wheels", "--offline", "--no-cache")
	}
	var pinned []string
	for _, p := range packages {
		pinned = append(pinned, requirement(p)+" --hash="+strings.Join(p.Hashes, " --hash="))
	}
	return in.unpackWheels(ctx, dir, work, py, pinned, flags...)
}

func (in Installer) unpackWheels(
	ctx context.Context, dir, work string, py python, requirements []string, flags ...string,
) error {
	target := []string{"--python", py.Path}
	if in.Cage.BaseImage != "" {
		target = []string{
			"--system", "--python-version", fmt.Sprint("3.", py.Minor), "--python-platform", knownTarget(py.Target),
		}
	}
	_, err := uvPip(ctx, work, "install the pinned packages", requirements,
		slices.Concat(unpackOnly, destination(dir, py), target, flags)...)
	return err
}

// With --no-deps and --no-strict, uv parses no wheel's requirements. See [guardsMetadata] for why it must not.
var unpackOnly = []string{
	"install", "--requirement", "requirements.txt", "--no-deps", "--no-strict", "--link-mode", "copy",
	"--no-compile-bytecode",
}

func requirement(p lockfile.Package) string {
	return strings.TrimSuffix(p.Name+"=="+p.Version+" ; "+p.Marker, " ; ")
}

// knownTarget rounds the version of glibc down to one that uv has a name for.
func knownTarget(target string) string {
	machine, _, isGlibc := strings.Cut(target, "-manylinux_")
	minor := numberIn(regexp.MustCompile(`manylinux_2_(\d+)`), target)
	switch {
	case !isGlibc:
		return target
	case minor < 28:
		minor = 17
	case minor < 31:
		minor = 28
	}
	return fmt.Sprint(machine, "-manylinux_2_", min(minor, 40))
}

// makeEnvironment turns what uv unpacked into a virtual environment that works at any path.
func makeEnvironment(dir string, py python) error {
	if runtime.GOOS == "windows" {
		if err := addPrograms(dir, py); err != nil {
			return err
		}
	}
	// For an image, uv names the folder after the host's Python.
	lib, _ := localfs.ReadDir(filepath.Join(dir, "lib"))
	isPython := func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), "python3") }
	if i := slices.IndexFunc(lib, isPython); i >= 0 && lib[i].Name() != py.Folder {
		if err := os.Rename(filepath.Join(dir, "lib", lib[i].Name()), filepath.Join(dir, "lib", py.Folder)); err != nil {
			return err
		}
	}
	bin := filepath.Join(dir, "bin")
	err := os.MkdirAll(bin, 0o755)
	programs, _ := localfs.ReadDir(bin)
	for _, program := range programs {
		if program.Type().IsRegular() {
			err = errors.Join(err, useEnvironmentsPython(filepath.Join(bin, program.Name())))
		}
	}
	for _, name := range []string{"python", "python3", fmt.Sprint("python3.", py.Minor)} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(bin, name)), rootfs.Symlink(py.Path, filepath.Join(bin, name)))
	}
	config := "home = " + path.Dir(py.Path) + "\ninclude-system-site-packages = false\n"
	return errors.Join(err, os.WriteFile(filepath.Join(dir, "pyvenv.cfg"), []byte(config), 0o644))
}

// useEnvironmentsPython replaces the path that uv wrote at the top of a script, in either of its two forms.
func useEnvironmentsPython(script string) error {
	data, err := localfs.ReadFile(script)
	top := regexp.MustCompile(`^#!(\S*python[\w.]*|"?\w:.*pythonw?\.exe"?|/bin/sh\n'''exec' .*\n' ''')\r?\n`).Find(data)
	if err != nil || top == nil {
		return err
	}
	return os.WriteFile(script, append([]byte("#!/usr/bin/env python\n"), bytes.TrimPrefix(data, top)...), 0o755)
}

// compileBytecode spares every start the work, since the folder will be read-only. The server works
// without, so a failure is none. It must not be the environment's Python that runs: beside that
// one, a wheel can put a ._pth file, which brings in its code whatever the flags say.
func (in Installer) compileBytecode(ctx context.Context, dir string, py python) {
	in.progress("compiling bytecode")
	c, seenAt := in.bareCage(), grant.CageInstall
	c.Uncaged = in.Cage.Uncaged
	if c.Uncaged {
		seenAt = dir
	}
	c.PythonPackages, c.Installing, c.Command = dir, true, []string{"bin/python"}
	c.Exec = []string{py.Path, "-I", "-S", "-c", `
import compileall, os, py_compile, sys
compileall.compile_dir(sys.argv[1], maxlevels=50, quiet=2, workers=min(4, os.cpu_count() or 1),
    invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)`, seenAt + "/lib"}
	_, _ = run(ctx, c)
}

// pythonProgram picks the program that was named, or else the package's only one.
func pythonProgram(r launcher.Request, dir string) (string, error) {
	bin := cmp.Or(r.Bin, r.Name)
	if store.Exists(filepath.Join(dir, "bin", bin)) && launcher.IsPythonName(bin) {
		return "bin/" + bin, nil
	}
	var names []string
	records, _ := localfs.Glob(filepath.Join(dir, "lib", "*", "site-packages", "*.dist-info", "RECORD"))
	for _, record := range records {
		if name, _, _ := strings.Cut(filepath.Base(filepath.Dir(record)), "-"); normalName(name) == normalName(r.Name) {
			data, _ := localfs.ReadFile(record)
			program := regexp.MustCompile(`(?m)^(?:\.\./)*bin/(\w[\w.-]*?)(?:\.exe)?,`)
			for _, found := range program.FindAllSubmatch(data, -1) {
				names = append(names, string(found[1]))
			}
		}
	}
	isWanted := func(name string) bool { return len(names) == 1 || normalName(name) == normalName(bin) }
	if i := slices.IndexFunc(names, isWanted); i >= 0 && r.Bin == "" {
		return "bin/" + names[i], nil
	}
	return "", noProgram(r, bin, names, "uvx --from")
}
