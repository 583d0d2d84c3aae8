package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// An Adoption is a server from a client's config. If its Edit names no code, it changes the lock's server of that name.
type Adoption struct {
	// Name is replaced if the lock has another server of that name: first by one with Suffix, and then with a number.
	Name, Suffix string
	Edit         Edit
	Notes        []string
	// RepairFor names the entry's client, if that is known to send arguments in the wrong type.
	RepairFor string

	Report render.Server
	// Unproposed are those of the report's notes that say what else the server may need.
	Unproposed []string
	// SignIn is what the server lacks to use an earlier sign-in of the user's.
	SignIn lockfile.Grants
	// Next offers the hosts that the server is likely to need once it has what it was refused at its start.
	Next host.Remedy
	// Project offers the project folder to a server that has started without it, since it got a host instead.
	Project host.Remedy
	// HasRecipe says that what the server needs is known. ReadsProject says that it has the project folder.
	HasRecipe, ReadsProject bool
	// NamesPath says that the edit's Writable would let the server write something.
	NamesPath bool
	// Unbuilt says which packages lack their addons, and how to build those.
	Unbuilt []string
	// NeedsWritable says that Err is about a data file, which the server could save with the edit's Writable.
	NeedsWritable bool
	Err           error
	job           *job
	newName       string // a name that mcp.lock lacked before a call of [Adopt]
}

// planAdoptions returns a job for each server. Entries that are alike share a job, and with reuse, an entry may be
// served by a server that the lock has already.
func planAdoptions(
	m host.Machine, draft *lockfile.Draft, adoptions []*Adoption, reuse bool, progress host.Progress,
) (jobs []*job) {
	for _, a := range adoptions {
		wanted := a.Name
		for attempt := 0; ; attempt++ {
			a.Name = candidateName(wanted, a.Suffix, attempt)
			j, fits := a.plan(m, draft, reuse, progress)
			i := slices.IndexFunc(jobs, func(other *job) bool { return other.server.Name() == a.Name })
			if i >= 0 && j.err == nil {
				a.job = jobs[i]
				if a.job.err == nil && areAlike(a.job, j) {
					break
				}
			} else if fits {
				a.job = j
				jobs = append(jobs, j)
				break
			}
		}
	}
	for _, a := range adoptions { // only now, so that other clients' entries share the server
		a.proposeRepair(draft)
	}
	return jobs
}

// proposeRepair leaves a server that is locked already as strict as it was made.
func (a *Adoption) proposeRepair(draft *lockfile.Draft) {
	j, c := a.job, a.job.server.Config()
	if a.RepairFor == "" || j.err != nil || c.Arguments != "" || slices.Contains(draft.Names(), a.Name) {
		return
	}
	c.Arguments = lockfile.ArgumentsRepair
	j.server = j.server.WithConfig(c)
	j.notef(`sets arguments = "repair", since %s may send numbers and objects as strings`, a.RepairFor)
}

func candidateName(wanted, suffix string, attempt int) string {
	switch attempt {
	case 0:
		return wanted
	case 1:
		return wanted + "-" + suffix
	}
	return fmt.Sprint(wanted, "-", attempt)
}

func areAlike(a, b *job) bool {
	return sameKeys(a.server.Config(), b.server.Config()) && maps.Equal(a.adopted.pasted, b.adopted.pasted)
}

// plan returns the job for the adoption's present name. It doesn't fit if the lock has that name for another server.
func (a *Adoption) plan(m host.Machine, draft *lockfile.Draft, reuse bool, progress host.Progress) (j *job, fits bool) {
	e := a.Edit
	j = newJob(m, draft.File, a.Name, lockfile.Server{}, progress)
	j.adopted, j.report.Notes = &e, slices.Clone(a.Notes)
	j.err = e.readLauncher()
	if j.err == nil && e.namesCode() {
		j.err = j.apply(e, lockfile.Server{})
	}
	existing, missing := draft.Server(a.Name)
	if missing == nil && j.err == nil {
		wanted := j.server.Config()
		proposed := j.withItems(j.propose(wanted, e, nil).Items)
		if e.namesCode() && (!reuse || !canServe(existing, wanted, proposed.Command)) {
			return j, false
		}
		// The lock's own way of giving a variable stays.
		e.Env = without(e.Env, func(entry string) bool {
			return !strings.Contains(entry, "${") && declared(existing, entry) != ""
		})
		j.report.Notes = slices.Clone(a.Notes)
		j.err = j.apply(e, existing)
		keys := j.server.Config()
		keys.Command = existing.Command
		j.server = j.server.WithConfig(keys)
		j.bindMoved(e, existing.Secrets)
	}
	if j.err == nil && e.namesCode() {
		var p recipes.Proposal
		p, j.err = j.takeProposal(e, missing == nil)
		j.bindMoved(e, p.Bindings)
		a.HasRecipe, a.Unproposed, a.SignIn = p.HasRecipe, p.Notes, p.SignIn
		writable := e
		writable.Writable = true
		probe := newJob(m, draft.File, a.Name, lockfile.Server{}, nil)
		a.NamesPath = probe.apply(writable, lockfile.Server{}) == nil &&
			len(probe.withItems(probe.propose(probe.server.Config(), writable, nil).Items).Write) > 0
		a.NeedsWritable = p.CantSave != nil && j.propose(j.server.Config(), writable, nil).CantSave == nil
	}
	if missing != nil {
		existing = lockfile.Server{}
	}
	if j.err == nil && e.TakesProposal {
		j.noteProjectExposure(j.server.WithConfig(existing))
	}
	if j.err == nil {
		j.err = draft.CheckServer(a.Name, j.server.Config())
	}
	if j.err == nil {
		j.err = j.checkPlanned()
	}
	return j, true
}

// declared returns the entry of env or secrets with the same name as this one, or "".
func declared(c lockfile.Server, entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	for _, own := range slices.Concat(c.Env, c.Secrets) {
		if lockfile.VariableName(own) == name {
			return own
		}
	}
	return ""
}

// canServe reports whether a lock's server is the one that an entry starts, and caged. It may have the command
// that is proposed for the entry.
func canServe(existing, wanted lockfile.Server, proposed []string) bool {
	if slices.Equal(existing.Command, proposed) {
		wanted.Command = proposed
	}
	setsOtherValue := func(entry string) bool {
		own := declared(existing, entry)
		return own != entry && strings.Contains(own, "=") && strings.Contains(entry, "=")
	}
	return sameProgram(existing, wanted) && slices.Equal(existing.Headers, wanted.Headers) &&
		!existing.Uncaged && !slices.ContainsFunc(wanted.Env, setsOtherValue)
}

// withDraft runs work on the jobs of some adoptions, and then gives each its outcome.
func withDraft(m host.Machine, path string, adoptions []*Adoption, work func(*lockfile.Draft) error) {
	draft, err := m.OpenDraft(path)
	if err == nil {
		err = work(draft)
	}
	for _, a := range adoptions {
		a.Err = err
		if err == nil {
			a.job.server.Describe(&a.job.report)
			a.Report, a.Err = a.job.report, a.job.err
			a.ReadsProject = a.job.server.ReadsProject()
			if a.Err == nil {
				a.Unproposed = append(a.Unproposed, a.job.steadied...)
			}
			if a.Err == nil && slices.ContainsFunc(a.job.unstable, lockfile.Change.Drift) {
				a.Unproposed = append(a.Unproposed, "its definitions differed between two starts, so a proxy will stop it")
				a.Unproposed = append(a.Unproposed, host.DriftHints(a.job.server, a.job.unstable)...)
			}
		}
	}
}

// Preview names each server and works out its keys. It starts nothing.
func Preview(m host.Machine, path string, adoptions []*Adoption) {
	withDraft(m, path, adoptions, func(draft *lockfile.Draft) error {
		planAdoptions(m, draft, adoptions, true, nil)
		return nil
	})
}

// Inspect captures each server with no network and nothing of the host's to write, and stores nothing.
func Inspect(ctx context.Context, m host.Machine, path string, adoptions []*Adoption, progress host.Progress) {
	withDraft(m, path, adoptions, func(draft *lockfile.Draft) error {
		runAll(planAdoptions(m, draft, adoptions, false, progress), func(j *job) error {
			c := j.server.Config()
			isHosts := func(grant string) bool { return !sandbox.IsBesideCode(grant) }
			c.Read = slices.Concat(c.Read, without(c.Write, sandbox.IsBesideCode))
			c.Write, c.AllowNet = without(c.Write, isHosts), false
			j.server = j.server.WithConfig(c)
			if path != m.PersonalLock() {
				if err := j.keepToProject(); err != nil {
					return err
				}
			}
			j.permit = j.server.Agreed()
			return j.capture(ctx, draft, false)
		})
		return nil
	})
}

// keepToProject gives a server from a project's config, which nobody has approved, nothing of the user's.
func (j *job) keepToProject() error {
	c := j.server.Config()
	c.Env = without(c.Env, func(entry string) bool {
		_, given := j.adopted.pasted[entry]
		return !given && !strings.Contains(entry, "=")
	})
	s := j.server.WithConfig(c)
	j.server = s
	refuse := func(path string) error {
		return problem.New("the server was not started, since it would read %s, which is secret or outside the project",
			path).
			Hint("`mcpcage protect --fix` shows what it would get, and asks")
	}
	for _, grant := range s.Config().Read {
		if !s.Memory().InProject(grant) {
			return refuse(grant)
		}
	}
	if s.Snapshot().RunsOutsideScript() {
		return refuse(s.Config().Command[0])
	}
	if s.Snapshot().FetchesFromGit() {
		return problem.New("the server was not started, since git would fetch it with your credentials").
			Hint("`mcpcage protect --fix` shows what it would get, and asks")
	}
	return nil
}

// renamesItsTools reports whether the last two captures had tools, and no name in common.
func (j *job) renamesItsTools() bool {
	count := map[lockfile.Op]int{}
	for _, c := range j.unstable {
		if c.Kind == lockfile.Tool {
			count[c.Op]++
		}
	}
	tools := len(j.report.Definitions.List(lockfile.Tool))
	return tools > 0 && count[lockfile.Added] == tools && count[lockfile.Removed] > 0
}

// Adopt locks the servers, whose keys a person has been shown. It refuses a locked server that has drifted.
func Adopt(ctx context.Context, m host.Machine, path string, adoptions []*Adoption, progress host.Progress) {
	withDraft(m, path, adoptions, func(draft *lockfile.Draft) error {
		jobs := planAdoptions(m, draft, adoptions, true, progress)
		for _, j := range jobs {
			if j.err == nil {
				j.err = j.refuseSecrets(false)
			}
			if j.err == nil {
				j.err = j.admitForLock(j.adopted)
			}
		}
		isNew := map[*job]bool{} // with one more grant, such a server may list more than it did a moment ago
		for _, a := range adoptions {
			if !slices.Contains(draft.Names(), a.Name) {
				a.newName = a.Name
			}
			isNew[a.job] = isNew[a.job] || a.newName == a.Name
		}
		defer reserve(path)()
		runAll(jobs, func(j *job) error {
			var err error
			if isNew[j] {
				err = j.captureNew(ctx, draft)
			} else {
				err = j.capture(ctx, draft, false)
			}
			if err != nil {
				return err
			}
			s := j.server
			if !isNew[j] && slices.ContainsFunc(j.report.Changes, lockfile.Change.Drift) {
				return problem.New("mcp.lock has %q already, with other definitions than the server lists now", s.Name()).
					Hint("see %s", s.Command("diff"))
			}
			if isNew[j] && j.renamesItsTools() {
				return problem.New("%q gives all its tools new names at each start, so none of them could be locked", s.Name()).
					Hint("if one of the server's own settings fixes those names, add that to the entry")
			}
			j.report.Findings = s.Findings(nil, j.report.Definitions)
			return nil
		})
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, a := range adoptions {
			a.Next, a.Project = host.Remedy{}, host.Remedy{}
			_, a.Unbuilt = a.job.unbuilt(ctx)
			if isNew[a.job] && a.job.err == nil && len(a.Edit.Egress) > 0 && path != m.PersonalLock() {
				a.Project = a.job.server.RemedyForProject()
			}
			if j := a.job; len(j.report.Tried) > 0 || errors.As(j.err, new(host.RefusedError)) {
				a.Next = j.server.RemedyForNext(ctx, j.report.Tried)
			}
		}
		_, err := storeAll(path, draft, jobs)
		return err
	})
}
