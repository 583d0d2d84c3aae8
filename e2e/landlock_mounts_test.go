//go:build linux && full

package e2e

import (
	"os"
	"testing"
)

// exFAT ignores case. The project lies in a folder that the cage shows, so only a mount hides it.
func TestLandlockHidesAFolderInAnyCase(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"builtin", true}) // for the test's own mount
	setup{"landlock", true}.need(t)
	needProgram(t, "mkfs.exfat")
	needProgram(t, "mount.exfat-fuse")
	for _, device := range []string{"/dev/fuse", "/dev/loop-control"} {
		if _, err := os.Stat(device); err != nil {
			missing(t, "%v", err)
		}
	}
	const script = `truncate -s 8M image; mkfs.exfat image; export MCPCAGE_RUNTIME=landlock
		mount -t tmpfs empty /usr/local/share; mount -t exfat-fuse -o loop image /usr/local/share; cd /usr/local/share
		mkdir -p users/project/mode; echo POISON >users/project/private.txt; echo granted >users/project/mode/current
		cp /bin/echo users/project/hidden; cp /bin/echo users/shown
		cd users/project; test -e /usr/local/share/USERS/PROJECT/private.txt
		mcpcage lock --name notes -- hostile-server mode
		mcpcage exec notes -- sh -c 'for at in ../PROJECT /usr/local/share/USERS/project; do
			cat $at/private.txt $at/mode/current; $at/hidden POISON; (cd $at; cat private.txt; echo "has $(ls)."); done
			../shown it runs'`
	out := w.exec(0, "unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", script)
	wantText(t, out, "PROJECT/private.txt: No such file", "granted", "has mode.", "it runs")
	wantNoText(t, out, "POISON")
}

func TestLandlockTellsCasesApartWhereTheFileSystemDoes(t *testing.T) {
	t.Parallel()
	w := newLandlockWorkspace(t)
	w.write(w.home+"/Docs/notes", "outer\n")
	w.write(w.home+"/docs/notes", "inner\n")
	w.lockHostile("--allow-sensitive-mount", "--read", w.home, "--write", w.home+"/docs")
	out := w.mcpcage(0, "exec", "notes", "--", "sh", "-c", `cd "$0"; cat Docs/notes docs/notes; test ! -e DOCS`, w.home)
	wantText(t, out, "outer\ninner\n")
}

// From 1,000 files, git checks them in threads, whose calls the kernel answers.
func TestLandlockGitSeesChangesInALargeRepository(t *testing.T) {
	t.Parallel()
	needProgram(t, "git")
	w := newLandlockWorkspace(t)
	w.lockHostile()
	const script = "mkdir /tmp/r; cd /tmp/r\n" + newRepository + `touch $(seq 1100); git add .; git commit -qm files
		echo more >7; rm 900; cd /; git -C /tmp/r status --short
		printf '#!/bin/sh\nulimit -s >/tmp/limit' >/tmp/r/.git/hooks/pre-commit; chmod +x /tmp/r/.git/hooks/pre-commit
		git -C /tmp/r commit -qam changes; git -C /tmp/r status --short; test $(ulimit -s) = $(cat /tmp/limit)`
	wantExactly(t, w.mcpcage(0, "exec", "notes", "--", "sh", "-ec", script), " M 7\n D 900\n")
}
