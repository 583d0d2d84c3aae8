// Package host runs one locked server: it installs and cages it, or connects to it, and joins
// it to a capture or to the monitor.
package host

import (
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox"
)

// A Machine holds the settings that belong to this run, and not to a lock.
type Machine struct {
	Runtime            sandbox.Runtime
	Timeout            time.Duration // see monitor.Config
	StateDir, CacheDir string
	// Prompt, if not nil, lets a capture wait for a login.
	Prompt Prompt
}

// NewMachine finds mcpcage's folders. Clients strip most variables, so the XDG
// ones are not consulted: a terminal and a client would end up in different places.
func NewMachine(r sandbox.Runtime, timeout time.Duration) (Machine, error) {
	state, cache := ".local/state/mcpcage", ".cache/mcpcage"
	switch runtime.GOOS {
	case "darwin":
		state, cache = "Library/Application Support/mcpcage", "Library/Caches/mcpcage"
	case "windows":
		state, cache = "AppData/Local/mcpcage/state", "AppData/Local/mcpcage/cache"
	}
	m := Machine{Runtime: r, Timeout: timeout}
	var err error
	if m.StateDir, err = folder("MCPCAGE_STATE_DIR", state); err != nil {
		return m, err
	}
	m.CacheDir, err = folder("MCPCAGE_CACHE_DIR", cache)
	return m, err
}

// PersonalLock returns the path of the lock that `run` pins in.
func (m Machine) PersonalLock() string { return filepath.Join(m.StateDir, "personal", "mcp.lock") }

// ParsedLocks returns the part of the cache that is for [lockfile.LoadCached].
func (m Machine) ParsedLocks() string { return filepath.Join(m.CacheDir, "locks") }

// LoadToServe reads a lock quickly. What reviews or checks a lock reads all of it afresh.
func (m Machine) LoadToServe(path string) (*lockfile.File, error) {
	return lockfile.LoadCached(path, m.ParsedLocks())
}

func folder(variable, inHome string) (string, error) {
	if dir := os.Getenv(variable); dir != "" {
		return filepath.Abs(dir)
	}
	home := sandbox.Home()
	if home == "" {
		return "", Errorf("there is no home folder").Hint("set HOME, or MCPCAGE_STATE_DIR and MCPCAGE_CACHE_DIR")
	}
	return filepath.Join(home, inHome), nil
}
