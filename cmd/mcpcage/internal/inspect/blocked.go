package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/install"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// addBlocked lists what each server was refused in the last week and still lacks, the latest first.
// A server chooses what it tries, so that fails no check.
func addBlocked(checkup *render.Checkup, servers []*host.Server) {
	for i, s := range servers {
		for _, b := range blocksOf(s) {
			checkup.Servers[i].Blocked = append(checkup.Servers[i].Blocked, b.Blocked)
		}
	}
}

// addSkipped lists the packages that lack what their install scripts make. A server may never use such a package, so
// it fails the checkup only once a call has needed a missing addon.
func addSkipped(ctx context.Context, checkup *render.Checkup, servers []*host.Server) {
	for i, s := range servers {
		saved, _ := lack.Load(s.Machine().StateDir, s.Lock().AbsPath(), s.Name()) // blockedPaths reports the error
		of := &checkup.Servers[i]
		for _, p := range s.Code().Skipped(ctx) {
			missed := lack.Lack{Kind: supervisor.Unbuilt, Path: p.Name}
			seen := slices.IndexFunc(saved, func(l lack.Saved) bool { return l.Lack == missed })
			detail, remedy := s.DescribeSkipped(p)
			switch hints := []string{remedy}; {
			case p.Addon == install.UnbuiltAddon && seen >= 0:
				of.Checks = append(of.Checks, render.Check{Name: "addon", Detail: detail, Hints: hints})
				of.OK, checkup.OK = false, false
			case p.Addon == install.UnbuiltAddon:
				of.Blocked = append(of.Blocked, render.Blocked{Detail: detail, Hints: hints, Time: time.Now().UTC()})
			case seen >= 0:
				of.Blocked = append(of.Blocked, render.Blocked{Detail: detail, Hints: hints, Time: saved[seen].Time})
			}
		}
	}
}

type block struct {
	render.Blocked
	remedy host.Remedy
}

func blocksOf(s *host.Server) []block {
	if s.IsRemote() || s.Config().Uncaged {
		return nil
	}
	blocks := slices.Concat(blockedPaths(s), blockedHosts(s))
	slices.SortStableFunc(blocks, func(a, b block) int { return b.Time.Compare(a.Time) })
	return blocks
}

// offerBlocked asks about each grant that would lift one of a server's blocks, and stores a yes as `grant` does.
// It returns the server with its new grants, and what came of each yes.
func offerBlocked(
	ctx context.Context, s *host.Server, ask func(question string) error,
) (_ *host.Server, notes []string, _ error) {
	// offer reports whether the server got the grant.
	offer := func(question string, r host.Remedy) bool {
		if ask(question) != nil || ctx.Err() != nil {
			return false
		}
		var e review.Edit
		g := r.Grants
		e.Read, e.Write, e.Listen, e.Egress, e.EgressPrivate = g.Read, g.Write, g.Listen, g.Egress, g.EgressPrivate
		e.AllowSensitiveMount = g.AllowSensitiveMount
		_, err := review.Grant(ctx, s, e, false)
		if err == nil {
			s, err = s.ReadPersonal()
		}
		allowed, _, _ := strings.Cut(r.Text, ".\n")
		if err != nil {
			notes = append(notes, "not granted: "+problem.Describe(err).Message)
		} else {
			notes = append(notes, "granted on this machine only: "+allowed)
		}
		return err == nil
	}
	asked := map[string]bool{}
	isNew := func(b block) bool { return !b.remedy.Grants.IsZero() && !asked[fmt.Sprint(b.remedy.Grants)] }
	var leading lockfile.Grants // those after which the server may need more
	for ctx.Err() == nil && s.Approved() == nil {
		blocks := blocksOf(s) // again, since a grant may lift several, and changes what the next one exposes
		i := slices.IndexFunc(blocks, isNew)
		if i < 0 {
			break
		}
		b := blocks[i]
		asked[fmt.Sprint(b.remedy.Grants)] = true
		if g := b.remedy.Grants; offer(b.question(s.Name()), b.remedy) && b.remedy.MayLeadOn() {
			leading.Egress, leading.Read = append(leading.Egress, g.Egress...), slices.Concat(leading.Read, g.Read, g.Write)
		}
	}
	if !leading.IsZero() && ctx.Err() == nil {
		if r := s.RemedyAfter(ctx, leading); r.Text != "" {
			offer(s.Name()+host.NextQuestion+r.Consequences()+"Allow that on this machine?", r)
		}
	}
	if len(leading.Egress) > 0 && ctx.Err() == nil {
		if r := s.RemedyForEdits(); r.Text != "" {
			offer(s.Name()+" has a tool that edits files, and can't change the project's.\n"+r.Consequences()+
				"Allow that on this machine?", r)
		}
	}
	return s, notes, ctx.Err()
}

// question is escaped.
func (b block) question(server string) string {
	text := fmt.Sprintf("%s  %s: %s\n", b.Time.Local().Format(time.DateTime), server, problem.Escape(b.Detail))
	return text + b.remedy.Consequences() + "Allow that on this machine?"
}

func unreadable(err error) []block {
	d := problem.Describe(err)
	return []block{{Blocked: render.Blocked{Detail: d.Message, Hints: d.Hints, Time: time.Now().UTC()}}}
}

func blockedPaths(s *host.Server) (blocked []block) {
	saved, err := lack.Load(s.Machine().StateDir, s.Lock().AbsPath(), s.Name())
	if err != nil {
		return unreadable(err)
	}
	judge := s.Judge()
	for _, l := range judge.Outstanding(saved) {
		if l.Kind == supervisor.Unbuilt { // see addSkipped
			continue
		}
		deed, remedy := s.DescribeLack(judge, l.Lack)
		if r, isMet := s.RemedyForOwnFiles(l.Lack); isMet || s.IsListedSince(l.Lack) {
			continue
		} else if r.Text != "" {
			remedy = "to let it keep data there, run " + s.Command("grant", "--write", problem.ShellWord(r.Grants.Write[0]))
		}
		item := render.Blocked{Detail: "the server " + deed, Hints: []string{remedy}, Time: l.Time}
		offered := s.RemedyForLack(judge, l.Lack)
		if r := s.RemedyForKubeconfig(l.Lack); r.IsSignIn {
			offered = r
		}
		blocked = append(blocked, block{item, offered})
	}
	return blocked
}

func blockedHosts(s *host.Server) (blocked []block) {
	all, err := egress.AllAttempts(s.Machine().StateDir)
	if err != nil {
		return unreadable(err)
	}
	for _, f := range all {
		for _, a := range f.Hosts {
			e := a.Event()
			if f.Lock != s.Lock().AbsPath() || f.Server != s.Name() || host.NowAllows(s, e) {
				continue
			}
			if s.HasListenedOn(e.Host) || s.IsKubectlFallback(e.Host) { // the cause is listed with its own remedy
				continue
			}
			item := render.Blocked{Detail: host.DescribeEgressFailure(e), Time: a.Time}
			if remedy := host.EgressRemedy(s, e); remedy != "" {
				item.Hints = []string{remedy}
			}
			blocked = append(blocked, block{item, s.RemedyForHost(e)})
		}
	}
	return blocked
}
