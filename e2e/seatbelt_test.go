//go:build linux && amd64 && full

package e2e

import (
	"errors"
	"fmt"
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

// These tests run a binary that takes this machine for a Mac, with a stand-in for sandbox-exec that holds a server to
// the profile as a model reads it. They show that the parts fit together, and nothing about what macOS does.

// buildForMac returns that binary.
var buildForMac = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binDir, "mac", "mcpcage")
	cmd := exec.Command("go", "build", "-o", path, "-ldflags",
		"-s -X github.com/mcpcage/mcpcage/sandbox/seatbelt.standIn="+binDir+"/sandbox-exec "+noOSVByDefault,
		"../cmd/mcpcage")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", errors.New(string(out))
	}
	return path, build("../sandbox/seatbelt/internal/sandbox-exec", "0")
})

// onMac makes the workspace a Mac with no Docker.
func (w *workspace) onMac() *workspace {
	w.t.Helper()
	binary, err := buildForMac()
	must(w.t, err)
	w.wrapper = append(w.wrapper, "sh", "-c", `shift; exec "$0" "$@"`, binary)
	w.env = append(w.env, "MCPCAGE_RUNTIME=", "DOCKER_HOST=unix://"+filepath.Join(scratch, "no-docker.sock"),
		"MCPCAGE_STATE_DIR="+filepath.Join(w.home, "Library/Application Support/mcpcage"))
	return w
}

func TestSeatbeltWaitsForOneYes(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual).onMac()
	w.write("mode/.keep", "")
	wantText(t, w.mcpcage(3, "lock", "--name", "notes", "--", "hostile-server", "mode"),
		"has not been run on a Mac", "`mcpcage approve --fallback`")
	w.env = append(w.env, "MCPCAGE_RUNTIME=seatbelt")
	w.lockHostile()
	w.env = append(w.env, "MCPCAGE_RUNTIME=")
	c := w.connect(false)
	c.addNote().wantError(t, codeUnavailable, "`mcpcage approve --fallback`")
	wantText(t, w.mcpcage(1, "doctor"), "`mcpcage approve --fallback`")
	wantText(t, w.mcpcage(3, "approve", "--fallback"), "has not been run on a Mac", "nothing was approved")
	if w.journal() != "" {
		t.Fatal("it was started")
	}
	wantText(t, w.mcpcage(0, "approve", "--fallback", "--yes"), "has not been run on a Mac", "approved")
	wantText(t, c.addNote().text(t), "saved")
	wantText(t, w.mcpcage(0, "verify"), "seatbelt", "doesn't enforce", "a record of each connection to localhost")
	wantText(t, w.mcpcage(0, "log"), "Seatbelt")

	wantText(t, w.mcpcage(3, "lock", "--name", "notes", "--memory", "1GiB"), "can't enforce the entry's limit on memory")
	w.mcpcage(0, "lock", "--name", "notes", "--listen", "18099")
	wantText(t, w.mcpcage(3, "exec", "notes", "--", "true"), "Seatbelt can't keep a port")
}

func TestMacPrefersDocker(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"docker", true}).onMac()
	w.mcpcage(0, "approve", "--fallback", "--yes")
	wantText(t, w.mcpcage(0, "doctor"), "seatbelt")
	w.env = append(w.env, "DOCKER_HOST="+dockerHost())
	out := w.mcpcage(0, "doctor")
	wantText(t, out, "docker")
	wantNoText(t, out, "seatbelt")
}

func TestSelfTestStopsASeatbeltThatEnforcesNothing(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual).onMac()
	w.mcpcage(0, "approve", "--fallback", "--yes")
	w.write(filepath.Join(w.home, "Library/Application Support/mcpcage/enforce-nothing"), "")
	w.write("out/.keep", "")
	wantText(t, w.mcpcage(3, "lock", "--name", "x", "--write", "out", "--", "touch", "out/started"),
		"seatbelt failed its self-test", "read a .env")
	if _, err := os.Stat(w.path("out/started")); err == nil {
		t.Error("it was started")
	}
}

func TestSeatbeltGuardsFilesAndShowsTheHome(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual).onMac()
	w.env = append(w.env, "MCPCAGE_RUNTIME=seatbelt")
	const odd = "a \"b\")\n[c].*"
	for name, text := range map[string]string{
		odd + "/note": "ordinary", odd + "/api/.ENV": token, "outside": token, w.home + "/.config/tool/settings": "mine",
		odd + "/api/.mcp.json.Xy9Zq1": token,
	} {
		w.write(name, text)
	}
	w.exec(0, "git", "init", "-q", odd)
	must(t, os.Symlink(odd, w.path("work")))
	w.lockHostile("--write", "work", "--read", "~/.config/tool", "--env", "DATA=/mcpcage/home/data")
	out := w.mcpcage(0, "exec", "notes", "--", "sh", "-c", `cd work; cat note ~/.config/tool/settings; echo kept >$DATA
		cat api/.ENV ../outside; mv api ~; ln api/.ENV link; ln -s .. up; echo x >.git/hooks/pre-commit; mkdir .vscode
		echo x >~/.bashrc; echo new >new; git status --short; echo
		ls -A . .git/hooks/pre-commit; cat ~/.bashrc ~/api/.ENV link; true`)
	wantText(t, out, "ordinarymine", "?? new", "\n.git\napi\nnew\nnote\n", "cannot access '.git/hooks/pre-commit'")
	wantNoText(t, out, token, "\nx\n")
	out = w.mcpcage(0, "exec", "notes", "--", "sh", "-c", `cat $HOME/data work/api/.mcp.json.*
		test -f outside || echo missing; echo x >work/api/pre-commit || echo refused`)
	wantText(t, out, "kept", "missing", "refused")
	wantNoText(t, out, token)
}

func TestCredentialAddedToGitConfigStaysHiddenUnderSeatbelt(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual).onMac()
	w.env = append(w.env, "MCPCAGE_RUNTIME=seatbelt")
	w.exec(0, "git", "init", "-q", "work")
	w.exec(0, "git", "-C", "work", "remote", "add", "origin", "https://git.example/first")
	w.lockHostile("--write", "work")
	var out strings.Builder
	cmd := w.command("mcpcage", "exec", "notes", "--", "sh", "-c", `cd work; : >started
		until [ -e added ]; do sleep 0.1; done; cat .git/config; git remote -v; git status --short`)
	cmd.Stdout, cmd.Stderr = &out, &out
	must(t, cmd.Start())
	eventually(30*time.Second, func() bool { _, err := os.Stat(w.path("work/started")); return err == nil })
	w.exec(0, "git", "-C", "work", "remote", "add", "second", "https://me:"+token+"@git.example/second")
	w.write("work/added", "")
	_ = cmd.Wait()
	wantText(t, out.String(), "https://git.example/first", "?? added")
	wantNoText(t, out.String(), token)
}

func TestNodeAndPythonUseTheRelayUnderSeatbelt(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"node": {"node", "server.js"}, "newer node": {needSetting(t, "MCPCAGE_TEST_NODE"), "server.js"},
		"python": {needSetting(t, "MCPCAGE_TEST_PYTHON"), "server.py"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, usual)
			w.useNames()
			w.trustCompanyCA()
			brokered, _ := serveAPI(t, true, demandToken)
			secure, _ := serveAPI(t, true, hello)
			plain, requests := serveAPI(t, false, hello)
			database := serveTCP(t, "127.0.0.1:0", echo)
			serveTCP(t, "127.0.0.2:"+database, echo) // which is not listed
			source, err := os.ReadFile("testdata/seatbelt/" + command[1])
			must(t, err)
			w.write(command[1], string(source))
			w.write(".env", "A="+token)
			w.env = append(w.env, "TOKEN="+token)
			w.mcpcage(0, slices.Concat([]string{ // on Linux
				"lock", "--name", "notes", "--read", ".", "--secret", "TOKEN@api.test:" + brokered,
				"--egress", "www.api.test:" + secure + ",www.api.test:" + plain + ",db.test:" + database,
				"--egress-private", "api.test,www.api.test,db.test", "--",
			}, command, []string{brokered, secure, plain, database})...)

			w.onMac().mcpcage(0, "verify", "--yes")
			w.mcpcage(0, "approve", "--grants", "--yes") // which asks about Seatbelt too
			c := w.connect(false)
			out := c.call("reach", "{}").result(t)
			wantText(t, out, "made-up-user", "https: hello", "http: hello", `driver: \u0000pong`, "unlisted: failed")
			if name != "python" {
				wantText(t, out, "http2: hello", `lookup: \u0000pong`)
			}
			c.close(0)
			wantNoText(t, out+requests.String(), token, "Proxy-Authorization")
			wantText(t, w.mcpcage(0, "egress", "ls"), "127.0.0.2")
			wantText(t, w.mcpcage(0, "log"), "db.test:"+database)
		})
	}
}

func TestDriverThatKnowsNoProxyGetsAPortUnderSeatbelt(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.useNames()
	w.onMac()
	w.env = append(w.env, "MCPCAGE_RUNTIME=seatbelt")
	serve := func() string { return serveTCP(t, "127.0.0.1:0", echo) }
	remote, local, other := serve(), serve(), serve()
	w.lockHostile("--egress", "db.test:"+remote+",localhost:"+local, "--egress-private", "db.test",
		"--env", "PGHOST=db.test", "--env", "PGPORT="+remote)
	out := w.mcpcage(0, "exec", "notes", "--", "bash", "-c", `for to in $PGHOST/$PGPORT 127.0.0.1/$0 127.0.0.1/$1; do
		(exec 3<>/dev/tcp/$to && echo "reached $((++n))" >&3 && head -1 <&3) || echo refused; done 2>/dev/null`, local, other)
	wantText(t, out, "reached 1\nreached 1\nrefused\n")
	wantText(t, w.mcpcage(0, "log"), "db.test:"+remote, "localhost:"+local)
}

func TestNothingOutlivesTheProxyUnderSeatbelt(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual).onMac()
	w.env = append(w.env, "MCPCAGE_RUNTIME=seatbelt")
	w.lockHostile()
	for _, victim := range []string{"mcpcage exec", "__init"} {
		cmd := w.command("mcpcage", "exec", "notes", "--", "sh", "-c",
			`trap "" TERM HUP; (setsid sh -c 'sleep 600; :' "$0" &); sleep 600; :`, w.dir)
		must(t, cmd.Start())
		var family []process
		eventually(30*time.Second, func() bool {
			family = w.family(cmd.Process.Pid)
			return strings.Count(fmt.Sprint(family), " sleep 600 }") == 2
		})
		i := slices.IndexFunc(family, func(p process) bool { return strings.Contains(p.command, victim) })
		must(t, syscall.Kill(family[i].pid, syscall.SIGKILL))
		_ = cmd.Wait()
		isLeft := func(p process) bool {
			return slices.ContainsFunc(family, func(q process) bool { return q.pid == p.pid })
		}
		if !eventually(goneWithin, func() bool { return !slices.ContainsFunc(processes(), isLeft) }) {
			t.Errorf("after %s was killed, some of these live on: %v", victim, family)
		}
	}
}
