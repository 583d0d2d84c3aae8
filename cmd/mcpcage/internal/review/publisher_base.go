package review

import (
	"reflect"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// A succession is a server's own package as it is pinned now, with what an earlier capture knew of that package.
type succession struct {
	findings.Release
	earlierPin lockfile.Package // zero if the earlier capture was of another package, which starts a new record
}

// successionOf takes the code as it is pinned now. ok is false unless that is a package of a registry.
func successionOf(code host.Code, earlier lockfile.Capture) (s succession, ok bool) {
	s.Name = code.Request.Name
	s.Pin, _ = install.MainPackage(code.Request, code.Packages)
	if before, _, _ := launcher.Parse(earlier.Command); install.SamePackage(before, code.Request) {
		s.earlierPin, _ = install.MainPackage(before, earlier.Packages)
		s.Earlier = earlier.Publisher
	}
	return s, code.IsPackage && !code.Request.IsGit()
}

// earlierOf returns as much of an entry as [successionOf] reads.
func earlierOf(e *lockfile.Entry) lockfile.Capture {
	return lockfile.Capture{Command: e.Server.Command, Packages: e.Packages, Publisher: e.Publisher}
}

// comparePublishers finds a change of publisher from an older version of the entry alone, and so also a record that
// was edited or removed.
func (j *job) comparePublishers(old *lockfile.Entry) {
	code := j.server.Code()
	s, ok := successionOf(code, earlierOf(old))
	switch now := code.Publisher; {
	case !ok || now == s.Earlier:
	case now.IsZero():
		j.publisherChange = new(s.Lost("mcp.lock no longer has a record"))
	case !s.Earlier.IsZero() && !now.Continues(s.Earlier):
		j.publisherChange = new(s.From(now))
	case reflect.DeepEqual(old.Packages, code.Packages): // or else the pins that moved are the news
		j.notef("mcp.lock now records that %s came from %s", now.Version, now)
	}
	if j.publisherChange != nil {
		j.publisherAccepted = j.publisherChange.Key // by whoever locked it, so it is shown and stops nothing
	}
	j.showPublisherChange()
}

// showPublisherChange adds the finding to the job's report, which it may have already.
func (j *job) showPublisherChange() {
	if f := j.publisherChange; f != nil && !slices.Contains(j.report.Findings, *f) {
		j.report.Findings = slices.Insert(j.report.Findings, 0, *f)
	}
}
