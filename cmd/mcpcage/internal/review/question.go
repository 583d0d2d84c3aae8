package review

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// ApproveGrants asks one question about the servers and agents that wait, and approves them on this machine.
// It never writes the lock.
func ApproveGrants(servers []*host.Server, agentNames []string, named bool, confirm Confirm) (*render.Report, error) {
	lock := servers[0].Lock()
	var agents []*host.Agent
	var notes []string
	for _, name := range agentNames {
		a, err := servers[0].Agent(name)
		switch {
		case err != nil && named:
			return nil, err
		case err != nil:
			notes = append(notes, "note: "+err.Error())
		default:
			a.Strict = true // whether a key would be sent depends on where it runs
			agents = append(agents, a)
		}
	}
	waits, err := waitsOf(servers, named)
	if err != nil {
		return nil, err
	}
	report, err := askOnce(lock, waits, agents, "approve-grants", confirm)
	if err != nil {
		return nil, err
	}
	report.Notes = append(report.Notes, notes...)
	return report, nil
}

// waitsOf returns why each server waits. A server that only --strict would hold counts if it is named, or if no other
// waits.
func waitsOf(servers []*host.Server, named bool) ([]*host.WaitError, error) {
	var waits, underStrict []*host.WaitError
	for _, s := range servers {
		s, err := s.With(func(o *host.Options) { o.AsClient = true }).ReadPersonal()
		if err != nil {
			return nil, err
		}
		err = s.Approved()
		mayStart := err == nil
		if mayStart {
			err = s.With(func(o *host.Options) { o.Strict = true }).Approved()
		}
		wait, ok := errors.AsType[*host.WaitError](err)
		switch {
		case ok && mayStart && !named:
			underStrict = append(underStrict, wait)
		case ok:
			waits = append(waits, wait)
		case err != nil:
			return nil, err
		}
	}
	if waits == nil {
		return underStrict, nil
	}
	return waits, nil
}

// AskBeforeUse asks about the whole lock if one of the servers or agents that a command is about to use waits
// for a yes to its grants. command names, for the log, what the person ran.
func AskBeforeUse(
	lock *lockfile.File, servers []*host.Server, agents []*host.Agent, command string, confirm Confirm,
) error {
	var waits []*host.WaitError
	for _, s := range servers {
		if waits == nil {
			waits = host.WaitingInLock(s)
		}
	}
	_, err := askOnce(lock, waits, agents, command, confirm)
	return err
}

// askOnce shows the servers, and those of the agents that wait, asks, and approves exactly what it showed.
func askOnce(
	lock *lockfile.File, waits []*host.WaitError, agents []*host.Agent, command string, confirm Confirm,
) (*render.Report, error) {
	report := &render.Report{Lock: lock.Path()}
	for _, wait := range waits {
		// Its digests would be accepted with nothing to show for them, and a server could fill in the text later.
		_, err := lock.Entry(wait.Server().Name())
		if err != nil && wait.Cause == approval.Tampered {
			return nil, err
		}
		report.Servers = append(report.Servers, waiting(wait))
	}
	agents, err := addWaitingAgents(report, agents)
	if err != nil || len(waits)+len(agents) == 0 {
		return report, err
	}
	if err := confirm(report, grantQuestion); err != nil {
		return nil, err
	}
	var names []string
	for _, wait := range waits {
		if err := wait.Approve(command); err != nil {
			return nil, err
		}
		names = append(names, wait.Server().Name())
	}
	if names != nil {
		slices.Sort(names)
		report.Notes = []string{"approved " + strings.Join(names, ", ") + " on this machine; " + reloaded}
	}
	for _, a := range agents {
		if err := a.Approve(command); err != nil {
			return nil, err
		}
		report.Notes = append(report.Notes, "approved the agent "+a.Name+" on this machine")
	}
	return report, nil
}

// addWaitingAgents adds a row for each agent that waits, and returns those.
func addWaitingAgents(report *render.Report, agents []*host.Agent) (waiting []*host.Agent, err error) {
	for _, a := range agents {
		err := a.Approved()
		wait, waits := errors.AsType[*host.AgentWaitError](err)
		if !waits && err != nil {
			return nil, err
		}
		if !waits {
			continue
		}
		row := a.Describe()
		row.Status, row.Approval = render.Waiting, wait.Reason()
		if wait.Cause == approval.Wider {
			row.Grants = wait.Changes
		}
		report.Agents, waiting = append(report.Agents, row), append(waiting, a)
	}
	return waiting, nil
}

// askFallback asks whether a weaker cage will do. After a yes it returns what was accepted, which somebody who passed
// --yes has not seen yet.
func askFallback(m host.Machine, lack *host.FallbackError, command string, confirm Confirm) ([]string, error) {
	lead, gaps := "mounts can guard the files that exist when a server starts, but a hostile server can then:",
		host.Unprotected
	question, done := "Grant folders that way on this machine?", "approved folder grants without the supervisor"
	if lack.NoDocker != nil {
		lead, gaps = "no server starts unless a self-test passes here, but even then a hostile server can:",
			host.SeatbeltGaps
		question, done = "Use Seatbelt on this machine where Docker can't be used?", "approved Seatbelt"
	}
	shown := &render.Report{Notes: []string{lack.Error(), lead}}
	for _, gap := range gaps {
		shown.Notes = append(shown.Notes, "  - "+gap)
	}
	if err := confirm(shown, question); err != nil {
		return nil, err
	}
	if err := m.ApproveFallback(command, lack); err != nil {
		return nil, err
	}
	return append(shown.Notes, done+" on this machine"), nil
}

// ApproveFallback asks for the fallback to mounts or to Seatbelt, if this machine needs it. It needs no lock.
func ApproveFallback(ctx context.Context, m host.Machine, confirm Confirm) (*render.Report, error) {
	lack, err := m.NeededFallback(ctx)
	if err != nil {
		return nil, err
	}
	if lack == nil {
		return &render.Report{Notes: []string{"this machine has what its cage needs, so there is nothing to approve"}}, nil
	}
	notes, err := askFallback(m, lack, "approve-fallback", confirm)
	return &render.Report{Notes: notes}, err
}

// OfferFallback asks for a fallback if one of the servers would wait for it, and returns what came of it.
func OfferFallback(ctx context.Context, servers []*host.Server, confirm Confirm) (notes []string, err error) {
	m := servers[0].Machine()
	for _, s := range servers {
		if wait := s.SeatbeltWait(); wait != nil {
			return askFallback(m, wait, "approve-grants", confirm)
		}
	}
	approved, err := approval.FallbackApproved(m.StateDir)
	grantsFolder := func(s *host.Server) bool { return sandbox.GrantsFolder(s.Cage()) }
	if err != nil || approved || !slices.ContainsFunc(servers, grantsFolder) {
		return nil, err
	}
	lack, _ := m.MissingSupervisor(ctx) // a machine with no cage at all is told so when a server starts
	if lack == nil {
		return nil, nil
	}
	return askFallback(m, &host.FallbackError{NoSupervisor: lack}, "approve-grants", confirm)
}

// runAllAsking is runAll, but if jobs fail because they need a fallback, it asks once and runs those again.
// It returns what came of the question.
func runAllAsking(jobs []*job, confirm Confirm, do func(*job) error) (notes []string) {
	before := map[*job]render.Server{}
	for _, j := range jobs {
		before[j] = j.report
	}
	runAll(jobs, do)

	var refused []*job
	var lack *host.FallbackError
	for _, j := range jobs {
		if refusal, ok := errors.AsType[*host.FallbackError](j.err); ok {
			refused, lack = append(refused, j), refusal
		}
	}
	if refused == nil {
		return nil
	}
	notes, err := askFallback(jobs[0].server.Machine(), lack, "lock", confirm)
	if err != nil {
		return nil // each job's own error has the remedy
	}
	for _, j := range refused {
		j.err, j.report = nil, before[j]
	}
	runAll(refused, do)
	return notes
}

// OfferHomes asks about the home that each server may have had before its project moved, and returns what came of it.
// An offer stands unless it is accepted. Where there are several, it only lists them.
func OfferHomes(ctx context.Context, servers []*host.Server, confirm Confirm) (notes []string, err error) {
	for _, s := range servers {
		_, err := host.HomeOf(s)
		offer, isOffered := errors.AsType[*host.HomeOffer](err)
		if !isOffered {
			continue
		}
		home := offer.Homes[0]
		question := problem.Escape(fmt.Sprintf("Give %s the home that %s had in %s, with its logins and data?",
			s.Name(), home.Server, filepath.Dir(home.Lock)))
		if len(offer.Homes) > 1 || confirm(&render.Report{Lock: s.Lock().Path()}, question) != nil {
			notes = append(notes, offer.Notes()...)
			continue
		}
		chosen, err := host.ChooseHome(ctx, s, home.Dir)
		if err != nil {
			return nil, err
		}
		notes = append(notes, chosen.Notes...)
	}
	return notes, ctx.Err()
}

// ApproveWaiting is like [ApproveGrants], but asks only about what can't run without a yes. It returns what came of it.
func ApproveWaiting(
	lock *lockfile.File, servers []*host.Server, agents []*host.Agent, confirm Confirm,
) (notes []string, err error) {
	var waits []*host.WaitError
	for _, s := range servers {
		asClient := s.With(func(o *host.Options) { o.AsClient = true })
		if wait, ok := errors.AsType[*host.WaitError](asClient.Approved()); ok {
			waits = append(waits, wait)
		}
	}
	report, err := askOnce(lock, waits, agents, "doctor", confirm)
	if err != nil {
		return nil, err
	}
	return report.Notes, nil
}
