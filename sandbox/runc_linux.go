package sandbox

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// runc runs in the foreground, and removes the container when init exits.
func runcCarrier(_ context.Context, runc string, b *bundle) (carrier, error) {
	descriptors := "4"
	if b.layout.launch.Network != nil {
		descriptors = "5"
	}
	cmd := exec.Command(runc, "--root", b.path("state"), "run", "--bundle", b.dir, "--preserve-fds", descriptors, "--pid-file", b.path("pid"), b.id())
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	return withCgroup(cmd, b, func() int {
		// Init can report in before runc has written the file.
		for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			text, _ := os.ReadFile(b.path("pid"))
			if pid, err := strconv.Atoi(string(text)); err == nil {
				return pid
			}
		}
		return -1
	}), nil
}

func runcRemove(runc string, b *bundle) {
	_, _ = program.Ask(context.Background(), runc, "--root", b.path("state"), "delete", "--force", b.id())
}
