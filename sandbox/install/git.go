package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

var (
	isCommit      = lazyregexp.Matcher(`^[0-9a-f]{40}$`)
	isShortCommit = lazyregexp.Matcher(`^[0-9a-fA-F]{7,40}$`)
)

// gitPins are the pins of a server from git, by their use.
type gitPins struct {
	main       lockfile.Package   // has a commit in place of a hash
	run, build []lockfile.Package // what the server needs, and what building it needs
}

// splitPins fails unless exactly the package that r takes from git is pinned by a commit.
func splitPins(r launcher.Request, packages []lockfile.Package) (pins gitPins, err error) {
	for _, p := range packages {
		switch {
		case !r.IsGit() && (p.Commit != "" || p.Build), p.Commit != "" && pins.main.Commit != "":
			return pins, problem.New("the pinned packages are not those of %s", r).Hint(updateRemedy)
		case p.Commit != "":
			pins.main = p
		case p.Build:
			p.Build = false
			pins.build = append(pins.build, p)
		default:
			pins.run = append(pins.run, p)
		}
	}
	if r.IsGit() && !isCommit(pins.main.Commit) {
		return pins, problem.New("%s is not pinned to a commit", r).Hint(updateRemedy)
	}
	return pins, nil
}

// all joins the pins again, in the order of mcp.lock.
func (pins gitPins) all() []lockfile.Package {
	packages := append(slices.Clone(pins.run), pins.main)
	for _, p := range pins.build {
		p.Build = true
		packages = append(packages, p)
	}
	slices.SortFunc(packages, lockfile.ComparePackages)
	return packages
}

// A repository is a bare one in a scratch folder, which has the commit.
type repository struct {
	launcher.Git
	dir, commit string
	// A submodule has these: the whole environment for git, and the number of repositories above it.
	anonymous []string
	depth     int
}

// These override the user's settings wherever one would run a program of the repository's choice, or change a file.
// Credential helpers, proxies, CAs and insteadOf still apply.
var gitFlags = []string{
	"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "core.symlinks=true",
	"-c", "core.sparseCheckout=false", "-c", "submodule.recurse=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	"-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=30", "--no-replace-objects",
	"-c", "fetch.unpackLimit=1", // or git would show no progress for a few large files
}

// A repository's own attributes can't override these, so every file comes out as it was committed.
const gitAttributes = "* -filter -text -eol -ident -working-tree-encoding\n"

func (g repository) git(ctx context.Context, args ...string) (outcome, error) {
	if _, found := program.Find("git"); !found {
		return outcome{}, problem.New("a server from git needs git").Hint("install git")
	}
	// A hook that runs mcpcage has variables that lead to the user's own repository.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		isKept := func(start string) bool { return strings.HasPrefix(entry, "GIT_"+start) }
		kept := []string{"SSL_", "SSH", "CONFIG_", "ASKPASS=", "EXEC_PATH=", "PROXY_", "HTTP_"}
		return strings.HasPrefix(entry, "GIT_") && !slices.ContainsFunc(kept, isKept)
	})
	if g.anonymous != nil {
		env = slices.Clone(g.anonymous)
	}
	env = append(env, "GIT_DIR="+g.dir, "GIT_ALLOW_PROTOCOL=https:ssh", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
	c := sandbox.Config{Uncaged: true, Root: g.dir, Env: env, Command: slices.Concat([]string{"git"}, gitFlags, args)}
	received := func() {}
	if args[0] == "fetch" {
		var progress *progressWatch
		ctx, progress = watchProgress(ctx, g.URL)
		c.Stderr, received = progress, progress.stop
		defer received()
	}
	o, err := runFiltered(ctx, c, func(line string) bool {
		isProgress := strings.Contains(line, "Receiving objects: ")
		if isProgress && strings.HasSuffix(line, ", done.\n") { // the rest is work on this machine
			received()
		}
		return !isProgress && !strings.HasPrefix(line, "remote:")
	})
	if err != nil || o.failure == nil {
		return o, err
	}
	e := problem.New("git couldn't fetch %s", g.URL)
	switch {
	case o.ranOutOfSpace():
		return o, fullDisk(g.dir, "git")
	case o.says("couldn't find remote ref"):
		e = e.Kind(errNoRef).Hint("check the name of the branch or tag")
	default:
		e = e.Hint("check the address and the network; a private repository needs a git credential helper or an ssh key")
	}
	return o, quote(e, "git", o.stderr)
}

// fetchCommit gets a commit, or with "", the one that the source's ref means today. The commit must be in the history
// of that ref. Once the ref is gone, any of the repository's own branches and tags will do. It is never asked for by
// its hash, for which a forge also hands out that of anyone's fork.
func (in Installer) fetchCommit(
	ctx context.Context, work string, source launcher.Git, commit string,
) (repository, error) {
	in.progress("fetching %s", source.URL)
	ref := cmp.Or(source.Ref, "HEAD")
	if !isShortCommit(ref) {
		g, err := fetchRefs(ctx, work, source, "FETCH_HEAD", "--depth=1", "--", source.URL, ref)
		switch {
		case commit != "" && errors.Is(err, errNoRef):
			return fetchRefs(ctx, work, source, commit, everyRef(source)...)
		case commit == "" || g.commit == commit || err != nil:
			return g, err
		}
		g, err = fetchRefs(ctx, work, source, "FETCH_HEAD", "--", source.URL, ref)
		if err != nil {
			return g, err
		}
		return g.backTo(ctx, commit)
	}
	g, err := fetchRefs(ctx, work, source, ref, everyRef(source)...)
	switch {
	case commit == "" || g.commit == commit || err != nil:
		return g, err
	case strings.HasPrefix(g.commit, strings.ToLower(ref)):
		return g, problem.New("%s is pinned to another commit than it names", source.URL).Hint(updateRemedy)
	}
	return g.backTo(ctx, commit) // a branch or tag has a name such as 20240101
}

func everyRef(source launcher.Git) []string {
	return []string{"--", source.URL, "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"}
}

// backTo moves to a commit in the history of the present one.
func (g repository) backTo(ctx context.Context, commit string) (repository, error) {
	o, err := g.git(ctx, "merge-base", "--is-ancestor", commit, g.commit)
	if o.failure != nil && ctx.Err() == nil {
		return g, problem.New("the pinned commit %s is not in the history of %s in %s",
			commit, cmp.Or(g.Ref, "the default branch"), g.URL).Hint(strayRemedy)
	}
	g.commit = commit
	return g, err
}

const strayRemedy = "the history may have been rewritten, or the commit is from another branch or a fork; " +
	"find out why before you lock again"

var errNoRef = errors.New("the repository has no such branch or tag")

// fetchRefs runs git fetch in a new repository, and finds the commit that revision names there.
func fetchRefs(
	ctx context.Context, work string, source launcher.Git, revision string, args ...string,
) (repository, error) {
	return repository{Git: source}.fetch(ctx, work, revision, args...)
}

func (g repository) fetch(ctx context.Context, work, revision string, args ...string) (repository, error) {
	dir, err := os.MkdirTemp(work, "git")
	g.dir = dir
	if err == nil {
		err = errors.Join(os.Mkdir(filepath.Join(dir, "info"), 0o700),
			os.WriteFile(filepath.Join(dir, "info", "attributes"), []byte(gitAttributes), 0o600))
	}
	if err != nil {
		return g, cache.Unwritable(err)
	}
	if _, err := g.git(ctx, "init", "--quiet", "--bare", "--template=", "--object-format=sha1"); err != nil {
		return g, err
	}
	if _, err := g.git(ctx, append([]string{"fetch", "--progress", "--no-tags"}, args...)...); err != nil {
		return g, err
	}
	o, err := g.git(ctx, "rev-parse", "--verify", "--quiet", revision+"^{commit}")
	g.commit = strings.TrimSpace(o.stdout)
	if o.failure != nil || err == nil && (!isCommit(g.commit) || isCommit(revision) && g.commit != revision) {
		return g, problem.New("no branch or tag of %s has the commit %s", g.URL, revision).Hint(strayRemedy)
	}
	return g, err
}

// checkout writes the commit's files to dir, which it makes, and returns the package's folder there.
func (g repository) checkout(ctx context.Context, dir string) (string, error) {
	if err := os.Mkdir(dir, 0o755); err != nil { // a build tool's wheel could have put something there
		return "", cache.Unwritable(err)
	}
	if cagepath.Differs {
		if err := g.checkLinks(ctx); err != nil {
			return "", err
		}
	}
	_ = os.Remove(filepath.Join(g.dir, "index")) // an earlier checkout's
	if _, err := g.git(ctx, "--work-tree="+dir, "read-tree", "--reset", "-u", g.commit); err != nil {
		return "", err
	}
	top, _ := localfs.EvalSymlinks(dir)
	if err := g.checkoutSubmodules(ctx, top); err != nil {
		return "", err
	}
	folder, err := localfs.EvalSymlinks(filepath.Join(dir, g.Folder))
	if _, inside := store.Below(folder, top); err != nil || !inside {
		return "", problem.New("%s has no folder %s", g.URL, g.Folder).Hint("correct the subdirectory")
	}
	return folder, nil
}

const cloneRemedy = "use a published release; or clone and build the server, and lock it as a local command"

// readInside reads a file that a repository or a build has made. It follows no link out of dir.
func readInside(dir, name string) ([]byte, error) {
	root, err := localfs.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	info, err := root.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxWheel {
		return nil, fmt.Errorf("%s is not an ordinary file", name)
	}
	return root.ReadFile(name)
}

// A build sees its source in sourceFolder, and leaves one archive in builtFolder.
const sourceFolder, builtFolder = "source", "built"

// runBuild runs a build, offline and with nothing granted. dir is never used again, since the build can write there.
func (in Installer) runBuild(ctx context.Context, g repository, dir string, c sandbox.Config) error {
	in.progress("building %s in a cage", g.URL)
	if err := os.Mkdir(filepath.Join(dir, builtFolder), 0o755); err != nil {
		return cache.Unwritable(err)
	}
	c.Installing, c.WorkDir = true, filepath.Join(sourceFolder, g.Folder)
	o, err := run(ctx, c)
	if err != nil {
		return fmt.Errorf("building %s needs a cage: %w", g.URL, err)
	}
	if o.failure == nil {
		return nil
	}
	e := problem.New("building %s failed in its cage (%v)", g.URL, o.failure)
	return quoteTelling(e, "the build", o).
		Hint("a build has no network, and only the packages that it declares").Hint(cloneRemedy)
}

// takeBuilt returns the name and the content of the one archive that a build left in dir.
func takeBuilt(dir, extension string) (name string, data []byte, err error) {
	found, _ := localfs.ReadDir(filepath.Join(dir, builtFolder))
	found = slices.DeleteFunc(found, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) != extension })
	if len(found) != 1 {
		return "", nil, problem.New("the build made %d %s files, and not one", len(found), extension).Hint(cloneRemedy)
	}
	data, err = readInside(dir, filepath.Join(builtFolder, found[0].Name()))
	return found[0].Name(), data, err
}

// fetchSource checks out the commit that the source names now, and returns the package's folder too.
func (in Installer) fetchSource(ctx context.Context, work string, source launcher.Git) (repository, string, error) {
	g, err := in.fetchCommit(ctx, work, source, "")
	if err != nil {
		return g, "", err
	}
	dir, err := g.checkout(ctx, filepath.Join(work, sourceFolder))
	return g, dir, err
}
