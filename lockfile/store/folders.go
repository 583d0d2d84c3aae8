package store

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/mcpcage/mcpcage/render/problem"
)

// A Place is a folder or file at the top of the state folder. Its name is a part of the stored formats.
type Place string

// All that mcpcage keeps in the state folder.
const (
	Approvals       Place = "approvals"        // what a person has agreed to, by lockfile
	AuditLog        Place = "audit"            // a file for each day
	AuditCheckpoint Place = "audit.checkpoint" // the log's latest signature
	AuditLock       Place = "audit.lock"
	AuditKeys       Place = "keys"
	Backups         Place = "backups"      // of clients' configs
	BaseImages      Place = "base-images"  // the digests of default images
	Blocked         Place = "blocked"      // files and programs that servers lacked
	Calls           Place = "calls"        // that wait for a yes from a terminal
	Drift           Place = "drift"        // definitions that wait for approve
	Drafts          Place = "drafts"       // which temporary files in grants the servers wrote
	Egress          Place = "egress"       // hosts that servers were refused
	Grants          Place = "grants"       // personal grants
	Homes           Place = "homes"        // servers' kept homes
	LinuxBuilds     Place = "linux"        // of mcpcage itself, for Docker on other systems
	Logins          Place = "logins"       // sign-ins that are under way
	Malware         Place = "malware.json" // the packages that look-ups have found to be malware
	Personal        Place = "personal"     // the lockfile of mcpcage run
	Program         Place = "bin"          // the copy of mcpcage that entries name after npx
	Running         Place = "run"          // the specs of running cages
	Secrets         Place = "secrets"
	SelfTests       Place = "self-tests" // how each runtime did in its last one
	Share           Place = "share"      // the publisher's key, and pinned keys
	Taint           Place = "taint"      // sessions' marks
	Zones           Place = "zones"      // copies of time zones, for images
)

// In returns the path of the place in a state folder, or of a file below it.
func (p Place) In(stateDir string, below ...string) string {
	return filepath.Join(append([]string{stateDir, string(p)}, below...)...)
}

// Find returns the folders for state and for the cache. home may be "".
//
// It ignores the XDG variables. Clients strip those, so a terminal and a client would use different folders.
func Find(home string) (state, cache string, err error) {
	state, cache = ".local/state/mcpcage", ".cache/mcpcage"
	switch runtime.GOOS {
	case "darwin":
		state, cache = "Library/Application Support/mcpcage", "Library/Caches/mcpcage"
	case "windows":
		state, cache = "AppData/Local/mcpcage/state", "AppData/Local/mcpcage/cache"
	}
	state, err = find("MCPCAGE_STATE_DIR", home, state)
	if err == nil {
		cache, err = find("MCPCAGE_CACHE_DIR", home, cache)
	}
	return state, cache, err
}

func find(variable, home, inHome string) (string, error) {
	if dir := os.Getenv(variable); dir != "" {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return "", err
		}
		return dir, makePrivate(dir)
	}
	if home == "" {
		return "", problem.New("there is no home folder").Hint("set HOME, or MCPCAGE_STATE_DIR and MCPCAGE_CACHE_DIR")
	}
	return filepath.Join(home, inHome), nil
}

// ParsedLocks returns the part of the cache that is for lockfile.LoadCached.
func ParsedLocks(cache string) string { return filepath.Join(cache, "locks") }
