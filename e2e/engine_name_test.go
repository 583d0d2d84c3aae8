//go:build linux

package e2e

import (
	"os"
	"strings"
)

// engine is what .ci/engine has put behind the docker runtime, or "" for an ordinary Docker.
var engine = os.Getenv("MCPCAGE_TEST_ENGINE")

// enginePath returns the folders that .ci/engine has put first in PATH, for a test that sets a PATH of its own.
func enginePath() string {
	if engine == "" {
		return ""
	}
	return strings.Join(strings.SplitAfter(os.Getenv("PATH"), ":")[:2], "")
}

// reported returns the runtime as reports name it.
func (s setup) reported() string {
	names := map[string]string{"podman-root": "Podman", "podman-user": "rootless Podman", "docker-user": "rootless Docker"}
	if s.runtime == "docker" && engine != "" {
		return "docker (" + names[engine] + ")"
	}
	return s.runtime
}

// hasOwnNetwork is true for rootless Docker, where allow_net doesn't give the machine's network.
func (s setup) hasOwnNetwork() bool { return s.runtime == "docker" && engine == "docker-user" }
