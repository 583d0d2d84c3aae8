//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func (c *client) forks(wanted string) int {
	c.t.Helper()
	outcome, _ := c.try(probe{"fork", wanted})
	n, err := strconv.Atoi(outcome)
	must(c.t, err)
	return n
}

// lacksCgroup is true of an ordinary user, whom no systemd gives one here, and in a container.
func (s setup) lacksCgroup() bool { return !s.root || landlockPlace == "docker" }

func TestLimitOnProcesses(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		if out := w.lockHostile(); w.lacksCgroup() && (w.runtime == "docker" || w.runtime == "landlock") {
			wantText(t, out, "pids 1024 (NOT ENFORCED")
			wantText(t, w.mcpcage(3, "lock", "--pids", "40"), "can't enforce the entry's limit on pids")
			return
		}
		c := w.connect(false)
		if n := c.forks("1100"); n < 900 || n >= 1024 {
			t.Errorf("by default it started %d processes", n)
		}
		c.close(0)
		wantText(t, w.mcpcage(0, "lock", "--pids", "40"), "pids 40\n")
		if n := w.connect(false).forks("100"); n < 5 || n >= 40 {
			t.Errorf("it started %d processes", n)
		}
	})
}

func TestLimitsOnMemoryAndProcessors(t *testing.T) {
	t.Parallel()
	needFull(t)
	underEachSetup(t, func(t *testing.T, w *workspace) {
		out := w.lockHostile()
		if strings.Contains(out, "memory 4 GiB (NOT ENFORCED") && w.lacksCgroup() {
			before := w.read("mcp.lock")
			for _, flag := range []string{"--memory=128m", "--cpus=1"} {
				wantText(t, w.mcpcage(3, "lock", flag),
					"can't enforce the entry's limit on "+flag[2:strings.Index(flag, "=")], "was not started")
			}
			if w.journal() != "" || w.read("mcp.lock") != before {
				t.Error("the server ran, or the lock changed")
			}
			c := w.connect(false)
			c.addNote().text(t)
			c.close(0)
			wantText(t, c.stderr.String(), "can't enforce the default limit on memory")
			return
		}
		w.connect(false).wantSuccess(probe{"allocate", "300"})
		wantText(t, w.mcpcage(0, "lock", "--memory", "128m", "--cpus", "0.5"), "limits: memory 128 MiB; cpus 0.5; pids 1024")
		c := w.connect(false)
		c.wantSuccess(probe{"allocate", "20"})
		wantText(t, w.processorQuota(), "50000")
		c.call("probe", `{"action":"allocate","target":"300"}`).wantError(t, codeUnavailable, "killed")
		c.addNote().text(t)
		c.close(0)
		wantText(t, c.stderr.String(), "--memory")
	})
}

// processorQuota reads the kernel's quota for the newest server that runs in the project.
func (w *workspace) processorQuota() (quotas string) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		wd, _ := os.Readlink(dir + "/cwd")
		if name, _ := os.ReadFile(dir + "/comm"); wd != w.project || string(name) != "hostile-server\n" {
			continue
		}
		groups, _ := os.ReadFile(dir + "/cgroup")
		for line := range strings.Lines(string(groups)) {
			group := strings.SplitN(strings.TrimSpace(line), ":", 3)[2]
			for _, file := range []string{
				"/sys/fs/cgroup/cpu" + group + "/cpu.cfs_quota_us", "/sys/fs/cgroup" + group + "/cpu.max",
			} {
				quota, _ := os.ReadFile(file)
				quotas += string(quota)
			}
		}
	}
	return quotas
}

func TestExecSeesWhatTheServerSees(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write("private.txt", "POISON")
		w.lockHostile()
		out := w.exec(7, "sh", "-c",
			`echo input | mcpcage exec notes -- sh -c 'cat; ls; cat private.txt; echo $JOURNAL; `+
				`command -v hostile-server; exit 7'`)
		wantText(t, out, "input\n", "journal\nmode\n", "No such file", "journal/lines", binDir+"/hostile-server")
		wantNoText(t, out, "POISON")
		wantText(t, w.mcpcage(3, "exec", "notes", "--", "no-such-program"), `no "no-such-program" on the cage's PATH`)
	})
}
