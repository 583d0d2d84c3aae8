// Package host runs the servers and agents of a lock on this machine.
//
// mcp.lock is shared, so it holds only what is the same for everyone: a server's code, grants and definitions. Running
// the server also takes what belongs to one user: approvals, personal grants, secrets, logins, a kept home and the
// cache. A [Machine] says where those are, and [Machine.Resolve] joins them to one entry of the lock. The result is a
// [Server], which never changes. Its [Code] pins and installs what runs, and its [Variables] find and redact values.
//
// No server starts without an [approval.Permit]. [Server.Admit] returns one if this machine has approved the server's
// keys, and a [WaitError] if a person must look first. With a permit, a local server is installed and caged, and a
// remote server is connected to, for one of three purposes:
//
//   - [Server.Capture] lists its definitions, for the commands of package review.
//   - [Start] serves it to a client, behind a proxy that follows changes to the lock.
//   - [Server.Exec] runs another command in its cage.
//
// A failure is told in two ways. A person gets the details, with hints. A client, and so a model, gets a short reason
// with no text that the server or an unapproved lock chose.
package host

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/early"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/monitor/proxy"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/secrets"
)

// A Machine holds the settings that belong to this run, and not to a lock.
type Machine struct {
	Runtime            sandbox.Runtime
	Timeout            time.Duration // see monitor.Config
	StateDir, CacheDir string
	Advisor            *Advisor // nil for no look-ups
	// MinAge, if not nil, takes the place of a lock's minimum age of releases.
	MinAge *lockfile.Age
	// Prompt, if not nil, sends a person to a server's login page, so that a capture can wait for the login.
	Prompt func(server, address string) error
	// Notice, if not nil, is told at once what a server is refused during a capture. The line is not escaped.
	Notice func(line string)
	// Unlisted, if not nil, is told at once of each host that a server lacks during a capture.
	Unlisted func(server, host string)
}

// NewMachine finds mcpcage's folders.
func NewMachine(r sandbox.Runtime, timeout time.Duration) (m Machine, err error) {
	m = Machine{Runtime: r, Timeout: timeout}
	m.StateDir, m.CacheDir, err = store.Find(sandbox.Home())
	m.Advisor = newAdvisor(m)
	return m, err
}

// PersonalLock returns the path of the lock that `run` pins in.
func (m Machine) PersonalLock() string { return store.Personal.In(m.StateDir, "mcp.lock") }

// OpenDraft is [lockfile.OpenDraft], but makes the folder of the personal lock.
func (m Machine) OpenDraft(path string) (*lockfile.Draft, error) {
	if path == m.PersonalLock() {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
	}
	return lockfile.OpenDraft(path)
}

// ParsedLocks returns the part of the cache that is for [lockfile.LoadCached].
func (m Machine) ParsedLocks() string { return store.ParsedLocks(m.CacheDir) }

// LoadToServe reads a lock quickly. What reviews or checks a lock reads all of it afresh.
func (m Machine) LoadToServe(path string) (*lockfile.File, error) {
	return early.LoadCached(path, m.ParsedLocks())
}

// ApprovalRecord returns the audit record for approving a server as a lock has it. command names what the person ran.
// The record must be written before the approval takes effect.
func ApprovalRecord(lock *lockfile.File, name, command, reason string) audit.Record {
	digest, _ := lock.Digests(name)
	return audit.Record{
		Event: audit.Approval, Server: name, Lock: lock.AbsPath(), Digest: digest,
		Decision: "allow", Rule: command, Reason: reason,
	}
}

// Record writes and signs what a command other than a proxy is about to do.
func (m Machine) Record(records ...audit.Record) (err error) {
	log := audit.Open(audit.Folder(m.StateDir))
	for _, r := range records {
		if err == nil {
			err = log.Append(r)
		}
	}
	return cmp.Or(err, log.Close())
}

// cagePaths answers package approval's questions about paths.
type cagePaths struct{}

func (cagePaths) Resolve(grant, root string) string { return sandbox.Resolve(grant, root) }
func (cagePaths) IsSecret(path string) bool         { return sandbox.IsSecret(path) }
func (cagePaths) IsProtected(path string) bool      { return sandbox.IsProtected(path) }
func (cagePaths) IsOutsideScript(command, root string) bool {
	return sandbox.IsOutsideScript(command, root)
}

// MemoryOf returns what this machine remembers of a lock.
func (m Machine) MemoryOf(lock *lockfile.File) *approval.Memory {
	return approval.Open(m.StateDir, lock, cagePaths{})
}

// InParallel calls do for each item and its index, and waits for all.
func InParallel[T any](items []T, do func(int, T)) {
	// Servers mostly wait while they start, so there can be more than there are cores.
	slots := make(chan struct{}, max(8, runtime.GOMAXPROCS(0)))
	var wg sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		wg.Go(func() {
			do(i, item)
			<-slots
		})
	}
	wg.Wait()
}

// NoServers is the error for a lock that has none.
func NoServers(path string) error {
	return problem.New("%s has no servers", path).Hint("add a server with `mcpcage lock --name NAME -- COMMAND...`")
}

// Store returns this machine's secrets.
func (m Machine) Store() secrets.Store { return secrets.Store(m.StateDir) }

// PersonalPolicy returns the path of the file whose rules apply to every lock, or "".
func PersonalPolicy() string {
	if sandbox.Home() == "" {
		return ""
	}
	path := filepath.Join(sandbox.Home(), ".config", "mcpcage", "policy.yaml")
	localfs.TrustTarget(path)
	return path
}

// Places returns what paths in a lock's rules are relative to. lock may be nil.
func Places(lock *lockfile.File) policy.Places {
	if lock == nil {
		wd, _ := os.Getwd()
		return policy.Places{Root: wd, Home: sandbox.Home()}
	}
	return policy.Places{Root: lock.Root(), Home: sandbox.Home()}
}

// LoadPolicies reads the files, and the personal policy if there is one.
func LoadPolicies(paths []string) ([]lockfile.Policy, error) {
	return proxy.LoadPolicies(paths, PersonalPolicy())
}

// KeptToken returns the token of that name in the store. At first use it stores what create returns.
func (m Machine) KeptToken(ctx context.Context, name string, create func() string) (string, error) {
	release, err := store.Lock(ctx, store.Secrets.In(m.StateDir, "serve.lock"))
	if err != nil {
		return "", err
	}
	defer release()
	token, found, err := m.Store().Get(ctx, name)
	if err == nil && !found {
		token = create()
		_, err = m.Store().Set(ctx, name, token, secrets.File) // a service has nobody to unlock a keyring
	}
	return token, err
}
