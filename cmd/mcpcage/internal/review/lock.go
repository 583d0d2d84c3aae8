package review

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// A LockRequest is what a lock command line asks for.
type LockRequest struct {
	Path   string
	Name   string // empty for every server, or to derive it from the command
	Edit   Edit
	Update bool
	Latest bool   // like Update, after raising exact versions
	Import string // the path of mcpsum's lock
	// Adoptions are the servers of a project's configs, for its first lock.
	Adoptions []*Adoption
	// DenyFindings writes nothing if a server has a high finding.
	DenyFindings bool
	// NotSecret writes values that look like secrets.
	NotSecret bool
	Confirm   Confirm
	// Offer asks about proposed grants. It is nil unless a person can answer.
	Offer Confirm
	// FromClients, if set, gives locked servers the values that they lack here and their clients' entries have.
	FromClients func([]*host.Server) []*host.Server

	imported map[string]mcpsumServer
}

func (r LockRequest) namesOne() bool { return r.Name != "" || !reflect.ValueOf(r.Edit).IsZero() }

// Lock captures servers and writes them to the lock. A server that fails keeps its old entry.
func Lock(ctx context.Context, m host.Machine, r LockRequest, progress host.Progress) (*render.Report, error) {
	if r.Import != "" && r.imported == nil {
		return importLock(ctx, m, r, progress)
	}
	_, release := install.SharedCatalog() // so that each package is looked up once
	defer release()
	draft, err := lockfile.OpenDraft(r.Path)
	if err != nil {
		return nil, err
	}
	_, loadErr := lockfile.Load(r.Path)
	jobs, err := planJobs(m, draft, r, progress)
	if err != nil {
		return nil, err
	}
	for _, j := range jobs {
		if j.err == nil {
			j.err = j.refuseSecrets(r.NotSecret)
		}
	}
	if err := askBeforeStart(ctx, r, jobs); err != nil {
		return nil, err
	}
	r.fillFromClients(jobs)
	admitAll(jobs, func(j *job) error { return r.admit(j, j == jobs[0]) }, r.Confirm)
	if r.Latest {
		moveAll(ctx, draft, r, jobs)
	}
	if slices.ContainsFunc(jobs, func(j *job) bool { return len(j.server.Cage().Write) > 0 }) {
		defer reserve(r.Path)()
	}
	lookUpLocked(ctx, m, draft, jobs)
	live, fallbackNotes := captureAll(ctx, draft, r, jobs)
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	written := false
	if !r.DenyFindings || !denyFindings(jobs) {
		written, err = storeAll(r.Path, draft, jobs)
		if err != nil {
			return nil, err
		}
	}
	if err := saveUnaccepted(r.Path, jobs, live); err != nil {
		return nil, err
	}
	slices.SortFunc(jobs, func(a, b *job) int { return strings.Compare(a.server.Name(), b.server.Name()) })
	report := newReport(draft.File, jobs)
	report.Written = written
	report.Notes = slices.Concat(fallbackNotes, notesOnOthers(draft, jobs, written))
	report.Notes = append(report.Notes, outcomeNote(r.Path, written, r.Path == m.PersonalLock()))
	if now, err := lockfile.Load(r.Path); len(draft.Policy().Rules) > 0 && err == nil {
		report.Notes = append(policyNotes(now), report.Notes...)
	}
	if flaw, ok := errors.AsType[*lockfile.Error](loadErr); ok && written && len(draft.Names()) > 0 {
		note := fmt.Sprintf("repaired line %d, where the problem was: %s", flaw.Line, flaw.Problem)
		if flaw.Conflict {
			note = fmt.Sprintf("resolved the merge conflict at line %d", flaw.Line)
		}
		report.Notes = slices.Insert(report.Notes, 0, note)
	}
	return report, nil
}

// fillFromClients lets a server that protect caged start as it does in its client. New code gets none of those values,
// nor does a server that nobody here has approved, since a stranger's entry can name any variable or file.
func (r LockRequest) fillFromClients(jobs []*job) {
	if r.FromClients == nil || r.Update || r.Edit.namesCode() {
		return
	}
	var servers []*host.Server
	for _, j := range jobs {
		servers = append(servers, j.server)
	}
	for i, s := range r.FromClients(servers) {
		if locked, _ := s.Lock().Server(s.Name()); s.WithConfig(locked).ApprovedByPerson() {
			jobs[i].server = s
		}
	}
}

// admit gets a job its permit. The first job is the one that the request may have changed.
func (r LockRequest) admit(j *job, isFirst bool) error {
	switch {
	case j.adopted != nil && j.byPerson:
		j.permit = j.server.Agreed()
		return nil
	case j.adopted != nil: // whoever wrote the project wrote its config too, so that counts as a lock at first use
		j.permit = j.server.Agreed()
		return j.server.Approved()
	case isFirst && r.namesOne():
		err := j.admitForLock(&r.Edit)
		if locked, _ := j.server.Lock().Server(j.server.Name()); err == nil {
			j.noteProjectExposure(j.server.WithConfig(locked))
		}
		return err
	}
	return j.admitForLock(nil)
}

// captureAll captures each job's server. If only the keys of the first are changed, it returns what that server listed.
func captureAll(
	ctx context.Context, draft *lockfile.Draft, r LockRequest, jobs []*job,
) (live *lockfile.Definitions, notes []string) {
	do := func(j *job) error {
		onlyRepaired := r.namesOne() && j != jobs[0]
		err := j.capture(ctx, draft, r.Update && !onlyRepaired && !j.keepsPins())
		if err != nil {
			return err
		}
		if r.Update && !onlyRepaired {
			j.noteNewer(ctx)
		}
		previous := draft.Previous(j.server.Name())
		if onlyRepaired {
			return j.checkRepair(ctx, previous)
		}
		if j != jobs[0] || !j.changesOnlyKeys(r, previous) {
			return nil
		}
		live = j.report.Definitions
		return j.keepDefinitions(previous.Definitions)
	}
	r.askingAboutPublishers(jobs, func(jobs []*job) { notes = append(notes, runAllAsking(jobs, r.Confirm, do)...) })
	return live, notes
}

// denyFindings reports whether any server has a high finding, new or not.
func denyFindings(jobs []*job) (denied bool) {
	for _, j := range jobs {
		if j.err != nil {
			denied = denied || j.report.Status == render.Denied
			continue
		}
		if all := j.server.Findings(nil, j.report.Definitions); findings.CountHigh(all) > 0 {
			denied = true
			j.report.Status, j.report.Findings = render.Denied, all
			j.report.Hints = []string{"if a finding is harmless, add --suppress 'KEY: why'"}
		}
	}
	return denied
}

// storeAll writes the servers that were captured, and approves them as they were allowed to run.
func storeAll(path string, draft *lockfile.Draft, jobs []*job) (bool, error) {
	errNothing := errors.New("nothing was captured")
	_, written, err := commit(path, "lock", "the server was captured",
		func(fresh *lockfile.Draft) (stored []*job, _ error) {
			settleNames(fresh.File, jobs)
			for _, j := range jobs {
				captured := j.report.Status == render.Locked || j.report.Status == render.Drift
				if captured && j.store(draft, fresh) {
					stored = append(stored, j)
				}
			}
			if len(stored) == 0 && len(jobs) > 0 {
				return nil, errNothing
			}
			return stored, nil
		})
	if errors.Is(err, errNothing) {
		return false, nil
	}
	for _, j := range jobs {
		if err == nil && j.report.Status == render.Locked {
			j.forgetDrift()
		}
	}
	return written, err
}

// reserve makes an empty lock where there is none yet. Without the supervisor, a cage can protect only a file that
// exists, and the server could otherwise write its own.
func reserve(path string) (release func()) {
	f, err := localfs.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return func() {} // it exists, or else the server can't make it either
	}
	_ = f.Close()
	return func() {
		if info, err := localfs.Stat(path); err == nil && info.Size() == 0 {
			_ = os.Remove(path)
		}
	}
}

// planJobs returns the server that was asked for first, then any others that need capturing.
func planJobs(m host.Machine, draft *lockfile.Draft, r LockRequest, progress host.Progress) ([]*job, error) {
	if r.imported != nil {
		return planImport(m, draft, r, progress)
	}
	if r.Adoptions != nil {
		return planAdoptions(m, draft, r.Adoptions, false, progress), nil
	}
	var jobs []*job
	names := draft.Names()
	if r.namesOne() {
		r.Edit.existing, _ = draft.Server(r.Name) // the zero value for a new server
		if err := r.Edit.readLauncher(); err != nil {
			return nil, err
		}
		name, err := chooseName(draft.File, r)
		if err != nil {
			return nil, err
		}
		j := newJob(m, draft.File, name, lockfile.Server{}, progress)
		existing, missing := draft.Server(name)
		if missing != nil && !r.Edit.namesCode() {
			return nil, missing
		}
		if err := j.apply(r.Edit, existing); err != nil {
			return nil, err
		}
		// A name that mcpcage made up mustn't replace a server, or hand its grants to another.
		isDerived := r.Name == "" && r.Edit.namesCode()
		if missing == nil && isDerived && !sameProgram(existing, j.server.Config()) {
			return nil, problem.New("mcp.lock already has a server named %q, with another command, image or url", name).
				Hint("to change that server, add --name %s; to add a second server, give another --name", name)
		}
		if err := draft.CheckServer(name, j.server.Config()); err != nil {
			return nil, err
		}
		jobs = append(jobs, j)
		names = without(draft.Damaged, func(n string) bool { return n == name })
	} else if len(names)+len(draft.Orphans()) == 0 {
		return nil, host.NoServers(r.Path)
	}
	for _, name := range names {
		config, err := draft.Server(name)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, newJob(m, draft.File, name, config, progress))
	}
	return jobs, nil
}

func sameKeys(a, b lockfile.Server) bool { return reflect.DeepEqual(a.Settings(), b.Settings()) }

func sameProgram(a, b lockfile.Server) bool {
	return a.Image == b.Image && a.URL == b.URL && slices.Equal(a.Command, b.Command)
}

// store puts a captured server in fresh, the lock as it stands now.
func (j *job) store(opened, fresh *lockfile.Draft) bool {
	s := j.server
	before, _ := opened.Server(s.Name())
	var err error
	if now, _ := fresh.Server(s.Name()); !reflect.DeepEqual(now, before) && !reflect.DeepEqual(now, s.Config()) {
		err = problem.New("%q was changed in %s while it was being captured", s.Name(), fresh.Path()).
			Hint("run the command again")
	} else {
		err = fresh.Store(s.Name(), s.Config(), captureOf(s.Code().Pins, j.report.Definitions))
	}
	if err != nil {
		j.fail(err)
	}
	return err == nil
}

// notesOnOthers is about the servers of the lock that this command didn't capture.
func notesOnOthers(draft *lockfile.Draft, jobs []*job, written bool) (notes []string) {
	hasOwn := func(name string) bool { return hasJob(jobs, name) }
	for _, name := range without(draft.Names(), hasOwn) {
		if _, err := draft.Entry(name); err != nil {
			notes = append(notes, "note: "+name+" needs capturing too; run `mcpcage lock --name "+name+"`")
		}
	}
	for _, name := range without(draft.Orphans(), hasOwn) {
		if written {
			notes = append(notes, "dropped what was captured of "+name+", which is no longer a server")
		}
	}
	return notes
}

func outcomeNote(path string, written, isPersonal bool) string {
	switch {
	case !written:
		return path + " is unchanged"
	case isPersonal:
		return "wrote your personal lock"
	}
	return "wrote " + path + "; review it and commit it"
}

// refuseSecrets keeps a secret out of a file that gets committed. A secret that is locked already only gets a warning.
func (j *job) refuseSecrets(notSecret bool) error {
	s := j.server
	before, _ := s.Lock().Server(s.Name())
	digest, _ := s.Lock().Digests(s.Name())
	locked := slices.Concat(before.Env, before.Secrets, before.Command, before.Settings()["headers"])
	locked = append(locked, before.URL)
	for _, found := range sensitive.Suspects(s.Name(), s.Config()) {
		if !notSecret && (digest == "" || !slices.Contains(locked, found.Value)) {
			return problem.New("%q: %s looks like a secret, and mcp.lock gets committed, so nothing was written",
				s.Name(), found.Where).
				Hint("%s", found.Hint).Hint(notSecretHint)
		}
	}
	return nil
}
