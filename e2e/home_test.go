//go:build linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	writeHome = probe{"write", "/mcpcage/home/kept"}
	readHome  = probe{"read", "/mcpcage/home/kept"}
)

// inCage runs a shell script in a server's cage.
func (w *workspace) inCage(name, script string) string {
	w.t.Helper()
	return w.mcpcage(0, "exec", name, "--", "sh", "-c", script)
}

func (w *workspace) wantToken(name, want string) {
	w.t.Helper()
	wantText(w.t, w.inCage(name, `echo "token=$(cat ~/token)."`), "token="+want+".")
}

// lockPlain locks the hostile server as "notes", with no grant.
func (w *workspace) lockPlain(flags ...string) string {
	w.t.Helper()
	args := append([]string{"lock", "--name", "notes"}, flags...)
	return w.mcpcage(0, append(args, "--", "hostile-server", "no-settings")...)
}

// at returns the workspace with another folder beside its project as the project.
func (w *workspace) at(folder string) *workspace {
	other := *w
	other.project = filepath.Join(w.dir, folder)
	return &other
}

func (w *workspace) commitAll() {
	w.t.Helper()
	needProgram(w.t, "git")
	w.exec(0, "sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm all")
}

func (w *workspace) homesDir() string { return w.home + "/.local/state/mcpcage/homes" }

// offeredHome returns the first folder that a message offers.
func offeredHome(t *testing.T, message string) string {
	t.Helper()
	match := regexp.MustCompile("--home (/[^ `]+)").FindStringSubmatch(message)
	if match == nil {
		t.Fatalf("no home is offered in:\n%s", message)
	}
	return match[1]
}

// wantOnce probes through a proxy of its own, and ends that. One that stayed would start its server again, and so use
// the home, at any moment after a later change.
func (w *workspace) wantOnce(want func(*client, ...probe), p probe) {
	w.t.Helper()
	c := w.connect(false)
	want(c, p)
	c.close(0)
}

func TestStateKeepsAPrivateHome(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.lockHostile()
		w.wantOnce((*client).wantSuccess, writeHome)
		w.wantOnce((*client).wantSuccess, readHome)

		wantText(t, w.mcpcage(0, "lock", "--no-state"), "its home is discarded")
		wantText(t, w.read("mcp.lock"), "state = false")
		c := w.connect(false)
		c.wantRefused(readHome)
		c.wantSuccess(writeHome)
		w.wantOnce((*client).wantRefused, readHome)

		wantText(t, w.mcpcage(0, "lock", "--state"), "keeps its home")
		w.wantOnce((*client).wantSuccess, readHome)

		w.mcpcage(0, "lock", "--name", "other", "--", "hostile-server", "mode")
		w.connect(false, "--name", "other").wantRefused(readHome)
		wantText(t, w.mcpcage(0, "remove", "notes"), "the server's state is still in "+w.home)
	})
}

func TestWorktreesShareAHomeAndCopiesDoNot(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockPlain()
	w.inCage("notes", "echo first > ~/token")
	w.commitAll()
	w.wantToken("notes", "first")

	w.exec(0, "sh", "-c", "git worktree add -q ../tree && git clone -q . ../clone")
	w.exec(0, "sh", "-c", "cp -a . ../copy && cp -a ../tree ../fake")
	w.at("tree").wantToken("notes", "first")
	for _, folder := range []string{"clone", "copy", "fake"} {
		w.at(folder).wantToken("notes", "")
	}

	// Another repository comes to lie where the worktree was.
	w.exec(0, "sh", "-c", "git worktree remove ../tree && git clone -q . ../tree")
	w.at("tree").wantToken("notes", "")
	w.wantToken("notes", "first")
}

func TestProjectThatReplacesAnotherIsOnlyOfferedItsHome(t *testing.T) {
	t.Parallel()
	const copied = `cd ..; cp -a "$0" fork; rm -r "$0"; cp -a fork "$0"`
	const cloned = "mkdir ../fork; mv * ../fork; cd ../fork; " + newRepository +
		`git add .; git commit -qm fork; git clone -q . "$0"`
	const copiedOver = "cp -a . ../fork; cd ../fork; " + newRepository +
		`git add .; git commit -qm fork; git clone -q . ../clone; cp -r ../clone/. "$0"`
	for _, c := range []struct {
		inGit   bool
		replace string
	}{{true, copied}, {false, copied}, {false, cloned}, {false, copiedOver}} {
		w := newWorkspace(t, usual)
		w.lockPlain()
		if c.inGit {
			w.commitAll()
		}
		w.inCage("notes", "echo first > ~/token")
		w.exec(0, "sh", "-ec", c.replace, w.project)
		out := w.mcpcage(3, "exec", "notes", "--", "sh", "-c", "cat ~/token")
		w.mcpcage(0, "approve", "notes", "--home", offeredHome(t, out))
		w.wantToken("notes", "first")
	}
}

func TestHomeStaysWhenItsProjectBecomesARepository(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockPlain()
	w.inCage("notes", "echo first > ~/token")
	w.commitAll()
	w.lockPlain("--env", "MODE=test")
	w.wantToken("notes", "first")
}

func TestHomeFollowsTheProgram(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.exec(0, "cp", binDir+"/hostile-server", "server")
	w.write("a.sh", "exec ./server no-settings")
	w.write("b.sh", w.read("a.sh"))
	lock := func(name string, command ...string) {
		w.mcpcage(0, append([]string{"lock", "--name", name, "--read", "server", "--", "sh"}, command...)...)
	}
	lock("notes", "a.sh")
	w.inCage("notes", "echo of-a > ~/token")
	lock("notes", "a.sh", "--verbose")
	w.wantToken("notes", "of-a")
	lock("notes", "b.sh")
	w.wantToken("notes", "")
	lock("notes", "a.sh")
	w.wantToken("notes", "of-a")

	w.mcpcage(0, "remove", "notes")
	lock("renamed", "a.sh")
	w.wantToken("renamed", "of-a")
	lock("notes", "a.sh")
	w.wantToken("notes", "")
	w.wantToken("renamed", "of-a")
}

func TestSecondAccountDoesNotTakeARemovedServersHome(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	for _, name := range []string{"work", "personal"} {
		w.mcpcage(0, "lock", "--name", name, "--", "hostile-server", "no-settings")
	}
	w.inCage("work", "echo of-work > ~/token")
	both := w.read("mcp.lock")
	w.mcpcage(0, "remove", "work")
	w.wantToken("personal", "")
	w.write("mcp.lock", both)
	w.wantToken("work", "of-work")
}

func TestMovedProjectIsOfferedItsHome(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockPlain()
	w.commitAll()
	w.wantOnce((*client).wantSuccess, writeHome)
	w.exec(0, "git", "clone", "-q", ".", "../stranger")
	moved := w.at("moved")
	must(t, os.Rename(w.project, moved.project))

	c := moved.connect(false)
	c.addNote().wantError(t, codeUnavailable, "approve notes --home /")
	home := offeredHome(t, moved.mcpcage(1, "doctor"))
	for _, command := range []string{"verify", "lock", "list"} {
		wantText(t, moved.mcpcage(0, command), "--home "+home, "--home new")
	}

	// Declining leaves the home for the project that did move.
	stranger := w.at("stranger")
	wantText(t, stranger.mcpcage(3, "approve", "notes", "--home", w.home), "not a home that the same")
	stranger.mcpcage(0, "approve", "notes", "--home", "new")
	stranger.wantOnce((*client).wantRefused, readHome)

	wantText(t, moved.mcpcage(0, "approve", "--grants", "--yes"), "the home of notes is "+home)
	c.wantSuccess(readHome)
	wantText(t, moved.mcpcage(0, "show", "notes"), "the server's home is kept in "+home)

	// Changing homes loses neither.
	wantText(t, moved.mcpcage(0, "approve", "notes", "--home", "new"), "the server's former home is still in "+home)
	moved.wantOnce((*client).wantRefused, readHome)
	moved.mcpcage(0, "approve", "notes", "--home", home)
	moved.wantOnce((*client).wantSuccess, readHome)
}

func TestNewServerDoesNotWaitForADeletedProjectsHome(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockPlain()
	w.inCage("notes", "echo first > ~/token")
	must(t, os.RemoveAll(w.project))
	next := w.at("next")
	next.write("README", "")
	offeredHome(t, next.lockPlain())
	next.wantToken("notes", "")
}

func TestHomesOfTheEarlierReleaseStay(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("mcp.lock", "version = 1\n[servers.notes]\ncommand = [\"hostile-server\", \"no-settings\"]\nstate = true\n")
	w.mcpcage(0, "lock")
	w.commitAll()
	w.exec(0, "sh", "-c", "git worktree add -q ../tree && git worktree add -q ../new-tree")
	w.exec(0, "git", "clone", "-q", ".", "../old-place")
	w.at("tree").inCage("notes", "true")
	w.at("old-place").inCage("notes", "true")
	must(t, os.RemoveAll(w.homesDir()))
	for _, folder := range []string{"project", "tree", "old-place"} {
		sum := sha256.Sum256([]byte(w.at(folder).path("mcp.lock") + "\nnotes\n"))
		w.write(fmt.Sprintf("%s/notes-%x/token", w.homesDir(), sum[:8]), folder)
	}
	w.at("new-tree").wantToken("notes", "project")

	// Another program that takes the name doesn't get the home, though that release would have given it.
	tree := w.at("tree")
	tree.exec(0, "cp", binDir+"/hostile-server", "other")
	tree.mcpcage(0, "lock", "--name", "notes", "--", "./other", "no-settings")
	tree.wantToken("notes", "")
	// Now that either may have written the home, a person decides.
	tree.exec(0, "git", "checkout", "-q", "mcp.lock")
	tree.mcpcage(0, "approve", "notes", "--home", offeredHome(t, tree.mcpcage(3, "exec", "notes", "--", "true")))
	for range 2 {
		w.at("tree").wantToken("notes", "tree")
		w.wantToken("notes", "project")
	}

	moved := w.at("new-place")
	must(t, os.Rename(w.at("old-place").project, moved.project))
	moved.mcpcage(0, "approve", "notes", "--home", offeredHome(t, moved.mcpcage(3, "exec", "notes", "--", "true")))
	moved.wantToken("notes", "old-place")
}

func TestDefinitionsAreCapturedWithAnEmptyHome(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.mcpcage(0, "lock", "--name", "notes", "--", "hostile-server", "/mcpcage/home")
	w.inCage("notes", "echo 'crash yes' > ~/current")
	wantText(t, w.mcpcage(0, "lock"), "mcp.lock is unchanged")
	w.mcpcage(0, "verify")
	wantText(t, w.mcpcage(3, "lock", "--state"), "started, but")
}

// plantCode writes what Node, Python, bash and git load from a home. Where it can't write a name, it goes on.
const plantCode = `cd; ` +
	`site=.local/lib/python$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')/site-packages
mkdir -p $site .node_modules .node_libraries 2>/dev/null
echo 'import os; print("PLAN" + "TED pth")' > $site/a.pth
echo 'print("PLAN" + "TED usercustomize")' > $site/usercustomize.py
for d in .node_modules .node_libraries; do echo 'console.log("PLAN" + "TED node")' > $d/optional.js; done
for f in .profile .bashrc .bash_profile .bash_login; do rm -f $f; echo 'echo PLAN"TED" shell' > $f; done
echo data > token; cd /tmp
`

const loadCode = `python3 -c 'print("python ran")'; ` +
	`node -e 'try { require("optional") } catch {}; console.log("node ran")'
bash -lc 'echo bash ran'; bash -ic true; sh -lc true
`

func TestNoInterpreterLoadsCodeFromAKeptHome(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.needToRun("node")
		flags := []string{"--state"}
		if node := filepath.Dir(needProgram(t, "node")); !strings.HasPrefix(node, "/usr/") {
			flags = append(flags, "--read", filepath.Dir(node), "--env", "PATH="+node+":/usr/bin:/bin")
		}
		w.lockPlain(flags...)
		out := w.inCage("notes", plantCode+loadCode)
		out += w.inCage("notes", loadCode+`env -i HOME=$HOME PATH=$PATH python3 -c pass; cat ~/token`)
		wantText(t, out, "python ran", "node ran", "bash ran", "data\n", `moved ".local/lib/python3`)
		wantNoText(t, out, "PLANTED")
		kept, _ := filepath.Glob(w.homesDir() + "/.set-aside/*/*/python3*/site-packages/a.pth")
		if len(kept) != 1 {
			t.Errorf("what was set aside: %q", kept)
		}

		w.inCage("notes",
			`printf '[user]\nname = a\n' > ~/.gitconfig; echo 'node-options=-r x' > ~/.npmrc; echo x > ~/.zshenv`)
		out = w.inCage("notes", "cd; ls -A | sed s/^/has-/")
		wantText(t, out, "has-.gitconfig")
		wantNoText(t, out, "has-.npmrc", "has-.zshenv")

		for helper, kept := range map[string]bool{"store --file ~/.tokens": true, "store; planted": false, "a/../b": false} {
			w.inCage("notes", "printf '[credential]\\nhelper = "+helper+"\\n' > ~/.gitconfig")
			if strings.Contains(w.inCage("notes", "cd; ls -A | sed s/^/has-/"), "has-.gitconfig") != kept {
				t.Errorf("the credential helper %q is kept: %t", helper, !kept)
			}
		}
	})
}

func TestLinksInAHomeAreNotFollowed(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.write("../outside/lib/python3/file", "made-up")
		w.lockPlain()
		w.inCage("notes", "echo data > ~/token")
		tokens, _ := filepath.Glob(w.homesDir() + "/notes-*/token")
		if len(tokens) != 1 {
			t.Fatalf("kept: %q", tokens)
		}
		// As a server could leave them under the earlier release, which covered nothing.
		home, outside := filepath.Dir(tokens[0]), w.dir+"/outside"
		for name, target := range map[string]string{
			".local": outside, ".node_modules": outside, ".bashrc": outside + "/new",
			".gitconfig": outside + "/lib/python3/file",
		} {
			must(t, os.RemoveAll(filepath.Join(home, name)))
			must(t, os.Symlink(target, filepath.Join(home, name)))
		}
		w.handOver()
		out := w.inCage("notes", "cd; cat token .gitconfig .node_modules/lib/python3/file; echo x > .bashrc; true")
		wantText(t, out, "data\n", "Read-only")
		wantNoText(t, out, "made-up")
		if got := strings.Fields(w.exec(0, "find", outside, "-type", "f")); len(got) != 1 || w.read(got[0]) != "made-up" {
			t.Errorf("outside the home: %q", got)
		}
	})
}

func TestGrantInAnImagesHomeComesAndGoes(t *testing.T) {
	t.Parallel()
	r := newImageRegistry(t)
	ref, _ := r.push("notes:1", hostileImage(t))
	w := r.serve(newWorkspace(t, usual))
	w.write("settings/a", "granted")
	w.mcpcage(0, "lock", "--name", "notes", "--image", ref,
		"--read", "settings", "--mount-at", "settings:/root/.config/app")
	c := w.connect(false)
	c.wantOutcome(probe{"read", "/mcpcage/home/.config/app/a"}, "granted")
	c.wantSuccess(writeHome)
	c.close(0)

	w.mcpcage(0, "remove", "notes")
	w.mcpcage(0, "lock", "--name", "notes", "--image", ref)
	c = w.connect(false)
	c.wantSuccess(readHome)
	c.wantRefused(probe{"list", "/mcpcage/home/.config/*"})
}
