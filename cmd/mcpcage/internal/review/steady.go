package review

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
)

// captureNew is capture for a server that works in its client and is not locked yet. It sets the keys without which
// that server couldn't be locked, or would be stopped at its next start. None lets unlocked text reach a client.
func (j *job) captureNew(ctx context.Context, draft *lockfile.Draft) error {
	notes := slices.Clone(j.report.Notes)
	err := j.capture(ctx, draft, false)
	keys := j.server.Config()
	if why := j.whyResourcesCantBeLocked(err); why != "" {
		keys.Resources = lockfile.ResourcesOff
		j.steadied = append(j.steadied, "its resources are hidden, because "+why+"; to pass them through unlocked, run "+
			j.server.Command("lock --name", "--resources", "live"))
	}
	if labels := lockfile.VolatileLabels(without(j.unstable, isResource)); err == nil && labels != nil {
		keys.Volatile = lockfile.AddOnce(slices.Clone(keys.Volatile), labels...)
		j.steadied = append(j.steadied, "this differs at each start, so it is served as locked and not compared: "+
			strings.Join(labels, ", "))
	}
	if err == nil {
		keys.Open = j.openBlankSchemas(keys.Open)
	}
	if j.steadied == nil {
		return err
	}
	j.server = j.server.WithConfig(keys)
	j.permit, j.report.Notes, j.report.Definitions = j.server.Agreed(), notes, nil
	return j.capture(ctx, draft, false)
}

// openBlankSchemas adds to open the tools that would refuse every argument. The server gains nothing that it couldn't
// have declared itself.
func (j *job) openBlankSchemas(open []string) []string {
	blank := j.report.Definitions.OpenForBlankSchemas()
	if blank == nil {
		return open
	}
	j.steadied = append(j.steadied, "some tools have a blank schema, so their arguments are not checked; "+
		"mcp.lock has open = "+strings.Join(blank, ", "))
	return lockfile.AddOnce(slices.Clone(open), blank...)
}

func isResource(c lockfile.Change) bool { return c.Kind == lockfile.Resource }

// whyResourcesCantBeLocked takes the error of a capture. It returns "" if a grant may be all that the server lacks.
func (j *job) whyResourcesCantBeLocked(err error) string {
	mode := j.server.Config().Resources
	switch {
	case mode == lockfile.ResourcesOff, mode == lockfile.ResourcesLive:
	case errors.Is(err, host.ErrResourcesFailed) && len(j.report.Tried) == 0 && !errors.As(err, new(host.RefusedError)):
		return "it failed to list them"
	case err == nil && slices.ContainsFunc(j.unstable, func(c lockfile.Change) bool { return isResource(c) && c.Drift() }):
		return "they differed between two starts"
	}
	return ""
}
