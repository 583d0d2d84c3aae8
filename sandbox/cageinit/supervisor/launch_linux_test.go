package supervisor

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// With one processor, which the thread that forks keeps, no goroutine can run until the exec has been answered.
func TestProgramStartsWhileNoGoroutineCanRun(t *testing.T) {
	const variable = "MCPCAGE_TEST_FILE_FOR_INIT"
	if os.Getenv(variable) == "" {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		child := exec.CommandContext(ctx, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env, child.WaitDelay = append(os.Environ(), variable+"="+t.TempDir()+"/new", "GOMAXPROCS=1"), time.Second
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		} else if bytes.Contains(out, []byte("--- SKIP")) && os.Getenv("CI") == "" {
			t.Skipf("%s", out)
		} else if !bytes.Contains(out, []byte("--- PASS")) {
			t.Fatalf("%s", out)
		}
		return
	}
	runtime.LockOSThread()
	areas := []Area{{Path: "/"}}
	s, err := New(Config{Areas: areas, Watch: &Watch{Report: func(Block) {}}}, nil)
	if err == nil {
		err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	}
	if err == nil {
		err = s.Attach()
	}
	if err != nil {
		t.Skip("the supervisor can't run here: ", err)
	}
	s.Serve()
	// Only the supervisor refuses this write, so it also shows that the program's first calls are judged.
	script := `! echo >"$0" && test ! -e "$0"`
	program, err := os.StartProcess("/bin/sh", []string{"sh", "-c", script, os.Getenv(variable)}, &os.ProcAttr{})
	if err != nil {
		t.Fatal(err)
	}
	if state, err := program.Wait(); err != nil || !state.Success() {
		t.Fatal(state, err)
	}
}
