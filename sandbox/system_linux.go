package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

const (
	// The cage runs on this very kernel, so it can use the host's programs and compare files with the host's.
	sharesKernel    = true
	noRuntimeRemedy = "install runc, Docker or Podman, or fix one of the above"
)

// umask reads the mask without setting it, which other threads would feel.
func umask() *int {
	status, _ := os.ReadFile("/proc/self/status")
	mask := 0o077
	if _, rest, ok := strings.Cut(string(status), "\nUmask:"); ok {
		_, _ = fmt.Sscanf(rest, "%o", &mask)
	}
	return &mask
}

// addInitLibraries lets a binary that was built with cgo be init in an image, which lacks the host's C library.
func (p *Plan) addInitLibraries() {
	const dir = grant.CageFolder + "/lib"
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		fields := strings.Fields(line)
		if len(fields) < 6 || !strings.Contains(fields[1], "x") || !strings.Contains(filepath.Base(fields[5]), ".so") {
			continue
		}
		name := filepath.Base(fields[5])
		p.add(dir+"/"+name, fields[5])
		if strings.HasPrefix(name, "ld-") {
			p.loader = []string{dir + "/" + name, "--library-path", dir}
		}
	}
}
