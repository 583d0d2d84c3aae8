package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/sandbox/internal/pid1"
)

// runc runs in the foreground, and removes the container when init exits.
func runcCarrier(_ context.Context, runc string, b *bundle) (carrier, error) {
	cmd := exec.Command(runc, "--root", b.path("state"), "run", "--bundle", b.dir, "--preserve-fds", "4", b.id())
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	return carrier{cmd: cmd, transport: pid1.Descriptors}, nil
}

func runcRemove(runc string, b *bundle) {
	_, _ = ask(context.Background(), nil, runc, "--root", b.path("state"), "delete", "--force", b.id())
}

// ask runs one of a runtime's short commands and returns its output.
func ask(ctx context.Context, stdin io.Reader, path string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = stdin, &stderr, time.Second
	out, err := cmd.Output()
	if said := strings.Fields(stderr.String()); err != nil && len(said) > 0 {
		err = errors.New(strings.Join(said, " "))
	}
	return out, err
}
