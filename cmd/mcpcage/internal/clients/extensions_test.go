package clients

import (
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/render"
)

func TestExtensionsThatCanAddServersAreListedAndNarrowTheVerdict(t *testing.T) {
	provider := func(name string) string {
		return `{"publisher": "acme", "name": "` + name + `", "contributes": {"mcpServerDefinitionProviders": [{"id": "a"}]}}`
	}
	top := makeTree(t, map[string]string{
		"home/.vscode/extensions/acme.lens-1.0.0/package.json":          provider("lens"),
		"home/.vscode/extensions/acme.lens-1.1.0/package.json":          provider("lens"),
		"home/.vscode/extensions/acme.gone-1.0.0/package.json":          provider("gone"),
		"home/.vscode/extensions/.obsolete":                             `{"acme.gone-1.0.0": true}`,
		"home/.vscode/extensions/acme.theme-1.0.0/package.json":         `{"description": "mcpServerDefinitionProviders"}`,
		"home/.vscode-server/extensions/acme.remote-1.0.0/package.json": provider("remote"),
		"home/.cursor/extensions/acme.fork-1.0.0/package.json":          provider("fork"),
		"app/.vscode/extensions/own/package.json":                       provider("own"),
	})
	on := system{os: "linux", home: top + "/home", root: top, getenv: func(string) string { return "" }}
	for client, want := range map[string]string{
		"": "acme.own acme.fork acme.lens acme.remote", "cursor": "acme.fork", "codex": "",
	} {
		search := Search{Project: top + "/app", Clients: strings.Fields(client)}
		survey := &Survey{Servers: []*row{{Status: caged}}, Extensions: search.extensions(on)}
		var listed []string
		said := survey.Answer().Text(render.Style{})
		for word := range strings.FieldsSeq(said) {
			if strings.HasPrefix(word, "acme.") {
				listed = append(listed, word)
			}
		}
		if strings.Join(listed, " ") != want || !survey.OK || strings.Contains(said, "every server") != (want == "") {
			t.Errorf("--client %q: ok is %v in:\n%s", client, survey.OK, said)
		}
	}
}

func TestAnyCodeInCursorsExtensionsNarrowsTheVerdict(t *testing.T) {
	const withCode, theme = `{"publisher": "acme", "name": "a", "main": "a.js"}`, `{"publisher": "acme", "name": "b"}`
	for _, c := range []struct {
		editor, manifest string
		mayAdd           bool
	}{{"cursor", withCode, true}, {"cursor", theme, false}, {"vscode", withCode, false}} {
		top := makeTree(t, map[string]string{"home/." + c.editor + "/extensions/acme.a-1.0.0/package.json": c.manifest})
		on := system{os: "linux", home: top + "/home", root: top, getenv: func(string) string { return "" }}
		survey := &Survey{Servers: []*row{{Status: caged}}, Extensions: Search{Project: top + "/app"}.extensions(on)}
		said := survey.Answer().Text(render.Style{})
		if strings.Contains(said, "every server") == c.mayAdd || strings.Contains(said, "no declaration") != c.mayAdd {
			t.Errorf("%+v:\n%s", c, said)
		}
	}
}
