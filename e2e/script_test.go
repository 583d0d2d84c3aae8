//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs testdata/*.txtar. Each starts in an empty project, beside a made-up home.
func TestScripts(t *testing.T) {
	t.Parallel()
	usual.need(t)
	needProgram(t, "git")
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", t.TempDir())
			env.Setenv("PATH", binDir+":"+env.Getenv("PATH"))
			env.Setenv("MCPCAGE_RUNTIME", usual.runtime)
			env.Setenv("DOCKER_HOST", dockerHost())
			env.Setenv("BIN", filepath.Join(binDir, "hostile-server"))
			env.Vars = append(env.Vars, noBus(), noOSV)
			for _, role := range []string{"AUTHOR", "COMMITTER"} {
				env.Setenv("GIT_"+role+"_NAME", "test")
				env.Setenv("GIT_"+role+"_EMAIL", "test@example.invalid")
			}
			env.Values["client"] = new(client)
			return os.MkdirAll(filepath.Join(env.WorkDir, "mode"), 0o755)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "replace": replace, "cut": cut,
			"connect": func(ts *testscript.TestScript, _ bool, args []string) { connect(t, ts, args) }, "ask": ask,
		},
	})
}

// exits CODE COMMAND... is exec for a command that must fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// connect ARGUMENTS... starts mcpcage as a client would, and shakes hands. It stays connected until the script ends.
func connect(t *testing.T, ts *testscript.TestScript, args []string) {
	w := &workspace{t: t, setup: usual, project: ts.MkAbs(".")}
	for _, name := range []string{"HOME", "PATH", "MCPCAGE_RUNTIME", "DOCKER_HOST"} {
		w.env = append(w.env, name+"="+ts.Getenv(name))
	}
	c := ts.Value("client").(*client)
	w.startClient(c, w.command("mcpcage", args...))
	ts.Defer(c.wait)
	c.shakeHands()
}

// ask METHOD [PARAMS] prints all that the client got since the last ask, up to this one's answer.
func ask(ts *testscript.TestScript, _ bool, args []string) {
	c := ts.Value("client").(*client)
	c.ask(args[0], strings.Join(args[1:], " "))
	for _, r := range c.received {
		fmt.Fprint(ts.Stdout(), r.line)
	}
	c.received = nil
}

// replace FILE OLD NEW changes every OLD, which must occur. In both, \n and the like are escapes.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	unescape := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\ufeff`, "\ufeff", `\u200b`, "\u200b").Replace
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, unescape(args[1])) {
		ts.Fatalf("%s has no %s", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]),
		[]byte(strings.ReplaceAll(text, unescape(args[1]), unescape(args[2]))), 0o644))
}

// cut FILE TEXT ends a file just before TEXT.
func cut(ts *testscript.TestScript, _ bool, args []string) {
	before, _, found := strings.Cut(ts.ReadFile(args[0]), args[1])
	if !found {
		ts.Fatalf("%s has no %s", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(before), 0o644))
}
