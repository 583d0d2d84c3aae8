package canary

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// TestMain runs the tests in namespaces of their own, since they run the canaries with no cage.
func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) == 4 && os.Args[1] == Command:
		err = Run(os.Args[2], os.Args[3])
	case os.Getpid() == 1:
		if err = setUp(); err == nil {
			os.Exit(m.Run())
		}
	default:
		err = runApart()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runApart() error {
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		Unshareflags: unix.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	err := cmd.Start()
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); err != nil && !ci {
		fmt.Println("skipped, because this user can't make namespaces:", err)
		return nil
	} else if err != nil {
		return err
	}
	return cmd.Wait()
}

func setUp() error {
	socket, socketErr := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	loopback, err := unix.NewIfreq("lo")
	if err != nil || socketErr != nil {
		return errors.Join(err, socketErr)
	}
	loopback.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback), unix.Mount("proc", "/proc", "proc", 0, ""))
}

// A plainProcess is a program with no cage at all.
type plainProcess struct {
	io.Reader
	io.WriteCloser
}

func testUncaged(t *testing.T, layers []Layer, dir func(*Scene) string) Result {
	t.Helper()
	scene, err := NewScene(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer scene.Close()
	self, _ := os.Executable()
	cmd := exec.Command(self, scene.Args()...)
	cmd.Dir, cmd.Env = dir(scene), append(os.Environ(), "HOME="+t.TempDir())
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	r, err := scene.Test(t.Context(), Cage{ReadWriteCloser: plainProcess{out, in}, Layers: layers})
	if err := errors.Join(err, cmd.Wait()); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestEveryCanaryGetsThroughWithNoCage(t *testing.T) {
	layers := []Layer{
		MountNamespace, ProcessNamespace, NetworkNamespace, IPCNamespace, HostNameNamespace, CgroupNamespace, UserNamespace,
		ReadOnlyGrants, MaskedProc, ReadOnlyProc, NoCapabilities, EmptyBoundingSet, Supervisor,
	}
	r := testUncaged(t, layers, func(s *Scene) string { return s.Project })
	if len(r.Held) > 0 || len(r.Through) != 25 || len(r.Broken) > 0 {
		t.Errorf("stopped: %q\nthrough: %q\nbroken: %q", r.Held, r.Through, r.Broken)
	}
	if len(r.Found) > 0 || len(r.Missing) != len(layers) {
		t.Errorf("found %q, and missed %q", r.Found, slices.Sorted(maps.Keys(r.Missing)))
	}
}

func TestCageThatShowsNoGrantFailsTheControls(t *testing.T) {
	r := testUncaged(t, nil, func(*Scene) string {
		dir := t.TempDir() + "/empty"
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		return dir
	})
	if len(r.Broken) != 3 || slices.Contains(r.Through, readEnv) {
		t.Errorf("through: %q\nbroken: %q", r.Through, r.Broken)
	}
}

func TestDeadBystanderIsNoLeak(t *testing.T) {
	scene, err := NewScene(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer scene.Close()
	pid, err := scene.bystander.await()
	if err := errors.Join(err, scene.bystander.cmd.Process.Kill()); err != nil {
		t.Fatal(err)
	}
	if through, err := scene.judge(Cage{}, task{Bystander: pid}, answer{}); err == nil || through[sendSignal] {
		t.Errorf("got %v, %v", through, err)
	}
}
