package clients

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/render"
)

// An extension of VS Code, or of an editor that is built on it, declares that its code may add servers. Only running
// that code would tell whether it does, and common extensions declare it for a feature that is off. So it is listed
// and narrows the verdict, but fails nothing. Cursor lets any extension that has code add servers, with no
// declaration.
type extension struct {
	ID     string `json:"id"`
	Folder string `json:"folder"` // that holds the editor's extensions

	isUndeclared bool
}

// extensionFolders has the usual folder of every such editor and its remote server, and those of code-server and
// Flatpak.
var extensionFolders = []string{
	"home/.*/extensions", "$VSCODE_EXTENSIONS", "home/.local/share/code-server/extensions",
	"home/.var/app/*/data/*/extensions",
}

// extensions finds those of the clients that are searched. An editor that is no known client counts as VS Code.
func (s Search) extensions(on system) (found []extension) {
	const declaration = "mcpServerDefinitionProviders"
	if len(s.Configs) > 0 {
		return nil
	}
	searched, _ := s.clients() // Look reports an unknown name
	project := cmp.Or(s.Project, projectOf(resolved("."), resolved(on.home)))
	folders := glob(resolved(project), ".vscode/extensions")
	for _, pattern := range extensionFolders {
		folders = append(folders, expand(pattern, on.folders())...)
	}
	for _, folder := range folders {
		editor := "vscode"
		for _, c := range catalog {
			if strings.HasPrefix(filepath.Base(filepath.Dir(folder)), "."+c.id) {
				editor = c.id
			}
		}
		if !slices.ContainsFunc(searched, func(c *client) bool { return c.id == editor }) {
			continue
		}
		uninstalled := settingsAt(filepath.Join(folder, ".obsolete"))
		for _, path := range glob(folder, "*/package.json") {
			data, _ := readRegular(path) // most are large, and not worth parsing
			mayAdd := editor == "cursor" || bytes.Contains(data, []byte(declaration))
			if !mayAdd || uninstalled.At(filepath.Base(filepath.Dir(path))) != nil {
				continue
			}
			manifest := settingsAt(path)
			e := extension{ID: manifest.At("publisher").Value() + "." + manifest.At("name").Value(), Folder: folder}
			e.isUndeclared = len(items(manifest.At("contributes", declaration))) == 0
			hasCode := manifest.At("main") != nil || manifest.At("browser") != nil
			if (!e.isUndeclared || editor == "cursor" && hasCode) && !slices.Contains(found, e) {
				found = append(found, e)
			}
		}
	}
	return found
}

func (s *Survey) addExtensions(answer *render.Answer) {
	if len(s.Extensions) == 0 {
		return
	}
	answer.Add(render.Warn, "NOT CHECKED: these editor extensions can add servers from their code, which run uncaged")
	var undeclared []string
	for _, e := range s.Extensions {
		if !e.isUndeclared {
			answer.Add(render.Plain, "  "+e.ID+" in "+tildePath(e.Folder))
		} else if !slices.Contains(undeclared, e.Folder) {
			undeclared = append(undeclared, e.Folder)
		}
	}
	for _, folder := range undeclared {
		answer.Add(render.Plain, "  any in "+tildePath(folder)+", since Cursor asks them for no declaration")
	}
	answer.Add(render.Plain, "  if the editor lists such a server, turn it off there, or move it to your own config")
	answer.Add(render.Plain, "")
}
