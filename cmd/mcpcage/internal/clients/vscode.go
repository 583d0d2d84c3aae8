package clients

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/clients/internal/document"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

// manifestsOfCopilot are the files of a plugin that Copilot CLI and VS Code read, besides the usual ones.
var manifestsOfCopilot = []string{
	".github/mcp.json", "plugin.json", ".plugin/plugin.json", ".github/plugin/plugin.json",
}

// vscodeAddOns finds VS Code's agent plugins, which come from a marketplace, a setting or an extension, and the
// settings that hold servers. VS Code records in a database which plugins are off, so each is taken to be on.
func vscodeAddOns(in *addOnSearch) {
	var plugins []string
	for _, top := range []string{"home/.vscode*/agent-plugins", "$VSCODE_AGENT_PLUGINS"} {
		for _, list := range expand(top+"/installed.json", in.folders) {
			in.add(pluginList(), list)
			for _, installed := range items(settingsAt(list).At("installed")) {
				plugins = append(plugins, pathOfURI(installed.At("pluginUri").Value()))
			}
		}
	}
	for _, manifest := range expand("home/.vscode*/extensions/*/package.json", in.folders) {
		for _, contributed := range items(settingsAt(manifest).At("contributes", "chatPlugins")) {
			plugins = append(plugins, filepath.Join(filepath.Dir(manifest), contributed.At("path").Value()))
		}
	}
	for _, file := range editorSettings(in) {
		locations := slices.Concat(file.At("chat.pluginLocations").Members(), file.At("chat.plugins.paths").Members())
		for _, location := range locations {
			if file.isUsers {
				localfs.Trust(location.Key)
			}
			if location.Value() != "false" {
				plugins = append(plugins, in.pathOf(location.Key))
			}
		}
		in.addSettings(file)
	}
	for _, dir := range plugins {
		if dir != "" {
			in.addPlugin(addOn("plugin", filepath.Base(dir), false), dir, manifestsOfCopilot...)
		}
	}
}

// pathOfURI returns the path of a file: URI, or "".
func pathOfURI(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	if rest := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(rest) != "" {
		return rest
	}
	return u.Path
}

// pathOf reads a path in a client's settings, which may start at the home folder or at the project.
func (in *addOnSearch) pathOf(text string) string {
	text = strings.TrimSpace(text)
	if rest, inHome := strings.CutPrefix(filepath.ToSlash(text)+"/", "~/"); inHome {
		return filepath.Join(in.folders["home"], rest)
	}
	if filepath.IsAbs(text) {
		return text
	}
	return filepath.Join(in.project, text)
}

// A settingsFile has the settings of VS Code, or of an editor that is built on it.
type settingsFile struct {
	*document.Node
	path    string
	isUsers bool
	prefix  string // the key that the settings stand under, with a slash, or ""
}

func editorSettings(in *addOnSearch) (files []settingsFile) {
	for _, path := range slices.Concat(
		expand("apps/*/User/settings.json", in.folders), expand("apps/*/User/profiles/*/settings.json", in.folders),
		expand("home/.vscode-server*/data/Machine/settings.json", in.folders),
	) {
		files = append(files, settingsFile{Node: settingsAt(path), path: path, isUsers: true})
	}
	for _, path := range glob(in.project, ".vscode/settings.json") {
		files = append(files, settingsFile{Node: settingsAt(path), path: path})
	}
	for _, path := range glob(in.project, "*.code-workspace") {
		files = append(files, settingsFile{Node: settingsAt(path).At("settings"), path: path, prefix: "settings/"})
	}
	return files
}

// addSettings adds the file if it has servers, of the editor's own or of Amp's extension.
func (in *addOnSearch) addSettings(f settingsFile) {
	by := &supplier{
		label: "editor settings",
		obstacle: problem.New("the entry is in the editor's settings, which mcpcage doesn't rewrite").
			Hint("move it to .vscode/mcp.json, or for Amp to .amp/settings.json, and run `mcpcage protect --fix`"),
	}
	for _, key := range []string{"mcp/servers", "mcp.servers", "amp.mcpServers"} {
		if f.At(strings.Split(key, "/")...).Members() != nil {
			by.keys = append(by.keys, f.prefix+key)
		}
	}
	if by.keys != nil {
		in.add(by, f.path)
	}
}
