package cageinit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// What every container engine makes, whatever it is asked for.
var (
	engineMounts = []string{
		"/", "/sys", "/sys/fs/cgroup", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/localtime",
		"/run/.containerenv",
	}
	engineDevices = strings.Fields("core fd full mqueue null ptmx pts random shm stderr stdin stdout tty urandom zero")
)

// checkAdditions refuses a cage that has a mount or a device which mcpcage didn't ask for.
func checkAdditions(asked []string) error {
	const added = "the container engine added %s to the cage; " +
		"for Podman, remove it from volumes, mounts or devices in containers.conf, or from mounts.conf"
	devices, err := os.ReadDir("/dev")
	if err != nil {
		return err
	}
	for _, device := range devices {
		if !slices.Contains(engineDevices, device.Name()) {
			return fmt.Errorf(added, "/dev/"+device.Name())
		}
	}

	expected := map[string]bool{}
	for _, path := range slices.Concat(asked, engineMounts) {
		resolved, _ := filepath.EvalSymlinks(path)
		expected[path], expected[resolved] = true, true
	}
	info, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(info)) {
		id, _, _ := strings.Cut(line, " ")
		point := localfs.MountPoint(line)
		isKernels := strings.HasPrefix(point, "/proc/") || filepath.Dir(point) == "/dev"
		if !expected[point] && !isKernels && !strings.Contains(line, " - autofs ") && isReachable(point, id) {
			return fmt.Errorf(added, point)
		}
	}
	return nil
}

// isReachable is false for a mount that another one covers, or that this user can't enter.
func isReachable(point, id string) bool {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, point, unix.AT_NO_AUTOMOUNT|unix.AT_STATX_DONT_SYNC, unix.STATX_MNT_ID, &st)
	return err == nil && (st.Mask&unix.STATX_MNT_ID == 0 || fmt.Sprint(st.Mnt_id) == id)
}
