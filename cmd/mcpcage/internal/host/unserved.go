package host

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A ProxyLine is what a client's entry asked a proxy to serve.
type ProxyLine struct {
	// Lock is the path that was named or found. It is empty if the line needs no lock, as with run.
	Lock        string
	Names       []string
	PolicyFiles []string
}

// The kinds of failure to find the lock of a project's entry. Another lock may be at hand, but is not the entry's.
var (
	ErrNoProjectLock   = errors.New("the project that has its entry has no mcp.lock")
	ErrTwoProjectLocks = errors.New("two projects' configs have its entry, and each project has an mcp.lock of its own")
)

// RestoreProjectLock is the remedy for [ErrNoProjectLock].
const RestoreProjectLock = "put mcp.lock back where `mcpcage protect --fix` made it; " +
	"in git, commit it there and update this checkout"

// WhyUnserved tells a client, and so a model, why a line failed with err and what to do. Nobody has approved the lock,
// and err may quote that or a server. So the text is our own, but for a line number and words of the client's entry.
func (l ProxyLine) WhyUnserved(err error) string {
	reason, remedy := l.diagnose(err)
	return problem.Escape(fmt.Sprintf("This server is not running, because %s. Tell the user, and ask them to %s. "+
		"The client's log for this server has the details. If its tools don't appear after that, reconnect it.",
		reason, remedy))
}

func (l ProxyLine) diagnose(err error) (reason, remedy string) {
	if errors.Is(err, store.ErrState) {
		return "mcpcage's state folder can't be read or written",
			"make that folder writable, or set MCPCAGE_STATE_DIR in the client's entry to one that is"
	}
	if found, isMalware := errors.AsType[*MalwareError](err); isMalware {
		return found.reasonAndRemedy()
	}
	if errors.Is(err, ErrNoProjectLock) {
		return ErrNoProjectLock.Error(), RestoreProjectLock
	}
	if errors.Is(err, ErrTwoProjectLocks) {
		return ErrTwoProjectLocks.Error(), "add --lock, with the absolute path of its mcp.lock, to one of those entries"
	}
	if reason, remedy := l.diagnoseLock(); reason != "" {
		return reason, remedy
	}
	for _, path := range append([]string{""}, l.PolicyFiles...) { // the personal policy is read with any
		if _, err := LoadPolicies(slices.DeleteFunc([]string{path}, func(p string) bool { return p == "" })); err != nil {
			path, _ = filepath.Abs(cmp.Or(path, PersonalPolicy()))
			return "a policy file is missing or not valid",
				"run `mcpcage policy test " + problem.ShellWord(path) + "`, and correct that file"
		}
	}
	if l.Lock == "" {
		return "mcpcage couldn't set it up", "run the command of the client's entry in a terminal, which shows why"
	}
	return "it lacks something on this machine, or the client's entry has a wrong flag", "run " + l.command("doctor")
}

// diagnoseLock returns no reason if the lock can serve the line.
func (l ProxyLine) diagnoseLock() (reason, remedy string) {
	if l.Lock == "" {
		return "", ""
	}
	if info, err := localfs.Stat(l.Lock); err != nil || !info.Mode().IsRegular() {
		return "no mcp.lock was found at " + l.path(),
			"give --lock in the client's entry the right path, or restore the file from version control"
	}
	lock, err := lockfile.Load(l.Lock)
	flaw, isFlaw := errors.AsType[*lockfile.Error](err)
	switch {
	case isFlaw && flaw.Conflict:
		return fmt.Sprintf("mcp.lock has a merge conflict at line %d", flaw.Line),
			"resolve any conflict in the file's upper half, and run " + l.command("lock")
	case err != nil:
		return "mcp.lock is damaged or can't be read",
			"restore the file from version control, or run " + l.command("doctor") + " to see what is wrong"
	case len(lock.Names()) == 0:
		return "mcp.lock has no servers", "add one with " + l.command("lock --name NAME") + ", followed by its command"
	}
	names := l.Names
	if len(names) == 0 {
		names = lock.Names()
	}
	for _, name := range names {
		if !slices.Contains(lock.Names(), name) {
			return fmt.Sprintf("mcp.lock has no server named %.64q", name),
				"see the names with " + l.command("list") + ", and correct or remove the client's entry"
		}
		if _, err := lock.Entry(name); err != nil {
			return "its entry in mcp.lock is stale or damaged",
				"restore the file from version control, or run " + l.command("lock") + " and review the result"
		}
	}
	return "", ""
}

func (l ProxyLine) path() string {
	path, _ := filepath.Abs(l.Lock)
	return problem.ShellWord(path)
}

func (l ProxyLine) command(words string) string {
	return "`mcpcage " + words + " --lock " + l.path() + "`"
}
