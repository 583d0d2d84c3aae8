//go:build unix && !darwin

package sandbox

func productVersion() string { return "" }
