//go:build linux

package e2e

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const blockingServer = `
import time
from mcp.server.fastmcp import FastMCP

app = FastMCP("slow")

@app.tool()
def work(seconds: int) -> str:
    """Block."""
    time.sleep(seconds)
    return "done"

app.run()
`

func TestBlockingPythonToolOutlastsTheTimeout(t *testing.T) {
	t.Parallel()
	python := needSetting(t, "MCPCAGE_TEST_PYTHON")
	w := newWorkspace(t, usual)
	w.write("slow.py", blockingServer)
	w.mcpcage(0, "lock", "--name", "slow", "--", python, "slow.py")
	c := w.connect(false, "--timeout=20s")
	wantText(t, c.call("work", `{"seconds":22}`).text(t), "done")
	c.close(0)
}

// The server can neither answer a ping, nor list its tools again, nor read the next call.
func TestCallTimeoutAloneEndsAQuietCall(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockClock("")
	for name, second := range map[string]string{
		`{"block":7}`:                   `{"padding":"` + strings.Repeat("x", 2<<20) + `"}`,
		`{"block":7,"zone":"announce"}`: "{}",
	} {
		c := w.connect(false, "--timeout=5s")
		calls := []string{c.send("tools/call", callParams("now", name)), c.send("tools/call", callParams("now", second))}
		defer func() {
			for _, id := range calls {
				c.await(id).text(t)
			}
			c.close(0)
		}()
	}

	c := w.connect(false, "--timeout=5s", "--call-timeout=7s")
	c.call("now", `{"block":600}`).wantError(t, codeUnavailable, "for 7s", "--call-timeout")
	c.call("now", "{}").text(t) // it had hung, so it was started again
	c.close(0)
}

func TestCallCutOffAtTheEndOfInputIsAFailure(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockClock("")
	c := w.connect(false)
	c.call("now", "{}").text(t)
	c.send("tools/call", callParams("now", `{"block":600}`))
	wantText(t, c.close(1), "may have had its effect")
	wantText(t, c.stderr.String(), "cut off")
}

func TestFloodOfStandardErrorIsLimitedAndCounted(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockClock("")
	c := w.connect(false)
	const written, lastWords = 100000, 5
	c.call("now", `{"zone":"crash","noise":`+strconv.Itoa(written)+`}`).wantError(t, codeUnavailable)
	c.close(1)

	log := c.stderr.String()
	passed, _, _ := strings.Cut(log, "the server's standard error ended with:")
	shown, dropped := strings.Count(passed, "[clock] "), 0
	for _, match := range regexp.MustCompile(`dropped (\d+) lines`).FindAllStringSubmatch(log, -1) {
		n, _ := strconv.Atoi(match[1])
		dropped += n
	}
	if shown < 1000 || shown > written/5 || shown+dropped != written+lastWords {
		t.Errorf("%d lines were shown, and %d counted as dropped", shown, dropped)
	}
	wantText(t, log, "[clock] noise 0 ", "[clock] the reason for the crash")
}
