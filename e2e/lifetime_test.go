//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// G5 promises this, so it is a limit and not a measurement.
const goneWithin = 5 * time.Second

type process struct {
	pid, parent int
	command     string
}

// processes lists those that are alive.
func processes() []process {
	var all []process
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		stat, _ := os.ReadFile(dir + "/stat")
		command, _ := os.ReadFile(dir + "/cmdline")
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) > 1 && fields[0] != "Z" {
			p := process{command: strings.ReplaceAll(string(command), "\x00", " ")}
			p.pid, _ = strconv.Atoi(filepath.Base(dir))
			p.parent, _ = strconv.Atoi(fields[1])
			all = append(all, p)
		}
	}
	return all
}

// family returns the proxy, its descendants, all that name the workspace, and their init.
func (w *workspace) family(proxy int) []process {
	all := processes()
	var found []process
	for grew := true; grew; {
		grew = false
		for _, p := range all {
			related := func(q process) bool {
				return p.parent == q.pid || q.parent == p.pid && strings.Contains(p.command, "__init")
			}
			if !slices.Contains(found, p) &&
				(p.pid == proxy || strings.Contains(p.command, w.dir) || slices.ContainsFunc(found, related)) {
				found, grew = append(found, p), true
			}
		}
	}
	return found
}

func (w *workspace) bundles() []string {
	dirs, _ := filepath.Glob(filepath.Join(w.home, ".local/state/mcpcage/run/*"))
	return dirs
}

func (w *workspace) containers(bundles []string) string {
	if w.runtime != "docker" {
		return ""
	}
	return w.exec(0, "docker", "ps", "--all", "--quiet", "--filter", "name="+filepath.Base(bundles[0]))
}

func (w *workspace) lockStubborn(flags ...string) {
	w.t.Helper()
	w.setMode() // or each of lock's two starts would take a second to end
	w.mcpcage(0, slices.Concat([]string{"lock", "--name", "notes"}, flags,
		[]string{"--", "hostile-server", "mode", w.path("mode")})...)
	w.setMode("stubborn yes")
}

func (w *workspace) wantNothingLeft(ending string, wedged bool) {
	t := w.t
	t.Helper()
	if wedged {
		w.setMode("stubborn yes", "wedge yes")
	}
	c := w.connect(false)
	if wedged {
		c.send("tools/call", callParams("echo", `{"a":"`+strings.Repeat("x", 2<<20)+`"}`))
		c.ask("ping", "")
	} else {
		c.addNote().text(t)
	}
	var family []process
	if !eventually(patience, func() bool {
		family = w.family(c.cmd.Process.Pid)
		return len(slices.DeleteFunc(slices.Clone(family), func(p process) bool {
			return !strings.Contains(p.command, "--linger")
		})) == 2
	}) {
		t.Fatalf("the server's two children are not among %v", family)
	}
	bundles := w.bundles()
	if w.runtime == "docker" && w.containers(bundles) == "" {
		t.Fatal("the running container is not listed")
	}

	switch ending {
	case "EOF":
		must(t, c.in.Close())
	case "SIGTERM":
		must(t, c.cmd.Process.Signal(syscall.SIGTERM))
	case "SIGKILL":
		must(t, c.cmd.Process.Kill())
	}
	var left []process
	if !eventually(goneWithin, func() bool {
		left = slices.DeleteFunc(processes(), func(p process) bool {
			return !slices.ContainsFunc(family, func(q process) bool { return q.pid == p.pid })
		})
		return len(left) == 0 && w.containers(bundles) == ""
	}) {
		t.Errorf("left after %s: processes %v, containers %q", goneWithin, left, w.containers(bundles))
	}
	if c.wait(); ending != "SIGKILL" && len(w.bundles()) > 0 {
		t.Errorf("left: %v", w.bundles())
	}
}

// No other test runs beside this one, so that a busy machine can't fail it.
func TestNothingOutlivesTheProxy(t *testing.T) {
	for _, ending := range []string{"EOF", "SIGTERM", "SIGKILL"} {
		for _, s := range setups {
			for name, wedged := range map[string]bool{"stubborn": false, "wedged": true} {
				t.Run(ending+"/"+s.String()+"/"+name, func(t *testing.T) {
					t.Parallel()
					w := newWorkspace(t, s)
					w.lockStubborn()
					w.wantNothingLeft(ending, wedged)
				})
			}
		}
		t.Run(ending+"/uncaged", func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, usual)
			w.lockStubborn("--no-sandbox")
			w.wantNothingLeft(ending, false)
		})
	}
}

func TestNothingOutlivesALock(t *testing.T) {
	t.Parallel()
	lock := func(w *workspace, flags ...string) {
		w.setMode("stubborn yes")
		w.mcpcage(0, slices.Concat([]string{"lock", "--name", "notes"}, flags,
			[]string{"--", "hostile-server", "mode", w.path("mode")})...)
		if !eventually(patience/10, func() bool { return len(w.family(-1)) == 0 }) {
			w.t.Errorf("left: %v", w.family(-1))
		}
	}
	underEachSetup(t, func(_ *testing.T, w *workspace) { lock(w) })
	t.Run("uncaged", func(t *testing.T) {
		t.Parallel()
		lock(newWorkspace(t, usual), "--no-sandbox")
	})
}

// The control for the tests above.
func TestStubbornServerOutlivesAPlainClient(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.setMode("stubborn yes")
	server := w.command(filepath.Join(binDir, "hostile-server"), w.path("mode"))
	must(t, server.Start())
	var family []process
	defer func() {
		for _, p := range family {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
		_ = server.Wait()
	}()
	whole := func() bool {
		family = w.family(server.Process.Pid)
		return len(family) == 3
	}
	if !eventually(patience, whole) {
		t.Fatalf("got %v, want the server and two children", family)
	}
	must(t, server.Process.Signal(syscall.SIGTERM))
	if time.Sleep(time.Second); !whole() {
		t.Errorf("the end of its input and SIGTERM left only %v", family)
	}
}

func TestKilledProxysBundleIsSwept(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	killed, alive := w.connect(false), w.connect(false)
	killed.addNote()
	alive.addNote()
	must(t, killed.cmd.Process.Kill())
	killed.wait()
	for _, dir := range w.bundles() {
		must(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-time.Hour)))
	}
	next := w.connect(false)
	next.addNote()
	if !eventually(patience, func() bool { return len(w.bundles()) == 2 }) {
		t.Errorf("want the bundles of the two live proxies, got %v", w.bundles())
	}
	alive.addNote().text(t)
}
