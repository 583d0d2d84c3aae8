package review

import (
	"context"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// resolveClean is resolve, and tells of the malware that it passed over. If --latest has written such a release in the
// command, the one that was taken replaces it.
func (j *job) resolveClean(ctx context.Context, code host.Code) (host.Pins, error) {
	if m := j.move; m != nil && m.Newest != m.Pinned {
		code.RaisedFrom = m.Pinned.Version
	}
	pins, err := j.resolve(ctx, code)
	j.report.Notes = lockfile.AddOnce(j.report.Notes, pins.PassedOver...)
	if code.RaisedFrom == "" || len(pins.PassedOver) == 0 {
		return pins, err
	}
	code.Request.Spec = ""
	main, _ := install.MainPackage(code.Request, pins.Packages)
	if command, ok := launcher.WithVersion(j.move.Command, main.Version); ok {
		j.move.Command, j.move.Newest = command, render.Release{Version: main.Version}
		moved := j.move.Apply(j.server.Config())
		j.server, j.permit = j.server.WithConfig(moved), j.permit.WithVersionOf(moved)
	}
	return pins, err
}

// refusePinned fails a preview of newer pins for the malware in the locked ones.
func (j *job) refusePinned(refusal error) {
	r := &j.report
	r.Status, r.Problem = render.Malware, problem.Describe(refusal)
	if j.err == nil && r.RemovesMalware() {
		r.Hints = nil
		r.Problem.Message = "in the pinned tree, " + r.Problem.Message
		r.Problem.Hints = []string{
			"the update removes it; to take the update, run " + j.server.Command("lock --latest --name"), host.AfterMalware,
		}
	}
}
