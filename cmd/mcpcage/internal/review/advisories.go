package review

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

// withCode returns the server with the packages that another command had.
func withCode(s *host.Server, command []string, packages []lockfile.Package) *host.Server {
	c := s.Config()
	c.Command, c.Image = command, ""
	return s.WithConfig(c).WithPins(host.Pins{Packages: packages})
}

// lookUpLocked starts one look-up for the packages that the lock has. Only new packages will need another.
func lookUpLocked(ctx context.Context, m host.Machine, draft *lockfile.Draft, jobs []*job) {
	var servers []*host.Server
	for _, j := range jobs {
		if previous := draft.Previous(j.server.Name()); j.err == nil && len(previous.Packages) > 0 {
			servers = append(servers, withCode(j.server, previous.Command, previous.Packages))
		}
	}
	m.LookUpSoon(ctx, servers...)
}

// advise puts the server's advisories in its report. If it had other packages before, it marks what has changed.
func (j *job) advise(ctx context.Context, command []string, before []lockfile.Package) (err error) {
	code := j.server.Code()
	j.report.Advisories, err = code.Advisories(ctx)
	if err != nil || len(before) == 0 || reflect.DeepEqual(before, code.Packages) {
		return err
	}
	earlier, err := withCode(j.server, command, before).Code().Advisories(ctx)
	j.report.Advisories.Since(earlier)
	return err
}

// adviseCaptured is advise for a server that is about to be locked. It refuses a new suppression that matches nothing.
func (j *job) adviseCaptured(ctx context.Context, previous lockfile.Capture) error {
	if err := j.advise(ctx, previous.Command, previous.Packages); err != nil {
		return err
	}
	before, _ := j.server.Lock().Server(j.server.Name())
	for _, id := range j.lapsedSuppressions() {
		if before.Suppression(id) == "" {
			return problem.New("no advisory of %q has the id %s", j.server.Name(), id).
				Hint("%s lists the ids", j.server.Command("audit packages"))
		}
	}
	j.noteLapsed()
	j.report.Notes = append(j.report.Notes, j.server.Code().YoungFixes(ctx, j.report.Advisories)...)
	return nil
}

// lapsedSuppressions returns the suppressed ids that no package has an advisory for. A package that is private here
// may need its suppression on a machine that doesn't know that.
func (j *job) lapsedSuppressions() (ids []string) {
	check := cmp.Or(j.report.Advisories, &render.PackageCheck{})
	isPrivateHere := func(what string) bool { return what != host.NoRegistry }
	if check.IsIncomplete() || slices.ContainsFunc(check.Private, isPrivateHere) {
		return nil
	}
	for _, entry := range j.server.Config().Suppress {
		id, _, _ := strings.Cut(entry, ":")
		matches := func(a render.Advisory) bool { return a.Change != render.Fixed && a.HasID(id) }
		if lockfile.IsAdvisoryID(id) && !slices.ContainsFunc(check.Advisories, matches) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (j *job) noteLapsed() {
	for _, id := range j.lapsedSuppressions() {
		j.note("the suppression " + id + " matches no advisory, so it has lapsed; remove the suppression from mcp.lock")
	}
}

// showMalware gives a server that failed for malware that status.
func (j *job) showMalware() {
	if refusal, isRefused := errors.AsType[*host.MalwareError](j.err); isRefused {
		j.report.Status, j.report.Advisories = render.Malware, refusal.Check
	}
}

// adviseAll adds the advisories to what verify has found. Malware outranks all else, even for a server that was not
// to be started.
func adviseAll(ctx context.Context, jobs []*job, failOn advisory.Severity) {
	host.InParallel(jobs, func(_ int, j *job) {
		entry, _ := j.server.Entry()
		if entry == nil {
			return
		}
		err := j.advise(ctx, entry.Server.Command, entry.Packages)
		if err = cmp.Or(err, j.server.Code().Refusal(j.report.Advisories)); err != nil {
			j.report.Hints, j.report.Notes = nil, nil
			j.fail(err)
			return
		}
		if j.err == nil {
			j.noteLapsed()
		}
		if j.report.Status == render.OK && len(j.report.Advisories.Failing(failOn)) > 0 {
			j.report.Status = render.Vulnerable
		}
		if reflect.DeepEqual(entry.Packages, j.server.Code().Packages) {
			return
		}
		// A preview of newer pins must not pass for the locked ones.
		if err := withCode(j.server, entry.Server.Command, entry.Packages).Code().RefuseMalware(ctx); err != nil {
			j.refusePinned(err)
		}
	})
}

// adviseChanges adds to a comparison with the base the advisories that other pins add or fix. A server whose pins and
// suppressions are as they were is not looked up.
func (b base) adviseChanges(ctx context.Context, m host.Machine, report *render.Report) error {
	type versions struct {
		row       *render.Server
		old, next *host.Server
	}
	var changed []versions
	var all []*host.Server
	for i := range report.Servers {
		row := &report.Servers[i]
		next, err := m.Resolve(report.Source, row.Name, host.Options{})
		if err != nil || row.Problem != nil {
			continue
		}
		old := withCode(next, nil, nil)
		if entry, _ := b.lock.Entry(row.Name); entry != nil {
			old = withCode(next.WithConfig(entry.Server), entry.Server.Command, entry.Packages)
		}
		if !reflect.DeepEqual(old.Code().Packages, next.Code().Packages) ||
			!slices.Equal(old.Config().Suppress, next.Config().Suppress) {
			changed, all = append(changed, versions{row, old, next}), append(all, old, next)
		}
	}
	m.LookUpSoon(ctx, all...)
	for _, v := range changed {
		earlier, err := v.old.Code().Advisories(ctx)
		if err == nil {
			v.row.Advisories, err = v.next.Code().Advisories(ctx)
		}
		if err != nil {
			return err
		}
		v.row.Advisories.Since(earlier)
	}
	return nil
}
