package cageinit

import (
	"os"
	"strconv"
	"syscall"
)

// harden keeps from the program what mcpcage's own parent left open.
func harden() error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
