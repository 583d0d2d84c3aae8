package review

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// bringsNewFiles reports whether the pin allows a file that the earlier one didn't.
func (s succession) bringsNewFiles() bool {
	isNew := func(hash string) bool { return !slices.Contains(s.earlierPin.Hashes, hash) }
	return s.Pin.Integrity != s.earlierPin.Integrity || slices.ContainsFunc(s.Pin.Hashes, isNew)
}

// judge returns the record that follows from what the registry shows, and the finding that needs a yes first, if any.
func (s succession) judge(now install.Attribution) (lockfile.Publisher, *findings.Finding) {
	known := s.Earlier // which names nobody, if an old release's provenance was listed and couldn't be read
	if known.Repository+known.Account == "" {
		known = lockfile.Publisher{}
	}
	switch {
	case now.Evidence == install.Verified && (known.IsZero() || now.Publisher.Continues(known)):
		return now.Publisher, nil
	case now.Evidence == install.Verified:
		return now.Publisher, new(s.From(now.Publisher))
	case now.Evidence == install.Absent && !s.Earlier.IsZero():
		return lockfile.Publisher{}, new(s.Lost(now.Reason))
	case known.IsZero() || !s.bringsNewFiles() || known.Covers(s.Pin):
		return known, nil
	case known.Version == s.Pin.Version && s.earlierPin.Version == s.Pin.Version:
		return known, new(s.Unconfirmed("it has other files now, and " + now.Reason))
	case now.Evidence == install.Unreadable:
		return known, new(s.Unconfirmed(now.Reason))
	}
	return known, nil
}

// checkPublisher verifies who published the package that was just resolved, and puts the record in the pins.
// It leaves a change of publisher to [job.publisherHolds].
func (j *job) checkPublisher(ctx context.Context, earlier lockfile.Capture) error {
	code := j.server.Code()
	verified, unchecked := install.CountSigned(code.Packages)
	j.report.Provenance.Signed = verified
	if verified == 0 && unchecked > 0 { // otherwise the count shows that some were left out
		j.report.Provenance.SignaturesNotChecked = "the registry gave no key that fits them"
	}
	s, ok := successionOf(code, earlier)
	if !ok {
		return nil
	}
	if s.earlierPin.Version == "" {
		s = j.amongSiblings(s)
	}
	if s.Earlier.IsZero() && s.earlierPin.Version != "" && s.bringsNewFiles() {
		// The lock is older than such records, or was made on a mirror. A forgery here is no fault of the new release.
		if old, _ := code.Attribution(ctx, s.earlierPin, lockfile.Package{}); old.Listed {
			s.Earlier, s.Earlier.Version = old.Publisher, s.earlierPin.Version
		}
	}
	attested := lockfile.Package{Version: s.Earlier.Version}
	if attested.Version == s.earlierPin.Version {
		attested = s.earlierPin
	}
	now, err := code.Attribution(ctx, s.Pin, attested)
	if err != nil {
		return err
	}
	record, change := s.judge(now)
	code.Publisher, j.publisherChange = record, cmp.Or(change, j.publisherChange)
	j.server, j.report.Provenance.NotChecked = j.server.WithPins(code.Pins), now.Reason
	return nil
}

// amongSiblings compares a new server with the one in its lock that has the nearest release of that package, and no
// later one. A run line or a client's entry becomes a new server whenever its version is raised.
func (j *job) amongSiblings(nearest succession) succession {
	lock, code := j.server.Lock(), j.server.Code()
	for _, name := range lock.Names() {
		config, _ := lock.Server(name)
		if other, _, _ := launcher.Parse(config.Command); !install.SamePackage(other, code.Request) || config.From != "" {
			continue
		}
		entry, err := lock.Entry(name)
		if err != nil {
			continue
		}
		s, _ := successionOf(code, earlierOf(entry))
		isNearer := nearest.earlierPin.Version == "" ||
			install.IsEarlier(code.Request, nearest.earlierPin.Version, s.earlierPin.Version)
		if isNearer && !install.IsEarlier(code.Request, s.Pin.Version, s.earlierPin.Version) {
			nearest = s
		}
	}
	return nearest
}

// publisherIn returns what to compare a new publisher with. An entry whose pins were damaged or deleted must not pass
// for a new server.
func (j *job) publisherIn(ctx context.Context, previous lockfile.Capture) lockfile.Capture {
	if _, missing := j.server.Lock().Server(j.server.Name()); missing == nil && !hasCode(previous) {
		for _, revision := range []string{":2", ":3", "HEAD"} {
			if old, err := j.fromGit(ctx, revision); err == nil && hasCode(old) {
				return old
			}
		}
	}
	return previous
}

// A publisherError stops a server whose new code waits for a yes.
type publisherError struct{ error }

func (e publisherError) Unwrap() error { return e.error }

// publisherHolds returns an error while nobody has accepted the publisher of the new pins.
func (j *job) publisherHolds() error {
	if j.publisherChange == nil || j.publisherChange.Key == j.publisherAccepted {
		return nil
	}
	s := j.server
	again := []string{"--update", "--yes"}
	locked, missing := s.Lock().Server(s.Name())
	if j.move != nil && j.launch == nil {
		again[0] = "--latest"
	} else if !slices.Equal(locked.Command, s.Config().Command) {
		again = []string{"--yes"}
	}
	command := s.Command("lock --name", again...)
	if len(again) == 1 { // after the flags, which may end with --lock
		words := mapped(s.Config().Command, problem.ShellWord)
		command = strings.TrimSuffix(command, "`") + " -- " + strings.Join(words, " ") + "`"
	}
	if missing != nil {
		command += ", adding any flags that the server needs to start"
	}
	return publisherError{problem.New("%q was not started, and its new pins were not kept: %s %s",
		s.Name(), j.publisherChange.Name, j.publisherChange.Match).
		Hint("a stolen token or a package that changed hands looks like this; ask its maintainers, in the old repository").
		Hint("if the release is theirs, accept it with %s", command)}
}

// mayPreview reports whether verify --latest may start the new code, which gets the server's grants. If not, the
// report ends with the finding.
func (j *job) mayPreview(yes bool) bool {
	if j.publisherChange != nil && yes {
		j.publisherAccepted = j.publisherChange.Key
	}
	if j.publisherHolds() == nil {
		return true
	}
	j.report.Status, j.report.Definitions, j.report.Findings = render.Changed, nil, nil
	j.report.Hints = []string{"the new release was not started, so its definitions were not compared; " +
		j.server.Command("verify", "--latest", "--yes") + " does that"}
	return false
}

// askingAboutPublishers calls run, asks once about the jobs that a new publisher has stopped, and runs those again.
// A yes holds for the files that were shown, whatever the second run resolves.
func (r LockRequest) askingAboutPublishers(jobs []*job, run func([]*job)) {
	before := map[*job]job{}
	for _, j := range jobs {
		before[j] = *j
	}
	run(jobs)
	held := without(jobs, func(j *job) bool { return !errors.As(j.err, new(publisherError)) })
	shown := &render.Report{}
	for _, j := range held {
		if r.DenyFindings {
			j.report.Status, j.report.Problem = render.Denied, nil
			j.report.Hints = []string{"the new code was not started; a person can accept it without --deny-findings"}
		}
		shown.Servers = append(shown.Servers,
			render.Server{Name: j.server.Name(), Status: render.Waiting, Findings: []findings.Finding{*j.publisherChange}})
	}
	if len(held) == 0 || r.DenyFindings || r.Confirm(shown, "Trust the new release, and start it?") != nil {
		return
	}
	for _, j := range held {
		accepted := j.publisherChange.Key
		*j = before[j]
		j.publisherAccepted = accepted
	}
	run(held)
}
