// Package folders says where mcpcage keeps its files. Clients strip most variables, so the XDG
// ones are not consulted: a terminal and a client would end up in different places.
package folders

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// ErrNoHome says that neither a home nor a variable names the folders.
var ErrNoHome = errors.New("there is no home folder")

// Find returns the folders for state and for the cache. home may be "".
func Find(home string) (state, cache string, err error) {
	state, cache = ".local/state/mcpcage", ".cache/mcpcage"
	switch runtime.GOOS {
	case "darwin":
		state, cache = "Library/Application Support/mcpcage", "Library/Caches/mcpcage"
	case "windows":
		state, cache = "AppData/Local/mcpcage/state", "AppData/Local/mcpcage/cache"
	}
	if state, err = find("MCPCAGE_STATE_DIR", home, state); err == nil {
		cache, err = find("MCPCAGE_CACHE_DIR", home, cache)
	}
	return state, cache, err
}

func find(variable, home, inHome string) (string, error) {
	if dir := os.Getenv(variable); dir != "" {
		return filepath.Abs(dir)
	}
	if home == "" {
		return "", ErrNoHome
	}
	return filepath.Join(home, inHome), nil
}

// ParsedLocks returns the part of the cache that is for lockfile.LoadCached.
func ParsedLocks(cache string) string { return filepath.Join(cache, "locks") }
