package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// maxRetries ends the search for a clean tree, since each try finds only the next bad release of a package.
const maxRetries = 8

// A tree is one result of resolving. It has no packages if a build's were refused before the rest was known.
type tree struct {
	Pins
	check *render.PackageCheck
}

// resolveChecked asks only what installing would ask next, and the answer is kept for that.
func (c Code) resolveChecked(ctx context.Context) (t tree, err error) {
	t.Packages, t.Age, err = c.resolve(ctx)
	if refusal, isRefused := errors.AsType[*MalwareError](err); isRefused {
		return tree{check: refusal.Check}, nil
	}
	if err == nil {
		c.Packages = t.Packages
		t.check, err = c.check(ctx, false, func() string { return "" })
	}
	return t, err
}

// resolveClean passes over known malware. If it can't, it returns the first tree, which installing refuses.
func (c Code) resolveClean(ctx context.Context) (Pins, error) {
	first, err := c.resolveChecked(ctx)
	if err != nil || len(first.check.Malware()) == 0 {
		return first.Pins, err
	}
	clean, err := c.searchFrom(ctx, first)
	if err == nil || ctx.Err() != nil {
		return clean, err
	}
	c.Pins = first.Pins
	c.waysOut = c.findWaysOut(ctx, err)
	if len(c.Packages) == 0 {
		return c.Pins, c.Refusal(first.check)
	}
	return c.Pins, nil
}

// searchFrom resolves again without the malware of each tree. npm doesn't backtrack, so where it has to take the same
// release again, the nearest dependency that needs that one goes too. The server itself goes only for its own malware.
func (c Code) searchFrom(ctx context.Context, t tree) (Pins, error) {
	why := map[string]string{}
	for range maxRetries {
		main, _ := install.MainPackage(c.Request, t.Packages)
		own, earlier := install.PublishedName(main)+"@"+main.Version, slices.Clone(c.avoided)
		for _, a := range t.check.Malware() {
			release, reason := a.Package+"@"+a.Version, "is known malware ("+a.ID+")"
			if release == own {
				c.Request = c.allowedRequest()
			}
			for i := len(a.Path) - 2; slices.Contains(earlier, release); i-- {
				if i < 0 || a.Path[i] == own || !strings.Contains(a.Path[i], "@") {
					return Pins{}, install.ErrUnavoidable
				}
				release, reason = a.Path[i], "needs known malware ("+a.ID+")"
			}
			c.avoided, why[release] = lockfile.AddOnce(c.avoided, release), reason
		}
		next, err := c.resolveChecked(ctx)
		switch {
		case err != nil:
			return Pins{}, err
		case len(next.check.Malware()) > 0:
			t = next
		case next.check.IsIncomplete() && (next.check.Checked == 0 || next.check.NotChecked > t.check.NotChecked):
			// This machine has learnt only of the releases that it has met, and the advisory may cover this one too.
			return Pins{}, problem.New("another tree was not checked: %s", next.check.Reason.Message)
		default:
			next.PassedOver = c.passedOver(next.Packages, why)
			return next.Pins, nil
		}
	}
	return Pins{}, install.ErrUnavoidable
}

// allowedRequest undoes a choice of the server's version that mcpcage has made.
func (c Code) allowedRequest() (r launcher.Request) {
	r = c.server.Code().Request
	switch exact := r.Exact(); {
	case c.RaisedFrom == "" || exact == "":
	case r.Python:
		r.Spec = ">=" + c.RaisedFrom + ",<=" + exact
	default:
		r.Spec = ">=" + c.RaisedFrom + " <=" + exact
	}
	return r
}

func (c Code) passedOver(packages []lockfile.Package, why map[string]string) (notes []string) {
	for _, release := range c.avoided {
		at := strings.LastIndex(release, "@")
		name, version := release[:at], release[at+1:]
		var taken []string
		for _, p := range packages {
			if id := c.identify(p); id.Name == name {
				taken = lockfile.AddOnce(taken, id.Version)
			}
		}
		note := fmt.Sprintf("passed over %s %s, which %s", name, version, why[release])
		if len(taken) > 0 {
			note += ", for " + strings.Join(taken, " and ")
		}
		if !slices.Contains(taken, version) {
			notes = append(notes, note)
		}
	}
	return notes
}

// findWaysOut returns the hints for a search that has ended with err.
func (c Code) findWaysOut(ctx context.Context, err error) []string {
	const none = "no tree without it was found"
	if !errors.Is(err, install.ErrUnavoidable) {
		cause := problem.Describe(err)
		return append([]string{none + ", because " + cause.Message}, cause.Hints...)
	}
	s := c.server
	entry, _ := s.entry()
	hints := []string{none + " among the releases that the server's command allows"}
	if c.Request.Exact() != "" && c.RaisedFrom == "" {
		if move, err := c.FindMove(ctx); err == nil && move.Status == render.Outdated {
			how := "name that version in the command"
			if entry != nil && slices.Equal(entry.Server.Command, c.config.Command) {
				how = "run " + s.Command("lock --latest --name")
			}
			return append(hints, "the server has a newer release, "+move.Newest.Version+"; to try it, "+how)
		}
	}
	if entry == nil {
		return append(hints, "wait for a clean release, name an earlier version in the command, or choose another server")
	}
	return append(hints, "wait for a clean release; or hold an earlier version of the server, by naming it in "+
		"the command in mcp.lock before you lock again; or run "+s.Command("remove"))
}
