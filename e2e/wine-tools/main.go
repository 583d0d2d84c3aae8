// Wine-tools has the Windows programs that the tests under Wine need. It acts by its file's name.
//
// As launch.exe it starts its arguments as a client on Windows would: with pipes, and with each variable WIN_NAME as
// NAME, since Wine replaces several of those. An argument that lies in the Linux folder DRIVE_D becomes a path on D:.
//
// As docker.exe, uv.exe or git.exe it stands in for that program. It hands its arguments and streams to the test at the
// address in STAND_IN, which runs the Linux build.
package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hashicorp/yamux"

	"github.com/mcpcage/mcpcage/sandbox/cageinit"
)

func main() {
	run := standIn
	if filepath.Base(os.Args[0]) == "launch.exe" {
		run = launch
	}
	code, err := run(os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func launch(args []string) (code int, err error) {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if own, isForWindows := strings.CutPrefix(name, "WIN_"); isForWindows {
			err = errors.Join(err, os.Setenv(own, value), os.Unsetenv(name))
		}
	}
	for i, arg := range args {
		if below, isOnDrive := strings.CutPrefix(arg, os.Getenv("DRIVE_D")); isOnDrive {
			args[i] = "D:" + filepath.FromSlash(below)
		}
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = struct{ io.Writer }{os.Stdout}, struct{ io.Writer }{os.Stderr}
	input, pipeErr := cmd.StdinPipe()
	if err := errors.Join(err, pipeErr, cmd.Start()); err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(input, os.Stdin)
		_ = input.Close()
	}()
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), nil
}

// standIn opens three streams: for the arguments and the exit status, for input and output, and for errors.
func standIn(args []string) (code int, err error) {
	token, address, _ := strings.Cut(os.Getenv("STAND_IN"), "@")
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return 0, err
	}
	session, err := yamux.Client(conn, cageinit.MuxConfig())
	if err != nil {
		return 0, err
	}
	var streams [3]net.Conn
	for i := range streams {
		if streams[i], err = session.Open(); err != nil {
			return 0, err
		}
	}
	dir, _ := os.Getwd()
	request := append([]string{token, filepath.Base(os.Args[0]), dir}, args...)
	if err := json.NewEncoder(streams[0]).Encode(request); err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(streams[1], os.Stdin)
		_ = streams[1].Close()
	}()
	var output sync.WaitGroup
	output.Go(func() { _, _ = io.Copy(os.Stdout, streams[1]) })
	output.Go(func() { _, _ = io.Copy(os.Stderr, streams[2]) })
	output.Wait()
	err = json.NewDecoder(streams[0]).Decode(&code)
	return code, err
}
