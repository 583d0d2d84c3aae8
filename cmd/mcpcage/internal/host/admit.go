package host

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// A WaitError says that a server may not start before a person approves it.
type WaitError struct {
	*approval.Hold
	server *Server
}

// Reason says why the server waits. It holds none of the lock's text, which isn't trusted yet.
func (e *WaitError) Reason() string {
	return map[approval.Cause]string{
		approval.Wider:    "mcp.lock grants more than was approved on this machine",
		approval.Unknown:  "the server's grants have not been approved on this machine",
		approval.Unseen:   "the server has not been approved on this machine, which --strict requires",
		approval.Tampered: "the server's entry has changed, and a server can write to mcp.lock",
	}[e.Cause]
}

func (e *WaitError) Error() string {
	return fmt.Sprintf("%q waits for approval: %s", e.server.name, e.Reason())
}

func (e *WaitError) forClient() string { return e.Reason() + "; " + e.command() + " shows the details" }

// command returns the command that approves the server. If others wait too, it names no server, so that one run covers
// them all.
func (e *WaitError) command() string {
	if e.ForGrants() && !e.Overridden && len(othersWaiting(e.server, 1)) > 0 {
		return e.server.LockCommand("approve --grants")
	}
	return e.server.Command("approve --grants")
}

// CanWriteLock reports whether the server is granted its lock by name, or may get its folder without the supervisor.
func CanWriteLock(s *Server) bool {
	mayFallBack, _ := s.mayFallBack() // an error is reported when the server starts
	return slices.ContainsFunc(s.writable(), func(path string) bool {
		_, holdsLock := store.Below(s.lock.AbsPath(), path)
		return path == s.lock.AbsPath() || mayFallBack && holdsLock
	})
}

// Hints returns what is wider, and the remedy.
func (e *WaitError) Hints() (hints []string) {
	for _, c := range approval.Widenings(e.Changes) {
		hints = append(hints, c.String())
	}
	if e.Cause == approval.Tampered {
		hints = append(hints,
			"if you didn't change or pull mcp.lock, restore the file from version control; a server may write "+e.Writable)
	}
	return append(hints, "review the grants with "+e.command()+"; without a terminal, "+
		"`mcpcage lock` and `mcpcage verify` take --yes")
}

// Memory returns what this machine remembers of the server's lock.
func (s *Server) Memory() *approval.Memory { return s.machine.MemoryOf(s.lock) }

// Snapshot returns the server's keys as they would take effect now.
func (s *Server) Snapshot() approval.Snapshot {
	v := s.Variables()
	return s.Memory().Snapshot(s.name, s.config).WithStored(v.fromStore()).WithOverride(v.overrides(s.config.Env))
}

func (s *Server) wait(hold *approval.Hold, err error) error {
	if hold != nil && err == nil {
		return &WaitError{hold, s}
	}
	return err
}

// Approved returns a *WaitError if the server would have to wait. It changes nothing.
func (s *Server) Approved() error {
	return s.wait(s.Memory().Check(s.name, s.Snapshot(), s.options.Strict))
}

// ApprovedByPerson reports whether the server would start under --strict.
func (s *Server) ApprovedByPerson() bool {
	return s.With(func(o *Options) { o.Strict = true }).Approved() == nil
}

// Admit returns the server's permit if this machine has approved its keys, or else a *WaitError.
// The entry must be intact.
func (s *Server) Admit() (approval.Permit, error) {
	if _, err := s.Entry(); err != nil {
		return approval.Permit{}, err
	}
	return s.AdmitKeys()
}

// AdmitKeys is like Admit, for a server whose entry is about to be captured again.
func (s *Server) AdmitKeys() (approval.Permit, error) {
	permit, hold, err := s.Memory().Admit(s.name, s.Snapshot(), s.options.Strict)
	return permit, s.wait(hold, err)
}

// Agreed returns the permit for the server's keys as they are now, which a person has just typed or seen.
func (s *Server) Agreed() approval.Permit { return approval.Agreed(s.name, s.Snapshot()) }

// Agreed returns the permit for the server as it was when it began to wait, once a person has said yes to that.
func (e *WaitError) Agreed() approval.Permit { return approval.Agreed(e.server.name, e.Now) }

// Remember approves the permit's keys on this machine, with the server's pins and definitions as lock has them.
func (s *Server) Remember(permit approval.Permit, lock *lockfile.File, byPerson bool) error {
	memory := s.machine.MemoryOf(lock)
	err := memory.Remember(permit, byPerson)
	if err == nil {
		memory.Unmark(s.name, s.writable())
	}
	return err
}

func (s *Server) writable() (paths []string) {
	for _, grant := range slices.Concat(s.config.Write, s.personal.Write) {
		paths = append(paths, s.Memory().Resolve(grant))
	}
	return paths
}

// beforeStart checks again at each start, since a server can change where a link leads.
func (s *Server) beforeStart(permit approval.Permit) error {
	if !permit.IsFor(s.name) {
		return s.named(approval.ErrNoPermit)
	}
	memory := s.Memory()
	if !permit.Covers(s.Snapshot()) {
		if err := s.Approved(); err != nil {
			return err
		}
	}
	for _, path := range slices.Concat(s.personal.Read, s.personal.Write) {
		now := memory.Resolve(path)
		if now != filepath.FromSlash(lockfile.ExpandRoot(path, s.lock.Root())) {
			return problem.New("%q: your personal grant %s now leads to %s", s.name, path, now).
				Hint("run `mcpcage grant %s --clear`, and grant again what you mean", s.name)
		}
	}
	mayFallBack, err := s.mayFallBack()
	if err != nil {
		return err
	}
	if !mayFallBack {
		memory.EndUnsupervised(s.name, s.writable())
	}
	return memory.MarkWritable(s.name, s.writable(), true)
}

// ForgetWritable drops the marks of paths that the server may no longer write.
func ForgetWritable(s *Server) {
	if s.Approved() == nil {
		s.Memory().Unmark(s.name, s.writable())
	}
}

// A client may cut a long question, and so hide a grant. A question beyond these limits is left to a terminal.
const maxClientLines, maxClientBytes = 40, 4000

// ForGrants reports whether a yes to the server's grants is all that it waits for.
// Otherwise a person must read its definitions too.
func (e *WaitError) ForGrants() bool { return e.Cause == approval.Unknown || e.Cause == approval.Wider }

// Server returns the server that waits.
func (e *WaitError) Server() *Server { return e.server }

// Request returns the server's part of the question.
func (e *WaitError) Request() render.Server {
	s := e.server
	r := render.Server{Status: render.Waiting, Grants: e.Changes}
	r.Request = &render.Request{Keys: e.Now.Keys, Known: e.Cause == approval.Wider, ReadsProject: s.ReadsProject()}
	entry, err := s.entry()
	if err == nil {
		r.Definitions, r.Findings = entry.Definitions, s.Findings(nil, entry.Definitions)
		r.Request.HighFindings = findings.CountHigh(r.Findings)
	}
	s.WithPins(PinsOf(entry)).Describe(&r)
	r.Notes = []string{e.Reason()}
	return r
}

// Approve records and remembers that a person has approved the server as it was when it began to wait.
// command names, for the log, where they were asked.
func (e *WaitError) Approve(command string) error {
	s := e.server
	if err := s.machine.Record(ApprovalRecord(s.lock, s.name, command, e.Reason())); err != nil {
		return err
	}
	return s.Remember(e.Agreed().WithSecrets(e.NewSecrets()), s.lock, true)
}

// othersWaiting returns up to limit other servers of the lock that wait for a yes to their grants.
// The personal lock's servers have nothing to do with each other, so there it returns none.
func othersWaiting(s *Server, limit int) (waits []*WaitError) {
	if s.lock.AbsPath() == sandbox.Resolve(s.machine.PersonalLock(), "/") {
		return nil
	}
	for _, name := range s.lock.Names() {
		if name == s.name || len(waits) == limit {
			continue
		}
		config, _ := s.lock.Server(name) // the lock has just named it
		if wait := waitForGrants(s.machine.Propose(s.lock, name, config, Options{AsClient: true})); wait != nil {
			waits = append(waits, wait)
		}
	}
	return waits
}

func waitForGrants(s *Server) *WaitError {
	s, err := s.ReadPersonal()
	wait, waits := errors.AsType[*WaitError](cmp.Or(err, s.Approved()))
	if !waits || !wait.ForGrants() {
		return nil
	}
	return wait
}

// WaitingInLock returns all that one question should cover, if this server waits for a yes to its grants.
func WaitingInLock(s *Server) []*WaitError {
	wait := waitForGrants(s)
	if wait == nil {
		return nil
	}
	return append([]*WaitError{wait}, othersWaiting(s, math.MaxInt)...)
}

// Question returns what the client should ask its user, or nil if only a terminal will do.
func (s *serving) Question() *monitor.GrantQuestion {
	if !s.waits {
		return nil
	}
	waits := WaitingInLock(s.Server)
	report := render.Report{Lock: s.lock.AbsPath()}
	for _, wait := range waits {
		report.Servers = append(report.Servers, wait.Request())
	}
	text := report.Text(render.Style{})
	if len(waits) == 0 || len(text) > maxClientBytes || strings.Count(text, "\n") > maxClientLines {
		return nil
	}
	return &monitor.GrantQuestion{Text: text, Store: func() error {
		for _, wait := range waits {
			if err := wait.Approve("client"); err != nil {
				return err
			}
		}
		return nil
	}}
}
