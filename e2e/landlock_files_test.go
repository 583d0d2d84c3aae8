//go:build linux && full

package e2e

import (
	"bytes"
	"debug/elf"
	"os"
	"testing"
)

// A chroot that is in use has a /proc, which would show the user's other programs, and the supervisor's own memory.
func TestProcInAGrantIsClosed(t *testing.T) {
	t.Parallel()
	for _, runtime := range []string{"landlock", "builtin"} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, setup{"builtin", true}) // for the test's own mount
			setup{runtime, true}.need(t)
			w.write("mode/current", "")
			w.write("mode/proc/.keep", "")
			const script = `mount -t proc proc mode/proc && export MCPCAGE_RUNTIME=$0
				KEY=POISON setpriv --bounding-set=-all sh -c 'sleep 60; : POISON' >/dev/null 2>&1 &
				mcpcage lock --name notes -- hostile-server mode && mcpcage exec notes -- sh -c \
					"cat mode/proc/$!/environ mode/proc/$!/cmdline; readlink -v mode/proc/$!/exe; ls mode; exit 0"`
			out := w.exec(0, "unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, runtime)
			wantText(t, out, "environ: Permission denied", "exe: Permission denied", "current\nproc\n")
			wantNoText(t, out, "POISON")
		})
	}
}

func TestLandlockTellsNothingOfTheHostsTerminalsAndLocks(t *testing.T) {
	t.Parallel()
	w := newLandlockWorkspace(t)
	w.lockHostile()
	w.wantCaged([]probe{{"watch", "/dev"}}, []probe{
		{"watch", "/dev/ptmx"}, {"watch", "/dev/tty"}, {"sh", "exec 3</dev/pts"}, {"sh", "ls /dev/pts"},
		{"read", "/proc/locks"},
	})
}

// The kernel opens a program's loader without asking the supervisor, so only Landlock can refuse one.
func TestLandlockRunsNothingHiddenInALinkedGrant(t *testing.T) {
	t.Parallel()
	w := newLandlockWorkspace(t)
	program, err := os.ReadFile("/bin/echo")
	must(t, err)
	parsed, err := elf.NewFile(bytes.NewReader(program))
	must(t, err)
	section := parsed.Section(".interp")
	loader := program[section.Offset : section.Offset+section.Size-1]
	original := string(loader)
	for _, folder := range []string{".ssh", "shown"} {
		w.write(w.home+"/"+folder+"/.keep", "")
		w.exec(0, "cp", original, w.home+"/"+folder+"/ld")
		clear(loader)
		copy(loader, folder+"/ld")
		w.write(w.home+"/by"+folder, string(program))
		w.exec(0, "chmod", "+x", w.home+"/by"+folder)
	}
	w.exec(0, "ln", "-s", w.home, w.path("../linked"))
	w.lockHostile("--allow-sensitive-mount", "--read", w.path("../linked"))
	out := w.mcpcage(0, "exec", "notes", "--", "sh", "-c", `cd "$0"; ./by.ssh POISON; ./byshown it runs`,
		w.path("../linked"))
	wantText(t, out, "it runs")
	wantNoText(t, out, "POISON")
}
