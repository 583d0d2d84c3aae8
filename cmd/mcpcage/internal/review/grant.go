package review

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// Grant adds to a server's personal grants, or with reset, starts them afresh.
func Grant(ctx context.Context, s *host.Server, e Edit, reset bool) (*render.Report, error) {
	paths, err := newSpeller(s.Lock().Root(), true)
	if err != nil {
		return nil, err
	}
	report, err := changePersonal(ctx, s, reset, func(p *lockfile.Grants) error {
		if reset {
			*p = lockfile.Grants{}
		}
		for _, name := range e.Read {
			path := sandbox.BehindShim(paths.absolute(name), s.Lock().Root()) // mise's shims are links to mise
			p.Read = lockfile.AddOnce(p.Read, s.Memory().Resolve(path))
		}
		var folders []string
		for _, name := range e.Write {
			path := s.Memory().Resolve(paths.absolute(name))
			p.Write = lockfile.AddOnce(p.Write, path)
			if strings.HasSuffix(name, "/") {
				folders = append(folders, path+"/")
			}
		}
		p.Env = addVariables(p.Env, e.Env, paths)
		p.Egress = lockfile.AddOnce(p.Egress, e.Egress...)
		p.EgressPrivate = lockfile.AddOnce(p.EgressPrivate, e.EgressPrivate...)
		p.Listen = lockfile.AddOnce(p.Listen, e.Listen...)
		if e.Has("allow_net") {
			p.AllowNet = e.AllowNet
		}
		if e.Has("allow_sensitive_mount") {
			p.AllowSensitiveMount = e.AllowSensitiveMount
		}
		if p.IsZero() {
			return nil
		}
		if folders != nil { // a stored path has no slash, and only with one does the check create a folder such as .cache
			asTyped := *p
			asTyped.Write = folders
			if err := host.CheckPersonal(s.WithPersonal(asTyped)); err != nil {
				return err
			}
		}
		return host.CheckPersonal(s.WithPersonal(*p))
	})
	flags := sharingFlags(e, s.Config())
	if err == nil && len(flags) > 0 && s.Lock().Path() != s.Machine().PersonalLock() {
		report.Notes = append(report.Notes,
			"to share this with your team, run "+s.Command("lock --name", flags...)+" and commit mcp.lock")
	}
	return report, err
}

// sharingFlags spells an edit's grants for `lock`. It leaves out the values of variables, which may be secrets, and
// the variables that the lock has, whose values there would be lost.
func sharingFlags(e Edit, locked lockfile.Server) []string {
	flags := recipes.Flags(lockfile.Grants{
		Read: e.Read, Write: e.Write, Egress: e.Egress, EgressPrivate: e.EgressPrivate,
		AllowSensitiveMount: e.AllowSensitiveMount,
	})
	for _, port := range e.Listen {
		flags = append(flags, "--listen", problem.ShellWord(port))
	}
	for _, entry := range e.Env {
		if name, _, _ := strings.Cut(entry, "="); !host.Declares(locked.Env, name) {
			flags = append(flags, "--env", problem.ShellWord(name))
		}
	}
	if e.AllowNet {
		flags = append(flags, "--allow-net")
	}
	return flags
}

// changePersonal records a change and stores it. A change that takes grants away works for a server that waits, too.
func changePersonal(
	ctx context.Context, s *host.Server, takesAway bool, change func(*lockfile.Grants) error,
) (*render.Report, error) {
	entry, err := s.Entry()
	if err == nil && !takesAway {
		_, err = s.Admit() // or it is unclear what they are given to
	}
	if err != nil {
		return nil, err
	}
	j := &job{server: s, report: render.Server{Status: render.Locked, Definitions: entry.Definitions}}
	if host.WithheldNote(s) != "" {
		j.note("the personal grants of the command that had this name before are dropped")
	}
	err = s.Memory().ChangePersonal(ctx, s.Name(), func(p *lockfile.Grants) error {
		if err := change(p); err != nil {
			return err
		}
		j.server = s.WithPersonal(*p)
		return s.Machine().Record(host.ApprovalRecord(s.Lock(), s.Name(), "grant", "the server's personal grants were set"))
	})
	if err == nil && takesAway {
		host.ForgetWritable(j.server)
	}
	j.noteExposure()
	j.noteProjectExposure(s)
	return j.describe("personal grants hold on this machine only, and " + s.Lock().Path() + " is unchanged"), err
}

// AllowHosts grants the hosts of an edit on this machine, or with save, in the lock. Nothing is captured, and a running
// server goes on.
func AllowHosts(ctx context.Context, s *host.Server, e Edit, save bool) (*render.Report, error) {
	if s.IsRemote() {
		return nil, host.NotCaged(s)
	}
	if s.Config().AllowNet || s.Config().Uncaged {
		return nil, problem.New("%q has the whole network already", s.Name()).
			Hint("to limit its network, run `mcpcage lock --name %s --sandbox --no-allow-net --egress HOST`", s.Name())
	}
	if !save {
		return Grant(ctx, s, e, false)
	}
	if s.Lock().Path() == s.Machine().PersonalLock() {
		return nil, problem.New("the hosts of %q come from its `mcpcage run` line", s.Name()).
			Hint("leave out --save, or add --egress to that line")
	}
	if _, err := s.Admit(); err != nil {
		return nil, err
	}
	entry, _ := s.Entry() // Admit has checked it
	byPerson := s.ApprovedByPerson()

	c := s.Config()
	c.Egress = lockfile.AddOnce(c.Egress, e.Egress...)
	c.EgressPrivate = lockfile.AddOnce(c.EgressPrivate, e.EgressPrivate...)
	before, s := s, s.WithConfig(c)
	j := &job{server: s, permit: s.Agreed(), byPerson: byPerson}
	j.report = render.Server{Status: render.Locked, Definitions: entry.Definitions}
	j.noteProjectExposure(before)
	written, err := j.rewrite(entry.Definitions, "egress-allow", "the server may reach "+strings.Join(e.Egress, ", "))
	if err != nil {
		return nil, err
	}
	report := j.describe(s.Lock().Path() + " lists those hosts already")
	report.Written = written
	if written {
		report.Notes = []string{"wrote " + s.Lock().Path() + "; " + reloaded + "; review it and commit it"}
	}
	return report, nil
}

// RemoveHosts takes personal hosts away.
func RemoveHosts(ctx context.Context, s *host.Server, hosts []string) (*render.Report, error) {
	return changePersonal(ctx, s, true, func(p *lockfile.Grants) error {
		for _, entry := range hosts {
			same := func(own string) bool { return slices.Equal(parseHosts(own), parseHosts(entry)) }
			if !slices.ContainsFunc(p.Egress, same) {
				return problem.New("%s is not among this machine's hosts for %q, so nothing was removed", entry, s.Name()).
					Hint("%s lists the hosts; to remove a locked host, edit mcp.lock", s.Command("show"))
			}
			p.Egress, p.EgressPrivate = slices.DeleteFunc(p.Egress, same), slices.DeleteFunc(p.EgressPrivate, same)
		}
		return nil
	})
}

func parseHosts(entry string) []lockfile.Host {
	return lockfile.Server{Egress: []string{entry}}.HostRules().Allow
}
