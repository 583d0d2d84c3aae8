package review

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/monitor/mcp"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
)

func (j *job) capture(ctx context.Context, draft *lockfile.Draft, update bool) error {
	s := j.server
	if err := s.Check(); err != nil {
		return err
	}
	previous := draft.Previous(s.Name())
	before, _ := draft.Server(s.Name())
	j.noteDamage(draft, previous)
	expected := previous.Definitions
	fresh, err := j.pin(ctx, draft, previous, update)
	if err != nil {
		return err
	}
	s = j.server
	if fresh {
		expected = nil // other code may speak another protocol revision
	}
	first, err := j.captureTwice(ctx, expected)
	if err != nil {
		return err
	}
	live := j.report.Definitions
	j.noteUnstable(first, live)
	// Volatile text keeps the form that was reviewed, until the code changes.
	if _, err := draft.Entry(s.Name()); expected != nil && err == nil {
		live = s.Config().Settle(expected, live)
	}

	j.report.Status, j.report.Definitions = render.Locked, live
	j.noteScripts(ctx)
	j.noteURLs()
	j.noteUnset()
	j.noteSecrets()
	for _, name := range s.Variables().UndeclaredReferences() {
		j.notef("${%[1]s} stays as it is, so the server gets that text and not a value; "+
			"to fill it in, add --secret %[1]s (in the command's arguments, --env %[1]s works too)", name)
	}
	j.noteNetwork()
	if j.recorded != nil {
		j.report.Changes = j.changes(j.recorded, live)
		drifted := without(j.report.Changes, func(c lockfile.Change) bool { return !c.Drift() })
		j.notef("%d of the server's definitions differ from those in the imported lock", len(drifted))
	}
	if previous.Definitions != nil {
		j.compare(previous.Definitions)
	} else {
		j.report.Findings = s.Findings(nil, live)
	}
	j.noteExposure()
	j.noteWithheld()
	j.noteAllowed(previous.Definitions == nil || !slices.Equal(before.Allow, s.Config().Allow))
	if err := cmp.Or(j.checkOpen(), j.checkSuppressions()); err != nil {
		return err
	}
	if err := j.adviseCaptured(ctx, previous); err != nil {
		return err
	}
	if s.Config().Resources != lockfile.ResourcesLocked { // they are no longer locked, not gone
		j.report.Changes = slices.DeleteFunc(j.report.Changes, isResource)
	}
	j.noteDisabled()
	return nil
}

func (j *job) noteExposure() {
	if host.CanWriteLock(j.server) {
		j.note("the server can write mcp.lock, so each change to that file that is made elsewhere, even by git pull, " +
			"will need approval")
	}
}

func (j *job) noteWithheld() {
	if note := host.WithheldNote(j.server); note != "" {
		j.note(note)
	}
}

func (j *job) isModern() bool { return j.report.Definitions.Protocol == mcp.Modern }

// noteAllowed says where a feature may not do what is hoped. A server whose SDK speaks revision 2026-07-28 may
// still ask in the way of earlier revisions.
func (j *job) noteAllowed(isNews bool) {
	c := j.server.Config()
	if isNews && c.URL != "" && c.Allows(lockfile.Roots) {
		j.note("a remote server is granted no folder, so its list of roots is empty")
	}
	asks := c.Allows(lockfile.Elicitation) || c.Allows(lockfile.Sampling)
	if isNews && c.Era == "" && c.URL == "" && j.isModern() && asks {
		j.note("if the server's tools fail to ask for elicitation or sampling, " +
			"they may be written for a protocol revision before 2026-07-28; add --era legacy")
	}
}

// checkOpen refuses a new entry of open that names no tool. A recipe's or an older entry may be for another version.
func (j *job) checkOpen() error {
	c := j.server.Config()
	for _, entry := range c.LapsedOpen(j.report.Definitions) {
		tool, _, _ := strings.Cut(entry, ":/")
		before, _ := j.server.Lock().Server(j.server.Name())
		switch recipe, _ := recipes.For(c); {
		case slices.Contains(recipe.Open, entry):
		case slices.Contains(before.Open, entry):
			j.notef("open names the tool %q, which the server doesn't have, so that entry does nothing", tool)
		default:
			return problem.New("open names the tool %q, which %q doesn't have", tool, j.server.Name()).
				Hint("correct the tool's name, or remove that entry")
		}
	}
	j.noteSchemasNoLongerBlank()
	return nil
}

// noteSchemasNoLongerBlank points out the entries of open that have outlived their reason.
func (j *job) noteSchemasNoLongerBlank() {
	s, live := j.server, j.report.Definitions
	before, err := s.Lock().Entry(s.Name())
	if err != nil {
		return
	}
	needless := slices.Concat(live.OpenForBlankSchemas(), s.Config().LapsedOpen(live))
	for _, entry := range before.Definitions.OpenForBlankSchemas() {
		if slices.Contains(s.Config().Open, entry) && !slices.Contains(needless, entry) {
			j.notef("%s has a schema now; to have its arguments checked, remove %q from open in mcp.lock",
				strings.TrimSuffix(entry, ":/*"), entry)
		}
	}
}

// checkSuppressions points out suppressions whose text has changed, and refuses a new suppression that matches nothing.
func (j *job) checkSuppressions() error {
	if len(j.server.Config().Suppress) == 0 {
		return nil
	}
	before, _ := j.server.Lock().Server(j.server.Name())
	all := j.server.Findings(nil, j.report.Definitions)
	for _, entry := range j.server.Config().Suppress {
		key, _, _ := strings.Cut(entry, ":")
		if lockfile.IsAdvisoryID(key) || slices.ContainsFunc(all, func(f findings.Finding) bool { return f.Key == key }) {
			continue
		}
		if !slices.Contains(before.Suppress, entry) {
			return problem.New("no finding of %q has the key %s", j.server.Name(), key).
				Hint("%s lists the keys", j.server.Command("show"))
		}
		j.note("the suppression " + key + " matches no finding, so it has lapsed; remove the suppression from mcp.lock")
	}
	return nil
}

func (j *job) noteDisabled() {
	for _, tool := range j.report.Definitions.List(lockfile.Tool) {
		_, validHeaders := mcp.Mirrors(tool.JSON, nil)
		if j.server.IsRemote() && j.isModern() && !validHeaders {
			j.notef("the tool %q is hidden, because its x-mcp-header breaks the specification's rules", tool.Name)
		}
	}
	disabled := monitor.DisabledTools(j.report.Definitions)
	for _, tool := range slices.Sorted(maps.Keys(disabled)) {
		j.notef("the tool %q is disabled, because its input schema doesn't compile: %.300s", tool, disabled[tool])
	}
	if len(disabled) > 0 && !j.server.Config().AllowNet && !j.server.Config().Uncaged && !j.server.IsRemote() {
		j.note("a server that fetches a part of its schemas at start needs --egress HOST for that")
	}
}

func (j *job) noteDamage(draft *lockfile.Draft, previous lockfile.Capture) {
	_, err := draft.Entry(j.server.Name())
	flaw, isFlaw := errors.AsType[*lockfile.Error](err)
	switch {
	case slices.Contains(draft.Damaged, j.server.Name()):
		j.note("captured again, because the server's entry was conflicted or damaged")
	case isFlaw && (previous.Definitions != nil || hasCode(previous)):
		j.note("captured again, because " + flaw.Problem)
	}
}

// captureTwice finds what differs between two runs, which a proxy would take for drift.
// A client that waits is spared the second run of a slow server, whose proxy compares its next start anyway.
// If the second run only adds items, the first may have been listed too early, so a third run waits for them.
func (j *job) captureTwice(
	ctx context.Context, expected *lockfile.Definitions,
) (first *lockfile.Definitions, err error) {
	const slow = 3 * time.Second
	began := time.Now()
	for run := range 3 {
		if run == 2 && (j.clientWaits || !j.onlyAdds(first, j.report.Definitions)) {
			break
		}
		first = j.report.Definitions
		if run > 0 && j.clientWaits && time.Since(began) > slow {
			break
		}
		if err := j.list(ctx, cmp.Or(first, expected)); err != nil {
			return nil, err
		}
		if err := host.CheckNoSecretIn(ctx, j.server, j.permit, j.report.Definitions); err != nil {
			return nil, err
		}
	}
	return first, nil
}

func (j *job) onlyAdds(first, second *lockfile.Definitions) bool {
	return len(second.Items) > len(first.Items) &&
		lockfile.OnlyAddsItems(j.changes(first, j.server.Config().Settle(first, second)))
}

func (j *job) noteUnstable(first, second *lockfile.Definitions) {
	const maxShown = 10
	var notes []string
	j.unstable = j.changes(first, j.server.Config().Settle(first, second))
	for _, c := range j.unstable {
		what := "between two runs, " + render.Title(c)
		drift := what + ", which a proxy takes for drift; "
		addsOrRemoves := func(f lockfile.FieldChange) bool { return f.Op != lockfile.Changed }
		switch {
		case !c.Drift():
			notes = append(notes, what+"; that is no drift, but fails verify --strict")
		case c.Kind == lockfile.Instructions:
			notes = append(notes, drift+"if that is harmless, add --volatile instructions")
		case c.Kind == lockfile.Resource:
			notes = append(notes, drift+"if the server's resources are data, add --resources live")
		case c.Kind != lockfile.Tool || slices.ContainsFunc(c.Fields, addsOrRemoves):
			notes = append(notes, drift+"--on-drift isolate keeps the rest working")
		default:
			for _, f := range c.Fields {
				notes = append(notes, what+" at "+f.Pointer+", which a proxy takes for drift; "+
					"if that is harmless, add --volatile "+problem.ShellWord(c.Name+":"+f.Pointer))
			}
		}
	}
	for _, note := range notes[:min(len(notes), maxShown)] {
		j.note(note)
	}
	if len(notes) > maxShown {
		j.notef("and %d more differences between two runs", len(notes)-maxShown)
	}
}

// noteNetwork points out the connections that failed, and keys that have no effect.
func (j *job) noteNetwork() {
	s := j.server
	j.report.Notes = append(j.report.Notes, j.egress.Lines()...)
	allowed := s.Rules().Allow
	for _, h := range allowed {
		if strings.HasPrefix(h.Name, "*.") && strings.Count(h.Name, ".") == 1 {
			j.note(h.Name + " covers a whole top-level domain, where anyone may have a name")
		}
	}
	for _, secret := range s.Config().ParsedSecrets() {
		if secret.Host.Port == 80 && !secret.Host.IsLoopback() {
			j.note(secret.Name + " is bound to port 80, and is never filled in over plain HTTP off this machine")
		}
	}
	for _, private := range s.Config().HostRules().Private {
		overlaps := func(h lockfile.Host) bool {
			samePort := private.Port == 0 || private.Port == h.Port
			return private.Covers(h) || samePort && h.Covers(lockfile.Host{Name: private.Name, Port: h.Port})
		}
		if !slices.ContainsFunc(allowed, overlaps) {
			j.note("egress_private allows nothing by itself, and " + private.String() + " is not in egress")
		}
	}
}

func (j *job) noteSecrets() {
	for _, found := range sensitive.Suspects(j.server.Name(), j.server.Config()) {
		j.note(found.Where + " looks like a SECRET, and is written in mcp.lock; if it is a secret, " + found.Hint)
	}
}
