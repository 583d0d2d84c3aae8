package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

type versionCmd struct{}

func (versionCmd) Run() error {
	_, err := fmt.Println(versionLine())
	return err
}

func versionLine() string {
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	return fmt.Sprintf("mcpcage %s %s %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
