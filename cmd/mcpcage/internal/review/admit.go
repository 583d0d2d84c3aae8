package review

import (
	"errors"
	"os"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/approval"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render"
)

// Confirm shows a report, and returns nil if a person then says yes to the question, or did so beforehand.
type Confirm func(shown *render.Report, question string) error

// admitForLock lets a server start if all that is wider about it is what this command was told to change.
func (j *job) admitForLock(edit *Edit) error {
	s := j.server
	if err := s.LoadPersonal(); err != nil {
		return err
	}
	before := *s
	before.Config, _ = s.Lock.Server(s.Name)
	if digest, _ := s.Lock.Digests(s.Name); len(before.Config.Settings()) == 0 && digest == "" {
		j.byPerson = j.recorded == nil
		s.Allow(s.Snapshot())
		return nil
	}
	err := before.Admit()
	if wait, ok := errors.AsType[*host.WaitError](err); ok && edit != nil && !wait.Without(s.Snapshot(), j.typed(*edit)) {
		err = nil
	}
	if before.Strict = true; err == nil {
		j.byPerson = before.Approved() == nil
		s.Allow(s.Snapshot())
	}
	return err
}

// typed returns the keys that an edit sets, whether or not the lock had them already.
func (j *job) typed(e Edit) []render.GrantChange {
	alone := &job{server: j.server.Server(j.server.Lock, j.server.Name, lockfile.Server{}, nil)}
	if alone.apply(e, lockfile.Server{}) != nil {
		return nil
	}
	return slices.DeleteFunc(approval.Compare(approval.Snapshot{}, alone.server.Snapshot()), func(c render.GrantChange) bool { return approval.IsPolicy(c.Key) })
}

// waiting reports what a person must look at to approve a server: its keys, and what changed since the lock was last accepted.
func (j *job) waiting(wait *host.WaitError, inFull bool) render.Server {
	s := j.server
	r := render.Server{Definitions: &lockfile.Definitions{}}
	if entry, err := s.Lock.Entry(s.Name); err == nil {
		var old *lockfile.File
		if data, err := os.ReadFile(wait.Copy); err == nil {
			old, _ = lockfile.Parse(s.Lock.Path(), data)
		}
		shown := &job{server: s}
		s.Packages, s.ImageDigest = entry.Packages, entry.ImageDigest
		shown.compareEntries(entryIn(old, s.Name), entry, inFull || wait.Cause == approval.Tampered)
		r = shown.report
	} else if j.adopted == nil {
		r.Definitions, r.Notes = nil, []string{err.Error()}
	}
	s.Describe(&r)
	r.Status, r.Grants = render.Waiting, wait.Changes
	r.Notes = append([]string{wait.Reason()}, r.Notes...)
	return r
}

// admitAll asks once about all the servers that wait. Those that stay unapproved are left with their error.
func admitAll(jobs []*job, admit func(*job) error, confirm Confirm) {
	asked, shown := map[*job]approval.Snapshot{}, &render.Report{}
	for _, j := range jobs {
		if j.err == nil {
			j.err = admit(j)
		}
		if wait, ok := errors.AsType[*host.WaitError](j.err); ok {
			asked[j], shown.Servers = j.server.Snapshot(), append(shown.Servers, j.waiting(wait, false))
		}
	}
	if len(asked) > 0 && confirm(shown, "Approve these grants on this machine?") == nil {
		for j, snapshot := range asked {
			wait, _ := errors.AsType[*host.WaitError](j.err)
			j.server.Allow(snapshot)
			j.server.TypedSecrets = append(j.server.TypedSecrets, wait.NewSecrets()...)
			j.err, j.byPerson, j.report.Grants = nil, true, approval.Widenings(wait.Changes)
		}
	}
}
