// Package install pins an npx server's whole dependency tree by hash, and
// installs exactly that tree again. No package's code runs on the host.
//
// It drives the user's own npm, so registries, mirrors and certificates work
// as they do there. npm runs away from the project, whose .npmrc isn't trusted.
package install

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/sandbox/internal/problem"
)

// A Request is what an npx command line asks for.
type Request struct {
	Name string // of the package
	Spec string // a version, a range or a tag
	Bin  string // the program that was named, if --package was used
	Args []string
}

// Compiled at first use, to keep the start quick.
var (
	packageName  = pattern(`^(@[A-Za-z0-9_~-][\w.~-]*/)?[A-Za-z0-9_~][\w.~-]*$`)
	registrySpec = pattern(`^([\w^~<>=*|+ -][\w.^~<>=*|+ -]*)?$`)
)

func pattern(expr string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
	return func(s string) bool { return compiled().MatchString(s) }
}

// Launchers that download what they run. Taken for local commands they would
// fail in the cage with a network error, or run unpinned code if given a network.
var otherLaunchers = [][]string{
	{"uvx"}, {"uv", "tool", "run"}, {"pipx", "run"}, {"docker", "run"}, {"podman", "run"},
	{"npm", "exec"}, {"npm", "x"}, {"pnpm", "dlx"}, {"pnpx"}, {"yarn", "dlx"}, {"bunx"}, {"bun", "x"},
}

// Parse reads a server's command. It reports false for a local command, which
// has nothing to install.
func Parse(command []string) (r Request, ok bool, err error) {
	if len(command) == 0 {
		return r, false, nil
	}
	words := slices.Concat([]string{strings.TrimSuffix(filepath.Base(command[0]), ".cmd")}, command[1:])
	for _, launcher := range otherLaunchers {
		if len(words) >= len(launcher) && slices.Equal(words[:len(launcher)], launcher) {
			return r, false, problem.New("mcpcage can't pin what `%s` runs", strings.Join(launcher, " ")).
				Hint("for an npm package, use `npx -y PACKAGE`").
				Hint("for anything else, install it first and lock the installed program; it is then caged, but its code is not pinned")
		}
	}
	if words[0] != "npx" {
		return r, false, nil
	}
	r, err = parseNpx(words[1:])
	return r, err == nil, err
}

func parseNpx(args []string) (Request, error) {
	var packages []string
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		flag, value, hasValue := strings.Cut(args[0], "=")
		args = args[1:]
		switch flag {
		case "-y", "--yes", "-q", "--quiet", "-s", "--silent", "--":
		case "-p", "--package":
			if !hasValue && len(args) > 0 {
				value, args = args[0], args[1:]
			}
			packages = append(packages, value)
		default:
			return Request{}, problem.New("mcpcage doesn't know npx's flag %s", flag).
				Hint("leave it out; a registry or other npm setting belongs in your own ~/.npmrc")
		}
	}
	if len(args) == 0 || len(packages) > 1 {
		return Request{}, problem.New("the npx command must name exactly one package").Hint("write it as `npx -y PACKAGE[@VERSION] ARGUMENTS...`")
	}
	r := Request{Args: args[1:]}
	target := args[0]
	if len(packages) == 1 {
		target, r.Bin = packages[0], args[0]
	}
	r.Name, r.Spec = target, "latest"
	if at := strings.LastIndexByte(target, '@'); at > 0 {
		r.Name = target[:at]
		if at < len(target)-1 {
			r.Spec = target[at+1:]
		}
	}
	if !packageName(r.Name) || !registrySpec(r.Spec) || isArchive(target) {
		return Request{}, problem.New("%q is not a package in a registry, so it can't be pinned by hash", target).
			Hint("name a published package, or build the server and lock it as `node PATH/TO/server.js`")
	}
	return r, nil
}

func isArchive(spec string) bool {
	return slices.ContainsFunc([]string{".tgz", ".tar", ".tar.gz"}, func(ext string) bool { return strings.HasSuffix(spec, ext) })
}
