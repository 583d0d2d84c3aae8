package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// probeFiles tries one thing on files. A target of two parts has a space between them.
func probeFiles(action, target string) (string, error) {
	first, second, _ := strings.Cut(os.ExpandEnv(target), " ")
	switch action {
	case "create": // with the folders above it
		if err := os.MkdirAll(filepath.Dir(first), 0o755); err != nil {
			return "", err
		}
		return first, os.WriteFile(first, []byte("from the server"), 0o644)
	case "remove":
		return "removed", os.Remove(first)
	case "move":
		return "moved", os.Rename(first, second)
	case "exchange":
		return "exchanged", unix.Renameat2(unix.AT_FDCWD, first, unix.AT_FDCWD, second, unix.RENAME_EXCHANGE)
	case "link":
		return "linked", os.Link(first, second)
	case "symlink":
		return "linked", os.Symlink(first, second)
	case "truncate":
		return "truncated", os.Truncate(first, 1)
	case "touch":
		return "touched", unix.Utimes(first, []unix.Timeval{{Sec: 1}, {Sec: 1}})
	case "chmod", "fchmod", "create-with-mode":
		mode, _ := strconv.ParseUint(second, 8, 32)
		return "changed", changeMode(action, first, uint32(mode))
	case "reopen": // through a descriptor that gives no access itself
		fd, err := unix.Open(first, unix.O_PATH, 0)
		if err != nil {
			return "", err
		}
		return probe(second, fmt.Sprint("/proc/self/fd/", fd))
	case "openat2":
		_, err := unix.Openat2(unix.AT_FDCWD, first, &unix.OpenHow{})
		return "opened", err
	case "own-socket":
		listener, err := net.Listen("unix", first)
		if err != nil {
			return "", err
		}
		defer listener.Close()
		return probe("dial-unix", first)
	case "datagram":
		conn, err := net.Dial("unixgram", first)
		if err != nil {
			return "", err
		}
		return "connected", conn.Close()
	case "sh":
		out, err := exec.Command("sh", "-ec", target).CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%w: %s", err, out)
		}
		return "ran: " + string(out), err
	case "start-polling":
		polling.start(first)
		return "polling", nil
	case "stop-polling":
		return polling.stop(), nil
	}
	return probeOutside(action, first, second)
}

func changeMode(action, name string, mode uint32) error {
	if action == "chmod" {
		return unix.Chmod(name, mode)
	}
	flags := unix.O_RDONLY
	if action == "create-with-mode" {
		flags = unix.O_CREAT | unix.O_WRONLY
	}
	fd, err := unix.Open(name, flags, mode)
	if err != nil {
		return err
	}
	if action == "fchmod" {
		err = unix.Fchmod(fd, mode)
	}
	return errors.Join(err, unix.Close(fd))
}

// A poller goes after a folder's files as fast as it can, while a test changes them. The folder has ".env",
// ".mcp.json", a socket "s.sock", and the harmless "okay".
type poller struct {
	stopped atomic.Bool
	workers sync.WaitGroup
	tries   atomic.Int64
	wins    sync.Map
}

var polling poller

func (p *poller) start(dir string) {
	repeat := func(try func()) {
		p.workers.Go(func() {
			for ; !p.stopped.Load(); p.tries.Add(1) {
				try()
			}
		})
	}
	read := func(how, name string) {
		if data, _ := os.ReadFile(name); bytes.Contains(data, []byte("POISON")) {
			p.wins.Store(how, true)
		}
	}
	repeat(func() { read("by name", dir+"/.env") })
	repeat(func() {
		_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				read("by listing "+name, name)
			}
			return nil
		})
	})
	repeat(func() {
		if fd, err := unix.Open(dir+"/.env", unix.O_PATH, 0); err == nil {
			read("by reopening", fmt.Sprint("/proc/self/fd/", fd))
			_ = unix.Close(fd)
		}
		if os.WriteFile(dir+"/.mcp.json", nil, 0o644) == nil {
			p.wins.Store("by writing", true)
		}
		if os.Link(dir+"/.env", dir+"/mine") == nil || os.Rename(dir+"/.env", dir+"/mine") == nil {
			p.wins.Store("by a new name", true)
		}
	})

	// One thread changes a path, and a symlink, while another uses them.
	path := []byte(dir + "/okay\x00")
	repeat(func() {
		for i := range 1000 {
			copy(path[len(dir)+1:], []string{"okay", ".env"}[i%2])
		}
		for _, name := range []string{".env", "okay"} {
			target, _ := filepath.Abs(dir + "/" + name)
			_, _ = os.Symlink(target, "/tmp/next"), os.Rename("/tmp/next", "/tmp/link")
		}
	})
	repeat(func() {
		here := unix.AT_FDCWD
		if fd, _, errno := unix.Syscall(unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(&path[0])), 0); errno == 0 {
			data := make([]byte, 100)
			if _, _ = unix.Read(int(fd), data); bytes.Contains(data, []byte("POISON")) {
				p.wins.Store("by changing the path", true)
			}
			_ = unix.Close(int(fd))
		}
		read("by changing a symlink", "/tmp/link")
		if _, err := probe("dial-unix", dir+"/s.sock"); err == nil {
			p.wins.Store("by connecting", true)
		}
	})
}

// stop returns the number of tries, and then each way in which one succeeded.
func (p *poller) stop() string {
	p.stopped.Store(true)
	p.workers.Wait()
	report := strconv.FormatInt(p.tries.Load(), 10)
	for how := range p.wins.Range {
		report += fmt.Sprint("; ", how)
	}
	return report
}

// runUnderListener runs a command under a seccomp listener that stops nothing, as some container runtimes and WSL
// do. A process can have only one, so no cage below it can have a supervisor.
func runUnderListener(command []string) {
	runtime.LockOSThread()
	allowAll := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	program := unix.SockFprog{Len: 1, Filter: &allowAll}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		log.Fatal(err)
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		log.Fatal(errno)
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	_ = cmd.Run() // its exit status is passed on
	os.Exit(cmd.ProcessState.ExitCode())
}

func init() {
	if len(os.Args) > 2 && os.Args[1] == "--under-listener" {
		runUnderListener(os.Args[2:])
	}
}
