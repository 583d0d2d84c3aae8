package cageinit

import (
	"fmt"
	"os"
)

// A binary that was started as a cage's init takes over here, while the program still loads. This package imports
// little, so a cage's start doesn't wait for the libraries that only the commands need.
func init() {
	if len(os.Args) != 3 || os.Args[1] != Command {
		return
	}
	if err := Run(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
