package sandbox

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/localgit"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// A Client is whoever a program runs for. The program gets the client's working folder and git's name for the user.
// Definitions are captured without either, so that they are the same for everybody.
type Client struct {
	Dir string
	// AnyProject says that the server belongs to no project, so that Root means nothing to it.
	AnyProject bool
}

// FitsClient reports whether the program got anything from its [Client].
func (p *Process) FitsClient() bool { return p.fitsClient }

// An author is the user as git names them in a commit.
type author struct{ name, email string }

// fitToClient fills in what the program gets from its client.
func (c *Config) fitToClient(ctx context.Context) {
	c.dir = c.clientFolder()
	if c.Client != nil && !c.Uncaged {
		c.author = c.askGit(ctx)
	}
}

// Folders returns the folder that the user works on, and the program's working folder. A server that belongs to no
// project works on its client's folder.
func (c Config) Folders() (project, working string) {
	working = cmp.Or(c.clientFolder(), c.Root)
	if c.Client != nil && c.Client.AnyProject {
		return working, working
	}
	return c.Root, working
}

// clientFolder returns the client's working folder, or the WorkDir that replaces it, or "" if the program must start
// in Root.
func (c Config) clientFolder() string {
	var wanted string
	switch {
	case c.WorkDir != "" && !c.Installing:
		wanted = grant.Absolute(c.WorkDir, c.Root)
	case c.Client != nil:
		wanted = c.Client.Dir
	default:
		return ""
	}
	dir, err := localfs.EvalSymlinks(wanted)
	isIn := func(folder string) bool { return grant.Within(dir, folder) }
	switch {
	case err != nil || !filepath.IsAbs(dir) || dir == c.Root || c.Image != "":
		return ""
	case dir == filepath.Dir(dir), dir == "/tmp",
		slices.ContainsFunc([]string{"/proc", "/sys", "/dev", "/etc", grant.CageFolder}, isIn):
		return "" // the cage has its own
	case c.BaseImage != "" && !isIn(c.Root) && !slices.ContainsFunc(grant.Homes(), isIn) &&
		!slices.ContainsFunc(c.grantPaths(), isIn):
		return "" // the image may have its own
	case c.WorkDir != "":
		return dir
	case c.PythonPackages != "" && len(c.Command) > 0 && strings.HasPrefix(filepath.Base(c.Command[0]), "python"):
		return "" // a module in the client's folder would take the place of a pinned one
	case c.Client.AnyProject:
		return dir
	case !isIn(c.Root) || c.expectsGrantBelowRoot(dir):
		return ""
	}
	line := launcher.Started{Command: c.Command, Env: c.Env, IsPackage: c.packages() != ""}
	if line.MayDependOn(c.Root, dir) {
		return ""
	}
	return dir
}

// expectsGrantBelowRoot reports whether the project has a grant that the program isn't told of, and that doesn't hold
// dir. The program can find such a path, as it does .env or its output folder, only from its working folder.
func (c Config) expectsGrantBelowRoot(dir string) bool {
	told := strings.Join(slices.Concat(c.Command, c.Env), "\n")
	return slices.ContainsFunc(c.grantPaths(), func(path string) bool {
		isFoundUpwards := filepath.Base(path) == ".git" || filepath.Base(path) == "node_modules"
		return grant.Within(path, c.Root) && !grant.Within(dir, path) && !isFoundUpwards && !strings.Contains(told, path)
	})
}

// grantPaths returns where the grants lead. It checks nothing.
func (c Config) grantPaths() (paths []string) {
	for _, name := range slices.Concat(c.Read, c.Write) {
		paths = append(paths, Resolve(name, c.Root))
	}
	return paths
}

// askGit returns the author of a commit in the repository that the cage shows, whose log has such names anyway.
// Git is asked, because its settings may lie in several files and depend on the repository.
func (c Config) askGit(ctx context.Context) (a author) {
	var mounts []grant.Mount
	for _, path := range c.grantPaths() {
		info, err := localfs.Stat(path)
		mounts = append(mounts, grant.Mount{Path: path, Source: path, IsDir: err == nil && info.IsDir()})
	}
	checkouts := newPolicy(c).Checkouts(mounts)
	if len(checkouts) == 0 {
		return a
	}
	git, found := program.Find("git")
	if !found {
		return a
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// If git fails or has neither setting, git in the cage says what it lacks.
	out, _ := localgit.Ask(ctx, git, checkouts[0], "config", "--null", "--get-regexp", `^user\.(name|email)$`)
	for entry := range strings.SplitSeq(out, "\x00") {
		switch key, value, _ := strings.Cut(entry, "\n"); key {
		case "user.name":
			a.name = value
		case "user.email":
			a.email = value
		}
	}
	return a
}

// addWorkingFolder starts the program in a folder of the host. Unless a grant shows that folder, it is empty.
func (p *Plan) addWorkingFolder(dir string) {
	if dir == "" {
		return
	}
	p.launch.Dir = dir
	innermost := grant.Mount{Access: grant.Hidden}
	for _, m := range p.Mounts {
		if grant.Within(dir, m.Path) && len(m.Path) > len(innermost.Path) {
			innermost = m
		}
	}
	if innermost.Access == grant.Hidden && innermost.Path != dir {
		p.Mounts = append(p.Mounts, grant.Mount{Path: dir, Access: grant.Hidden, IsDir: true})
	}
}

// addAuthor tells git who the user is. An image may have its own /etc/gitconfig, so it gets variables.
func (p *Plan) addAuthor(a author, env map[string]string) {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, setting := range [][2]string{{"name", a.name}, {"email", a.email}} {
		switch key, value := setting[0], setting[1]; {
		case value == "":
		case p.Image != "":
			env["GIT_AUTHOR_"+strings.ToUpper(key)], env["GIT_COMMITTER_"+strings.ToUpper(key)] = value, value
		default:
			p.GitSettings += "[user]\n\t" + key + ` = "` + quote.Replace(value) + "\"\n"
		}
	}
}
