package host

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/landlock"
	"github.com/mcpcage/mcpcage/sandbox/oci"
)

// backends returns the runtimes in the order in which auto tries them.
func backends() []sandbox.Backend { return slices.Concat(oci.Backends(), landlock.Backends()) }

// EmptyCage returns a cage with no program and no grant, which tells whether this machine can build one.
func (m Machine) EmptyCage() sandbox.Config {
	cage := sandbox.Config{
		Backends: backends(), Runtime: m.Runtime, Root: "/", StateDir: m.StateDir, CacheDir: m.CacheDir,
	}
	hasReason, wait := m.machineWait()
	m.chooseOnMac(&cage, hasReason, wait)
	return cage
}

// Cage returns the server's cage, for its command as written and with nothing installed.
func (s *Server) Cage() sandbox.Config {
	c, root := s.Granted(), s.lock.Root()
	cage := sandbox.Config{
		Backends: backends(), Runtime: s.machine.Runtime, Uncaged: c.Uncaged,
		Command: expandAll(c.Command, root), Root: root, Env: s.Variables().environment(),
		Entrypoint: c.Entrypoint, WorkDir: Expand(c.WorkDir, root),
		Read: expandAll(c.Read, root), Write: expandAll(c.Write, root),
		AllowNet: c.AllowNet, AllowSensitive: c.AllowSensitiveMount,
		Protect: protected(s), RootAlias: rootAlias(s.lock), BeforeFallback: s.checkFallback,
		Limits:   sandbox.Limits{Memory: c.MemoryBytes(), CPUs: c.CPUs, Pids: c.Pids},
		StateDir: s.machine.StateDir, CacheDir: s.machine.CacheDir,
	}
	cage.BesideCode, cage.Write = besideCode(c.Write), slices.DeleteFunc(cage.Write, sandbox.IsBesideCode)
	s.machine.chooseOnMac(&cage, s.whySeatbelt() != nil, s.SeatbeltWait())
	if s.proxied {
		cage.Client = s.client()
	}
	for _, entry := range c.MountAt {
		grant, at := lockfile.CutMount(entry)
		cage.MountAt = append(cage.MountAt, sandbox.MountPoint{Grant: Expand(grant, root), Path: Expand(at, root)})
	}
	return cage
}

// besideCode returns the write grants that show nothing of the host.
func besideCode(write []string) []string {
	return slices.DeleteFunc(slices.Clone(write), func(grant string) bool { return !sandbox.IsBesideCode(grant) })
}

// rootAlias returns the project folder as the lock's path spells it, if a symlink makes that another path.
// A client that was opened there names files that way.
func rootAlias(lock *lockfile.File) string {
	spelled, err := filepath.Abs(filepath.Dir(lock.Path()))
	if err != nil || spelled == lock.Root() || sandbox.Resolve(spelled, "/") != lock.Root() {
		return ""
	}
	return spelled
}

// protected lists the files that stay read-only in a writable grant. The personal policy may be a link into a grant.
func protected(s *Server) []string {
	paths := []string{s.lock.AbsPath()}
	for _, path := range append(slices.Clip(s.options.PolicyFiles), PersonalPolicy()) {
		if target, err := localfs.EvalSymlinks(path); err == nil && path != "" {
			paths = append(paths, target)
		}
	}
	return paths
}

// Roots returns the granted folders, if the server may learn of them.
func (s *Server) Roots() (roots []monitor.Root) {
	if !s.config.Allows(lockfile.Roots) {
		return nil
	}
	c := s.Granted()
	for _, grant := range slices.Concat(c.Read, c.Write) {
		root := monitor.Root{Outside: s.Memory().Resolve(grant)}
		root.Inside = root.Outside
		for _, entry := range c.MountAt {
			if mounted, at := lockfile.CutMount(entry); mounted == grant {
				root.Inside = Expand(at, s.lock.Root())
			}
		}
		root.Inside = filepath.ToSlash(root.Inside)
		if !c.Uncaged {
			root.Inside = cagepath.Of(root.Inside)
		}
		if info, err := localfs.Stat(root.Outside); err == nil && info.IsDir() {
			roots = append(roots, root)
		}
	}
	return roots
}

// WithheldNote says that the personal grants under the server's name are another program's, or returns "".
func WithheldNote(s *Server) string {
	_, withheld, _ := s.Memory().Personal(s.name, s.config.Settings()) // Entry reports the error
	if !withheld {
		return ""
	}
	return "your personal grants for " + s.name + " were given to another command, so this command doesn't get them; " +
		"grant what the server needs with " + s.Command("grant")
}

// CheckPersonal reports why the personal grants can't be given, if they can't.
func CheckPersonal(s *Server) error {
	if s.IsRemote() {
		return NotCaged(s)
	}
	for _, name := range SecretNames(s.config) {
		if Declares(s.personal.Env, name) {
			return problem.New("%s is one of the secrets of %q, so it can't be a personal variable", name, s.name).
				Hint("store the value with `mcpcage secrets set %s`; --clear takes an earlier grant away", name)
		}
	}
	for _, entry := range slices.Concat(s.personal.Egress, s.personal.EgressPrivate) {
		if _, err := lockfile.ParseHost(entry); err != nil {
			return problem.New("that host can't be allowed: %w", err).
				Hint("give HOST or HOST:PORT, as `mcpcage egress ls` shows them")
		}
	}
	draft, err := lockfile.OpenDraft(s.lock.Path())
	if err == nil {
		err = draft.CheckServer(s.name, s.Granted())
	}
	if err != nil {
		return err
	}
	return cmp.Or(s.Check(), s.checkNewPaths())
}

// checkNewPaths refuses a new personal grant that doesn't exist, which is most likely a typing mistake.
func (s *Server) checkNewPaths() error {
	before, _, err := s.Memory().Personal(s.name, s.config.Settings())
	for _, path := range slices.Concat(s.personal.Read, s.personal.Write) {
		if err == nil && !s.config.Uncaged && !slices.Contains(slices.Concat(before.Read, before.Write), path) {
			err = s.named(sandbox.CheckGrant(s.Cage(), path, slices.Contains(s.personal.Write, path)))
		}
	}
	return err
}

// Unprotected lists what mounts can't guard in a granted folder. It completes "a server can".
var Unprotected = []string{
	"read a secret file, such as .env, that you create or save while it runs",
	"create files that editors, clients and git run unasked, such as .vscode/tasks.json, in a writable folder",
	"change such a file, or mcp.lock, after you have saved it",
	"connect to a socket that appears while it runs",
	"leave a setuid file, or a symlink that leads out of its folders",
}

// A FallbackError keeps a server from a weaker cage until a person has accepted that. One of its fields says why the
// stronger one can't be had.
type FallbackError struct {
	NoSupervisor *sandbox.NoSupervisorError // so mounts would guard granted folders
	NoDocker     error                      // so Seatbelt would be the cage
}

func (e *FallbackError) Error() string {
	if e.NoDocker != nil {
		return e.NoDocker.Error() + ", and mcpcage's cage for macOS itself, Seatbelt, has not been run on a Mac"
	}
	return e.NoSupervisor.Error()
}

// Hints returns the remedies.
func (e *FallbackError) Hints() []string {
	if e.NoDocker != nil {
		return []string{
			"to use Seatbelt, which tests itself first, run `mcpcage approve --fallback`; it asks once for this machine",
			"or start Docker Desktop, which runs npm and Python servers, and any other with --base-image",
		}
	}
	return []string{
		"mounts can guard the files that exist when a server starts; " +
			"`mcpcage approve --fallback` says what that leaves unprotected, and asks once for this machine",
		"another --runtime may be able to run the supervisor",
	}
}

func (e *FallbackError) forClient() string {
	if e.NoDocker != nil {
		return "this Mac has no cage for the server yet; ask the user to start Docker, or run `mcpcage approve --fallback`"
	}
	return "this machine can't fully guard the files in the server's granted folders; " +
		"ask the user to run `mcpcage approve --fallback`"
}

func (s *Server) mayFallBack() (bool, error) {
	if s.options.AllowFallback {
		return true, nil
	}
	return approval.FallbackApproved(s.machine.StateDir)
}

// checkFallback is the cage's BeforeFallback.
func (s *Server) checkFallback(lack *sandbox.NoSupervisorError) error {
	approved, err := s.mayFallBack()
	if err == nil && !approved {
		return &FallbackError{NoSupervisor: lack}
	}
	return err
}

// MissingSupervisor builds an empty cage, and returns why it has no supervisor, or nil if it has one.
func (m Machine) MissingSupervisor(ctx context.Context) (*sandbox.NoSupervisorError, error) {
	process, err := sandbox.Probe(ctx, m.EmptyCage())
	if err != nil {
		return nil, err
	}
	return process.NoSupervisor(), nil
}

// ApproveFallback records and remembers a person's yes. command names, for the log, where they were asked.
func (m Machine) ApproveFallback(command string, e *FallbackError) error {
	record, remember := audit.Record{Event: audit.Approval, Decision: "allow", Rule: command}, approval.ApproveFallback
	if e.NoDocker != nil {
		record.Reason, remember = "Seatbelt may be the cage: "+e.NoDocker.Error(), approval.ApproveSeatbelt
	} else {
		record.Reason = "folders may be granted without the supervisor: " + e.NoSupervisor.Reason
	}
	if err := m.Record(record); err != nil {
		return err
	}
	return remember(m.StateDir)
}

// FallbackNote says what differs in a cage that has no supervisor.
func FallbackNote(lack *sandbox.NoSupervisorError) string {
	return "the supervisor can't run here (" + lack.Reason + "), so in a granted folder only the files " +
		"that exist at the start are hidden or protected, and files saved in /tmp stay in the cage"
}
