package oci

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// A container engine is the slowest to start by far, and Podman often comes without runc.
var backends = []backend{runcBackend, builtinBackend, dockerBackend}

var runcBackend = backend{
	name: sandbox.Runc, program: "runc", command: runcCommand, remove: runcRemove,
	remedy: "runc must be 1.1 or newer, and for an ordinary user needs user namespaces",
}

// runcCommand runs runc in the foreground, where it removes the container when init exits.
func runcCommand(_ context.Context, runc string, b *bundle) (sandbox.RuntimeCommand, error) {
	descriptors := "4"
	if b.plan.Relayed() {
		descriptors = "5"
	}
	cmd := exec.Command(runc, "--root", b.path("state"),
		"run", "--bundle", b.dir, "--preserve-fds", descriptors, "--pid-file", b.path("pid"), b.id())
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	return withCgroup(cmd, b, func() int {
		// Init can report in before runc has written the file.
		deadline := time.Now().Add(10 * time.Second)
		for time.Now().Before(deadline) {
			text, _ := os.ReadFile(b.path("pid"))
			if pid, err := strconv.Atoi(string(text)); err == nil {
				return pid
			}
			time.Sleep(time.Millisecond)
		}
		return -1
	}), nil
}

func runcRemove(runc string, b *bundle) {
	_, _ = program.Ask(context.Background(), runc, "--root", b.path("state"), "delete", "--force", b.id())
}
