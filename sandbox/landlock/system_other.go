//go:build !linux

package landlock

import (
	"errors"

	"github.com/mcpcage/mcpcage/sandbox"
)

// Backends returns none, since only Linux has Landlock.
func Backends() []sandbox.Backend { return nil }

func guard(string) error { return errors.ErrUnsupported }
