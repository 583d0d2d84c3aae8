// Package review implements the commands with which a person decides what a server may be and do: lock, verify, diff,
// approve, grant, run, push and pull.
//
// Most of them take the same steps for each server, whose state a job holds:
//
//  1. Plan: apply an [Edit], which is what the person typed, to the server's keys.
//  2. Admit: get a permit. Keys that were just typed count as approved; anything else that is wider than this machine
//     has approved goes to a [Confirm], in one question for all servers.
//  3. Capture: start the servers in parallel, and list their definitions.
//  4. Compare: report how keys, pins and definitions differ from a version of the lock.
//  5. Store: record the approval in the audit log, write the lock, and remember the approval on this machine.
//
// A failure goes in that server's part of the [render.Report], and the other servers go on. Starting a server is left
// to package host, and printing to the caller.
package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// A job is one server being captured, with its part of the report.
type job struct {
	server *host.Server
	report render.Server
	err    error // once set, nothing more is done

	permit      approval.Permit
	secrets     []string              // the entries of secrets that a person has typed or seen
	byPerson    bool                  // what it is allowed was typed or approved by a person
	adopted     *Edit                 // of a server from a client's config
	launch      *install.Launch       // the line that was typed or imported, if there is one
	recorded    *lockfile.Definitions // what an imported lock held
	egress      host.EgressFailures   // of its captures
	unstable    []lockfile.Change     // between its two captures
	clientWaits bool                  // for the capture, as at the first use of a run line
	unapproved  *host.Server          // see verifyRestricted
	move        *host.Move            // under --latest
	steadied    []string              // what [job.captureNew] has changed, for a person

	publisherChange   *findings.Finding // that the server's pins bring
	publisherAccepted string            // the key of the one that a person said yes to
}

func newJob(m host.Machine, lock *lockfile.File, name string, config lockfile.Server, progress host.Progress) *job {
	return &job{server: m.Propose(lock, name, config, host.Options{Progress: progress})}
}

func jobsFor(servers []*host.Server) []*job {
	return mapped(servers, func(s *host.Server) *job { return &job{server: s} })
}

// runAll runs the jobs in parallel. A job's failure goes in its own report.
func runAll(jobs []*job, do func(*job) error) {
	host.InParallel(jobs, func(_ int, j *job) {
		defer j.server.Progress("")
		err := j.err
		if err == nil {
			err = do(j)
		}
		j.server.Describe(&j.report)
		j.showPublisherChange()
		if err != nil {
			j.fail(err)
		}
	})
}

func (j *job) fail(err error) {
	j.err = err
	j.report.Status, j.report.Problem = render.Failed, problem.Describe(err)
	j.report.Definitions, j.report.Changes = nil, nil
	if m := j.move; m != nil && m.Newest != m.Pinned && !j.report.PinsMoved() { // or else the heading says so
		j.report.Notes = lockfile.AddOnce(j.report.Notes, "tried to move from "+m.Pinned.String()+" to "+m.Newest.String())
	}
	j.showMalware()
}

// admit gets the server's permit, if this machine has approved its keys.
func (j *job) admit() (err error) {
	j.permit, err = j.server.Admit()
	return err
}

// list starts the server, and puts in the report its definitions and how it was caged.
// locked is what the definitions are expected to be, or nil.
func (j *job) list(ctx context.Context, locked *lockfile.Definitions) error {
	if err := j.publisherHolds(); err != nil {
		return err
	}
	c, err := j.server.Capture(ctx, j.permit, locked)
	r := &j.report
	r.Notes = lockfile.AddOnce(r.Notes, c.Notes...)
	if j.unapproved == nil { // or else it would offer hosts that the lock has already
		j.egress = j.egress.With(c.Egress...)
		r.Tried = j.egress.Unlisted()
	}
	if err == nil {
		r.Definitions, r.Runtime, r.Unenforced = c.Definitions, c.Runtime, c.Unenforced
		r.Engine, r.Gaps, r.WhyWeaker = c.Engine, c.Gaps, c.WhyWeaker
	}
	return err
}

func (j *job) note(text string) { j.report.Notes = append(j.report.Notes, text) }

func (j *job) notef(format string, args ...any) { j.note(fmt.Sprintf(format, args...)) }

// noteUnset comes before any drift: which variables are set can change what a server lists.
func (j *job) noteUnset() {
	if unset := j.server.Variables().Unset(); len(unset) > 0 {
		j.note("declared in env but not set here, which can change what the server lists: " + strings.Join(unset, ", "))
	}
	for _, name := range j.server.Variables().MissingSecrets() {
		j.note(host.MissingSecretHint(name))
	}
}

func (j *job) compare(locked *lockfile.Definitions) {
	j.report.Changes = j.changes(locked, j.report.Definitions)
	j.report.Findings = j.server.Findings(locked, j.report.Definitions)
}

func (j *job) changes(locked, live *lockfile.Definitions) []lockfile.Change {
	changes, redact := lockfile.Compare(locked, live), j.server.Variables().Redact
	for i := range changes {
		c := &changes[i]
		c.Name = redact(c.Name)
		for k := range c.Fields {
			c.Fields[k].New = redact(c.Fields[k].New)
		}
	}
	return changes
}

// reloaded ends a note about a change that needs no restart.
const reloaded = "running proxies reload the change"

func hasJob(jobs []*job, name string) bool {
	return slices.ContainsFunc(jobs, func(j *job) bool { return j.server.Name() == name })
}

// without returns a copy of the list that lacks the items to drop.
func without[T any](list []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), drop)
}

// mapped returns what convert makes of each item.
func mapped[T, U any](list []T, convert func(T) U) (converted []U) {
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}

// policyNotes points out the rules that can never match, since a typo in a deny rule lets calls through.
func policyNotes(lock *lockfile.File) []string {
	return mapped(policy.Warnings(lock.Policy(), lock), func(w policy.Warning) string { return "note: " + w.String() })
}

// describe returns the report of a command about this job alone.
func (j *job) describe(notes ...string) *render.Report {
	j.server.Describe(&j.report)
	report := newReport(j.server.Lock(), []*job{j})
	report.Notes = notes
	return report
}

func newReport(lock *lockfile.File, jobs []*job) *render.Report {
	servers := mapped(jobs, func(j *job) render.Server { return j.report })
	return &render.Report{Lock: lock.Path(), Source: lock, Servers: servers}
}

// commit changes the lock at path, and approves on this machine the jobs that change says it has stored. The audit
// log gets each approval, with the command and the reason, before the file is written.
func commit(
	path, command, reason string, change func(*lockfile.Draft) ([]*job, error),
) (result *lockfile.File, written bool, err error) {
	var stored []*job
	// The file is read again, since someone may have changed it while servers were captured or a person was asked.
	written, err = lockfile.Update(path, func(fresh *lockfile.Draft) (err error) {
		stored, err = change(fresh)
		if err == nil {
			result, err = fresh.Result()
		}
		if err != nil || len(stored) == 0 {
			return err
		}
		var records []audit.Record
		for _, j := range stored {
			records = append(records, host.ApprovalRecord(result, j.server.Name(), command, reason))
		}
		return stored[0].server.Machine().Record(records...)
	})
	for _, j := range stored {
		if err == nil {
			err = j.server.Remember(j.permit.WithSecrets(j.secrets), result, j.byPerson)
		}
	}
	return result, written, err
}

// forgetDrift drops what waits for approve, once the lock has the server's present definitions.
func (j *job) forgetDrift() {
	j.server.Memory().ForgetDrift(j.server.Name(), approval.Shown, approval.Quarantined)
}

// captureOf returns what the lock stores of a server's code and definitions.
func captureOf(pins host.Pins, defs *lockfile.Definitions) lockfile.Capture {
	return lockfile.Capture{
		Packages: pins.Packages, Publisher: pins.Publisher, ImageDigest: pins.ImageDigest, Definitions: defs,
	}
}
