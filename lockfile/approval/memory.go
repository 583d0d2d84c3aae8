// Package approval decides whether a server may start on this machine, and remembers what a person has agreed to.
//
// A client approves only the line "mcpcage proxy", and whoever wrote the lockfile decides what runs behind it. So each
// machine keeps a [Memory] of each lockfile, with the [Snapshot] of every version of a server's keys that was approved.
// [Compare] says which changes widen a snapshot. A server that is no wider than an approved version gets a [Permit];
// any other gets a [Hold], which says what to ask.
//
// The memory also has personal grants, drift that waits for approve, and who owns each kept home. Each is a JSON file
// in the state folder, with a version that every later release reads. docs/approvals.md gives the rules.
package approval

import (
	"cmp"
	"context"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// A Cause is why a server waits.
type Cause int

// The causes.
const (
	Wider    Cause = iota // than anything approved
	Unknown               // nothing is approved, and it is granted too much to go without
	Unseen                // no person has approved it, and --strict wants that
	Tampered              // it changed where a server can write
)

// A Hold is what keeps a server from starting.
type Hold struct {
	Cause    Cause
	Now      Snapshot               // what was judged
	Changes  []lockfile.GrantChange // from what was approved
	Writable string                 // the grant that holds the lockfile, if it is Tampered
	// Copy is the path of the lockfile as it was last accepted, if one is kept.
	Copy string
	// Overridden says that it waits only because its client gives it a value; see [Snapshot.WithOverride].
	Overridden bool

	baselines []Snapshot
}

// Without reports whether the server would still wait if it were as after, and the typed changes were approved.
func (h *Hold) Without(after Snapshot, typed []lockfile.GrantChange) bool {
	return h.Cause == Tampered || !slices.ContainsFunc(h.baselines, func(before Snapshot) bool {
		return !slices.ContainsFunc(Widenings(Compare(before, after)), func(c lockfile.GrantChange) bool {
			return !slices.ContainsFunc(typed, func(t lockfile.GrantChange) bool { return t.Key == c.Key && t.New == c.New })
		})
	})
}

// Snapshot returns a server's keys as they would take effect now.
func (m *Memory) Snapshot(name string, s lockfile.Server) Snapshot {
	snapshot := Take(m.lock, name, s, m.Resolve)
	snapshot.cage = m.cage
	return snapshot
}

// Resolve returns where one of the lockfile's grants leads.
func (m *Memory) Resolve(grant string) string {
	return m.cage.Resolve(lockfile.ExpandRoot(grant, m.lock.Root()), m.lock.Root())
}

func (m *Memory) stamp(name string) string {
	s, _ := m.lock.Server(name)
	s.NoState = false // earlier releases left it out, and their stamps must stay valid
	all, code := m.lock.Digests(name)
	policy, audit := m.lock.PolicyFor(name), m.lock.Audit()
	if policy.Rules == nil && reflect.ValueOf(audit).IsZero() {
		return store.Name(s.Settings(), all, code)
	}
	return store.Name(s.Settings(), all, code, policy, audit)
}

// Check returns what keeps the server, as now, from starting, or nil. It changes nothing.
func (m *Memory) Check(name string, now Snapshot, strict bool) (*Hold, error) {
	records, known, err := m.peek()
	if err != nil {
		return nil, err
	}
	return m.judge(records, known, name, now, strict), nil
}

func (m *Memory) judge(records []record, known bool, name string, now Snapshot, strict bool) *Hold {
	h := &Hold{Now: now}
	var passes, byPerson, agreed, seen bool
	personal, _, _ := m.Personal(name, now.Keys) // whoever starts the server reports that error
	with := func(s Snapshot) Snapshot { return s.with(personal, m.lock.Root()) }
	for _, r := range slices.Backward(records) {
		for _, a := range r.Servers[name].Approved {
			h.baselines, seen = append(h.baselines, a.Snapshot), seen || a.ByPerson
			if len(Widenings(Compare(with(a.Snapshot), with(now)))) == 0 {
				passes, byPerson, agreed = true, byPerson || a.ByPerson, agreed || !a.Unasked
			}
		}
	}
	if len(h.baselines) == 0 {
		h.Cause, h.baselines = Unknown, []Snapshot{{}}
		passes, agreed = m.renamed(records, now)
		passes = passes || !known && !now.needsYes() || now.grantsNothing()
	}
	if passes && now.overridden && !agreed {
		h.Cause, h.baselines, h.Overridden, passes = Unknown, []Snapshot{{}}, true, false
	}
	h.Changes = Compare(h.baselines[len(h.baselines)-1], now)
	if h.Cause == Wider && len(Widenings(h.Changes)) == 0 {
		h.Changes = Compare(with(h.baselines[len(h.baselines)-1]), with(now))
	}
	own := records[0].Servers[name]
	if own.Copy != "" {
		h.Copy = m.copyPath(own.Copy)
	}
	if !m.isAsAccepted(records, name) {
		writable, _ := m.exposure(records[0].Settled)
		h.Writable = cmp.Or(own.Suspect, writable)
		if h.Writable != "" {
			h.Cause = Tampered
			return h
		}
	}
	if strict && (passes && !byPerson || !seen) {
		h.Cause, h.Changes, h.Copy = Unseen, Compare(Snapshot{}, now), ""
	} else if passes {
		return nil
	}
	return h
}

// isAsAccepted reports whether a server's entry is the one that was last accepted: in this lockfile, or in the main
// checkout if the server is new to this worktree.
func (m *Memory) isAsAccepted(records []record, name string) bool {
	stamp := m.stamp(name)
	if own := records[0].Servers[name]; own.Stamp != "" {
		return own.Stamp == stamp
	}
	return slices.ContainsFunc(records[1:], func(r record) bool { return r.Servers[name].Stamp == stamp })
}

// renamed reports whether the keys are no wider than those of a server that has left the lockfile,
// and whether that one had more than an unasked first use.
func (m *Memory) renamed(records []record, now Snapshot) (covered, agreed bool) {
	names := m.lock.Names()
	for _, r := range records {
		for name, s := range r.Servers {
			if slices.Contains(names, name) {
				continue
			}
			for _, a := range s.Approved {
				if len(Widenings(Compare(a.Snapshot, now))) == 0 {
					covered, agreed = true, agreed || !a.Unasked
				}
			}
		}
	}
	return covered, agreed
}

// Asked reports whether a proxy has waited for the server under --strict.
func (m *Memory) Asked(name string) bool {
	records, _, err := m.load()
	return err == nil && records[0].Servers[name].Asked
}

// Admit is like Check, but gives a permit to what passes, and remembers it. At a lockfile's first use, it remembers
// each of its servers that passes.
func (m *Memory) Admit(name string, now Snapshot, strict bool) (Permit, *Hold, error) {
	hold, err := m.admit(name, now, strict)
	if hold != nil || err != nil {
		return Permit{}, hold, err
	}
	return Agreed(name, now), nil, nil
}

func (m *Memory) admit(name string, now Snapshot, strict bool) (hold *Hold, err error) {
	records, known, err := m.peek()
	if err != nil {
		return nil, err
	}
	hold = m.judge(records, known, name, now, strict)
	own, asks := records[0].Servers[name], hold != nil && hold.Cause == Unseen
	_, over := m.exposure(records[0].Settled)
	if known && !over && (!asks || own.Asked) && (hold != nil || own.Stamp == m.stamp(name)) {
		return hold, nil
	}
	err = m.update(func(records []record, known bool) {
		hold = m.judge(records, known, name, now, strict)
		// What passes by an approval doesn't become one, or small steps could add up to a large one.
		hasApproval := func(r record) bool { return len(r.Servers[name].Approved) > 0 }
		if hold == nil && known && !slices.ContainsFunc(records, hasApproval) {
			_, agreed := m.renamed(records, now)
			m.accept(records, name, approved{Snapshot: now, Unasked: !agreed})
		}
		if hold == nil {
			tighten(records, name, now)
		}
		own := records[0].Servers[name]
		own.Asked = own.Asked || asks
		if hold == nil {
			own.Stamp, own.Copy, own.Suspect = m.stamp(name), store.Name(m.lock.Text()), ""
		}
		records[0].Servers[name] = own
	})
	return hold, err
}

// Approve remembers that the server may run as now, and as the lockfile has it.
func (m *Memory) Approve(name string, now Snapshot, byPerson bool) error {
	return m.update(func(records []record, _ bool) {
		m.accept(records, name, approved{now.withEarlierStored(records[0].Servers[name].Approved), byPerson, !byPerson})
	})
}

func (m *Memory) accept(records []record, name string, a approved) {
	tighten(records, name, a.Snapshot)
	for i, r := range records {
		s := r.Servers[name]
		s.Approved = slices.DeleteFunc(s.Approved, func(old approved) bool {
			same := old.Code == a.Code && reflect.DeepEqual(old.Keys, a.Keys)
			a.ByPerson = a.ByPerson || same && old.ByPerson
			a.Unasked = a.Unasked && (!same || old.Unasked)
			return same
		})
		s.Approved = append(s.Approved[max(0, len(s.Approved)+1-maxApproved):], a)
		if i == 0 {
			s.Stamp, s.Copy, s.Suspect = m.stamp(name), store.Name(m.lock.Text()), ""
		}
		r.Servers[name] = s
	}
}

// update changes the records with other processes excluded. change is told whether there were any.
func (m *Memory) update(change func(records []record, known bool)) error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	release, err := store.Lock(ctx, store.Approvals.In(m.stateDir, "lock"))
	if err != nil {
		return err
	}
	defer release()
	if err := m.bindPersonal(ctx); err != nil {
		return err
	}
	records, known, err := m.load()
	if err != nil {
		return err
	}
	change(records, known)
	for _, name := range m.lock.Names() {
		if s, _ := m.lock.Server(name); !known && len(records[0].Servers[name].Approved) == 0 {
			if now := m.Snapshot(name, s); m.judge(records, false, name, now, false) == nil {
				m.accept(records, name, approved{Snapshot: now, Unasked: true})
			}
		}
	}
	if !known {
		m.acceptFirstAgents(records)
	}
	m.settle(&records[0])
	if err := m.keepCopies(records[0]); err != nil {
		return err
	}
	for i, r := range slices.Backward(records) {
		if err := store.WriteJSON(m.recordPath(m.ids[i]), r); err != nil {
			return err
		}
	}
	return nil
}

// settle notes which servers changed while the lockfile was writable, once it no longer is. Later changes are then
// free.
func (m *Memory) settle(r *record) {
	writable, over := m.exposure(r.Settled)
	if !over {
		return
	}
	for _, name := range m.lock.Names() {
		if s := r.Servers[name]; s.Stamp != m.stamp(name) {
			s.Suspect = writable
			r.Servers[name] = s
		}
	}
	r.Settled = time.Now()
}

func (m *Memory) copyPath(name string) string {
	return store.Approvals.In(m.stateDir, m.ids[0], name)
}

// keepCopies keeps the versions of the lockfile that r names, so that a later change can be shown.
func (m *Memory) keepCopies(r record) error {
	named := map[string]bool{}
	for _, s := range r.Servers {
		named[s.Copy] = true
	}
	kept, _ := localfs.ReadDir(m.copyPath(""))
	for _, entry := range kept {
		if !named[entry.Name()] {
			_ = os.Remove(m.copyPath(entry.Name()))
		}
		delete(named, entry.Name())
	}
	if current := store.Name(m.lock.Text()); named[current] {
		return store.Write(m.copyPath(current), []byte(m.lock.Text()))
	}
	return nil
}
