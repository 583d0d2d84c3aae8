//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
)

// addToUpperHalf puts tables before the first server's.
func (w *workspace) addToUpperHalf(text string) {
	w.t.Helper()
	w.write("mcp.lock", strings.Replace(w.read("mcp.lock"), "[servers.", text+"\n[servers.", 1))
}

func TestEveryPolicyMustPass(t *testing.T) {
	t.Parallel()
	inEachEra(t, func(t *testing.T, modern bool) {
		w := newWorkspace(t, usual)
		w.lockHostile("--arguments", "repair")
		w.addToUpperHalf(`
[[policy.rules]]
id = "no_etc"
match = { server = "notes", tool = ["probe", "echo"], args = { "*" = "/etc/**" } }
action = "deny"
reason = "The system is not yours."
[[policy.rules]]
id = "small"
match = { tool = "fill", args = { size = 32 } }
action = "deny"
[[policy.rules]]
id = "rest"
action = "allow"
annotate = "seen"`)
		w.write(w.home+"/.config/mcpcage/policy.yaml",
			"version: 1\nmode: enforce\nrules:\n- {id: mine, match: {resource_uri: 'notes://note/secret*'}, action: deny}")
		const team = "version: 1\nrules:\n- {id: no_notes, match: {tool: add_*}, action: deny}\n"
		w.write("team.yaml", team+"mode: shadow\n")
		c := w.connect(modern, "--policy", w.path("team.yaml"))

		for _, path := range []string{"/etc/x", "/tmp/../etc/x", "//etc/x", "file:///%65tc/x"} {
			c.call("echo", fmt.Sprintf(`{"a":[{"b":["ok",%q]}]}`, path)).
				wantError(t, -31002, `"no_etc": The system is not yours.`)
		}
		c.ask("resources/read", `"uri":"notes://note/%73ecret"`).wantError(t, -31002, `"mine"`, "policy.yaml")
		c.call("fill", `{"size":"32"}`).wantError(t, -31002, `"small"`)
		wantNoText(t, w.journal(), "tools/call", "resources/read")

		c.call("fill", `{"size":"16"}`).text(t)
		c.call("work", `{"finish":"true"}`).text(t)
		c.call("add_note", `{"text":"5","tags":null}`).text(t)
		wantText(t, w.journal(), `"arguments":{"size":16}`, `"arguments":{"finish":true}`, `"arguments":{"text":"5"}`)
		wantText(t, w.mcpcage(0, "log", "--deny", "--tool", "add_note"),
			"allow", "(no_notes would deny)", "{seen}", `(repaired ["/tags"])`)

		// A running proxy follows the file, and keeps its rules while it is broken or gone.
		w.write("team.yaml", team)
		if !eventually(patience, func() bool { return c.addNote().Error.Code == -31002 }) {
			t.Fatal("the changed file was not taken up")
		}
		w.write("team.yaml", "rules: [")
		wantText(t, w.mcpcage(3, "proxy", "--policy", "team.yaml"), "team.yaml:1: not valid YAML")
		c.addNote().wantError(t, -31002)
		must(t, os.Remove(w.path("team.yaml")))
		w.mcpcage(3, "proxy", "--policy", "team.yaml")
		c.addNote().wantError(t, -31002)
		c.close(0)
		wantText(t, c.stderr.String(), "POLICY IS NOT ENFORCED", "the last good version stays in use")
	})
}

func TestPolicyFileWithoutAModeIsEnforced(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	w.write("team.yaml", "version: 1\nrules:\n- {id: no_notes, match: {tool: add_*}, action: deny}\n")
	w.write(w.home+"/.config/mcpcage/policy.yaml", "version: 1\nrules:\n- {id: mine, match: {tool: echo}, action: ask}\n")
	c := w.connect(true, "--policy", w.path("team.yaml"))
	c.addNote().wantError(t, -31002, `"no_notes"`, "`mode: shadow`")
	c.call("echo", "{}").wantError(t, -31002, `"mine"`, "`mode: shadow`")
	c.close(0)
	wantNoText(t, w.journal(), "tools/call")
	wantNoText(t, c.stderr.String(), "NOT ENFORCED")
}

func TestStrictRefusalMentionsRepair(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	c := w.connect(false)
	text, _ := c.call("fill", `{"size":"16"}`).tool(t)
	wantText(t, text, "must be of type integer", `arguments = "repair"`)
	text, _ = c.call("fill", `{"size":"many"}`).tool(t)
	wantNoText(t, text, "repair")
	wantNoText(t, w.journal(), "tools/call")
}

func TestServerCannotWriteItsPolicy(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	w.write("journal/policy.yaml", "version: 1\n")
	w.write("journal/other.yaml", "")
	c := w.connect(false, "--policy", w.path("journal/policy.yaml"))
	for name, want := range map[string]bool{"policy": true, "other": false} {
		text, refused := c.call("probe", fmt.Sprintf(`{"action":"write","target":"journal/%s.yaml"}`, name)).tool(t)
		if refused != want {
			t.Errorf("writing %s.yaml gave %s", name, text)
		}
	}
}

func TestQuestionsFitTheSpecification(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockHostile()
	w.addToUpperHalf("[[policy.rules]]\nid = 'all'\naction = 'ask'")
	const form = `"elicitation":{}`
	for method, params := range map[string]string{
		"tools/call": callParams("echo", `{"a":1}`), "prompts/get": callParams("summarize", `{"topic":"tea"}`),
		"resources/read": `"uri":"notes://index"`,
	} {
		legacy := w.connect(false)
		id := legacy.send(method, params)
		question := legacy.next()
		newSpec(t, false).checkMessage(question, "")
		legacy.sendLine(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept","content":{"allow":true}}}`,
			question.ID))
		legacy.await(id).result(t)
		legacy.close(0)

		modern := w.proxy(false)
		meta := strings.Replace(modernMeta, "{}", "{"+form+"}", 1)
		result := modern.await(modern.send(method, params, meta)).result(t)
		newSpec(t, true).check("InputRequiredResult", result)
		var input struct{ RequestState string }
		must(t, json.Unmarshal([]byte(result), &input))
		retry := fmt.Sprintf(`%s,"requestState":%q,"inputResponses":{"mcpcage":{"action":"accept","content":{"allow":true}}}`,
			params, input.RequestState)
		wantText(t, modern.await(modern.send(method, retry, meta)).result(t), `"resultType":"complete"`)
		modern.await(modern.send(method, retry, meta)).wantError(t, -31002, "used already")
		modern.close(0)
		if got := strings.Count(w.journal(), method); got != 2 {
			t.Errorf("the server got %s %d times, want 2", method, got)
		}
	}
	wantNoText(t, w.journal(), "requestState", "inputResponses")
}

func TestNoSymlinkGetsRoundARule(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.write("docs/private/a.txt", "a private text")
	w.write("docs/public/a.txt", "a public text")
	must(t, os.Symlink("private", w.path("docs/shortcut")))
	must(t, os.Symlink("public", w.path("docs/latest")))
	w.lockHostile("--read", "docs")
	w.addToUpperHalf("[[policy.rules]]\nid = 'closed'\naction = 'deny'\nmatch = {args = {'*' = 'docs/private/**'}}\n")
	c := w.connect(false)
	read := func(name string) string { return fmt.Sprintf(`{"action":"read","target":%q}`, w.path(name)) }
	c.call("probe", read("docs/shortcut/a.txt")).wantError(t, -31002, `"closed"`)
	wantText(t, c.call("probe", read("docs/latest/a.txt")).text(t), "a public text")
	c.close(0)
}
