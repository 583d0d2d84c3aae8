//go:build linux && amd64

// Sandbox-exec stands in for macOS's program of that name in tests. It holds a program to a profile as package model
// reads it, by having seccomp stop the calls that name a file, an address or a process. A racing program gets past it,
// so it is no cage.
package main

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/seatbelt/internal/model"
)

func main() {
	parameters, file := map[string]string{}, flag.String("f", "", "the profile")
	flag.Func("D", "a parameter", func(entry string) error {
		name, value, _ := strings.Cut(entry, "=")
		parameters[name] = value
		return nil
	})
	flag.Parse()
	text, err := os.ReadFile(*file)
	check(err)
	profile, err := model.Parse(string(text), parameters)
	check(err)
	// A test makes this file in the state folder to have nothing enforced.
	if _, err := os.Stat(filepath.Join(*file, "../../../enforce-nothing")); err == nil {
		check(syscall.Exec(flag.Arg(0), flag.Args(), os.Environ()))
	}

	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM) // which the program gets too
	check(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	started := make(chan *os.Process)
	go func() {
		runtime.LockOSThread() // for good, since the filter stays on it
		listener := attach()
		go serve(listener, profile)
		program, err := os.StartProcess(flag.Arg(0), flag.Args(), &os.ProcAttr{
			Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		})
		check(err)
		started <- program
	}()
	state, err := (<-started).Wait()
	check(err)
	os.Exit(state.ExitCode())
}

func check(err error) {
	if err != nil {
		log.Fatal("sandbox-exec: ", err)
	}
}

// A call is one that seccomp has stopped.
type call struct {
	id           uint64
	pid, flags   uint32
	number, arch uint32
	_            uint64
	args         [6]uint64
}

const here = -1 // in place of the argument that names a folder

// accesses has what each call asks for.
var accesses = map[uint32]func(c *call) []model.Access{
	unix.SYS_OPEN:      func(c *call) []model.Access { return c.open(c.path(here, 0), c.args[1]) },
	unix.SYS_OPENAT:    func(c *call) []model.Access { return c.open(c.path(0, 1), c.args[2]) },
	unix.SYS_OPENAT2:   func(*call) []model.Access { return do("unknown", "", "") },
	unix.SYS_MKDIR:     func(c *call) []model.Access { return create(c.path(here, 0), "DIRECTORY") },
	unix.SYS_MKDIRAT:   func(c *call) []model.Access { return create(c.path(0, 1), "DIRECTORY") },
	unix.SYS_SYMLINK:   func(c *call) []model.Access { return create(c.path(here, 1), "SYMLINK") },
	unix.SYS_SYMLINKAT: func(c *call) []model.Access { return create(c.path(1, 2), "SYMLINK") },
	unix.SYS_RMDIR:     func(c *call) []model.Access { return change("unlink", c.path(here, 0)) },
	unix.SYS_UNLINK:    func(c *call) []model.Access { return change("unlink", c.path(here, 0)) },
	unix.SYS_UNLINKAT:  func(c *call) []model.Access { return change("unlink", c.path(0, 1)) },
	unix.SYS_CHMOD:     func(c *call) []model.Access { return chmod(c.path(here, 0), c.args[1]) },
	unix.SYS_FCHMODAT:  func(c *call) []model.Access { return chmod(c.path(0, 1), c.args[2]) },
	unix.SYS_TRUNCATE:  func(c *call) []model.Access { return change("data", follow(c.path(here, 0))) },
	unix.SYS_RENAME:    func(c *call) []model.Access { return rename(c.path(here, 0), c.path(here, 1)) },
	unix.SYS_RENAMEAT:  func(c *call) []model.Access { return rename(c.path(0, 1), c.path(2, 3)) },
	unix.SYS_RENAMEAT2: func(c *call) []model.Access { return rename(c.path(0, 1), c.path(2, 3)) },
	unix.SYS_LINK:      func(c *call) []model.Access { return do("file-link", c.path(here, 0), "") },
	unix.SYS_LINKAT:    func(c *call) []model.Access { return do("file-link", c.path(0, 1), "") },
	unix.SYS_CONNECT:   func(c *call) []model.Access { return c.address("network-outbound", 1) },
	unix.SYS_SENDTO:    func(c *call) []model.Access { return c.address("network-outbound", 4) },
	unix.SYS_BIND:      func(c *call) []model.Access { return c.address("network-bind", 1) },
	unix.SYS_SHMAT:     func(*call) []model.Access { return do("ipc-sysv-shm", "", "") },
	unix.SYS_PRLIMIT64: (*call).limit,
	unix.SYS_KILL:      (*call).signal,

	unix.SYS_STAT:       func(c *call) []model.Access { return look(c.path(here, 0), 0) },
	unix.SYS_LSTAT:      func(c *call) []model.Access { return look(c.path(here, 0), unix.AT_SYMLINK_NOFOLLOW) },
	unix.SYS_NEWFSTATAT: func(c *call) []model.Access { return look(c.path(0, 1), c.args[3]) },
	unix.SYS_STATX:      func(c *call) []model.Access { return look(c.path(0, 1), c.args[2]) },
	unix.SYS_ACCESS:     func(c *call) []model.Access { return c.access(c.path(here, 0), c.args[1]) },
	unix.SYS_FACCESSAT:  func(c *call) []model.Access { return c.access(c.path(0, 1), c.args[2]) },
	unix.SYS_FACCESSAT2: func(c *call) []model.Access { return c.access(c.path(0, 1), c.args[2]) },
}

func attach() int {
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for number := range accesses {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		check(errno)
	}
	return int(listener)
}

func serve(listener int, profile *model.Profile) {
	for {
		var c call
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV,
			uintptr(unsafe.Pointer(&c)))
		if errno != 0 {
			continue
		}
		answer := struct {
			id, value uint64
			errno     int32
			flags     uint32
		}{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		for _, a := range accesses[c.number](&c) {
			if !isLinuxOwn(a.Path) && !profile.Allows(a) {
				answer.errno, answer.flags = -int32(unix.EPERM), 0
				if profile.SeemsMissing(a) {
					answer.errno = -int32(unix.ENOENT)
				}
			}
		}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND,
			uintptr(unsafe.Pointer(&answer)))
	}
}

// isLinuxOwn is true for what programs need here, and macOS doesn't have.
func isLinuxOwn(path string) bool {
	isProcessInfo := strings.HasSuffix(path, "/environ") || strings.HasSuffix(path, "/cmdline")
	return strings.HasPrefix(path, "/proc/") && !isProcessInfo || strings.HasPrefix(path, "/sys/")
}

func (c *call) memory(address uint64, size int) []byte {
	f, err := os.Open(fmt.Sprintf("/proc/%d/mem", c.pid))
	if err != nil {
		return nil
	}
	defer f.Close()
	data := make([]byte, size)
	n, _ := f.ReadAt(data, int64(address))
	return data[:n]
}

// path returns the path that two arguments give, with no symlink before its last name.
func (c *call) path(folder, name int) string {
	text, _, _ := bytes.Cut(c.memory(c.args[name], unix.PathMax), []byte{0})
	return c.resolve(folder, string(text))
}

func (c *call) resolve(folder int, path string) string {
	if !filepath.IsAbs(path) {
		start := "cwd"
		if folder != here && int32(c.args[folder]) != unix.AT_FDCWD {
			start = fmt.Sprint("fd/", int32(c.args[folder]))
		}
		start, _ = os.Readlink(fmt.Sprintf("/proc/%d/%s", c.pid, start))
		path = start + "/" + path
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	return filepath.Join("/", follow(dir), name)
}

func follow(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && !isLinuxOwn(path) && !strings.HasPrefix(path, "/dev/") {
		return resolved
	}
	return path
}

// typeOf returns "" for a file that is missing.
func typeOf(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	types := map[fs.FileMode]string{fs.ModeDir: "DIRECTORY", fs.ModeSymlink: "SYMLINK", fs.ModeSocket: "SOCKET"}
	if name := types[info.Mode().Type()]; name != "" {
		return name
	}
	return "REGULAR-FILE"
}

func do(operation, path, fileType string) []model.Access {
	return []model.Access{{Operation: operation, Path: path, Type: fileType}}
}

// create, like change, leaves a call that fails anyway to the kernel.
func create(path, fileType string) []model.Access {
	if typeOf(path) != "" {
		return nil
	}
	return do("file-write-create", path, fileType)
}

func change(what, path string) []model.Access {
	if typeOf(path) == "" {
		return nil
	}
	return do("file-write-"+what, path, typeOf(path))
}

func look(path string, flags uint64) []model.Access {
	if flags&unix.AT_SYMLINK_NOFOLLOW == 0 {
		path = follow(path)
	}
	if fileType := typeOf(path); fileType != "" {
		return do("file-read-metadata", path, fileType)
	}
	return nil
}

func chmod(path string, mode uint64) []model.Access {
	if mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
		return change("setugid", follow(path))
	}
	return change("mode", follow(path))
}

func rename(from, to string) []model.Access {
	return append(append(change("unlink", from), change("unlink", to)...), do("file-write-create", to, typeOf(from))...)
}

func (*call) open(path string, flags uint64) (wanted []model.Access) {
	path = follow(path)
	if flags&unix.O_CREAT != 0 {
		wanted = create(path, "REGULAR-FILE")
	}
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		wanted = append(wanted, change("data", path)...)
	}
	if flags&unix.O_ACCMODE != unix.O_WRONLY && flags&unix.O_PATH == 0 && typeOf(path) != "" {
		wanted = append(wanted, do("file-read-data", path, typeOf(path))...)
	}
	return wanted
}

func (c *call) access(path string, mode uint64) []model.Access {
	if mode&unix.R_OK == 0 {
		return nil
	}
	return c.open(path, unix.O_RDONLY)
}

func (c *call) address(operation string, argument int) []model.Access {
	raw := c.memory(c.args[argument], int(min(c.args[argument+1], 128)))
	if c.args[argument] == 0 || len(raw) < 2 {
		return nil
	}
	var address netip.Addr
	switch binary.NativeEndian.Uint16(raw) {
	case unix.AF_UNIX:
		path, _, _ := bytes.Cut(raw[2:], []byte{0})
		if len(path) == 0 { // an abstract socket, which no rule names
			return do(operation, "", "SOCKET")
		}
		return do(operation, follow(c.resolve(here, string(path))), "SOCKET")
	case unix.AF_INET:
		address = netip.AddrFrom4([4]byte(raw[4:8]))
	case unix.AF_INET6:
		address = netip.AddrFrom16([16]byte(raw[8:24])).Unmap()
	default:
		return nil
	}
	protocol, host := make([]byte, 16), address.String()
	n, _ := unix.Getxattr(fmt.Sprintf("/proc/%d/fd/%d", c.pid, c.args[0]), "system.sockprotoname", protocol)
	if host == "127.0.0.1" || host == "::1" {
		host = "localhost"
	}
	name := strings.ToLower(string(protocol[:min(3, max(0, n))]))
	return []model.Access{{
		Operation: operation, Address: fmt.Sprintf("%s %s:%d", name, host, binary.BigEndian.Uint16(raw[2:])),
	}}
}

// limit refuses what macOS has no call for: reaching another process's limits.
func (c *call) limit() []model.Access {
	if int32(c.args[0]) == 0 {
		return nil
	}
	return do("unknown", "", "")
}

func (c *call) signal() []model.Access {
	a := model.Access{Operation: "signal", Target: "others"}
	for pid := int(max(int32(c.args[0]), -int32(c.args[0]))); pid > 1; {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		pid = 0
		_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), new(string), &pid)
		if pid == os.Getpid() {
			a.Target = "same-sandbox"
		}
	}
	return []model.Access{a}
}
