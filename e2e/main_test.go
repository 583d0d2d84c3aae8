//go:build linux

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/landlock"
)

var (
	// scratch holds the binaries and all that tests share. Every user can enter it.
	scratch string
	binDir  string
)

// landlockPlace is "user" or "docker" under .ci/landlock, which has built the programs. There, auto must find landlock.
var landlockPlace = os.Getenv("MCPCAGE_TEST_PLACE")

func TestMain(m *testing.M) {
	sandbox.Init()
	landlock.Init()
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (code int, err error) {
	// The tests mostly wait, so two cores can take more than two. The command line still wins.
	parallel := 9  // all of TestNothingOutlivesTheProxy, which runs alone
	if isFullRun { // whose tests do more work, and have more to fear from a busy machine
		parallel = 4
	}
	if err := flag.Set("test.parallel", strconv.Itoa(max(parallel, runtime.GOMAXPROCS(0)))); err != nil {
		return 0, err
	}
	if err := os.Setenv("MCPCAGE_OSV", "off"); err != nil { // for what inherits the tests' own environment
		return 0, err
	}
	syscall.Umask(0o022)
	if scratch, err = os.MkdirTemp("", "mcpcage-e2e-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	if err := os.Chmod(scratch, 0o755); err != nil {
		return 0, err
	}
	if landlockPlace != "" {
		usual = setup{"landlock", landlockPlace == "docker"}
		setups, binDir = []setup{usual}, filepath.Dir(os.Args[0])
		return m.Run(), nil
	}
	binDir = filepath.Join(scratch, "bin")
	if err := build("../cmd/mcpcage", cgo, buildFlags...); err != nil {
		return 0, err
	}
	if engine == "" { // or a machine with no docker would lend the tests its Podman
		if err := os.WriteFile(filepath.Join(binDir, "podman"), []byte("#!/bin/sh\nexit 125\n"), 0o755); err != nil {
			return 0, err
		}
	}
	for _, server := range []string{"./hostile-server", "./sdk-server"} {
		if err := build(server, "0"); err != nil {
			return 0, err
		}
	}
	return m.Run(), nil
}

func build(pkg, cgo string, flags ...string) error {
	flags = append([]string{"build", "-ldflags=-w " + noOSVByDefault, "-o", binDir + "/"}, flags...)
	cmd := exec.Command("go", append(flags, pkg)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return nil
}

// listSources keeps `go test` from repeating a cached pass after the binary's code has changed. That cache knows only
// of the packages that the tests import, and of the files and folders that they open while they run.
var listSources = sync.OnceValue(func() (err error) {
	if landlockPlace != "" { // where there are none
		return nil
	}
	for _, dir := range []string{"../cmd", "../lockfile", "../monitor", "../render", "../sandbox", "."} {
		err = errors.Join(err, filepath.WalkDir(dir, func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	return err
})

// missing skips a test that lacks something. Under CI nothing may be lacking.
func missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); ci {
		t.Fatalf("under CI this test may not be skipped: "+format, args...)
	}
	t.Skipf(format, args...)
}

func needProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, "%s is not installed", name)
	}
	return path
}

// needFull leaves a test to -tags full, because it needs the network, root, another runtime or much time.
// All that the full run adds must be skipped here, since .ci/run doesn't repeat a test in which nothing was skipped.
func needFull(t testing.TB) {
	t.Helper()
	if !isFullRun {
		t.Skip("it runs with -tags full")
	}
}

// needSetting returns one of the MCPCAGE_TEST_ variables.
func needSetting(t testing.TB, name string) string {
	t.Helper()
	needFull(t)
	value := os.Getenv(name)
	if value == "" {
		missing(t, "%s is not set", name)
	}
	return value
}

// sharedPath returns a path in the folder of other people's schemas and definitions.
func sharedPath(t *testing.T, parts ...string) string {
	t.Helper()
	dir := needSetting(t, "MCPCAGE_TEST_SHARED")
	return filepath.Join(append([]string{dir}, parts...)...)
}

// dockerHost is the tests' own daemon, or else a socket that doesn't exist: no
// test may reach the machine's.
func dockerHost() string {
	if host := os.Getenv("MCPCAGE_TEST_DOCKER_HOST"); host != "" {
		return host
	}
	return "unix://" + filepath.Join(scratch, "no-docker.sock")
}

// noBus keeps the machine's keyring out of the tests.
func noBus() string { return "DBUS_SESSION_BUS_ADDRESS=unix:path=" + filepath.Join(scratch, "no-bus") }

// No test may ask the real OSV service. Every environment has noOSV, unless the test has a service of its own.
// The linker's flag noOSVByDefault covers an mcpcage that a client or a script starts with another environment.
const (
	noOSV          = "MCPCAGE_OSV=off"
	noOSVByDefault = "-X github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host.defaultOSV=off"
)

// A setup is a runtime and who runs it.
type setup struct {
	runtime string
	root    bool
}

// setups are those that the tests of the cage run under. The quick run skips all but the usual one.
var setups = []setup{
	{"runc", true}, {"runc", false}, {"docker", true}, {"builtin", true}, {"builtin", false}, {"landlock", false},
}

// usual is the setup of tests that aren't about the cage.
var usual = setup{"builtin", os.Geteuid() == 0}

func (s setup) String() string {
	if s.root {
		return s.runtime + "-root"
	}
	return s.runtime + "-user"
}

// credential is the user to switch to, or nil to stay.
func (s setup) credential() *syscall.Credential {
	const nobody = 65534
	if !s.root && os.Geteuid() == 0 {
		return &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return nil
}

var userNamespaces = sync.OnceValue(func() error {
	cmd := exec.Command("unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc", "true")
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: setup{}.credential()}
	return cmd.Run()
})

func (s setup) need(t testing.TB) {
	t.Helper()
	if s != usual {
		needFull(t)
	}
	switch {
	case s.root && os.Geteuid() != 0:
		missing(t, "the tests are not running as root")
	case s.runtime == "landlock":
		if version, _ := llsyscall.LandlockGetABIVersion(); version < 4 {
			missing(t, "the kernel has version %d of Landlock", version)
		}
	case landlockPlace == "docker":
		t.Skipf("it needs namespaces, for %v", s)
	case !s.root && userNamespaces() != nil:
		missing(t, "an ordinary user can't make namespaces here: %v", userNamespaces())
	case s.runtime == "docker" && os.Getenv("MCPCAGE_TEST_DOCKER_HOST") == "":
		missing(t, "MCPCAGE_TEST_DOCKER_HOST is not set")
	case s.runtime != "builtin":
		needProgram(t, s.runtime)
	}
}

// underEachSetup runs one test in each setup: with -tags full, under every runtime, as root and as an ordinary user.
func underEachSetup(t *testing.T, test func(*testing.T, *workspace)) {
	t.Helper()
	for _, s := range setups {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			test(t, newWorkspace(t, s))
		})
	}
}
