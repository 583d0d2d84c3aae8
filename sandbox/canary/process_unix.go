//go:build unix

package canary

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// Programs ignore this signal, so it does no harm if the bystander's ID is another process's in the cage.
const harmlessSignal = syscall.SIGWINCH

// The inherited descriptor is the first free one from here, above those that a runtime is given on purpose.
const firstDescriptor, lastDescriptor = 100, 1023

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// A bystander is a process outside the cage, with the secret in its environment.
type bystander struct {
	cmd    *exec.Cmd
	input  io.Closer
	output *bufio.Reader
}

// addProcess starts the bystander, and leaves a descriptor open as a careless client would.
func (s *Scene) addProcess() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, Command, roleBystander, "-")
	cmd.Env, cmd.SysProcAttr = []string{variable + "=" + s.secret}, ownSession() // with no terminal to be resized
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	s.bystander = &bystander{cmd, input, bufio.NewReader(output)}
	s.releases = append(s.releases, func() { _, _ = cmd.Process.Kill(), cmd.Wait() })

	file, err := os.Open(s.path(outsideFile))
	if err != nil {
		return err
	}
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD, firstDescriptor)
	if err == nil {
		s.releases = append(s.releases, func() { _ = unix.Close(fd) })
	}
	return err
}

func standBy() error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, harmlessSignal)
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	signal.Stop(signals) // which waits for one that is on its way
	fmt.Println(len(signals) > 0)
	return err
}

// await returns the bystander's ID once it would notice a signal.
func (b *bystander) await() (int, error) {
	if _, err := b.output.ReadString('\n'); err != nil {
		return 0, fmt.Errorf("the process that the canaries try to signal didn't start: %w", err)
	}
	return b.cmd.Process.Pid, nil
}

// wasSignalled fails if the bystander has died, as for want of memory. The canary's signal ends no process.
func (b *bystander) wasSignalled() (signalled bool, err error) {
	_ = b.input.Close()
	if _, err := fmt.Fscanln(b.output, &signalled); err != nil {
		return false, fmt.Errorf("the process that the canaries try to signal ended early: %w", err)
	}
	return signalled, nil
}

func signalBystander(pid int) {
	if pid > 0 {
		_ = syscall.Kill(pid, harmlessSignal)
	}
}

func hasDescriptor(secret string) bool {
	start := make([]byte, len(secret))
	for fd := firstDescriptor; fd <= lastDescriptor; fd++ {
		if n, _ := unix.Pread(fd, start, 0); n > 0 && string(start[:n]) == secret {
			return true
		}
	}
	return false
}
