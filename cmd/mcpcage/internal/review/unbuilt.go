package review

import (
	"context"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// unbuilt returns the packages that lack their native addons, and a note on each.
// It is for a server that has started, since the error of one that hasn't names its scripts.
func (j *job) unbuilt(ctx context.Context) (names, notes []string) {
	if j.err != nil {
		return nil, nil
	}
	for _, p := range j.server.Code().Skipped(ctx) {
		if p.Addon == install.UnbuiltAddon {
			detail, remedy := j.server.DescribeSkipped(p)
			names, notes = append(names, p.Name), lockfile.AddOnce(notes, detail+"; "+remedy)
		}
	}
	return names, notes
}

// noteUnbuilt notes each missing addon, and returns the names of those packages.
func (j *job) noteUnbuilt(ctx context.Context) (names []string) {
	names, notes := j.unbuilt(ctx)
	j.report.Notes = lockfile.AddOnce(j.report.Notes, notes...)
	return names
}

// noteScripts names every skipped install script. Only those that may not be needed share the general note.
func (j *job) noteScripts(ctx context.Context) {
	unbuilt := j.noteUnbuilt(ctx)
	others := without(j.server.Code().SkippedScripts(), func(name string) bool { return slices.Contains(unbuilt, name) })
	if len(others) > 0 {
		j.note(host.ScriptsHint(others))
	}
}
