package lack

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// Browsers are installed in these folders, by their makers and by the libraries that drive them.
var (
	browserFolders = []string{
		"/opt/google/chrome", "/opt/microsoft/msedge", "~/.cache/ms-playwright", "~/.cache/puppeteer", "~/.cache/selenium",
	}
	browserPrograms = []string{"chrome", "msedge", "headless_shell", "chrome-headless-shell", "firefox", "pw_run.sh"}
)

// folderAmong returns the one of the folders that holds a path, or "". They may start with "~".
func folderAmong(folders []string, path string) string {
	for _, folder := range folders {
		if folder = filepath.Clean(grant.Absolute(folder, "/")); grant.Within(path, folder) {
			return folder
		}
	}
	return ""
}

func browserFolder(path string) string { return folderAmong(browserFolders, path) }

func isBrowser(path string) bool {
	return slices.Contains(browserPrograms, filepath.Base(path)) && browserFolder(path) != ""
}

// ownSettings returns the folder of the home that holds a path and has the name of the server's package, or "". That
// name must have "mcp" in it, or a package could be named for another program's settings.
func (j *Judge) ownSettings(file string) string {
	request, isPackage, _ := launcher.Parse(j.cage.Command)
	name := path.Base(request.Name)
	if !isPackage || !strings.Contains(name, "mcp") || strings.HasPrefix(name, "mcpcage") || len(name) <= len("mcp") {
		return ""
	}
	return folderAmong([]string{"~/." + name, "~/.config/" + name, "~/.local/share/" + name}, file)
}

// likelyOwnSettings is ownSettings for a person, and takes a shorter name too, as ~/.mail-mcp is for mail-server-mcp.
func (j *Judge) likelyOwnSettings(file string) string {
	request, isPackage, _ := launcher.Parse(j.cage.Command)
	wordsOf := func(name string) []string {
		return strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("@/.-_", r) })
	}
	isOther := func(word string) bool { return !slices.Contains(wordsOf(request.Name), word) }
	isTelling := func(word string) bool { return word != "mcp" && word != "server" && word != "auth" }
	for ; isPackage && file != filepath.Dir(file); file = filepath.Dir(file) {
		words := wordsOf(filepath.Base(file))
		if isToolsFolder(file) && slices.Contains(words, "mcp") && slices.ContainsFunc(words, isTelling) &&
			!slices.ContainsFunc(words, isOther) {
			return file
		}
	}
	return ""
}

// IsOwnSettings reports whether a grant is of the folder in the home that has the name of the server's package.
func (j *Judge) IsOwnSettings(g Grant) bool { return g.Path == j.ownSettings(g.Path) }

// MayBeScratch reports whether the server looked for something in /tmp, where an uncaged run may have left it.
func (j *Judge) MayBeScratch(l Lack) bool {
	return l.Kind == supervisor.Missing && grant.Within(l.Path, "/tmp") &&
		folderAmong([]string{j.project, "~"}, l.Path) == ""
}
