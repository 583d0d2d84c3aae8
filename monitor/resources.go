package monitor

import (
	"fmt"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
)

// changedResources is what the last comparison found of a locked list of resources. It is empty under
// on_drift = "warn", where only the log tells of drift.
type changedResources struct {
	gone    []string // the URIs, which are left out of the list
	differs bool
	isTold  bool // a tool's result has had the note since the list began to differ
}

// noteResources takes in a comparison that the server has passed.
func (m *Monitor) noteResources(changes []lockfile.Change) {
	var now changedResources
	for _, c := range changes {
		if c.Kind != lockfile.Resource || m.entry.Server.OnDrift == lockfile.DriftWarn {
			continue
		}
		now.differs, now.isTold = true, m.resources.isTold
		if c.Op == lockfile.Removed {
			now.gone = append(now.gone, c.Name)
		}
	}
	if !slices.Equal(now.gone, m.resources.gone) {
		m.announce(resourcesChanged)
	}
	m.resources = now
}

// takeResourcesNote returns the note about changed resources if this call's result is to have it, or else "".
func (m *Monitor) takeResourcesNote(c *call) string {
	if c.method != "tools/call" || !m.resources.differs || m.resources.isTold {
		return ""
	}
	m.resources.isTold = true
	return fmt.Sprintf("The resources of %q no longer match mcp.lock, so new or changed ones can't be read. "+
		"Its tools still work. %s", m.name(), m.resourcesAdvice())
}

func (m *Monitor) resourcesAdvice() string {
	return fmt.Sprintf("If its resources are data that changes, ask the user to run %s.",
		m.command("lock", "--name", m.name(), "--resources", "live"))
}

// mayLackResource reports whether a locked list may be why a URI is unknown. A new template is another reason.
func (m *Monitor) mayLackResource() bool {
	isTemplate := func(c lockfile.Change) bool { return c.Kind == lockfile.Template }
	return m.entry.Server.Resources != lockfile.ResourcesLive && !m.config.Builtin &&
		(m.resources.differs || !slices.ContainsFunc(m.changes, isTemplate))
}
