package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/sandbox"
)

// selfTests runs the canaries under each runtime, and reports whether none failed.
// A runtime that builds no cage here doesn't count: the checks of the runtime in use tell if that matters.
func selfTests(ctx context.Context, m host.Machine) (tests []render.SelfTest, ok bool) {
	ok = true
	all := sandbox.SelfTests(ctx, m.EmptyCage())
	triesLandlock := slices.ContainsFunc(all, func(t *sandbox.SelfTest) bool { return t.Runtime == sandbox.Landlock })
	isNeedless := func(hint string) bool { return triesLandlock && hint == sandbox.UseLandlock }
	for _, t := range all {
		shown := render.SelfTest{
			Runtime: string(t.Runtime), Status: render.Failed, Detail: t.Faults(), Hints: []string{sandbox.SelfTestRemedy},
			Held: t.Held, Through: t.Through, Layers: t.Found, Missing: slices.Sorted(maps.Keys(t.Missing)),
		}
		switch {
		case t.Unusable != nil:
			shown.Status, shown.Hints = render.Skipped, slices.DeleteFunc(slices.Clone(t.Unusable.Remedies), isNeedless)
			shown.Detail = "it builds no cage here: " + t.Unusable.Reason
		case shown.Detail == "":
			shown.Status, shown.Hints = render.OK, nil
			shown.Detail = fmt.Sprintf("all %d test attacks were stopped", len(t.Held))
			if len(t.Found) > 0 {
				shown.Detail += fmt.Sprintf(", and %d layers of protection are in place", len(t.Found))
			}
		case len(t.Through) > 0:
			shown.Detail += "; no server starts under this runtime until it passes"
		}
		tests, ok = append(tests, shown), ok && shown.Status != render.Failed
	}
	return tests, ok
}
