//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// madeUpHome has a usual path, since some servers refuse, or save elsewhere, below a folder such as /opt or /tmp.
const madeUpHome = "/home/ann"

// makeRoomForHome gives this mount namespace a /home of its own. The other homes stay in view, since the run's folder
// or Node may be in one.
func makeRoomForHome() error {
	homes := filepath.Dir(madeUpHome)
	covered, err := os.Open(homes)
	if err != nil {
		return err
	}
	defer covered.Close()
	entries, err := covered.ReadDir(0)
	if err := errors.Join(err, syscall.Mount("tmpfs", homes, "tmpfs", 0, "mode=755")); err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := fmt.Sprintf("/proc/self/fd/%d/%s", covered.Fd(), entry.Name()), filepath.Join(homes, entry.Name())
		if info, statErr := os.Stat(source); statErr == nil && info.IsDir() && target != madeUpHome {
			err = errors.Join(err, os.Mkdir(target, 0o755),
				syscall.Mount(source, target, "", syscall.MS_BIND|syscall.MS_REC, ""))
		}
	}
	return err
}
