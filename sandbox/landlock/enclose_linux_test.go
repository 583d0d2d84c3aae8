package landlock

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestInitReachesOnlyTheMemoryOfWhatItStarts(t *testing.T) {
	if _, err := findABI(); err != nil {
		t.Skip(err)
	}
	start := func() (memory string) {
		cmd := exec.Command("sleep", "60")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		return fmt.Sprintf("/proc/%d/mem", cmd.Process.Pid)
	}
	open := func(name string) error {
		f, err := os.Open(name)
		if err != nil {
			return err
		}
		return f.Close()
	}
	neighbour := start()
	runtime.LockOSThread() // for good, so that the thread ends with the test
	if err := errors.Join(open(neighbour), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), enclose()); err != nil {
		t.Fatal(err)
	}
	if err := open(neighbour); !errors.Is(err, os.ErrPermission) {
		t.Errorf("opening a neighbour's memory: %v", err)
	}
	if err := open(start()); err != nil {
		t.Error(err)
	}
}
