package review

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

// RunOptions are run's flags of the same names.
type RunOptions struct{ Strict, DenyFindings bool }

// Pin makes the personal lock hold the server that a run line describes, and returns the server ready for a proxy.
// The report is nil unless this is its first use, and the server is nil if that was denied.
func Pin(
	ctx context.Context, m host.Machine, id string, e Edit, o RunOptions, progress host.Progress,
) (s *host.Server, report *render.Report, err error) {
	id, err = e.readRunLine(m, id)
	if err != nil {
		return nil, nil, err
	}
	draft, j, err := planRun(m, id, e, true, progress)
	if err != nil {
		return nil, nil, err
	}
	lock := draft.File
	if entry, _ := lock.Entry(id); entry == nil || !sameKeys(entry.Server, j.server.Config()) {
		// One of the copies that a client starts does the work, and no other line can take the id meanwhile.
		release, err := store.Lock(ctx, m.PinningPath(id))
		if err != nil {
			return nil, nil, err
		}
		defer release()
		report, err = pinLine(ctx, m, id, e, o, progress)
		if err != nil || report != nil && report.Servers[0].Status == render.Denied {
			return nil, report, err
		}
		lock, err = lockfile.Load(m.PersonalLock())
		if err != nil {
			return nil, nil, err
		}
	}
	// The line approves its own grants where the approvals were lost, but not where a link has come to lead elsewhere.
	options := host.Options{Pasted: e.pasted, FromLine: true}
	wait, waits := errors.AsType[*host.WaitError](m.Propose(lock, id, j.server.Config(), options).Approved())
	if waits && (wait.Cause == approval.Unknown || wait.OnlyForTheStore()) {
		err = m.Record(host.ApprovalRecord(lock, id, "run", "the line approves its own grants"))
		if err == nil {
			err = wait.Server().Remember(wait.Agreed().WithSecrets(j.secrets), lock, false)
		}
	}
	options.Strict = o.Strict
	s, missing := m.Resolve(lock, id, options)
	return s, report, cmp.Or(err, missing)
}

// DerivedID returns the name that [Pin] gives the server of a run line with no --id. It starts and writes nothing.
func DerivedID(m host.Machine, e Edit) (string, error) { return e.readRunLine(m, "") }

// readRunLine restates a run line, and returns its id, or else one that is derived from the whole line.
func (e *Edit) readRunLine(m host.Machine, id string) (string, error) {
	if err := e.readLauncher(); err != nil {
		return "", err
	}
	if !e.namesCode() {
		return "", problem.New("run needs a command, an image or a url").
			Hint("write the line as `mcpcage run -- npx -y PACKAGE`")
	}
	if id != "" {
		return id, nil
	}
	_, j, err := planRun(m, "server", *e, false, nil)
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", j.server.Config().Settings()))
	return fmt.Sprintf("%.50s-%.4x", deriveName(*e), digest), nil
}

// planRun returns a job for the line. With keep, it has the lock's other keys for that server, such as open and
// suppress.
func planRun(m host.Machine, id string, e Edit, keep bool, progress host.Progress) (*lockfile.Draft, *job, error) {
	draft, err := m.OpenDraft(m.PersonalLock())
	if err != nil {
		return nil, nil, err
	}
	var kept lockfile.Server
	if c, _ := draft.Server(id); keep {
		kept = c.Only(func(k lockfile.Key) bool { return k.Is(lockfile.Sticky) })
	}
	j := newJob(m, draft.File, id, kept, progress)
	if err := j.apply(e, kept); err != nil {
		return nil, nil, err
	}
	return draft, j, draft.CheckServer(id, j.server.Config())
}

func pinLine(
	ctx context.Context, m host.Machine, id string, e Edit, o RunOptions, progress host.Progress,
) (*render.Report, error) {
	draft, j, err := planRun(m, id, e, true, progress)
	if err != nil {
		return nil, err
	}
	s, err := j.server.ReadPersonal()
	defer s.Progress("")
	before, _ := draft.Server(id)
	entry, damage := draft.Entry(id)
	isNew := len(before.Settings()) == 0
	if err != nil || entry != nil && sameKeys(before, s.Config()) {
		return nil, err
	}
	j.server, j.permit, j.clientWaits = s, s.Agreed(), true
	switch {
	case isNew:
		err = j.capture(ctx, draft, false)
	case entry == nil:
		err = damage // capturing again would accept whatever it says today
	default:
		// The definitions stay, so that other code under a known id is compared with them.
		j.report.Definitions = entry.Definitions
		var fresh bool
		if fresh, err = j.pin(ctx, draft, draft.Previous(id), false); fresh && err == nil {
			err = j.server.Code().RefuseMalware(ctx) // since the proxy that starts it makes no look-up
		}
	}
	if err != nil {
		return nil, err
	}
	j.report.Status = render.Locked
	if isNew && o.DenyFindings && denyFindings([]*job{j}) {
		return j.describe(), nil
	}
	if _, err := storeAll(m.PersonalLock(), draft, []*job{j}); err != nil || j.err != nil || !isNew {
		return nil, errors.Join(err, j.err)
	}
	return j.describe("pinned " + id + " on first use; " + s.Command("show") + " shows the details"), nil
}
