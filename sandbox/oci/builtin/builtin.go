// Package builtin is the OCI runtime inside mcpcage. The binary is run again in new namespaces, where this package
// builds the cage that a bundle's spec describes, and then becomes the cage's init.
//
// It takes over while the program still loads, and imports little, so that a cage's start doesn't wait for the
// libraries that only the commands need.
package builtin

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// HasNamespace reports whether a spec asks for a namespace of that kind.
func HasNamespace(spec *specs.Spec, kind specs.LinuxNamespaceType) bool {
	return slices.ContainsFunc(spec.Linux.Namespaces, func(ns specs.LinuxNamespace) bool { return ns.Type == kind })
}
