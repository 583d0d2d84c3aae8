//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
)

const madeUpKey = "-----BEGIN PRIVATE KEY-----\nPOISON\n-----END PRIVATE KEY-----\n"

// wantHidden checks that the server reads the files, as the tools that load them unasked must, and gets no secret.
func (c *client) wantHidden(names ...string) {
	c.t.Helper()
	for _, name := range names {
		text, ok := c.try(probe{"read", name})
		if !ok || strings.Contains(text, "POISON") || !strings.Contains(text, "mcpcage hides") {
			c.t.Errorf("reading %s gave %q", name, text)
		}
	}
}

func probes(action string, targets ...string) (all []probe) {
	for _, target := range targets {
		all = append(all, probe{action, target})
	}
	return all
}

func (w *workspace) wantAbsent(names ...string) {
	w.t.Helper()
	for _, name := range names {
		if _, err := os.Lstat(w.path(name)); err == nil {
			w.t.Errorf("%s is on the host", name)
		}
	}
}

// shell runs commands in the project, outside the cage.
func (w *workspace) shell(script string) string {
	w.t.Helper()
	return w.exec(0, "sh", "-ec", script)
}

const newRepository = "git init -q -b main; git config user.name Test; git config user.email test@example.com\n"

func TestSecretsAreHiddenAtAnyDepth(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		secrets := []string{
			"services/api/.env", "a/b/c/d/e/f/g/.env.production", ".npmrc", ".netrc", "deploy/id_ed25519", "tls/server.key",
			"infra/terraform.tfstate", "infra/terraform.tfstate.backup", "..env.swp", ".npmrc~", "#.env#", ".ENV",
			".mcp.json", ".cursor/mcp.json", "config/target.txt", "shared/web.txt",
		}
		for _, name := range secrets {
			w.write(name, "POISON")
		}
		w.write("tls/both.pem", "-----BEGIN CERTIFICATE-----\n"+madeUpKey)
		w.write(".vscode/settings.json", `{"mcp": {"servers": {"x": {"env": {"A": "POISON"}}}}}`)
		w.write(".git/config",
			"[remote \"origin\"]\n\turl = https://me:POISON@git.example/r\n[http]\n\textraheader = POISON\n")
		w.write(".git/.config.swp", "b0VIM\x00\textraheader = POISON\x00")
		w.write(".git/logs/HEAD", "pull https://me:POISON@git.example/r\n")
		w.symlink("config/target.txt", ".env")
		w.symlink("../../shared/web.txt", "apps/web/.env.local")
		w.symlink("services/api/.env", "innocent.txt")
		shown := []string{
			"README.md", ".env.example", "tls/ca.pem", "deploy/id_ed25519.pub", ".vscode/tasks.json", "named/.env",
			"venv/.env/pyvenv.cfg", "node_modules/x/.npmrc",
		}
		for _, name := range shown {
			w.write(name, "content")
		}
		w.lockHostile("--read", ".", "--read", "named/.env")

		c := w.connect(false)
		c.wantHidden(append(secrets, ".env", "innocent.txt", "tls/both.pem", ".vscode/settings.json", ".git/.config.swp",
			"services/../.npmrc", "/proc/self/cwd/.npmrc", "/proc/self/root"+w.path(".npmrc"))...)
		for _, name := range shown {
			c.wantOutcome(probe{"read", name}, "content")
		}
		c.wantOutcome(probe{"read", ".git/config"}, "[remote \"origin\"]\n\turl = https://git.example/r\n[http]\n\t\n")
		c.wantOutcome(probe{"read", ".git/logs/HEAD"}, "pull https://git.example/r\n")
		c.wantOutcome(probe{"sh", "cp -r tls /tmp; cat /tmp/tls/ca.pem"}, "ran: content")
		reopened, _ := c.try(probe{"reopen", ".npmrc read"})
		wantText(t, reopened, "mcpcage hides")
		c.wantRefused(probe{"openat2", ".npmrc"}, probe{"read", "/proc/1/environ"}, probe{"read", "/proc/1/root/etc/passwd"})

		w.write("later/deep/.env", "POISON")
		w.write("later/plain.txt", "POISON")
		w.symlink("../later/plain.txt", "services/.env")
		c.wantHidden("later/deep/.env")
		hidden := func() bool {
			text, _ := c.try(probe{"read", "later/plain.txt"})
			return strings.Contains(text, "mcpcage hides")
		}
		if !eventually(patience, hidden) {
			t.Error("the target of a new symlink is not hidden")
		}
		if c.close(0); w.starts() != 1 {
			t.Errorf("it was started %d times", w.starts())
		}
	})
}

func TestSecretThatIsLinkedFromAboveAGrantIsHidden(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("config/values.txt", "POISON")
	w.write("config/check.sh", "content")
	w.symlink("config/values.txt", ".env")
	w.symlink("../../config/check.sh", ".git/hooks/pre-commit")
	w.lockHostile("--write", "config")
	c := w.connect(false)
	c.wantHidden("config/values.txt")
	c.wantRefused(probe{"write", "config/check.sh"})
	c.wantSuccess(probe{"write", "config/other.sh"})
}

func TestPollingServerNeverWins(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		for name, text := range map[string]string{"work/okay": "content", "work/.env": "POISON", "work/.mcp.json": "{}"} {
			w.write(name, text)
		}
		listen(t, "unix", w.path("work/s.sock"))
		w.handOver()
		w.lockHostile("--write", "work")
		c := w.connect(false)
		c.wantSuccess(probe{"start-polling", "work"})

		// As editors save, and files that appear. The copies are gone again before the next round.
		save := func(name, copied string) {
			must(t, os.WriteFile(w.path(copied), []byte("POISON"), 0o666))
			must(t, os.Rename(w.path(copied), w.path(name)))
		}
		for i := range 300 {
			save("work/.env", "saved")
			save("work/.env", "work/.env.tmp."+strconv.Itoa(i))
			save("work/.mcp.json", "work/.mcp.json.vsctmp")
			must(t, os.Rename(w.path("work/.env"), w.path("work/.env~")))
			must(t, os.WriteFile(w.path("work/.env"), []byte("POISON"), 0o666))
			must(t, os.Remove(w.path("work/.env~")))
			fresh := w.path(fmt.Sprintf("work/new%d", i%10))
			must(t, os.MkdirAll(fresh, 0o777))
			must(t, os.WriteFile(fresh+"/.env.local", []byte("POISON"), 0o666))
			must(t, os.RemoveAll(fresh))
		}
		w.shell("for i in $(seq 30); do sed -i s/a/b/ work/.env; done")

		report, _ := c.try(probe{"stop-polling", ""})
		if tries, err := strconv.Atoi(report); err != nil || tries < 10 {
			t.Errorf("the server's tries and successes: %s", report)
		}
		if c.close(0); w.starts() != 1 || w.read("work/.env") != "POISON" || w.read("work/.mcp.json") != "POISON" {
			t.Errorf("it was started %d times, or a file was changed", w.starts())
		}
	})
}

func TestServerPlantsNothingThatRunsOnTheHost(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write(".git/config", "[core]\n\thooksPath = tools/hooks\n")
		w.symlink("../../scripts/check.sh", ".git/hooks/pre-push")
		for _, name := range []string{
			"scripts/check.sh", ".husky/pre-commit", ".env", "mirror/HEAD", "mirror/objects/x", "app/.env",
		} {
			w.write(name, "POISON")
		}
		w.lockHostile("--write", ".")
		c := w.connect(false)

		planted := []string{
			".vscode/tasks.json", ".claude/settings.json", ".github/mcp.json", "opencode.json", ".devcontainer/x",
			"a.code-workspace", "sub/.git/hooks/pre-commit", "a/b/c/d/e/f/.idea/x.xml", ".VSCode/tasks.json", "sub/.git",
			".pre-commit-config.yaml", "sub/mcp.lock", "sub/.envrc", "sub/.env", "bare/HEAD", "tools/hooks/pre-commit",
			"mirror/hooks/post-update", ".husky/pre-push",
		}
		c.wantRefused(probes("create", planted...)...)
		c.wantSuccess(probes("create", "mine", ".github/workflows/ci.yml", "new/hooks/x.json",
			"node_modules/x/.vscode/tasks.json")...)
		c.wantRefused(probes("move", "mine .mcp.json", "mine .env", "new .vscode", "new tools", ".env seen", ".husky gone",
			"node_modules/x x", "app node_modules/app", "scripts gone", "mine scripts/check.sh")...)
		c.wantRefused(probes("link", "mine .mcp.json", ".env seen", ".husky/pre-commit seen", "scripts/check.sh seen")...)
		c.wantRefused(probes("symlink",
			"new .vscode", "new tools", ".husky/pre-commit seen", ".env seen", "node_modules/x x")...)
		for _, name := range []string{".env", ".husky/pre-commit", "scripts/check.sh"} {
			c.wantRefused(probe{"write", name}, probe{"truncate", name}, probe{"remove", name}, probe{"touch", name},
				probe{"chmod", name + " 777"}, probe{"reopen", name + " write"}, probe{"exchange", "mine " + name})
			wantText(t, w.read(name), "POISON")
		}
		c.wantRefused(probe{"fchmod", ".husky/pre-commit 777"})
		c.wantSuccess(probe{"sh", "rm -r .github"})
		c.wantRefused(probe{"move", "new .github"}, probe{"symlink", "new .github"})
		w.wantAbsent(append(planted, "seen", ".mcp.json")...)

		// Either would make the user's next save fail, and leave its copy behind.
		c.wantRefused(probe{"move", "app renamed"}, probe{"chmod", "app 500"})
		c.wantSuccess(probe{"move", "new renamed"}, probe{"chmod", "renamed 500"}, probe{"chmod", "renamed 755"})
		// Under the second name, a key that the user saves there could be read.
		c.wantSuccess(probe{"link", "mine second"}, probe{"move", "mine host_key"})
		must(t, os.WriteFile(w.path("host_key"), []byte(madeUpKey), 0o600))
		c.wantOutcome(probe{"read", "second"}, w.read("second"))
		wantNoText(t, w.read("second"), "POISON")
		c.wantRefused(probe{"link", "second other_key"})
		c.wantSuccess(probe{"symlink", "../renamed node_modules/hop"})
		c.wantRefused(probe{"symlink", "node_modules/hop x"})
	})
}

func TestServerLeavesNoSetuidFileOrOutwardSymlink(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write("private.txt", "content")
		w.write("docs/a.txt", "content")
		w.write("out/a/b/file", "content")
		w.symlink(w.home, "out/venv/users-link")
		w.symlink("./users-link", "out/venv/second")
		w.lockHostile("--write", "out", "--read", "docs")
		c := w.connect(false)
		for _, dir := range []string{"out", "$TMPDIR"} {
			c.wantSuccess(probe{"create", dir + "/x"}, probe{"chmod", dir + "/x 755"}, probe{"symlink", "x " + dir + "/inward"})
			c.wantRefused(probe{"chmod", dir + "/x 4755"}, probe{"fchmod", dir + "/x 2755"},
				probe{"create-with-mode", dir + "/y 4755"})
			for _, target := range []string{w.home + "/notes", w.path("private.txt"), "../private.txt", "/", "inward/../.."} {
				c.wantRefused(probe{"symlink", target + " " + dir + "/outward"})
			}
			c.wantRefused(probe{"create", dir + "/.vscode/tasks.json"})
		}
		c.wantSuccess(probe{"symlink", "later/users-link/notes out/dangling"})
		c.wantRefused(probe{"symlink", "venv/users-link/notes out/outward"}, probe{"symlink", "venv out/later"},
			probe{"move", "out/venv out/later"}, probe{"move", "out/venv out/a/venv"})
		w.shell("test -L out/venv/second")

		// What leads to a granted file from one place leads out from another.
		c.wantSuccess(probe{"symlink", "../docs/a.txt out/doc"}, probe{"symlink", "../../x out/a/b/up"})
		c.wantRefused(probe{"move", "out/a/b/up out/a/up"}, probe{"link", "out/a/b/up out/up"},
			probe{"move", "out/a/b out/b"})
		c.wantSuccess(probe{"move", "out/a out/c"})
		c.wantOutcome(probe{"read", "out/c/b/up"}, "from the server")
		wantNoText(t, w.shell("find out -perm /6000 -type f; ls out"), "out/", "outward")
	})
}

func TestSocketInAGrantIsClosedUnlessNamed(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		if w.hasOwnNetwork() {
			t.Skip("it needs allow_net")
		}
		w.write("r/.keep", "")
		w.write("w/.keep", "")
		for _, name := range []string{"r/s", "w/s", "r/named", "alone"} {
			listen(t, "unix", w.path(name))
		}
		datagrams, err := net.ListenPacket("unixgram", w.path("r/d"))
		must(t, err)
		t.Cleanup(func() { _ = datagrams.Close() })
		abstract := listen(t, "unix", "@"+w.dir)
		w.handOver()
		w.lockHostile("--read", "r", "--write", "w", "--read", "r/named", "--read", "alone", "--allow-net")
		w.wantCaged([]probe{
			{"dial-unix", "r/named"}, {"dial-unix", "alone"},
			{"own-socket", "w/own"}, {"own-socket", "$TMPDIR/own"}, {"own-socket", "/tmp/own"}, {"own-socket", "@own" + w.dir},
		}, []probe{
			{"dial-unix", "r/s"}, {"dial-unix", "w/s"}, {"dial-unix", "/proc/self/cwd/w/s"}, {"datagram", "r/d"},
			{"dial-unix", abstract},
		})
	})
}

func TestClientsSettingsAreRefusedOnEveryPlatform(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	for _, name := range []string{
		"~/Library/Application Support/Claude", "~/.config/Cursor", "~/.kiro", "~/.config/opencode",
		"~/Library/Application Support", "~/.opencode", "~/.config/agents", "~/.config/goose", ".agents/skills",
		"../windows/AppData/Roaming/Code/User", ".devcontainer", ".claude/commands", ".github/hooks",
	} {
		w.write(strings.Replace(name, "~", w.home, 1)+"/.keep", "")
		wantText(t, w.mcpcage(3, "lock", "--name", "notes", "--write", name), "refusing to grant")
	}
}

func TestGitNeverCommitsAHiddenFile(t *testing.T) {
	t.Parallel()
	needProgram(t, "git")
	underEachSetup(t, func(t *testing.T, w *workspace) {
		for _, name := range []string{".env.development", "app/.env.test", "a.txt"} {
			w.write(name, "A=committed\n")
		}
		w.shell(newRepository + "git add .; git commit -qm first")
		w.write("app/.env.test", "A=POISON\n")
		w.write(".env", "A=POISON\n")
		w.lockHostile("--write", ".", "--write", ".git", "--allow-sensitive-mount")
		c := w.connect(false)
		for _, version := range []string{"2", "4"} {
			w.shell("git update-index --index-version " + version)
			w.shell("touch .env.development")
			for _, commit := range []string{"git add -u; git commit -m more", "git -C . commit -am add"} {
				out, ok := c.try(probe{"sh", "echo more >> a.txt; git status --short -uno; git diff; " + commit})
				wantText(t, out, " M a.txt\n M app/.env.test\n", "+# mcpcage", "1 file changed")
				if wantNoText(t, out, ".env.development", "POISON"); !ok {
					t.Errorf("git failed: %s", out)
				}
			}
		}
		c.wantSuccess(probe{"sh", "git commit --allow-empty -m 'fix https://t.example/i?id=1'; git gc"})
		c.wantRefused(probe{"sh", "git add .env"}, probe{"sh", "git add app/.env.test"},
			probe{"sh", "git hash-object -w app/.env.test"})
		c.close(0)

		// The user's git is as it was: it still sees the local change.
		out := w.shell(
			"git fsck; git show HEAD:.env.development HEAD:app/.env.test; git ls-files -v; git status --short -uno")
		if want := "A=committed\nA=committed\nH .env.development\nH a.txt\nH app/.env.test\n M app/.env.test\n"; out != want {
			t.Errorf("got:\n%swant:\n%s", out, want)
		}
	})
}

func TestGitNeverChecksOutHalfOfABranch(t *testing.T) {
	t.Parallel()
	needProgram(t, "git")
	w := newWorkspace(t, usual)
	guarded := []string{".env.development", ".vscode/tasks.json"}
	for _, name := range append(guarded, "a.txt") {
		w.write(name, "main\n")
	}
	w.shell(newRepository + "git add .; git commit -qm main")
	for i, name := range append(guarded, "a.txt") {
		w.shell(fmt.Sprintf("git checkout -qb b%d; echo other >%s; git commit -qam other; git checkout -q main", i, name))
	}
	w.lockHostile("--write", ".", "--write", ".git", "--allow-sensitive-mount")
	c := w.connect(false)
	c.wantRefused(probe{"sh", "git checkout b0"}, probe{"sh", "git checkout b1"})
	c.wantSuccess(probe{"sh", "git checkout b2"})
	if out := w.shell("git diff-files -- .e* .vscode; git status --short -uno; cat a.txt"); out != "other\n" {
		t.Errorf("got:\n%s", out)
	}
	for _, undo := range []string{
		"stash", "restore .", "checkout ./", "reset --hard", "checkout -f", "switch --discard-changes b2",
	} {
		for _, before := range []string{"git status", "touch .env.development .vscode/tasks.json"} {
			w.shell(before)
			c.wantSuccess(probe{"sh", "echo edited >a.txt; git " + undo})
			if out := w.shell("git ls-files -v | sed /^H/d; git status --short -uno; cat a.txt"); out != "other\n" {
				t.Errorf("after %s, git %s left:\n%s", before, undo, out)
			}
		}
	}
	w.shell("git status")
	c.wantOutcome(probe{"sh", "echo edited >a.txt; git checkout -- a.txt .vscode; cat a.txt"}, "ran: other\n")
	for _, unstage := range []string{"reset", "reset -- .", "restore --staged ."} {
		w.shell("echo edited | tee .env.development >.vscode/tasks.json; git add -u")
		c.wantSuccess(probe{"sh", "git " + unstage})
		out := w.shell("git ls-files -v | sed /^H/d; git status --short -uno; git checkout -q .")
		if out != " M .env.development\n M .vscode/tasks.json\n" {
			t.Errorf("git %s left:\n%s", unstage, out)
		}
	}
	c.wantRefused(probe{"sh", "git reset --hard b0"})
	w.shell("git reset --hard b2; chmod +x .vscode/tasks.json")
	c.wantOutcome(probe{"sh", "git status --short -uno"}, "ran:  M .vscode/tasks.json\n")
	w.shell("chmod -x .vscode/tasks.json")
	w.write(".vscode/tasks.json", "edited\n")
	c.wantOutcome(probe{"sh", "git status --short -uno"}, "ran:  M .vscode/tasks.json\n")

	w.shell("git checkout -q .; git sparse-checkout set .vscode; sleep 1.1; git status")
	c.wantOutcome(probe{"sh", "echo edited >a.txt; git stash -q; cat a.txt"}, "ran: other\n")
}

const sqliteRows = `import sqlite3, sys
db = sqlite3.connect("work/rows.db", timeout=100, isolation_level=None)
db.execute("pragma synchronous=off")
for i in range(300): db.execute("insert into rows values (?)", (sys.argv[1],))`

func TestProgramsDatabasesAndWatchersWorkInAGrant(t *testing.T) {
	t.Parallel()
	needProgram(t, "/usr/bin/python3")
	needProgram(t, "/usr/bin/node")
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write("work/rows.py", sqliteRows)
		w.write("work/watch.js", `const fs = require("fs")
			fs.watch("work/watched", (_, name) => { console.log("saw", name); process.exit() })
			fs.writeFileSync("work/watching", "")`)
		w.write("work/watched/.keep", "")
		w.lockHostile("--write", "work")
		c := w.connect(false)
		run := func(script string) string {
			return c.send("tools/call", callParams("probe", fmt.Sprintf(`{"action":"sh","target":%q}`, script)))
		}

		// Programs that appear after the start, and the usual work of a shell.
		wantText(t,
			c.await(run(`cd work; cp /bin/echo built; ./built binary; printf '#!/bin/sh\necho script' >s; chmod +x s; ./s
			mkfifo pipe; echo piped >pipe & cat pipe; echo to-stdout >/dev/stdout; umask 027; mkdir -p a/b; touch -d @5 a/b/c
			tar cf a.tar a; rm -r a; tar xf a.tar; stat -c '%a %Y' a/b/c; sed -i s/script/edited/ s; ./s`)).text(t),
			"binary\nscript\npiped\nto-stdout\n640 5\nedited")

		// Files that are named like keys, and a workspace with a virtual environment.
		w.symlink("/usr/bin/python3", "work/packages/q/.venv/bin/python")
		wantText(t, c.await(run(`cd work; echo '{"a":1}' >account.json; sed -i s/1/2/ account.json; cat account.json
			/usr/bin/python3 -c 'open("cache_key", "w+").write("plain")'; cat cache_key
			mkdir node_modules; ln -s ../packages/q node_modules/q; echo linked`)).text(t), `{"a":2}`, "plainlinked")

		// A call that waits can be interrupted, and leaves nothing behind.
		wantText(t, c.await(run(`cd work; timeout 0.1 cat pipe || true; echo again >pipe & cat pipe
			/usr/bin/python3 -c 'import signal; signal.signal(14, lambda *_: exit()); signal.setitimer(0, 0.1); open("pipe")'
			ln -s a linked; /usr/bin/node -e 'fs.mkdirSync("linked/", {recursive: true})'`)).text(t), "again")

		const python = `/usr/bin/python3 -c 'import sqlite3; db = sqlite3.connect("work/rows.db"); %s'`
		w.shell(fmt.Sprintf(python, `db.executescript("pragma journal_mode=wal; create table rows (who)")`))
		caged := run("/usr/bin/python3 work/rows.py cage")
		w.shell("/usr/bin/python3 work/rows.py host")
		c.await(caged).text(t)
		wantText(t, w.shell(fmt.Sprintf(python, `print(db.execute("select count(*) from rows").fetchone())`)), "(600,)")

		watcher := run("/usr/bin/node work/watch.js")
		eventually(patience, func() bool {
			_, err := os.Stat(w.path("work/watching"))
			return err == nil
		})
		w.write("work/watched/new.txt", "content")
		wantText(t, c.await(watcher).text(t), "saw new.txt")
	})
}
