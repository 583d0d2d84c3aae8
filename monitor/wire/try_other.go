//go:build !unix

package wire

import "io"

func tryWrite(io.Writer) func([]byte) int { return nil }
