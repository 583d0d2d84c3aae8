//go:build !windows && !darwin

package localfs

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

func listMounts() (mounts []mount, _ error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range strings.Lines(string(table)) {
		_, rest, _ := strings.Cut(line, " - ")
		kind, _, _ := strings.Cut(rest, " ")
		mounts = append(mounts, mount{MountPoint(line), kind})
	}
	return mounts, err
}
