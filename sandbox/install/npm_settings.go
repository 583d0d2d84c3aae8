package install

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/problem"
)

// NpmRegistries asks npm for its default registry, and for the one in the user's settings. Neither ends in a slash.
// The second is left out if npm won't tell it, as when it holds a password or a UUID.
func NpmRegistries(ctx context.Context) ([]string, error) {
	if err := (Request{}).CheckTools(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "mcpcage-npm-")
	if err != nil {
		return nil, problem.New("can't make a folder to run npm in: %v", err).Hint("set TMPDIR to a folder that you can write")
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ask := func(env []string, flags ...string) (outcome, error) {
		return run(ctx, sandbox.Config{
			Uncaged: true, Root: dir, Env: env,
			Command: slices.Concat([]string{"npm", "config", "get", "registry"}, flags, npmFlags, []string{"--prefix", dir}),
		})
	}
	address := func(o outcome) string { return strings.TrimSuffix(strings.TrimSpace(o.stdout), "/") }

	unset := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(strings.ToLower(entry), "npm_config_") })
	standard, err := ask(unset, "--userconfig", filepath.Join(dir, "no-user"), "--globalconfig", filepath.Join(dir, "no-global"))
	if err != nil {
		return nil, err
	} else if standard.failure != nil || address(standard) == "" {
		return nil, quote(problem.New("npm couldn't name its default registry").Hint("check that `npm config get registry` works"), "npm", standard.stderr)
	}
	own, err := ask(os.Environ())
	if err != nil || own.failure != nil || address(own) == "" {
		return []string{address(standard)}, err
	}
	return []string{address(standard), address(own)}, nil
}
