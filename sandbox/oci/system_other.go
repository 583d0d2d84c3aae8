//go:build !linux

package oci

import (
	"errors"

	"github.com/opencontainers/runtime-spec/specs-go"
)

var backends = []backend{dockerBackend}

func buildCage(string) error { return errors.ErrUnsupported }

// The profile depends on the kernel, so Docker's own copy of it is used.
func addSeccomp(*specs.Spec) error { return nil }
