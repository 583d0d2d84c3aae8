// Package sandbox runs a program in a cage: no network, a read-only disk, no
// home folder, no inherited environment, and only the folders granted.
//
// A start takes three steps. The grants of a [Config] are checked and become a
// [Plan]. The first [Backend] that enforces all that the Config needs builds the
// cage, and brings up its init. Init is then told to run the program, which the
// caller reaches as a [Process].
//
// The root is an image, or else empty but for read-only binds of the system's
// program folders and the interpreter. Init is the calling binary itself, which
// is why main must call [Init] first.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/canary"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// A Runtime is the name of a Backend.
type Runtime string

// The runtimes. Auto, like the zero value, takes the first backend that works.
const (
	Auto     Runtime = "auto"
	Runc     Runtime = "runc"
	Docker   Runtime = "docker"
	Builtin  Runtime = "builtin"
	Landlock Runtime = "landlock"
	// Seatbelt is never tried by Auto, since it runs other programs than Docker does on macOS.
	Seatbelt Runtime = "seatbelt"
)

// Config describes a program and its cage.
type Config struct {
	// Backends are tried in this order. Runtime picks one of them.
	Backends []Backend
	Runtime  Runtime
	// Uncaged runs the program with the user's own rights, and ignores the
	// grants. It still gets only Env, and still ends with the caller.
	Uncaged bool

	// Command is the program and its arguments. The program is a name to look
	// up, or a path. With installed packages, it is a path inside their folder.
	Command []string
	// NodePackages is a folder of installed npm packages, shown read-only along with Node.
	NodePackages string
	// PythonPackages is a virtual environment made by package install, shown read-only along with its Python.
	PythonPackages string
	// Exec runs in place of Command, in the cage that Command would get. It is looked up there.
	Exec []string
	// Installing makes the packages' folder writable, runs in the folder WorkDir
	// inside it, and shows the headers that a compiler needs.
	Installing bool

	// Image and BaseImage are folders that package install filled. Either one is
	// the cage's root, in place of the host's programs. An Image runs its own
	// entry point in its own working folder, and Command replaces only its arguments.
	Image, BaseImage string
	// Entrypoint and WorkDir replace an Image's own. With no Image, WorkDir replaces Root and the Client's folder.
	Entrypoint []string
	WorkDir    string
	// MountAt shows grants at other paths of an Image than their own.
	MountAt []MountPoint

	// Root is the project folder, absolute and resolved. The cage shows its content only if granted.
	// The program starts there, unless it can start in its Client's folder.
	Root   string
	Client *Client
	// RootAlias is another path of Root, through a symlink, or "". The grants in Root appear there too.
	RootAlias string
	// Env holds NAME=value entries, which add to or replace a small fixed set.
	Env []string

	// Read and Write are the granted paths. "~" is the home folder, and a relative path starts at Root.
	Read, Write    []string
	AllowNet       bool
	AllowSensitive bool
	// BesideCode has folders of the installed packages, by their paths in the cage, to which the program may add data.
	// That is kept as long as Home is.
	BesideCode []string
	// Relay is given the connections that are meant for outside a cage with no network.
	// It is closed along with the Process.
	Relay *egress.Relay
	// Listen has the cage's ports that this machine may reach. It needs a Relay.
	Listen []lockfile.Port
	// BeforeListen, which Listen needs, is called each time that the program opens one. An error keeps it closed.
	BeforeListen func(lockfile.Port) error
	// Protect lists files that stay read-only inside a writable grant.
	Protect []string
	// BeforeFallback is called if a folder is granted and the machine can't run the supervisor. If it returns nil,
	// mounts guard the files that exist at the start. Without it, the program doesn't start.
	BeforeFallback func(*NoSupervisorError) error

	// Home is a folder that is the cage's home, and is made if missing. Without one, home is empty at each start.
	Home   string
	Limits Limits

	// StateDir and CacheDir are mcpcage's own folders, which can't be granted freely.
	StateDir, CacheDir string

	// Stderr gets the program's standard error, unescaped. It must not block for long.
	Stderr io.Writer
	// Blocked, if not nil, is told what the program lacks, if the cage has a supervisor. The cage waits until it returns.
	Blocked func(supervisor.Block)

	dir    string // the Client's, or "" for Root
	author author
	probe  bool   // the cage is built, and nothing runs in it
	trial  *trial // nil unless this is the self-test's cage
}

// A MountPoint is the place of a grant in the cage.
type MountPoint struct {
	Grant string // as in Read or Write
	Path  string
}

// packages returns the folder of installed packages, or "".
func (c Config) packages() string { return cmp.Or(c.NodePackages, c.PythonPackages) }

// image returns the folder of the cage's image, or "".
func (c Config) image() string { return cmp.Or(c.Image, c.BaseImage) }

// Init must be the first call in main. If this process was started as a cage's
// own, Init does that job and never returns.
func Init() {
	if filepath.Base(os.Args[0]) == filepath.Base(cageBrowser) {
		os.Exit(0)
	}
	standInForChromium()
	if len(os.Args) != 4 || os.Args[1] != canary.Command {
		return
	}
	if err := canary.Run(os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Check reports what can be known to be wrong without starting anything: a
// refused grant, or a runtime that isn't installed.
func Check(c Config) error {
	if c.Uncaged {
		return checkUncaged(c)
	}
	if err := checkRuntime(context.Background(), c); err != nil {
		return err
	}
	_, _, err := resolveGrants(c, newPolicy(c))
	return err
}

// CheckGrant reports why a path can't be granted under c, if it can't.
func CheckGrant(c Config, path string, write bool) error {
	if write && IsBesideCode(path) { // the packages may not be installed yet
		return nil
	}
	_, err := newPolicy(c).Resolve(path, write)
	return err
}

// GrantsFolder reports whether the cage shows a folder of the host. It creates nothing.
func GrantsFolder(c Config) bool {
	return !c.Uncaged && slices.ContainsFunc(slices.Concat(c.Read, c.Write), func(path string) bool {
		info, err := localfs.Stat(Resolve(path, c.Root))
		return err != nil || info.IsDir() // what is missing may appear as a folder
	})
}

// Start starts the program. If the cage can't be built, the program doesn't run.
// The context bounds only the start.
func Start(ctx context.Context, c Config) (*Process, error) {
	if len(c.Command) == 0 && c.Image == "" {
		return nil, os.ErrInvalid
	}
	return start(ctx, c)
}

// Probe builds the cage as Start does, and removes it without running anything.
// Command may be empty. The Process that it returns is closed, and tells how the cage was built.
func Probe(ctx context.Context, c Config) (*Process, error) {
	c.probe = true
	p, err := start(ctx, c)
	if err != nil {
		return nil, err
	}
	return p, p.Close()
}

func start(ctx context.Context, c Config) (*Process, error) {
	if self, err := os.Executable(); err == nil && store.IsMissing(self) { // it would be the server's first process
		return nil, problem.New("this mcpcage was upgraded or removed while it ran, so it can't start a server").
			Hint("restart the client, or run the command again")
	}
	if c.Stderr == nil {
		c.Stderr = io.Discard
	}
	begin := startCaged
	if c.Uncaged {
		begin = startUncaged
	}
	c.fitToClient(ctx)
	release := cache.Hold(c.packages(), c.image())
	p, err := begin(ctx, c)
	if err != nil {
		release()
		return nil, err
	}
	p.afterClose = append(p.afterClose, release)
	p.fitsClient = c.dir != "" && c.WorkDir == "" || c.author != author{}
	return p, nil
}

// Absolute returns the path that a grant spells. It follows no link.
func Absolute(path, root string) string { return grant.Absolute(path, root) }

// Resolve returns the path that a grant leads to, as far as it exists. It checks nothing.
func Resolve(path, root string) string { return grant.ResolveExisting(grant.Absolute(path, root)) }

// BehindShim returns the program that a version manager's shim stands for in the project folder root, or else path.
func BehindShim(path, root string) string { return program.BehindShim(path, root) }

// IsOutsideScript reports whether a command of the host runs a script of the user's own, outside the project.
// The cage would show that file, which may hold a token.
func IsOutsideScript(command, root string) bool { return program.IsOutsideScript(command, root) }

// IsSecret reports whether a cage hides all or part of the file at a resolved path, unless it is granted by name.
func IsSecret(path string) bool { return ruleOf(path)&guarded.Hides&^guarded.Sample != 0 }

// IsProtected reports whether the file's own name keeps it from being changed in any granted folder.
func IsProtected(path string) bool {
	return ruleOf(path)&guarded.Runs != 0 && ruleOf("/"+filepath.Base(path)) != 0
}

func ruleOf(path string) guarded.Rule {
	info, err := localfs.Stat(path)
	policy := guarded.NewPolicy([]guarded.Grant{{Path: "/"}}, nil)
	return policy.Judge(cagepath.Of(path), err == nil && info.IsDir()).Rule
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
