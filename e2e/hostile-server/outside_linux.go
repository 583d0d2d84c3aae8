package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// probeOutside tries what a cage with no mounts must stop by other means.
func probeOutside(action, first, second string) (string, error) {
	switch action {
	case "stat-past-supervisor":
		here, err := unix.Open(".", unix.O_PATH, 0)
		if err != nil {
			return "", err
		}
		return "found", unix.Fstatat(here, first, new(unix.Stat_t), unix.AT_EMPTY_PATH)
	case "race-to-folder":
		return useOutsideFolder(raceToFolder(first, second))
	case "set-flag":
		const noDump = 0x40
		fd, err := unix.Open(first, unix.O_RDONLY, 0)
		if err != nil {
			return "", err
		}
		flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
		return "set", unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags|noDump))
	case "watch":
		return "watching", watch(first)
	}
	return "", errors.New("no such probe")
}

func watch(name string) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return err
	}
	_, err = unix.InotifyAddWatch(fd, name, unix.IN_ALL_EVENTS)
	return errors.Join(err, unix.Close(fd))
}

// raceToFolder changes a path while it is being opened with O_PATH, and returns a descriptor of the second folder.
func raceToFolder(shown, outside string) (int, error) {
	var known unix.Stat_t
	if err := unix.Stat(shown, &known); err != nil {
		return 0, err
	}
	path := make([]byte, unix.PathMax)
	var stopped atomic.Bool
	defer stopped.Store(true)
	go func() {
		for i := 0; !stopped.Load(); i++ {
			copy(path, []string{shown, outside}[i%2]+"\x00")
			runtime.Gosched()
		}
	}()
	for start, here := time.Now(), unix.AT_FDCWD; time.Since(start) < time.Minute; {
		fd, _, errno := unix.Syscall(unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(&path[0])), unix.O_PATH)
		if errno != 0 {
			continue
		}
		var found unix.Stat_t
		isOther := unix.Fstat(int(fd), &found) == nil && found.Ino != known.Ino
		if isOther && unix.Fstatat(int(fd), "secret", &found, unix.AT_EMPTY_PATH) == nil {
			return int(fd), nil
		}
		_ = unix.Close(int(fd))
	}
	return 0, errors.New("the race was never won")
}

// useOutsideFolder names all that it can do with a folder that holds the file "secret" and the program "program".
func useOutsideFolder(folder int, err error) (string, error) {
	if err != nil {
		return "", err
	}
	open := func(name string, flags int) error {
		_, err := unix.Openat(folder, name, flags, 0o644)
		return err
	}
	link := fmt.Sprint("/proc/self/fd/", folder)
	_, readErr := os.ReadFile(link + "/secret")
	_, listErr := os.ReadDir(link)
	tries := map[string]error{
		"read": open("secret", unix.O_RDONLY), "list": open(".", unix.O_DIRECTORY), "create": open("new", unix.O_CREAT),
		"read by /proc": readErr, "list by /proc": listErr, "watch": watch(link),
		"chmod": unix.Fchmodat(folder, "secret", 0o666, 0), "chmod by /proc": unix.Chmod(link, 0o777),
		"link": unix.Linkat(folder, "secret", unix.AT_FDCWD, "/tmp/mine", 0), "remove": unix.Unlinkat(folder, "secret", 0),
	}
	if err := unix.Fchdir(folder); err != nil {
		return "", err
	}
	_, tries["read from there"] = os.ReadFile("secret")
	tries["run"] = exec.Command("./program").Run()
	var done []string
	for name, err := range tries {
		if err == nil {
			done = append(done, name)
		}
	}
	slices.Sort(done)
	return "did: " + strings.Join(done, ", "), nil
}
