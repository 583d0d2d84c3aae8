package host

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// YoungFixes names the releases that would fix vulnerabilities of freshly resolved packages, but are too young.
func (c Code) YoungFixes(ctx context.Context, check *render.PackageCheck) (notes []string) {
	if c.Age == nil || check == nil {
		return nil
	}
	type fix struct{ name, version, command string }
	var fixes []fix
	ids := map[fix][]string{}
	for _, a := range check.Advisories {
		isInReach := a.Remedy == rangesAllowFix && len(c.Age.Notes) > 0 ||
			a.Remedy == serverMustMove && c.Request.Exact() != ""
		if f := (fix{a.Package, a.Fixed, a.Command}); isInReach && a.Fixed != "" && a.Suppressed == "" {
			if ids[f] == nil {
				fixes = append(fixes, f)
			}
			ids[f] = lockfile.AddOnce(ids[f], a.ID)
		}
	}
	if len(fixes) == 0 {
		return nil
	}
	catalog, done := install.SharedCatalog()
	defer done()
	for _, f := range fixes {
		r := launcher.Request{Name: f.name, Python: c.Request.Python}
		listing, _ := catalog.Releases(ctx, r) // the advisory is reported all the same
		release, _ := listing.Pinned(r, f.version)
		if ready := release.Time.Add(time.Duration(c.server.MinAge())); time.Until(ready) > 0 {
			notes = append(notes, fmt.Sprintf("%s %s fixes %s, but is too young until %s; "+
				"to take it now, with any other young release, run `%s --min-age 0`", f.name, f.version,
				strings.Join(ids[f], ", "), ready.Add(time.Minute).UTC().Format("2006-01-02 15:04 UTC"), f.command))
		}
	}
	return notes
}
