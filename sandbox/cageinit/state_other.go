//go:build !linux

package cageinit

func ownState() State { return State{} }
