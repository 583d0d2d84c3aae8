package host

import (
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
)

// OnlyResourcesDrift reports whether there is drift, and all of it is in the list of resources.
func OnlyResourcesDrift(changes []lockfile.Change) bool {
	isOther := func(c lockfile.Change) bool { return c.Drift() && c.Kind != lockfile.Resource }
	return slices.ContainsFunc(changes, lockfile.Change.Drift) && !slices.ContainsFunc(changes, isOther)
}

func (s *Server) liveResourcesHint() string {
	return "if they are data, run " + s.LockCommand("lock --name "+s.name+" --resources live")
}

// ResourceWarnings says so if a proxy has found that only the server's resources differ from its present entry.
func ResourceWarnings(s *Server) []string {
	entry, err := s.Entry()
	if err != nil {
		return nil
	}
	drift, err := s.Memory().Drift(s.name, approval.Quarantined)
	if err != nil || drift == nil {
		return nil // diff reports a damaged file
	}
	live := entry.Server.Settle(entry.Definitions, drift.Definitions)
	if !OnlyResourcesDrift(lockfile.Compare(entry.Definitions, live)) {
		return nil
	}
	return []string{"the server's resources differed from mcp.lock at " + drift.Seen.Local().Format(time.DateTime) +
		"; " + s.liveResourcesHint()}
}
