package review

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/approval"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render"
)

// ApproveAgents shows the agents that wait, asks, and approves them on this machine. command names, for the log, what the person ran.
func ApproveAgents(agents []*host.Agent, command string, confirm Confirm) (*render.Report, error) {
	report := &render.Report{}
	var waiting []*host.Agent
	for _, a := range agents {
		report.Lock = a.Lock.Path()
		err := a.Approved()
		wait, waits := errors.AsType[*host.AgentWaitError](err)
		if !waits && err != nil {
			return nil, err
		} else if !waits {
			continue
		}
		row := a.Describe()
		if row.Status, row.Approval = render.Waiting, wait.Reason(); wait.Cause == approval.Wider {
			row.Grants = wait.Changes
		}
		report.Agents, waiting = append(report.Agents, row), append(waiting, a)
	}
	if waiting == nil {
		return report, nil
	}
	if err := confirm(report, "Approve this on this machine?"); err != nil {
		return nil, err
	}
	for _, a := range waiting {
		if err := a.Approve(command); err != nil {
			return nil, err
		}
		report.Notes = append(report.Notes, "approved the agent "+a.Name+" on this machine")
	}
	return report, nil
}

// agentNames lists the agents of the base and of lock.
func (b base) agentNames(lock *lockfile.File) []string {
	names := lock.AgentNames()
	if b.lock != nil {
		names = append(names, b.lock.AgentNames()...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// diffAgents reports the agents, among those named if any are, that differ from the base's.
func (b base) diffAgents(ctx context.Context, m host.Machine, lock *lockfile.File, named []string) (rows []render.Agent) {
	for _, name := range b.agentNames(lock) {
		if len(named) > 0 && !slices.Contains(named, name) {
			continue
		}
		a, err := m.Agent(lock, name)
		row, before := a.Describe(), b.agentKeys(ctx, lock, name)
		switch changes := approval.CompareAgents(before, approval.KeysOf(a.Config)); {
		case !slices.Contains(lock.AgentNames(), name):
			row = render.Agent{Name: name, Status: render.Removed}
		case err != nil:
			row.Status, row.Problem = render.Failed, render.NewProblem(err)
		case len(changes) == 0:
			continue
		case before == nil:
			row.Status, row.Grants = render.Added, approval.Widenings(changes)
		case len(approval.Widenings(changes)) > 0:
			row.Status, row.Grants = render.Widened, changes
		default:
			row.Status, row.Grants = render.Changed, changes
		}
		rows = append(rows, row)
	}
	return rows
}

// agentKeys is nil if the base has no such agent.
func (b base) agentKeys(ctx context.Context, lock *lockfile.File, name string) approval.AgentKeys {
	if b.lock == nil || !slices.Contains(b.lock.AgentNames(), name) {
		return nil
	}
	a, _ := b.lock.Agent(name) // one that lacked a server had its keys all the same
	if a.PromptFile != "" {
		text, _ := git(ctx, lock, "cat-file", "blob", b.commit+":"+path.Join(path.Dir(RepositoryPath(lock)), a.PromptFile)) // or else it counts as new
		a.Prompt = approval.PlainPrompt(text)
	}
	return approval.KeysOf(a.WithDefaults())
}
