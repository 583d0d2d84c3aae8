package review

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

// findDrift compares the lock with the first of the slots that holds drift, or else with the live server.
func (j *job) findDrift(ctx context.Context, slots ...approval.Slot) (*approval.Drift, error) {
	s := j.server
	entry, err := s.Entry()
	if err != nil {
		return nil, err
	}
	var drift *approval.Drift
	for _, slot := range slots {
		drift, err = s.Memory().Drift(s.Name(), slot)
		if err != nil {
			return nil, err
		}
		if drift != nil {
			seen := drift.Seen.Local().Format(time.DateTime)
			j.note("this is what the server listed at " + seen + "; " + s.Command("diff --live") + " asks the server again")
			break
		}
	}
	if drift == nil {
		if err := j.admit(); err != nil {
			return nil, err
		}
		if err := j.captureLocked(ctx, entry); err != nil {
			return nil, err
		}
		drift = &approval.Drift{Definitions: j.report.Definitions, Seen: time.Now()}
	}
	drift.Definitions = entry.Server.Settle(entry.Definitions, drift.Definitions)
	drift.Secret = cmp.Or(drift.Secret, s.Variables().SecretIn(drift.Definitions, entry.Definitions))
	j.report.Definitions = drift.Definitions
	j.compare(entry.Definitions)
	j.setStatus()
	return drift, nil
}

// Diff shows what a proxy quarantined, or else how each live server differs from the lock.
// [Approve] then accepts exactly what was shown.
func Diff(ctx context.Context, servers []*host.Server, live bool) (*render.Report, error) {
	jobs := jobsFor(servers)
	if live {
		servers[0].Machine().LookUpSoon(ctx, servers...)
	}
	runAll(jobs, func(j *job) error {
		s, slots := j.server, []approval.Slot{approval.Quarantined}
		if live {
			slots = nil
		}
		drift, err := j.findDrift(ctx, slots...)
		if err != nil {
			return err
		}
		if j.report.Status == render.OK {
			j.forgetDrift()
			return nil
		}
		if j.blameMissingSecret() {
			return nil
		}
		j.report.Hints = append(j.report.Hints, "if you trust the change, accept it with "+s.Command("approve"))
		return s.Memory().SaveDrift(s.Name(), approval.Shown, *drift, s.Variables().Redact)
	})
	return newReport(servers[0].Lock(), jobs), ctx.Err()
}

// Approve shows a server's drift, asks, and writes exactly those definitions to the lock.
func Approve(ctx context.Context, s *host.Server, confirm Confirm) (*render.Report, error) {
	j := &job{server: s}
	if err := j.admit(); err != nil {
		return nil, err
	}
	drift, err := j.findDrift(ctx, approval.Shown, approval.Quarantined)
	s.Progress("")
	if err != nil {
		return nil, err
	}
	newer, _ := s.Memory().Drift(s.Name(), approval.Quarantined)
	if newer != nil && len(lockfile.Compare(drift.Definitions, newer.Definitions)) > 0 {
		j.report.Hints = append(j.report.Hints, "a proxy has quarantined other definitions than these, "+
			"which this doesn't accept; "+s.Command("diff")+" shows them")
	}
	if drift.Secret != "" {
		return nil, host.SecretError(s, drift.Secret)
	}
	strict := s.With(func(o *host.Options) { o.Strict = true })
	wait, unseen := errors.AsType[*host.WaitError](strict.Approved())
	if j.report.Status == render.OK {
		s.Memory().ForgetDrift(s.Name(), approval.Shown)
		if unseen && s.Memory().Asked(s.Name()) {
			return askOnce(s.Lock(), []*host.WaitError{wait}, nil, "approve-grants", confirm)
		}
		return j.describe("there is nothing to approve"), nil
	}

	report := j.describe()
	if err := confirm(report, "Accept this change?"); err != nil {
		return nil, err
	}
	j.byPerson = !unseen
	report.Written, err = j.rewrite(drift.Definitions, "approve", "the server's changed definitions were accepted")
	if err != nil {
		return nil, err
	}
	j.forgetDrift()
	report.Notes = []string{"approved " + s.Name() + ", and wrote " + s.Lock().Path() + "; " + reloaded}
	return report, nil
}

// rewrite stores the job's server with these definitions, and reports whether that changed the lock.
func (j *job) rewrite(defs *lockfile.Definitions, command, reason string) (bool, error) {
	s := j.server
	_, written, err := commit(s.Lock().Path(), command, reason, func(d *lockfile.Draft) ([]*job, error) {
		shown, _ := s.Lock().Entry(s.Name())
		if now, _ := d.Entry(s.Name()); len(d.Damaged) > 0 || !reflect.DeepEqual(now, shown) {
			return nil, problem.New("%s has changed meanwhile, or is damaged", d.Path()).Hint("run the command again")
		}
		return []*job{j}, d.Store(s.Name(), s.Config(), captureOf(s.Code().Pins, defs))
	})
	return written, err
}
