//go:build !linux && !darwin

package cageinit

func harden() error { return nil }
