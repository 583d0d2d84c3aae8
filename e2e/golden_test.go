//go:build linux

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var updateGolden = flag.Bool("update", false, "rewrite testdata/json.golden with today's output")

// Scripts rely on the JSON of each command. Members may be added to the recording, but none may change or go.
func TestJSONOutputIsAsRecorded(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.env = append(w.env, "API_TOKEN=made-up-token-value", "LEVEL=1")
	w.write("docs/a.txt", "")
	w.write("out/a.txt", "")
	w.setMode()
	w.write(".mcp.json", `{"mcpServers": {"other": {"command": "hostile-server", "args": ["no-settings"]}}}`)

	var got strings.Builder
	record := func(code int, line string) {
		command, program, _ := strings.Cut(line, " -- ")
		args := strings.Fields(command + " --format json")
		if program != "" {
			args = append(append(args, "--"), strings.Fields(program)...)
		}
		cmd := w.command("mcpcage", args...)
		out, _ := cmd.Output() // its exit status is checked next
		if cmd.ProcessState.ExitCode() != code || !json.Valid(out) {
			t.Fatalf("%s: exit status %d\n%s", line, cmd.ProcessState.ExitCode(), out)
		}
		fmt.Fprintf(&got, "$ mcpcage %s\n%s\n", line, out)
	}
	record(3, "list")
	record(0, "lock --name notes --read docs --write out --env LEVEL --env A=b "+
		"--egress api.example --egress-private db.example:5432 --secret API_TOKEN@api.example "+
		"--allow roots --tools add_note --tools echo --sources echo --sinks add_note --lazy --state "+
		"--on-drift isolate --arguments repair --volatile instructions --prefix n_ --era legacy -- hostile-server mode")
	w.shell(newRepository + "git add mcp.lock; git commit -qm lock")
	record(0, "grant notes --env OWN=1 --egress own.example")
	record(0, "list")
	record(0, "show")
	record(0, "verify")
	record(0, "doctor")
	w.setMode("pull description")
	record(1, "verify")
	record(1, "diff")
	record(0, "approve notes --yes")
	w.editLock("read = ", "allow_sensitive_mount = true\nread = ")
	record(1, "diff --base HEAD --fail-on widen")
	record(0, "approve --grants --yes")
	record(0, "policy explain --tool add_note")
	record(0, "egress ls")
	record(0, "secrets ls")
	record(0, "taint list")
	record(0, "cache verify")
	record(1, "protect --config .mcp.json")
	record(0, "remove notes")

	// Text for people may be reworded, and which limits and layers hold depends on the machine.
	text := strings.ReplaceAll(got.String(), w.dir, "")
	for pattern, replacement := range map[string]string{
		`(?s),?\n *"unenforced": \[.*?\]`:                          "",
		`(?m)("(?:notes|hints|warnings)": \[)\n(?: *".*\n)+ *\]`:   "$1…]",
		`(?s)("(?:canaries_stopped|layers_found)": \[)\n.*?\]`:     "$1…]",
		`("(?:message|detail|approval|why|reason)": )"(?:.*)"(,?)`: `$1"…"$2`,
	} {
		text = regexp.MustCompile(pattern).ReplaceAllString(text, replacement)
	}
	const golden = "testdata/json.golden"
	if *updateGolden {
		must(t, os.WriteFile(golden, []byte(text), 0o644))
	}
	w.write("../got", text)
	want, err := os.ReadFile(golden)
	must(t, err)
	w.write("../want", string(want))
	w.exec(0, "diff", "-u", "../want", "../got")
}
