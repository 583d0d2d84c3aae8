package builtin

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// Command is the first argument that makes the binary build a cage from the bundle in the second.
const Command = "__cage"

func init() {
	if len(os.Args) == 3 && os.Args[1] == Command {
		fmt.Fprintln(os.Stderr, buildCage(os.Args[2])) // which returns only if it fails
		os.Exit(1)
	}
}

func readSpec(bundleDir string) (*specs.Spec, error) {
	data, err := os.ReadFile(filepath.Join(bundleDir, "config.json"))
	if err != nil {
		return nil, err
	}
	var spec specs.Spec
	return &spec, json.Unmarshal(data, &spec)
}

// buildCage carries out the rest of the spec from inside the namespaces, and becomes init.
func buildCage(bundleDir string) error {
	if os.Getpid() != 1 {
		return errors.New(Command + " is for mcpcage's own use")
	}
	spec, err := readSpec(bundleDir)
	if err != nil {
		return err
	}

	// Capabilities and the filter belong to a thread, and exec keeps only this one.
	runtime.LockOSThread()
	for _, step := range []struct {
		what string
		do   func(*specs.Spec) error
	}{
		{"building the root", buildRoot},
		{"setting up the network", setUpNetwork},
		{"dropping privileges", dropPrivileges},
		{"loading the seccomp filter", loadSeccomp},
	} {
		if err := step.do(spec); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return unix.Exec(spec.Process.Args[0], spec.Process.Args, spec.Process.Env)
}

func setUpNetwork(spec *specs.Spec) error {
	if err := unix.Sethostname([]byte(spec.Hostname)); err != nil || !HasNamespace(spec, specs.NetworkNamespace) {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}

// dropPrivileges empties the bounding set too, or user 0 would get its capabilities back at exec.
func dropPrivileges(spec *specs.Spec) error {
	if !HasNamespace(spec, specs.UserNamespace) {
		if err := unix.Setgroups(nil); err != nil {
			return err
		}
	}
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) && capability > 0 {
			break
		} else if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}
