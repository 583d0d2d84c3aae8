package clients

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/installed"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// FixOptions are the flags of protect --fix of the same names.
type FixOptions struct {
	Names                 []string
	Writable, MoveSecrets bool
	Yes                   bool
	Egress                []string // each SERVER=HOST
	InstallScripts        []string // each SERVER=PACKAGE
}

// A step cages one entry, or moves the secrets of a caged entry.
type step struct {
	*adoption
	row  *row
	lock string
	// stored holds the values that go in the store, by their names there, and moved the variables that they were.
	stored  map[string]string
	moved   []string
	to      launch
	scripts []string // the packages that --install-scripts names
	// again is the command that would take this step once more, without its hosts and install scripts.
	again string
	// onlyRepairs says that the entry changes, but nothing in mcp.lock does.
	onlyRepairs bool
}

// A Plan is what protect --fix would do.
type Plan struct {
	survey *Survey
	steps  []*step
}

// IsEmpty reports whether there is nothing to do.
func (p *Plan) IsEmpty() bool { return len(p.steps) == 0 }

// Plan works out each change. It starts nothing. An entry that can't be caged gets the reason.
func (s *Survey) Plan(ctx context.Context, o FixOptions) (*Plan, error) {
	s.fixing = true
	names := slices.Clone(o.Names)
	for _, given := range o.Egress {
		name, _, ok := strings.Cut(given, "=")
		names = append(names, name)
		if !ok {
			return nil, problem.New("--egress has %q, which names no server", given).Hint("write it as SERVER=HOST[:PORT]")
		}
	}
	for _, given := range o.InstallScripts {
		name, _, ok := strings.Cut(given, "=")
		names = append(names, name)
		if !ok {
			return nil, problem.New("--install-scripts has %q, which names no server", given).Hint("write it as SERVER=PACKAGE")
		}
	}
	if err := s.checkNames(names); err != nil {
		return nil, err
	}
	p, stored := &Plan{survey: s}, map[string]string{}
	for _, r := range s.Servers {
		if len(o.Names) > 0 && !slices.Contains(o.Names, r.Name) {
			continue
		}
		next, err := s.planStep(ctx, r, o, stored)
		if next.adoption == nil && r.needsRepair() {
			next.adoption, next.onlyRepairs = &adoption{entry: r.entry}, true
		}
		switch {
		case err != nil:
			r.leaveUnchanged(err)
		case next.adoption != nil:
			p.steps = append(p.steps, &next)
		}
	}
	for lock, adoptions := range byLock(p.steps) {
		review.Preview(s.machine, lock, adoptions)
	}
	p.dropFailed(func(next *step) error { return next.prepareEntry(s.machine) })
	return p, nil
}

// leaveUnchanged notes why an entry stays as it is.
func (r *row) leaveUnchanged(err error) {
	r.fail(err)
	r.Error.Message = "left as it was: " + r.Error.Message
}

func (s *Survey) planStep(ctx context.Context, r *row, o FixOptions, stored map[string]string) (next step, err error) {
	e := r.entry
	next = step{row: r, lock: e.file.lock(s.machine), stored: map[string]string{}, again: s.fixLine(o)}
	switch {
	case r.obstacle != nil:
		return next, r.obstacle
	case r.bare:
		next.adoption, err = e.adopt(adoptOptions{
			writable: o.Writable, unattended: o.Yes, locked: lockedText(next.lock, serverName(e.name)),
		})
		if err == nil {
			next.Name = s.distinctName(e, next.Name)
			err = next.checkOpenProject(ctx)
		}
		if err != nil {
			return next, err
		}
	case len(r.servers) == 1 && !r.servers[0].IsRemote() && e.obstacle == nil:
		server := r.servers[0]
		if o.Writable && len(server.Config().Read) > 0 {
			r.Notes = append(r.Notes, "the server was caged before, so --writable changes nothing; run "+
				lockLine(server.Lock().Path(), server.Name(), "--write PATH"))
		}
		next.lock, next.adoption = server.Lock().Path(), &adoption{entry: e, Adoption: review.Adoption{Name: server.Name()}}
		next.Edit.Values = map[string]string{}
		for _, v := range e.env {
			if name, ok := strings.CutPrefix(v.name, host.EnvPrefix); ok {
				next.variables = append(next.variables, variable{name, v.value})
				next.Edit.Values[name], _ = e.guess(v.value)
			}
		}
	case len(r.servers) == 1 && o.MoveSecrets && len(r.Secrets) > 0:
		r.Notes = append(r.Notes, "the secrets stay in the entry; to move them, "+
			"run `mcpcage unwrap "+problem.ShellWord(r.Name)+"` and then this command again")
		return next, nil
	default:
		return next, nil
	}
	next.Edit.Egress = append(next.Edit.Egress, valuesFor(r.Name, o.Egress)...)
	next.scripts = valuesFor(r.Name, o.InstallScripts)
	next.Edit.InstallScripts = append(next.Edit.InstallScripts, next.scripts...)
	next.Edit.TakesProposal, next.Edit.Unattended = true, o.Yes
	next.Edit.AboveProject = e.file.isAbove
	if o.MoveSecrets {
		err = next.planMoves(ctx, s.machine, stored)
	}
	if !r.bare && len(next.moved)+len(next.Edit.Egress)+len(next.scripts) == 0 {
		next.adoption = nil
	}
	return next, err
}

// fixLine spells protect --fix with the flags that apply to every entry.
func (s *Survey) fixLine(o FixOptions) string {
	line := "protect --fix"
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				line += " " + flag + " " + problem.ShellWord(value)
			}
		}
	}
	add("--config", s.search.Configs...)
	add("--client", s.search.Clients...)
	add("--project", s.search.Project)
	if o.Writable {
		line += " --writable"
	}
	if o.MoveSecrets {
		line += " --move-secrets"
	}
	return line
}

// valuesFor returns a server's values among those of a flag that takes SERVER=VALUE.
func valuesFor(server string, given []string) (values []string) {
	for _, pair := range given {
		if name, value, _ := strings.Cut(pair, "="); name == server {
			values = append(values, value)
		}
	}
	return values
}

// checkOpenProject is for an entry that its client starts in whichever project is open. If its line means other
// code in the working folder than elsewhere, no single pin is right.
func (a *adoption) checkOpenProject(ctx context.Context) error {
	if a.Edit.Dir != os.DevNull || a.Edit.Command == nil || a.file.client.project == nil {
		return nil
	}
	command := a.Edit.Command[launcher.Split(a.Edit.Command).Program:]
	here, anywhere := install.Launch{Command: command, Dir: resolved(".")}, install.Launch{Command: command}
	found, err := here.ProjectProgram()
	if err == nil && found.Path != "" && !found.Published {
		return problem.New("in this project the entry runs %s, and elsewhere a registry's package", found.Path).
			Hint("move the entry to the project's config; for the registry's package, add @latest to its name")
	}
	if err == nil && anywhere.CheckOrigin(ctx, nil) == nil { // or else locking reports that
		err = here.CheckOrigin(ctx, nil)
	}
	return err
}

// lockedText returns the words, the address and the headers of a server in a lockfile, if it is there.
func lockedText(path, name string) []string {
	lock, err := lockfile.Load(path)
	if err != nil {
		return nil
	}
	c, _ := lock.Server(name)
	return slices.Concat(c.Command, []string{c.URL}, c.Settings()["headers"])
}

// planMoves never replaces a stored value: all projects share the names, so a name that is taken gets a prefix.
func (s *step) planMoves(ctx context.Context, m host.Machine, stored map[string]string) error {
	for _, v := range s.variables {
		hasPlaceholder := s.literal(v.value) != v.value || strings.Contains(v.value, "${")
		if hasPlaceholder || !s.isSecret(v.name, v.value) && s.Edit.URL == "" {
			continue
		}
		name := variableName(v.name)
		for n := 1; ; n++ {
			value, taken := stored[name]
			if !taken {
				var err error
				value, taken, err = m.Store().Get(ctx, name)
				if err != nil {
					return err
				}
			}
			if !taken || value == v.value {
				break
			}
			name = variableName(s.name+strings.TrimPrefix(strconv.Itoa(n), "1")) + "_" + variableName(v.name)
		}
		stored[name], s.stored[name], s.Edit.Values[name] = v.value, v.value, v.value
		s.moved = append(s.moved, v.name)
		s.Edit.MovesSecrets = true
		if s.Edit.URL != "" {
			s.renameSecret(v.name, name)
			continue
		}
		s.Edit.Env = slices.DeleteFunc(s.Edit.Env, func(entry string) bool { return entry == v.name })
		s.Edit.Secrets = append(s.Edit.Secrets, name)
		if name != v.name {
			s.Edit.Env = append(s.Edit.Env, v.name+"=${"+name+"}")
		}
	}
	return nil
}

// prepareEntry works out the new entry, once the server has its name, and tries the edit.
func (s *step) prepareEntry(m host.Machine) (err error) {
	if s.row.bare {
		s.to, err = s.proxyLaunch(m, s.moved)
	} else {
		s.to, _ = s.repaired()
		s.to.env = slices.DeleteFunc(slices.Clone(s.env), func(v variable) bool {
			return slices.Contains(s.moved, strings.TrimPrefix(v.name, host.EnvPrefix))
		})
	}
	if err != nil {
		return err
	}
	s.dropOwnPaths()
	if s.row.bare {
		s.warnOfEnvFiles()
	}
	return s.rewrite(s.file.doc.Clone(), s.to)
}

// byLock groups the steps' adoptions by the path of their lockfile.
func byLock(steps []*step) map[string][]*review.Adoption {
	groups := map[string][]*review.Adoption{}
	for _, s := range steps {
		if !s.onlyRepairs {
			groups[s.lock] = append(groups[s.lock], &s.Adoption)
		}
	}
	return groups
}

// dropFailed takes out the steps whose server can't be locked, or that fail at next.
func (p *Plan) dropFailed(next func(*step) error) {
	p.steps = slices.DeleteFunc(p.steps, func(s *step) bool {
		lockFailed := s.Err != nil
		if !lockFailed {
			s.Err = next(s)
		}
		if s.Err != nil {
			s.fail(s.Err)
		}
		if lockFailed && s.Edit.URL == "" { // its hints may name flags that protect lacks
			s.row.Error.Hints = append(s.row.Error.Hints, cmp.Or(s.echoedHint(), s.lockHint()))
		}
		return s.Err != nil
	})
}

func (s *step) fail(err error) {
	s.row.leaveUnchanged(err)
	if s.Edit.URL != "" { // which may have been refused for a stand-in
		s.row.Error.Hints = slices.Concat(s.notes, s.row.Error.Hints)
	}
}

func lockLine(lock, name, rest string) string {
	return "`mcpcage lock --lock " + problem.ShellWord(lock) + " --name " + name + " " + rest + "`"
}

// lines spells a launch for a diff. They are made from values and not from the file's text, where a secret could be
// spelled in any way.
func (e *entry) lines(l launch) (lines []string) {
	hide := e.hider()
	if l.command == e.command && slices.Equal(l.args, e.args) {
		l.command, l.args = e.shown()
	}
	quoted := make([]string, len(l.args))
	for i, arg := range l.args {
		quoted[i] = strconv.Quote(hide(arg))
	}
	lines = []string{fmt.Sprintf("command: %q", hide(l.command)), "args: [" + strings.Join(quoted, ", ") + "]"}
	if l.address != nil {
		lines = nil
	}
	for _, s := range l.address {
		lines = append(lines, fmt.Sprintf("%s: %q", strings.TrimSuffix(s.key+"."+s.member, "."), hide(s.value)))
	}
	if l.sandboxed {
		lines = append(lines, sandboxKey+": true")
	}
	for _, v := range l.env {
		if e.isPrivate(v) && !slices.Contains(ownFolders, v.name) {
			v.value = hidden
		}
		lines = append(lines, fmt.Sprintf("env.%s: %q", v.name, hide(v.value)))
	}
	for _, setting := range []variable{{"envFile", l.envFile}, {"cwd", l.cwd}} {
		if setting.value != "" {
			lines = append(lines, fmt.Sprintf("%s: %q", setting.name, setting.value))
		}
	}
	return lines
}

// addMissing adds the lines that the other side of a diff lacks.
func addMissing(answer *render.Answer, tone render.Tone, sign string, lines, other []string) {
	for _, line := range lines {
		if !slices.Contains(other, line) {
			answer.Add(tone, sign+"   "+line)
		}
	}
}

// Answer shows each entry's change, and what its server will be granted.
func (p *Plan) Answer() *render.Answer {
	answer, shown := &render.Answer{}, ""
	for _, s := range p.steps {
		if s.file.path != shown {
			shown = s.file.path
			answer.Add(render.Plain, "--- "+tildePath(shown)+" ("+s.file.client.name+")")
		}
		answer.Add(render.Plain, fmt.Sprintf("@@ %s, line %d", s.name, s.node.Line))
		before, after := s.lines(s.launch), s.lines(s.to)
		addMissing(answer, render.Bad, "-", before, after)
		addMissing(answer, render.Good, "+", after, before)
		if s.onlyRepairs {
			continue
		}
		hide, c := s.hider(), s.Report.Config
		answer.Add(render.Plain, hide(fmt.Sprintf("    in %s as %s: %s", tildePath(s.lock), s.Name, render.Grants(c))))
		notes := slices.Concat(s.notes, s.Report.Notes)
		if c.URL != "" {
			notes = append(notes, "locking connects to "+c.URL+"; if that server wants a login, "+
				"you sign in again, since your client's login can't be used")
		}
		namesPath := slices.ContainsFunc(c.Read, func(grant string) bool { return grant != "." })
		if namesPath && s.NamesPath && len(c.Write) == 0 && s.row.bare && !s.writable && !s.HasRecipe {
			notes = append(notes, "the server can write nothing of yours; --writable lets it write the paths that it names")
		}
		if len(s.moved) > 0 {
			notes = append(notes, "moves to the store: "+strings.Join(slices.Sorted(maps.Keys(s.stored)), ", "))
		} else if names, _ := s.clearText(); len(names) > 0 {
			notes = append(notes, "stays in clear text: "+strings.Join(names, ", ")+"; --move-secrets puts that in the store")
		}
		if s.file.project != "" && s.to.command != installed.Name && s.row.bare {
			notes = append(notes, "this mcpcage is not on PATH, so the entry gets a path that a teammate won't have")
		}
		for _, note := range notes {
			answer.Add(render.Plain, "    note: "+hide(note))
		}
		if s.lacksNetwork() {
			answer.Add(render.Warn, "    "+networkWarning+"; add --egress "+problem.ShellWord(s.name+"=HOST")+
				", or allow its host when `mcpcage egress ls` names it")
		}
		for _, warning := range render.Warnings(c) {
			answer.Add(render.Bad, "    WARNING: "+warning)
		}
	}
	for _, r := range p.survey.Servers {
		if r.Error != nil {
			answer.Add(render.Warn, fmt.Sprintf("%s in %s: %s", r.Name, tildePath(r.Config), r.Error.Message))
		}
	}
	answer.Add(render.Plain, "")
	return answer
}
