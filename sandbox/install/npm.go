package install

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// These override the user's settings wherever one would run code or change the tree.
var npmFlags = []string{
	"--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--no-progress", "--no-color",
	"--loglevel=warn", "--fetch-retry-mintimeout=1000", "--fetch-retry-maxtimeout=4000",
	"--package-lock", "--lockfile-version=3", "--omit-lockfile-registry-resolved", "--install-strategy=hoisted",
	"--include=optional", "--include=peer", "--bin-links", "--save",
	"--no-legacy-peer-deps", "--no-global", "--no-dry-run", "--no-force", "--no-json",
}

// npm runs npm in dir.
func npm(ctx context.Context, dir, doing string, args ...string) error {
	return npmWith(ctx, "", dir, doing, args...)
}

// npmWith is like npm, and loads more code into it.
func npmWith(ctx context.Context, script, dir, doing string, args ...string) error {
	// Given a folder behind a link, npm records each package as lying outside the project.
	if resolved, err := localfs.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	// To prepare a git dependency npm runs its scripts, whatever the flags say.
	noGit := "--git=" + filepath.Join(dir, "no-git")
	where := inFolder(ctx, dir)
	// On Windows npm takes a prefix for the global folder, and would install the project in itself.
	if runtime.GOOS == "windows" && args[0] == "install" {
		where = []string{"--workspaces=false"}
	}
	command := slices.Concat([]string{"npm"}, args, npmFlags, where, []string{noGit, unguarded})
	if slices.ContainsFunc(knownUnreachable(), func(host string) bool { return host != uvIndex }) {
		command = append(command, "--fetch-retries=0") // npm retries after any error, even one that npmWatch makes up
	}
	tarballs, stop := startRelay(ctx, args[0] == "install")
	defer stop()
	watch, discard, err := watchingNpm(script + keepingSignatures(dir, args) + tarballs.script(ctx))
	if err != nil {
		return err
	}
	defer discard()
	c := sandbox.Config{Uncaged: true, Root: dir, Env: append(os.Environ(), watch), Command: command}
	o, err := runFiltered(ctx, c, func(line string) bool {
		host, isUnreachable := strings.CutPrefix(strings.TrimSpace(line), npmUnreachable+" ")
		if isUnreachable {
			unreachable.Store(host, time.Now())
		}
		return !isUnreachable && tellsOfFailure(line)
	})
	switch {
	case o.ranOutOfSpace(): // npm only warns of a file that it couldn't unpack
		return fullDisk(dir, "npm")
	case o.failure != nil && err == nil && tarballs.failed() != nil:
		return tarballs.failed()
	case o.says(npmSilent):
		return silence("npm's registry")
	case err != nil && ctx.Err() == nil:
		return problem.New("an npm package needs Node and npm: %v", err).Hint("install Node.js, which comes with npm")
	case err != nil || o.failure == nil:
		return err
	case o.says("unreachable a moment ago"):
		return stillUnreachable("npm's registry")
	case o.says("ENOTCACHED") && !slices.Contains(args, "--offline"):
		return problem.New("npm couldn't %s, because it ran offline", doing).
			Hint("check `npm config get offline`; if npm is a wrapper, it must pass NODE_OPTIONS on to Node")
	}
	// npm's cached list of a package's versions may be older than the pin.
	if i := slices.Index(args, "--prefer-offline"); i >= 0 && o.says("ETARGET") {
		return npmWith(ctx, script, dir, doing, slices.Replace(slices.Clone(args), i, i+1, "--prefer-online")...)
	}
	return npmFailure(o, doing)
}

// npmFailure explains a run of npm that failed.
func npmFailure(o outcome, doing string) error {
	e := problem.New("npm couldn't %s", doing)
	switch {
	case o.says("EINTEGRITY"):
		e = hashMismatch("a package's content")
	case o.says("no-git", "EALLOWGIT"):
		return errGitDependency()
	case o.says(npmOutside):
		return errLocalDependency()
	case o.says("MCPCAGE_UNCHECKED"): // from npmRelay or npmConfine
		return errUnknownRequest()
	case o.says("EALLOWREMOTE"):
		return problem.New("a dependency comes from a URL, which your npm settings forbid, so it can't be pinned").
			Hint("to allow it once, run this command with npm_config_allow_remote=all")
	case o.says("E404", "ETARGET", "ENOVERSIONS"):
		e = e.Hint("check the package's name and version, " +
			"and that your npm settings name a registry that has it and its dependencies")
	case o.says("E401", "E403", "ENEEDAUTH"):
		e = e.Hint("sign in with `npm login`; mcpcage uses your own npm settings, not the project's")
	case o.says("CERT", "UNABLE_TO_VERIFY"):
		e = e.Hint("name your company's CA with `npm config set cafile FILE`")
	case o.says("EBADPLATFORM"):
		e = e.Hint("a package is not made for this system; use another version of the server, or its image")
	default:
		e = e.Hint("check the network and your npm settings; " + fillRemedy)
	}
	return quote(e, "npm", o.stderr)
}

// tellsOfFailure picks among the lines that npm logs.
func tellsOfFailure(line string) bool {
	words := strings.Fields(strings.ToLower(line))
	isChatter := len(words) > 1 && words[0] == "npm" && slices.Contains([]string{"notice", "warn"}, words[1])
	return !isChatter || strings.Contains(line, "TAR_ENTRY_ERROR")
}

// What npm has said in this process. Each question takes a start of Node.
var (
	registriesMu, globalsMu sync.Mutex
	knownRegistries         []string
	knownGlobals            []string // each NAME=value
)

// npmGlobal returns "globalconfig" or "prefix": where npm has its machine-wide settings or packages.
// It returns "" if npm doesn't answer. Whatever needs npm next reports that.
func npmGlobal(ctx context.Context, name string) string {
	if path := plainGlobalConfig(); path != "" && name == "globalconfig" {
		return path
	}
	globalsMu.Lock()
	defer globalsMu.Unlock()
	if knownGlobals == nil {
		// With --global, npm reads no project's settings.
		command := strings.Fields("npm config get globalconfig prefix --global --no-update-notifier --no-json")
		o, err := runOnHost(ctx, os.TempDir(), os.Environ(), command)
		if err != nil {
			return ""
		}
		knownGlobals = strings.Split(strings.ReplaceAll(o.stdout, "\r", ""), "\n")
	}
	return Launch{Env: knownGlobals}.own(name)
}

// inFolder returns the flags that make dir npm's project. By itself, --prefix would also move the machine-wide
// settings, which may name a company's registry.
func inFolder(ctx context.Context, dir string) []string {
	config := npmGlobal(ctx, "globalconfig")
	if config == "" {
		return []string{"--prefix", dir}
	}
	return []string{"--prefix", dir, "--globalconfig", config}
}

// NpmRegistries asks npm for its default registry, and for the registry in the user's settings. Neither ends in a
// slash. The second is left out if npm won't tell it, as when it holds a password or a UUID.
func NpmRegistries(ctx context.Context) ([]string, error) {
	registriesMu.Lock()
	defer registriesMu.Unlock()
	if knownRegistries != nil {
		return knownRegistries, nil
	}
	if err := CheckTools(launcher.Request{}); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "mcpcage-npm-")
	if err != nil {
		return nil, problem.New("can't make a folder to run npm in: %v", err).
			Hint("set TMPDIR to a folder that you can write")
	}
	defer os.RemoveAll(dir)
	ask := func(env []string, flags ...string) (outcome, error) {
		return runOnHost(ctx, dir, env, slices.Concat([]string{"npm", "config", "get", "registry"}, flags, npmFlags,
			[]string{"--loglevel=error"}))
	}
	address := func(o outcome) string { return strings.TrimSuffix(strings.TrimSpace(o.stdout), "/") }

	unset := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(strings.ToLower(entry), "npm_config_")
	})
	standard, err := ask(unset, "--prefix", dir,
		"--userconfig", filepath.Join(dir, "no-user"), "--globalconfig", filepath.Join(dir, "no-global"))
	if err != nil {
		return nil, err
	} else if standard.failure != nil || address(standard) == "" {
		return nil, quote(problem.New("npm couldn't name its default registry").
			Hint("check that `npm config get registry` works"), "npm", standard.stderr)
	}
	knownRegistries = []string{address(standard)}
	own, err := ask(os.Environ(), inFolder(ctx, dir)...)
	if err == nil && own.failure == nil && address(own) != "" {
		knownRegistries = append(knownRegistries, address(own))
	}
	return knownRegistries, err
}
