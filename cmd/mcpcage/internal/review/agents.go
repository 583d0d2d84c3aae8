package review

import (
	"errors"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/approval"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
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
