//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/render"
)

// selfTest returns what doctor says of the workspace's runtime.
func (w *workspace) selfTest(code int) render.SelfTest {
	w.t.Helper()
	var checkup render.Checkup
	out := w.mcpcage(code, "doctor", "--runtime", w.runtime, "--format", "json")
	must(w.t, json.Unmarshal([]byte(out), &checkup))
	if len(checkup.SelfTests) != 1 || checkup.SelfTests[0].Runtime != w.runtime {
		w.t.Fatalf("got %s", out)
	}
	return checkup.SelfTests[0]
}

func TestSelfTestPassesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write("../t/.keep", "")
		w.env = append(w.env, "TMPDIR="+w.path("../t"))
		got := w.selfTest(0)
		if got.Status != render.OK || len(got.Held) != 25 {
			t.Errorf("got %+v", got)
		}
		wantText(t, strings.Join(got.Layers, ", "), "supervisor", "seccomp profile", "no capabilities", "lifetime")
		for _, pattern := range []string{"t/mcpcage-test-*", "home/.local/state/mcpcage/*/*"} {
			left, _ := filepath.Glob(filepath.Join(w.dir, pattern))
			if len(left) > 0 {
				t.Errorf("it left %q", left)
			}
		}
	})
}

func TestSelfTestAsksOfTheFallbackWhatItPromises(t *testing.T) {
	t.Parallel()
	got := newWorkspace(t, usual).withoutSupervisor().selfTest(0)
	wantText(t, strings.Join(got.Held, ", "), "read a .env,", "write a git hook")
	if slices.Contains(got.Layers, "supervisor") || slices.Contains(got.Held, "read a .env that appeared later") {
		t.Errorf("got %+v", got)
	}
}

// shim puts a script in place of a program, which it can run as $real.
func (w *workspace) shim(name, script string) {
	w.write("../shims/"+name, fmt.Sprintf("#!/bin/sh\nreal=%s\n%s\n", needProgram(w.t, name), script))
	must(w.t, os.Chmod(w.path("../shims/"+name), 0o755))
	w.env = append(w.env, "PATH="+w.path("../shims")+":"+binDir+":"+os.Getenv("PATH"))
}

func TestDoctorFailsForAMissingLayer(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"runc", true})
	w.lockHostile()
	w.shim("runc", `sed -i 's/{"type":"cgroup"},//' "$5/config.json"; exec $real "$@"`)
	w.wrapper = []string{needProgram(t, "unshare"), "-Cinup", "--fork", "--mount-proc"}
	if got := w.selfTest(1); got.Status != render.Failed || !slices.Equal(got.Missing, []string{"cgroup namespace"}) {
		t.Errorf("got %+v", got)
	}
	w.env = append(w.env, "DOCKER_HOST=unix://"+w.path("no-docker.sock"))
	wantText(t, w.mcpcage(1, "doctor", "--runtime", "auto"), "skipped self-test of docker",
		`FAILED  self-test of runc: the layer "cgroup namespace" is missing`, "ok      self-test of builtin")
	w.mcpcage(0, "verify") // since no canary got through
}

func TestDockerDesktopIsTestedBeforeFirstUse(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"docker", true})
	w.shim("docker", `case "$*" in *decoy*) echo >>"$HOME/tests";; esac
		[ "$1" = info ] || exec $real "$@"
		$real "$@" | sed "s/\"OperatingSystem\":\"/&Docker Desktop $(cat "$HOME/version") /"`)
	w.write("../home/version", "1")
	w.lockHostile()
	w.mcpcage(0, "verify")
	before := w.read("../home/tests")
	w.write("../home/version", "2")
	w.mcpcage(0, "verify")
	if after := w.read("../home/tests"); before != "\n" || after != "\n\n" {
		t.Errorf("%d self-tests before the update, and %d after it", len(before), len(after))
	}
}

func TestDeniedNamespacesAreOnePlainLine(t *testing.T) {
	t.Parallel()
	needFull(t)
	setup{"builtin", false}.need(t) // the wrappers make user namespaces
	// Each wrapper changes only namespaces of its own.
	for want, script := range map[string]string{
		"user namespaces are turned off on this machine": `exec unshare --user --map-root-user sh -c '
			echo 1 >/proc/sys/user/max_user_namespaces
			exec unshare --user --map-user=1000 --map-group=1000 --keep-caps sh -c "
				echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --ambient-caps=-all \"\$@\"" sh "$@"' sh "$@"`,
		"root may not make namespaces here": `exec setpriv --bounding-set=-sys_admin "$@"`,
		"parts of /proc are masked here": `exec unshare --mount sh -c 'mount --bind /dev/null /proc/keys
			exec unshare --user --map-user=1000 --map-group=1000 "$@"' sh "$@"`,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, setup{"runc", true})
			w.lockHostile()
			w.wrapper = []string{needProgram(t, "sh"), "-c", script, "sh"}
			for _, runtime := range []string{"runc", "builtin"} {
				out := w.mcpcage(3, "verify", "--runtime", runtime) + w.mcpcage(1, "doctor", "--runtime", runtime)
				wantText(t, out, "so the server was not started: "+want, "--runtime landlock needs no namespaces",
					"skipped self-test of "+runtime+": it builds no cage here: "+want)
				wantNoText(t, out, "level=", "not permitted")
			}

			w.env = append(w.env, "MCPCAGE_RUNTIME=auto", "DOCKER_HOST=unix://"+w.path("no-docker.sock"))
			const why = "the cage is the weaker landlock because runc and builtin failed: "
			out := w.mcpcage(0, "verify")
			wantText(t, out, "cage: landlock", "this cage doesn't enforce: ", why+want)
			wantNoText(t, out, "--runtime landlock", "start Docker", "daemon running?")
			wantText(t, w.mcpcage(0, "verify", "--format", "json"), `"runtime": "landlock"`, `"gaps"`, why+want)
			out = w.mcpcage(0, "doctor")
			wantText(t, out, "runtime: landlock, which doesn't enforce", "ok      self-test of landlock")
			wantNoText(t, out, "--runtime landlock")
			c := w.connect(false)
			c.addNote().text(t)
			c.close(0)
			wantText(t, c.stderr.String(), "the cage is landlock, which doesn't enforce", why+want)
		})
	}
}
