//go:build linux && !full

package e2e

const isFullRun = false
