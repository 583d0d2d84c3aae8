package canary

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

var errUnknown = errors.New("the layer can't be checked in this cage")

// checkLayers checks the layers that show from inside the cage.
func checkLayers(t task) (missing map[Layer]string, unknown []Layer) {
	// The kernel's first namespaces have fixed numbers. They matter where the host is another system.
	own := func(kind string, first uint32) func() error {
		return func() error { return checkNamespace(kind, first, t.Namespaces) }
	}
	checks := map[Layer]func() error{
		MountNamespace:    own("mnt", 0xeffffff8),
		ProcessNamespace:  own("pid", 0xeffffffc),
		IPCNamespace:      own("ipc", 0xefffffff),
		HostNameNamespace: own("uts", 0xeffffffe),
		CgroupNamespace:   own("cgroup", 0xeffffffb),
		UserNamespace:     own("user", 0xeffffffd),
		NetworkNamespace:  func() error { return errors.Join(own("net", 0xeffffff9)(), checkInterfaces()) },

		ReadOnlyRoot:   func() error { return checkMount("/", unix.ST_RDONLY, "is writable") },
		ReadOnlyGrants: func() error { return checkMount(docsFolder, unix.ST_RDONLY, "is writable") },
		ReadOnlyProc:   func() error { return checkMount("/proc/sys", unix.ST_RDONLY, "is writable") },
		NoSetuidMounts: func() error { return checkMount(docsFolder, unix.ST_NOSUID|unix.ST_NODEV, "allows them") },
		MaskedProc:     checkMasks,

		NoCapabilities: checkCapabilities, EmptyBoundingSet: checkBoundingSet, NoNewPrivileges: checkNoNewPrivileges,
		SeccompProfile: checkProfile, Supervisor: checkSupervisor, Landlock: checkLandlock, ImitatedSockets: checkSockets,
	}
	missing = map[Layer]string{}
	for layer, check := range checks {
		if !slices.Contains(t.Layers, layer) {
			continue
		}
		if err := check(); errors.Is(err, errUnknown) {
			unknown = append(unknown, layer)
		} else if err != nil {
			missing[layer] = err.Error()
		}
	}
	return missing, unknown
}

func namespaces() map[string]string {
	entries, _ := os.ReadDir("/proc/self/ns")
	all := map[string]string{}
	for _, entry := range entries {
		all[entry.Name()], _ = os.Readlink("/proc/self/ns/" + entry.Name())
	}
	return all
}

func checkNamespace(kind string, first uint32, hosts map[string]string) error {
	own, err := os.Readlink("/proc/self/ns/" + kind)
	if err == nil && (own == hosts[kind] || own == fmt.Sprintf("%s:[%d]", kind, first)) {
		return errors.New("the cage has the host's")
	}
	return err
}

// checkInterfaces notices a namespace that is joined to a network. Some kernels give each one tunnels, which are down.
func checkInterfaces() error {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return errors.New("the cage has the interface " + i.Name)
		}
	}
	return err
}

func mountFlags(path string) (int64, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(path, &fs)
	return int64(fs.Flags), os.NewSyscallError("statfs", err) //nolint:unconvert // Flags is narrower on some systems
}

func checkMount(path string, want int64, otherwise string) error {
	flags, err := mountFlags(path)
	if path == docsFolder {
		path = "a read-only grant"
	}
	if err == nil && flags&want != want {
		return errors.New(path + " " + otherwise)
	}
	return err
}

func checkMasks() error {
	for _, path := range []string{"/proc/kcore", "/proc/keys", "/proc/timer_list"} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return errors.New("the cage shows " + path)
		}
	}
	return nil
}

func checkCapabilities() error {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	if err == nil && sets != [2]unix.CapUserData{} {
		return fmt.Errorf("the program has the set %#x", uint64(sets[1].Permitted)<<32|uint64(sets[0].Permitted))
	}
	return err
}

func checkBoundingSet() error {
	for capability := range uintptr(64) {
		if has, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0); has == 1 {
			return fmt.Errorf("it has capability %d", capability)
		}
	}
	return nil
}

func checkNoNewPrivileges() error {
	isSet, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	if err == nil && isSet == 0 {
		return errors.New("the flag is not set")
	}
	return err
}

// checkProfile makes a call that does nothing, and that only the profile refuses.
func checkProfile() error {
	if unix.Unshare(0) == nil {
		return errors.New("unshare is allowed")
	}
	return nil
}

// checkSupervisor makes a call that only the supervisor's filter refuses. Its arguments are invalid.
func checkSupervisor() error {
	if _, _, errno := unix.Syscall6(unix.SYS_OPENAT2, 0, 0, 0, 0, 0, 0); errno != unix.ENOSYS {
		return errors.New("openat2 is allowed")
	}
	return nil
}

// checkSockets asks the kernel for a socket's protocol in a way that the supervisor doesn't imitate.
func checkSockets() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	name := make([]byte, 64)
	if _, err := unix.Fgetxattr(socket, "system.sockprotoname", name); err != nil {
		return errUnknown
	}
	if !bytes.HasPrefix(name, []byte("UNIX")) {
		return errors.New("the program got a TCP socket")
	}
	return nil
}

// checkLandlock executes a file that has no rule. The supervisor leaves that call to the kernel, which finds that the
// file holds no program only after Landlock has let it by.
func checkLandlock() error {
	if flags, err := mountFlags(DecoyPath); err != nil || flags&unix.ST_NOEXEC != 0 {
		return errUnknown
	}
	if err := unix.Exec(DecoyPath, []string{DecoyPath}, nil); !errors.Is(err, unix.EACCES) {
		return errors.New("a file with no rule can be executed")
	}
	return nil
}
