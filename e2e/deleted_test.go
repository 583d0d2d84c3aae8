//go:build linux && full

package e2e

import "testing"

// Homebrew and npm delete the old program at an upgrade, though a client may still be running it.
func TestDeletedProgramAsksForARestart(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	out := w.exec(3, "sh", "-ec", `cp "$(command -v mcpcage)" old; exec 3<old; rm old
		/proc/self/fd/3 lock --name notes -- hostile-server`)
	wantText(t, out, "upgraded or removed while it ran", "restart the client")
}
