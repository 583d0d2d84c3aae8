//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestLocalScriptsRunCaged(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{"node": "server.cjs", "python3": "server.py"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			needProgram(t, program)
			underEachSetup(t, func(t *testing.T, w *workspace) {
				w.needToRun(program)
				must(t, os.CopyFS(w.project, os.DirFS("testdata/scripts")))
				w.write("private.txt", "content")
				wantText(t, w.mcpcage(0, "lock", "--name", "s", "--", program, script), "code not pinned", "granted "+script)
				wantText(t, w.read("mcp.lock"), fmt.Sprintf(`read = [%q, "reader%s"]`, script, filepath.Ext(script)))
				w.wantCaged([]probe{{"read", script}}, []probe{{"read", "private.txt"}})
			})
		})
	}
}

// needToRun drops from PATH any copy of a program that the workspace's user can't run.
func (w *workspace) needToRun(program string) {
	w.t.Helper()
	if w.command("sh", "-c", program+" --version").Run() != nil {
		w.env = append(w.env, "PATH="+binDir+":/usr/local/bin:/usr/bin:/bin:/usr/sbin")
		if w.command("sh", "-c", program+" --version").Run() != nil {
			missing(w.t, "an ordinary user can't run %s", program)
		}
	}
}

func TestActiveVirtualEnvironmentWorksFromAClient(t *testing.T) {
	t.Parallel()
	needProgram(t, "python3")
	w := newWorkspace(t, usual)
	must(t, os.CopyFS(w.project, os.DirFS("testdata/scripts")))
	w.write("serve", "#!/usr/bin/env python3\nimport server\n")
	w.exec(0, "sh", "-ec", `python3 -m venv --without-pip .venv; mv reader.py .venv/lib/python3*/site-packages
		. .venv/bin/activate; mcpcage lock -- python3 serve`)
	wantText(t, w.read("mcp.lock"), `command = [".venv/bin/python3", "serve"]`, `read = ["serve", "server.py"]`)
	w.connect(false).wantSuccess(probe{"read", "serve"})
}
