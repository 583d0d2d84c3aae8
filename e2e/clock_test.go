//go:build linux && full

package e2e

import (
	"strings"
	"testing"
)

func TestVerifyTellsTheClockFromAnID(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	setDefault := func(value string) {
		w.write("tools/server.js", strings.Replace(quietServer, `type: "string"`, `type: "string", default: ""+`+value, 1))
	}
	w.write("tools/package.json", "{}")
	setDefault("1700000000001")
	w.mcpcage(0, "lock", "--name", "notes", "--read", "tools", "--", needProgram(t, "/usr/bin/node"), "tools/server.js")
	setDefault("1700000000002")
	wantText(t, w.mcpcage(1, "verify"), "1700000000002")
	setDefault("Date.now()")
	w.mcpcage(0, "verify")
	wantText(t, w.connect(true).use("configured", "a"), "false")
}
