package clients

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
)

// An Offer asks a person whether a server may have what it tried to use. The question is escaped.
type Offer func(question string) bool

func lockBackups(ctx context.Context, m host.Machine) (release func(), err error) {
	return store.Lock(ctx, store.Backups.In(m.StateDir, "lock"))
}

// Apply locks each server, which proves that it starts in its cage, and only then rewrites its entry. It returns how
// the configs stand afterwards.
func (p *Plan) Apply(ctx context.Context, offer Offer, progress host.Progress) (*Survey, error) {
	m := p.survey.machine
	release, err := lockBackups(ctx, m)
	if err != nil {
		return nil, err
	}
	defer release()
	const maxStarts = 4 // a server that stops at the first thing that it lacks shows one more at each start
	for i, steps := 1, slices.Clone(p.steps); len(steps) > 0; i++ {
		for lock, adoptions := range byLock(steps) {
			review.Adopt(ctx, m, lock, adoptions, progress)
		}
		steps = slices.DeleteFunc(steps, func(s *step) bool {
			return i == maxStarts || ctx.Err() != nil || !s.offerRefused(offer) && !s.offerEchoed(offer)
		})
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, s := range p.steps {
		s.describe()
		p.survey.noteCage(s.Report)
		p.survey.started = append(p.survey.started, s.Report)
	}
	p.dropFailed(func(s *step) error {
		for _, name := range slices.Sorted(maps.Keys(s.stored)) {
			if _, err := m.Store().Set(ctx, name, s.stored[name], ""); err != nil {
				return err
			}
		}
		if err := s.prepareEntry(m); err != nil { // its name may have been taken meanwhile
			return err
		}
		return s.provideCommand(m)
	})

	backups := map[string]string{}
	for _, f := range p.survey.files {
		steps := slices.DeleteFunc(slices.Clone(p.steps), func(s *step) bool { return s.file != f })
		if len(steps) == 0 {
			continue
		}
		backup, err := rewriteAll(m, f.place, steps)
		for _, s := range steps {
			switch {
			case err != nil:
				s.fail(fmt.Errorf("the config can't be written: %w", err))
			case s.Err != nil:
				s.fail(s.Err)
			default:
				s.row.Fixed, backups[f.path] = true, backup
			}
		}
	}
	return p.survey.resurvey(backups), nil
}

// offerRefused asks about the hosts that the server tried, and the paths that it lacked if it didn't start.
// It reports whether the server got any.
func (s *step) offerRefused(offer Offer) (isGranted bool) {
	if len(s.Report.Tried) > 0 {
		question := s.name + " tried to reach " + strings.Join(s.Report.Tried, ", ")
		if s.ReadsProject {
			question += "; " + render.ProjectExposure
		}
		if offer(problem.Escape(question) + ". Allow that?") {
			s.Edit.Egress, isGranted = append(s.Edit.Egress, s.Report.Tried...), true
		}
	}
	leadsOn := isGranted
	refused, _ := errors.AsType[host.RefusedError](s.Err)
	for _, r := range refused {
		question := problem.Escape(s.name) + " didn't start, and was refused a path.\n" + r.Consequences()
		if isGranted && len(s.Edit.Egress) > 0 {
			question += "    The server could send what it reads to the hosts that you have allowed.\n"
		}
		if r.IsOwnData || offer(question+"Allow that?") {
			e, g := &s.Edit, r.Grants
			e.Read, e.Write = append(e.Read, g.Read...), append(e.Write, g.Write...)
			e.Egress, e.EgressPrivate = append(e.Egress, g.Egress...), append(e.EgressPrivate, g.EgressPrivate...)
			isGranted, leadsOn = true, leadsOn || len(s.Report.Tried) == 0 && r.MayLeadOn()
		}
	}
	lookedThere := problem.Escape(s.name) + " looked in the project folder as it started.\n" + s.Project.Consequences()
	if s.Project.Text != "" && offer(lookedThere+"Allow that?") {
		s.Edit.Read, isGranted = append(s.Edit.Read, s.Project.Grants.Read...), true
	}
	question := problem.Escape(s.name) + host.NextQuestion + s.Next.Consequences() + "Allow that?"
	if leadsOn && s.Next.Text != "" && offer(question) {
		s.Edit.Egress = append(s.Edit.Egress, s.Next.Grants.Egress...)
	}
	return isGranted
}

// describe notes what a person should know of a server that was started.
func (s *step) describe() {
	s.row.Tried = s.Report.Tried
	if s.Err == nil {
		s.row.Notes = slices.Concat(s.row.Notes, s.warnings, s.Report.Age.Lines())
	}
	s.row.Notes = slices.Concat(s.row.Notes, s.Unbuilt, s.Unproposed)
	if s.Err == nil && !s.SignIn.IsZero() {
		s.row.Notes = append(s.row.Notes, "to let the server use your earlier sign-in, run `mcpcage grant "+s.Name+" "+
			strings.Join(recipes.Flags(s.SignIn), " ")+" --lock "+problem.ShellWord(s.lock)+"`")
	}
	s.row.Notes = append(s.row.Notes, s.triedNotes()...)
	if len(s.Report.Tried) > 0 && s.ReadsProject && s.Err == nil {
		s.row.Notes = append(s.row.Notes, render.ProjectExposure)
	}
	for _, f := range s.Report.Findings {
		if f.Severity == findings.High && f.Suppressed == "" && s.Err == nil {
			s.row.setFindings([]findings.Finding{f})
		}
	}
	if s.Err == nil && s.lacksNetwork() && len(s.Report.Tried) == 0 {
		s.row.Notes = append(s.row.Notes,
			networkWarning+"; when a call fails, `mcpcage egress ls` says how to allow the host")
	}
}

// triedNotes gives the commands for the hosts that the server tried. One that didn't start may need them all at once.
func (s *step) triedNotes() (notes []string) {
	const note = "the server tried to reach %s; if it needs that, run `mcpcage %s`"
	for _, tried := range s.Report.Tried {
		allow := "egress allow " + s.Name + " " + problem.ShellWord(tried) + " --lock " + problem.ShellWord(s.lock)
		notes = append(notes, fmt.Sprintf(note, tried, allow))
	}
	if s.Err != nil && notes != nil {
		hosts, next := strings.Join(s.Report.Tried, ", "), s.Next.Grants.Egress
		if len(next) > 0 {
			hosts += ", and is likely to need " + strings.Join(next, ", ") + " next, going by " + host.NextSource
		}
		return []string{fmt.Sprintf(note, hosts, s.againWith(slices.Concat(s.Report.Tried, next), nil))}
	}
	return notes
}

// againWith spells the command that tries the server again, with more hosts or install scripts than it was given.
func (s *step) againWith(hosts, scripts []string) string {
	line := s.again
	for _, h := range lockfile.AddOnce(slices.Clone(s.Edit.Egress), hosts...) {
		line += " --egress " + problem.ShellWord(s.name+"="+h)
	}
	for _, name := range slices.Concat(s.scripts, scripts) {
		line += " --install-scripts " + problem.ShellWord(s.name+"="+name)
	}
	return line
}

// rewriteAll changes a config as it is now, since its client may have written it while the servers were locked.
func rewriteAll(m host.Machine, at place, steps []*step) (backup string, err error) {
	err = at.update(func(f *file) ([]byte, error) {
		edited, moves := f.doc.Clone(), false
		for _, s := range steps {
			now := f.find(s.path)
			if now == nil || now.problem != nil || !now.same(s.launch) {
				s.Err = errors.New("the entry was changed meanwhile")
				continue
			}
			s.Err = now.rewrite(edited, s.to)
			moves = moves || s.Err == nil && len(s.moved) > 0
		}
		if edited.Text() == f.doc.Text() {
			return nil, nil
		}
		var err error
		if slices.ContainsFunc(steps, func(s *step) bool { return !s.onlyRepairs }) {
			backup, err = f.backUp(m, moves)
		}
		return edited.Bytes(), err
	})
	return backup, err
}

// resurvey reads the configs once more, and keeps what was said of each entry.
func (s *Survey) resurvey(backups map[string]string) *Survey {
	now := look(s.machine, s.places)
	now.fixing, now.Extensions, now.Cages, now.started = true, s.Extensions, s.Cages, s.started
	for i := range now.Configs {
		now.Configs[i].Backup = backups[now.Configs[i].Path]
	}
	for _, r := range now.Servers {
		for _, old := range s.Servers {
			if old.Config == r.Config && slices.Equal(old.entry.path, r.entry.path) {
				r.Fixed, r.Notes, r.Findings, r.Tried = old.Fixed, old.Notes, old.Findings, old.Tried
				if r.Fixed {
					r.Notes = slices.DeleteFunc(r.Notes, func(note string) bool { return slices.Contains(old.untilFixed, note) })
				}
				if r.Error == nil || r.obstacle != nil && old.obstacle != nil {
					r.Error = old.Error
				}
			}
		}
	}
	return now
}

// lockHint says how to lock a server that the plan couldn't. A sensitive location is never offered, so its flags must
// be typed. That line is complete if the server needs none of the client's values.
func (s *step) lockHint() string {
	flags := strings.Join(recipes.Flags(s.SignIn), " ")
	if s.NeedsWritable {
		return "or, to let the server change everything in the file's present folder, run `mcpcage " +
			s.againWith(nil, nil) + " --writable " + problem.ShellWord(s.name) + "`"
	}
	scripts, mayNeedScripts := errors.AsType[host.ScriptsError](s.Err)
	if _, wasRefused := errors.AsType[host.RefusedError](s.Err); wasRefused && !s.SignIn.AllowSensitiveMount {
		hint := "to allow what the server was refused, run `mcpcage " + s.againWith(nil, nil) + " " +
			problem.ShellWord(s.name) + "` on a terminal, which asks about each path"
		if mayNeedScripts {
			hint += "; if that is not the cause, try `mcpcage " + s.againWith(nil, scripts) + "`"
		}
		return hint
	}
	if mayNeedScripts && !s.SignIn.AllowSensitiveMount {
		return "if the server needs those install scripts, run `mcpcage " + s.againWith(nil, scripts) + "`"
	}
	if flags == "" || len(s.variables) > 0 {
		return "to lock the server with other flags, run " + lockLine(s.lock, s.Name, cmp.Or(flags, "FLAGS")+" -- COMMAND") +
			", and then --fix again"
	}
	line := flags + " --"
	for _, word := range s.Edit.Command {
		line += " " + problem.ShellWord(word)
	}
	return "to let the server use your credentials, run " +
		lockLine(s.lock, s.Name, line+" && mcpcage protect --fix "+problem.ShellWord(s.name))
}
