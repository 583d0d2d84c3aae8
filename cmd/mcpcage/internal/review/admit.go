package review

import (
	"errors"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/sandbox"
)

// Confirm shows a report, and returns nil if a person then says yes to the question, or did so beforehand.
type Confirm func(shown *render.Report, question string) error

const grantQuestion = "Allow this on this machine?"

// admitForLock lets a server start if all that is wider about it is what this command was told to change.
func (j *job) admitForLock(edit *Edit) (err error) {
	j.server, err = j.server.ReadPersonal()
	if err != nil {
		return err
	}
	s := j.server
	locked, _ := s.Lock().Server(s.Name())
	before := s.WithConfig(locked)
	digest, _ := s.Lock().Digests(s.Name())
	if len(locked.Settings()) == 0 && digest == "" {
		j.byPerson = j.recorded == nil
		j.permit = s.Agreed()
		return nil
	}
	_, err = before.AdmitKeys()
	wait, waits := errors.AsType[*host.WaitError](err)
	if waits && edit != nil && j.hasAgreed(wait, *edit) {
		err = nil
	}
	if err != nil {
		return err
	}
	j.byPerson = waits || before.ApprovedByPerson()
	j.permit = s.Agreed()
	return nil
}

// hasAgreed reports whether a person has just typed all that a server waits for, or read it in protect's plan.
func (j *job) hasAgreed(wait *host.WaitError, edit Edit) bool {
	// The plan spells out the grants of a local server, with each path as the lock has it and not where it leads.
	s := j.server
	misleads := func(grant string) bool { return !s.Memory().InProject(grant) && !sandbox.IsBesideCode(grant) }
	paths := slices.Concat(s.Config().Read, s.Config().Write)
	inPlan := j.adopted != nil && !s.IsRemote() && !slices.ContainsFunc(paths, misleads) &&
		(!edit.Unattended || !j.holdsMoreThanAPlan(edit))
	return inPlan && wait.Cause == approval.Unknown || !wait.Without(s.Snapshot(), j.typed(edit))
}

// typed returns the keys that an edit sets, whether or not the lock had them already.
func (j *job) typed(e Edit) []lockfile.GrantChange {
	alone := newJob(j.server.Machine(), j.server.Lock(), j.server.Name(), lockfile.Server{}, nil)
	if alone.apply(e, lockfile.Server{}) != nil {
		return nil
	}
	if j.adopted != nil {
		_, _ = alone.takeProposal(e, false) // what can't be saved doesn't change what is granted
	}
	changes := approval.Compare(approval.Snapshot{}, alone.server.Snapshot())
	return slices.DeleteFunc(changes, func(c lockfile.GrantChange) bool { return approval.IsPolicy(c.Key) })
}

// waiting reports what a person must look at to approve a server. As a rule that is its grants alone. Where a
// server may have written the lock, or a proxy has held its definitions back under --strict, it is those too.
func waiting(wait *host.WaitError) render.Server {
	s := wait.Server()
	heldBack := wait.Cause != approval.Wider && s.Memory().Asked(s.Name())
	if wait.Cause != approval.Tampered && !heldBack {
		return wait.Request()
	}
	var old *lockfile.Entry
	data, _ := localfs.ReadFile(wait.Copy)
	if accepted, err := lockfile.Parse(s.Lock().Path(), data); err == nil {
		old, _ = accepted.Entry(s.Name())
	}
	entry, err := s.Lock().Entry(s.Name())
	shown := &job{server: s.WithPins(host.PinsOf(entry))}
	if err == nil {
		shown.compareEntries(old, entry, true)
	} else {
		shown.note(err.Error())
	}
	r := shown.report
	shown.server.Describe(&r)
	r.Status, r.Grants = render.Waiting, wait.Changes
	r.Notes = append([]string{wait.Reason()}, r.Notes...)
	return r
}

// asking is like waiting, for a server that lock is about to start, perhaps with keys that were just typed.
func (j *job) asking(wait *host.WaitError) render.Server {
	r := waiting(wait)
	r.Config = j.server.Config()
	if r.Request != nil {
		r.Request.Keys = j.server.Snapshot().Keys
	}
	return r
}

// admitAll asks once about all the servers that wait. Those that stay unapproved are left with their error.
func admitAll(jobs []*job, admit func(*job) error, confirm Confirm) {
	asked, shown := map[*job]approval.Permit{}, &render.Report{}
	for _, j := range jobs {
		if j.err == nil {
			j.err = admit(j)
		}
		if wait, ok := errors.AsType[*host.WaitError](j.err); ok {
			asked[j] = j.server.Agreed()
			shown.Servers = append(shown.Servers, j.asking(wait))
		}
	}
	if len(asked) > 0 && confirm(shown, grantQuestion) == nil {
		for j, permit := range asked {
			wait, _ := errors.AsType[*host.WaitError](j.err)
			j.permit = permit
			j.secrets = append(j.secrets, wait.NewSecrets()...)
			j.err, j.byPerson = nil, true
			j.report.Grants = approval.Widenings(wait.Changes)
		}
	}
}
