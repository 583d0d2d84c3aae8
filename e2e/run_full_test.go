//go:build linux && full

package e2e

const isFullRun = true

// setups are those that the tests of the cage run under.
var setups = []setup{
	{"runc", true}, {"runc", false}, {"docker", true}, {"builtin", true}, {"builtin", false}, {"landlock", false},
}
