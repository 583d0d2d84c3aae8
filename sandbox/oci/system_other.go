//go:build !linux

package oci

import (
	"github.com/opencontainers/runtime-spec/specs-go"
)

var backends = []backend{dockerBackend}

// The profile depends on the kernel, so Docker's own copy of it is used.
func addSeccomp(*specs.Spec) error { return nil }
