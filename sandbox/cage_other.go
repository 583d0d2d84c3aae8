//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"runtime"

	"github.com/mcpcage/mcpcage/sandbox/internal/problem"
)

const buildCommand = "__cage"

func buildCage(string) error { return errors.ErrUnsupported }

func checkRuntime(Runtime) error {
	hint := "run mcpcage in a Linux virtual machine"
	if runtime.GOOS == "windows" {
		hint = "run mcpcage inside WSL2"
	}
	return problem.New("the cage needs Linux, and this is %s", runtime.GOOS).Hint("%s", hint).
		Hint("or lock the server with --no-sandbox, to keep the checks on definitions and calls without a cage")
}

func startCaged(_ context.Context, c Config) (*Process, error) { return nil, checkRuntime(c.Runtime) }
