//go:build !linux

package clients

func exchange(_, _ string) bool { return false }
