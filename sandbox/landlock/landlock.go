// Package landlock has the backend that needs no namespaces, no root and no other program.
//
// The cage is the one that package oci describes, but nothing is mounted. The supervisor gets the spec's mounts as a
// table, and makes each of the program's lookups in it. Landlock takes from the program every right to a file, but
// that of running what the cage shows. No process 1 takes the cage's processes with it, so init runs below a guard
// that does: this binary, run again, which is why main must call [Init].
package landlock

import (
	"fmt"
	"os"
)

// guardCommand is the first argument that makes the binary the guard of the bundle in the second.
const guardCommand = "__guard"

// Init must be called at the start of main. If this process was started as a cage's guard, Init never returns.
func Init() {
	if len(os.Args) != 3 || os.Args[1] != guardCommand {
		return
	}
	if err := guard(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
