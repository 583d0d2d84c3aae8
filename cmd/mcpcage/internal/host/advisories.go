package host

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/lockfile/vetting"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// defaultOSV stands in for an unset MCPCAGE_OSV. The tests link "off" here, so that none can reach the real service.
var defaultOSV string

// An Advisor holds one command's look-ups of advisories. A [Machine] with none makes no look-up.
type Advisor struct {
	vetting.Checker
	// Offline allows only a local copy as the source.
	Offline bool

	origins sync.Map // for each set of pins, a function that finds their origins once
}

func newAdvisor(m Machine) *Advisor {
	source := advisory.Source{Location: strings.TrimSpace(cmp.Or(os.Getenv(advisory.Variable), defaultOSV))}
	source.CacheDir = m.CacheDir
	return &Advisor{Checker: vetting.Checker{Source: source, StateDir: m.StateDir}}
}

// whyNoLookUp is nil if the code's packages may be looked up.
func (c Code) whyNoLookUp() error {
	switch a := c.server.machine.Advisor; {
	case a == nil || c.server.proxied:
		return errors.New("this command makes no look-up")
	case a.Source.IsOff():
		return advisory.ErrOff
	case a.Offline && !a.Source.IsLocal():
		return errors.New("--offline needs a local copy of OSV in " + advisory.Variable)
	}
	return nil
}

func (c Code) identify(p lockfile.Package) advisory.Package {
	id := advisory.Package{Ecosystem: advisory.NPM}
	id.Name, id.Version, _ = install.PublishedAs(p)
	if c.Request.Python {
		id.Ecosystem = advisory.PyPI
	}
	return id
}

func (c Code) origins(ctx context.Context) ([]install.Origin, error) {
	advisor := c.server.machine.Advisor
	find, _ := advisor.origins.LoadOrStore(store.Name(c.Request.Python, c.Packages),
		sync.OnceValues(func() ([]install.Origin, error) {
			options := install.OriginOptions{Offline: advisor.Offline, StaysHere: advisor.Source.IsLocal()}
			return c.installer().Origins(ctx, c.Request, c.Packages, options)
		}))
	return find.(func() ([]install.Origin, error))()
}

// selection leaves out what may be private. A scope that the project takes from a stranger's registry is asked about
// once the user's own has supplied its packages, since a pull request could otherwise switch the check off.
func (c Code) selection(ctx context.Context, isFetched bool) (s vetting.Selection) {
	origins, err := c.origins(ctx)
	if err != nil {
		return s // which Advisories reports
	}
	for i, p := range c.Packages {
		switch origins[i] {
		case install.Public:
			s.Public = append(s.Public, c.identify(p))
		case install.ProjectScope:
			if isFetched && c.config.From == "" {
				s.Public = append(s.Public, c.identify(p))
			}
		case install.PrivateScope:
			s.Private = append(s.Private, c.identify(p))
		}
	}
	return s
}

// LookUpSoon starts one look-up for the packages of all the servers. [Code.Advisories] waits for it.
func (m Machine) LookUpSoon(ctx context.Context, servers ...*Server) {
	var codes []Code
	for _, s := range servers {
		if c := s.Code(); c.IsPackage && c.whyNoLookUp() == nil {
			codes = append(codes, c)
		}
	}
	if codes == nil {
		return
	}
	m.Advisor.Start(ctx, func(ctx context.Context) (all vetting.Selection) {
		chosen := make([]vetting.Selection, len(codes))
		InParallel(codes, func(i int, c Code) { chosen[i] = c.selection(ctx, false) })
		for _, s := range chosen {
			all.Public, all.Private = append(all.Public, s.Public...), append(all.Private, s.Private...)
		}
		return all
	})
}

// Advisories returns what the source and this machine know against the pinned packages, or nil if there are none.
// A source that fails is no error: the check says so.
func (c Code) Advisories(ctx context.Context) (*render.PackageCheck, error) {
	return c.check(ctx, false, func() string {
		cage, _ := c.Installed(ctx) // without it, the paths have gaps
		return cage.PythonPackages
	})
}

// check calls installed, for the folder of a Python server's packages, only if it has something to report.
func (c Code) check(ctx context.Context, isFetched bool, installed func() string) (*render.PackageCheck, error) {
	if !c.IsPackage || len(c.Packages) == 0 {
		return nil, nil //nolint:nilnil // a nil check stands for no packages
	}
	advisor, unchecked := c.server.machine.Advisor, c.whyNoLookUp()
	origins := make([]install.Origin, len(c.Packages))
	check := &render.PackageCheck{Advisories: []render.Advisory{}}
	if unchecked == nil {
		wait := advisor.Start(ctx, func(ctx context.Context) vetting.Selection { return c.selection(ctx, isFetched) })
		if err := wait(); err != nil {
			return nil, err
		}
		if found, err := c.origins(ctx); err != nil {
			unchecked = err
		} else {
			origins = found
		}
		check.Notes = advisor.Notes()
	}
	learnt, err := vetting.Load(c.server.machine.StateDir)
	if err != nil {
		return nil, err
	}
	copies := map[advisory.Package][]int{}
	found := map[advisory.Package][]advisory.Advisory{}
	for i, p := range c.Packages {
		id := c.identify(p)
		if _, _, isPublished := install.PublishedAs(p); !isPublished {
			if unchecked == nil {
				leaveOut(check, id, install.Unpublished)
			}
			continue
		}
		if copies[id] = append(copies[id], i); len(copies[id]) > 1 && found[id] != nil {
			continue
		}
		verdict, isAsked := vetting.Verdict{Err: unchecked}, true
		if unchecked == nil {
			verdict, isAsked = c.verdict(id, origins[i])
		}
		if len(copies[id]) == 1 {
			countPackage(check, id, origins[i], verdict, isAsked)
		}
		if all := withLearnt(verdict.Advisories, learnt.About(id)); len(all) > 0 {
			found[id] = all
		}
	}
	if len(found) > 0 {
		check.Advisories = c.explain(found, copies, installed())
	}
	return check, nil
}

// verdict reports false for a package that is rightly left out.
func (c Code) verdict(id advisory.Package, origin install.Origin) (vetting.Verdict, bool) {
	if origin != install.Public && origin != install.ProjectScope && origin != install.ProjectName {
		return vetting.Verdict{}, false
	}
	verdict, isAsked := c.server.machine.Advisor.Verdict(id)
	if !isAsked {
		verdict.Err = problem.New("the project's files suggest that their scope is private, so their names were not sent").
			Hint("if it is, run `npm config set @SCOPE:registry ADDRESS --location=user`; " +
				"if not, name a local copy of OSV in " + advisory.Variable)
	}
	return verdict, true
}

func countPackage(
	check *render.PackageCheck, id advisory.Package, origin install.Origin, verdict vetting.Verdict, isAsked bool,
) {
	switch {
	case !isAsked:
		leaveOut(check, id, origin)
	case verdict.Err != nil:
		check.NotChecked++
		check.Reason = cmp.Or(check.Reason, problem.Describe(verdict.Err))
	default:
		check.Checked++
	}
}

// NoRegistry stands in a [render.PackageCheck] for the packages that are private on every machine.
const NoRegistry = "not from a registry"

func leaveOut(check *render.PackageCheck, id advisory.Package, origin install.Origin) {
	what := NoRegistry
	switch origin {
	case install.PrivateScope, install.OwnName:
		what, _, _ = strings.Cut(id.Name, "/")
	case install.PrivateIndex:
		what = "from a further index"
	}
	check.LeftOut++
	check.Private = lockfile.AddOnce(check.Private, what)
}

// withLearnt adds the malware that the source didn't name, or no longer calls malware.
func withLearnt(found, learnt []advisory.Advisory) []advisory.Advisory {
	for _, old := range learnt {
		isSame := func(a advisory.Advisory) bool {
			return a.Malware && (a.ID == old.ID || slices.Contains(a.Aliases, old.ID))
		}
		if !slices.ContainsFunc(found, isSame) {
			found = append(slices.Clip(found), old)
		}
	}
	return found
}
