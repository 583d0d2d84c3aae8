//go:build linux

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience only keeps a broken test from hanging. Nothing is measured by it.
const patience = 3 * time.Minute

// A workspace is a made-up machine: a home folder and, beside it, a project.
type workspace struct {
	t testing.TB
	setup
	dir, home, project string
	env                []string
	wrapper            []string // what mcpcage is run by, if anything; it starts as the tests' own user
}

func newWorkspace(t testing.TB, s setup) *workspace {
	t.Helper()
	s.need(t)
	must(t, listSources())
	dir, err := os.MkdirTemp(scratch, "w") //nolint:usetesting // another user must be able to reach it
	must(t, err)
	w := &workspace{t: t, setup: s, dir: dir, home: filepath.Join(dir, "home"), project: filepath.Join(dir, "project")}
	w.env = []string{
		"HOME=" + w.home, "PATH=" + binDir + ":" + os.Getenv("PATH"),
		"MCPCAGE_RUNTIME=" + s.runtime, "DOCKER_HOST=" + dockerHost(), noBus(), noOSV,
		"MCPCAGE_SIGSTORE_ROOT=" + os.DevNull, // or a real registry's provenance would send a test to Sigstore
	}
	if landlockPlace != "" && s == usual {
		w.env = append(w.env, "MCPCAGE_RUNTIME=auto")
	}
	must(t, errors.Join(os.Mkdir(w.home, 0o700), os.Mkdir(w.project, 0o755)))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	w.handOver()
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// path returns a name's place in the project.
func (w *workspace) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.project, name)
}

// write writes a file in place, unless it is a lock or a policy, which a running proxy may read at any moment.
func (w *workspace) write(name, content string) {
	w.t.Helper()
	path := w.path(name)
	must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	if ext := filepath.Ext(path); ext != ".lock" && ext != ".yaml" {
		must(w.t, writeUninherited(path, content))
		w.handOver()
		return
	}
	next := path + ".next"
	must(w.t, writeUninherited(next, content))
	w.handOver()
	must(w.t, os.Rename(next, path))
	time.Sleep(time.Millisecond) // a proxy looks at most that often, so its next call now sees the change
}

// writeUninherited keeps other tests from forking meanwhile. A child would hold the file open for writing until it
// starts its program, and until then the file can't be run.
func writeUninherited(path, content string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(content), 0o644)
}

func (w *workspace) read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.path(name))
	must(w.t, err)
	return string(data)
}

// handOver gives the workspace to the user who runs mcpcage in it.
func (w *workspace) handOver() {
	if c := w.credential(); c != nil {
		_ = filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, _ error) error {
			// A running proxy's files come and go. Git takes a chown for a change, even to the same owner.
			var stat syscall.Stat_t
			if syscall.Lstat(path, &stat) == nil && (stat.Uid != c.Uid || stat.Gid != c.Gid) {
				_ = os.Lchown(path, int(c.Uid), int(c.Gid))
			}
			return nil
		})
	}
}

func (w *workspace) command(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience) // a proxy may last through its test
	w.t.Cleanup(cancel)
	credential := w.credential()
	if name == "mcpcage" {
		if name = filepath.Join(binDir, name); w.wrapper != nil {
			name, args, credential = w.wrapper[0], slices.Concat(w.wrapper[1:], []string{name}, args), nil
		}
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.project, w.env, 5*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	return cmd
}

// exec runs a program that must exit with the code, and returns all that it printed.
func (w *workspace) exec(code int, name string, args ...string) string {
	w.t.Helper()
	var out bytes.Buffer
	cmd := w.command(name, args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		w.t.Fatalf("%s %s: %v, want exit status %d\n%s", name, strings.Join(args, " "), err, code, &out)
	}
	return out.String()
}

func (w *workspace) mcpcage(code int, args ...string) string {
	w.t.Helper()
	return w.exec(code, "mcpcage", args...)
}

// capResources kills any later mcpcage that takes more than 512 MiB or 30 seconds of processor time.
// The race detector needs more.
func (w *workspace) capResources() { w.capResourcesAt(512 << 20) }

func (w *workspace) capResourcesAt(memory int) {
	if cgo == "0" {
		w.wrapper = []string{needProgram(w.t, "prlimit"), fmt.Sprint("--data=", memory), "--cpu=30"}
		if c := w.credential(); c != nil {
			w.wrapper = append(w.wrapper, "setpriv", fmt.Sprint("--reuid=", c.Uid), fmt.Sprint("--regid=", c.Gid),
				"--clear-groups")
		}
	}
}

// setMode tells the hostile server how to behave from its next start.
func (w *workspace) setMode(settings ...string) {
	w.t.Helper()
	w.write("mode/current", strings.Join(settings, "\n"))
}

// lockHostile locks the hostile server as "notes", with a journal of what it receives.
func (w *workspace) lockHostile(flags ...string) string {
	w.t.Helper()
	w.write("mode/.keep", "")
	w.write("journal/lines", "")
	args := append([]string{"lock", "--name", "notes", "--write", "journal", "--env", "JOURNAL=journal/lines"}, flags...)
	out := w.mcpcage(0, append(args, "--", "hostile-server", "mode")...)
	w.write("journal/lines", "")
	return out
}

// hostileLocks holds a lock for each era and flags.
var hostileLocks = struct {
	sync.Mutex
	text map[string]string
}{text: map[string]string{}}

// copyHostileLock is lockHostile for the rows of a table. Only the first starts the server; the rest are its clones.
func (w *workspace) copyHostileLock(era string, flags ...string) {
	w.t.Helper()
	hostileLocks.Lock()
	defer hostileLocks.Unlock()
	key := fmt.Sprint(era, flags)
	w.setMode("era " + era)
	if hostileLocks.text[key] == "" {
		w.lockHostile(flags...)
		hostileLocks.text[key] = w.read("mcp.lock")
	}
	w.write("journal/lines", "")
	w.write("mcp.lock", hostileLocks.text[key])
}

func (w *workspace) journal() string { return w.read("journal/lines") }

func wantText(t testing.TB, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%.3000s", want, got)
		}
	}
}

func wantNoText(t testing.TB, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if i := strings.Index(got, text); i >= 0 {
			t.Errorf("%q is in:\n%q", text, got[max(0, i-300):min(len(got), i+300)])
		}
	}
}

// eventually polls until the condition holds, and reports whether it did in time.
func eventually(limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
