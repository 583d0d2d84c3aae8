//go:build !unix

package wire

func scratch(int) (buffer []byte, free func() error) { return nil, func() error { return nil } }
