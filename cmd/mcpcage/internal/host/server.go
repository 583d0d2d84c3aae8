package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/upstream"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

const npmTimeout = 10 * time.Minute

// A Server is one server of a lock, on this machine.
type Server struct {
	Machine
	Lock     *lockfile.File
	Name     string
	Config   lockfile.Server
	Packages []lockfile.Package
	// Progress is told of each slow step. It may be nil.
	Progress func(step string)
}

func (s *Server) progress(format string, args ...any) {
	if s.Progress != nil {
		s.Progress(fmt.Sprintf(format, args...))
	}
}

// Expand reads an argument or a variable's value as the lock means it: ${root} is
// the lock's folder, and "~" at the start, or after a flag's "=", is the home folder.
func Expand(text, root string) string {
	flag, value := CutFlag(text)
	if value == "~" || strings.HasPrefix(value, "~/") {
		value = sandbox.Home() + value[1:]
	}
	return lockfile.ExpandRoot(flag+value, root)
}

// CutFlag splits "--dir=docs" into "--dir=" and "docs". Any other argument is all value.
func CutFlag(arg string) (flag, value string) {
	if i := strings.IndexByte(arg, '='); i > 0 && arg[0] == '-' {
		return arg[:i+1], arg[i+1:]
	}
	return "", arg
}

// Cage returns the server's cage, for its command as written.
func (s *Server) Cage() sandbox.Config {
	root := s.Lock.Root()
	expand := func(list []string) []string {
		out := make([]string, len(list))
		for i, text := range list {
			out[i] = Expand(text, root)
		}
		return out
	}
	return sandbox.Config{
		Runtime: s.Runtime, Uncaged: s.Config.Uncaged,
		Command: expand(s.Config.Command), Root: root, Env: s.environment(),
		Read: expand(s.Config.Read), Write: expand(s.Config.Write),
		AllowNet: s.Config.AllowNet, AllowSensitive: s.Config.AllowSensitiveMount,
		Protect:  []string{filepath.Join(root, filepath.Base(s.Lock.Path()))},
		StateDir: s.StateDir, CacheDir: s.CacheDir,
	}
}

// Check reports what would keep the server from starting, as far as that is quick to know.
func (s *Server) Check() error {
	_, _, err := install.Parse(s.Config.Command)
	if err == nil {
		err = sandbox.Check(s.Cage())
	}
	return s.named(err)
}

func (s *Server) named(err error) error {
	if err != nil {
		return fmt.Errorf("%q: %w", s.Name, err)
	}
	return nil
}

// Pin sets Packages to what the command means today. A local command has none.
func (s *Server) Pin(ctx context.Context) error {
	request, isNpx, err := install.Parse(s.Config.Command)
	if s.Packages = nil; !isNpx {
		return s.named(err)
	}
	s.progress("resolving %s@%s", request.Name, request.Spec)
	ctx, cancel := npmContext(ctx)
	defer cancel()
	packages, err := install.Resolve(ctx, s.CacheDir, request)
	for _, p := range packages {
		s.Packages = append(s.Packages, lockfile.Package(p))
	}
	return s.named(err)
}

func npmContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, npmTimeout, Errorf("npm didn't finish within %s", npmTimeout).Hint("check the network and your npm settings"))
}

func (s *Server) pinned() []install.Package {
	packages := make([]install.Package, len(s.Packages))
	for i, p := range s.Packages {
		packages[i] = install.Package(p)
	}
	return packages
}

// Package returns the name and version of the pinned package, if there is one.
func (s *Server) Package() (name, version string) {
	if request, isNpx, _ := install.Parse(s.Config.Command); isNpx {
		if main, err := request.Main(s.pinned()); err == nil {
			return request.Name, main.Version
		}
	}
	return "", ""
}

// start is the one way in which lock, verify and proxy start a server.
func (s *Server) start(ctx context.Context, stderr io.Writer) (*sandbox.Process, error) {
	cage := s.Cage()
	cage.Stderr = stderr
	request, isNpx, err := install.Parse(cage.Command)
	if isNpx {
		err = s.install(ctx, request, &cage)
	}
	if err != nil {
		return nil, s.named(err)
	}
	s.progress("starting")
	process, err := sandbox.Start(ctx, cage)
	return process, s.named(err)
}

func (s *Server) install(ctx context.Context, request install.Request, cage *sandbox.Config) (err error) {
	packages := s.pinned()
	if cage.Command, err = request.Command(packages); err != nil {
		return err
	}
	ctx, cancel := npmContext(ctx)
	defer cancel()
	cage.NodePackages, err = install.Ensure(ctx, s.CacheDir, request, packages, func() { s.progress("installing %d packages", len(packages)) })
	return err
}

// Capture starts the server and returns its definitions, and the runtime that
// caged it. locked is what it is expected to be, or nil.
func (s *Server) Capture(ctx context.Context, locked *lockfile.Definitions) (*lockfile.Definitions, sandbox.Runtime, error) {
	var process *sandbox.Process
	var log *serverLog
	defs, err := upstream.Capture(ctx, upstream.Options{
		Resources: s.Config.Resources, Locked: locked, Timeout: s.Timeout,
		Start: func(ctx context.Context) (_ io.ReadWriteCloser, err error) {
			log = s.newLog(nil)
			if process, err = s.start(ctx, log); err != nil {
				return nil, err
			}
			s.progress("reading its definitions")
			return process, nil
		},
	})
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		return nil, "", s.explain(failure, process, log.tail())
	} else if err != nil {
		return nil, "", err
	}
	return defs, process.Runtime(), nil
}
