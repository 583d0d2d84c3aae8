//go:build !linux

package sandbox

const (
	// The cage runs in Docker's virtual machine.
	sharesKernel    = false
	noRuntimeRemedy = "on this system the cage needs Docker or Podman, installed and running"
)

func umask() *int { return new(0o022) }

func (p *Plan) addInitLibraries() {}
