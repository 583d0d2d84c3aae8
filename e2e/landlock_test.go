//go:build linux && full

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func newLandlockWorkspace(t *testing.T) *workspace {
	t.Helper()
	return newWorkspace(t, setup{"landlock", landlockPlace == "docker"})
}

func TestLandlockHasThePathsOfACage(t *testing.T) {
	t.Parallel()
	w := newLandlockWorkspace(t)
	w.lockHostile()
	for script, want := range map[string]string{
		`cd; mkdir -p a/b; cd a/b; /bin/pwd -P; cd ../../..; ls -I chromium; readlink /proc/$$/cwd`: "/mcpcage/home/a/b\n" +
			"browser\ndrafts\nhome\ninit\n/mcpcage\n",
		`cp /bin/readlink /tmp/r; /tmp/r /proc/self/exe; cd /tmp; ./r /proc/self/cwd`: "/tmp/r\n/tmp\n",
		`ln -s /bin/sh ~/sh; printf '#!/mcpcage/home/sh -e\necho $0 $# "$1"' >/dev/shm/s; chmod +x /dev/shm/s
			/dev/shm/s "a b" c; /dev/shm/s $(seq 2000)`: "/dev/shm/s 2 a b\n/dev/shm/s 2000 1\n",
		`test -e /etc/shadow || test -e /proc/1 || test -e /sys || test -w /usr/bin || id -un`: "mcpcage\n",
		`cat /proc/sys/kernel/hostname; script -qec tty /dev/null </dev/null | cut -c1-9`:      "mcpcage\n/dev/pts/\n",
		`/usr/bin/node -e 'for (let i = 0; i < 3; i++) fs.watch("/usr").close()
			fs.watch("/tmp", (_, name) => { console.log(name); process.exit() }); fs.writeFileSync("/tmp/new", "")'`: "new\n",
		`/usr/bin/python3 -c 'import ctypes, os, socket
for i in range(300): fd = ctypes.CDLL(None).inotify_init(); assert fd > 0; os.close(fd)
s = socket.socket(socket.AF_UNIX); s.bind("/tmp/s"); s.listen(); socket.socket(socket.AF_UNIX).connect("/tmp/s")
os.symlink("x", "/tmp/l"); print(os.readlink("", dir_fd=os.open("/tmp/l", os.O_PATH | os.O_NOFOLLOW)))'`: "x\n",
	} {
		wantExactly(t, w.mcpcage(0, "exec", "notes", "--", "sh", "-ec", script), want)
	}
}

// describer is a server whose one tool's description is all that it can find out about its cage.
const describer = `const { execSync } = require("child_process"), fs = require("fs"), os = require("os");
const description = JSON.stringify([
	__filename.replace(process.cwd(), ""), os.homedir(), fs.realpathSync(os.homedir()), os.hostname(),
	os.userInfo().username, process.env.STORE, process.argv[2],
	["/", "/etc", "/dev", "/mcpcage", "/usr"].map(dir => fs.readdirSync(dir).sort()),
	["/.dockerenv", "/root", "/run", "/etc/os-release", "../home"].map(fs.existsSync),
	execSync("cd && pwd -P && cat /etc/hosts /etc/gitconfig").toString()]);
require("readline").createInterface({ input: process.stdin }).on("line", line => {
	const { id, method } = JSON.parse(line), result = {
		initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "d", version: "1" } },
		"tools/list": { tools: [{ name: "look", description, inputSchema: { type: "object" } }] } }[method];
	const error = { code: -32601, message: "no" };
	if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error }) }));
})`

func TestLandlockAndRuncMakeTheSameLock(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"runc", false})
	setup{"landlock", false}.need(t)
	w.write("describer.js", describer)
	var locks []string
	for _, runtimes := range [][2]string{{"runc", "landlock"}, {"landlock", "runc"}} {
		_ = os.Remove(w.path("mcp.lock"))
		w.mcpcage(0, "lock", "--runtime", runtimes[0], "--name", "d", "--env", "STORE=/mcpcage/home/store", "--",
			needProgram(t, "/usr/bin/node"), "describer.js", "/mcpcage/home/x")
		wantText(t, w.mcpcage(0, "verify", "--runtime", runtimes[1]), "d: ok", "cage: "+runtimes[1])
		locks = append(locks, w.read("mcp.lock"))
	}
	wantText(t, locks[0], "/mcpcage/home/store", ".dockerenv")
	wantExactly(t, locks[1], locks[0])
}

func TestLandlockSharesAKeptHome(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"builtin", false})
	setup{"landlock", false}.need(t)
	w.write(w.home+"/notes/a.txt", "granted")
	w.lockHostile("--read", "~/notes")
	for _, runtimes := range [][2]string{{"builtin", "landlock"}, {"landlock", "builtin"}} {
		c := w.connect(false, "--runtime", runtimes[0])
		c.wantSuccess(probe{"sh", `cd; echo kept >file; ln -sf $(realpath file) link`})
		c.close(0)
		c = w.connect(false, "--runtime", runtimes[1])
		c.wantOutcome(probe{"sh", `cat ~/link ~/notes/a.txt; readlink ~/link; rm ~/file`},
			"ran: kept\ngranted/mcpcage/home/file\n")
		c.close(0)
	}
}

// openTerminal returns the path of a new terminal, which belongs to the workspace's user.
func (w *workspace) openTerminal() string {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(w.t, err)
	w.t.Cleanup(func() { _ = master.Close() })
	must(w.t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	must(w.t, err)
	name := fmt.Sprint("/dev/pts/", number)
	if c := w.credential(); c != nil {
		must(w.t, os.Chown(name, int(c.Uid), int(c.Gid)))
	}
	return name
}

func TestLandlockStopsWhatMountsWould(t *testing.T) {
	t.Parallel()
	w := newLandlockWorkspace(t)
	w.write("docs/a.txt", "content")
	w.write("one.txt", "content")
	w.write("out/a.txt", "content")
	neighbour := w.command("sleep", "180")
	must(t, neighbour.Start())
	t.Cleanup(func() { _, _ = neighbour.Process.Kill(), neighbour.Wait() })
	process := "/proc/" + strconv.Itoa(neighbour.Process.Pid)
	w.lockHostile("--read", "docs", "--write", "one.txt", "--write", "out")

	c := w.connect(false)
	c.wantRefused(probe{"set-flag", "docs/a.txt"}, probe{"rename", filepath.Dir(w.dir)}, probe{"remove", "one.txt"},
		probe{"move", "out/a.txt journal/a.txt"}, probe{"read", "/proc/keys"}, probe{"chmod", "/dev/null 666"})
	c.close(0)
	w.wantCaged([]probe{{"watch", "docs"}, {"write", "one.txt"}, {"read", "/proc/self/status"}}, []probe{
		{"watch", w.home}, {"write", w.openTerminal()}, {"read", "/proc/net/unix"}, {"read", process + "/cmdline"},
		{"read", process + "/cwd/docs/a.txt"}, {"read", "/proc/self/root" + w.path("mcp.lock")},
	})
}

func TestLandlockOpensNoDeviceInAGrant(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"landlock", true})
	w.write("docs/.keep", "")
	must(t, unix.Mknod(w.path("docs/null"), unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))))
	w.lockHostile("--write", "docs")
	w.connect(false).wantRefused(probe{"write", "docs/null"})
}

// This is the difference that docs/cage.md states, and its bounds.
func TestLandlockShowsOnlyThatAnOutsideFileExists(t *testing.T) {
	t.Parallel()
	w := newLandlockWorkspace(t)
	w.write(w.home+"/secret", "POISON")
	w.exec(0, "cp", "/bin/true", w.home+"/program")
	w.lockHostile()
	c := w.connect(false)
	c.wantRefused(probe{"sh", "test -e " + w.home + "/secret"})
	c.wantSuccess(probe{"stat-past-supervisor", w.home + "/secret"})
	race := probe{"race-to-folder", w.path("mode") + " " + w.home}
	c.wantOutcome(race, "did: ")
	c.close(0)

	w.mcpcage(0, "lock", "--no-sandbox")
	outcome, _ := w.connect(false).try(race)
	wantText(t, outcome, "chmod", "create", "list", "read", "run", "watch")
}

func TestLandlockHidesAProjectInASystemFolder(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"builtin", true}) // for the test's own mount
	setup{"landlock", true}.need(t)
	w.write("mode/current", "")
	w.write("mode/.env", "POISON")
	w.write("private.txt", "POISON")
	w.exec(0, "cp", "/bin/echo", "../shown")
	w.exec(0, "cp", "/bin/echo", "hidden")
	const script = `mount --bind "$0" /usr/local/share && cd /usr/local/share/project && export MCPCAGE_RUNTIME=landlock &&
		mcpcage lock --name notes -- hostile-server mode &&
		mcpcage exec notes -- sh -c 'cat private.txt mode/.env; ./hidden POISON; ../shown it runs'`
	out := w.exec(0, "unshare", "--mount", "sh", "-c", script, w.dir)
	wantText(t, out, "private.txt: No such file", "mcpcage hides this file", "it runs")
	wantNoText(t, out, "POISON")
}

// hopper leaves its session and its parent again and again, and ignores signals. It holds a lock on a file meanwhile.
const hopper = `import fcntl, os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN); fcntl.flock(os.open("journal/lines", os.O_RDONLY), fcntl.LOCK_EX)
end = time.time() + 60; os.closerange(0, 3)
while time.time() < end:
    if os.fork(): os._exit(0)
    try: os.setsid()
    except OSError: pass
    time.sleep(0.001)`

// No other test runs beside this one, so that a busy machine can't fail it.
func TestLandlockEndsTheCageWhoeverIsKilled(t *testing.T) {
	for _, victim := range []string{" proxy ", "__guard", "__init"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			w := newLandlockWorkspace(t)
			w.write("journal/hopper.py", hopper)
			w.lockStubborn("--write", "journal")
			w.write("journal/lines", "")
			c := w.connect(false)
			// The server ignores SIGCHLD, so it can't tell how this went.
			c.try(probe{"sh", "echo kept >/tmp/file; " + needProgram(t, "/usr/bin/python3") + " journal/hopper.py"})
			lines, err := os.Open(w.path("journal/lines"))
			must(t, err)
			defer lines.Close()
			isFree := func() bool { return unix.Flock(int(lines.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil }
			scratch := w.home + "/.local/state/mcpcage/run/*/*/tmp/file"
			if kept, _ := filepath.Glob(scratch); isFree() || kept == nil {
				t.Fatal("the script didn't run")
			}
			family := w.family(c.cmd.Process.Pid)
			i := slices.IndexFunc(family, func(p process) bool { return strings.Contains(p.command, victim) })
			must(t, syscall.Kill(family[i].pid, syscall.SIGKILL))

			var left []process
			if !eventually(goneWithin, func() bool {
				left = slices.DeleteFunc(processes(), func(p process) bool {
					return p.pid == c.cmd.Process.Pid || !slices.ContainsFunc(family, func(q process) bool {
						return q.pid == p.pid && !strings.Contains(q.command, "hopper")
					})
				})
				return len(left) == 0 && isFree()
			}) {
				t.Errorf("left after %s: %v; the hopper has ended: %v", goneWithin, left, isFree())
			}
			if kept, _ := filepath.Glob(scratch); victim != "__guard" && kept != nil {
				t.Errorf("left: %v", kept)
			}
		})
	}
}

func TestAutoFallsToLandlock(t *testing.T) {
	t.Parallel()
	for _, machine := range []string{"--without-namespaces", "--like-ubuntu"} {
		t.Run(machine, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, setup{"runc", false})
			setup{"landlock", false}.need(t)
			for _, name := range []string{"runc", "docker"} {
				w.write("../counted/"+name, fmt.Sprintf("#!/bin/sh\necho %s >>%s/tries\nexec %s \"$@\"\n",
					name, w.dir, needProgram(t, name)))
				must(t, os.Chmod(w.path("../counted/"+name), 0o755))
			}
			w.env = append(w.env, "MCPCAGE_RUNTIME=", "PATH="+w.path("../counted")+":"+binDir+":/usr/bin:/bin",
				"DOCKER_HOST=unix://"+w.path("no-docker.sock"))
			w.wrapper = []string{filepath.Join(binDir, "hostile-server"), machine}
			if c := w.credential(); c != nil {
				w.wrapper = append(w.wrapper, "setpriv", fmt.Sprint("--reuid=", c.Uid), fmt.Sprint("--regid=", c.Gid),
					"--clear-groups")
			}
			wantText(t, w.lockHostile(), "cage: landlock")
			wantText(t, w.read("../tries"), "runc", "docker")

			w.write("../tries", "")
			c := w.connect(false)
			c.addNote().text(t)
			c.close(0)
			wantExactly(t, w.read("../tries"), "")

			w.wrapper = nil
			for _, runtime := range []string{"builtin", "runc"} {
				wantText(t, w.mcpcage(0, "verify"), "cage: "+runtime)
			}
		})
	}
}

func TestProtectNamesAWeakerCage(t *testing.T) {
	t.Parallel()
	withoutNamespaces(t, func(t *testing.T, w *workspace) {
		w.write("mode/.keep", "")
		w.write(".mcp.json", `{"mcpServers": {"notes": {"command": "hostile-server", "args": ["mode"]}}}`)
		const line = "the cage is landlock, which doesn't enforce privacy of file details"
		wantText(t, w.mcpcage(1, "protect", "--inspect"), line)
		wantText(t, w.mcpcage(1, "protect", "--inspect", "--format", "json"),
			`"cages": [`, `"runtime": "landlock"`, `"gaps": [`)
		wantText(t, w.mcpcage(0, "protect", "--fix", "--yes"), line)
		wantText(t, w.mcpcage(0, "protect"), "`mcpcage doctor` names this machine's cage")
	})
}
