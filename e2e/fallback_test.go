//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// withoutSupervisor makes the workspace a machine on which no cage can have a supervisor.
// Docker's daemon is outside the wrapper, so its cages still have one.
func (w *workspace) withoutSupervisor() *workspace {
	w.wrapper = []string{filepath.Join(binDir, "hostile-server"), "--under-listener"}
	if c := w.credential(); c != nil {
		needProgram(w.t, "setpriv")
		w.wrapper = append(w.wrapper, "setpriv", fmt.Sprint("--reuid=", c.Uid), fmt.Sprint("--regid=", c.Gid),
			"--clear-groups")
	}
	return w
}

// underFallback runs a test in each setup that the wrapper reaches, with the fallback approved.
func underFallback(t *testing.T, test func(*testing.T, *workspace)) {
	t.Helper()
	for _, s := range setups {
		if s.runtime == "docker" {
			continue
		}
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, s)
			if s.runtime == "landlock" {
				w.wantNoFallback()
				return
			}
			w.withoutSupervisor().mcpcage(0, "approve", "--fallback", "--yes")
			test(t, w)
		})
	}
}

// wantNoFallback is for landlock, where only the supervisor shows the grants.
func (w *workspace) wantNoFallback() {
	w.t.Helper()
	w.lockHostile()
	out := w.withoutSupervisor().mcpcage(3, "verify", "--yes")
	wantText(w.t, out, "the supervisor can't run here", "was not started")
	if wantNoText(w.t, out, "--fallback"); w.journal() != "" {
		w.t.Error("the server ran")
	}
}

func TestFolderWaitsForTheFallbackToBeApproved(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	wantText(t, w.mcpcage(0, "approve", "--fallback"), "nothing to approve")

	w.withoutSupervisor()
	for _, command := range []string{"lock", "verify", "exec notes -- true"} {
		wantText(t, w.mcpcage(3, strings.Fields(command)...), "can't run the supervisor", "`mcpcage approve --fallback`")
	}
	wantText(t, w.mcpcage(1, "doctor"), "`mcpcage approve --fallback`")
	for _, flag := range []string{"--fallback", "--grants"} {
		wantText(t, w.mcpcage(3, "approve", flag), "that you create or save while it runs", "nothing was approved")
	}
	c := w.connect(false)
	wantText(t, c.ask("tools/list", "").result(t), "add_note")
	for range 10 { // more than the restarts that a failing server gets
		c.addNote().wantError(t, codeUnavailable, "`mcpcage approve --fallback`")
	}
	if w.journal() != "" {
		t.Fatal("it was started")
	}

	wantText(t, w.mcpcage(0, "verify", "--yes"), "only the files that exist at the start")
	w.mcpcage(3, "verify")

	wantText(t, w.mcpcage(0, "approve", "--fallback", "--yes"), "that you create or save while it runs", "approved")
	wantText(t, c.addNote().text(t), "saved")
	wantText(t, w.mcpcage(0, "doctor"), "only the files that exist at the start")
	wantText(t, w.mcpcage(0, "log"), "without the supervisor")
}

func TestLockAsksForTheFallbackOnce(t *testing.T) {
	t.Parallel()
	needProgram(t, "script")
	w := newWorkspace(t, usual)
	w.write("mode/.keep", "")
	lock := func(code int, answer string) string {
		const line = "hostile-server --under-listener mcpcage lock -- hostile-server mode"
		// The first answer declines the proposed project folder.
		return w.exec(code, "sh", "-c", fmt.Sprintf("(echo n; echo %s) | script -qec '%s' /dev/null", answer, line))
	}
	const gap, question = "that you create or save while it runs", "Grant folders that way"
	wantText(t, lock(3, "n"), gap, question)
	w.wantAbsent("mcp.lock")
	if out := lock(0, "y"); strings.Count(out, gap) != 1 || !strings.Contains(out, "wrote mcp.lock") {
		t.Errorf("got:\n%s", out)
	}
	wantNoText(t, lock(0, "n"), question)
}

func TestServerWithNoFolderNeedsNoFallback(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual).withoutSupervisor()
	w.lockClock("")
	w.connect(false).call("now", "{}").text(t)
}

func TestFallbackGuardsWhatExistsAtAnyDepth(t *testing.T) {
	t.Parallel()
	underFallback(t, func(t *testing.T, w *workspace) {
		secrets := []string{"a/b/c/d/e/f/.env", ".npmrc", "infra/terraform.tfstate", ".cursor/mcp.json"}
		protected := []string{"a/b/c/d/e/f/.vscode/tasks.json", "sub/.git/hooks/pre-commit", "a.code-workspace"}
		for _, name := range slices.Concat(secrets, protected) {
			w.write(name, map[bool]string{true: "POISON", false: "{}"}[slices.Contains(secrets, name)])
		}
		socket := listen(t, "unix", w.path("s.sock"))
		w.handOver()
		w.lockHostile("--write", ".")
		c := w.connect(false)
		c.wantHidden(secrets...)
		c.wantRefused(probes("write", append(protected, "mcp.lock")...)...)
		c.wantRefused(probe{"move", "a gone"}, probe{"dial-unix", socket}, probe{"env", "TMPDIR"})
		c.wantSuccess(probe{"create", "a/b/new"})
		// Only Landlock stops this here. With the supervisor, both do.
		if version, _ := llsyscall.LandlockGetABIVersion(); version > 0 {
			c.wantRefused(probe{"write", "/proc/self/comm"})
		}
	})
}

// Editors save by renaming, which takes away the mount that covered the old file.
func TestFallbackCoversAReplacedFileBeforeTheNextCall(t *testing.T) {
	t.Parallel()
	underFallback(t, func(t *testing.T, w *workspace) {
		w.write("work/.env", "POISON")
		w.write("work/.mcp.json", "{}")
		w.lockHostile("--write", "work")
		c := w.connect(false)
		c.addNote().text(t)
		for _, name := range slices.Repeat([]string{"work/.env", "work/.mcp.json"}, 3) {
			w.write("saved", "POISON")
			must(t, os.Rename(w.path("saved"), w.path(name)))
			c.wantRefused(probe{"read", "work/.env"}, probe{"write", "work/.mcp.json"})
		}
		if c.close(0); w.starts() != 7 {
			t.Errorf("it was started %d times", w.starts())
		}
	})
}

func TestPulledLockInAWritableFolderWaitsOnlyUnderTheFallback(t *testing.T) {
	t.Parallel()
	for _, fallback := range []bool{false, true} {
		w := newWorkspace(t, usual)
		if fallback {
			w.withoutSupervisor().mcpcage(0, "approve", "--fallback", "--yes")
		}
		warned := strings.Contains(w.lockHostile("--write", "."), "will need approval")
		w.editLock("write = ", "lazy = true\nwrite = ")
		if reply := w.connect(false).addNote(); fallback {
			reply.wantError(t, codeUnavailable, "approve --grants")
		} else {
			wantText(t, reply.text(t), "saved")
		}
		if warned != fallback {
			t.Errorf("fallback: %t, warned: %t", fallback, warned)
		}
	}
}
