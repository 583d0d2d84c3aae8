package review

import (
	"context"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// findMove leaves the version of a run line alone, if heedsLine is set. At its next start the line would bring its own
// version back, and that would drift from the newer one's definitions.
func findMove(ctx context.Context, s *host.Server, code host.Code, heedsLine bool) (host.Move, error) {
	move, err := code.FindMove(ctx)
	if heedsLine && s.IsFromRunLine() && !sameProgram(s.Config(), move.Apply(s.Config())) {
		move.Status, move.Held, move.Newest = render.Held, move.Newest, move.Pinned
		move.Command, move.Image = s.Config().Command, s.Config().Image
		move.Notes = append(move.Notes,
			"the version comes from a `mcpcage run` line; to take "+move.Held.Version+", write it there")
	}
	return move, err
}

// moveToLatest gives an admitted server the keys for its newest release, which `lock --latest` and `verify --latest`
// then pin afresh. previous has its present pins.
func (j *job) moveToLatest(ctx context.Context, previous host.Pins) error {
	code := j.server.WithPins(previous).Code()
	unmoved := code.Unmoved()
	if unmoved.Status == "" && unmoved.Kind != "image" && unmoved.Pinned.Version+unmoved.Pinned.ID == "" {
		return nil // a first pin is the newest anyway
	}
	if unmoved.Kind == "image" && previous.ImageDigest == "" { // it may be a local build, with a stranger's name
		if err := j.pinImage(ctx); err != nil {
			return err
		}
		previous = j.server.Code().Pins
	}
	move, err := findMove(ctx, j.server, j.server.WithPins(previous).Code(), j.launch == nil)
	spellsVersion := code.Request.Exact() != "" || launcher.IsVersionTag(launcher.ImageTag(move.Image))
	switch {
	case err != nil && (spellsVersion || move.Withdrawn != ""):
		return err
	case err != nil: // resolving finds the newest by itself, or fails too
		move.Newest = move.Pinned
	case move.Status == render.Newest:
		j.note("the server is at the newest release, " + move.Pinned.String())
	case move.Status == render.Held:
		j.note("the server stays at " + move.Pinned.String())
	}
	j.report.Notes = append(j.report.Notes, move.Notes...)
	j.move = &move
	moved := move.Apply(j.server.Config())
	j.server, j.permit = j.server.WithConfig(moved), j.permit.WithVersionOf(moved)
	return nil
}

// keepsPins reports whether --latest leaves the server's pins alone, as it does those of a pulled server.
func (j *job) keepsPins() bool { return j.move != nil && j.server.Config().From != "" }

// resolve pins the packages that the code means today. Under --latest it doesn't follow a tag that has been moved
// backwards, to a prerelease or to a deprecated release.
func (j *job) resolve(ctx context.Context, code host.Code) (host.Pins, error) {
	if j.move == nil || !code.IsPackage || code.Request.IsGit() {
		return code.PinPackages(ctx)
	}
	code.Picked = j.move.Newest != j.move.Pinned || code.Request.Exact() == ""
	if code.Request.Tag() != "" && j.move.Status != "" && j.move.Newest.Version != "" {
		code.Request = code.Request.At(j.move.Newest.Version)
	}
	pins, err := code.PinPackages(ctx)
	main, _ := install.MainPackage(code.Request, pins.Packages)
	if err != nil || main.Version == "" || !install.IsSetback(code.Request, j.move.Pinned.Version, main.Version) {
		return pins, err
	}
	code.Request = code.Request.At(j.move.Newest.Version)
	return code.PinPackages(ctx)
}

// moveAll is moveToLatest for a lock command. Naming a server is a yes to its newer code, as typing its line would be.
// Otherwise a person is asked about each uncaged server that moves, or may.
func moveAll(ctx context.Context, draft *lockfile.Draft, r LockRequest, jobs []*job) {
	if r.namesOne() {
		jobs = jobs[:1] // the others are only repaired
	}
	host.InParallel(jobs, func(_ int, j *job) {
		if j.err != nil {
			return
		}
		defer j.server.Progress("")
		var pins host.Pins
		previous := draft.Previous(j.server.Name())
		if previous.Image == j.server.Config().PinnedImage() {
			pins.ImageDigest = previous.ImageDigest
		}
		if j.samePackages(previous) {
			pins.Packages = previous.Packages
		}
		j.err = j.moveToLatest(ctx, pins)
	})
	var asked []*job
	shown := &render.Report{}
	for _, j := range jobs {
		m, config := j.move, j.server.Config()
		if r.namesOne() || !config.Uncaged || m == nil || m.Status != render.Outdated && m.Status != "" {
			continue
		}
		change := lockfile.GrantChange{Key: "version", Old: m.Pinned.String(), New: m.Newest.String(), Widens: true}
		if m.Status == "" { // the look-up failed
			change.New = "the newest"
		}
		asked = append(asked, j)
		shown.Servers = append(shown.Servers, render.Server{
			Name: j.server.Name(), Status: render.Waiting, Config: config, Grants: []lockfile.GrantChange{change},
		})
	}
	if len(asked) == 0 || r.Confirm(shown, "Run the newer code with no cage?") == nil {
		return
	}
	for _, j := range asked {
		j.err = problem.New("%q is uncaged, so its newer release would run with all your permissions", j.server.Name()).
			Hint("if you mean that, run %s", latestCommand(j.server))
	}
}

// noteNewer tells, after --update, of a release that only --latest moves to. Pinning has fetched the listing already.
func (j *job) noteNewer(ctx context.Context) {
	if j.move != nil || j.server.Code().Request.Exact() == "" {
		return
	}
	move, err := findMove(ctx, j.server, j.server.Code(), j.launch == nil)
	if err == nil && !slices.Equal(move.Command, j.server.Config().Command) {
		j.notef("--update keeps the exact version %s; to move to %s, run %s",
			move.Pinned.Version, move.Newest.Version, latestCommand(j.server))
	}
}
