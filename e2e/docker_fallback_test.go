//go:build linux && full

package e2e

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

// withDockersProfile has the workspace's cages run under Docker's own seccomp profile, as they do off Linux, and with
// more flags. Without SYS_PTRACE, that profile keeps the supervisor from running.
func (w *workspace) withDockersProfile(flags string) {
	w.write("../tools/docker", fmt.Sprintf(`#!/bin/sh
for word; do
	shift
	case $word in seccomp=*) set -- "$@" label=disable %s ;; *) set -- "$@" "$word" ;; esac
done
exec %s "$@"
`, flags, needProgram(w.t, "docker")))
	must(w.t, os.Chmod(w.path("../tools/docker"), 0o755))
	w.env = append(w.env, "PATH="+w.path("../tools")+":"+binDir+":"+os.Getenv("PATH"))
}

func TestRootKeepsTheSupervisorUnderDockersProfile(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"docker", true})
	w.withDockersProfile("--cap-add SYS_PTRACE")
	w.lockHostile() // which would wait for the fallback to be approved
	out := w.mcpcage(0, "exec", "notes", "--", "sh", "-c", "cat /proc/self/status /proc/1/task/*/status | grep ^Cap")
	wantText(t, out, "CapBnd:\t0000000000080000")
	wantNoText(t, out, "CapEff:\t0000000000080000", "CapPrm:\t0000000000080000")
}

func TestFallbackHidesProcInAGrant(t *testing.T) {
	t.Parallel()
	setup{"builtin", true}.need(t) // for the test's own mounts
	for _, runtime := range []string{"builtin", "docker"} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, setup{runtime, true})
			if runtime == "docker" {
				w.withDockersProfile("")
			} else {
				w.withoutSupervisor()
			}
			for _, dir := range []string{"docs/a b", "docs/node_modules/proc"} {
				w.write(dir+"/.keep", "")
				w.exec(0, "unshare", "--pid", "--fork", "mount", "-t", "proc", "proc", dir) // which lists no process
				t.Cleanup(func() { _ = syscall.Unmount(w.path(dir), syscall.MNT_DETACH) })
			}
			wantText(t, w.mcpcage(0, "approve", "--fallback", "--yes"), "approved")
			w.lockHostile("--read", "docs")
			out := w.mcpcage(0, "exec", "notes", "--", "find", "docs", "-maxdepth", "3")
			wantText(t, out, "docs/a b\n", "docs/node_modules/proc\n")
			wantNoText(t, out, "/uptime")
			wantText(t, w.mcpcage(3, "lock", "--yes", "--name", "notes", "--read", "docs/a b/fs"), "a mounted /proc")
		})
	}
}
