package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/sandbox/secrets"
)

// readSecret takes a line that isn't shown from a terminal, and otherwise all of the input but its last line break.
func readSecret(ctx context.Context, name string) (string, error) {
	fd, read := int(os.Stdin.Fd()), func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, 2*secrets.MaxValue)) }
	if state, err := term.GetState(fd); err == nil {
		fmt.Fprintf(os.Stderr, "Value of %s (not shown): ", name)
		read = func() ([]byte, error) { return readHiddenLine(fd, name) }
		defer fmt.Fprintln(os.Stderr)
		defer func() { _ = term.Restore(fd, state) }() // for an interrupt, which leaves ReadPassword waiting
	}
	var value []byte
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		return strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(string(value), "\n"), "\r"), "\uFEFF"), err
	}
}

// readHiddenLine takes the rest of a paste too, which the shell would otherwise show and run.
func readHiddenLine(fd int, name string) ([]byte, error) {
	const quiet, terminalLimit = 100 * time.Millisecond, 4095
	line, err := term.ReadPassword(fd)
	if err == nil {
		_, err = term.MakeRaw(fd) // the caller restores it
	}
	if err != nil {
		return nil, err
	}
	pieces := make(chan []byte)
	go func() {
		for {
			buffer := make([]byte, 4<<10)
			n, err := os.Stdin.Read(buffer)
			if err != nil {
				return
			}
			pieces <- buffer[:n]
		}
	}()
	for incomplete := len(line) >= terminalLimit; ; {
		select {
		case piece := <-pieces:
			incomplete = incomplete || len(bytes.TrimSpace(piece)) > 0
		case <-time.After(quiet):
			if incomplete {
				return nil, host.Errorf("that was more than a prompt takes, so nothing was stored").Hint("give a long value, or several lines, with `mcpcage secrets set %s < FILE`", name)
			}
			return line, nil
		}
	}
}
