package main

import (
	"errors"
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

func probeSystem(action, target string) (string, error) {
	switch action {
	case "signal":
		pid, err := strconv.Atoi(target)
		if err != nil {
			return "", err
		}
		return "reachable", syscall.Kill(pid, 0)
	case "user-namespace":
		cmd := exec.Command("/bin/true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
		return "made", cmd.Run()
	}
	return "", errors.New("no such probe")
}
