// Package install pins a server's code by hash, and installs exactly that code
// again: the tree of an npm package, the wheels of a Python one, or an image.
// A package from git is pinned by its commit, and built in a cage.
// No package's code runs on the host.
//
// It drives the user's own npm and uv, and reads Docker's settings, so
// registries, mirrors and certificates work as they do there. The tools run away
// from the project, whose own settings aren't trusted.
package install

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// An Installer pins and installs for one server.
type Installer struct {
	// Cage is the server's. It names the cache and the interpreter, and install
	// scripts get its runtime, base image and network, but none of its grants or variables.
	Cage sandbox.Config
	// Scripts names the npm packages whose install scripts are run.
	Scripts []string
	// LookOnly returns ErrNotInstalled in place of installing.
	LookOnly bool
	// Progress is told of each slow step. It may be nil.
	Progress func(step string)
	// Source, if not nil, takes the place of npm's registry and Python's index.
	Source Source
	// Age has Resolve pass over young releases. It may be nil.
	Age *AgeCheck
	// Avoided has Resolve pass over those releases too.
	Avoided Avoided
	// Vet, if not nil, can refuse packages before any of their code runs, as in a script or a build. dir is where they
	// are unpacked, or "".
	Vet func(ctx context.Context, packages []lockfile.Package, dir string) error
}

// ErrNotInstalled is an [Installer]'s error under LookOnly.
var ErrNotInstalled = errors.New("the server's code is not in the cache")

func (in Installer) progress(format string, args ...any) {
	if in.Progress != nil {
		in.Progress(fmt.Sprintf(format, args...))
	}
}

func (in Installer) vet(ctx context.Context, packages []lockfile.Package, dir string) error {
	if in.Vet == nil {
		return nil
	}
	return in.Vet(ctx, packages, dir)
}

// fill returns the files of an entry, which it fills if need be.
func (in Installer) fill(
	ctx context.Context, e cache.Entry, label, step string, fill func(dir, scratch string) error,
) (string, error) {
	if e.Filled() {
		return e.Files(), nil
	}
	if in.LookOnly {
		return "", ErrNotInstalled
	}
	in.progress("%s", step)
	return e.Files(), e.Fill(ctx, label, func(dir, work string) error { return in.blameDisk(fill(dir, work), work) })
}

// Resolve asks the registry what r means today, and returns every package that
// it needs on any platform, sorted.
func (in Installer) Resolve(ctx context.Context, r launcher.Request) ([]lockfile.Package, error) {
	in.progress("resolving %s", r)
	dir, discard, err := cache.Scratch(ctx, in.Cage.CacheDir)
	if err != nil {
		return nil, err
	}
	defer discard()
	resolve := in.resolveNpm
	switch {
	case r.IsGit() && r.Python:
		resolve = in.resolveGitPython
	case r.IsGit():
		resolve = in.resolveGitNpm
	case r.Python:
		resolve = in.resolvePython
	}
	packages, err := resolve(ctx, dir, r)
	return packages, in.blameDisk(err, dir)
}

// Prepare installs exactly these packages, unless the cache has them, and returns
// the cage that runs r from there. Several processes may do so at once, and a
// killed one leaves nothing half-filled in use.
func (in Installer) Prepare(
	ctx context.Context, r launcher.Request, packages []lockfile.Package,
) (c sandbox.Config, err error) {
	c = in.Cage
	if r.IsGit() && in.Source != nil {
		return c, errGitArchives()
	}
	r = Named(r, packages)
	c.Command, err = installedCommand(r, packages)
	if err != nil {
		return c, err
	}
	if !r.Python {
		c.NodePackages, err = in.ensureNpm(ctx, r, packages)
		return c, err
	}
	c.PythonPackages, err = in.ensurePython(ctx, r, packages)
	if err == nil {
		c.Command[0], err = pythonProgram(r, c.PythonPackages)
	}
	return c, err
}

// CheckTools reports a program that this machine lacks for installing or running r.
func CheckTools(r launcher.Request) error {
	tools, remedy := []string{"node", "npm"}, "install Node.js, which comes with npm"
	if r.Python {
		tools, remedy = []string{"uv"}, "install uv"
	}
	if r.IsGit() {
		tools, remedy = append(tools, "git"), remedy+"; and git"
	}
	for _, tool := range tools {
		if _, ok := program.Find(tool); !ok {
			return problem.New("%s is not installed", tool).Hint("%s", remedy)
		}
	}
	return nil
}

// bareCage returns the server's cage with nothing granted.
func (in Installer) bareCage() sandbox.Config {
	c := in.Cage
	return sandbox.Config{
		Backends: c.Backends, Runtime: c.Runtime, Root: c.Root, BaseImage: c.BaseImage,
		StateDir: c.StateDir, CacheDir: c.CacheDir,
	}
}
