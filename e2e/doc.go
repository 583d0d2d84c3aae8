// Package e2e tests the real binary against real servers, clients and runtimes.
// It has no code but its tests, which need Linux. docs/testing.md says what else
// they can use.
package e2e
