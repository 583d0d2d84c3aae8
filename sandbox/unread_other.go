//go:build !linux

package sandbox

// UnreadInput counts the bytes that the program has yet to read, which only Linux tells.
func (*Process) UnreadInput() (n int, known bool) { return 0, false }
