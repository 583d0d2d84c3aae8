//go:build !linux

package oci

func explainNamespaces(string) error { return nil }
