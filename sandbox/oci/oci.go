// Package oci has the backends that build a cage out of Linux namespaces.
//
// A [sandbox.Plan] becomes one OCI runtime spec, in a folder called a bundle, so that every runtime builds the same
// cage. runc is given the bundle. Docker is given the spec as flags of docker run. The built-in runtime is this binary,
// run again in new namespaces, where package builtin carries out the spec.
package oci
