package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// A Move leads from a server's pins to its newest release.
type Move struct {
	render.Update
	// Command and Image are those keys after the move. They change only where they spell a version.
	Command []string
	Image   string
}

// Apply returns the keys after the move.
func (m Move) Apply(c lockfile.Server) lockfile.Server {
	c.Command, c.Image = m.Command, m.Image
	return c
}

func (m *Move) notef(format string, args ...any) {
	m.Notes = append(m.Notes, fmt.Sprintf(format, args...))
}

// Unmoved returns what the lock alone says: a move to nowhere. Its status is set if there is nothing to compare.
func (c Code) Unmoved() Move {
	m := Move{Command: c.config.Command, Image: c.config.Image}
	m.Name = c.server.name
	main, _ := install.MainPackage(c.Request, c.Packages)
	skip := func(why string) { m.Status, m.Notes = render.Skipped, []string{why} }
	switch r := c.Request; {
	case c.server.IsRemote():
		m.Kind = "remote"
		skip("a remote server has no pinned code to compare")
	case m.Image != "":
		m.Kind, m.Package = "image", launcher.Repository(m.Image)
		m.Pinned = render.Release{Version: launcher.ImageTag(m.Image), ID: c.ImageDigest}
		if c.IsLocalImage() {
			skip("the image was built locally, so no registry has a newer one")
		} else if m.Image == m.Package {
			m.Pinned.Version = "latest"
		}
	case !c.IsPackage:
		m.Kind = "local"
		skip("a local command has no pinned code to compare")
	case r.IsGit():
		m.Kind, m.Package, m.Pinned = "git", r.Git.URL, render.Release{Version: r.Git.Ref, ID: main.Commit}
	case r.Python:
		m.Kind, m.Package, m.Pinned.Version = "pypi", r.Name, cmp.Or(r.Exact(), main.Version)
	default:
		m.Kind, m.Package, m.Pinned.Version = "npm", r.Name, cmp.Or(r.Exact(), main.Version)
	}
	if c.config.From != "" { // a registry's package of the same name may be a stranger's
		skip("the server was pulled from " + c.config.From + ", so `mcpcage pull` updates it")
	}
	return m
}

// FindMove asks where the server's pin can move. It installs and starts nothing. For a server from git it uses the
// user's credentials, so that one must be approved. After an error, the move leads nowhere.
func (c Code) FindMove(ctx context.Context) (Move, error) {
	m, err := c.Unmoved(), c.Err
	if m.Status != "" || err != nil {
		return m, err
	}
	c.server.Progress("looking for a newer release")
	switch {
	case m.Image != "":
		err = m.findImage(ctx)
	case c.Request.IsGit():
		err = m.findCommit(ctx, c)
	default:
		err = m.findRelease(ctx, c)
	}
	switch {
	case err != nil:
		unmoved := c.Unmoved()
		unmoved.Withdrawn = m.Withdrawn
		return unmoved, err
	case m.Status != "":
	case m.Newest != m.Pinned:
		m.Status = render.Outdated
	case m.Young.Version+m.Held.Version != "":
		m.Status = render.Held
	default:
		m.Status = render.Newest
	}
	return m, nil
}

func releaseOf(r install.Release) render.Release {
	return render.Release{Version: r.Version, Published: r.Time}
}

func (m *Move) findRelease(ctx context.Context, c Code) error {
	r, relock := c.Request, c.server.Command("lock --name")
	// Where the project names another registry, the user's own may have a stranger's package of that name.
	if err := (install.Launch{Command: m.Command, Dir: c.server.lock.Root()}).CheckOrigin(ctx, nil); err != nil {
		return err
	}
	catalog, release := install.SharedCatalog()
	defer release()
	listing, err := catalog.Releases(ctx, r)
	if err != nil {
		return err
	}
	if tag := r.Tag(); tag != "" && listing.Tags[tag] == "" {
		return problem.New("%s has no tag %q in your npm registry", r.Name, tag).Hint("name a version in the command")
	}
	pinned, isListed := listing.Pinned(r, m.Pinned.Version)
	choice := m.choose(ctx, c, listing, pinned.Version)
	m.Pinned, m.Young, m.Held = releaseOf(pinned), releaseOf(choice.Young), releaseOf(choice.Held)
	m.Newest = cmp.Or(releaseOf(choice.Next), m.Pinned)
	if r.Exact() != "" && m.Newest != m.Pinned {
		moved, ok := launcher.WithVersion(m.Command, m.Newest.Version)
		if !ok {
			return problem.New("the version %.100q can't be written in the command", m.Newest.Version).
				Hint("edit the command in mcp.lock, and run %s", relock)
		}
		m.Command = moved
	}

	switch {
	case !isListed:
		m.Withdrawn = "unpublished"
		if m.Newest == m.Pinned && m.Young.Version+m.Held.Version == "" {
			return problem.New("the registry no longer has %s %s, nor any newer release", r.Name, pinned.Version).
				Hint("find out why it was removed; to take an older release, name it in mcp.lock and run %s", relock)
		}
		m.notef("the registry no longer has %s; find out why it was removed", pinned.Version)
	case pinned.Withdrawn && r.Python:
		m.Withdrawn = "yanked"
		m.notef("%s was yanked; its publisher says %.200q", pinned.Version, cmp.Or(pinned.Reason, "nothing"))
	case pinned.Withdrawn:
		m.Withdrawn = "deprecated"
		m.notef("%s is deprecated; its publisher says %.200q", pinned.Version, pinned.Reason)
	}
	if m.Withdrawn != "" && m.Newest == m.Pinned {
		m.notef("--latest never goes backwards; to take an older release, name it in mcp.lock and run %s", relock)
	}
	if m.Young.Version != "" && time.Since(m.Young.Published) < listing.OwnAge {
		m.notef("%s is too young for your own npm or uv settings, at %s", m.Young.Version, m.Young.Age())
	} else if m.Young.Version != "" {
		m.notef("%s is too young, at %s; releases wait %s, and %s takes it",
			m.Young.Version, m.Young.Age(), c.server.MinAge(), c.server.Command("lock --latest --min-age 0 --name"))
	}
	if m.Held.Version != "" && r.Tag() != "" {
		m.notef("the tag %s now means the prerelease %s; %s takes that",
			r.Tag(), m.Held.Version, c.server.Command("lock --update --name"))
	} else if m.Held.Version != "" {
		m.notef("%s is outside the command's range %s; to take it, edit that in mcp.lock and run %s",
			m.Held.Version, r.Spec, relock)
	}
	return nil
}

// choose picks the release to move to. One that it passes over as malware leaves the server held.
func (m *Move) choose(ctx context.Context, c Code, listing install.Listing, pinned string) install.Choice {
	for tries := 0; ; tries++ {
		choice := listing.Choose(c.Request, pinned, time.Duration(c.server.MinAge()))
		next := choice.Next.Version
		if next == "" && tries > 0 {
			m.Status = render.Held
		}
		if next == "" || !c.Vets || tries == maxRetries {
			return choice
		}
		malware := c.malwareAt(ctx, next)
		if len(malware) == 0 {
			return choice
		}
		m.notef("passed over %s, which is known malware (%s)", next, malware[0].ID)
		listing.Releases = slices.DeleteFunc(slices.Clone(listing.Releases),
			func(x install.Release) bool { return x.Version == next })
	}
}

// malwareAt looks up another release of the server's own package, without its dependencies.
func (c Code) malwareAt(ctx context.Context, version string) []render.Advisory {
	main, err := install.MainPackage(c.Request, c.Packages)
	if err != nil {
		return nil
	}
	main.Version = version
	c.Request.Spec, c.Request.With, c.Packages = "", nil, []lockfile.Package{main}
	check, _ := c.check(ctx, false, func() string { return "" }) // the check of the pins reports any failure
	return check.Malware()
}

func (m *Move) findImage(ctx context.Context) (err error) {
	if strings.Contains(m.Image, "@") && !launcher.IsVersionTag(m.Pinned.Version) {
		m.Status = render.Skipped
		m.notef("the image is named by its digest, so there is no tag to follow")
		return nil
	}
	m.Image, m.Newest.ID, err = install.NewestImage(ctx, m.Image)
	m.Newest.Version = cmp.Or(launcher.ImageTag(m.Image), m.Pinned.Version)
	return err
}

func (m *Move) findCommit(ctx context.Context, c Code) error {
	head, err := c.installer().HeadOf(ctx, c.Request.Git)
	m.Newest, m.Held = render.Release{Version: m.Pinned.Version, ID: head.Commit}, render.Release{Version: head.NewerTag}
	if head.Commit == "" {
		m.Status, m.Newest = render.Skipped, render.Release{}
		m.notef("the command names a commit, so there is no branch to follow")
	}
	if head.NewerTag != "" {
		m.notef("there is a newer tag, %s; to take it, edit the command in mcp.lock and run %s",
			head.NewerTag, c.server.Command("lock --name"))
	}
	return err
}
