// Package sandbox runs a program in a cage: no network, a read-only disk, no
// home folder, no inherited environment, and only the folders granted.
//
// The grants become one OCI runtime spec, which runc, Docker or the built-in
// runtime carries out. No image is needed: the root is empty but for read-only
// binds of the system's program folders and the interpreter. Process 1 is the
// calling binary itself, which is why main must call [Init] first.
//
// Errors that have a remedy have a method Hints() []string.
package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/pid1"
)

// A Runtime carries out a cage's spec.
type Runtime string

// The runtimes. Auto, like the zero value, takes the first of the others that works.
const (
	Auto    Runtime = "auto"
	Runc    Runtime = "runc"
	Docker  Runtime = "docker"
	Builtin Runtime = "builtin"
)

// Config describes a program and its cage.
type Config struct {
	Runtime Runtime
	// Uncaged runs the program with the user's own rights, and ignores the
	// grants. It still gets only Env, and still ends with the caller.
	Uncaged bool

	// Command is the program and its arguments. The program is a name to look
	// up, or a path. If NodePackages is set, it is a path inside that folder.
	Command []string
	// NodePackages is a folder of installed npm packages, shown read-only along with Node.
	NodePackages string
	// Root is the working folder, absolute and resolved. The cage shows its content only if granted.
	Root string
	// Env holds NAME=value entries, which add to or replace a small fixed set.
	Env []string

	// Read and Write are the granted paths. "~" is the home folder, and a relative path starts at Root.
	Read, Write    []string
	AllowNet       bool
	AllowSensitive bool
	// Protect lists files that stay read-only inside a writable grant.
	Protect []string

	// StateDir and CacheDir are mcpcage's own folders, which can't be granted freely.
	StateDir, CacheDir string

	// Stderr gets the program's standard error, unescaped. It must not block for long.
	Stderr io.Writer
}

// Init must be the first call in main. If this process was started as a cage's
// own, Init does that job and never returns.
func Init() {
	if len(os.Args) != 3 {
		return
	}
	var err error
	switch os.Args[1] {
	case pid1.Command:
		err = pid1.Run(os.Args[2])
	case buildCommand:
		err = buildCage(os.Args[2])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Check reports what can be known to be wrong without starting anything: a
// refused or missing grant, or a runtime that isn't installed.
func Check(c Config) error {
	if c.Uncaged {
		return nil
	}
	if err := checkRuntime(c.Runtime); err != nil {
		return err
	}
	_, err := resolveGrants(c, newPolicy(c))
	return err
}

// CheckGrant reports why a path can't be granted under c, if it can't.
func CheckGrant(c Config, path string, write bool) error {
	_, err := newPolicy(c).Resolve(path, write)
	return err
}

// Start starts the program. If the cage can't be built, the program doesn't run.
// The context bounds only the start.
func Start(ctx context.Context, c Config) (*Process, error) {
	if c.Stderr == nil {
		c.Stderr = io.Discard
	}
	if len(c.Command) == 0 {
		return nil, os.ErrInvalid
	}
	if c.Uncaged {
		return startUncaged(ctx, c)
	}
	if err := checkRuntime(c.Runtime); err != nil {
		return nil, err
	}
	return startCaged(ctx, c)
}

// Home returns the folder that "~" stands for in a grant, or "" if there is none.
func Home() string {
	if homes := grant.Homes(); len(homes) > 0 {
		return homes[0]
	}
	return ""
}

func newPolicy(c Config) *grant.Policy {
	return grant.NewPolicy(c.Root, c.StateDir, c.CacheDir, c.AllowSensitive)
}

func resolveGrants(c Config, policy *grant.Policy) ([]grant.Mount, error) {
	var mounts []grant.Mount
	for i, names := range [][]string{c.Read, c.Write} {
		for _, name := range names {
			m, err := policy.Resolve(name, i == 1)
			if err != nil {
				return nil, err
			}
			mounts = append(mounts, m...)
		}
	}
	return mounts, nil
}
