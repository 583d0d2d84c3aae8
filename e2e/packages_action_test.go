//go:build linux && full && packages

package e2e

import (
	"bytes"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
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

// The documented workflow keeps no credentials in its checkout.
func TestPackageActionFetchesWhatAPrivatePartialCloneLacks(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	git, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + w.path("."), "GIT_HTTP_EXPORT_ALL=1", "HOME=" + w.home,
	}}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token != "made-up-token" {
			out.Header().Set("WWW-Authenticate", "Basic")
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(out, r)
	}))
	defer server.Close()
	w.env = append(w.env, "GITHUB_SERVER_URL="+server.URL, "GIT_TERMINAL_PROMPT=0")
	w.sh(`git config --global safe.directory '*'; mkdir -p origin/app; cd origin; `+newRepository+`
		git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true
		echo 'version = 1' >app/mcp.lock; git add .; git commit -qm base; echo '# a' >>app/mcp.lock; git commit -qam next
		git clone -q --filter=tree:0 "http://a:made-up-token@$1/origin/.git" ../job; cd ../job
		git remote set-url origin "http://$1/origin/.git"`, server.Listener.Addr().String())
	diff := []string{"diff", "--lock", "job/app/mcp.lock", "--base", "HEAD^"}
	w.mcpcage(3, diff...)
	output(t, w.actionStep("Fetch what a partial clone lacks", map[string]string{
		"inputs.base": "HEAD^", "inputs.working-directory": "job/app", "github.token": "made-up-token",
	}))
	wantText(t, w.mcpcage(0, diff...), "nothing differs")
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
