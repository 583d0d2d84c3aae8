//go:build linux && full && packages

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// actionStep returns a command that runs one of the action's scripts as a runner does. values gives expressions such
// as inputs.base their text.
func (w *workspace) actionStep(name string, values map[string]string) *exec.Cmd {
	w.t.Helper()
	dir, err := filepath.Abs("../.github/actions/gate")
	must(w.t, err)
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Name, Run string
				Env       map[string]string
			}
		}
	}
	must(w.t, yaml.Unmarshal([]byte(w.read(dir+"/action.yml")), &action))
	for _, step := range action.Runs.Steps {
		wantNoText(w.t, step.Run, "${{")
		if step.Name != name {
			continue
		}
		cmd := w.command("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
		cmd.Env = append(cmd.Environ(), "GITHUB_ACTIONS=true", "GITHUB_ACTION_PATH="+dir, "RUNNER_OS=Linux",
			"RUNNER_TEMP="+w.home, "GITHUB_PATH="+w.home+"/path", "GITHUB_STEP_SUMMARY="+w.home+"/summary")
		for variable, expression := range step.Env {
			expression = strings.Trim(expression, "${ }")
			value, given := values[expression]
			if !given {
				value = action.Inputs[strings.TrimPrefix(expression, "inputs.")].Default
			}
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
		return cmd
	}
	w.t.Fatalf("the action has no step %q", name)
	return nil
}

func wantFailure(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err == nil || !bytes.Contains(out, []byte(want)) {
		t.Errorf("got %v, want a failure with %q:\n%s", err, want, out)
	}
}

func TestPackageActionRunsTheGate(t *testing.T) {
	w, r := newUser(t)
	const injection = `"; touch injected; $(touch injected) '`
	archive := r.file("linux", runtime.GOARCH, "tar.gz")
	install := func(address, sum string) *exec.Cmd {
		return w.actionStep("Install mcpcage", map[string]string{"inputs.archive": address, "inputs.sha256": sum})
	}
	wantFailure(t, install("file://"+archive, ""), "go together")
	wantFailure(t, install("file://"+archive, strings.Repeat("0", 64)), "doesn't have the given SHA-256")
	wantFailure(t, install("file:///"+injection, w.sha256(archive)), "curl")
	wantText(t, output(t, install("file://"+archive, w.sha256(archive))), r.versionLine())
	w.env = append(w.env, "PATH="+strings.TrimSpace(w.read(w.home+"/path"))+":"+w.sh(`printf %s "$PATH"`))

	w.sh(`mcpcage lock --name files -- npx -y "$1" ./docs; git init -q; git add .
		git -c user.name=a -c user.email=a@example.test commit -qm lock`, filesystemServer)
	check := func(base, args string) *exec.Cmd {
		return w.actionStep("Check mcp.lock", map[string]string{"inputs.base": base, "inputs.args": args})
	}
	wantText(t, output(t, check("HEAD", "--deny-findings\n --strict\n")), "files: ok")
	wantText(t, output(t, check("", "")), "files: ok")
	wantFailure(t, check(injection, ""), "mcpcage: ")
	wantFailure(t, check("", injection), "mcpcage: ")
	w.sh("test ! -e injected; mcpcage lock --name files --write docs")
	wantFailure(t, check("HEAD", ""), "::error")
	wantText(t, w.read(w.home+"/summary"), "write")
}

func TestPackageActionBuildsItsOwnCommit(t *testing.T) {
	w, _ := newUser(t)
	sources := t.TempDir() // as a runner has them, with no history
	output(t, exec.Command("sh", "-c", `git -C .. archive HEAD | tar -xC "$1"`, "sh", sources))
	cmd := w.actionStep("Install mcpcage", map[string]string{"github.action_ref": "0123abc '$(x)"})
	// With the tests' own Go and its caches.
	cmd.Env = append(append(cmd.Env, os.Environ()...), "GITHUB_ACTION_PATH="+sources+"/.github/actions/gate",
		"GITHUB_PATH="+w.home+"/path")
	cmd.SysProcAttr = nil
	wantText(t, output(t, cmd), "mcpcage 0123abcx go")
}
