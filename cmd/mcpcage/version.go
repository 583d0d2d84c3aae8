package main

import (
	"fmt"
	"runtime"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/installed"
)

type versionCmd struct{}

func (versionCmd) Run() error {
	_, err := fmt.Println(versionLine())
	return err
}

func version() string { return installed.Version() }

func versionLine() string {
	return fmt.Sprintf("mcpcage %s %s %s/%s", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
