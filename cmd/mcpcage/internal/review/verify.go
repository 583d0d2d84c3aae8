package review

import (
	"context"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render"
)

// Verify compares the named servers, or else all, with the lock.
func Verify(ctx context.Context, m host.Machine, lock *lockfile.File, names []string, progress Progress) (*render.Report, error) {
	if len(names) == 0 {
		names = lock.Names()
	}
	if len(names) == 0 {
		return nil, NoServers(lock.Path())
	}
	var jobs []*job
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		config, err := lock.Server(name)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, newJob(m, lock, name, config, progress))
	}
	runAll(jobs, func(j *job) error { return j.verify(ctx) })

	report := newReport(lock, jobs)
	for _, name := range lock.Orphans() {
		report.Notes = append(report.Notes, "note: the lock still holds what was captured of "+name+", which is no longer a server; `mcpcage lock` drops it")
	}
	return report, ctx.Err()
}

func (j *job) verify(ctx context.Context) error {
	entry, err := j.server.Lock.Entry(j.server.Name)
	if err != nil {
		return err
	}
	j.server.Packages = entry.Packages
	if err := j.server.Check(); err != nil {
		return err
	}
	live, runtime, err := j.server.Capture(ctx, entry.Definitions)
	if err != nil {
		return err
	}
	j.report.Definitions, j.report.Runtime = live, string(runtime)
	j.noteUnset()
	j.compare(entry.Definitions)

	relock := "`mcpcage lock --name " + j.server.Name + "`"
	switch changes := j.report.Changes; {
	case slices.ContainsFunc(changes, lockfile.Change.Drift):
		j.report.Status = render.Drift
		j.report.Hints = append(host.DriftHints(changes),
			"a proxy refuses its calls; if you trust the change, accept it with "+relock+" and commit the lock")
	case len(changes) > 0:
		j.report.Status = render.Changed
		j.report.Hints = []string{"its definitions match, so this fails only under --strict; " + relock + " records it"}
	default:
		j.report.Status = render.OK
	}
	return nil
}
