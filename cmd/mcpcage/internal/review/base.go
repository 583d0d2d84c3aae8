package review

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/localgit"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A base is the lock as of a commit.
type base struct {
	commit string
	lock   *lockfile.File // empty if there was none
}

func readBase(ctx context.Context, lock *lockfile.File, ref string) (base, error) {
	commit, err := git(ctx, lock, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
	if errors.Is(err, localgit.ErrRefused) {
		return base{}, err
	} else if err != nil {
		return base{}, problem.New("git knows no commit %q in %s", ref, lock.Root()).
			Hint("check the name, and that git is installed; a shallow clone, as in CI, must fetch it first")
	}
	b, name := base{commit: strings.TrimSpace(commit)}, RepositoryPath(lock)
	listed, err := git(ctx, lock, "ls-tree", b.commit, "--", name)
	text := "version = 1\n"
	if err == nil && listed != "" {
		text, err = git(ctx, lock, "cat-file", "blob", b.commit+":"+name)
	}
	if err != nil {
		return b, problem.New("git can't read %s as of %s: %v", name, ref, err).
			Hint("in a partial clone whose settings you trust, run `git show %s` first",
				problem.ShellWord(b.commit+":"+name))
	}
	b.lock, err = lockfile.Parse(lock.Path(), []byte(text))
	if err != nil {
		return b, problem.New("as of %s, %w", ref, err).Hint("compare with a commit whose mcp.lock is valid")
	}
	return b, nil
}

// grants compares a server's keys with those at the base.
func (b base) grants(ctx context.Context, s *host.Server) []lockfile.GrantChange {
	config, _ := b.lock.Server(s.Name())
	before := approval.Take(b.lock, s.Name(), config, func(grant string) string { return b.resolve(ctx, s, grant) })
	old, _ := b.lock.Entry(s.Name())
	now := s.Memory().Snapshot(s.Name(), s.Config()) // where this machine keeps a secret is no part of the change
	return append(approval.Compare(before, now), swaps(host.PinsOf(old).Packages, s.Code().Packages)...)
}

// swaps finds npm packages that have other code under the same version. A Python release can rightly gain wheels.
func swaps(old, now []lockfile.Package) (changes []lockfile.GrantChange) {
	before := byName(old)
	for _, p := range now {
		name := strings.TrimPrefix(p.Path, "node_modules/")
		was := before[name]
		if p.Path != "" && p.Version == was.Version && p.Integrity != was.Integrity {
			swap := "another hash for " + name + "@" + p.Version
			changes = append(changes, lockfile.GrantChange{Key: "packages", New: swap, Widens: true})
		}
	}
	return changes
}

// resolve follows no link that the change itself made or moved.
func (b base) resolve(ctx context.Context, s *host.Server, grant string) string {
	spelled := expandFrom(s.Lock().Root(), grant)
	resolved := s.Memory().Resolve(grant)
	if resolved == spelled || b.hasSameLinks(ctx, s.Lock()) {
		return resolved
	}
	return spelled
}

// compareEntries reports the pins, definitions and findings of now that old, which may be nil, lacks.
// Without old, the definitions are spelled out only if inFull.
func (j *job) compareEntries(old, now *lockfile.Entry, inFull bool) {
	j.report.Definitions = now.Definitions
	if old == nil {
		j.report.Findings = j.server.Findings(nil, now.Definitions)
		if inFull {
			j.report.Changes = j.changes(&lockfile.Definitions{Protocol: now.Definitions.Protocol}, now.Definitions)
		}
		return
	}
	j.comparePackages(old.Packages)
	j.compareImage(old.ImageDigest)
	j.compare(old.Definitions)
	j.comparePublishers(old)
}

// DiffBase compares the lock with its version at a commit. It starts nothing.
func DiffBase(
	ctx context.Context, m host.Machine, lock *lockfile.File, names []string, ref string,
) (*render.Report, error) {
	b, err := readBase(ctx, lock, ref)
	if err != nil {
		return nil, err
	}
	oldNames := b.lock.Names()
	report := &render.Report{Lock: lock.Path(), Source: lock, Agents: b.diffAgents(ctx, m, lock, names)}
	if len(names) == 0 {
		names = slices.Concat(oldNames, lock.Names())
	} else {
		names = without(names, func(name string) bool {
			isServer := slices.Contains(oldNames, name) || slices.Contains(lock.Names(), name)
			return !isServer && slices.Contains(b.agentNames(lock), name)
		})
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		existed := slices.Contains(oldNames, name)
		s, err := m.Resolve(lock, name, host.Options{})
		if err != nil && existed {
			report.Servers = append(report.Servers, render.Server{Name: name, Status: render.Removed})
			continue
		}
		if err != nil {
			return nil, err
		}
		j := &job{server: s.WithPersonal(lockfile.Grants{})} // they are no part of the change
		j.diffBase(ctx, b, existed)
		if j.report.Status != render.OK {
			report.Servers = append(report.Servers, j.report)
		}
	}
	report.Notes = b.ageNotes(lock)
	if len(report.Servers)+len(report.Agents)+len(report.Notes) == 0 {
		report.Notes = []string{"nothing differs from " + ref}
	}
	return report, b.adviseChanges(ctx, m, report)
}

func (j *job) diffBase(ctx context.Context, b base, existed bool) {
	r := &j.report
	entry, err := j.server.Entry()
	j.server.Describe(r)
	r.Grants = b.grants(ctx, j.server)
	if err != nil {
		j.fail(err)
		return
	}
	old, _ := b.lock.Entry(j.server.Name())
	j.compareEntries(old, entry, true)
	if old != nil && !r.PinsMoved() && !reflect.DeepEqual(old.Packages, entry.Packages) {
		j.note("the server's packages have the same versions and hashes, but other programs, edges or platforms; " +
			"find out why")
	}
	switch {
	case !existed:
		r.Status = render.Added
	case len(approval.Widenings(r.Grants)) > 0:
		r.Status = render.Widened
	case len(r.Grants)+len(r.Changes)+len(r.Notes) > 0 || r.PinsMoved() || j.publisherChange != nil:
		r.Status = render.Changed
	default:
		r.Status = render.OK
	}
}

// agentNames lists the agents of the base and of lock.
func (b base) agentNames(lock *lockfile.File) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(lock.AgentNames(), b.lock.AgentNames()...))))
}

// diffAgents reports the agents, among those named if any are, that differ from the base's.
func (b base) diffAgents(
	ctx context.Context, m host.Machine, lock *lockfile.File, named []string,
) (rows []render.Agent) {
	for _, name := range b.agentNames(lock) {
		if len(named) > 0 && !slices.Contains(named, name) {
			continue
		}
		a, err := m.Agent(lock, name)
		row, before := a.Describe(), b.agentKeys(ctx, lock, name)
		changes := approval.CompareAgents(before, approval.KeysOf(a.Config))
		switch {
		case !slices.Contains(lock.AgentNames(), name):
			row = render.Agent{Name: name, Status: render.Removed}
		case err != nil:
			row.Status, row.Problem = render.Failed, problem.Describe(err)
		case len(changes) == 0:
			continue
		case before == nil:
			row.Status, row.Grants = render.Added, approval.Widenings(changes)
		case len(approval.Widenings(changes)) > 0:
			row.Status, row.Grants = render.Widened, changes
		default:
			row.Status, row.Grants = render.Changed, changes
		}
		rows = append(rows, row)
	}
	return rows
}

// agentKeys is nil if the base has no such agent.
func (b base) agentKeys(ctx context.Context, lock *lockfile.File, name string) approval.AgentKeys {
	if !slices.Contains(b.lock.AgentNames(), name) {
		return nil
	}
	a, _ := b.lock.Agent(name) // even an agent that lacks a server has keys
	if a.PromptFile != "" {
		file := path.Join(path.Dir(RepositoryPath(lock)), a.PromptFile)
		text, _ := git(ctx, lock, "cat-file", "blob", b.commit+":"+file) // a prompt that can't be read counts as new
		a.Prompt = approval.PlainPrompt(text)
	}
	return approval.KeysOf(a.WithDefaults())
}

// git runs at the top of the lock's repository.
func git(ctx context.Context, lock *lockfile.File, args ...string) (string, error) {
	top := store.CheckoutOf(lock.Root())
	if top == "" || store.MayBePlanted(filepath.Join(top, ".git"), lock.Root()) {
		return "", errors.New("not in a git repository")
	}
	program, err := localfs.LookPath("git")
	if err != nil {
		return "", err
	}
	return localgit.Ask(ctx, program, top, args...)
}

// RepositoryPath returns the lock's path from the top of its repository, or else as it was given.
func RepositoryPath(lock *lockfile.File) string {
	if dir, inside := store.Below(lock.Root(), store.CheckoutOf(lock.Root())); inside {
		return filepath.ToSlash(filepath.Join(dir, filepath.Base(lock.Path())))
	}
	return filepath.ToSlash(lock.Path())
}
