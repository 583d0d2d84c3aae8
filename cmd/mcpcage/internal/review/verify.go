package review

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

var driftEffects = map[lockfile.DriftMode]string{
	lockfile.DriftIsolate: "a proxy hides what was added, and refuses calls of what changed",
	lockfile.DriftWarn:    `a proxy only warns of the drift, under on_drift = "warn"`,
}

// VerifyOptions are verify's flags of the same names.
type VerifyOptions struct {
	Latest, Offline, SkipUnavailable, Yes bool
	Base                                  string
	FailOn                                advisory.Severity
}

// Verify compares one or more servers with their lock.
func Verify(ctx context.Context, servers []*host.Server, o VerifyOptions) (*render.Report, error) {
	lock, jobs := servers[0].Lock(), jobsFor(servers)
	var b *base
	if o.Base != "" {
		read, err := readBase(ctx, lock, o.Base)
		if err != nil {
			return nil, err
		}
		b = &read
	}
	_, release := install.SharedCatalog() // so that --latest looks each package up once
	defer release()
	servers[0].Machine().LookUpSoon(ctx, servers...)
	// All are admitted before any starts, and so before any can touch the lock.
	for _, j := range jobs {
		j.server = j.server.With(func(options *host.Options) { options.AllowFallback = o.Yes })
		j.err = j.prepareVerify(ctx, b, o)
		wait, waits := errors.AsType[*host.WaitError](j.err)
		if waits && wait.CanRestrict() {
			restricted, cleanUp := wait.Restricted()
			defer cleanUp()
			j.restrict(restricted, wait)
		}
	}
	runAll(jobs, func(j *job) error {
		if j.report.Status != "" {
			return j.server.Code().CheckInstalled(ctx)
		}
		if j.unapproved != nil {
			return j.verifyRestricted(ctx, o)
		}
		return j.verify(ctx, o)
	})

	for _, j := range jobs {
		j.noteUnbuilt(ctx)
	}
	adviseAll(ctx, jobs, o.FailOn)

	report := newReport(lock, jobs)
	report.FailOn = o.FailOn
	var skipped []string
	for _, j := range jobs {
		if j.report.Status == render.Skipped {
			skipped = append(skipped, j.server.Name())
		}
	}
	if len(skipped) > 0 {
		report.Notes = append(report.Notes,
			"NOT CHECKED against the live server, because a variable or a login is missing: "+strings.Join(skipped, ", "))
	}
	if b != nil {
		report.Notes = append(report.Notes, b.ageNotes(lock)...)
	}
	report.Notes = append(report.Notes, policyNotes(lock)...)
	for _, name := range lock.Orphans() {
		report.Notes = append(report.Notes, "note: mcp.lock still holds what was captured of "+name+
			", which is no longer a server; `mcpcage lock` drops it")
	}
	return report, ctx.Err()
}

// prepareVerify does all that needs no server. It sets the status of a server that is not to be started.
func (j *job) prepareVerify(ctx context.Context, b *base, o VerifyOptions) error {
	s, r := j.server, &j.report
	entry, err := s.Entry()
	if err != nil {
		return err
	}
	var before *lockfile.Definitions
	if b != nil {
		if old, _ := b.lock.Entry(s.Name()); old != nil {
			before = old.Definitions
			j.comparePublishers(old)
		}
		r.Grants = b.grants(ctx, s)
	}
	r.Definitions, r.Findings = entry.Definitions, s.Findings(before, entry.Definitions)
	switch {
	case len(approval.Widenings(r.Grants)) > 0:
		r.Status = render.Widened
		r.Hints = []string{"the server was not started; a person must review what it is granted beyond " + o.Base}
	case o.Offline:
		r.Status = render.OK
		j.note("the digests match; the server was not started")
	case o.SkipUnavailable && lacksSecret(s.Variables()):
		j.skip()
	case o.Latest && s.Config().Uncaged && !o.Yes:
		return problem.New("%q is uncaged, "+
			"so --latest would run code that nobody has reviewed with all your permissions", s.Name()).
			Hint("pass --yes if you mean that")
	default:
		err := j.admit()
		wait, waits := errors.AsType[*host.WaitError](err)
		if !waits || !o.Yes {
			return err
		}
		j.permit = wait.Agreed()
		reason := "the server may start for this run alone, though " + wait.Reason()
		return s.Machine().Record(host.ApprovalRecord(s.Lock(), s.Name(), "verify", reason))
	}
	return nil
}

func lacksSecret(v host.Variables) bool {
	return slices.ContainsFunc(v.Lacking(), sensitive.IsSecretName) || len(v.MissingSecrets()) > 0
}

// restrict puts a restricted copy in the place of a server that is not approved.
func (j *job) restrict(restricted *host.Server, wait *host.WaitError) {
	j.unapproved, j.server = j.server, restricted
	j.permit, j.err = restricted.Agreed(), nil // the copy has nothing of the user's
	j.note("the server is not approved on this machine, so it was listed in a restricted cage: " +
		"an empty home, no network, placeholder values for its variables and secrets, " +
		"and only its grants inside the project, read-only")
	if wait.Cause != approval.Wider {
		return
	}
	for _, c := range approval.Widenings(wait.Changes) {
		j.note("not approved: " + c.String())
	}
}

// verifyRestricted is verify for a restricted copy. The report is about the unapproved server.
func (j *job) verifyRestricted(ctx context.Context, o VerifyOptions) error {
	err := j.verify(ctx, o)
	s := j.unapproved.WithPins(j.server.Code().Pins) // which --latest moves
	if j.move != nil {
		s = s.WithConfig(j.move.Apply(s.Config()))
	}
	j.server = s

	withAccess := "the server may need credentials, a network or files that are not approved; " +
		"if you trust this mcp.lock, `mcpcage verify --yes` grants those for one run"
	_, needsFallback := errors.AsType[*host.FallbackError](err)
	switch {
	case needsFallback:
		return err
	case errors.Is(err, host.ErrServerFailed) && o.SkipUnavailable && len(s.Variables().Lacking()) > 0:
		j.skip()
		return nil
	case errors.Is(err, host.ErrServerFailed): // its own hints would offer grants that the lock has already
		return problem.WithHints(err, withAccess)
	case err != nil:
		return problem.WithHints(err, append(problem.Describe(err).Hints, withAccess)...)
	case j.report.Status == render.Drift && host.OnlyResourcesDrift(j.report.Changes):
		j.report.Hints = append(j.report.Hints, withAccess)
	case j.report.Status != render.OK:
		j.report.Hints = slices.Insert(j.report.Hints, 0, withAccess)
	}
	return nil
}

func (j *job) skip() {
	j.report.Status = render.Skipped
	lacking := cmp.Or(strings.Join(j.server.Variables().Lacking(), ", "), "a login")
	j.note("the server lacks " + lacking + ", so only its digests and findings were checked")
}

// captureLocked starts the server from its pins, and puts what it lists in the report.
func (j *job) captureLocked(ctx context.Context, entry *lockfile.Entry) error {
	if err := j.server.Check(); err != nil {
		return err
	}
	if err := j.server.Code().CheckInstalled(ctx); err != nil {
		return err
	}
	expected := entry.Definitions
	if j.move != nil && j.report.PinsMoved() {
		expected = nil // as in lock, since other code may speak another protocol revision
	}
	if err := j.list(ctx, expected); err != nil {
		return err
	}
	j.report.Definitions = entry.Server.Settle(entry.Definitions, j.report.Definitions)
	if j.unapproved == nil { // or else these would offer grants that the lock has already
		j.noteUnset()
		j.noteNetwork()
	}
	j.noteWithheld()
	j.noteDisabled()
	return nil
}

func (j *job) setStatus() {
	switch r := &j.report; {
	case slices.ContainsFunc(r.Changes, lockfile.Change.Drift):
		r.Status, r.Hints = render.Drift, host.DriftHints(j.server, r.Changes)
	case len(r.Changes) > 0:
		r.Status = render.Changed
	default:
		r.Status = render.OK
	}
}

// blameMissingSecret turns drift into a failure to check, if the server lacks a secret: many list less without their
// key. It reports whether it did. A change with a high finding stays drift, so that no job puts up with it.
func (j *job) blameMissingSecret() bool {
	s, r := j.server, &j.report
	missing := s.Variables().MissingSecrets()
	if r.Status != render.Drift || j.unapproved != nil || len(missing) == 0 || findings.CountHigh(r.Findings) > 0 {
		return false
	}
	failure := problem.New("%q lists other definitions while the secret %s has no value, so it can't be checked",
		s.Name(), strings.Join(missing, ", ")).
		Hint("store a value with `mcpcage secrets set %s`, or export the variable, and check again", missing[0]).
		Hint("if the server was locked without a value too, it has drifted; review that with %s", s.Command("approve"))
	r.Status, r.Problem, r.Hints = render.Failed, problem.Describe(failure), nil
	return true
}

func (j *job) verify(ctx context.Context, o VerifyOptions) error {
	s, r := j.server, &j.report
	entry, _ := s.Entry() // prepareVerify has checked it
	if o.Latest {
		if err := j.pinLatest(ctx, entry); err != nil {
			return err
		}
		if !j.mayPreview(o.Yes) {
			return nil
		}
	}
	err := j.captureLocked(ctx, entry)
	lacksVariable := errors.Is(err, host.ErrServerFailed) && len(s.Variables().Lacking()) > 0
	if o.SkipUnavailable && (lacksVariable || errors.Is(err, host.ErrNeedsLogin)) {
		j.skip()
		return nil
	}
	if err != nil {
		return err
	}
	j.noteSecrets()
	standing := r.Findings
	j.compare(entry.Definitions)
	j.setStatus()
	if r.Status != render.Drift && !o.Latest {
		r.Findings = append(standing, r.Findings...)
	}

	relock := "`mcpcage lock --name " + s.Name() + "`"
	switch {
	case !o.Latest && j.blameMissingSecret():
	case o.Latest && (r.PinsMoved() || r.Status != render.OK):
		if r.Status == render.OK {
			r.Status = render.Changed
		}
		r.Hints = []string{"this is what " + latestCommand(s) + " would bring"}
	case r.Status == render.Drift:
		effect := cmp.Or(driftEffects[entry.Server.OnDrift], "a proxy refuses the server's calls")
		if entry.Server.OnDrift == lockfile.DriftUnset && lockfile.SparesTheRest(r.Changes) &&
			findings.CountHigh(r.Findings) == 0 {
			effect = "a proxy hides what was added, and serves the rest"
			if !lockfile.OnlyAddsItems(r.Changes) {
				effect = "a proxy refuses the resources that changed or are gone, hides any addition, and serves the rest"
			}
		}
		remedy := "if you trust the change, accept it with " + relock + " and commit mcp.lock"
		if host.OnlyResourcesDrift(r.Changes) { // data would drift again after a plain lock
			remedy = "if the resources are not data, review the change with " + s.Command("diff --live")
		}
		r.Hints = append(r.Hints, effect+"; "+remedy)
	case r.Status == render.Changed:
		r.Hints = []string{"the definitions match, so this fails only under --strict; " + relock + " records the change"}
	}
	return nil
}

func (j *job) pinLatest(ctx context.Context, entry *lockfile.Entry) error {
	err := j.moveToLatest(ctx, host.PinsOf(entry))
	if err != nil || j.keepsPins() {
		return err
	}
	err = j.pinPackages(ctx, earlierOf(entry))
	if err == nil && entry.ImageDigest != "" {
		err = j.pinImage(ctx)
	}
	if err == nil {
		j.comparePackages(entry.Packages)
		j.compareImage(entry.ImageDigest)
	}
	return err
}
