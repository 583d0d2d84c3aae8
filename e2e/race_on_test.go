//go:build linux && race

package e2e

// Under go test -race, the binary under test is built with the detector too.
var buildFlags, cgo = []string{"-race"}, "1"
