package review

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

func hasCode(c lockfile.Capture) bool { return c.Command != nil || c.Image+c.URL != "" }

// pin sets the server's packages and image, and reports whether either was resolved afresh.
func (j *job) pin(
	ctx context.Context, draft *lockfile.Draft, previous lockfile.Capture, update bool,
) (fresh bool, err error) {
	s, config := j.server, j.server.Config()
	conflicted := slices.Contains(draft.Damaged, s.Name())
	pinsLost := !hasCode(previous) && (conflicted || previous.Definitions != nil)
	if (s.Code().IsPackage || config.PinnedImage() != "") && !update && (conflicted || pinsLost) {
		if recovered, ok := j.recoverPins(ctx, pinsLost); ok {
			previous = recovered
		} else if pinsLost {
			j.note("the server's pinned packages were damaged too, so they were resolved afresh; review them")
		}
	}
	j.server = s.WithPins(host.Pins{
		Packages: previous.Packages, ImageDigest: previous.ImageDigest, Publisher: previous.Publisher,
	})
	if update || !j.samePackages(previous) {
		if s.Config().From != "" {
			j.note("the server's code no longer comes from " + s.Config().From)
			config.From = ""
			j.server, j.permit = j.server.WithConfig(config), j.permit.WithoutSource()
		}
		fresh = true
		if err := j.pinPackages(ctx, j.publisherIn(ctx, previous)); err != nil {
			return false, err
		}
		j.comparePackages(previous.Packages)
	}
	if update || previous.Image != s.Config().PinnedImage() {
		fresh = true
		if err := j.pinImage(ctx); err != nil {
			return false, err
		}
		j.compareImage(previous.ImageDigest)
	}
	if j.server.Code().IsLocalImage() {
		j.note("only this machine's Docker has that image; " +
			"for others to run it, push it to a registry and lock that name")
	}
	if err := j.publisherHolds(); err != nil {
		return false, err
	}
	return fresh, j.server.Code().CheckInstalled(ctx)
}

// samePackages reports whether an earlier capture's packages still apply, as they do if only arguments changed.
func (j *job) samePackages(c lockfile.Capture) bool {
	now := j.server.Code()
	if !now.IsPackage {
		return len(c.Packages) == 0 && c.URL == j.server.Config().URL && slices.Equal(c.Command, j.server.Config().Command)
	}
	before, _, _ := launcher.Parse(c.Command)
	return len(c.Packages) > 0 && before.SameCode(now.Request)
}

// recoverPins asks git for pins that were reviewed. The file itself often
// can't say: git merges the two lists line by line, into one that neither side had.
func (j *job) recoverPins(ctx context.Context, orLastCommit bool) (lockfile.Capture, bool) {
	type version struct{ revision, description string }
	versions := []version{{":2", "your side of the merge"}, {":3", "the other side of the merge"}}
	if orLastCommit {
		versions = append(versions, version{"HEAD", "the last commit"})
	}
	c := j.server.Config()
	for _, version := range versions {
		old, err := j.fromGit(ctx, version.revision)
		if err == nil && old.Image == c.PinnedImage() && (c.Image != "" || j.samePackages(old)) {
			j.note("took its pins from " + version.description)
			return old, true
		}
	}
	return lockfile.Capture{}, false
}

func (j *job) fromGit(ctx context.Context, revision string) (lockfile.Capture, error) {
	lock := j.server.Lock()
	text, err := git(ctx, lock, "cat-file", "blob", revision+":"+RepositoryPath(lock))
	if err != nil {
		return lockfile.Capture{}, err
	}
	old, err := lockfile.ParseDraft(lock.Path(), text)
	if err != nil {
		return lockfile.Capture{}, err
	}
	return old.Previous(j.server.Name()), nil
}

// noteURLs names the packages that come from no registry.
func (j *job) noteURLs() {
	for _, p := range j.server.Code().Packages {
		if p.URL != "" {
			j.notef("package %s %s is not from a registry; it is pinned by hash from %s",
				strings.TrimPrefix(p.Path, "node_modules/"), p.Version, p.URL)
		}
	}
}

// origin returns the line that the server's code comes from. A line that only the lock has runs in the project folder.
func (j *job) origin() install.Launch {
	if j.launch != nil {
		return *j.launch
	}
	if j.server.Config().Image != "" {
		return install.Launch{}
	}
	return install.Launch{Command: j.server.Config().Command, Dir: j.server.Lock().Root()}
}

// pinPackages pins the packages that the server's line means, and never others of the same names.
// Their publisher is compared with that of the earlier capture.
func (j *job) pinPackages(ctx context.Context, earlier lockfile.Capture) error {
	code, launch := j.server.Code(), j.origin()
	if code.IsPackage {
		if err := launch.CheckOrigin(ctx, nil); err != nil {
			return err
		}
		if err := launch.CheckNoLocalProgram(ctx); err != nil {
			return err
		}
	}
	defer code.KeepCatalog(ctx, code.Request.Python || !earlier.Publisher.IsZero())()
	pins, err := j.resolveClean(ctx, code)
	j.server = j.server.WithPins(pins)
	if err != nil || !code.IsPackage {
		return err
	}
	if err := launch.CheckOrigin(ctx, pins.Packages); err != nil {
		return err
	}
	return j.checkPublisher(ctx, earlier)
}

// pinImage is like pinPackages for an image.
func (j *job) pinImage(ctx context.Context) error {
	s, code := j.server, j.server.Code()
	image := s.Config().PinnedImage()
	if s.Config().Image != "" {
		if err := j.origin().CheckImage(ctx, s.Config().Image); err != nil {
			return err
		}
	}
	pins, err := code.PinImage(ctx)
	j.server = s.WithPins(pins)
	before, _ := s.Lock().Server(s.Name())
	if err == nil && code.IsLocalImage() && !pins.IsLocalImage() && before.PinnedImage() == image && j.launch == nil {
		return problem.New("%s was locked as an image built locally, and here that name means a registry's", image).
			Hint("build the image on this machine; " +
				"or if you mean the registry's, run `mcpcage lock --update` with the server's whole line")
	}
	return err
}
