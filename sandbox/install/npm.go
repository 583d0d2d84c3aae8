package install

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/problem"
)

// These override the user's settings wherever one would run code or change the tree.
var npmFlags = []string{
	"--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--no-progress", "--no-color", "--loglevel=error",
	"--package-lock", "--lockfile-version=3", "--omit-lockfile-registry-resolved", "--install-strategy=hoisted",
	"--include=optional", "--include=peer", "--bin-links", "--save",
	"--no-legacy-peer-deps", "--no-global", "--no-dry-run", "--no-force", "--no-json",
}

// npm runs npm in dir. It runs under a supervisor, so that it ends with mcpcage.
func npm(ctx context.Context, dir, doing string, args ...string) error {
	// To prepare a git dependency npm runs its scripts, whatever the flags say.
	noGit := "--git=" + filepath.Join(dir, "no-git")
	var stderr bytes.Buffer
	process, err := sandbox.Start(ctx, sandbox.Config{
		Uncaged: true,
		Command: slices.Concat([]string{"npm"}, args, npmFlags, []string{"--prefix", dir, noGit}),
		Root:    dir,
		Env:     os.Environ(),
		Stderr:  &stderr,
	})
	if err != nil {
		return problem.New("an npx server needs Node and npm: %v", err).Hint("install Node.js, which comes with npm")
	}
	defer context.AfterFunc(ctx, func() { _ = process.Close() })()
	_, _ = io.Copy(io.Discard, process)
	failure := process.Wait()
	_ = process.Close()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case failure != nil:
		return explain(doing, stderr.String())
	}
	return nil
}

func explain(doing, output string) error {
	e := problem.New("npm couldn't %s", doing)
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(output, word) })
	}
	switch {
	case has("EINTEGRITY"):
		e = problem.New("refusing to install: a package's content doesn't match its pinned hash").
			Hint("the registry, or something on the way to it, serves other code under the same version; find out why before you lock again")
	case has("no-git", "EALLOWGIT", "EALLOWREMOTE"):
		return problem.New("a dependency comes from git or a URL, so it can't be pinned by hash").
			Hint("use a version of the server whose dependencies are all published")
	case has("E404", "ETARGET", "ENOVERSIONS"):
		e = e.Hint("check the package's name and version, and that your npm settings name a registry that has it")
	case has("E401", "E403", "ENEEDAUTH"):
		e = e.Hint("sign in with `npm login`; mcpcage uses your own npm settings, not the project's")
	default:
		e = e.Hint("check the network and your npm settings; a client may start mcpcage without your shell's variables, " +
			"so run `mcpcage verify` in a terminal once to fill the cache")
	}

	// An address may be a private registry's, and may hold a token.
	address := regexp.MustCompile(`[a-z+]+://\S+`)
	const maxLines = 4
	shown := 0
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(line, "npm error"), "npm ERR!"))
		if line != "" && shown < maxLines && !strings.Contains(line, "log of this run") {
			e = e.Hint("npm said: %s", address.ReplaceAllString(line[:min(len(line), 400)], "<registry>"))
			shown++
		}
	}
	return e
}
