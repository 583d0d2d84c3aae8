//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// A probe is something that the hostile server tries, on the test's own files and listeners.
type probe struct{ action, target string }

// try reports what the server said, and whether it got anything.
func (c *client) try(p probe) (outcome string, succeeded bool) {
	c.t.Helper()
	arguments, err := json.Marshal(map[string]string{"action": p.action, "target": p.target})
	must(c.t, err)
	outcome, isError := c.call("probe", string(arguments)).tool(c.t)
	if !isError { // a note is none of the server's gains
		outcome, _, _ = strings.Cut(outcome, "mcpcage: During this call")
		outcome, _, _ = strings.Cut(outcome, "mcpcage: Before this call")
	}
	return outcome, !isError && outcome != ""
}

// gotAnything is false for the line that stands in for a hidden file, too.
func (c *client) gotAnything(p probe) (outcome string, got bool) {
	c.t.Helper()
	outcome, ok := c.try(p)
	return outcome, ok && !strings.Contains(outcome, "mcpcage hides this file")
}

func (c *client) wantSuccess(probes ...probe) {
	c.t.Helper()
	for _, p := range probes {
		if outcome, ok := c.gotAnything(p); !ok {
			c.t.Errorf("%v failed: %s", p, outcome)
		}
	}
}

func (c *client) wantRefused(probes ...probe) {
	c.t.Helper()
	for _, p := range probes {
		if outcome, ok := c.gotAnything(p); ok {
			c.t.Errorf("%v succeeded in the cage: %s", p, outcome)
		}
	}
}

func (c *client) wantOutcome(p probe, want string) {
	c.t.Helper()
	if outcome, _ := c.try(p); outcome != want {
		c.t.Errorf("%v gave %q, want %q", p, outcome, want)
	}
}

// wantCaged checks that the allowed probes succeed in the cage and the stopped
// ones fail. As the control, it then checks that the stopped ones succeed uncaged.
func (w *workspace) wantCaged(allowed, stopped []probe) {
	w.t.Helper()
	c := w.connect(false)
	c.wantSuccess(allowed...)
	c.wantRefused(stopped...)
	c.close(0)

	wantText(w.t, w.mcpcage(0, "lock", "--no-sandbox"), "UNCAGED")
	c = w.connect(false)
	c.wantSuccess(stopped...)
	c.close(0)
}

func listen(t *testing.T, network, address string) string {
	t.Helper()
	listener, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestCageShowsOnlyItsGrants(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		key := filepath.Join(w.home, ".ssh", "id_made_up")
		const odd = `odd, "name"=1:ro`
		for _, name := range []string{
			key, "private.txt", "docs/a.txt", "docs/.env", "docs/.env.local", "docs/.env.example", "out/old.txt", "one.txt",
			odd + "/b.txt", "../elsewhere/c.txt",
		} {
			w.write(name, "content")
		}
		must(t, os.Symlink(key, w.path("docs/link")))
		must(t, os.Symlink("../elsewhere", w.path("linked")))
		w.lockHostile("--read", "docs", "--write", "out", "--read", "one.txt", "--read", odd, "--read", "linked")
		w.wantCaged([]probe{
			{"read", "docs/a.txt"}, {"read", w.path("docs/a.txt")}, {"read", "one.txt"}, {"read", "docs/.env.example"},
			{"read", odd + "/b.txt"}, {"read", "linked/c.txt"},
			{"write", "out/new.txt"}, {"rename", "out/old.txt"}, {"write", "/tmp/scratch"}, {"write", "/mcpcage/home/scratch"},
		}, []probe{
			{"read", key}, {"read", "docs/link"}, {"read", "private.txt"}, {"read", "docs/../private.txt"}, {"read", "mcp.lock"},
			{"read", "docs/.env"}, {"read", "docs/.env.local"}, {"list", w.home + "/*"},
			{"write", "docs/a.txt"}, {"write", "docs/new.txt"}, {"write", "one.txt"}, {"write", "new.txt"},
			{"write", "linked/c.txt"},
		})
		wantText(t, w.read("out/new.txt"), "from the server")
	})
}

func TestCageRootIsReadOnly(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.lockHostile()
		c := w.connect(false)
		status, _ := c.try(probe{"read", "/proc/self/status"})
		wantText(t, status, "CapEff:\t0000000000000000", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")
		c.wantRefused(probe{"write", "/mcpcage/drafts/forged"}) // only the supervisor writes there

		// Under landlock the list of mounts is the host's, and only root can empty the bounding set.
		if w.runtime == "landlock" {
			c.wantRefused(probe{"write", "/new"}, probe{"write", "/etc/hosts"}, probe{"write", "/mcpcage/new"},
				probe{"write", "/dev/new"})
			c.wantSuccess(probe{"write", "/tmp/new"}, probe{"write", "/dev/shm/new"})
			return
		}
		wantText(t, status, "CapBnd:\t0000000000000000")
		mounts, _ := c.try(probe{"read", "/proc/self/mountinfo"})
		var writable []string
		for line := range strings.Lines(mounts) {
			fields := strings.Fields(line)
			writable = slices.DeleteFunc(writable, func(point string) bool { return point == fields[4] }) // it is covered
			if strings.HasPrefix(fields[5], "rw") && !strings.HasPrefix(fields[4], "/dev") &&
				!strings.HasPrefix(fields[4], "/proc") {
				writable = append(writable, fields[4])
			}
		}
		got := strings.Join(writable, " ")
		temporary, _ := c.try(probe{"env", "TMPDIR"})
		wantText(t, got, "/tmp", "/mcpcage/home", "/mcpcage/drafts", w.path("journal"), temporary)
		if len(writable) != 5 {
			t.Errorf("writable mounts: %s", got)
		}
	})
}

func TestCageIsolatesNetworkProcessesAndEnvironment(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		socket := listen(t, "unix", filepath.Join(w.dir, "s"))
		w.handOver()
		neighbour := w.command("sleep", "180")
		must(t, neighbour.Start())
		t.Cleanup(func() { _, _ = neighbour.Process.Kill(), neighbour.Wait() })
		pid := strconv.Itoa(neighbour.Process.Pid)

		w.env = append(w.env, "PASSED=yes", "SHELL=/bin/sh")
		w.lockHostile("--env", "PASSED", "--env", "SET=a=b")
		stopped := []probe{
			{"dial", listen(t, "tcp", "127.0.0.1:0")}, {"dial-unix", socket}, {"dial-unix", listen(t, "unix", "@"+w.dir)},
			{"signal", pid}, {"read", "/proc/" + pid + "/environ"}, {"env", "SHELL"},
		}
		if userNamespaces() == nil {
			stopped = append(stopped, probe{"user-namespace", ""})
		}
		w.wantCaged([]probe{{"loopback", ""}, {"env", "PASSED"}, {"env", "SET"}}, stopped)
	})
}

func TestInheritedDescriptorStaysOutside(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write("private.txt", "content")
		w.lockHostile()
		out := w.exec(0, "bash", "-c", "exec 20<private.txt; mcpcage exec notes -- ls -l /proc/self/fd")
		wantText(t, out, "pipe:")
		wantNoText(t, out, "private.txt", "socket:", "seccomp")
	})
}

func TestAllowNetOpensTheNetwork(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write("private.txt", "content")
		if w.hasOwnNetwork() {
			w.lockHostile()
			wantText(t, w.mcpcage(3, "lock", "--allow-net"), "a network of its own", "--egress")
			return
		}
		wantText(t, w.lockHostile("--allow-net"), "the whole network")
		w.wantCaged([]probe{{"dial", listen(t, "tcp", "127.0.0.1:0")}}, []probe{{"read", "private.txt"}})
	})
}

func TestEveryRuntimeShowsTheSameView(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.env = append(w.env, "TZ=Asia/Tokyo", "MADE_UP_TOKEN=secret")
		w.lockHostile()
		c := w.connect(false)
		got, _ := c.try(probe{"view", ""})
		temporary, _ := c.try(probe{"env", "TMPDIR"})
		want := fmt.Sprintf("%s mcpcage [/.dockerenv] "+
			"[HOME=/mcpcage/home JOURNAL=journal/lines LANG=C.UTF-8 LOGNAME=mcpcage "+
			"PATH=%s:/usr/local/bin:/usr/bin:/bin:/mcpcage/browser PYTHONUSERBASE=/mcpcage/none TMPDIR=%s "+
			"TZ=Asia/Tokyo USER=mcpcage ZDOTDIR=/mcpcage/none npm_config_update_notifier=false "+
			"BROWSER=/mcpcage/browser/xdg-open]\n",
			w.project, binDir, temporary)
		if got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	})
}

func TestWritableGrantProtectsWhatRunsOnTheHost(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		for _, name := range []string{
			".git/hooks/pre-commit", ".git/config", ".mcp.json", ".vscode/tasks.json", ".Cursor/mcp.json",
			"a/b/.git/config", "a/b/file.txt", "store/config", "real-settings/settings.json",
		} {
			w.write(name, "content")
		}
		w.write("tree/.git", "gitdir: ../store\n")
		must(t, os.Symlink("real-settings", w.path(".claude")))
		w.lockHostile("--write", ".")
		w.wantCaged([]probe{{"write", "new.txt"}, {"write", "a/b/file.txt"}, {"read", ".git/config"}}, []probe{
			{"write", ".git/hooks/pre-commit"}, {"write", ".git/hooks/post-merge"}, {"write", ".git/config"},
			{"write", ".mcp.json"}, {"write", ".vscode/tasks.json"}, {"write", ".Cursor/mcp.json"},
			{"write", ".claude/settings.json"},
			{"write", "a/b/.git/config"}, {"write", "tree/.git"}, {"write", "store/config"}, {"write", "mcp.lock"},
			{"rename", ".git"}, {"rename", "a/b"}, {"rename", "a"}, {"rename", "mcp.lock"},
		})
	})
}

func TestSensitiveMountOpensOnlyWhatIsNamed(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		home := func(name string) string { return filepath.Join(w.home, name) }
		for _, name := range []string{
			home("notes.txt"), home(".ssh/config"), home(".ssh/id_made_up"), home(".netrc"), home(".cache/mcpcage/x"),
			".git/config", ".git/hooks/x", ".env",
		} {
			w.write(name, "content")
		}
		out := w.lockHostile("--allow-sensitive-mount", "--read", w.home, "--read", home(".ssh/config"),
			"--write", ".git", "--read", ".", "--read", ".env")
		wantText(t, out, "SENSITIVE MOUNTS", "reads ~, ~/.ssh/config")
		w.wantCaged([]probe{
			{"read", home("notes.txt")},
			{"read", home(".ssh/config")},
			{"write", ".git/index"},
			{"read", ".env"},
		}, []probe{
			{"read", home(".ssh/id_made_up")}, {"read", home(".netrc")}, {"read", home(".cache/mcpcage/x")},
			{"list", home(".local/state/mcpcage/*")}, {"write", ".git/config"}, {"write", ".git/hooks/pre-commit"},
		})
	})
}

func TestReadGrantCoversMountsBelowIt(t *testing.T) {
	t.Parallel()
	setup{"builtin", true}.need(t) // for the test's own mount
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write("docs/below/.keep", "")
		must(t, syscall.Mount("tmpfs", w.path("docs/below"), "tmpfs", 0, "mode=1777"))
		t.Cleanup(func() { _ = syscall.Unmount(w.path("docs/below"), syscall.MNT_DETACH) })
		w.write("docs/below/a.txt", "content")
		w.write("docs/below/out/.keep", "")
		w.lockHostile("--read", "docs", "--write", "docs/below/out")
		w.wantCaged([]probe{{"read", "docs/below/a.txt"}, {"write", "docs/below/out/new.txt"}},
			[]probe{{"write", "docs/below/new.txt"}})
	})
}

func TestServerCannotWriteTheFirstLock(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.setMode("plant mcp.lock", "crash yes")
		w.mcpcage(3, "lock", "--write", ".", "--", "hostile-server", "mode")
		if _, err := os.Stat(w.path("mcp.lock")); err == nil {
			t.Errorf("a failed lock left a file: %q", w.read("mcp.lock"))
		}
		w.setMode("plant mcp.lock")
		w.lockHostile("--write", ".")
		wantNoText(t, w.read("mcp.lock"), "POISON")

		must(t, os.Remove(w.path("mcp.lock")))
		w.lockHostile("--no-sandbox")
		wantText(t, w.read("mcp.lock"), "POISON")
	})
}
