//go:build !linux

package sandbox

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/mcpcage/mcpcage/render/problem"
)

const (
	// The cage runs in Docker's virtual machine.
	sharesKernel    = false
	noRuntimeRemedy = "on this system the cage needs Docker or Podman, installed and running"
)

func umask() *int { return new(0o022) }

// initFile returns the Linux build that lies beside this binary.
func initFile() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	path := self + "-linux-" + runtime.GOARCH
	if _, err := os.Stat(path); err != nil {
		return "", problem.New("the cage needs a Linux build of this same version of mcpcage, and there is none at %s", path).
			Hint("in mcpcage's source, run `CGO_ENABLED=0 GOOS=linux go build -o %s ./cmd/mcpcage`", path)
	}
	return path, nil
}

func (p *Plan) addInitLibraries() {}
