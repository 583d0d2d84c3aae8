// Package localgit asks git about a checkout whose .git may be a stranger's, as one from an archive is. Such a folder
// can name programs for git to run, and network shares for it to look at. All of mcpcage's questions go through [Ask].
package localgit

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

// These commands read only settings, refs, objects and the index. One that reads the checkout's files, as diff and
// status do, also runs the repository's filters and enters its submodules.
var commands = []string{"cat-file", "config", "ls-files", "ls-tree", "rev-parse"}

// These override each setting with which one of the commands would run a program, or leave the repository.
var flags = []string{
	"--literal-pathspecs", "--no-replace-objects", "--no-pager",
	"-c", "core.fsmonitor=", "-c", "core.hooksPath=" + os.DevNull,
	"-c", "core.sparseCheckout=false", "-c", "core.multiPackIndex=false",
}

// A partial clone fetches what it lacks, from where and with what its settings say. In a git that doesn't know
// GIT_NO_LAZY_FETCH, the invalid value ends the fetch at its start.
var (
	noFetchEnv   = []string{"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL="}
	noFetchFlags = []string{"-c", "fetch.prune=no-fetching"}
)

// Ask runs the program git in the checkout at top, and returns its output. Only an ordinary partial clone may fetch
// what it lacks.
func Ask(ctx context.Context, git, top string, args ...string) (string, error) {
	if !slices.Contains(commands, args[0]) {
		return "", fmt.Errorf("git %s is not safe in a stranger's repository", args[0])
	}
	if cagepath.Differs {
		if err := inspect(ctx, git, top); err != nil {
			return "", err
		}
	}
	out, err := run(ctx, git, noFetchEnv, slices.Concat(where(top), flags, noFetchFlags, args)...)
	if err != nil && args[0] != "config" && mayFetch(ctx, git, top) {
		env := []string{"GIT_ALLOW_PROTOCOL=https:ssh"}
		return run(ctx, git, env, slices.Concat(where(top), flags, fetchFlags, args)...)
	}
	return out, err
}

// Left to look for itself, git could take a bare repository that a pull request committed, or one further up.
func where(top string) []string {
	return []string{"-C", top, "--git-dir=" + filepath.Join(top, ".git"), "--work-tree=" + top}
}

func run(ctx context.Context, git string, env []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, git, args...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), env...), time.Second
	out, err := cmd.Output()
	return string(out), err
}
