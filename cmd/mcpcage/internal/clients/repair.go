package clients

import (
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/installed"
)

// repaired returns a proxy's entry without what keeps it from starting, and a note on each such flaw.
func (e *entry) repaired() (to launch, flaws []string) {
	to = e.launch
	if !e.isProxy() {
		return to, nil
	}
	isLock := func(arg string) bool { return arg == "--lock" || strings.HasPrefix(arg, "--lock=") }
	if e.file.project != "" && e.cwd == "" && e.line().flags["--lock"] == lockName {
		i := slices.IndexFunc(e.args, isLock)
		end := i + 1
		if e.args[i] == "--lock" {
			end++
		}
		to.args = slices.Concat(e.args[:i], e.file.client.lockFlag(), e.args[end:])
		flaws = append(flaws, "with --lock mcp.lock, an older mcpcage starts the server only from the project folder")
	}
	if e.sandboxed {
		to.sandboxed = false
		flaws = append(flaws, sandboxKey+" puts mcpcage itself in a sandbox, where it can't start the server")
	}
	return to, flaws
}

// lockFlag returns how a project's entry names its mcp.lock. With no flag, see [ProxyLine.Project].
func (c *client) lockFlag() []string {
	if c.workspace == "" {
		return nil
	}
	return []string{"--lock", c.workspace + "/" + lockName}
}

func (r *row) flaws() []string {
	_, flaws := r.entry.repaired()
	if r.hasOwnPaths() {
		flaws = append(flaws, "a variable in the entry has this machine's path, which is wrong in another checkout")
	}
	if len(r.servers) > 0 && r.entry.runsOutdatedCopy(r.servers[0].Machine()) {
		flaws = append(flaws, "the copy of mcpcage that the entry runs is missing or out of date")
	}
	return flaws
}

func (e *entry) runsOutdatedCopy(m host.Machine) bool {
	if e.command != installed.CopyPath(m.StateDir) {
		return false
	}
	program, err := installed.This(m.StateDir)
	return err == nil && program.CopyIsOutdated()
}

// provideCommand makes or updates the copy of mcpcage, if the new entry names it.
func (s *step) provideCommand(m host.Machine) error {
	if s.to.command != installed.CopyPath(m.StateDir) {
		return nil
	}
	program, err := installed.This(m.StateDir)
	if err != nil {
		return err
	}
	return program.UpdateCopy()
}

// needsRepair reports whether --fix would change an entry that goes through mcpcage already.
func (r *row) needsRepair() bool {
	return r.servers != nil && r.flaws() != nil && r.entry.obstacle == nil
}

func (r *row) noteFlaws() {
	for _, flaw := range r.flaws() {
		if r.needsRepair() {
			flaw += "; `mcpcage protect --fix` repairs that"
			r.untilFixed = append(r.untilFixed, flaw)
		}
		r.Notes = append(r.Notes, flaw)
	}
}
