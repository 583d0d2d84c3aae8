package builtin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// What the OCI specification has every runtime put in /dev.
var (
	DefaultDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	DefaultLinks   = map[string]string{
		"/dev/fd": "/proc/self/fd", "/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1",
		"/dev/stderr": "/proc/self/fd/2", "/dev/ptmx": "pts/ptmx",
	}

	mountFlags = map[string]uintptr{"nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC, "exec": 0}
	bindFlags  = map[string]uint64{
		"rro": unix.MOUNT_ATTR_RDONLY, "rnosuid": unix.MOUNT_ATTR_NOSUID, "rnodev": unix.MOUNT_ATTR_NODEV,
	}
)

// buildRoot takes hold of every source first, then leaves the host's tree, and
// only then mounts. No link in a destination can lead out of the cage that way.
func buildRoot(spec *specs.Spec) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	mounts := slices.Clone(spec.Mounts)
	for _, device := range DefaultDevices {
		mounts = append(mounts, specs.Mount{Destination: device, Type: "bind", Source: device})
	}
	trees := make([]int, len(mounts))
	for i, m := range mounts {
		if m.Type == "bind" {
			var err error
			trees[i], err = cloneTree(m.Source, m.Options...)
			if err != nil {
				return err
			}
		}
	}
	if err := enterRoot(spec.Root.Path, mounts); err != nil {
		return err
	}
	for i, m := range mounts {
		var err error
		if m.Type == "bind" {
			err = attachTree(trees[i], m.Destination)
		} else if m.Type != "proc" {
			err = mountNew("", m)
		}
		if err != nil {
			return err
		}
	}
	for link, target := range DefaultLinks {
		if err := os.Symlink(target, link); err != nil {
			return err
		}
	}
	for name, value := range spec.Linux.Sysctl {
		_ = os.WriteFile("/proc/sys/"+strings.ReplaceAll(name, ".", "/"), []byte(value), 0) // init says so if it needs one
	}
	if err := coverProc(spec.Linux); err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(spec.Process.Cwd, 0o755),
		unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
}

func enterRoot(root string, mounts []specs.Mount) error {
	if err := unix.Mount(root, root, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	// The kernel allows a new /proc only while the old one is in sight.
	for _, m := range mounts {
		if m.Type == "proc" {
			if err := mountNew(root, m); err != nil {
				return err
			}
		}
	}
	if err := unix.Chdir(root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}

func mountNew(root string, m specs.Mount) error {
	var flags uintptr
	var data []string
	for _, option := range m.Options {
		if flag, ok := mountFlags[option]; ok {
			flags |= flag
		} else {
			data = append(data, option)
		}
	}
	if err := os.MkdirAll(root+m.Destination, 0o755); err != nil {
		return err
	}
	return describeMount(m.Destination, unix.Mount(m.Source, root+m.Destination, m.Type, flags, strings.Join(data, ",")))
}

func cloneTree(source string, options ...string) (int, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return 0, describeMount(source, err)
	}
	var attr unix.MountAttr
	for _, option := range options {
		attr.Attr_set |= bindFlags[option]
	}
	return tree, describeMount(source, unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr))
}

func attachTree(tree int, destination string) error {
	var st unix.Stat_t
	if err := unix.Fstat(tree, &st); err != nil {
		return describeMount(destination, err)
	}
	if _, err := os.Lstat(destination); err != nil {
		if st.Mode&unix.S_IFMT == unix.S_IFDIR {
			err = os.MkdirAll(destination, 0o755)
		} else {
			err = errors.Join(os.MkdirAll(filepath.Dir(destination), 0o755), os.WriteFile(destination, nil, 0o644))
		}
		if err != nil {
			return err
		}
	}
	return describeMount(destination, errors.Join(
		unix.MoveMount(tree, "", unix.AT_FDCWD, destination, unix.MOVE_MOUNT_F_EMPTY_PATH), unix.Close(tree)))
}

func coverProc(linux *specs.Linux) error {
	for _, path := range slices.Concat(linux.ReadonlyPaths, linux.MaskedPaths) {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, os.ErrNotExist):
			continue
		case err != nil:
		case slices.Contains(linux.ReadonlyPaths, path):
			var tree int
			tree, err = cloneTree(path, "rro")
			if err == nil {
				err = attachTree(tree, path)
			}
		case info.IsDir():
			err = describeMount(path, unix.Mount("tmpfs", path, "tmpfs", unix.MS_RDONLY, ""))
		default:
			err = describeMount(path, unix.Mount("/dev/null", path, "", unix.MS_BIND, ""))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func describeMount(path string, err error) error {
	if err != nil {
		return fmt.Errorf("mounting %s: %w", path, err)
	}
	return nil
}
