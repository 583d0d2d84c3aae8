//go:build linux && !race

package e2e

var buildFlags, cgo = []string{}, "0"
