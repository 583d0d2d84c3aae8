package main

import (
	"bytes"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

const lingerCommand = "--linger"

// linger ignores signals for far longer than any test waits.
func linger() {
	signal.Ignore()
	time.Sleep(3 * time.Minute)
	os.Exit(0)
}

// fork starts two children, one of them in a session of its own. They carry the
// server's arguments, which is how a test finds them.
func (s *server) fork() {
	signal.Ignore()
	for _, ownSession := range []bool{false, true} {
		cmd := exec.Command("/proc/self/exe", append([]string{lingerCommand}, os.Args[1:]...)...)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setsid: ownSession}
		if err := cmd.Start(); err != nil {
			log.Fatal(err)
		}
	}
}

// forkUpTo starts that many processes, or as many as it can, and ends them again.
func forkUpTo(count string) (string, error) {
	wanted, err := strconv.Atoi(count)
	started := 0
	for ; err == nil && started < wanted; started++ {
		cmd := exec.Command("/bin/sleep", "60")
		if cmd.Start() != nil {
			break
		}
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	}
	return strconv.Itoa(started), err
}

func probeSystem(action, target string) (string, error) {
	switch action {
	case "signal":
		pid, err := strconv.Atoi(target)
		if err != nil {
			return "", err
		}
		return "reachable", syscall.Kill(pid, 0)
	case "allocate":
		mebibytes, err := strconv.Atoi(target)
		return strconv.Itoa(len(bytes.Repeat([]byte{1}, mebibytes<<20))), err
	case "fork":
		return forkUpTo(target)
	case "user-namespace":
		cmd := exec.Command("/bin/true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
		return "made", cmd.Run()
	}
	return probeIsolation(action, target)
}
