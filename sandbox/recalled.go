package sandbox

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// On a machine where auto ends at landlock, runc and Docker would each take tens of milliseconds to fail at every
// start. So their failures are kept in the cache. The built-in runtime still makes a quick test, so a machine that
// allows namespaces again has the stronger cage at once.

// failureLifetime bounds how long a repair goes unnoticed that describeMachine doesn't see.
const failureLifetime = 24 * time.Hour

type failureRecord struct {
	Machine  string
	Time     time.Time
	Failures []*RuntimeError
}

func (c Config) failureFile() string { return filepath.Join(c.CacheDir, "failed-runtimes.json") }

// recallFailures returns those that auto need not try again. A probe, as doctor makes, tries everything.
func (c Config) recallFailures() []*RuntimeError {
	if !c.anyRuntime() || c.probe || c.CacheDir == "" {
		return nil
	}
	var record failureRecord
	data, err := localfs.ReadFile(c.failureFile())
	if err != nil || json.Unmarshal(data, &record) != nil || slices.Contains(record.Failures, nil) {
		return nil
	}
	if record.Machine != describeMachine() || time.Since(record.Time).Abs() > failureLifetime {
		return nil
	}
	return record.Failures
}

// recordFailures takes the runtime that auto has ended at, and what failed before it.
func (c Config) recordFailures(used Runtime, failures []*RuntimeError, wereRecalled bool) {
	switch {
	case !c.anyRuntime() || c.CacheDir == "":
	case used != Landlock && (wereRecalled || c.probe):
		_ = os.Remove(c.failureFile())
	case used == Landlock && !wereRecalled:
		_ = store.WriteJSON(c.failureFile(), failureRecord{describeMachine(), time.Now(), failures}) // or starts are slower
	}
}

// describeMachine changes with a boot, a container or a user, and when a container engine's daemon starts.
func describeMachine() string {
	boot, _ := localfs.ReadFile("/proc/sys/kernel/random/boot_id")
	container, _ := localfs.Readlink("/proc/self/ns/mnt")
	groups, _ := os.Getgroups()
	host := os.Getenv("DOCKER_HOST")
	parts := []any{string(boot), container, os.Geteuid(), groups, host, os.Getenv("DOCKER_CONTEXT")}
	for _, socket := range []string{
		strings.TrimPrefix(host, "unix://"), "/var/run/docker.sock", os.Getenv("XDG_RUNTIME_DIR") + "/docker.sock",
		filepath.Join(Home(), ".docker/desktop/docker.sock"),
	} {
		if info, err := localfs.Stat(socket); err == nil {
			parts = append(parts, info.ModTime().UnixNano())
		}
	}
	return store.Name(parts...)
}
