package review

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// preview reports the contents as the lock would hold them, and returns their servers, allowed as they are shown.
func (p *pull) preview(c *contents) (jobs []*job, agent *host.Agent, err error) {
	for _, e := range c.entries {
		j := newJob(p.machine, p.opened.File, e.Name, e.Server, p.progress)
		j.server = j.server.WithPins(host.PinsOf(e))
		j.report.Status, j.report.Definitions = render.Locked, e.Definitions
		j.permit = j.server.Agreed()
		if err := checkShareable(j.server); err != nil {
			return nil, nil, err
		}
		jobs = append(jobs, j)
	}
	settleNames(p.opened.File, jobs)
	for i, j := range jobs {
		c.entries[i].Server = j.server.Config()
	}
	draft, err := lockfile.OpenDraft(p.Path)
	if err == nil {
		err = c.store(draft)
	}
	if err != nil {
		return nil, nil, err
	}
	result, err := draft.Result()
	if err != nil {
		return nil, nil, err
	}
	for _, j := range jobs {
		if err := j.showPulled(result); err != nil {
			return nil, nil, err
		}
		p.out.Report.Servers = append(p.out.Report.Servers, j.report)
	}
	if c.agentName == "" {
		return jobs, nil, nil
	}
	agent, err = p.machine.Agent(result, c.agentName)
	if err != nil {
		return nil, nil, err
	}
	row := agent.Describe()
	row.Status = render.Waiting // which shows its prompt
	if old, err := p.machine.MemoryOf(p.opened.File).ReadAgent(c.agentName); err == nil {
		row.Grants = approval.CompareAgents(approval.KeysOf(old), approval.KeysOf(agent.Config))
	}
	p.out.Agents = []render.Agent{row}
	if !agent.AtProvider() { // said again at the end, since a long prompt scrolls its row out of sight
		const warning = "LOOK AT %s: your %s, if you have one, goes to %s, which is not its provider's own address"
		p.out.Notes = []string{fmt.Sprintf(warning, agent.Name, row.Key, agent.Config.BaseURL)}
	}
	return jobs, agent, nil
}

// showPulled moves the job's server to the lock as it would be, and reports how it differs from what it replaces.
func (j *job) showPulled(result *lockfile.File) error {
	s := j.server
	old, _ := s.Lock().Entry(s.Name())
	var before approval.Snapshot
	j.report.Status = render.Added
	waited := false
	if config, err := s.Lock().Server(s.Name()); err == nil {
		j.report.Status, before = render.Changed, s.Memory().Snapshot(s.Name(), config)
		waited = s.WithConfig(config).Approved() != nil
	}
	s, err := s.In(result)
	if err != nil {
		return err
	}
	entry, err := s.Entry()
	if err != nil {
		return err
	}
	j.server, j.permit, j.byPerson = s, s.Agreed(), true
	j.secrets = slices.Concat(s.Config().Secrets, s.Config().RemoteSecrets())
	j.compareEntries(old, entry, false)
	s.Describe(&j.report)
	changes := approval.Compare(before, s.Memory().Snapshot(s.Name(), s.Config()))
	addsSource := func(c lockfile.GrantChange) bool { return c.Key == "from" && c.Old == "" }
	j.report.Grants = slices.DeleteFunc(changes, addsSource)
	// What it replaces may itself be wider than was approved, and a yes would cover that.
	if wait, ok := errors.AsType[*host.WaitError](s.Approved()); ok && waited {
		j.report.Grants = wait.Changes
	}
	if old != nil {
		j.report.Grants = append(j.report.Grants, swaps(old.Packages, entry.Packages)...)
		if len(j.report.Grants)+len(j.report.Changes) == 0 && j.publisherChange == nil {
			j.report.Status = render.OK
		}
	}
	// What the publisher has passed over, the puller has yet to see.
	j.report.Findings = j.findingsWith(nil)
	j.showPublisherChange()
	if len(s.Config().Suppress) > 0 {
		j.note("the publisher suppresses findings, which are shown here all the same")
	}
	if len(entry.Packages) > 0 {
		j.note("the server's packages are the publisher's files, " +
			"and are not compared with those of the same names on npm or PyPI")
	}
	for _, rule := range entry.Policy.Rules {
		if rule.Reason != "" && strings.HasPrefix(rule.ID, "pulled/") {
			j.notef("the server's rule %s tells the model, or you: %s", rule.ID, rule.Reason)
		}
	}
	j.noteUnusableGrants()
	j.noteUnset()
	j.noteExposure()
	return nil
}

func (j *job) noteUnusableGrants() {
	s := j.server
	for i, grant := range slices.Concat(s.Config().Read, without(s.Config().Write, sandbox.IsBesideCode)) {
		path := s.Memory().Resolve(grant)
		if !exists(path) {
			j.note("the server is granted " + grant + ", which here is " + path + " and doesn't exist; " +
				"create it before the server starts")
			continue
		}
		err := sandbox.CheckGrant(s.Cage(), path, i >= len(s.Config().Read))
		if err != nil && !s.Config().Uncaged {
			j.note("the server can't start here: " + err.Error())
		}
	}
}

// followsLink reports whether a grant leads elsewhere than it says.
func (j *job) followsLink() bool {
	s := j.server
	return slices.ContainsFunc(slices.Concat(s.Config().Read, s.Config().Write), func(grant string) bool {
		return s.Memory().Resolve(grant) != filepath.Clean(expandFrom(s.Lock().Root(), grant))
	})
}

// hasRelativePaths reports whether what a server gets depends on the project folder.
func hasRelativePaths(s lockfile.Server) bool {
	isRelative := func(grant string) bool { return !filepath.IsAbs(host.Expand(grant, ".")) }
	namesRoot := func(text string) bool { return strings.Contains(text, "${root}") }
	return slices.ContainsFunc(slices.Concat(s.Read, s.Write), isRelative) ||
		slices.ContainsFunc(slices.Concat(s.Command, s.Env), namesRoot)
}

// anchor has a server's relative paths start at the working folder, as those of a run line do. The personal lock's own
// folder can't be granted.
func (p *pull) anchor(e *lockfile.Entry) error {
	mayNamePaths := func(r lockfile.Rule) bool { return len(r.Match.Args)+len(r.Match.ResourceURI) > 0 }
	if slices.ContainsFunc(e.Policy.Rules, mayNamePaths) {
		return problem.New("%s has paths and rules that are relative to its project folder, "+
			"so the personal lock can't hold it", p.Ref).
			Hint("add the reference to a project's mcp.lock with `mcpcage pull %s`, and use `mcpcage proxy`", p.Ref)
	}
	paths, err := newSpeller(p.opened.Root(), true)
	if err != nil {
		return err
	}
	c := &e.Server
	var granted []string
	grant := func(name string) string {
		path := expandFrom(p.folder, name)
		granted = append(granted, path)
		return paths.grant(path, false)
	}
	// A word is a path if it leads into a grant, and is spelled as one or exists.
	word := func(text string) string {
		flag, value := launcher.CutFlag(lockfile.ExpandRoot(text, p.folder))
		path := filepath.Join(p.folder, value)
		isInside := slices.ContainsFunc(granted, func(dir string) bool {
			_, inside := store.Below(path, dir)
			return inside
		})
		isPath := exists(path) || strings.HasPrefix(value, ".") || slices.Contains(granted, path) ||
			strings.Contains(value, "/") && exists(filepath.Dir(path))
		if c.Image == "" && value != "" && !filepath.IsAbs(host.Expand(value, "")) && isInside && isPath {
			value = path
		}
		return paths.portable(flag + value)
	}
	c.Read, c.Write = mapped(c.Read, grant), mapped(c.Write, grant)
	c.MountAt = mapped(c.MountAt, func(entry string) string {
		name, at := lockfile.CutMount(entry)
		return grant(name) + ":" + at
	})
	c.Env = mapped(c.Env, func(entry string) string {
		if name, value, isSet := strings.Cut(entry, "="); isSet {
			return name + "=" + word(value)
		}
		return entry
	})
	own := 0 // the launcher's words
	if code := p.machine.Propose(p.opened.File, e.Name, *c, host.Options{}).Code(); code.IsPackage {
		own = max(0, len(c.Command)-len(code.Request.Args))
	}
	c.Command = slices.Concat(c.Command[:own], mapped(c.Command[own:], word))
	return nil
}
