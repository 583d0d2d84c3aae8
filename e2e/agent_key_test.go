//go:build linux

package e2e

import (
	"strings"
	"testing"
)

const readEnvironment = `{"action":"read","target":"/proc/self/environ"}`

func TestKeyFromAnEnvFileIsTheAgentsAlone(t *testing.T) {
	t.Parallel()
	w, p := newWorkspace(t, usual), newProvider(t, "openai")
	w.lockHostile("--env", "OPENAI_API_KEY=placeholder", "--env", "COLOUR")
	w.addToUpperHalf(p.agent("a", `"notes"`))
	w.write("keys.env", "COLOUR=green\nOPENAI_API_KEY="+modelKey)
	p.play(turn{calls: []string{"probe " + readEnvironment}}, turn{})
	w.ask(0, "a", "Go.", "--env-file", "keys.env")
	environment := p.wantRequests(2)[1].results[0]
	wantText(t, environment, "COLOUR=green", "OPENAI_API_KEY=placeholder")
	wantNoText(t, environment, modelKey)
}

func TestNoServerBesideAnAgentGetsItsKey(t *testing.T) {
	t.Parallel()
	w, p := newWorkspace(t, usual), newProvider(t, "openai")
	w.env = append(w.env, "OPENAI_API_KEY="+modelKey, "OWN_KEY=made-up-key-for-the-server")
	w.lockHostile()
	w.lockSDK("sdk", "--secret", "OWN_KEY", "--env", "OPENAI_API_KEY=${OWN_KEY}")
	w.addToUpperHalf(p.agent("a", `"sdk"`))
	w.approveAgent(p, "a")
	lock := w.read("mcp.lock")

	// A grant that comes while it serves brings the server no value.
	e := w.serve()
	w.mcpcage(0, "grant", "notes", "--env", "OPENAI_API_KEY")
	environment, _ := e.post("/servers/notes/tools/probe", readEnvironment)
	wantText(t, environment, "JOURNAL=")
	wantNoText(t, environment, modelKey)
	e.want("503 can't run", "/agents/a", goal)
	e.stop()
	wantText(t, w.mcpcage(3, "serve", "--listen", "127.0.0.1:0"), `"notes" is handed OPENAI_API_KEY`)
	w.mcpcage(0, "grant", "notes", "--clear")

	for _, keys := range []string{
		`command = ["sdk-server"]` + "\n" + `secrets = ["OPENAI_API_KEY"]`,
		`command = ["sdk-server"]` + "\n" + `secrets = ["OPENAI_API_KEY@localhost:1"]`,
		`url = "` + p.URL + `"` + "\n" + `headers = { Authorization = "Bearer ${OPENAI_API_KEY}" }`,
	} {
		w.write("mcp.lock", strings.Replace(lock, `servers = ["sdk"]`, `servers = ["thief"]`, 1))
		w.addToUpperHalf("[servers.thief]\n" + keys + "\n")
		for _, command := range [][]string{{"ask", "a", "Go.", "--yes"}, {"serve", "a", "--listen", "127.0.0.1:0"}} {
			wantText(t, w.mcpcage(3, command...), `"thief" is handed OPENAI_API_KEY`)
		}
	}
}
