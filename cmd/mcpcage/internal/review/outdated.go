package review

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// Outdated compares the servers' pins with what is published today. It starts and installs nothing.
func Outdated(ctx context.Context, servers []*host.Server) (*render.Updates, error) {
	lock := servers[0].Lock()
	report := &render.Updates{Lock: lock.Path(), Servers: make([]render.Update, len(servers))}
	_, release := install.SharedCatalog() // so that npm starts once for all servers
	defer release()
	servers[0].Machine().LookUpSoon(ctx, servers...)
	host.InParallel(servers, func(i int, s *host.Server) {
		defer s.Progress("")
		report.Servers[i] = outdated(ctx, s)
	})

	checks := mapped(report.Servers, func(u render.Update) *render.PackageCheck { return u.Advisories })
	report.Notes = render.AdvisoryNotes(checks...)
	commands := slices.DeleteFunc(mapped(report.Servers, func(u render.Update) string { return u.Command }),
		func(command string) bool { return command == "" })
	if len(commands) == 1 {
		report.Command = commands[0]
	} else if len(commands) > 1 && len(servers) == len(lock.Names()) {
		report.Command = strings.Trim(servers[0].LockCommand(latestWords(servers[0])), "`")
	}
	return report, ctx.Err()
}

// latestWords spells the command that takes the releases which outdated has shown.
func latestWords(s *host.Server) string {
	if age := s.Machine().MinAge; age != nil {
		return "lock --latest --min-age " + problem.ShellWord(age.String())
	}
	return "lock --latest"
}

func latestCommand(s *host.Server) string { return s.Command(latestWords(s) + " --name") }

func outdated(ctx context.Context, s *host.Server) render.Update {
	move := s.Code().Unmoved()
	_, err := s.Entry()
	if err != nil { // the command may name a version that was never pinned
		move.Pinned = render.Release{}
	} else if move.Kind == "git" {
		err = s.Approved()
	}
	if _, waits := errors.AsType[*host.WaitError](err); waits {
		err = problem.New("git would use your credentials, and the server has not been approved on this machine").
			Hint("review it with %s", s.LockCommand("approve --grants"))
	}
	if err == nil {
		code := s.Code()
		code.Vets = true
		move, err = findMove(ctx, s, code, true)
	}
	u := move.Update
	if err != nil {
		u.Status, u.Problem = render.Unchecked, problem.Describe(err)
	} else if u.Status == render.Outdated {
		u.Command = strings.Trim(latestCommand(s), "`")
	}
	u.Advisories, _ = s.Code().Advisories(ctx) // which fails only once ctx has ended
	return u
}
